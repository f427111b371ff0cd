//! Configuring and starting a runtime.

use std::{ffi::OsString, fmt, io::BufRead, path::PathBuf, sync::Arc, time::Duration};

use super::{Owner, Runtime, WeakRuntime, purging, tools};
use crate::{
    actors::{Settings, System},
    domain::{
        Budget, Error, Limit, Permissions, Quota, Recovery, Result, Role, WorktreeStart, check_name,
    },
    executor::HostCode,
    machine::{Policy, Registry},
    provider::{Provider, Submission, ThreadContext, hook},
    store::{Location, MemoryStore, Store},
};

/// The settings of a [`Runtime`] that has yet to start.
#[must_use]
pub struct Builder {
    location: Option<Location>,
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
    /// use it.
    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.location = Some(Location::Disk(dir.into()));
        self
    }

    /// Keeps the state in memory instead, for a test.
    pub fn memory_store(mut self, store: MemoryStore) -> Self {
        self.location = Some(Location::Memory(store));
        self
    }

    /// Registers a provider. Threads store this name, and park if a later runtime lacks it.
    /// If a name is registered twice, [`start`](Self::start) fails.
    pub fn agent(mut self, name: impl Into<String>, provider: impl Provider) -> Self {
        let name = name.into();
        self.registry.add_provider(name.clone());
        if self.code.providers.insert(name.clone(), Arc::new(provider)).is_some() {
            self.registered_twice.get_or_insert(name);
        }
        self
    }

    /// Sets an agent's role, or adds an agent that is [based on](Role::based_on) another. What the
    /// role does not set stays as it is. A stored [change](Runtime::set_role) goes before it.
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
    /// [halts](Runtime::halted). The default is 1 minute, and the least 1 second.
    pub fn store_timeout(mut self, timeout: Duration) -> Self {
        self.store_timeout = timeout;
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

    /// Starts no turn and lets no record expire until [`Runtime::allow_turns`]. All else works, so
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

    /// Opens the store and takes up whatever the last run left unfinished.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with timers enabled.
    pub async fn start(self) -> Result<Runtime> {
        self.open(false).await
    }

    /// Opens an existing store to look at it. Lookups, listings, events and purging work. No turn
    /// starts, and a call that needs an actor fails with [`Error::ReadOnly`].
    pub async fn inspect(self) -> Result<Runtime> {
        self.open(true).await
    }

    /// Makes a new store from the output of [`Runtime::export`]. If the backup is not whole and
    /// sound, nothing is left, and an existing store is never overwritten.
    ///
    /// An import that is cut short leaves a directory which says so when it is opened, and takes
    /// another import.
    pub async fn import(self, backup: impl BufRead) -> Result<()> {
        Store::import(self.location.ok_or_else(nowhere)?, self.store_timeout, backup).await
    }

    /// Refuses the settings that [`start`](Self::start) would refuse, without opening anything.
    pub fn validate(&self) -> Result<()> {
        let Self { policy, code, .. } = self;
        let invalid = |cause: &str| Error::InvalidArgument(cause.into());
        for (name, value) in [
            ("max_attempts", policy.max_attempts as usize),
            ("concurrent_turns", policy.limits.get(Limit::ConcurrentTurns)),
            ("open_sessions", policy.limits.get(Limit::OpenSessions)),
        ] {
            if value == 0 {
                return Err(invalid(&format!("`{name}` must be at least 1, or no turn could run")));
            }
        }
        if self.store_timeout < Duration::from_secs(1) {
            return Err(invalid("`store_timeout` must be at least 1 second"));
        }
        for name in code.providers.keys().chain(policy.quotas.keys()) {
            check_name(name, true)?;
        }
        if let Some(name) = &self.registered_twice {
            return Err(invalid(&format!("the agent {name:?} is registered twice")));
        }
        policy.budget.validate()?;
        for quota in policy.quotas.values().chain([&policy.default_quota]) {
            quota.validate()?;
        }
        policy.worktree.validate()?;
        self.registry.validate()
    }

    async fn open(self, read_only: bool) -> Result<Runtime> {
        self.validate()?;
        let Self {
            location,
            mut policy,
            registry,
            code,
            registered_twice: _,
            idle_timeout,
            start_timeout,
            store_timeout,
            retention,
            purge_after,
            hold_turns,
            ids_after,
            weak,
        } = self;
        let location = location.ok_or_else(nowhere)?;
        if let Location::Disk(dir) = &location {
            policy.worktree_dir.get_or_insert_with(|| dir.join("worktrees"));
        }
        // Its path is stored with each worktree, as text, and used from other directories.
        policy.worktree_dir = policy
            .worktree_dir
            .and_then(|dir| std::path::absolute(dir).ok())
            .filter(|dir| dir.to_str().is_some());

        let settings = Settings {
            policy,
            idle_timeout,
            start_timeout,
            store_timeout,
            retention,
            read_only,
            hold_turns,
            ids_after,
            bind_tools: tools::bind,
        };
        let system = System::open(location, settings, registry, code).await?;
        // If the caller stops waiting from here on, this is dropped, which halts all that has begun.
        let runtime = Runtime { owner: Arc::new(Owner(system)) };
        weak.bind(&runtime);
        if !read_only {
            runtime.system().start().await?;
            if let Some(after) = purge_after {
                purging::start(runtime.system(), after);
            }
        }
        Ok(runtime)
    }
}

fn nowhere() -> Error {
    Error::InvalidArgument("there is nowhere to keep the state: call `data_dir`".into())
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("location", &self.location)
            .field("agents", &self.code.providers.keys())
            .finish_non_exhaustive()
    }
}
