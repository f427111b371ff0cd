//! Configuring and starting a runtime.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc, time::Duration};

use super::{Owner, Runtime, tools};
use crate::{
    actors::{Settings, System},
    domain::{Error, Limit, Limits, Recovery, Result, check_name},
    machine::Policy,
    provider::{AnyProvider, Provider},
    store::{Location, MemoryStore},
};

/// The settings of a [`Runtime`] that has yet to start.
#[must_use]
pub struct Builder {
    location: Option<Location>,
    policy: Policy,
    providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    idle_timeout: Duration,
    start_timeout: Duration,
}

impl Default for Builder {
    fn default() -> Self {
        let idle_timeout = Duration::from_secs(5 * 60);
        Self {
            location: None,
            policy: Policy::default(),
            providers: BTreeMap::new(),
            idle_timeout,
            start_timeout: idle_timeout,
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
    pub fn agent(mut self, name: impl Into<String>, provider: impl Provider) -> Self {
        self.providers.insert(name.into(), Arc::new(provider));
        self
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

    /// How long an idle thread or team stays in memory, and a thread's session open. The default
    /// is 5 minutes.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = timeout;
        self
    }

    /// How long a provider may take to open a session. Past that, the attempt has failed. The
    /// default is 5 minutes.
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.start_timeout = timeout;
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

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.policy.limits = limits;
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

    /// Opens an existing store to look at it. Lookups, listings and events work. No turn starts,
    /// and a call that needs an actor fails with [`Error::ReadOnly`].
    pub async fn inspect(self) -> Result<Runtime> {
        self.open(true).await
    }

    async fn open(self, read_only: bool) -> Result<Runtime> {
        let Self { location, mut policy, providers, idle_timeout, start_timeout } = self;
        let invalid = |cause: &str| Error::InvalidArgument(cause.into());
        let location = location
            .ok_or_else(|| invalid("there is nowhere to keep the state: call `data_dir`"))?;
        if policy.max_attempts == 0 || policy.limits.get(Limit::ConcurrentTurns) == 0 {
            return Err(invalid(
                "`max_attempts` and `concurrent_turns` must be at least 1, or no turn could run",
            ));
        }
        providers.keys().try_for_each(|name| check_name(name, true))?;
        policy.agents = providers.keys().cloned().collect();

        let settings = Settings {
            policy,
            providers,
            idle_timeout,
            start_timeout,
            read_only,
            bind_tools: tools::bind,
        };
        let system = System::start(location, settings).await?;
        Ok(Runtime { owner: Arc::new(Owner(system)) })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("location", &self.location)
            .field("agents", &self.providers.keys())
            .finish_non_exhaustive()
    }
}
