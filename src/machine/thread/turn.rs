//! A running turn: its progress, its cancellation, and what its end does to its items.

use std::time::Duration;

use super::{
    Report, Signal, Thread,
    inbox::{self, Entry},
    outcome::owed,
};
use crate::{
    domain::{
        Covered, Error, EventKind, ItemState, OutcomeStatus, Progress, ProviderError,
        ProviderErrorKind, Recovery, Result, Text, Timestamp, TurnEnd, TurnId, TurnStatus, excerpt,
        tools::Activity,
    },
    machine::{
        Cx, Effect, backoff,
        record::{Cancel, ItemRecord, Life, Retry, RunningTurn, Wake, Why, Write},
    },
};

/// How long a provider has to confirm that a cancelled turn is over.
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// How many lines of activity a thread remembers, and how many characters of each.
const RECENT: (usize, usize) = (20, 500);

pub(super) enum End {
    Returned {
        result: std::result::Result<Text, ProviderError>,
        saw_cancel: bool,
    },
    /// The provider did not confirm a cancellation in time.
    Abandoned,
    Crashed,
}

/// What a turn's end means for the work that it had.
enum Verdict {
    Done(Text),
    /// The work runs again after a backoff, which costs an attempt.
    Failed(ProviderError),
    /// The work runs again when it may, at no cost.
    Postponed(&'static str),
    Interrupted(&'static str),
    /// It ran for too long, and another attempt would most likely do the same.
    TimedOut,
}

impl Thread {
    pub(super) fn on_report(&mut self, report: Report, cx: &mut Cx<'_>) {
        match report {
            Report::Opened { ticket, session, history_lost } => {
                self.on_opened(ticket, session, history_lost, cx);
            }
            Report::Seated { ticket } => self.on_seated(ticket, cx),
            Report::Steered { turn, item, accepted } if self.is_running(turn) => {
                self.on_steered(turn, item, accepted, cx)
            }
            Report::OpenFailed { ticket, error } => self.on_open_failed(ticket, &error, cx),
            Report::Entered(turn) if self.is_running(turn) => self.in_turn.entered = true,
            Report::Progress(turn, progress) if self.is_running(turn) => {
                self.record.edit_lazily().last_active = Some(cx.now);
                progress.into_iter().for_each(|progress| self.on_progress(turn, progress, cx));
            }
            Report::Inspected(turn, found) if self.is_running(turn) => self.on_inspected(found, cx),
            Report::Ended { turn, result, saw_cancel, session } if self.is_running(turn) => {
                if let Some(session) = session {
                    self.record.edit().session = session;
                }
                self.end_turn(End::Returned { result, saw_cancel }, cx);
            }
            // A superseded turn has nothing more to say.
            Report::Entered(_)
            | Report::Steered { .. }
            | Report::Progress(..)
            | Report::Inspected(..)
            | Report::Ended { .. } => {}
        }
    }

    pub(super) fn is_running(&self, turn: TurnId) -> bool {
        self.record.turn.as_ref().is_some_and(|running| running.id == turn)
    }

    /// The running turn, unless it has been cancelled.
    pub(super) fn active_turn(&self) -> Result<TurnId> {
        let turn = self.record.turn.as_ref().filter(|turn| turn.cancel.is_none());
        turn.map(|turn| turn.id).ok_or(Error::TurnOver)
    }

    pub(super) fn check_turn(&self, turn: TurnId) -> Result<()> {
        if self.active_turn()? == turn { Ok(()) } else { Err(Error::TurnOver) }
    }

    pub(super) fn activity(&self) -> Activity {
        let recent = self.recent.iter().cloned().collect();
        Activity { status: self.status(), last_active: self.record.last_active, recent }
    }

    fn on_progress(&mut self, turn: TurnId, progress: Progress, cx: &mut Cx<'_>) {
        match &progress {
            Progress::Text(text) => self.remember(text),
            Progress::Tool(title) => {
                self.remember(&format!("[tool] {}", excerpt(title)));
                self.end_rallies();
                self.note_own_tool(title);
            }
            Progress::Usage(usage) => {
                let record = self.record.edit();
                record.usage += *usage;
                record.turn.iter_mut().for_each(|turn| turn.usage += *usage);
                self.tell(self.profile.root, Signal::Used(*usage), cx);
            }
        }
        cx.emit(EventKind::Progress { turn, progress });
    }

    fn remember(&mut self, line: &str) {
        if self.recent.len() == RECENT.0 {
            self.recent.pop_front();
        }
        self.recent.push_back(line.chars().take(RECENT.1).collect());
    }

    pub(super) fn cancel_turn(&mut self, why: Why, cx: &mut Cx<'_>) {
        let Some(turn) = &mut self.record.edit().turn else { return };
        match &mut turn.cancel {
            None => {
                turn.cancel = Some(Cancel { why, abandon_at: cx.now + CONFIRM_WITHIN });
                cx.effect(Effect::Cancel);
            }
            // These would run the work again, which an interrupt forbids.
            Some(cancel)
                if matches!(cancel.why, Why::RuntimeShutdown | Why::Suspend | Why::Budget) =>
            {
                cancel.why = why
            }
            Some(_) => {}
        }
    }

    pub(super) fn turn_deadline(&self) -> Option<Timestamp> {
        match self.record.turn.as_ref()?.cancel {
            Some(cancel) => Some(cancel.abandon_at),
            None => self.next_cancel().map(|(at, _)| at),
        }
    }

    fn next_cancel(&self) -> Option<(Timestamp, Why)> {
        let stop = match self.record.life {
            Life::Stopping { deadline, .. } => Some((deadline, Why::Stop)),
            Life::Newborn | Life::Live | Life::Stopped => None,
        };
        let shutdown = self.wind_down.as_ref().map(|state| (state.deadline, Why::RuntimeShutdown));
        let budget = self.in_turn.budget_deadline.map(|at| (at, Why::Budget));
        [stop, shutdown, budget].into_iter().flatten().min_by_key(|(at, _)| *at)
    }

    pub(super) fn advance_turn(&mut self, cx: &mut Cx<'_>) {
        match (self.record.turn.as_ref().map(|turn| turn.cancel), self.next_cancel()) {
            (Some(None), Some((at, why))) if at <= cx.now => self.cancel_turn(why, cx),
            (Some(Some(cancel)), _) if cancel.abandon_at <= cx.now => {
                cx.effect(Effect::Release);
                self.end_turn(End::Abandoned, cx);
            }
            (None | Some(_), _) => {}
        }
    }

    pub(super) fn end_turn(&mut self, end: End, cx: &mut Cx<'_>) {
        if self.record.turn.is_none() {
            return;
        }
        if !self.in_turn.inspected {
            self.doubt_own_changes("its last turn was cut off", cx);
        }
        self.end_watch(cx);
        self.close_calls(cx);
        let record = self.record.edit();
        let Some(turn) = record.turn.take() else { return };
        record.last_active = Some(cx.now);

        let confirmed = matches!(end, End::Returned { .. });
        if !confirmed {
            self.note_calls_lost();
        }
        let (status, verdict) = judge(&turn, end, cx.policy.recovery);
        let was_cut_off = matches!(status, TurnStatus::Crashed | TurnStatus::Cancelled);
        if !(was_cut_off && matches!(verdict, Verdict::Failed(_) | Verdict::Postponed(_))) {
            self.withdraw_approvals(cx);
        }
        let text = match &verdict {
            Verdict::TimedOut => {
                format!("the turn ran for longer than its limit of {:?}", cx.policy.turn_timeout)
            }
            Verdict::Done(reply) => reply.to_string(),
            Verdict::Failed(error) => error.message.clone(),
            Verdict::Postponed(cause) | Verdict::Interrupted(cause) => (*cause).to_owned(),
        };
        let cause = (status != TurnStatus::Completed).then(|| text.clone());
        cx.emit(EventKind::TurnEnded { turn: turn.id, status, confirmed, cause: cause.clone() });
        let steered =
            self.inbox.taken().filter(|entry| entry.steered).map(|entry| entry.item.id).collect();
        let end = TurnEnd { status, confirmed, text, steered, usage: turn.usage, at: cx.now };
        cx.write(Write::TurnEnd(turn.id, end));

        let stopping = !self.is_live();
        match verdict {
            Verdict::Done(reply) => self.complete(&turn, reply, cx),
            Verdict::TimedOut => {
                self.give_up(&turn, OutcomeStatus::Failed, &cause.unwrap_or_default(), cx)
            }
            Verdict::Interrupted(cause) => {
                self.give_up(&turn, OutcomeStatus::Interrupted, cause, cx);
            }
            Verdict::Postponed(cause) if stopping => {
                self.give_up(&turn, OutcomeStatus::Interrupted, cause, cx);
            }
            Verdict::Failed(error) if stopping => {
                self.give_up(&turn, OutcomeStatus::Failed, &error.message, cx);
            }
            Verdict::Postponed(_) => self.run_again(&turn, None, cx),
            Verdict::Failed(error) => self.run_again(&turn, Some(error), cx),
        }
    }

    fn complete(&mut self, turn: &RunningTurn, reply: Text, cx: &mut Cx<'_>) {
        let entries = self.inbox.untake_all();
        cx.agent_succeeded(&self.profile.agent);
        let has_answered = self.answer_questions(&entries, &reply, cx);
        let only_answered =
            has_answered && entries.iter().all(|entry| entry.item.asks || entry.wake != Wake::Now);
        let record = self.record.edit();
        (record.retry, record.briefed_in, record.history_lost) = (None, Some(cx.boot), false);
        record.work.ended_task = None;
        if record.owed.is_empty() && owed(&entries).next().is_some() {
            // What it said while it waited for earlier work does not answer these.
            record.last_reply = None;
        }
        record.owed.extend(owed(&entries));
        record.covered.extend(entries.iter().filter(|entry| was_covered(entry)).filter_map(
            |entry| {
                let outcome = entry.item.outcome.clone()?;
                Some(Covered { item: entry.item.id, outcome, covered_by: turn.id })
            },
        ));
        inbox::settle(entries, |record| consumed_by(turn.id, record), cx);

        let said_something = !reply.trim().is_empty();
        if said_something {
            self.remember(&reply);
        }
        let is_wanted =
            !self.record.owed.is_empty() || self.profile.parent.is_some() && !turn.reported;
        // A turn that says nothing does not take back what an earlier one said.
        if is_wanted && !only_answered && (said_something || self.record.last_reply.is_none()) {
            self.record.edit().last_reply = Some((turn.id, reply));
        }
        if !self.is_live() {
            self.finish_work(cx);
        }
    }

    /// Ends the turn's requests and questions. Its other items return, but are no reason for
    /// another turn.
    fn give_up(&mut self, turn: &RunningTurn, status: OutcomeStatus, cause: &str, cx: &mut Cx<'_>) {
        let is_asked = |entry: &Entry| entry.is_open_request() || entry.is_open_question();
        let (asked, others): (Vec<_>, _) = self.inbox.untake_all().into_iter().partition(is_asked);
        self.record.edit().owed.extend(owed(&asked));
        self.record.edit().retry = None;
        self.fail_questions(&asked, cause, cx);
        inbox::settle(asked, |record| consumed_by(turn.id, record), cx);
        self.return_items(others, turn.id, Some(Wake::Never), cx);
        self.end_unfinished(Some(turn.id), status, cause, turn.cancel.map(|cancel| cancel.why), cx);
    }

    fn run_again(&mut self, turn: &RunningTurn, error: Option<ProviderError>, cx: &mut Cx<'_>) {
        let entries = self.inbox.untake_all();
        self.return_items(entries, turn.id, None, cx);
        if !self.inbox.has_waking() && !self.owes_reply() {
            // Nothing of its own is left to retry, but the agent's other threads must still wait.
            if let Some(ProviderErrorKind::RateLimited { retry_after }) =
                error.map(|error| error.kind)
            {
                cx.rate_limited(&self.profile.agent, retry_after);
            }
        } else if let Some(error) = error.filter(|error| !self.schedule_retry(error.kind, cx)) {
            self.park(&error.message, false, cx);
        } else {
            self.record.edit().work.cut_short = true;
        }
    }

    /// Makes a failed turn's items pending again, except those that must never be.
    fn return_items(
        &mut self,
        entries: Vec<Entry>,
        turn: TurnId,
        wake: Option<Wake>,
        cx: &mut Cx<'_>,
    ) {
        let (spent, returning): (Vec<_>, _) = entries
            .into_iter()
            .partition(|entry| entry.spent || !self.is_live() || self.is_retired(entry.item.team));
        self.record.edit().owed.extend(owed(&spent));
        inbox::settle(spent, |record| consumed_by(turn, record), cx);
        for entry in returning {
            let mark = |record: &mut ItemRecord| {
                (record.item.redelivered, record.tried_by) = (true, Some(turn));
                record.wake = wake.unwrap_or(record.wake);
            };
            self.inbox.put_back(entry, mark, cx);
        }
        // What these items waited for may have happened while the turn had them.
        self.release_held(cx);
    }

    /// Counts a failure and sets the time of the retry. Returns false if there is to be none.
    pub(super) fn schedule_retry(&mut self, kind: ProviderErrorKind, cx: &mut Cx<'_>) -> bool {
        let spent = self.record.retry.map_or(0, |retry| retry.spent);
        self.record.edit().retry = Some(match kind {
            ProviderErrorKind::Retryable if spent + 1 < cx.policy.max_attempts => Retry {
                spent: spent + 1,
                at: cx.now + backoff(FIRST_RETRY, LAST_RETRY, spent + 1, cx.rng),
            },
            ProviderErrorKind::RateLimited { retry_after } => {
                cx.rate_limited(&self.profile.agent, retry_after);
                Retry { spent, at: cx.now }
            }
            ProviderErrorKind::Retryable | ProviderErrorKind::Fatal => return false,
        });
        true
    }
}

const SHUT_DOWN: &str = "the runtime shut down during the turn";
const CRASHED: &str = "a crash cut the turn off";
const SUSPENDED: &str = "the host suspended the work";
const OVER_BUDGET: &str = "the tree's budget ran out during the turn";

/// A provider may return `Ok` just because it was told to end, so a reply counts only if it came
/// before that. Not even then, if somebody wanted the work itself ended.
fn judge(turn: &RunningTurn, end: End, recovery: Recovery) -> (TurnStatus, Verdict) {
    let crashed = matches!(end, End::Crashed);
    let cut = if crashed { TurnStatus::Crashed } else { TurnStatus::Cancelled };
    match (turn.cancel.map(|cancel| cancel.why), end, recovery) {
        (Some(Why::Interrupt | Why::TreeInterrupt), _, _) => {
            (cut, Verdict::Interrupted(super::control::INTERRUPTED))
        }
        (Some(Why::Stop), _, _) => (cut, Verdict::Interrupted(super::stop::STOPPED)),
        (None, End::Returned { result: Ok(reply), .. }, _)
        | (Some(_), End::Returned { result: Ok(reply), saw_cancel: false }, _) => {
            (TurnStatus::Completed, Verdict::Done(reply))
        }
        (None, End::Returned { result: Err(error), .. }, _) => {
            (TurnStatus::Failed, Verdict::Failed(error))
        }
        (None, End::Crashed | End::Abandoned, Recovery::Retry) => {
            (cut, Verdict::Failed(ProviderError::retryable(CRASHED)))
        }
        (None, End::Crashed | End::Abandoned, Recovery::Report) => {
            (cut, Verdict::Interrupted(CRASHED))
        }
        (Some(Why::RuntimeShutdown), _, Recovery::Retry) => (cut, Verdict::Postponed(SHUT_DOWN)),
        (Some(Why::RuntimeShutdown), _, Recovery::Report) => (cut, Verdict::Interrupted(SHUT_DOWN)),
        (Some(Why::Suspend), _, _) => (cut, Verdict::Postponed(SUSPENDED)),
        (Some(Why::Budget), _, _) => (cut, Verdict::Postponed(OVER_BUDGET)),
        (Some(Why::Timeout), _, _) => (cut, Verdict::TimedOut),
    }
}

fn was_covered(record: &ItemRecord) -> bool {
    matches!(record.state, ItemState::InTurn { .. }) && !record.steered
}

fn consumed_by(turn: TurnId, record: &ItemRecord) -> ItemState {
    if was_covered(record) { ItemState::Covered { turn } } else { ItemState::Delivered { turn } }
}
