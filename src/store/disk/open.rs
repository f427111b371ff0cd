//! The open files: commits, checkpoints and scans. Everything here blocks.
//!
//! Between opening and closing, commits and reads need no new file descriptor. So they go on when
//! the process has run out of them.

use std::{
    path::Path,
    sync::{Arc, Weak},
    thread::JoinHandle,
};

use parking_lot::Mutex;

use super::{
    Changes, failed,
    home::Home,
    journal::{self, Journal},
    overlay::{Heads, Value, overlay},
    runs::{self, Runs},
    seal,
    sled::{Access, Sled},
    view::View,
};
use crate::{
    domain::Result,
    store::{
        Purpose,
        backend::{Batch, Range, Rows},
        format::VERSION,
        watchdog::Watchdog,
    },
};

/// The length of the journal that starts a checkpoint. Memory holds at most twice as much.
pub(super) const CHECKPOINT_BYTES: u64 = 8 << 20;

/// The fields drop in this order, so the directory's lock outlives the files.
pub(super) struct Open {
    checkpoint: Option<Checkpoint>,
    pub runs: Arc<Runs>,
    pub journal: Journal,
    /// What the current journal holds.
    fresh: Changes,
    /// The format that the store is marked with. It has none until sled has data, and only from
    /// then on is the loss of a file noticed.
    format: Option<u8>,
    views: Vec<Weak<Mutex<View>>>,
    watchdog: Arc<Watchdog>,
    home: Arc<Home>,
}

/// The previous journal on its way into sled. After a crash it is simply applied again.
struct Checkpoint {
    changes: Arc<Changes>,
    thread: JoinHandle<Result<()>>,
}

impl Open {
    pub fn new(dir: &Path, purpose: Purpose, watchdog: Arc<Watchdog>) -> Result<Self> {
        let home = Arc::new(Home::claim(dir, purpose)?);
        let mut format = seal::verify(&home)?;
        let left = journal::read(&home, format.is_some())?;
        seal::unseal(home.dir()).map_err(|error| home.failed(error))?;
        home.sign();

        let runs = Arc::new(Runs::open(Sled::open(&home, purpose, watchdog.clone())?)?);
        if format.is_some() && runs.is_empty()? {
            return Err(home.damaged("nothing in it can be read"));
        }
        if !left.is_empty() {
            // An older version must not meet a split that is cut short, which it cannot repair. A
            // new store gets its mark only once sled has data.
            if format.is_some() {
                mark_format(&mut format, &home)?;
            }
            runs.apply(&left)?;
            mark_format(&mut format, &home)?;
        }
        let journal = Journal::start(&home).map_err(|error| home.failed(error))?;
        let (fresh, views) = (Changes::new(), Vec::new());
        Ok(Self { checkpoint: None, runs, journal, fresh, format, views, watchdog, home })
    }

    pub fn commit(&mut self, batch: Batch) -> Result<()> {
        let is_full = self.journal.len() >= CHECKPOINT_BYTES;
        // Waiting here is what keeps commits from outrunning sled.
        if is_full || self.checkpoint.as_ref().is_some_and(|running| running.thread.is_finished()) {
            self.finish_checkpoint()?;
        }
        if is_full {
            self.start_checkpoint()?;
        }
        if self.format.is_some() {
            // Before the journal has anything that an older version could not read.
            mark_format(&mut self.format, &self.home)?;
        }
        self.keep_views_still(&batch);
        self.journal.append(&batch).map_err(failed)?;
        self.fresh.extend(batch);
        if self.format.is_none() {
            self.start_checkpoint()?;
            self.finish_checkpoint()?;
            mark_format(&mut self.format, &self.home)?;
        }
        Ok(())
    }

