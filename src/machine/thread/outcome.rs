//! Outcomes: how a child ends requests, and how its parent decides whether that is worth a wake.

use super::{
    Draft, Ending, Input, Occasion, Signal, Thread,
    inbox::{self, Entry, is_open_request},
};
use crate::{
    domain::{
        DropReason, EventKind, ItemId, ItemKind, ItemState, Outcome, OutcomeStatus, Provenance,
        Sender, Text, ThreadId, TurnId,
    },
    machine::{
        Caller, Cx,
        record::{ItemRecord, Life, OutcomeRecord, Owed, StoredOutcome, Topic, Wake, Write},
        team,
    },
};

/// The open requests among these items.
pub(super) fn owed<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> impl Iterator<Item = Owed> {
    let requests = entries.into_iter().filter(|entry| is_open_request(entry));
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
    pub(super) fn has_open_requests(&self) -> bool {
        !self.record.owed.is_empty() || self.awaits_children()
    }

    fn awaits_children(&self) -> bool {
        self.record.children.values().any(|child| child.open > 0)
    }

    pub(super) fn advance_requests(&mut self, cx: &mut Cx<'_>) {
        // A pending request that was tried is a retry, not a new one.
        let more_to_come = self.record.turn.is_some()
            || self.record.retry.is_some() && self.inbox.has_waking()
            || self.inbox.has_waking_news();
        if !self.record.owed.is_empty() && !more_to_come && !self.awaits_children() {
            self.end_owed_with_last_reply(cx);
        }
    }

    pub(super) fn end_owed_with_last_reply(&mut self, cx: &mut Cx<'_>) {
        let record = self.record.edit();
        let requests = std::mem::take(&mut record.owed);
        let (turn, text) = record.last_reply.take().unzip();
        let (status, text) = (OutcomeStatus::Completed, text.unwrap_or_default());
        self.end(&requests, Finale { turn, status, text, occasion: Occasion::Ordinary }, None, cx);
    }

    /// Ends the delivered requests, if there are any, without success.
    pub(super) fn end_owed(
        &mut self,
        turn: Option<TurnId>,
        status: OutcomeStatus,
        cause: &str,
        cx: &mut Cx<'_>,
    ) {
        if !self.record.owed.is_empty() {
            self.fail_owed(turn, status, cause, self.occasion(), cx);
        }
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
        self.end(&requests, Finale { turn, status, text, occasion }, None, cx);
    }

    fn occasion(&self) -> Occasion {
        match self.record.life {
            Life::Stopping { by_parent: true, .. } => Occasion::ForcedByParent,
            Life::Newborn | Life::Live | Life::Stopping { .. } | Life::Stopped => {
                Occasion::Ordinary
            }
        }
    }

    /// Drops items that were removed from the inbox. Requests among them end as interrupted.
    pub(super) fn drop_items(&mut self, entries: Vec<Entry>, reason: DropReason, cx: &mut Cx<'_>) {
        let requests: Vec<_> = owed(&entries).collect();
        let turn =
            entries.iter().filter(|entry| is_open_request(entry)).find_map(|entry| entry.tried_by);
        inbox::settle(entries, |_| ItemState::Dropped { reason }, cx);
        if !requests.is_empty() {
            let text = format!("the request was dropped before it was answered: {reason}").into();
            let (status, occasion) = (OutcomeStatus::Interrupted, self.occasion());
            self.end(&requests, Finale { turn, status, text, occasion }, None, cx);
        }
    }

    /// Takes the requests that a turn has tried out of the inbox, and adds them to the owed ones.
    /// With a reason to drop them for, the untried ones go too. Returns the last turn that had one.
    pub(super) fn withdraw_requests(
        &mut self,
        untried: Option<DropReason>,
        cx: &mut Cx<'_>,
    ) -> Option<TurnId> {
        let doomed = |record: &ItemRecord| {
            is_open_request(record) && (untried.is_some() || record.tried_by.is_some())
        };
        let requests = self.inbox.remove_where(doomed);
        let turn = requests.iter().filter_map(|entry| entry.tried_by).max();
        self.record.edit().owed.extend(owed(&requests));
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
        let tried = self.withdraw_requests(None, cx);
        let gives_up = cannot_start || !self.inbox.next_batch_has_request();
        if gives_up {
            self.withdraw_requests(Some(DropReason::ThreadParked), cx);
        }
        let turn = tried.or((!cannot_start).then(|| self.id().turn(self.record.turns)));
        self.fail_owed(turn, OutcomeStatus::Failed, cause, Occasion::Parked, cx);
        let record = self.record.edit();
        (record.retry, record.parked) = (None, gives_up.then(|| cause.to_owned()));
    }

    /// Tells the parent something that ends no request.
    pub(super) fn speak_up(
        &mut self,
        turn: Option<TurnId>,
        status: OutcomeStatus,
        text: Text,
        occasion: Occasion,
        cx: &mut Cx<'_>,
    ) {
        self.end(&[], Finale { turn, status, text, occasion }, None, cx);
        if let (Occasion::ReplyToTeam, Some(team)) = (occasion, &self.profile.team) {
            cx.signal_team(team.id, team::Signal::ReplyHeld);
        }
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
        let provenance = Provenance { thread: self.id(), name, requests, turn, status };
        if let Some((last, rest)) = provenance.requests.split_last() {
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
            let team = self.profile.team.as_ref().map(|team| team.id);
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
        let Ending { provenance, text, team, volley, .. } = ending;
        let draft = Draft {
            from_name: provenance.name.clone(),
            team,
            wake,
            topic: group.map(Topic::Group),
            volley: (wake != Wake::Never).then_some(volley),
            outcome: Some(provenance.clone()),
            ..Draft::new(provenance.status.kind(), Sender::Thread(from), text)
        };
        let item = self.deliver(draft, cx);
        self.release_held(cx);
        item
    }

    /// Lets the successes of each group that has no open request wake this thread.
    pub(super) fn release_held(&mut self, cx: &mut Cx<'_>) {
        let children = &self.record.children;
        let is_open = |name: &String| {
            children.values().any(|child| child.open > 0 && child.group.as_ref() == Some(name))
        };
        let released = self.inbox.remove_special(|record| {
            record.wake == Wake::WithGroup
                && !matches!(&record.topic, Some(Topic::Group(name)) if is_open(name))
        });
        self.make_waking(released, cx);
    }

    pub(super) fn make_waking(&mut self, entries: Vec<Entry>, cx: &mut Cx<'_>) {
        for entry in entries {
            self.inbox.put_back(entry, |record| record.wake = Wake::Now, cx);
        }
    }

    pub(super) fn children(&self) -> Vec<ThreadId> {
        self.record.children.keys().copied().collect()
    }
}

fn wake_for(ending: &Ending, in_group: bool) -> Wake {
    let Provenance { thread, requests, status, .. } = &ending.provenance;
    let succeeded = *status == OutcomeStatus::Completed;
    let nothing_to_add =
        ending.text.trim().is_empty() && !requests.contains(&thread.spawn_request());
    match ending.occasion {
        Occasion::Parked => Wake::Now,
        Occasion::ReplyToTeam => Wake::WithTeam,
        Occasion::ForcedByParent => Wake::Never,
        Occasion::Ordinary if ending.asked == 0 || succeeded && nothing_to_add => Wake::Never,
        Occasion::Ordinary if succeeded && in_group => Wake::WithGroup,
        Occasion::Ordinary => Wake::Now,
    }
}
