//! The settings of a runtime.

mod open;

use std::{ffi::OsString, fmt, path::PathBuf, sync::Arc, time::Duration};

use super::WeakRuntime;
#[cfg(feature = "postgres")]
use crate::store::Url;
use crate::{
    domain::{Budget, Limit, Permissions, Quota, Recovery, Role, WorktreeStart},
    executor::HostCode,
    machine::{Policy, Registry},
    provider::{Provider, Submission, ThreadContext, hook},
    store::{Location, MemoryStore},
};

/// The settings of a [`Runtime`](super::Runtime) that has yet to start.
#[must_use]
pub struct Builder {
    /// The store, unless that is on PostgreSQL.
    location: Option<Location>,
    #[cfg(feature = "postgres")]
    postgres: Option<Url>,
    #[cfg(feature = "postgres")]
    clock: Option<MemoryStore>,
    policy: Policy,
    registry: Registry,
    code: HostCode,
    /// The first name under which a second provider was registered.
    registered_twice: Option<String>,
    idle_timeout: Duration,
    start_timeout: Duration,
    store_timeout: Duration,
    retention: Duration,
    purge_after: Option<Duration>,
    hold_turns: bool,
    ids_after: u64,
    weak: WeakRuntime,
}

impl Default for Builder {
    fn default() -> Self {
        let idle_timeout = Duration::from_secs(5 * 60);
        Self {
            location: None,
            #[cfg(feature = "postgres")]
            postgres: None,
            #[cfg(feature = "postgres")]
            clock: None,
            policy: Policy::default(),
            registry: Registry::default(),
            code: HostCode::default(),
            registered_twice: None,
            idle_timeout,
            start_timeout: idle_timeout,
            store_timeout: Duration::from_secs(60),
            retention: Duration::from_secs(30 * 24 * 3600),
            purge_after: None,
            hold_turns: false,
            ids_after: 0,
            weak: WeakRuntime::default(),
        }
    }
}

