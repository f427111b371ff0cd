//! The executor that runs turns in this process.

mod attempt;
mod check;
mod fair;
mod git;
mod relay;
mod sessions;
mod slots;
mod turn;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::task_tracker::TaskTrackerToken,
};

use self::{
    attempt::{AttemptHandle, AttemptTask},
    git::LocalGit,
    sessions::{Owner, Sessions},
    slots::Slots,
};
use super::{Attempt, Coordinator, Executor, HostCode, Runner, Workspaces};
use crate::{
    domain::{Limit, ThreadId},
    machine::{
        Policy,
        message::attempt::{CheckEnd, CheckSpec, Report, SessionSpec},
    },
    support::{Clock, Tasks},
};

pub(crate) struct LocalExecutor {
    code: Mutex<HostCode>,
    check_timeout: Duration,
    /// See [`SessionContext::store`](crate::provider::SessionContext::store).
    store_name: Arc<str>,
    slots: Arc<Slots>,
    sessions: Arc<Sessions>,
    git: LocalGit,
    clock: Arc<Clock>,
    tasks: Tasks,
    /// Releases every attempt when it is cancelled.
    halted: CancellationToken,
}

impl LocalExecutor {
    pub fn new(
        code: HostCode,
        policy: &Policy,
        start_timeout: Duration,
        store_name: Arc<str>,
        clock: Arc<Clock>,
        tasks: Tasks,
        halted: CancellationToken,
    ) -> Self {
        let limits = &policy.limits;
        let most_sessions = limits.get(Limit::OpenSessions);
        Self {
            code: Mutex::new(code),
            check_timeout: policy.check_timeout,
            store_name,
            slots: Slots::new(limits.get(Limit::ConcurrentTurns).min(most_sessions)),
            sessions: Sessions::new(most_sessions, start_timeout, clock.clone(), tasks.clone()),
            git: LocalGit::new(
                policy.worktree.clone(),
                start_timeout,
                clock.clone(),
                tasks.clone(),
            ),
            clock,
            tasks,
            halted,
        }
    }
}

impl Executor for LocalExecutor {
    fn reclaim(&self) -> BoxFuture<'_, ()> {
        let providers = self.code.lock().providers.clone().into_values();
        let each =
            providers.map(|provider| async move { provider.reclaim(&self.store_name).await });
        futures::future::join_all(each).map(|_| ()).boxed()
    }

    fn add_code(&self, more: HostCode) {
        let mut code = self.code.lock();
        code.providers.extend(more.providers);
        code.checks.extend(more.checks);
    }

    fn set_most_slots(&self, tenant: &str, most: Option<usize>) {
        self.slots.set_most(tenant, most);
    }

    fn runner(
        self: Arc<Self>,
        thread: ThreadId,
        coordinator: Arc<dyn Coordinator>,
    ) -> Box<dyn Runner> {
        Box::new(LocalRunner {
            thread,
            owner: self.sessions.new_owner(),
            last_attempt: None,
            check: None,
            _tracked: self.tasks.token(),
            executor: self,
            coordinator,
        })
    }

    fn session_closed(&self, thread: ThreadId) -> BoxFuture<'_, ()> {
        self.sessions.closed(thread).boxed()
    }

    fn flush_sessions(&self) {
        self.sessions.flush_idle();
    }

    fn workspaces(&self) -> &dyn Workspaces {
        &self.git
    }
}

struct LocalRunner {
    executor: Arc<LocalExecutor>,
    coordinator: Arc<dyn Coordinator>,
    thread: ThreadId,
    owner: Owner,
    /// Each attempt's task waits for the one before.
    last_attempt: Option<JoinHandle<()>>,
    /// Dropping this ends the running check.
    check: Option<DropGuard>,
    /// Makes a shutdown wait for this runner's drop, and so for the task that the drop starts.
    _tracked: TaskTrackerToken,
}

impl Runner for LocalRunner {
    fn start(&mut self, ticket: u64, session: Box<SessionSpec>) -> Arc<dyn Attempt> {
        let (handle, dispatch) =
            AttemptHandle::new(self.coordinator.clone(), &self.executor.halted);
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

    fn start_check(&mut self, ticket: u64, work: Box<CheckSpec>) {
        let (executor, coordinator, thread) =
            (self.executor.clone(), self.coordinator.clone(), self.thread);
        let unwanted = executor.halted.child_token();
        self.check = Some(unwanted.clone().drop_guard());
        self.executor.tasks.spawn(unwanted.run_until_cancelled_owned(async move {
            let checked = executor.check_requests(*work, &*coordinator).await;
            let end = checked.unwrap_or_else(|error| CheckEnd::Broken(error.to_string()));
            coordinator.report(thread, Report::Checked { ticket, end });
        }));
    }

    fn cancel_check(&mut self) {
        self.check = None;
    }
}

impl Drop for LocalRunner {
    fn drop(&mut self) {
        let Some(last_attempt) = self.last_attempt.take() else { return };
        let sessions = self.executor.sessions.clone();
        let owner = self.owner;
        self.executor.tasks.spawn(async move {
            let _ = last_attempt.await;
            if let Some(session) = sessions.take(owner) {
                session.close().await;
            }
        });
    }
}
