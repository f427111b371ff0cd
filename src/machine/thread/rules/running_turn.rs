//! A running turn: the executor's reports of it, its requests for permission, and its deadlines.

use crate::{
    domain::{
        Action, EntryKind, EventKind, Progress, Result, Timestamp, TurnId, Usage, before_cut,
        cut_mark, transcript::Note,
    },
    machine::{
        Cx,
        message::{
            CallId, Caller, Replied, ThreadSignal,
            act::Permission,
            attempt::{Effect, Report},
            to_thread::WoundDown,
        },
        record::{CancelReason, StoredEntry, Topic, Wake},
        roles::child,
        thread::{Thread, turns::End, watchdog::StallChange},
    },
};

impl Thread {
    pub(super) fn on_report(&mut self, report: Report, cx: &mut Cx<'_>) {
        // Also from an attempt that was released: the executor keeps the new session for the next
        // one, and does not say this again.
        if let Report::Opened { origin, .. } = report {
            self.note_origin(origin, cx);
        }
        if !self.is_current(&report) {
            return;
        }
        match report {
            Report::WaitsForWorker { cause, .. } => self.wait_for_worker(cause, cx),
            Report::OpenLost { .. } => self.abandon_launch(cx),
            Report::WorkerLeaves(_) => self.turns.cancel(CancelReason::Drain, cx),
            Report::TurnLost(_) => self.end_turn(End::WorkerLost, cx),
            Report::GotSlot { ticket } => {
                self.wait_for_worker(None, cx);
                let wanted = ThreadSignal::TurnWanted { thread: self.id(), ticket };
                self.signal(self.profile.root, wanted, cx);
            }
            Report::Opened { session, .. } => self.on_opened(session, cx),
            Report::OpenFailed { error, .. } => {
                let error = self.replace_if_full(error, cx);
                self.on_open_failed(&error, cx);
            }
            Report::Began(_) => self.turns.on_began(),
            Report::Steered { turn, item, accepted } => self.on_steered(turn, item, accepted, cx),
            Report::Progress(turn, all) => {
                self.turns.on_sign_of_life(cx.now);
                for note in all {
                    self.on_note(turn, note, cx);
                }
            }
            Report::Inspected(_, found) => {
                self.turns.on_inspected();
                self.loose_ends.on_inspected(found, self.turns.count(), cx);
            }
            Report::Ended { result, saw_cancel, session, .. } => {
                if let Some(state) = session {
                    self.session.set_state(state);
                }
                let result = result.map_err(|error| self.replace_if_full(error, cx));
                self.end_turn(End::Returned { result, saw_cancel }, cx);
            }
            Report::Session(news) => self.on_session_news(news, cx),
            Report::Checked { end, .. } => self.on_requests_checked(end, cx),
        }
    }

    /// An attempt that was given up, or a turn that was abandoned, has nothing more to say.
    fn is_current(&self, report: &Report) -> bool {
        match report {
            Report::GotSlot { ticket }
            | Report::Opened { ticket, .. }
            | Report::OpenFailed { ticket, .. }
            | Report::OpenLost { ticket } => self.launch.has_ticket(*ticket),
            Report::WaitsForWorker { ticket, .. } => {
                self.launch.has_ticket(*ticket) || self.checks.has_ticket(*ticket)
            }
            Report::Began(turn)
            | Report::WorkerLeaves(turn)
            | Report::TurnLost(turn)
            | Report::Steered { turn, .. }
            | Report::Progress(turn, _)
            | Report::Inspected(turn, _)
            | Report::Ended { turn, .. } => self.turns.running() == Some(*turn),
            Report::Session(_) => true,
            Report::Checked { ticket, .. } => self.checks.has_ticket(*ticket),
        }
    }

    fn on_note(&mut self, turn: TurnId, note: Note, cx: &mut Cx<'_>) {
        let bytes = note.bytes();
        let Some(transcript) = self.turns.transcript() else { return };
        match note {
            Note::Progress(Progress::Text(text)) => {
                let progress = Progress::Text(transcript.say(text, cx.now));
                cx.emit(EventKind::Progress { turn, progress });
            }
            Note::Progress(Progress::Tool(title)) => {
                self.exchanges.reset();
                self.loose_ends.on_own_tool(before_cut(&title));
                let title = if transcript.is_full() { cut_mark(title.len()) } else { title };
                transcript.count(bytes);
                cx.emit(EventKind::Progress { turn, progress: Progress::Tool(title) });
            }
            Note::Progress(Progress::Usage(usage)) => self.on_usage(turn, usage, cx),
            Note::Call(number, call) => transcript.call(number, call, cx.now),
            Note::Sent { to, sent } => transcript.add(StoredEntry::Sent { to, sent }, cx.now),
            // The transcript of a turn that is over its bounds says that much is cut.
            Note::Refused { .. } if transcript.is_full() => {}
            Note::Refused { tool, cause } => cx.emit(EventKind::ToolRefused { turn, tool, cause }),
            Note::ReplyIsSaid => transcript.on_reply_is_said(),
            Note::Cut { reports, bytes } => {
                transcript.on_cut(reports, bytes, cx.now);
                let mark = format!("\n{}\n", EntryKind::Cut { reports, bytes });
                cx.emit(EventKind::Progress { turn, progress: Progress::Text(mark) });
            }
        }
    }

