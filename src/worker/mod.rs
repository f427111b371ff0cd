//! Running agents on other machines.
//!
//! A [`Worker`] dials a coordinator, which is a [`Runtime`](crate::Runtime) behind its HTTP API, and
//! runs the turns of that runtime's [remote agents](crate::Builder::remote_agent). Any
//! [`Provider`] will do. Every decision stays with the coordinator.
//!
//! ```no_run
//! use std::time::Duration;
//! use teamwake::{provider::Turn, worker::Worker};
//!
//! # #[cfg(feature = "worker")]
//! # async fn example(token: String, stop: impl Future + Send + 'static) -> teamwake::Result<()> {
//! let worker = Worker::new()
//!     .data_dir("worker-state")
//!     .agent("echo", |turn: Turn| async move { Ok(turn.text().to_owned()) });
//! let drainer = worker.drainer();
//! tokio::spawn(async move {
//!     stop.await;
//!     drainer.drain(Duration::from_secs(60));
//! });
//! worker.connect(["https://a.example", "https://b.example"], token).await
//! # }
//! ```

mod data_dir;
mod join;
mod serve;
mod shift;
mod turn;
#[cfg(feature = "worker")]
mod websocket;

use std::{collections::BTreeMap, fmt, io, path::PathBuf, sync::Arc, time::Duration};

use tokio::sync::watch;

use self::{data_dir::DataDir, join::Dialler, shift::Shift};
pub use crate::protocol::Connection;
use crate::{
    domain::{Error, Result},
    protocol::{VERSION, greeting::Hello},
    provider::{AnyProvider, CheckFunction, Provider, Submission, hook},
};

/// Runs turns for a coordinator.
#[must_use]
pub struct Worker {
    providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    checks: BTreeMap<String, CheckFunction>,
    /// The first name under which a second provider was registered.
    registered_twice: Option<String>,
    name: Option<String>,
    data_dir: Option<PathBuf>,
    max_sessions: usize,
    drainer: Drainer,
}

/// Tells a [`Worker`] to leave. Clones are cheap.
#[derive(Debug, Clone, Default)]
pub struct Drainer(watch::Sender<Option<Duration>>);

impl Drainer {
    /// The worker takes no more turns, and gives those that it runs `grace` to end. Any that is then
    /// cut off spends no attempt, and runs again elsewhere. Call it again to shorten the grace.
    pub fn drain(&self, grace: Duration) {
        self.0.send_replace(Some(grace));
    }
}

/// What stays the same from one link to the next.
struct Setup {
    hello: Hello,
    providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    checks: BTreeMap<String, CheckFunction>,
    /// See [`SessionContext::store`](crate::provider::SessionContext::store).
    store_name: Arc<str>,
}

impl Default for Worker {
    fn default() -> Self {
        Self {
            providers: BTreeMap::new(),
            checks: BTreeMap::new(),
            registered_twice: None,
            name: None,
            data_dir: None,
            max_sessions: 8,
            drainer: Drainer::default(),
        }
    }
}

impl Worker {
    /// A worker that has no agent yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers a provider, under the name of one of the coordinator's remote agents.
    pub fn agent(mut self, name: impl Into<String>, provider: impl Provider) -> Self {
        let name = name.into();
        if self.providers.insert(name.clone(), Arc::new(provider)).is_some() {
            self.registered_twice.get_or_insert(name);
        }
        self
    }

    /// Registers the [check function](crate::Builder::check) of an agent whose check the coordinator
    /// [leaves to workers](crate::Builder::remote_check).
    pub fn check<Checking: Future<Output = Result<(), String>> + Send + 'static>(
        mut self,
        agent: impl Into<String>,
        check: impl Fn(Submission) -> Checking + Send + Sync + 'static,
    ) -> Self {
        self.checks.insert(agent.into(), hook(check));
        self
    }

    /// Where it keeps its name and its members' worktrees. One worker at a time can use it.
    ///
    /// A worker with none must see the coordinator's files at the same paths. The coordinator then
    /// makes the worktrees and runs the checks.
    pub fn data_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.data_dir = Some(dir.into());
        self
    }

    /// The name by which its threads find it again after a restart. No two workers of a coordinator
    /// can share one. By default it is made up, and kept in the data directory.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// How many sessions it holds, as [`Limit::OpenSessions`](crate::Limit::OpenSessions) says for a
    /// coordinator. The default is 8.
    pub fn max_sessions(mut self, sessions: usize) -> Self {
        self.max_sessions = sessions;
        self
    }

    /// The way to end it, once it runs.
    pub fn drainer(&self) -> Drainer {
        self.drainer.clone()
    }

    /// Works for whichever of these coordinators leads, until it has [drained](Drainer::drain). Each
    /// URL is that of an HTTP API, whose worker token this must be.
    ///
    /// It connects again by itself. It fails only if its settings are wrong, or if it is refused
    /// before it has once been let in.
    ///
    /// # Cancel safety
    ///
    /// Dropping it is a crash of the worker: its agents end, and its turns run again elsewhere.
    #[cfg(feature = "worker")]
    pub async fn connect(
        self,
        urls: impl IntoIterator<Item = impl AsRef<str>>,
        token: impl AsRef<str>,
    ) -> Result<()> {
        let coordinators = websocket::Coordinators::new(urls, token.as_ref())?;
        self.connect_with(|| coordinators.dial()).await
    }

    /// Like `connect`, over a transport of your own whose other end is given to
    /// [`Runtime::serve_worker`](crate::Runtime::serve_worker). `dial` is called for each connection.
    /// An error of the kind `PermissionDenied` counts as a refusal.
    pub async fn connect_with<Dialling: Future<Output = io::Result<Connection>>>(
        self,
        dial: impl FnMut() -> Dialling,
    ) -> Result<()> {
        if let Some(name) = self.registered_twice {
            return Err(Error::InvalidArgument(format!("the agent {name:?} is registered twice")));
        }
        let dir = self.data_dir.as_deref().map(DataDir::open).transpose()?;
        let name = match (self.name, &dir) {
            (Some(name), _) => name,
            (None, Some(dir)) => dir.name()?,
            (None, None) => data_dir::new_name(),
        };
        let hello = Hello {
            version: VERSION,
            agents: self.providers.keys().cloned().collect(),
            checks: self.checks.keys().cloned().collect(),
            sessions: self.max_sessions,
            thin: false,
            worktrees: dir.as_ref().map(DataDir::worktrees),
            resume: None,
            name: name.clone(),
        };
        hello.validate()?;
        let store_name = dir.as_ref().map_or(name, |dir| dir.path.display().to_string()).into();
        let setup =
            Arc::new(Setup { hello, providers: self.providers, checks: self.checks, store_name });
        // Before it joins, since the coordinator then takes its earlier agents to have ended.
        let reclaiming =
            setup.providers.values().map(|provider| provider.reclaim(&setup.store_name));
        futures::future::join_all(reclaiming).await;

        let mut dialler = Dialler::new(dial);
        let mut drain = self.drainer.0.subscribe();
        loop {
            let joined = tokio::select! {
                biased;
                _ = drain.wait_for(Option::is_some) => return Ok(()),
                joined = dialler.join(&setup.hello) => joined?,
            };
            Shift::work(setup.clone(), joined, &mut dialler, drain.clone()).await;
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("name", &self.name)
            .field("agents", &self.providers.keys())
            .finish_non_exhaustive()
    }
}
