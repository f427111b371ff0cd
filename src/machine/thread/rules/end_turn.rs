//! What the end of a turn does to the items that it had.

use crate::{
    domain::{
        Covered, Error, EventKind, ItemState, OutcomeStatus, ProviderError, ProviderErrorKind,
        Text, TurnEnd, TurnId, TurnStatus,
    },
    machine::{
        Cx,
        record::{ItemRecord, RunningTurn, Topic, TurnEndRecord, Wake, Write},
        roles::child,
        thread::{
            Entry, Thread, inbox,
            turns::{Consequence, End, judge},
        },
    },
};

impl Thread {
    pub(in crate::machine::thread) fn end_turn(&mut self, end: End, cx: &mut Cx<'_>) {
        let Some(id) = self.turns.running() else { return };
        if !self.turns.is_inspected() {
            self.doubt_own_changes("its last turn was cut off", cx);
        }
        if self.turns.is_stalled() {
            child::withdraw_alert(&self.profile, Topic::Stall(id), cx);
        }
        self.end_calls(cx);
        let reply_is_said = match (&end, self.turns.transcript()) {
            (End::Returned { result: Ok(reply), .. }, Some(transcript)) => {
                transcript.has_said(reply)
            }
            (_, _) => false,
        };
        self.turns.write_transcript(cx);
        let turn = self.turns.end(cx.now);
        self.wake_deferred(cx);

        let confirmed = matches!(end, End::Returned { .. });
        if !confirmed && let Some(member) = &mut self.member {
            member.on_calls_lost();
        }
        let cancelled = turn.cancel.map(|cancel| cancel.reason);
        let (status, consequence) = judge(cancelled, end, cx.policy.recovery);
        let was_cut_off = matches!(status, TurnStatus::Crashed | TurnStatus::Cancelled);
        let is_repeated = matches!(consequence, Consequence::Failed(_) | Consequence::Postponed(_));
        if !(was_cut_off && is_repeated) {
            self.approvals.withdraw_all(cx);
        }
        // What an agent says as it is cut off, or about the host's own work, is no news.
        self.session.allow_late_wakes(status == TurnStatus::Completed && self.works_for_parent());

        let text = match &consequence {
            Consequence::Done(reply) => reply.to_string(),
            Consequence::Failed(error) => error.message.clone(),
            Consequence::Postponed(cause) | Consequence::Interrupted(cause) => (*cause).to_owned(),
            Consequence::TimedOut => {
                format!("the turn ran for longer than its limit of {:?}", cx.policy.turn_timeout)
            }
            Consequence::Refused => self.checks.failure(),
        };
        let cause = (status != TurnStatus::Completed).then(|| text.clone());
        cx.emit(EventKind::TurnEnded { turn: id, status, confirmed, cause: cause.clone() });
        let steered = self.inbox.taken().filter(|entry| entry.steered);
        let steered = steered.map(|entry| entry.item.id).collect();
        let end = TurnEnd { status, confirmed, text, steered, usage: turn.usage, at: cx.now };
        cx.write(Write::TurnEnd(id, TurnEndRecord { end, reply_is_said }));

        let cause = cause.unwrap_or_default();
        let can_run_again = self.life.takes_work();
        match consequence {
            Consequence::Done(reply) => self.complete(&turn, reply, cx),
            // Its turn was one call, which only its agent can make again.
            _ if self.profile.external => {
                let entries = self.inbox.untake_all();
                self.return_items(entries, id, None, cx);
            }
            Consequence::Postponed(_) if can_run_again => self.run_again(id, None, cx),
            Consequence::Failed(error) if can_run_again => self.run_again(id, Some(error), cx),
            Consequence::Failed(_) | Consequence::TimedOut | Consequence::Refused => {
                self.end_without_retry(&turn, OutcomeStatus::Failed, &cause, cx);
            }
            Consequence::Postponed(_) | Consequence::Interrupted(_) => {
                self.end_without_retry(&turn, OutcomeStatus::Interrupted, &cause, cx);
            }
        }
    }

    /// Refuses the turn's calls that are still waiting, and takes back what it was offered.
    fn end_calls(&mut self, cx: &mut Cx<'_>) {
        for wait in self.waits.take_all() {
            wait.caller.reply(Err(Error::TurnOver), cx);
        }
        self.approvals.refuse_callers(cx);
        self.lead.on_turn_ended();
        for offer in self.covers.on_turn_ended() {
            self.take_back(offer, true, cx);
        }
    }

