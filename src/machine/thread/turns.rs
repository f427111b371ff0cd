//! A thread's turns, and above all the running one: its progress, its cancellation, and how it ends.

use std::time::Duration;

use super::{
    transcript::{self, Transcript},
    watchdog::{StallChange, Watchdog},
};
use crate::{
    domain::{
        Error, ProviderError, Recovery, Result, Text, ThreadId, Timestamp, TurnId, TurnStatus,
        Usage,
    },
    machine::{
        Cx,
        message::attempt::Effect,
        record::{Cancel, CancelReason, RunningTurn, StoredEntry, TurnsRecord, Written},
        tracked::Tracked,
    },
};

/// How long a provider has to confirm that a cancelled turn is over.
const CONFIRM_WITHIN: Duration = Duration::from_secs(5);
/// How long a turn has to end by itself once the budget has run out. Agents report their usage just
/// before their reply.
const BUDGET_GRACE: Duration = Duration::from_secs(1);

pub(super) const INTERRUPTED: &str = "the host interrupted the work";
pub(super) const STOPPED: &str = "it was shut down before it had finished";
const SHUT_DOWN: &str = "the runtime shut down during the turn";
const CRASHED: &str = "a crash cut the turn off";
const DRAINED: &str = "its worker left during the turn";
const WORKER_LOST: &str = "its worker was lost during the turn";
const SUSPENDED: &str = "the host suspended the work";
const OVER_BUDGET: &str = "the budget ran out during the turn";

#[derive(Debug)]
pub(super) struct Turns {
    thread: ThreadId,
    record: Tracked<TurnsRecord>,
    /// None between turns, and for a turn that an earlier actor started.
    live: Option<Live>,
}

/// What is known of the running turn without being stored.
#[derive(Debug)]
struct Live {
    /// Whether the provider's code has begun it.
    has_begun: bool,
    /// Whether git has said what it changed.
    is_inspected: bool,
    /// When it is cancelled, if the tree has used up its tokens or its cost.
    budget_deadline: Option<Timestamp>,
    watchdog: Watchdog,
    transcript: Transcript,
}

/// How a turn comes to its end.
pub(super) enum End {
    Returned {
        result: Result<Text, ProviderError>,
        /// Whether the provider had been told to end the turn by the time that it returned.
        saw_cancel: bool,
    },
    /// The provider did not confirm a cancellation in time.
    Abandoned,
    Crashed,
    /// Its worker died or was cut off, which is a crash of this turn alone.
    WorkerLost,
}

