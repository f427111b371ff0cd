//! What a stop does to a thread's work and to its descendants. `../life.rs` has the stages.

use crate::{
    domain::{DropReason, Error, OutcomeStatus, Result, Sender, Status, ThreadId, Timestamp},
    machine::{
        Cx,
        message::{Caller, Replied, TeamSignal, ThreadSignal, to_thread::Stop},
        roles::child,
        thread::{Thread, life::Move, turns::STOPPED},
    },
};

impl Thread {
    pub(super) fn on_stop_call(
        &mut self,
        Stop { force, by }: Stop,
        caller: &Caller<Status>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<Status>> {
        let by_parent = self.is_parent(by);
        if by != Sender::Host && !by_parent {
            return Err(Error::NotParent(self.id()));
        }
        let deadline = if force { cx.now } else { cx.now + cx.policy.shutdown_deadline };
        self.stop(deadline, force && by_parent, cx);
        if !self.turns.is_running() {
            // `advance_stop` finishes it in this same step.
            Ok(Replied::Now(Status::Stopped))
        } else if force {
            self.life.reply_when_stopped(caller.clone());
            Ok(Replied::Later)
        } else {
            Ok(Replied::Now(Status::Stopping))
        }
    }

    pub(super) fn await_stop(
        &mut self,
        caller: &Caller<Status>,
        cx: &Cx<'_>,
    ) -> Result<Replied<Status>> {
        if self.life.has_stopped() {
            Ok(Replied::Now(Status::Stopped))
        } else if self.life.stop_deadline().is_some_and(|deadline| deadline <= cx.now) {
            self.life.reply_when_stopped(caller.clone());
            Ok(Replied::Later)
        } else {
            Err(Error::NotStopped(self.id()))
        }
    }

    /// Begins to stop, or brings the deadline forward, and passes that on to the children.
    pub(super) fn stop(&mut self, deadline: Timestamp, forced_by_parent: bool, cx: &mut Cx<'_>) {
        let has_moved = self.life.apply(Move::Stop { deadline, forced_by_parent }, cx);
        // A stopped thread's descendants may still be finishing their turns.
        if has_moved || self.life.has_stopped() {
            self.parent.signal_children(&ThreadSignal::Stop { deadline }, cx);
        }
    }

    /// Ends a stopping thread once it has no turn: its requests, its team, its items, and then it.
    pub(in crate::machine::thread) fn advance_stop(&mut self, cx: &mut Cx<'_>) {
        if self.life.stop_deadline().is_none() || self.turns.is_running() {
            return;
        }
        if self.awaited_children().next().is_some() {
            let cause = "threads that it started were still working there";
            self.doubt_own_changes(cause, cx);
        }
        self.end_unfinished(None, OutcomeStatus::Interrupted, STOPPED, None, cx);
        if let Some(team) = self.lead.active_team() {
            cx.signal_team(team, TeamSignal::LeadStopped);
            // This keeps the team's mail from being dropped below, so that cleanup can return it.
            self.lead.on_team_closing(&mut self.inbox);
        }
        let pending = self.inbox.remove_where(|_| true);
        self.drop_items(pending, DropReason::ThreadStopped, cx);

        self.life.apply(Move::Finish, cx);
        self.holds.unpark();
        self.retries.clear();
        self.questions.clear();
        if let Some(member) = &mut self.member {
            member.on_stopped();
        }
        self.leave_parent(cx);
        if self.root.is_none() {
            cx.signal(self.profile.root, ThreadSignal::DescendantStopped);
        }
    }

    pub(super) fn on_child_stopped(&mut self, child: ThreadId, cx: &mut Cx<'_>) {
        self.parent.forget(child);
        self.exchanges.forget(child);
        self.leave_parent(cx);
    }

    /// A stopped thread stays its parent's child until its own children have stopped, so that a
    /// forced stop or a pause from above still reaches them.
    fn leave_parent(&self, cx: &mut Cx<'_>) {
        if self.life.has_stopped() && !self.parent.has_children() {
            child::tell_parent(&self.profile, ThreadSignal::ChildStopped { child: self.id() }, cx);
        }
    }
}
