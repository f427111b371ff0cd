//! Shutdown. `Stopping` leads only to `Stopped`, and nothing here or elsewhere leads back.

use super::{Signal, Thread};
use crate::{
    domain::{DropReason, Error, OutcomeStatus, Result, Sender, Status, ThreadId, Timestamp},
    machine::{
        Answer, Caller, Cx,
        record::{Leading, Life, Work},
        team,
    },
};

pub(super) const STOPPED: &str = "it was shut down before it had finished";

impl Thread {
    pub(super) fn stop_on_call(
        &mut self,
        force: bool,
        by: Sender,
        caller: &Caller,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        let by_parent = self.profile.parent.is_some_and(|parent| by == Sender::Thread(parent));
        if by != Sender::Host && !by_parent {
            return Err(Error::NotParent(self.id()));
        }
        let deadline = if force { cx.now } else { cx.now + cx.policy.shutdown_deadline };
        self.stop(deadline, force && by_parent, cx);
        match (self.record.turn.is_some(), force) {
            (false, _) => Answer::now(Status::Stopped),
            (true, false) => Answer::now(Status::Stopping),
            (true, true) => {
                self.await_stop.push(caller.clone());
                Ok(Answer::Later)
            }
        }
    }

    pub(super) fn await_stop(&mut self, caller: &Caller, cx: &Cx<'_>) -> Result<Answer> {
        match self.record.life {
            Life::Stopped => Answer::now(Status::Stopped),
            Life::Stopping { deadline, .. } if deadline <= cx.now => {
                self.await_stop.push(caller.clone());
                Ok(Answer::Later)
            }
            Life::Newborn | Life::Live | Life::Stopping { .. } => Err(Error::NotStopped(self.id())),
        }
    }

    /// Begins to stop, or brings the deadline forward. A later deadline changes nothing.
    pub(super) fn stop(&mut self, deadline: Timestamp, by_parent: bool, cx: &mut Cx<'_>) {
        match self.record.life {
            Life::Stopping { deadline: earlier, .. } if earlier <= deadline => return,
            Life::Newborn | Life::Live | Life::Stopping { .. } => {
                self.record.edit().life = Life::Stopping { deadline, by_parent };
            }
            // Its descendants may still be finishing their turns.
            Life::Stopped => {}
        }
        for child in self.children() {
            cx.signal(child, Signal::Stop { deadline });
        }
    }

    pub(super) fn on_child_stopped(&mut self, child: ThreadId, cx: &mut Cx<'_>) {
        let record = self.record.edit();
        record.children.remove(&child);
        record.rallies.received.remove(&child);
        self.leave_parent(cx);
    }

    /// A stopped thread stays its parent's child until its own have stopped, so that a force or a
    /// pause from above still reaches them.
    fn leave_parent(&self, cx: &mut Cx<'_>) {
        let is_gone = self.record.life == Life::Stopped && self.record.children.is_empty();
        if let Some(parent) = self.profile.parent.filter(|_| is_gone) {
            cx.signal(parent, Signal::ChildStopped { child: self.id() });
        }
    }

    pub(super) fn advance_stop(&mut self, cx: &mut Cx<'_>) {
        if !matches!(self.record.life, Life::Stopping { .. }) || self.record.turn.is_some() {
            return;
        }
        if self.record.busy_children().next().is_some() {
            self.doubt_own_changes("threads that it started were still working there", cx);
        }
        self.end_unfinished(None, OutcomeStatus::Interrupted, STOPPED, None, cx);
        if let Some((team, Leading::Active)) = &self.record.led {
            cx.signal_team(team.id, team::Signal::LeadStopped);
            // Its team's mail is left for the cleanup that follows.
            self.on_team_closing();
        }
        let pending = self.inbox.remove_where(|_| true);
        self.drop_items(pending, DropReason::ThreadStopped, cx);

        let record = self.record.edit();
        (record.life, record.retry, record.parked) = (Life::Stopped, None, None);
        (record.work, record.out_of_budget) = (Work::default(), false);
        self.leave_parent(cx);
        if self.profile.parent.is_some() {
            cx.signal(self.profile.root, Signal::SeatFreed);
        }
        for caller in self.await_stop.drain(..) {
            cx.answer(caller, Answer::now(Status::Stopped));
        }
    }
}
