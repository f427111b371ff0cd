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
    Changes,
    data_dir::DataDir,
    failed,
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
    data_dir: Arc<DataDir>,
}

/// The previous journal on its way into sled. After a crash it is simply applied again.
struct Checkpoint {
    changes: Arc<Changes>,
    thread: JoinHandle<Result<()>>,
}

impl Open {
    pub fn new(dir: &Path, purpose: Purpose, watchdog: Arc<Watchdog>) -> Result<Self> {
        let data_dir = Arc::new(DataDir::claim(dir, purpose)?);
        let mut format = seal::verify(&data_dir)?;
        let unapplied = journal::read(&data_dir, format.is_some())?;
        seal::unseal(data_dir.path()).map_err(|error| data_dir.failed(error))?;
        data_dir.write_pid();

        let runs = Arc::new(Runs::open(Sled::open(&data_dir, purpose, watchdog.clone())?)?);
        if format.is_some() && runs.is_empty()? {
            return Err(data_dir.damaged("nothing in it can be read"));
        }
        if !unapplied.is_empty() {
            // A crash during `apply` may cut a split short, which an older version cannot repair. So
            // an existing store is marked with this format first, which keeps that version out. A new
            // store is marked afterwards, once sled has data.
            if format.is_some() {
                mark_format(&mut format, &data_dir)?;
            }
            runs.apply(&unapplied)?;
            mark_format(&mut format, &data_dir)?;
        }
        let journal = Journal::start(&data_dir).map_err(|error| data_dir.failed(error))?;
        Ok(Self {
            checkpoint: None,
            runs,
            journal,
            fresh: Changes::new(),
            format,
            views: Vec::new(),
            watchdog,
            data_dir,
        })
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
            mark_format(&mut self.format, &self.data_dir)?;
        }
        self.save_rows_for_views(&batch);
        self.journal.append(&batch).map_err(failed)?;
        self.fresh.extend(batch);
        if self.format.is_none() {
            // This is a new store's first commit. It can be marked once sled has data.
            self.start_checkpoint()?;
            self.finish_checkpoint()?;
            mark_format(&mut self.format, &self.data_dir)?;
        }
        Ok(())
    }

    pub fn start_checkpoint(&mut self) -> Result<()> {
        let previous = self.journal.rotate(&self.data_dir).map_err(failed)?;
        let changes = Arc::new(std::mem::take(&mut self.fresh));
        let frozen = changes.clone();
        let runs = self.runs.clone();
        let data_dir = self.data_dir.clone();
        let halt = self.watchdog.halt.clone();
        let work = move || {
            let saved =
                runs.apply(&frozen).and_then(|()| previous.retire(&data_dir).map_err(failed));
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
        let view = Arc::new(Mutex::new(View::new(&self.data_dir)?));
        self.views.push(Arc::downgrade(&view));
        Ok(view)
    }

    /// Gives each view the rows that the batch is about to change.
    fn save_rows_for_views(&mut self, batch: &Batch) {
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
        // If the previous journal is still there, its checkpoint failed. It is then the only copy of
        // those commits, and must not be removed.
        if journal::has_previous(&self.data_dir) {
            return Err(failed("a checkpoint did not finish"));
        }
        self.runs.apply(&self.fresh)?;
        Journal::start(&self.data_dir).map_err(failed)?;
        if let Some(runs) = Arc::into_inner(self.runs)
            && runs.sled.close().is_ok()
        {
            seal::seal(self.data_dir.path(), &self.watchdog).map_err(failed)?;
        }
        self.data_dir.finish_import().map_err(failed)
    }

    pub fn discard(mut self) -> Result<()> {
        // Whether it succeeds no longer matters.
        let _ = self.finish_checkpoint();
        drop(self.runs);
        self.data_dir.undo_import().map_err(failed)
    }
}

fn mark_format(format: &mut Option<u8>, data_dir: &DataDir) -> Result<()> {
    if *format != Some(VERSION) {
        seal::mark_format(data_dir.path()).map_err(failed)?;
        *format = Some(VERSION);
    }
    Ok(())
}
