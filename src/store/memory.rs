//! The in-memory back end, for tests.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, watch},
    time::Instant,
};

use super::{
    Purpose,
    backend::{Backend, Batch, Bytes, Range, Reader, Rows},
};
use crate::domain::{Error, Result};

/// A store in memory that outlives a runtime, so that a test can restart on it.
///
/// Clones share the data. It uses no thread and no disk, and so works on tokio's paused clock.
/// Dropping a runtime without `shutdown` is a crash: what was not yet committed is lost.
///
/// It also keeps the time, so that a runtime which restarts on it goes on where a paused clock had
/// got to, and does not jump back to the system's.
#[derive(Clone, Default)]
pub struct MemoryStore {
    data: Arc<Mutex<BTreeMap<Bytes, Bytes>>>,
    disk: watch::Sender<Disk>,
    /// The last reading of its clock, and when that was by tokio's.
    clock: Arc<parking_lot::Mutex<Option<(Duration, Instant)>>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Disk {
    #[default]
    Working,
    Stalled,
    Failing,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Holds every commit until [`repair`](Self::repair), like a disk that is slow to sync. A
    /// runtime halts once a commit has waited for its [`store_timeout`](crate::Builder::store_timeout).
    pub fn stall(&self) {
        self.disk.send_replace(Disk::Stalled);
    }

    /// Fails every commit until [`repair`](Self::repair), like a full disk.
    pub fn fail(&self) {
        self.disk.send_replace(Disk::Failing);
    }

    /// Lets commits succeed again.
    pub fn repair(&self) {
        self.disk.send_replace(Disk::Working);
    }

    /// The time since the Unix epoch. It never goes back, not even on another tokio runtime.
    pub(super) fn time(&self) -> Duration {
        let mut clock = self.clock.lock();
        let now = Instant::now();
        let time = match *clock {
            Some((last_time, read_at)) => last_time + now.duration_since(read_at),
            None => super::system_time(),
        };
        *clock = Some((time, now));
        time
    }

    pub(super) fn name(&self) -> String {
        format!("the memory store {}:{:p}", std::process::id(), self.data)
    }

    pub(super) async fn open(&self, purpose: Purpose) -> Result<Memory> {
        let lock = tokio::time::timeout(Duration::from_secs(2), self.data.clone().lock_owned());
        let data = lock.await.map_err(|_| Error::StoreLocked { store: self.name(), pid: None })?;
        if purpose == Purpose::Import && !data.is_empty() {
            return Err(super::already_a_store());
        }
        Ok(Memory { data, store: self.clone() })
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

pub(super) struct Memory {
    data: OwnedMutexGuard<BTreeMap<Bytes, Bytes>>,
    store: MemoryStore,
}

impl Drop for Memory {
    /// A paused clock ends with its tokio runtime. So save how far it has got, for the next one.
    fn drop(&mut self) {
        self.store.time();
    }
}

impl Backend for Memory {
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        async move {
            let mut disk = self.store.disk.subscribe();
            let works = disk.wait_for(|disk| *disk != Disk::Stalled).await;
            if !works.is_ok_and(|disk| *disk == Disk::Working) {
                return Err(Error::Storage("the memory store was told to fail".into()));
            }
            for (key, value) in batch {
                match value {
                    Some(value) => self.data.insert(key, value),
                    None => self.data.remove(&key),
                };
            }

            Ok(())
        }
        .boxed()
    }

    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>> {
        let copy: Box<dyn Reader> = Box::new(self.data.clone());
        std::future::ready(Ok(copy)).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        std::future::ready(Ok(())).boxed()
    }

    fn discard(mut self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.data.clear();
        self.close()
    }
}

impl Reader for Memory {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        self.data.scan(ranges)
    }
}

impl Reader for BTreeMap<Bytes, Bytes> {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let scan = |range: Range| {
            if range.is_empty() {
                return Ok(Vec::new());
            }
            let rows = range.in_order(self.range::<[u8], _>(range.bounds()));
            range.take(rows.map(|(key, value)| {
                Ok((key.clone(), if range.keys_only { Vec::new() } else { value.clone() }))
            }))
        };
        std::future::ready(ranges.into_iter().map(scan).collect()).boxed()
    }
}