    pub(super) fn on_usage(&mut self, turn: TurnId, usage: Usage, cx: &mut Cx<'_>) {
        self.turns.add_usage(usage);
        self.signal(self.profile.root, ThreadSignal::Used(usage), cx);
        cx.emit(EventKind::Progress { turn, progress: Progress::Usage(usage) });
        cx.add_tenants_usage(&self.profile, usage);
        // The tenant's other turns find out in the same way, when they next report usage.
        if cx.is_tenant_over_budget(&self.profile) {
            self.turns.on_over_budget(true, cx.now);
        }
    }

    /// Cancels the turn when its time is up, and abandons it if the provider does not confirm that.
    pub(in crate::machine::thread) fn advance_turn(&mut self, cx: &mut Cx<'_>) {
        if let Some(cancel) = self.turns.cancellation() {
            if cancel.abandon_at <= cx.now {
                cx.effect(Effect::Release);
                self.end_turn(End::Abandoned, cx);
            }
        } else if self.turns.is_running()
            && let Some((at, reason)) = self.next_cancel()
            && at <= cx.now
        {
            self.turns.cancel(reason, cx);
        }
    }

    /// The earliest deadline at which a running turn is cancelled, apart from its own time limit.
    pub(in crate::machine::thread) fn next_cancel(&self) -> Option<(Timestamp, CancelReason)> {
        let deadlines = [
            self.life.stop_deadline().map(|at| (at, CancelReason::Stop)),
            self.wind_down.deadline().map(|at| (at, CancelReason::RuntimeShutdown)),
            self.turns.budget_deadline().map(|at| (at, CancelReason::Budget)),
        ];
        deadlines.into_iter().flatten().min_by_key(|(at, _)| *at)
    }

    pub(super) fn ask_permission(
        &mut self,
        action: Action,
        call: CallId,
        cx: &mut Cx<'_>,
    ) -> Result<Permission> {
        let turn = self.turns.active()?;
        Ok(self.approvals.ask(turn, call, action, &mut self.loose_ends, cx))
    }

    pub(in crate::machine::thread) fn advance_approvals(&mut self, cx: &mut Cx<'_>) {
        self.approvals.expire(cx);
        // An approval is worth the host's answer only if this turn, or a retry of it, can use it.
        let can_be_used = match self.turns.cancellation() {
            Some(cancel) => {
                matches!(cancel.reason, CancelReason::RuntimeShutdown | CancelReason::Drain)
            }
            None if self.turns.is_running() => true,
            None => self.life.takes_work() && !self.holds.is_paused() && self.inbox.has_waking(),
        };
        if !can_be_used {
            self.approvals.withdraw_all(cx);
        }
        if self.turns.active().is_ok() {
            self.approvals.reply_to_callers(&mut self.loose_ends, cx);
        } else {
            self.approvals.refuse_callers(cx);
        }
        for (title, cause) in self.approvals.take_denials() {
            self.turns.note(StoredEntry::Denied { title, cause: cause.into() }, cx.now);
        }
    }

    /// Whether the running turn is inside `thread_wait`, or waits for an approval.
    fn turn_only_waits(&self) -> bool {
        !self.waits.is_empty() || self.approvals.is_blocked()
    }

    pub(in crate::machine::thread) fn advance_watchdog(&mut self, cx: &mut Cx<'_>) {
        match self.turns.watch(self.turn_only_waits(), cx) {
            Some((turn, StallChange::SilentFor(silence))) => {
                let text = format!(
                    "It has shown no sign of life for {} seconds. You may wait, or stop it with force.",
                    silence.as_secs()
                );
                let wake = if self.works_only_for_host() { Wake::Never } else { Wake::Now };
                child::alert_parent(&self.profile, Topic::Stall(turn), text, wake, cx);
                cx.emit(EventKind::TurnStalled { turn });
            }
            Some((turn, StallChange::ActiveAgain)) => {
                child::withdraw_alert(&self.profile, Topic::Stall(turn), cx);
            }
            None => {}
        }
    }

    pub(super) fn wind_down(
        &mut self,
        deadline: Timestamp,
        caller: &Caller<WoundDown>,
        cx: &Cx<'_>,
    ) -> Replied<WoundDown> {
        self.wind_down.set_deadline(deadline);
        if self.is_wound_down(cx.now) {
            return Replied::Now(WoundDown::NothingWasWorking);
        }
        self.wind_down.reply_later(caller.clone());
        Replied::Later
    }

    pub(in crate::machine::thread) fn advance_wind_down(&mut self, cx: &mut Cx<'_>) {
        if self.is_wound_down(cx.now) {
            self.wind_down.reply_to_all(cx);
        }
    }

    /// Before the deadline, a turn that only waits is left running: what it waits for may yet come.
    fn is_wound_down(&self, now: Timestamp) -> bool {
        let has_time = self.wind_down.deadline().is_some_and(|deadline| deadline > now);
        !self.turns.is_running() || has_time && self.turn_only_waits()
    }
}
