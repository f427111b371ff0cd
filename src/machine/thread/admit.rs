//! Letting items into the inbox, and the count of messages that go back and forth.

use super::{Act, Draft, Signal, Thread, inbox};
use crate::{
    domain::{DropReason, Error, ItemId, ItemKind, Limit, Result, Route, Sender, ThreadId},
    machine::{
        Admitted, Answer, Cx, Made,
        record::{ItemRecord, Leading, Life, Rallies, Topic, Wake},
        team,
    },
};

impl Thread {
    /// Admits an item whose sender waits to hear whether it was refused.
    pub(super) fn admit(&mut self, mut draft: Draft, cx: &mut Cx<'_>) -> Result<Answer> {
        let limits = &cx.policy.limits;
        let parent = self.profile.parent.filter(|parent| draft.from == Sender::Thread(*parent));
        if draft.kind == ItemKind::Request && parent.is_none() {
            return Err(Error::NotParent(self.id()));
        }
        self.check_live()?;
        if draft.wake == Wake::Now && self.inbox.has_waking() {
            limits.check(Limit::PendingItems, self.inbox.waking_len() + 1)?;
        }
        if let Some((_, volley)) = self.volley_of(&draft) {
            limits.check(Limit::BackAndForth, volley)?;
        }

        match draft.approves {
            Some(_) if !self.record.needs_plan => return Err(Error::NoPlan(self.id())),
            Some(approves) => self.record.edit().needs_plan = !approves,
            None => {}
        }

        let is_request = draft.kind.is_request();
        if is_request {
            self.unpark(cx);
        }
        if draft.kind == ItemKind::Prompt {
            self.record.edit().paused = None;
            self.end_rallies();
        }
        if let Some(parent) = parent.filter(|_| is_request) {
            cx.signal(parent, Signal::Asked { child: self.id() });
        }
        self.take_as_answer(&mut draft, cx);
        let item = match draft.from {
            Sender::Thread(asker) if draft.asks => self.admit_question(asker, draft, cx),
            _ => self.deliver(draft, cx),
        };
        self.receipt(item, is_request, cx)
    }

    /// Only a turn drains quiet items, and there may never be one. So the oldest make room.
    pub(super) fn advance_quiet(&mut self, cx: &mut Cx<'_>) {
        let oldest = self.inbox.remove_quiet_beyond(cx.policy.limits.get(Limit::PendingItems));
        self.drop_items(oldest, DropReason::InboxFull, cx);
    }

    pub(super) fn receipt(&self, item: ItemId, is_request: bool, cx: &Cx<'_>) -> Result<Answer> {
        Answer::now(Made::Item(Admitted {
            item,
            is_request,
            delivery: self.delivery(Route::Queued, cx),
        }))
    }

    /// Admits an item whatever the limits. If no turn can ever take it, it is dropped at once.
    pub(super) fn deliver(&mut self, draft: Draft, cx: &mut Cx<'_>) -> ItemId {
        if let Some((peer, volley)) = self.volley_of(&draft) {
            self.record.edit_lazily().rallies.received.insert(peer, volley);
        }
        let for_cleanup = matches!(&self.record.led, Some((team, Leading::Closing)) if draft.team == Some(team.id));
        let reason = if self.is_retired(draft.team) {
            Some(DropReason::TeamArchived)
        } else {
            (self.record.life == Life::Stopped && !for_cleanup).then_some(DropReason::ThreadStopped)
        };
        let id = self.inbox.admit(draft, cx);
        if let Some(reason) = reason {
            let entries = self.inbox.remove_newest();
            self.drop_items(entries, reason, cx);
        }
        id
    }

    pub(super) fn withdraw(&mut self, topic: &Topic, cx: &mut Cx<'_>) {
        let on_topic = |record: &ItemRecord| record.topic.as_ref() == Some(topic);
        self.inbox.change_taken(on_topic, |record| record.spent = true, cx);
        let stale = self.inbox.remove_all(inbox::seqs(self.inbox.on_topic(topic)));
        self.drop_items(stale, DropReason::Withdrawn, cx);
    }

    /// Any tool call but a message is a sign of real work.
    pub(super) fn note_tool_call(&mut self, act: &Act, cx: &Cx<'_>) {
        self.record.edit_lazily().last_active = Some(cx.now);
        let is_message = matches!(
            act,
            Act::Request { .. }
                | Act::Report(_)
                | Act::Team(_, team::Call::Message { .. } | team::Call::Broadcast { .. })
        );
        if is_message {
            self.record.edit_lazily().rallies.talking = true;
        } else {
            self.end_rallies();
        }
        // The answer to a request for permission says for itself whether the turn goes on.
        if !is_message && !matches!(act, Act::Ask(_) | Act::AwaitAnswer(_)) {
            self.forget_denials();
        }
    }

    pub(super) fn end_rallies(&mut self) {
        self.record.edit_lazily().rallies = Rallies::default();
    }

    /// Where this thread's next message to `peer` stands in their back-and-forth.
    pub(super) fn next_volley(&mut self, peer: ThreadId) -> usize {
        self.record.edit_lazily().rallies.talking = true;
        self.record.rallies.next(peer)
    }

    /// The sender's count holds only if this side has done nothing else since, either.
    fn volley_of(&self, draft: &Draft) -> Option<(ThreadId, usize)> {
        let (Sender::Thread(peer), Some(volley)) = (draft.from, draft.volley) else { return None };
        Some((peer, if self.record.rallies.talking { volley } else { 1 }))
    }
}
