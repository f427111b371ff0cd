//! The executor that runs turns in this process.

mod attempt;
mod git;
mod relay;
mod sessions;
mod slots;
mod turn;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use self::{
    attempt::{AttemptHandle, AttemptTask},
    git::LocalGit,
    sessions::{Owner, Sessions},
    slots::Slots,
};
use super::{Attempt, Coordinator, Executor, Runner, Workspaces};
use crate::{
    domain::{Limit, ThreadId},
    machine::{Policy, message::attempt::SessionSpec},
    provider::AnyProvider,
    support::{Clock, Tasks},
};

pub(crate) struct LocalExecutor {
    providers: Mutex<BTreeMap<String, Arc<dyn AnyProvider>>>,
    /// See [`SessionContext::store`](crate::provider::SessionContext::store).
    store_name: Arc<str>,
    slots: Arc<Slots>,
    sessions: Arc<Sessions>,
    git: LocalGit,
    tasks: Tasks,
    /// Releases every attempt when it is cancelled.
    halted: CancellationToken,
}

impl LocalExecutor {
    pub fn new(
        providers: BTreeMap<String, Arc<dyn AnyProvider>>,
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
            providers: Mutex::new(providers),
            store_name,
            slots: Slots::new(limits.get(Limit::ConcurrentTurns).min(most_sessions)),
            sessions: Sessions::new(most_sessions, start_timeout, clock.clone(), tasks.clone()),
            git: LocalGit::new(policy.worktree.clone(), start_timeout, clock, tasks.clone()),
            tasks,
            halted,
        }
    }
}

impl Executor for LocalExecutor {
    fn reclaim(&self) -> BoxFuture<'_, ()> {
        let providers = self.providers.lock().clone().into_values();
        let each =
            providers.map(|provider| async move { provider.reclaim(&self.store_name).await });
        futures::future::join_all(each).map(|_| ()).boxed()
    }

    fn set_provider(&self, name: String, provider: Arc<dyn AnyProvider>) {
        self.providers.lock().insert(name, provider);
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
