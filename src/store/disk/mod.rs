//! The back end on disk: sled, with a journal in front.
//!
//! A commit in sled costs several raw syncs, and its other costs go by the key. So a commit is one
//! append to the [`journal`], and a checkpoint in the background moves many commits into sled
//! together, packed into [`runs`]. Until then a read finds them in memory.

mod entry;
mod home;
mod journal;
mod runs;
mod seal;
mod sled;

use std::{
    cmp::Ordering,
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    thread::JoinHandle,
};

use futures::{FutureExt, future::BoxFuture};
use home::Home;
use journal::Journal;
use parking_lot::Mutex;
use runs::Runs;

use super::{
    Halt,
    backend::{Backend, Batch, Bytes, Range, Rows},
};
use crate::domain::{Error, Result};

/// The length of the journal that starts a checkpoint. Memory holds at most twice as much.
const CHECKPOINT_BYTES: u64 = 8 << 20;

/// The last value of each key, or none if it was deleted.
type Changes = BTreeMap<Bytes, Option<Bytes>>;

pub(super) struct Disk(Arc<Mutex<Open>>);

/// The fields drop in this order, so the directory's lock outlives the files.
struct Open {
    checkpoint: Option<Checkpoint>,
    runs: Arc<Runs>,
    journal: Journal,
    /// What the current journal holds.
    fresh: Changes,
    /// Whether sled has ever had data. Only from then on is the loss of a file noticed.
    is_filled: bool,
    /// Whether this run has committed anything, and so has marked the store with its format.
    has_committed: bool,
    halt: Arc<Halt>,
    home: Arc<Home>,
}

/// The previous journal on its way into sled. After a crash it is simply applied again.
struct Checkpoint {
    changes: Arc<Changes>,
    thread: JoinHandle<Result<()>>,
}

impl Disk {
    pub async fn open(dir: PathBuf, create: bool, halt: Arc<Halt>) -> Result<Self> {
        if !create && !dir.join("store").is_dir() {
            return Err(Error::Storage(format!("there is no store in {}", dir.display())));
        }
        blocking(move || Open::new(&dir, halt)).await.map(|open| Self(Arc::new(open.into())))
    }
}

impl Backend for Disk {
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        let open = self.0.clone();
        blocking(move || open.lock().commit(batch)).boxed()
    }

    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let open = self.0.clone();
        blocking(move || ranges.iter().map(|range| open.lock().scan(range)).collect()).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        let close = move || {
            // A halt does not wait for the call that it interrupts, which still has a handle.
            let mut shared = self.0;
            loop {
                match Arc::try_unwrap(shared) {
                    Ok(open) => return open.into_inner().close(),
                    Err(busy) => shared = busy,
                }
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        };
        blocking(close)
            .map(|closed| {
                _ = closed.inspect_err(
                    |error| tracing::warn!(%error, "the next open will replay the journal"),
                )
            })
            .boxed()
    }
}

impl Open {
    fn new(dir: &Path, halt: Arc<Halt>) -> Result<Self> {
        let home = Arc::new(Home::claim(dir)?);
        let was_filled = seal::verify(&home)?;
        let left = journal::read(&home, was_filled)?;
        seal::unseal(home.dir()).map_err(|error| home.failed(error))?;
        home.sign();

        let runs = Arc::new(Runs::new(sled::Sled::open(&home)?));
        if was_filled && runs.is_empty()? {
            return Err(home.damaged("nothing in it can be read"));
        }
        save(&left, &runs, &home)?;
        let journal = Journal::start(&home).map_err(|error| home.failed(error))?;
        Ok(Self {
            checkpoint: None,
            runs,
            journal,
            fresh: Changes::new(),
            is_filled: was_filled,
            has_committed: false,
            halt,
            home,
        })
    }

