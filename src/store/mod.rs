//! The store: one ordered writer in front of a key-value back end.
//!
//! Commits and reads share one queue. So a commit is never on disk without all earlier ones, a
//! read sees every commit queued before it, and nothing is read that is not yet on disk.

mod backend;
mod backup;
mod check;
mod disk;
mod expire;
mod format;
mod halt;
mod history;
mod import;
mod items;
mod load;
mod memory;
mod migrate;
#[cfg(feature = "postgres")]
mod postgres;
mod purge;
mod read;
mod tally;
mod transcript;
mod travel;
mod waiting;
mod watchdog;
mod writer;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use backend::{Backend, Range, Reader, Rows};
#[cfg(test)]
pub(crate) use backup::writes_of_backup;
use futures::{FutureExt, future::BoxFuture};
pub(crate) use halt::Halt;
pub use memory::MemoryStore;
use parking_lot::Mutex;
#[cfg(feature = "postgres")]
pub(crate) use postgres::{Postgres, Url};
pub(crate) use read::Backlog;
pub(crate) use tally::Tally;
use tokio::sync::{mpsc, oneshot, watch};
pub(crate) use transcript::Cursor;
use watchdog::{Watchdog, Watched};
use writer::{Job, Writer};

use crate::{
    domain::{Error, EventKind, Result, Timestamp},
    machine::{Ids, record::Write},
};

/// Where a runtime keeps its state.
#[derive(Debug, Clone)]
pub(crate) enum Location {
    Disk(PathBuf),
    Memory(MemoryStore),
    #[cfg(feature = "postgres")]
    Postgres(Postgres),
}

/// What a store is opened for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// It is made if there is none.
    Run,
    /// It must exist.
    Inspect,
    /// It must not exist, unless an earlier import was cut short.
    Import,
}

impl Location {
    /// The time for a runtime that starts here.
    pub fn now(&self) -> Timestamp {
        Timestamp(0) + self.test_clock().map_or_else(system_time, MemoryStore::time)
    }

    /// Whether a runtime here follows the system's clock.
    pub fn has_real_time(&self) -> bool {
        self.test_clock().is_none()
    }

    fn test_clock(&self) -> Option<&MemoryStore> {
        match self {
            Self::Disk(_) => None,
            Self::Memory(memory) => Some(memory),
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.clock.as_ref(),
        }
    }

    /// The back end, and the store's name.
    async fn open(
        self,
        purpose: Purpose,
        watchdog: &Arc<Watchdog>,
    ) -> Result<(Box<dyn Backend>, String)> {
        let (backend, name): (Box<dyn Backend>, _) = match self {
            Self::Disk(dir) => {
                let disk = disk::Disk::open(dir.clone(), purpose, watchdog).await?;
                (Box::new(disk), dir.canonicalize().unwrap_or(dir).display().to_string())
            }
            Self::Memory(memory) => (Box::new(memory.open(purpose).await?), memory.name()),
            #[cfg(feature = "postgres")]
            Self::Postgres(postgres) => postgres.open(purpose, watchdog).await?,
        };
        Ok((Box::new(Watched { inner: backend, watchdog: watchdog.clone() }), name))
    }
}

fn already_a_store() -> Error {
    Error::InvalidArgument("there is already a store here; import into a new directory".into())
}

/// The time since the Unix epoch.
fn system_time() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}

/// One atomic change.
pub(crate) struct Commit {
    pub writes: Vec<Write>,
    pub events: Vec<EventKind>,
    pub at: Timestamp,
    /// Runs once the change is on disk, and is dropped if it never gets there.
    pub then: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Debug)]
pub(crate) struct Store {
    jobs: mpsc::UnboundedSender<Job>,
    last_event: watch::Receiver<u64>,
    tally: Arc<Mutex<Tally>>,
    /// Tells this store from every other on the machine, and is the same for all its coordinators.
    pub name: Arc<str>,
    pub ids: Arc<Ids>,
    pub halt: Arc<Halt>,
    watchdog: Arc<Watchdog>,
}

impl Store {
    /// The store halts if its back end does nothing for `timeout` while it is waited for.
    pub async fn open(location: Location, purpose: Purpose, timeout: Duration) -> Result<Self> {
        let watchdog = Watchdog::new(timeout);
        let halt = watchdog.halt.clone();
        let (backend, name) = location.open(purpose, &watchdog).await?;
        let writer = Writer::open(backend).await?;
        let (jobs, queue) = mpsc::unbounded_channel();
        let last_event = writer.last_event();
        let ids = writer.ids();
        let tally = writer.tally();

        tokio::spawn(writer.run(queue, halt.clone()));
        Ok(Self { jobs, last_event, tally, name: name.into(), ids, halt, watchdog })
    }

    /// Queues a change. It never waits.
    pub fn commit(&self, commit: Commit) {
        // After a halt the job is dropped, and with it every reply that waits for it.
        let _ = self.jobs.send(Job::Commit(commit));
    }

    /// Queues a change that has no event, and that nobody waits for.
    fn write(&self, writes: Vec<Write>) {
        self.commit(Commit { writes, events: Vec::new(), at: Timestamp(0), then: None });
    }

    /// Waits until all that was queued before is on disk.
    pub async fn sync(&self) -> Result<()> {
        self.scan(Vec::new()).await?;
        Ok(())
    }

    /// The number of the last event on disk.
    pub fn last_event(&self) -> watch::Receiver<u64> {
        self.last_event.clone()
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().clone()
    }

    /// Waits until a halted store can be opened again, and fails if it hangs instead.
    pub async fn released(&self) -> Result<()> {
        // This channel closes when the writer has closed the back end and ended.
        let mut last_event = self.last_event();
        while last_event.changed().await.is_ok() {}
        self.watchdog.check()
    }

    /// The store as it is after all that was queued before. Commits go on while it is read.
    async fn view(&self) -> Result<Box<dyn Reader>> {
        let (reply, view) = oneshot::channel();
        let _ = self.jobs.send(Job::View(reply));
        view.await.unwrap_or_else(|_| Err(self.halt.cause()))
    }

    /// Reads several ranges at one point in the order of commits.
    async fn scan(&self, ranges: Vec<Range>) -> Result<Vec<Rows>> {
        let (reply, rows) = oneshot::channel();
        let _ = self.jobs.send(Job::Read(ranges, reply));
        rows.await.unwrap_or_else(|_| Err(self.halt.cause()))
    }
}

impl Reader for &Store {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        Store::scan(self, ranges).boxed()
    }
}
