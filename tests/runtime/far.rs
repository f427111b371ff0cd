//! A worker in the test's own process, behind a network that fails when it is told to. It works on the
//! paused clock.

use std::{cell::Cell, io, path::PathBuf, sync::Arc, time::Duration};

use futures::{StreamExt, channel::mpsc};
use teamwake::{
    Builder, Runtime,
    provider::Provider,
    worker::{Connection, Drainer, Worker},
};
use tempfile::TempDir;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// It is killed when this is dropped.
pub struct Far {
    pub drainer: Drainer,
    pub task: AbortOnDropHandle<teamwake::Result<()>>,
    /// Keeps the directory from being deleted.
    pub disk: Option<Machine>,
    network: watch::Sender<Network>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Network {
    Working,
    /// Each connection is closed, and what it had not delivered is lost.
    Cut,
    /// Nothing arrives until it works again.
    Silent,
    /// The same, in one direction.
    SilentToWorker,
    /// Each message takes a second more than the one before.
    Slow,
}

/// A worker's name and disk, which outlive its process.
#[derive(Clone)]
pub struct Machine {
    name: &'static str,
    dir: Option<Arc<TempDir>>,
}

impl Machine {
    pub fn new(name: &'static str) -> Self {
        Self {
            name,
            dir: Some(tempfile::Builder::new().prefix("far away").tempdir().unwrap().into()),
        }
    }

    /// One that works in the coordinator's directories.
    pub fn without_disk(name: &'static str) -> Self {
        Self { name, dir: None }
    }

    pub fn dir(&self) -> PathBuf {
        self.dir.as_ref().unwrap().path().canonicalize().unwrap()
    }

    pub fn worker(&self) -> Worker {
        let worker = Worker::new().name(self.name);
        if self.dir.is_some() { worker.data_dir(self.dir()) } else { worker }
    }
}

thread_local! {
    /// The machine for this test's agents, if the tests are run through a worker.
    static MACHINE: Cell<fn() -> Option<Machine>> = const { Cell::new(|| Some(Machine::new("far"))) };
}

/// With `TEAMWAKE_TEST_WORKER` set, a test's agents run on a worker with a disk of its own.
pub fn test_machine() -> Option<Machine> {
    std::env::var_os("TEAMWAKE_TEST_WORKER").and_then(|_| MACHINE.get()())
}

/// For a test of the runtime's own tasks, sessions or slots.
pub fn agents_in_process() {
    MACHINE.set(|| None);
}

/// For a test of what does not travel: a repository's config and hooks, or the coordinator's paths.
pub fn agents_on_this_disk() {
    MACHINE.set(|| Some(Machine::without_disk("far")));
}

/// Starts a runtime whose agent runs on a worker on this machine or, with none, in the runtime.
pub async fn start_with(
    builder: Builder,
    configure: &dyn Fn(Builder) -> Builder,
    agent: &str,
    provider: impl Provider,
    machine: Option<Machine>,
) -> (Runtime, Option<Far>) {
    let Some(machine) = machine else {
        return (configure(builder.agent(agent, provider)).start().await.unwrap(), None);
    };
    // Tests let weeks pass, and each tenth of a lease costs a ping.
    let builder = configure(builder.remote_agent(agent).lease(Duration::from_secs(24 * 3600)));
    let (weak, runtime) = (builder.weak_runtime(), builder.start().await.unwrap());
    let mut far =
        Far::start(machine.worker().agent(agent, provider).max_sessions(1 << 20), move || {
            weak.upgrade()
        });
    far.disk = Some(machine);
    while runtime.workers().is_empty() {
        assert!(!far.task.is_finished(), "{:?}", far.task.await);
        tokio::task::yield_now().await;
    }
    // Its joining is an event, which is then on disk.
    tokio::task::yield_now().await;
    runtime.health().await.unwrap();
    (runtime, Some(far))
}

impl Far {
    pub fn start(worker: Worker, leader: impl Fn() -> Option<Runtime> + Send + 'static) -> Self {
        let (network, state) = watch::channel(Network::Working);
        let dial = move || std::future::ready(connect(leader(), &state));
        Self {
            drainer: worker.drainer(),
            task: AbortOnDropHandle::new(tokio::spawn(worker.connect_with(dial))),
            disk: None,
            network,
        }
    }

    pub fn set(&self, network: Network) {
        self.network.send_replace(network);
    }
}

fn connect(leader: Option<Runtime>, network: &watch::Receiver<Network>) -> io::Result<Connection> {
    let runtime = leader.filter(|_| *network.borrow() != Network::Cut);
    let runtime = runtime.ok_or(io::ErrorKind::ConnectionRefused)?;
    let (to_worker, from_coordinator) =
        wire(network.clone(), |now| matches!(now, Network::Working | Network::Slow));
    let (to_coordinator, from_worker) = wire(network.clone(), |now| now != Network::Silent);
    tokio::spawn(runtime.serve_worker(Connection::new(to_worker, from_worker)));
    Ok(Connection::new(to_coordinator, from_coordinator))
}

/// One direction of a connection. Even its close arrives only while the network `passes`.
fn wire(
    mut network: watch::Receiver<Network>,
    passes: fn(Network) -> bool,
) -> (mpsc::UnboundedSender<String>, mpsc::UnboundedReceiver<String>) {
    let ((sender, mut sent), (deliver, receiver)) = (mpsc::unbounded(), mpsc::unbounded());
    let mut cut = network.clone();
    let carry = async move {
        loop {
            let text = sent.next().await;
            if *network.wait_for(|now| passes(*now)).await.ok()? == Network::Slow {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            deliver.unbounded_send(text?).ok()?;
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            biased;
            _ = cut.wait_for(|now| *now == Network::Cut) => None::<()>,
            ended = carry => ended,
        }
    });
    (sender, receiver)
}