    /// Settles the turn's items and keeps its reply. Its requests end later, once the work is over.
    fn complete(&mut self, turn: &RunningTurn, reply: Text, cx: &mut Cx<'_>) {
        cx.agent_succeeded(&self.profile.agent);
        self.retries.forget_failures();
        self.retries.set_ended_task(None);
        self.session.on_turn_completed();

        let entries = self.inbox.untake_all();
        let has_answered = self.answer_questions(&entries, &reply, cx);
        let has_only_answered =
            has_answered && entries.iter().all(|entry| entry.item.asks || entry.wake != Wake::Now);
        self.requests.on_delivered(&entries);
        for entry in entries.iter().filter(|entry| was_covered(entry)) {
            if let Some(outcome) = entry.item.outcome.clone() {
                self.covers.add_outcome(Covered {
                    item: entry.item.id,
                    outcome,
                    covered_by: turn.id,
                });
            }
        }
        settle_as_used(entries, turn.id, cx);

        let parent_wants_it = self.profile.parent.is_some() && !turn.reported;
        if (self.requests.owes_any() || parent_wants_it) && !has_only_answered {
            self.requests.keep_reply(turn.id, reply);
        }
        // A stopping thread has no next turn, so this reply is its result. If that would need a
        // check, `advance_stop` ends the requests as interrupted instead.
        if !self.life.takes_work() && self.passes_at_once(cx) {
            self.finish_work(cx);
        }
    }

    /// Ends the turn's requests and questions. Its other items return, but are no reason for
    /// another turn.
    fn end_without_retry(
        &mut self,
        turn: &RunningTurn,
        status: OutcomeStatus,
        cause: &str,
        cx: &mut Cx<'_>,
    ) {
        let (asked, others): (Vec<_>, _) =
            self.inbox.untake_all().into_iter().partition(|entry| entry.awaits_reply());
        self.requests.owe(&asked);
        self.retries.forget_failures();
        self.fail_questions(&asked, cause, cx);
        settle_as_used(asked, turn.id, cx);
        self.return_items(others, turn.id, Some(Wake::Never), cx);
        let cancelled = turn.cancel.map(|cancel| cancel.reason);
        self.end_unfinished(Some(turn.id), status, cause, cancelled, cx);
    }

    /// Returns the turn's items for another try, or parks the thread if there is to be none.
    fn run_again(&mut self, turn: TurnId, error: Option<ProviderError>, cx: &mut Cx<'_>) {
        let entries = self.inbox.untake_all();
        self.return_items(entries, turn, None, cx);

        if !self.inbox.has_waking() && !self.owes_reply() {
            // Nothing of its own is left to retry, but the agent's other threads must still wait.
            if let Some(ProviderErrorKind::RateLimited { retry_after }) =
                error.map(|error| error.kind)
            {
                cx.rate_limited(&self.profile.agent, retry_after);
            }
            return;
        }
        if let Some(error) = error {
            let is_scheduled = self.retries.schedule(error.kind, &self.profile.agent, cx);
            if !is_scheduled {
                self.park_after_turn(turn, &error.message, cx);
                return;
            }
        }
        self.retries.set_cut_short(true);
    }

    /// Makes a failed turn's items pending again, except those that must never be. With a `wake`,
    /// that replaces their own.
    fn return_items(
        &mut self,
        entries: Vec<Entry>,
        turn: TurnId,
        wake: Option<Wake>,
        cx: &mut Cx<'_>,
    ) {
        let (used, returning): (Vec<_>, _) = entries.into_iter().partition(|entry| {
            entry.must_not_return || !self.life.takes_work() || self.is_retired(entry.item.team)
        });
        self.requests.owe(&used);
        settle_as_used(used, turn, cx);
        for entry in returning {
            let mark = |record: &mut ItemRecord| {
                record.item.redelivered = true;
                record.tried_by = Some(turn);
                record.wake = wake.unwrap_or(record.wake);
            };
            self.inbox.put_back(entry, mark, cx);
        }
        // What these items waited for may have happened while the turn had them.
        self.wake_deferred(cx);
    }
}

fn was_covered(record: &ItemRecord) -> bool {
    matches!(record.state, ItemState::InTurn { .. }) && !record.steered
}

fn settle_as_used(entries: Vec<Entry>, turn: TurnId, cx: &mut Cx<'_>) {
    let state = |record: &ItemRecord| {
        if was_covered(record) {
            ItemState::Covered { turn }
        } else {
            ItemState::Delivered { turn }
        }
    };
    inbox::settle(entries, state, cx);
}
