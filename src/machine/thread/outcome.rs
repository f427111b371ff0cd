//! Outcomes: how a child ends requests, and how its parent decides whether that is worth a wake.

use super::{
    Draft, Ending, Input, Occasion, Signal, Thread,
    inbox::{self, Entry},
};
use crate::{
    domain::{
        DropReason, EventKind, ItemId, ItemKind, ItemState, LeftKind, Outcome, OutcomeStatus,
        Provenance, Sender, Text, ThreadId, TurnId,
    },
    machine::{
        Caller, Cx,
        record::{Duty, ItemRecord, OutcomeRecord, Owed, StoredOutcome, Topic, Wake, Why, Write},
    },
};

/// The open requests among these items.
pub(super) fn owed<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> impl Iterator<Item = Owed> {
    let requests = entries.into_iter().filter(|entry| entry.is_open_request());
    requests.map(|entry| Owed {
        request: entry.item.id,
        by_parent: entry.item.kind == ItemKind::Request,
    })
}

/// What requests end with.
pub(super) struct Finale {
    pub turn: Option<TurnId>,
    pub status: OutcomeStatus,
    pub text: Text,
    pub occasion: Occasion,
}

// The child's side.
impl Thread {
    /// Ends the owed requests with success or, if there are none, passes on what was said.
    pub(super) fn end_with_last_reply(&mut self, cx: &mut Cx<'_>) {
        if self.record.owed.is_empty() && self.record.last_reply.is_none() {
            return;
        }
        let record = self.record.edit();
        let requests = std::mem::take(&mut record.owed);
        let (turn, text) = record.last_reply.take().unzip();
        let text = text.unwrap_or_default();
        let has_news = !text.trim().is_empty() || !record.loose_ends.denied.is_empty();
        if has_news || !requests.is_empty() {
            let occasion =
                if has_news { self.occasion_of_success(&requests) } else { Occasion::Ordinary };
            self.end(
                &requests,
                Finale { turn, status: OutcomeStatus::Completed, text, occasion },
                None,
                cx,
            );
        }
    }

    /// Ends the work without success. The parent hears of it, if it was a request or a duty.
    pub(super) fn end_unfinished(
        &mut self,
        turn: Option<TurnId>,
        status: OutcomeStatus,
        cause: &str,
        why: Option<Why>,
        cx: &mut Cx<'_>,
    ) {
        if !self.record.owed.is_empty() || self.record.work.duty == Duty::Report {
            self.fail_owed(turn, status, cause, self.occasion_of_failure(why), cx);
        }
        let record = self.record.edit();
        (record.last_reply, record.work.cut_short) = (None, false);
    }

    fn fail_owed(
        &mut self,
        turn: Option<TurnId>,
        status: OutcomeStatus,
        cause: &str,
        occasion: Occasion,
        cx: &mut Cx<'_>,
    ) {
        let record = self.record.edit();
        let requests = std::mem::take(&mut record.owed);
        let (turn, text) = match record.last_reply.take() {
            Some((replied, reply)) if !reply.trim().is_empty() => {
                (turn.or(Some(replied)), format!("{cause}\n\nIts last reply:\n{reply}").into())
            }
            last => (turn.or(last.map(|(replied, _)| replied)), cause.into()),
        };
        self.duty_reported();
        self.end(&requests, Finale { turn, status, text, occasion }, None, cx);
    }

    /// Drops items that were removed from the inbox. Requests among them end as interrupted, and
    /// questions get word of it.
    pub(super) fn drop_items(&mut self, entries: Vec<Entry>, reason: DropReason, cx: &mut Cx<'_>) {
        if !entries.is_empty() {
            self.drop_items_on(self.occasion_of_failure(None), entries, reason, cx);
        }
    }

    pub(super) fn drop_items_on(
        &mut self,
        occasion: Occasion,
        entries: Vec<Entry>,
        reason: DropReason,
        cx: &mut Cx<'_>,
    ) {
        self.fail_questions(&entries, &format!("it was dropped: {reason}"), cx);
        let requests: Vec<_> = owed(&entries).collect();
        let turn =
            entries.iter().filter(|entry| entry.is_open_request()).find_map(|entry| entry.tried_by);
        inbox::settle(entries, |_| ItemState::Dropped { reason }, cx);
        if !requests.is_empty() {
            let text = format!("the request was dropped before it was answered: {reason}").into();
            self.end(
                &requests,
                Finale { turn, status: OutcomeStatus::Interrupted, text, occasion },
                None,
                cx,
            );
        }
    }

    /// Takes the requests that a turn has tried out of the inbox, and adds them to the owed ones.
    /// Such questions fail, for `cause`. With a reason to drop them for, the untried ones go too.
    /// Returns the last turn that had one.
    pub(super) fn withdraw_requests(
        &mut self,
        untried: Option<DropReason>,
        cause: &str,
        cx: &mut Cx<'_>,
    ) -> Option<TurnId> {
        let doomed = |record: &ItemRecord| {
            (record.is_open_request() || record.is_open_question())
                && (untried.is_some() || record.tried_by.is_some())
        };
        let requests = self.inbox.remove_where(doomed);
        let turn = requests.iter().filter_map(|entry| entry.tried_by).max();
        self.record.edit().owed.extend(owed(&requests));
        self.fail_questions(&requests, cause, cx);
        let state = |record: &ItemRecord| match record.tried_by {
            Some(turn) => ItemState::Delivered { turn },
            None => ItemState::Dropped { reason: untried.unwrap_or(DropReason::Withdrawn) },
        };
        inbox::settle(requests, state, cx);
        turn
    }

