//! Letting items into the inbox, and dropping those that no turn needs.

use crate::{
    domain::{Delivery, DropReason, Error, ItemId, ItemKind, Limit, Result, Route, Sender, TeamId},
    machine::{
        Cx,
        message::{Admitted, Draft, ThreadSignal, to_thread::AnswerQuestion},
        record::{ItemRecord, Topic, Wake},
        roles::child,
        thread::{Thread, inbox},
    },
};

impl Thread {
    /// Admits an item whose sender waits to hear whether it was refused.
    pub(super) fn admit(&mut self, mut draft: Draft, cx: &mut Cx<'_>) -> Result<Admitted> {
        let is_from_parent = self.is_parent(draft.from);
        if draft.kind == ItemKind::Request && !is_from_parent {
            return Err(Error::NotParent(self.id()));
        }
        self.life.check_takes_work()?;
        if draft.wake == Wake::Now && self.inbox.has_waking() {
            cx.policy.limits.check(Limit::PendingItems, self.inbox.waking_len() + 1)?;
        }
        if let Some((_, count)) = self.exchanges.count_of(&draft) {
            cx.policy.limits.check(Limit::BackAndForth, count)?;
        }
        if draft.kind.is_request() {
            self.settle_schema(&mut draft, cx)?;
        }
        if let Some(approves) = draft.approves {
            self.approvals.answer_plan(approves)?;
        }

        let is_request = draft.kind.is_request();
        if is_request {
            self.unpark(cx);
        }
        if draft.kind == ItemKind::Prompt {
            self.holds.lift_pause();
            self.exchanges.reset();
        }
        if is_request && is_from_parent {
            child::tell_parent(
                &self.profile,
                ThreadSignal::RequestAdmitted { child: self.id() },
                cx,
            );
        }
        self.take_as_answer(&mut draft, cx);
        let item = match draft.from {
            Sender::Thread(asker) if draft.asks => self.admit_question(asker, draft, cx),
            _ => self.deliver(draft, cx),
        };
        Ok(self.receipt(item, is_request, cx))
    }

    pub(super) fn answer_question(&mut self, call: AnswerQuestion, cx: &mut Cx<'_>) -> Result<()> {
        let answer = self.host_questions.answer(call, cx)?;
        self.exchanges.reset();
        self.deliver(answer, cx);
        Ok(())
    }

    pub(super) fn is_parent(&self, sender: Sender) -> bool {
        self.profile.parent.is_some_and(|parent| sender == Sender::Thread(parent))
    }

    pub(super) fn receipt(&self, item: ItemId, is_request: bool, cx: &Cx<'_>) -> Admitted {
        Admitted { item, is_request, delivery: self.delivery(Route::Queued, cx) }
    }

    pub(super) fn delivery(&self, route: Route, cx: &Cx<'_>) -> Delivery {
        let last_active = self.turns.last_active();
        Delivery { route, last_active, silent_s: last_active.map(|at| cx.now.since(at).as_secs()) }
    }

    /// Admits an item whatever the limits. If no turn can ever take it, it is dropped at once.
    pub(super) fn deliver(&mut self, draft: Draft, cx: &mut Cx<'_>) -> ItemId {
        self.exchanges.on_received(&draft);
        let reason = self.reason_to_drop(draft.team);
        let id = self.inbox.admit(draft, cx);
        if let Some(reason) = reason {
            let entries = self.inbox.remove_newest();
            self.drop_items(entries, reason, cx);
        }
        id
    }

    fn reason_to_drop(&self, team: Option<TeamId>) -> Option<DropReason> {
        // Even a stopped lead keeps these, so that cleanup can return them as unread.
        let is_for_cleanup = team.is_some() && team == self.lead.closing_team();
        if self.is_retired(team) {
            Some(DropReason::TeamArchived)
        } else if self.life.has_stopped() && !is_for_cleanup {
            Some(DropReason::ThreadStopped)
        } else {
            None
        }
    }

    /// Whether an item of this team may never again be pending here.
    pub(super) fn is_retired(&self, team: Option<TeamId>) -> bool {
        match team {
            Some(team) if Some(team) != self.profile.team_id() => self.lead.has_retired(team),
            Some(_) | None => false,
        }
    }

    /// Drops the pending items on a topic. Those that the running turn has will not return.
    pub(super) fn withdraw(&mut self, topic: &Topic, cx: &mut Cx<'_>) {
        let on_topic = |record: &ItemRecord| record.topic.as_ref() == Some(topic);
        self.inbox.change_taken(on_topic, |record| record.must_not_return = true, cx);
        let stale = self.inbox.remove_all(inbox::seqs(self.inbox.on_topic(topic)));
        self.drop_items(stale, DropReason::Withdrawn, cx);
    }

    /// Only a turn drains quiet items, and there may never be one. So the oldest make room.
    pub(in crate::machine::thread) fn drop_excess_quiet_items(&mut self, cx: &mut Cx<'_>) {
        let oldest = self.inbox.remove_quiet_beyond(cx.policy.limits.get(Limit::PendingItems));
        self.drop_items(oldest, DropReason::InboxFull, cx);
    }
}
