//! Covering: a running turn reads items through a tool, so that they need no wake.
//!
//! A cover is provisional until the turn completes, and is undone if its caller has gone.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use super::{
    MailFilter, MailPage, Thread, WaitEnd, WaitResult,
    inbox::{self, BATCH, Entry},
    steer::Offer,
    watchdog::Watch,
};
use crate::{
    domain::{
        ApprovalId, Covered, DropReason, Error, EventKind, ItemId, ItemState, Result, Sender,
        TaskId, ThreadId, Timestamp, TurnId, tools::WaitMode,
    },
    machine::{
        Answer, CallId, Caller, Cx,
        record::{ItemRecord, Unseen},
    },
};

/// How many covering calls can still be undone. A caller gives a call up while it is in flight,
/// so only the latest matter.
const UNDOABLE: usize = 256;

/// What a thread knows about its running turn without storing it.
#[derive(Debug, Default)]
pub(super) struct InTurn {
    /// Whether the provider's code has begun it.
    pub entered: bool,
    /// Whether git has said what it changed.
    pub inspected: bool,
    /// When it is stopped, if the tree has used up its tokens or its cost.
    pub budget_deadline: Option<Timestamp>,
    /// If it runs again what was cut short: the tasks claimed before, that it has yet to claim again.
    pub to_reclaim: Vec<TaskId>,
    /// Its calls to cleanup that may still be waiting.
    pub cleanups: Vec<CallId>,
    /// Its calls that have opened an approval, and have yet to be given the answer.
    pub opened: Vec<(CallId, ApprovalId)>,
    /// Its calls that wait for the answer to an approval.
    pub asks: Vec<(ApprovalId, Caller)>,
    /// The children that have run out of budget, and of which part.
    pub starved: BTreeMap<ThreadId, String>,
    pub offers: Vec<Offer>,
    pub watch: Option<Watch>,
    waits: Vec<Wait>,
    covers: VecDeque<(CallId, Vec<u64>)>,
    /// Waking items up to this number have ended a wait once, and do not end another.
    announced: u64,
}

#[derive(Debug)]
struct Wait {
    caller: Caller,
    threads: Option<Vec<ThreadId>>,
    mode: WaitMode,
    until: Timestamp,
}

impl Wait {
    fn is_for(&self, thread: ThreadId) -> bool {
        self.threads.as_ref().is_none_or(|threads| threads.contains(&thread))
    }

    fn wants(&self, record: &ItemRecord) -> bool {
        record.item.outcome.as_ref().is_some_and(|outcome| self.is_for(outcome.thread))
    }
}

impl InTurn {
    pub fn deadline(&self) -> Option<Timestamp> {
        self.waits
            .iter()
            .map(|wait| wait.until)
            .chain(self.watch.and_then(|watch| watch.deadline))
            .min()
    }

    /// Moves its deadlines by this many milliseconds.
    pub fn shift(&mut self, millis: i64) {
        self.budget_deadline = self.budget_deadline.map(|at| at.shifted(millis));
        self.watch = self.watch.map(|watch| watch.shifted(millis));
        for wait in &mut self.waits {
            wait.until = wait.until.shifted(millis);
        }
    }

    pub fn is_waiting(&self) -> bool {
        !self.waits.is_empty()
    }
}

impl Thread {
    pub(super) fn wait(
        &mut self,
        threads: Option<Vec<ThreadId>>,
        mode: WaitMode,
        timeout: Duration,
        caller: &Caller,
        cx: &Cx<'_>,
    ) -> Result<Answer> {
        let wait = Wait { caller: caller.clone(), threads, mode, until: cx.now + timeout };
        let asker_is_awaited = |entry: &&Entry| match entry.item.from {
            Sender::Thread(asker) => self.awaited_by(&wait).any(|id| id == asker),
            Sender::Host | Sender::Runtime => false,
        };
        let mut questions = self.inbox.taken().filter(|entry| entry.is_open_question());
        if let Some(question) = questions.find(asker_is_awaited) {
            return Err(Error::InvalidArgument(format!(
                "{} waits for your answer to {}; send it with team_message, or end your turn with it",
                question.item.from_name.as_deref().unwrap_or_default(),
                question.item.id
            )));
        }
        self.in_turn.waits.push(wait);
        Ok(Answer::Later)
    }

    pub(super) fn advance_waits(&mut self, cx: &mut Cx<'_>) {
        for wait in std::mem::take(&mut self.in_turn.waits) {
            match (self.active_turn(), self.wait_end(&wait, cx.now)) {
                (Err(over), _) => cx.answer(wait.caller, Err(over)),
                (Ok(_), None) => match self.starved_of(&wait) {
                    Some(bound) => cx.answer(wait.caller, Err(Error::BudgetExhausted(bound))),
                    None => self.in_turn.waits.push(wait),
                },
                (Ok(turn), Some(mut end)) => {
                    self.looked_at_team();
                    if end == WaitEnd::TimedOut
                        && self.record.team.at_work.iter().any(|id| wait.is_for(*id))
                    {
                        // To wait longer it ends its turn, and must then be woken.
                        self.on_unseen(Unseen::Progress);
                    }
                    let mut found = self.inbox.outcomes_of(wait.threads.as_deref());
                    if end == WaitEnd::MailWaiting {
                        self.in_turn.announced = self.inbox.admitted();
                    } else if found.len() > BATCH {
                        end = WaitEnd::MailWaiting;
                    }
                    found.truncate(BATCH);
                    let entries = self.inbox.remove_all(found);
                    let outcomes = self.cover(entries, turn, wait.caller.id, cx);
                    let left = self.left_by_others();
                    cx.answer(wait.caller, Answer::now(WaitResult { outcomes, end, left }));
                }
            }
        }
    }