    fn commit(&mut self, batch: Batch) -> Result<()> {
        let is_full = self.journal.len() >= CHECKPOINT_BYTES;
        // Waiting here is what keeps commits from outrunning sled.
        if is_full || self.checkpoint.as_ref().is_some_and(|running| running.thread.is_finished()) {
            self.finish_checkpoint()?;
        }
        if is_full {
            self.start_checkpoint()?;
        }
        let is_first = !std::mem::replace(&mut self.has_committed, true);
        if is_first && self.is_filled {
            // Before the journal has anything that an older version could not read.
            seal::mark_format(self.home.dir()).map_err(failed)?;
        }
        self.journal.append(&batch).map_err(failed)?;
        self.fresh.extend(batch);
        if !std::mem::replace(&mut self.is_filled, true) {
            self.start_checkpoint()?;
            self.finish_checkpoint()?;
        }
        Ok(())
    }

    fn start_checkpoint(&mut self) -> Result<()> {
        self.journal.rotate(&self.home).map_err(failed)?;
        let changes = Arc::new(std::mem::take(&mut self.fresh));
        let (frozen, runs, home) = (changes.clone(), self.runs.clone(), self.home.clone());
        let halt = self.halt.clone();
        let work = move || {
            let saved = save(&frozen, &runs, &home)
                .and_then(|()| journal::remove_previous(&home).map_err(failed));
            saved.inspect_err(|error| {
                tracing::error!(%error, "a checkpoint failed, so nothing more is accepted");
                halt.trigger(error.clone());
            })
        };
        let thread = std::thread::Builder::new().name("teamwake-store".into()).spawn(work);
        self.checkpoint = Some(Checkpoint { changes, thread: thread.map_err(failed)? });
        Ok(())
    }

    fn finish_checkpoint(&mut self) -> Result<()> {
        let Some(Checkpoint { thread, .. }) = self.checkpoint.take() else { return Ok(()) };
        thread.join().map_err(|_| failed("sled panicked"))?
    }

    fn scan(&self, range: &Range) -> Result<Rows> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let frozen = self.checkpoint.as_ref().map(|checkpoint| &*checkpoint.changes);
        self.runs.scan(range, |stored| {
            let rows = overlay(Some(&self.fresh), overlay(frozen, stored, range), range);
            rows.take(range.limit).collect()
        })
    }

    fn close(mut self) -> Result<()> {
        self.finish_checkpoint()?;
        // If it is still there, its checkpoint failed, and only it has those commits.
        if journal::has_previous(&self.home) {
            return Err(failed("a checkpoint did not finish"));
        }
        save(&self.fresh, &self.runs, &self.home)?;
        Journal::start(&self.home).map_err(failed)?;
        match Arc::into_inner(self.runs).map(Runs::close) {
            Some(Ok(())) => seal::seal(self.home.dir()).map_err(failed),
            Some(Err(_)) | None => Ok(()),
        }
    }
}

/// Returns once sled has these changes on disk.
fn save(changes: &Changes, runs: &Runs, home: &Home) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    runs.apply(changes)?;
    seal::mark_format(home.dir()).map_err(failed)
}

/// The rows of a range, as they are after `changes`.
fn overlay<'a>(
    changes: Option<&'a Changes>,
    rows: impl Iterator<Item = Result<(Bytes, Bytes)>> + 'a,
    range: &'a Range,
) -> impl Iterator<Item = Result<(Bytes, Bytes)>> + 'a {
    let changes = changes.into_iter().flat_map(|changes| changes.range::<[u8], _>(range.bounds()));
    let (mut changes, mut rows) = (range.in_order(changes).peekable(), rows.peekable());
    std::iter::from_fn(move || {
        loop {
            let order = match (changes.peek(), rows.peek()) {
                (None, _) | (_, Some(Err(_))) => return rows.next(),
                (Some(_), None) => Ordering::Less,
                (Some((changed, _)), Some(Ok((key, _)))) if range.backwards => key.cmp(changed),
                (Some((changed, _)), Some(Ok((key, _)))) => (*changed).cmp(key),
            };
            match order {
                Ordering::Greater => return rows.next(),
                Ordering::Equal => drop(rows.next()),
                Ordering::Less => {}
            }
            if let (key, Some(value)) = changes.next()? {
                return Some(Ok((key.clone(), value.clone())));
            }
        }
    })
}

/// Runs file work off the async workers. If it panics, that is a storage failure like any other.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Storage(cause.to_string())
}

#[cfg(test)]
mod tests;
