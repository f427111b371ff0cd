//! The in-memory back end, for tests.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{Mutex, OwnedMutexGuard, watch},
    time::Instant,
};

use super::backend::{Backend, Batch, Bytes, Range, Rows};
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

    /// Holds every commit until [`repair`](Self::repair), like a disk that is slow to sync.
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
        let (mut clock, now) = (self.clock.lock(), Instant::now());
        let time =
            clock.map_or_else(super::system_time, |(time, at)| time + now.duration_since(at));
        *clock = Some((time, now));
        time
    }

    pub(super) fn name(&self) -> String {
        format!("the memory store {}:{:p}", std::process::id(), self.data)
    }

    pub(super) async fn open(&self) -> Result<Memory> {
        let lock = tokio::time::timeout(Duration::from_secs(2), self.data.clone().lock_owned());
        let data = lock.await.map_err(|_| Error::StoreLocked { store: self.name(), pid: None })?;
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
    /// Reads the clock while the tokio runtime that has moved it is still there.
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

    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let scan = |range: Range| {
            if range.is_empty() {
                return Vec::new();
            }
            range
                .in_order(self.data.range::<[u8], _>(range.bounds()))
                .take(range.limit)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect()
        };
        std::future::ready(Ok(ranges.into_iter().map(scan).collect())).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        std::future::ready(()).boxed()
    }
}
