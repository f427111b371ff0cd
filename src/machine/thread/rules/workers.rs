//! A thread whose agent runs on workers: which one it is on, and whether it waits for one.

use crate::{
    domain::EventKind,
    machine::{
        Cx,
        record::Placement,
        thread::{Thread, launch::Launch},
    },
};

impl Thread {
    pub(super) fn place(&mut self, placement: Option<Placement>, cx: &mut Cx<'_>) {
        let worker = placement.as_ref().map(|placement| placement.worker.clone());
        let has_run = self.turns.count() > 0 || self.session.state().is_some();
        if self.session.place(placement, has_run) {
            cx.emit(EventKind::ThreadPlaced { thread: self.id(), worker });
        }
    }

    /// The doubt names the worktree where it is, which may be on a worker.
    pub(super) fn doubt_own_changes(&mut self, cause: &str, cx: &mut Cx<'_>) {
        let worktrees = self.session.placement().and_then(|on| on.worktrees.as_deref());
        self.loose_ends.doubt_own_changes(cause, worktrees, self.turns.count(), cx);
    }

    pub(super) fn wait_for_worker(&mut self, cause: Option<String>, cx: &mut Cx<'_>) {
        if self.session.set_worker_wait(cause.clone())
            && let Some(cause) = cause
        {
            cx.emit(EventKind::WorkerAwaited { thread: self.id(), cause });
        }
    }

    /// Only an attempt that has no slot yet, or a check, waits for a worker.
    pub(in crate::machine::thread) fn advance_worker_wait(&mut self) {
        if !matches!(self.launch, Launch::Queued { .. }) && !self.checks.is_pending() {
            self.session.set_worker_wait(None);
        }
    }
}
