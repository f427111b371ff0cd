//! The back end on disk: sled, with a journal in front.
//!
//! A commit in sled costs several raw syncs, and its other costs go by the key. So a commit is one
//! append to the [`journal`], and a checkpoint in the background moves many commits into sled
//! together, packed into [`runs`]. Until then a read finds them in memory.
//!
//! The files belong to a thread of the store's own. If the disk hangs, only that thread is lost. A
//! hung thread of tokio's would keep the tokio runtime, and so the process, from ending.

mod data_dir;
mod entry;
mod journal;
mod open;
mod overlay;
mod runs;
mod seal;
mod sled;
mod view;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use open::Open;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use view::View;

use super::{
    Purpose,
    backend::{Backend, Batch, Bytes, Range, Reader, Rows},
    watchdog::{Watchdog, hold_paused_clock},
};
use crate::domain::{Error, Result};

/// sled reads its whole file as it opens, and gives no sign of progress. So opening may take this
/// much longer than another call, and a second more for each MiB.
const OPENING: Duration = Duration::from_secs(10);

/// The last value of each key, or none if it was deleted.
type Changes = BTreeMap<Bytes, Option<Bytes>>;

/// Work for the store's thread. The files are there from the first job until the one that closes.
type Job = Box<dyn FnOnce(&mut Option<Open>) + Send>;

#[derive(Clone)]
pub(super) struct Disk(mpsc::Sender<Job>);

impl Disk {
    pub async fn open(dir: PathBuf, purpose: Purpose, watchdog: &Arc<Watchdog>) -> Result<Self> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let serve = move || {
            let mut files = None;
            for job in queue {
                job(&mut files);
            }
        };
        std::thread::Builder::new().name("teamwake-store".into()).spawn(serve).map_err(failed)?;

        let mib = dir.join("store/db").metadata().map_or(0, |file| file.len() >> 20);
        let timeout = watchdog.timeout.saturating_add(OPENING + Duration::from_secs(mib));
        let disk = Self(jobs);
        let shared = watchdog.clone();
        let open = move |files: &mut Option<Open>| {
            *files = Some(Open::new(&dir, purpose, shared)?);
            Ok(())
        };
        watchdog.wait(timeout, disk.run(open)).await?;
        Ok(disk)
    }

    /// Has the store's thread do some work. If it panics, that is a storage failure like any other.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Option<Open>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let job: Job = Box::new(move |files| {
            // The caller may have stopped waiting.
            let _ = reply.send(work(files));
        });
        // If the thread is gone, the job is dropped, and `answer` fails below.
        let _ = self.0.send(job);
        let _clock = hold_paused_clock();
        answer.await.map_err(|_| failed("the store's thread has panicked"))?
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Open) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run(|files| work(files.as_mut().ok_or(Error::Closed)?)).await
    }

    async fn end_with(self, end: fn(Open) -> Result<()>) -> Result<()> {
        self.run(move |files| end(files.take().ok_or(Error::Closed)?)).await
    }
}

impl Reader for Disk {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        self.with_files(move |open| open.scan(&ranges, None)).boxed()
    }
}

impl Backend for Disk {
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        self.with_files(|open| open.commit(batch)).boxed()
    }

    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>> {
        async {
            let view = self.with_files(Open::view).await?;
            Ok(Box::new(DiskView { disk: self.clone(), view }) as Box<dyn Reader>)
        }
        .boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.end_with(Open::close).boxed()
    }

    fn discard(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.end_with(Open::discard).boxed()
    }
}

struct DiskView {
    disk: Disk,
    view: Arc<Mutex<View>>,
}

impl Reader for DiskView {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let view = self.view.clone();
        self.disk.with_files(move |open| open.scan(&ranges, Some(&view.lock()))).boxed()
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Storage(cause.to_string())
}

#[cfg(test)]
mod tests;