/// What a turn's end means for the work that it had.
#[derive(Debug, PartialEq)]
pub(super) enum Consequence {
    Done(Text),
    /// The work runs again after a backoff, which costs an attempt.
    Failed(ProviderError),
    /// The work runs again when it may, at no cost.
    Postponed(&'static str),
    Interrupted(&'static str),
    /// It ran for too long, and another attempt would most likely do the same.
    TimedOut,
    /// A check has refused its task once too often.
    Refused,
}

impl Turns {
    pub fn load(thread: ThreadId, record: TurnsRecord) -> Self {
        Self { thread, record: Tracked::new(record), live: None }
    }

    pub fn record(&self) -> &TurnsRecord {
        &self.record
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// How many it has started.
    pub fn count(&self) -> u64 {
        self.record.count
    }

    /// `items` is the numbers of the items that it starts with.
    pub fn start(&mut self, items: Vec<u64>, now: Timestamp) -> TurnId {
        let record = self.record.edit();
        record.count += 1;
        record.last_active = Some(now);
        let id = self.thread.turn(record.count);
        record.after_turn = Written::default();
        let transcript = Transcript::new(id, items.len());
        let usage = Usage::default();
        record.running =
            Some(RunningTurn { id, items, reported: false, stalled: false, cancel: None, usage });
        self.live = Some(Live {
            has_begun: false,
            is_inspected: false,
            budget_deadline: None,
            watchdog: Watchdog::new(now),
            transcript,
        });
        id
    }

    /// Notes whether the turn that has just started goes on with earlier work. If so, returns the
    /// turn that began that.
    pub fn set_resumes(&mut self, resumes: bool) -> Option<TurnId> {
        let record = self.record.edit();
        record.resumed = if resumes { record.resumed + 1 } else { 0 };
        resumes.then(|| self.thread.turn(record.count - record.resumed))
    }

    pub fn end(&mut self, now: Timestamp) -> RunningTurn {
        self.live = None;
        let record = self.record.edit();
        record.last_active = Some(now);
        record.running.take().expect("only a running turn is ended")
    }

    pub fn is_running(&self) -> bool {
        self.record.running.is_some()
    }

    /// The running turn, even if it has been cancelled.
    pub fn running(&self) -> Option<TurnId> {
        self.record.running.as_ref().map(|turn| turn.id)
    }

    /// The running turn, unless it has been cancelled. Only that may use tools.
    pub fn active(&self) -> Result<TurnId> {
        match &self.record.running {
            Some(turn) if turn.cancel.is_none() => Ok(turn.id),
            Some(_) | None => Err(Error::TurnOver),
        }
    }

    pub fn check_active(&self, turn: TurnId) -> Result<()> {
        if self.active()? == turn { Ok(()) } else { Err(Error::TurnOver) }
    }

    pub fn on_began(&mut self) {
        if let Some(live) = &mut self.live {
            live.has_begun = true;
        }
    }

    /// Whether a turn has been committed, and has yet to reach its provider.
    pub fn is_on_its_way(&self) -> bool {
        self.is_running() && !self.live.as_ref().is_some_and(|live| live.has_begun)
    }

    pub fn on_inspected(&mut self) {
        if let Some(live) = &mut self.live {
            live.is_inspected = true;
        }
    }

    pub fn is_inspected(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.is_inspected)
    }

    pub fn on_early_report(&mut self) {
        if let Some(turn) = &mut self.record.edit().running {
            turn.reported = true;
        }
    }

    pub fn add_usage(&mut self, usage: Usage) {
        let record = self.record.edit();
        record.usage += usage;
        if let Some(turn) = &mut record.running {
            turn.usage += usage;
        }
    }

    pub fn has_reported_usage(&self) -> bool {
        self.record.running.as_ref().is_some_and(|turn| turn.usage != Usage::default())
    }

    pub fn on_sign_of_life(&mut self, now: Timestamp) {
        self.record.edit_lazily().last_active = Some(now);
    }

    pub fn last_active(&self) -> Option<Timestamp> {
        self.record.last_active
    }

    /// The transcript of the running turn, unless an earlier actor started that.
    pub fn transcript(&mut self) -> Option<&mut Transcript> {
        self.live.as_mut().map(|live| &mut live.transcript)
    }

    /// Adds an entry to the transcript of the running turn.
    pub fn note(&mut self, entry: StoredEntry, now: Timestamp) {
        if let Some(transcript) = self.transcript() {
            transcript.add(entry, now);
        }
    }

    /// If the next turn has begun by now, the text goes into that one.
    pub fn on_said_after_turn(&mut self, text: String, cx: &mut Cx<'_>) {
        if self.is_running() {
            self.note(StoredEntry::SaidAfterTurn(text), cx.now);
        } else if self.count() > 0 {
            let turn = self.thread.turn(self.count());
            transcript::write_after_turn(turn, text, &mut self.record.edit().after_turn, cx);
        }
    }

    pub fn write_transcript(&mut self, cx: &mut Cx<'_>) {
        if let Some(transcript) = self.transcript() {
            transcript.write(cx);
        }
    }

    /// Asks the provider to end the running turn, if there is one.
    pub fn cancel(&mut self, reason: CancelReason, cx: &mut Cx<'_>) {
        use CancelReason::{Budget, Drain, RuntimeShutdown, Suspend};
        let Some(turn) = &mut self.record.edit().running else { return };
        match &mut turn.cancel {
            None => {
                turn.cancel = Some(Cancel { reason, abandon_at: cx.now + CONFIRM_WITHIN });
                cx.effect(Effect::Cancel);
            }
            // After these the work would run again, which a later interrupt or stop forbids.
            Some(Cancel {
                reason: first @ (RuntimeShutdown | Drain | Suspend | Budget), ..
            }) if reason != Drain => {
                *first = reason;
            }
            Some(_) => {}
        }
    }

    /// None unless the running turn has been cancelled.
    pub fn cancellation(&self) -> Option<Cancel> {
        self.record.running.as_ref()?.cancel
    }

    pub fn on_over_budget(&mut self, is_over: bool, now: Timestamp) {
        if let Some(live) = &mut self.live {
            live.budget_deadline =
                is_over.then(|| live.budget_deadline.unwrap_or(now + BUDGET_GRACE));
        }
    }

    pub fn budget_deadline(&self) -> Option<Timestamp> {
        self.live.as_ref()?.budget_deadline
    }

    /// Cancels a turn that has run for too long, and says if it has fallen silent or spoken again.
    /// Neither clock runs while the turn `only_waits`.
    pub fn watch(&mut self, only_waits: bool, cx: &mut Cx<'_>) -> Option<(TurnId, StallChange)> {
        let turn = self.active();
        let watchdog = &mut self.live.as_mut()?.watchdog;
        let Ok(turn) = turn else {
            watchdog.stop();
            return None;
        };
        if watchdog.end_pause(cx.now) {
            self.record.edit_lazily().last_active = Some(cx.now);
        }
        let news = watchdog.check_silence(self.record.last_active, cx.policy, cx.now);
        if watchdog.has_timed_out(cx.policy, cx.now) {
            watchdog.stop();
            self.cancel(CancelReason::Timeout, cx);
        } else if only_waits {
            watchdog.pause(cx.now);
        } else {
            watchdog.arm(cx.policy);
        }
        let news = news?;
        if let Some(running) = &mut self.record.edit().running {
            running.stalled = news != StallChange::ActiveAgain;
        }
        Some((turn, news))
    }

    /// Whether the parent has been told that the running turn is silent, and it still is.
    pub fn is_stalled(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.watchdog.is_stalled())
    }

    /// When the running turn next needs looking at. `next_cancel` is when it is to be cancelled.
    pub fn deadline(&self, next_cancel: Option<(Timestamp, CancelReason)>) -> Option<Timestamp> {
        let end = match self.record.running.as_ref()?.cancel {
            Some(cancel) => Some(cancel.abandon_at),
            None => next_cancel.map(|(at, _)| at),
        };
        let watchdog = self.live.as_ref().and_then(|live| live.watchdog.deadline());
        [end, watchdog].into_iter().flatten().min()
    }

    pub fn shift(&mut self, millis: i64) {
        if let Some(live) = &mut self.live {
            live.budget_deadline = live.budget_deadline.map(|at| at.shifted(millis));
            live.watchdog.shift(millis);
        }
        if let Some(RunningTurn { cancel: Some(cancel), .. }) = &mut self.record.edit().running {
            cancel.abandon_at = cancel.abandon_at.shifted(millis);
        }
    }
}

/// What a turn's end means, given why it was cancelled, if it was.
///
/// A provider may return `Ok` only because it was told to end. So a reply counts only if the
/// provider returned it before it was told. After an interrupt, a stop or a last refusal no reply
/// counts, since the work itself was to end.
pub(super) fn judge(
    cancelled: Option<CancelReason>,
    end: End,
    recovery: Recovery,
) -> (TurnStatus, Consequence) {
    use CancelReason::{
        Budget, Drain, Interrupt, Refused, RuntimeShutdown, Stop, Suspend, Timeout, TreeInterrupt,
    };
    use Consequence::{Done, Failed, Interrupted, Postponed, TimedOut};

    let has_crashed = matches!(end, End::Crashed | End::WorkerLost);
    let cut = if has_crashed { TurnStatus::Crashed } else { TurnStatus::Cancelled };
    match (cancelled, end, recovery) {
        (Some(Interrupt | TreeInterrupt), _, _) => (cut, Interrupted(INTERRUPTED)),
        (Some(Stop), _, _) => (cut, Interrupted(STOPPED)),
        (Some(Refused), _, _) => (cut, Consequence::Refused),
        (None, End::Returned { result: Ok(reply), .. }, _)
        | (Some(_), End::Returned { result: Ok(reply), saw_cancel: false }, _) => {
            (TurnStatus::Completed, Done(reply))
        }
        (None, End::Returned { result: Err(error), .. }, _) => (TurnStatus::Failed, Failed(error)),
        (None, End::Crashed | End::Abandoned, Recovery::Retry) => {
            (cut, Failed(ProviderError::retryable(CRASHED)))
        }
        (None, End::Crashed | End::Abandoned, Recovery::Report) => (cut, Interrupted(CRASHED)),
        (None, End::WorkerLost, Recovery::Retry) => {
            (cut, Failed(ProviderError::retryable(WORKER_LOST)))
        }
        (None, End::WorkerLost, Recovery::Report) => (cut, Interrupted(WORKER_LOST)),
        (Some(Drain), _, Recovery::Retry) => (cut, Postponed(DRAINED)),
        (Some(Drain), _, Recovery::Report) => (cut, Interrupted(DRAINED)),
        (Some(RuntimeShutdown), _, Recovery::Retry) => (cut, Postponed(SHUT_DOWN)),
        (Some(RuntimeShutdown), _, Recovery::Report) => (cut, Interrupted(SHUT_DOWN)),
        (Some(Suspend), _, _) => (cut, Postponed(SUSPENDED)),
        (Some(Budget), _, _) => (cut, Postponed(OVER_BUDGET)),
        (Some(Timeout), _, _) => (cut, TimedOut),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_rig::{LEAD, Rig};

    #[test]
    fn a_reply_counts_only_if_it_came_before_the_cancellation_and_the_work_is_still_wanted() {
        for (reason, saw_cancel, consequence) in [
            (CancelReason::Suspend, false, Consequence::Done("reply".into())),
            (CancelReason::Suspend, true, Consequence::Postponed(SUSPENDED)),
            (CancelReason::Interrupt, false, Consequence::Interrupted(INTERRUPTED)),
            (CancelReason::Stop, false, Consequence::Interrupted(STOPPED)),
        ] {
            let end = End::Returned { result: Ok("reply".into()), saw_cancel };
            assert_eq!(judge(Some(reason), end, Recovery::Retry).1, consequence);
        }
    }

    #[test]
    fn an_interrupt_overrides_a_suspension_and_not_the_other_way_round() {
        use CancelReason::{Interrupt, Suspend};
        for reasons in [[Suspend, Interrupt], [Interrupt, Suspend]] {
            let (mut rig, mut turns) = (Rig::new(), Turns::load(LEAD, TurnsRecord::default()));
            turns.start(Vec::new(), rig.now);
            let (_, step) = rig.step(|cx| reasons.map(|reason| turns.cancel(reason, cx)));
            assert_eq!((turns.cancellation().unwrap().reason, step.effects.len()), (Interrupt, 1));
            assert_eq!(turns.active(), Err(Error::TurnOver));
        }
    }
}
