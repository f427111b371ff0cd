//! Where a turn runs: workers, slots, sessions, attempts, checks and git.
//!
//! ```text
//!  actors                                   executor                       a worker
//!    | -- Runner, Attempt, Directories --> |                                  |
//!    | <----------- Coordinator ---------- | -- sessions, checks and git ---> |
//!    | ------------- TurnScope ----------> | <------- a turn's calls -------- |
//! ```
//!
//! Every attempt runs here, in the coordinator, and takes the same steps. What can be elsewhere is its
//! session (`remote/`) and the disk that has its directory (`directories/`). The executor reads the
//! store only through [`Coordinator`].
//!
//! [`attempt`](crate::machine::message::attempt) has the order of an attempt's effects and reports.

mod attempt;
mod check;
mod coordinator;
mod directories;
mod fair;
mod relay;
mod remote;
mod reserve;
mod runner;
mod scope;
mod sessions;
mod slots;
mod turn;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub(crate) use attempt::{Attempt, catch_provider_panic};
pub(crate) use check::{check_by_command, check_by_function};
pub(crate) use coordinator::{Coordinator, TurnTexts};
pub(crate) use directories::{Directories, LocalGit, Located, Member};
use parking_lot::Mutex;
pub(crate) use relay::Relay;
pub(crate) use runner::Runner;
pub(crate) use scope::{TurnControl, TurnScope};
pub(crate) use sessions::{OpenSession, Purpose, Sessions};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub(crate) use turn::call_provider;

use self::{remote::Workers, slots::Slots};
pub(crate) use crate::workspace::{Sweep, Swept};
use crate::{
    domain::{Limit, ThreadId, WorkerInfo},
    machine::Policy,
    provider::{AnyProvider, CheckFunction, Hook, ThreadContext},
    support::{Clock, Locks, Tasks},
};

/// The host's own code, by the name of its agent.
#[derive(Clone, Default)]
pub(crate) struct HostCode {
    pub providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    pub checks: BTreeMap<String, CheckFunction>,
    pub before_turn: Option<Hook<ThreadContext, ()>>,
}

pub(crate) struct Executor {
    code: Mutex<HostCode>,
    policy: Policy,
    /// See [`SessionContext::store`](crate::provider::SessionContext::store).
    store_name: Arc<str>,
    slots: Arc<Slots>,
    /// Those of this process. Each worker has its own.
    sessions: Arc<Sessions>,
    workers: Arc<Workers>,
    /// Counts those that wait for one.
    awaiting_worker: TaskTracker,
    git: LocalGit,
    /// By member: held while its worktree's refs are on their way between machines.
    trips: Locks<ThreadId>,
    clock: Arc<Clock>,
    tasks: Tasks,
    /// Releases every attempt when it is cancelled.
    halted: CancellationToken,
}

impl Executor {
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
        let max_sessions = limits.get(Limit::OpenSessions);
        let worktrees = policy.worktree_dir.clone().unwrap_or_default();
        Self {
            code: Mutex::new(code),
            policy: policy.clone(),
            store_name,
            slots: Slots::new(limits.get(Limit::ConcurrentTurns).min(max_sessions)),
            sessions: Sessions::new(max_sessions, start_timeout, clock.clone(), tasks.clone()),
            workers: Workers::new(policy.lease),
            awaiting_worker: TaskTracker::new(),
            git: LocalGit::new(worktrees, start_timeout, clock.clone(), tasks.clone()),
            trips: Locks::default(),
            clock,
            tasks,
            halted,
        }
    }

    /// Ends what an earlier run on this store may have left running. It comes before any runner.
    pub async fn reclaim(&self) {
        if self.policy.worktree_dir.is_some() {
            self.git.clear_parcels();
        }
        let providers = self.code.lock().providers.clone().into_values();
        let each = providers.map(async |provider| provider.reclaim(&self.store_name).await);
        futures::future::join_all(each).await;
    }

    /// Adds to the host's code, or replaces what has the same name.
    pub fn add_code(&self, more: HostCode) {
        let mut code = self.code.lock();
        code.providers.extend(more.providers);
        code.checks.extend(more.checks);
    }

    /// Changes how many slots a tenant may have, also for those of its turns that already wait.
    pub fn set_most_slots(&self, tenant: &str, most: Option<usize>) {
        self.slots.set_most(tenant, most);
    }

    /// Waits until the thread has no session anywhere, so that its agent can no longer be acting.
    pub async fn session_closed(&self, thread: ThreadId) {
        self.sessions.closed(thread).await;
    }

    /// Reports at once what agents here have said since their turns, and is still being gathered.
    pub fn flush_sessions(&self) {
        self.sessions.flush_idle();
    }

    /// For a shutdown, which ends the links and could then hear nothing of those sessions.
    pub async fn close_sessions_on_workers(&self) {
        self.workers.close_sessions().await;
    }

    pub fn workers(&self) -> Vec<WorkerInfo> {
        self.workers.list()
    }

    /// How many turns and checks wait for a worker.
    pub fn awaiting_worker(&self) -> usize {
        self.awaiting_worker.len()
    }
}
