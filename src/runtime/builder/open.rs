//! Checking a builder's settings, and opening the store with them.

use std::{io::BufRead, sync::Arc, time::Duration};

use super::Builder;
#[cfg(feature = "postgres")]
use crate::store::Postgres;
use crate::{
    actors::{Settings, System},
    domain::{Error, Limit, Result, check_name},
    runtime::{Owner, Runtime, purging, tools},
    store::{Location, Store},
};

const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);

impl Builder {
    /// Opens the store and takes up whatever the last run left unfinished.
    ///
    /// On PostgreSQL it first waits as a standby, for as long as another runtime has the
    /// [lease](Self::lease). A bad URL or password fails at once, and so does a database that cannot
    /// be reached, with [`Error::StoreUnreachable`]. An outage after that is waited out.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, a standby leaves no trace, and a store is released as after a crash.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime with timers enabled.
    pub async fn start(self) -> Result<Runtime> {
        self.open(false).await
    }

    /// Opens an existing store to look at it. Lookups, listings, events and purging work. No turn
    /// starts, and a call that needs an actor fails with [`Error::ReadOnly`].
    ///
    /// On PostgreSQL it takes no lease, and so works beside a leader. It sees the store as it was
    /// when it was opened. Any change, such as a purge, ends it with [`Error::ReadOnly`].
    pub async fn inspect(self) -> Result<Runtime> {
        self.open(true).await
    }

    /// Makes a new store from the output of [`Runtime::export`]. If the backup is not whole and
    /// sound, nothing is left, and an existing store is never overwritten.
    ///
    /// An import that is cut short leaves a store which says so when it is opened, and takes
    /// another import.
    pub async fn import(self, backup: impl BufRead) -> Result<()> {
        self.validate_lease()?;
        Store::import(self.store()?, self.store_timeout, backup).await
    }

    /// Refuses the settings that [`start`](Self::start) would refuse, without opening anything.
    pub fn validate(&self) -> Result<()> {
        let policy = &self.policy;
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
        self.validate_lease()?;
        #[cfg(feature = "postgres")]
        if let Some(url) = &self.postgres {
            url.validate()?;
        }
        for name in self.registry.names().iter().chain(policy.quotas.keys()) {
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

    fn validate_lease(&self) -> Result<()> {
        if !(Duration::from_secs(1)..=LONGEST_LEASE).contains(&self.policy.lease) {
            let rule = "`lease` must be at least 1 second, and at most a day";
            return Err(Error::InvalidArgument(rule.into()));
        }
        Ok(())
    }

    /// Where the store is.
    pub(super) fn store(&self) -> Result<Location> {
        #[cfg(feature = "postgres")]
        if let Some(url) = self.postgres.clone() {
            let (lease, clock) = (self.policy.lease, self.clock.clone());
            return Ok(Location::Postgres(Postgres { url, lease, clock }));
        }
        self.location.clone().ok_or_else(nowhere)
    }

    async fn open(self, read_only: bool) -> Result<Runtime> {
        self.validate()?;
        let store = self.store()?;
        let Self {
            location,
            #[cfg(feature = "postgres")]
                postgres: _,
            #[cfg(feature = "postgres")]
                clock: _,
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
        if let Some(Location::Disk(dir)) = &location {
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
        let system = System::open(store, settings, registry, code).await?;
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
