//! What the commands that run agents share: a runtime, its HTTP server, and the signals that end them.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::Path,
    time::Duration,
};

use anyhow::{Result, bail};
use teamwake::{Builder, Error, Runtime, server::HttpApi};

use crate::{
    config::Config,
    data::ServerFile,
    endpoint::{Endpoint, Listener},
    leads, postgres,
    stores::{Store, Use},
};

const ANY_LOCAL_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// The most stores that one data directory gets.
const STORES: u16 = 256;

/// Enough to end turns that ignore their cancellation, and then their processes.
const FORCED_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Host {
    pub runtime: Runtime,
    pub store: Store,
    /// The dashboard's address, with the token.
    pub dashboard: String,
    _endpoint: Endpoint,
}

impl Host {
    /// Starts on the first store that keeps leads of this kind, or none yet, and that no other
    /// process has. If there is none, it is made. `builder` is called for each store that is tried.
    pub async fn in_free_store(
        data: &Path,
        kind: Use,
        config: &Config,
        builder: impl Fn() -> Builder,
    ) -> Result<Self> {
        postgres::refuse_if_marked(data)?;
        for number in 0..STORES {
            let store = Store::numbered(data, number);
            if store.note()?.used_for.is_none_or(|own| own == kind)
                && let Some(host) = Self::unless_taken(&store, kind, config, &builder).await?
            {
                return Ok(host);
            }
        }
        bail!("all {STORES} stores of {} are in use", data.display())
    }

    /// Does what [`for_leads`](Self::for_leads) does, unless another process has the store.
    pub async fn unless_taken(
        store: &Store,
        kind: Use,
        config: &Config,
        builder: impl Fn() -> Builder,
    ) -> Result<Option<Self>> {
        let has_server = || ServerFile::find(&store.dir).is_some();
        if has_server() {
            return Ok(None);
        }
        match Self::for_leads(store, kind, config, builder()).await {
            // Another process has taken it just now.
            Err(error) if is_locked(&error) || has_server() => Ok(None),
            started => started.map(Some),
        }
    }

    /// Starts on this store, with the trees of all its leads suspended.
    pub async fn for_leads(
        store: &Store,
        kind: Use,
        config: &Config,
        builder: Builder,
    ) -> Result<Self> {
        let configure = |api| config.configure(api);
        let host = Self::start(builder.hold_turns(), store, Some(kind), configure).await?;
        store.leave_note(Some(kind), config)?;
        config.warn_of_remote_agents("only `teamwake serve` takes workers");
        leads::suspend_all(&host.runtime).await?;
        host.runtime.allow_turns();
        Ok(host)
    }

    pub async fn start(
        builder: Builder,
        store: &Store,
        command: Option<Use>,
        configure: impl FnOnce(HttpApi) -> HttpApi,
    ) -> Result<Self> {
        let listener = Listener::bind(&store.dir, ANY_LOCAL_PORT, None).await?;
        postgres::refuse_if_marked(&store.dir)?;
        let runtime = builder.data_dir(&store.dir).ids_after(store.ids_after()).start().await?;
        let router = configure(listener.address.api(&runtime)).into_router();
        let endpoint = listener.serve(router, command)?;
        let dashboard = endpoint.address.dashboard();
        Ok(Self { runtime, store: store.clone(), dashboard, _endpoint: endpoint })
    }

    /// Does what [`stop`] does, and then stops serving.
    pub async fn stop(self, grace: Duration, signals: &mut Signals) -> Result<()> {
        stop(&self.runtime, grace, signals).await
    }
}

/// Shuts down, and gives running turns `grace` to end. A further signal ends that wait, and the
/// shutdown is given up if it then takes longer than `FORCED_SHUTDOWN_TIMEOUT`.
pub async fn stop(runtime: &Runtime, grace: Duration, signals: &mut Signals) -> Result<()> {
    let forced = async {
        signals.next().await;
        tokio::time::timeout(FORCED_SHUTDOWN_TIMEOUT, runtime.shutdown(Duration::ZERO)).await
    };
    let stopped = tokio::select! {
        stopped = runtime.shutdown(grace) => Ok(stopped),
        stopped = forced => stopped,
    };
    match stopped {
        Ok(stopped) => Ok(stopped?),
        Err(_) => bail!("the shutdown is given up; the next start recovers as after a crash"),
    }
}

/// Whether a store could not be opened because another process has it.
pub fn is_locked(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::StoreLocked { .. }))
}

/// A shell often allows 1,024 file descriptors, or 256, and lets a program ask for more.
#[cfg(unix)]
pub fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 8192;

    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < ENOUGH) {
        let current = Some(maximum.unwrap_or(ENOUGH).min(ENOUGH));
        // The servers fit themselves to whatever the limit is.
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}

/// SIGINT, SIGTERM and SIGHUP. From its creation on, none of them kills the process outright.
pub struct Signals {
    #[cfg(unix)]
    streams: Vec<tokio::signal::unix::Signal>,
}

impl Signals {
    #[cfg(unix)]
    pub fn catch() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
        // Under `nohup` there is no terminal to lose, and the signal must stay ignored.
        if std::io::IsTerminal::is_terminal(&std::io::stderr()) {
            kinds.push(SignalKind::hangup());
        }
        Ok(Self { streams: kinds.into_iter().map(signal).collect::<Result<_, _>>()? })
    }

    #[cfg(unix)]
    pub async fn next(&mut self) {
        futures::future::select_all(self.streams.iter_mut().map(|stream| Box::pin(stream.recv())))
            .await;
    }

    #[cfg(not(unix))]
    pub fn catch() -> std::io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    pub async fn next(&mut self) {
        let _ = tokio::signal::ctrl_c().await;
    }
}
