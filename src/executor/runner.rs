//! One thread's attempts and checks.

use std::sync::Arc;

use tokio::task::JoinHandle;
use tokio_util::{sync::DropGuard, task::task_tracker::TaskTrackerToken};

use super::{Attempt, Coordinator, Executor, attempt::AttemptTask, remote::Berth, sessions::Owner};
use crate::{
    domain::ThreadId,
    machine::message::attempt::{CheckEnd, CheckSpec, Report, SessionSpec},
};

/// Runs one thread's attempts, one after the other, and keeps its session between them. Dropping it
/// closes the session once the last attempt is over.
pub(crate) struct Runner {
    executor: Arc<Executor>,
    coordinator: Arc<dyn Coordinator>,
    thread: ThreadId,
    owner: Owner,
    /// Each attempt's task waits for the one before, which says on which worker it has left a session.
    last_attempt: Option<JoinHandle<Option<Berth>>>,
    /// Dropping this ends the running check.
    check: Option<DropGuard>,
    /// Makes a shutdown wait for this runner's drop, and so for the task that the drop starts.
    _tracked: TaskTrackerToken,
}

impl Runner {
    /// Each actor of a thread gets a new one, so that no session passes from one to the next.
    pub fn new(
        executor: Arc<Executor>,
        thread: ThreadId,
        coordinator: Arc<dyn Coordinator>,
    ) -> Self {
        Self {
            thread,
            owner: executor.sessions.new_owner(),
            last_attempt: None,
            check: None,
            _tracked: executor.tasks.token(),
            executor,
            coordinator,
        }
    }

    pub fn start(&mut self, ticket: u64, session: Box<SessionSpec>) -> Arc<Attempt> {
        let (handle, dispatch) = Attempt::new(self.coordinator.clone(), &self.executor.halted);
        let task = AttemptTask {
            executor: self.executor.clone(),
            thread: self.thread,
            owner: self.owner,
            ticket,
            spec: session,
            handle: handle.clone(),
        };
        let previous = self.last_attempt.take();
        self.last_attempt = Some(self.executor.tasks.spawn(task.run(previous, dispatch)));
        handle
    }

    /// Checks the work on the thread's requests, and reports `Checked`.
    pub fn start_check(&mut self, ticket: u64, work: Box<CheckSpec>) {
        let (executor, coordinator, thread) =
            (self.executor.clone(), self.coordinator.clone(), self.thread);
        let unwanted = executor.halted.child_token();
        self.check = Some(unwanted.clone().drop_guard());
        self.executor.tasks.spawn(unwanted.run_until_cancelled_owned(async move {
            let checked = executor.check_requests(ticket, *work, &*coordinator).await;
            let end = checked.unwrap_or_else(|error| CheckEnd::Broken(error.to_string()));
            coordinator.report(thread, Report::Checked { ticket, end });
        }));
    }

    pub fn cancel_check(&mut self) {
        self.check = None;
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        let Some(last_attempt) = self.last_attempt.take() else { return };
        let (executor, owner) = (self.executor.clone(), self.owner);
        self.executor.tasks.spawn(async move {
            let berth = last_attempt.await.unwrap_or(None);
            if let Some(session) = executor.sessions_at(berth.as_ref()).take(owner) {
                session.close().await;
            }
        });
    }
}