    /// The children and members that a wait still depends on.
    fn awaited_by(&self, wait: &Wait) -> impl Iterator<Item = ThreadId> {
        self.record.busy_children().filter(|id| wait.is_for(*id))
    }

    /// What has run out, if every child that the wait still depends on is out of budget.
    fn starved_of(&self, wait: &Wait) -> Option<String> {
        self.awaited_by(wait)
            .map(|id| self.in_turn.starved.get(&id))
            .collect::<Option<Vec<_>>>()?
            .pop()
            .cloned()
    }

    fn wait_end(&self, wait: &Wait, now: Timestamp) -> Option<WaitEnd> {
        let all_ended = self.awaited_by(wait).next().is_none();
        let one_ended = || !self.inbox.outcomes_of(wait.threads.as_deref()).is_empty();
        if all_ended || wait.mode == WaitMode::Any && one_ended() {
            Some(WaitEnd::Satisfied)
        } else if self.inbox.waking_after(self.in_turn.announced).any(|entry| !wait.wants(entry)) {
            Some(WaitEnd::MailWaiting)
        } else {
            (wait.until <= now).then_some(WaitEnd::TimedOut)
        }
    }

    pub(super) fn take_mail(
        &mut self,
        filter: &MailFilter,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let turn = self.active_turn()?;
        let matching =
            self.inbox.pending_after(filter.after).filter(|entry| filter.matches(&entry.item));
        let mut found = inbox::seqs(matching.take(BATCH + 1));
        let next = (found.len() > BATCH).then(|| self.id().item(found[BATCH - 1]));
        found.truncate(BATCH);
        let entries = self.inbox.remove_all(found);
        Answer::now(MailPage { items: self.cover(entries, turn, caller.id, cx), next })
    }

    /// Covers items that were removed from the inbox, and returns them for the caller.
    pub(super) fn cover(
        &mut self,
        entries: Vec<Entry>,
        turn: TurnId,
        call: CallId,
        cx: &mut Cx<'_>,
    ) -> Vec<Entry> {
        if entries.is_empty() {
            return Vec::new();
        }
        if self.in_turn.covers.len() == UNDOABLE {
            self.in_turn.covers.pop_front();
        }
        self.in_turn.covers.push_back((call, inbox::seqs(entries.iter())));
        let mail = entries.clone();
        cx.emit(EventKind::ItemsRead {
            turn,
            items: entries.iter().map(|entry| entry.item.id).collect(),
        });
        self.take_on(&entries);
        self.inbox.cover(entries, turn, cx);
        mail
    }

    pub(super) fn cover_for_host(
        &mut self,
        item: ItemId,
        turn: TurnId,
        completed: bool,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let Some(entry) = self.inbox.get(item.seq) else { return Answer::now(()) };
        let outcome = entry.item.outcome.clone();
        if completed {
            let covered = outcome.map(|outcome| Covered { item, outcome, covered_by: turn });
            self.record.edit().covered.extend(covered);
            inbox::settle(
                self.inbox.remove_all(vec![item.seq]),
                |_| ItemState::Covered { turn },
                cx,
            );
        } else {
            self.check_turn(turn)?;
            cx.emit(EventKind::ItemsRead { turn, items: vec![item] });
            let entries = self.inbox.remove_all(vec![item.seq]);
            self.inbox.cover(entries, turn, cx);
        }
        Answer::now(())
    }

    /// Undoes what a call covered, because its result never reached the agent.
    pub(super) fn undo_call(&mut self, call: CallId, cx: &mut Cx<'_>) {
        self.undo_ask(call, cx);
        self.in_turn.waits.retain(|wait| wait.caller.id != call);
        self.in_turn.cleanups.retain(|cleanup| *cleanup != call);
        let covers = &mut self.in_turn.covers;
        let Some((_, seqs)) =
            covers.iter().position(|(id, _)| *id == call).and_then(|at| covers.remove(at))
        else {
            return;
        };
        self.uncover(seqs, false, cx);
    }

    /// Takes items back from the running turn, which has not used them.
    pub(super) fn uncover(&mut self, seqs: Vec<u64>, maybe_seen: bool, cx: &mut Cx<'_>) {
        let entries: Vec<_> = seqs.into_iter().filter_map(|seq| self.inbox.untake(seq)).collect();
        let (spent, entries): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.spent);
        let (retired, unread): (Vec<_>, _) =
            entries.into_iter().partition(|entry| self.is_retired(entry.item.team));
        if let Some(turn) = self.record.turn.as_ref().map(|turn| turn.id) {
            self.inbox.cover(spent, turn, cx);
        }
        self.drop_items(retired, DropReason::TeamArchived, cx);
        for entry in unread {
            self.inbox.put_back(entry, |record| record.item.redelivered |= maybe_seen, cx);
        }
        self.release_held(cx);
    }

    /// Refuses the calls that are still waiting as the turn ends.
    pub(super) fn close_calls(&mut self, cx: &mut Cx<'_>) {
        let InTurn { waits, asks, offers, .. } = std::mem::take(&mut self.in_turn);
        for caller in waits
            .into_iter()
            .map(|wait| wait.caller)
            .chain(asks.into_iter().map(|(_, caller)| caller))
        {
            cx.answer(caller, Err(Error::TurnOver));
        }
        offers.into_iter().for_each(|offer| self.take_back(offer, true, cx));
    }
}