impl Builder {
    /// Keeps the state in this directory, which is created if need be. One runtime at a time can
    /// use it. If the store is on PostgreSQL, it holds only local files, such as worktrees.
    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.location = Some(Location::Disk(dir.into()));
        self
    }

    /// Keeps the state in memory instead, for a test.
    pub fn memory_store(mut self, store: MemoryStore) -> Self {
        self.location = Some(Location::Memory(store));
        #[cfg(feature = "postgres")]
        self.postgres.take();
        self
    }

    /// Keeps the state in PostgreSQL, at a URL such as `postgres://user@host/database`. Of all the
    /// runtimes on it one leads, and the others wait in [`start`](Self::start) to take over.
    ///
    /// The URL is as for libpq, with several hosts, `sslmode` and `sslrootcert`. `schema=NAME` keeps
    /// several stores in one database. If it has no password, `PGPASSWORD` is used.
    ///
    /// ```no_run
    /// # use teamwake::{Error, Runtime};
    /// # async fn example() -> teamwake::Result<()> {
    /// loop {
    ///     let builder = Runtime::builder().postgres("postgres://teamwake@db/teamwake");
    ///     let runtime = match builder.data_dir("state").start().await {
    ///         Err(Error::StoreUnreachable(_) | Error::LeaseLost(_)) => {
    ///             tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    ///             continue;
    ///         }
    ///         started => started?,
    ///     };
    ///     match runtime.halted().await {
    ///         Error::LeaseLost(_) => continue,
    ///         cause => return Err(cause),
    ///     }
    /// }
    /// # }
    /// ```
    #[cfg(feature = "postgres")]
    pub fn postgres(mut self, url: impl Into<String>) -> Self {
        self.postgres = Some(Url::new(url.into()));
        self
    }

    /// Has a runtime on PostgreSQL take its time from this store, so that it can be tested on a
    /// paused clock.
    #[cfg(feature = "postgres")]
    #[doc(hidden)]
    pub fn clock_of(mut self, store: MemoryStore) -> Self {
        self.clock = Some(store);
        self
    }

    /// Registers a provider. Threads store this name, and park if a later runtime lacks it.
    /// If a name is registered twice, [`start`](Self::start) fails.
    pub fn agent(mut self, name: impl Into<String>, provider: impl Provider) -> Self {
        let name = name.into();
        self.code.providers.insert(name.clone(), Arc::new(provider));
        if !self.registry.add_provider(name.clone()) {
            self.registered_twice.get_or_insert(name);
        }
        self
    }

    /// Registers an agent that workers run. Its threads wait until one that has it
    /// is connected.
    pub fn remote_agent(mut self, name: impl Into<String>) -> Self {
        let name = name.into();
        if !self.registry.add_remote(name.clone()) {
            self.registered_twice.get_or_insert(name);
        }
        self
    }

    /// Sets an agent's role, or adds an agent that is [based on](Role::based_on) another. What the
    /// role does not set stays as it is. A stored [change](super::Runtime::set_role) goes before it.
    pub fn role(mut self, agent: impl Into<String>, role: Role) -> Self {
        self.registry.configure(agent.into(), role);
        self
    }

    /// Has a function check an agent's work before a request or a task counts as done, after the
    /// role's [command](Role::check) if it has one. An `Err` is what the agent is told.
    ///
    /// It may run again for the same work, and is dropped if that goes on or is interrupted.
    ///
    /// ```
    /// # let builder = teamwake::Runtime::builder();
    /// let builder = builder.check("writer", async |work| match work.text.len() {
    ///     0..2000 => Ok(()),
    ///     bytes => Err(format!("{bytes} bytes are too many; stay under 2,000")),
    /// });
    /// ```
    pub fn check<Checking: Future<Output = Result<(), String>> + Send + 'static>(
        mut self,
        agent: impl Into<String>,
        check: impl Fn(Submission) -> Checking + Send + Sync + 'static,
    ) -> Self {
        let agent = agent.into();
        self.registry.add_check_function(agent.clone());
        self.code.checks.insert(agent, hook(check));
        self
    }

    /// Like [`check`](Self::check), for a function that [workers have](crate::worker::Worker::check).
    /// The work waits until one of them is connected. The agent itself can run anywhere.
    pub fn remote_check(mut self, agent: impl Into<String>) -> Self {
        let agent = agent.into();
        self.code.checks.remove(&agent);
        self.registry.add_check_function(agent);
        self
    }

    /// How often checks and schemas can send the same work back. The next refusal fails it. The
    /// default is 3.
    pub fn max_refusals(mut self, refusals: u32) -> Self {
        self.policy.max_refusals = refusals;
        self
    }

    /// How long a check may run. Past that, it has refused the work. The default is 30 minutes.
    pub fn check_timeout(mut self, timeout: Duration) -> Self {
        self.policy.check_timeout = timeout;
        self
    }

    /// Has each turn wait for a function before it takes a slot, such as for a rate limiter of the
    /// host's own. The future is dropped if the turn stops being needed, and no turn need follow it.
    pub fn before_turn<Waiting: Future<Output = ()> + Send + 'static>(
        mut self,
        wait: impl Fn(ThreadContext) -> Waiting + Send + Sync + 'static,
    ) -> Self {
        self.code.before_turn = Some(hook(wait));
        self
    }

    /// Sets a tenant's quota. A stored [change](super::Tenant::set_quota) goes before it.
    pub fn quota(mut self, tenant: impl Into<String>, quota: Quota) -> Self {
        self.policy.quotas.insert(tenant.into(), quota);
        self
    }

    /// The quota of each tenant that has none of its own. The default is unlimited.
    pub fn default_quota(mut self, quota: Quota) -> Self {
        self.policy.default_quota = quota;
        self
    }

    /// A handle of the runtime that this will start, for a provider, a check or a hook to hold.
    pub fn weak_runtime(&self) -> WeakRuntime {
        self.weak.clone()
    }

    /// How long a thread waits after a waking item for others to join it. A host prompt does not
    /// wait. The default is 250 ms.
    pub fn batch_window(mut self, window: Duration) -> Self {
        self.policy.batch_window = window;
        self
    }

    /// How long a thread that was told to stop has to finish its turn. The default is 2 minutes.
    pub fn shutdown_deadline(mut self, deadline: Duration) -> Self {
        self.policy.shutdown_deadline = deadline;
        self
    }

    /// How long an idle thread or team stays in memory, and a thread's session open unless it has
    /// to [make room](Limit::OpenSessions). The default is 5 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// How long a provider may take to open a session, and how long git waits for one other command
    /// in its repository. Past that, the attempt or the call has failed. The default is 5 minutes.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.start_timeout = timeout;
        self
    }

    /// How long the store may make no progress while it is waited for. Past that, the runtime
    /// [halts](super::Runtime::halted). The default is 1 minute, and the least 1 second.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.store_timeout = timeout;
        self
    }

    /// How long a coordinator on PostgreSQL, or a worker, may be silent before another gets its work.
    /// The default is 10 seconds, the least 1 second and the most a day.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.policy.lease = lease;
        self
    }

    /// How long a turn may show no sign of life before its parent is told. The default is 10 minutes.
    pub fn stall_after(mut self, silence: Duration) -> Self {
        self.policy.stall_after = silence;
        self
    }

    /// How long a turn may run before it is cancelled and its requests fail. Time that it spends
    /// blocked or in `thread_wait` does not count. The default is 2 hours.
    pub fn turn_timeout(mut self, timeout: Duration) -> Self {
        self.policy.turn_timeout = timeout;
        self
    }

    /// Sets an agent's policy. The default is [`Permissions::Ask`].
    pub fn permissions(self, agent: impl Into<String>, permissions: Permissions) -> Self {
        self.role(agent, Role::new().permissions(permissions))
    }

    /// How long an approval waits for the host before it is denied. The default is 1 hour.
    pub fn approval_expiry(mut self, expiry: Duration) -> Self {
        self.policy.approval_expiry = expiry;
        self
    }

    /// The longest that a question waits for a person. Its agent can choose less. By default it
    /// waits for good.
    pub fn question_expiry(mut self, expiry: Duration) -> Self {
        self.policy.question_expiry = Some(expiry);
        self
    }

    /// The budget of each tree that has none of its own. The default is unlimited.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.policy.budget = budget;
        self
    }

    /// The model of a thread if neither it nor its agent has one.
    pub fn default_model(mut self, model: impl Into<String>) -> Self {
        self.policy.default_model = Some(model.into());
        self
    }

    /// Sets an agent's model or, with several, the pool that its new threads take turns from.
    pub fn models(
        self,
        agent: impl Into<String>,
        models: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.role(agent, Role::new().models(models))
    }

    /// Where members' worktrees are made. The default is `worktrees` in the data directory.
    pub fn worktree_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.policy.worktree_dir = Some(dir.into());
        self
    }

    /// What a member's worktree starts from. The default is [`WorktreeStart::WorkingTree`].
    pub fn worktree_start(mut self, start: WorktreeStart) -> Self {
        self.policy.worktree.start = start;
        self
    }

    /// Files that git ignores and that each worktree gets a copy of, such as `.env`. Each is a
    /// file, a directory or a glob, from the lead's directory or from one above it in its checkout.
    /// The known agents' project settings are copied anyway. No copy is ever merged.
    pub fn worktree_copy(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy.worktree.copy = patterns.into_iter().map(Into::into).collect();
        self
    }

    /// A program and its arguments, such as `["npm", "ci"]`, that runs in a member's directory
    /// whenever its worktree has been made. No shell reads them. If it fails, so does the member's
    /// attempt. What it makes is never merged.
    pub fn worktree_setup(
        mut self,
        command: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        self.policy.worktree.setup = command.into_iter().map(Into::into).collect();
        self
    }

    /// How long events, idempotency keys, turns and settled items are kept after they have ended.
    /// The default is 30 days.
    pub fn retention(mut self, retention: Duration) -> Self {
        self.retention = retention;
        self
    }

    /// Purges each tree once all its threads have been stopped for this long, and each team once it
    /// has been archived for this long. One that has unmerged work is left. By default none is purged.
    pub fn purge_after(mut self, after: Duration) -> Self {
        self.purge_after = Some(after);
        self
    }

    /// How many failures in a row park a thread. The default is 5.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.policy.max_attempts = attempts;
        self
    }

    /// What becomes of a turn that was cut off. The default is [`Recovery::Retry`].
    pub fn recovery(mut self, recovery: Recovery) -> Self {
        self.policy.recovery = recovery;
        self
    }

    /// Changes one limit from its default.
    pub fn limit(mut self, limit: Limit, max: usize) -> Self {
        self.policy.limits = self.policy.limits.with(limit, max);
        self
    }

    /// Starts no turn and lets no record expire until
    /// [`Runtime::allow_turns`](super::Runtime::allow_turns). All else works, so
    /// the host can first suspend, stop or merge what the last run left, or do only that.
    pub fn hold_turns(mut self) -> Self {
        self.hold_turns = true;
        self
    }

    /// Numbers new threads, teams and tasks from above `last`, so that a host with several stores
    /// can tell their ids apart.
    pub fn ids_after(mut self, last: u32) -> Self {
        self.ids_after = last.into();
        self
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("location", &self.store().ok())
            .field("agents", &self.code.providers.keys())
            .finish_non_exhaustive()
    }
}