    pub fn start_checkpoint(&mut self) -> Result<()> {
        let previous = self.journal.rotate(&self.home).map_err(failed)?;
        let changes = Arc::new(std::mem::take(&mut self.fresh));
        let (frozen, runs, home) = (changes.clone(), self.runs.clone(), self.home.clone());
        let halt = self.watchdog.halt.clone();
        let work = move || {
            let saved = runs.apply(&frozen).and_then(|()| previous.retire(&home).map_err(failed));
            if let Err(error) = &saved {
                tracing::error!(%error, "a checkpoint failed, so nothing more is accepted");
                halt.trigger(error.clone());
            }
            saved
        };
        let thread = std::thread::Builder::new().name("teamwake-checkpoint".into()).spawn(work);
        self.checkpoint = Some(Checkpoint { changes, thread: thread.map_err(failed)? });
        Ok(())
    }

    pub fn finish_checkpoint(&mut self) -> Result<()> {
        let Some(Checkpoint { thread, .. }) = self.checkpoint.take() else { return Ok(()) };
        thread.join().map_err(|_| failed("sled panicked"))?
    }

    /// The rows of each range as they are now, or as they were when the view was taken.
    pub fn scan(&self, ranges: &[Range], view: Option<&View>) -> Result<Vec<Rows>> {
        let sled = self.runs.sled.access();
        ranges.iter().map(|range| self.scan_range(&sled, range, view)).collect()
    }

    fn scan_range(&self, sled: &Access<'_>, range: &Range, view: Option<&View>) -> Result<Rows> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        self.watchdog.note_progress();
        let frozen = self.checkpoint.as_ref().map(|checkpoint| &*checkpoint.changes);
        let mut heads: Heads<'_> = runs::scan(sled, range)?;
        for changes in frozen.into_iter().chain([&self.fresh]) {
            heads = overlay(changes, |value| Value::Whole(value.into()), heads, range);
        }
        if let Some(view) = view {
            heads = view.undo(heads, range)?;
        }
        range.take(heads.map(|head| {
            let (key, value) = head?;
            let value = match value {
                _ if range.keys_only => Vec::new(),
                Value::Whole(value) => value.into_owned(),
                Value::Pieces(count) => runs::join(sled, &key, count)?,
                Value::Saved(saved) => saved.read()?,
            };
            Ok((key, value))
        }))
    }

    pub fn view(&mut self) -> Result<Arc<Mutex<View>>> {
        let view = Arc::new(Mutex::new(View::new(&self.home)?));
        self.views.push(Arc::downgrade(&view));
        Ok(view)
    }

    /// Gives each view the rows that the batch is about to change.
    fn keep_views_still(&mut self, batch: &Batch) {
        self.views.retain(|view| view.strong_count() > 0);
        for view in self.views.iter().filter_map(Weak::upgrade) {
            let sled = self.runs.sled.access();
            view.lock().save(batch.iter().map(|(key, _)| key), |key| {
                let row = self.scan_range(&sled, &Range::one(key.clone()), None)?.pop();
                Ok(row.map(|(_, value)| value))
            });
        }
    }

    pub fn close(mut self) -> Result<()> {
        self.finish_checkpoint()?;
        // If it is still there, its checkpoint failed, and only it has those commits.
        if journal::has_previous(&self.home) {
            return Err(failed("a checkpoint did not finish"));
        }
        self.runs.apply(&self.fresh)?;
        Journal::start(&self.home).map_err(failed)?;
        if Arc::into_inner(self.runs).is_some_and(|runs| runs.sled.close().is_ok()) {
            seal::seal(self.home.dir(), &self.watchdog).map_err(failed)?;
        }
        self.home.finish_import().map_err(failed)
    }

    pub fn discard(mut self) -> Result<()> {
        // Whether it succeeds no longer matters.
        let _ = self.finish_checkpoint();
        drop(self.runs);
        self.home.undo_import().map_err(failed)
    }
}

fn mark_format(format: &mut Option<u8>, home: &Home) -> Result<()> {
    if *format != Some(VERSION) {
        seal::mark_format(home.dir()).map_err(failed)?;
        *format = Some(VERSION);
    }
    Ok(())
}