    /// Stops trying. A request that no turn has tried is a new one and gets attempts of its own,
    /// unless no turn can start or the same failing items would crowd it out again.
    pub(super) fn park(&mut self, cause: &str, cannot_start: bool, cx: &mut Cx<'_>) {
        let occasion = if self.is_hosts_alone() { Occasion::NotNews } else { Occasion::Parked };
        let tried = self.withdraw_requests(None, cause, cx);
        let gives_up = cannot_start || !self.inbox.next_batch_has_request();
        if gives_up {
            self.withdraw_requests(Some(DropReason::ThreadParked), cause, cx);
        }
        let turn = tried.or((!cannot_start).then(|| self.id().turn(self.record.turns)));
        self.fail_owed(turn, OutcomeStatus::Failed, cause, occasion, cx);
        let record = self.record.edit();
        (record.retry, record.work.cut_short) = (None, false);
        (record.parked, record.out_of_budget) = (gives_up.then(|| cause.to_owned()), false);
    }

    /// The one place where requests end. The duty to tell the parent is part of the same step.
    pub(super) fn end(
        &mut self,
        owed: &[Owed],
        finale: Finale,
        caller: Option<Caller>,
        cx: &mut Cx<'_>,
    ) {
        let Finale { turn, status, text, occasion } = finale;
        let mut requests: Vec<_> = owed.iter().map(|owed| owed.request).collect();
        requests.sort_unstable();
        let name = self.profile.name.clone();
        let provenance =
            Provenance { thread: self.id(), name, requests, turn, status, left: self.left() };
        if !text.trim().is_empty() {
            self.mark_told();
        }
        if let Some((last, rest)) = provenance.requests.split_last() {
            self.record.edit().loose_ends.may_be_retried = status != OutcomeStatus::Completed;
            let outcome = Outcome { provenance: provenance.clone(), text: text.to_string() };
            cx.write(Write::Outcome(
                *last,
                OutcomeRecord { at: cx.now, outcome: StoredOutcome::Is(outcome) },
            ));
            for request in rest {
                cx.write(Write::Outcome(
                    *request,
                    OutcomeRecord { at: cx.now, outcome: StoredOutcome::SameAs(*last) },
                ));
            }
            cx.emit(EventKind::RequestsEnded { outcome: provenance.clone() });
        }
        if let Some(parent) = self.profile.parent {
            let team = self.member_of();
            let asked = owed.iter().filter(|owed| owed.by_parent).count();
            let volley = self.next_volley(parent);
            let ending = Ending { provenance, text, team, asked, occasion, volley };
            cx.post(parent, Input::Signal(Signal::Outcome(Box::new(ending)), caller));
        }
    }
}

// The parent's side.
impl Thread {
    pub(super) fn on_outcome(&mut self, ending: Ending, cx: &mut Cx<'_>) -> ItemId {
        let from = ending.provenance.thread;
        let mut group = None;
        if let Some(child) = self.record.edit().children.get_mut(&from) {
            child.open = child.open.saturating_sub(ending.asked);
            group = child.group.clone();
        }
        let wake = wake_for(&ending, group.is_some());
        let Ending { provenance, text, team, asked, volley, .. } = ending;
        let draft = Draft {
            from_name: provenance.name.clone(),
            team,
            wake,
            topic: group.map(Topic::Group),
            volley: (wake != Wake::Never).then_some(volley),
            outcome: Some(provenance.clone()),
            ..Draft::new(provenance.status.kind(), Sender::Thread(from), text)
        };
        // Held items wait for the last open request of a group, or for the team.
        let may_release =
            asked > 0 || wake == Wake::WithTeam && self.record.team.at_work.is_empty();
        let item = self.deliver(draft, cx);
        if may_release {
            self.release_held(cx);
        }
        item
    }

    /// Lets held items wake this thread: the successes of each group that has no open request, and
    /// the replies of a team that is at rest.
    pub(super) fn release_held(&mut self, cx: &mut Cx<'_>) {
        let children = &self.record.children;
        let is_open = |name: &String| {
            children.values().any(|child| child.open > 0 && child.group.as_ref() == Some(name))
        };
        let at_rest = self.record.team.at_work.is_empty();
        let released = self.inbox.remove_held(|record| match (record.wake, &record.topic) {
            (Wake::WithGroup, Some(Topic::Group(name))) => !is_open(name),
            _ => at_rest,
        });
        for entry in released {
            self.inbox.put_back(entry, |record| record.wake = Wake::Now, cx);
        }
    }

    pub(super) fn children(&self) -> Vec<ThreadId> {
        self.record.children.keys().copied().collect()
    }
}

fn wake_for(ending: &Ending, in_group: bool) -> Wake {
    let Provenance { thread, requests, status, left, .. } = &ending.provenance;
    let succeeded = *status == OutcomeStatus::Completed;
    let was_denied = left.iter().any(|left| matches!(left.kind, LeftKind::Denied { .. }));
    let nothing_to_add =
        ending.text.trim().is_empty() && !was_denied && !requests.contains(&thread.spawn_request());
    match ending.occasion {
        Occasion::Parked | Occasion::TeamWorkLost => Wake::Now,
        Occasion::ReplyToTeam => Wake::WithTeam,
        Occasion::NotNews => Wake::Never,
        Occasion::Ordinary if ending.asked == 0 || succeeded && nothing_to_add => Wake::Never,
        Occasion::Ordinary if succeeded && in_group => Wake::WithGroup,
        Occasion::Ordinary => Wake::Now,
    }
}
