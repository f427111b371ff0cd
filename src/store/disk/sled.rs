//! sled itself. Version 0.34.7 loses data, leaks or hangs when used as its docs suggest; the nine
//! guards against that are numbered here, and in `docs/architecture.md`.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::{Mutex, MutexGuard};

use super::{
    data_dir::{DataDir, retry_while_locked, sync_dir},
    failed,
};
use crate::{
    domain::Result,
    store::{Purpose, backend::Bytes, format::damaged, watchdog::Watchdog},
};

/// Guard 2: sled moves a leaf of about 16 values to a file in `blobs/` once it passes about
/// 128 KiB, and never syncs those files. So no value is longer than this.
pub(super) const VALUE_BYTES: usize = 4096;
const CACHE_BYTES: u64 = 64 << 20;
/// An import writes its rows in order and reads them once, so a cache does little for it.
const IMPORT_CACHE_BYTES: u64 = 16 << 20;
/// The tree that holds [`Access::note`], and its key there.
const NOTE: &str = "note";
/// sled rewrites a page whole at every so many changes.
const CHANGES_PER_REWRITE: u8 = 10;
/// After this many tries in a row that move no page, the garbage counts as collected. sled also
/// tries pages that have moved already, and with 64 here its file still crept up.
const IDLE_TRIES: usize = 512;

/// Guard 8: sled deadlocks for good if all seven threads of its pool, which the whole process
/// shares, are writing its log while a truncation waits behind them. It gives the pool one write for
/// each 512 KiB segment that it fills, and one for each flush. So there must never be seven:
///
/// - One thread of the process uses sled at a time, holding this lock, and flushes before it lets go.
/// - sled's background flusher, whose garbage collection would not wait for the disk, is off.
///   [`Access::collect_garbage`] stands in for it.
/// - No batch is used, as each adds three writes. After each key, sled is asked how much of its log is
///   unwritten, and past [`MOST_UNWRITTEN`] it is flushed.
///
/// One key makes sled rewrite a few pages of at most 128 KiB, however long the row that it is a
/// piece of. So less than 2 MiB is ever unwritten, which is five writes.
static IN_USE: Mutex<()> = Mutex::new(());
const MOST_UNWRITTEN: i64 = 1280 << 10;
/// With this much unwritten, a writer flushes at its next [pause](Access::pause) and lets others in.
const PAUSE_BYTES: i64 = 768 << 10;

pub(super) struct Sled {
    db: sled::Db,
    note: sled::Tree,
    /// Our own handle to sled's log.
    log: File,
    watchdog: Arc<Watchdog>,
}

/// The only way to read or write. Nobody else in the process uses sled until it is dropped.
pub(super) struct Access<'a> {
    sled: &'a Sled,
    in_use: MutexGuard<'static, ()>,
}

impl Sled {
    pub fn open(data_dir: &DataDir, purpose: Purpose, watchdog: Arc<Watchdog>) -> Result<Self> {
        let store = data_dir.store();
        let at = |error| data_dir.failed(error);
        let log = File::options().create(true).append(true).open(store.join("db")).map_err(at)?;
        let is_new = log.metadata().map_err(at)?.len() == 0;
        // Guard 3: a kill during an open leaves a file half written, and every later open fails on
        // it. That is a snapshot or, before the log has begun, sled's settings. sled writes both anew.
        for path in files_in(&store).map_err(at)? {
            let is_draft = path.extension().is_some_and(|extension| extension == "generating");
            if is_draft || is_new && path.ends_with("conf") {
                fs::remove_file(path).map_err(at)?;
            }
        }

        #[cfg(target_os = "linux")]
        make_synchronous(&log);
        let cache = if purpose == Purpose::Import { IMPORT_CACHE_BYTES } else { CACHE_BYTES };
        let config = sled::Config::new().path(&store).cache_capacity(cache).flush_every_ms(None);
        // Guard 6: the lock of a database that was just dropped may linger for a moment.
        let db = retry_while_locked(|| config.open(), says_locked).map_err(failed)?;
        let in_use = IN_USE.lock();
        let sled = Self { note: db.open_tree(NOTE).map_err(failed)?, db, log, watchdog };

        // Guard 1: sled does not sync what it creates, nor the directories that name it.
        Access { sled: &sled, in_use }.sync()?;
        for path in files_in(&store).map_err(at)? {
            // A file may be gone by now, if sled has just replaced an old snapshot.
            if let Ok(file) = File::open(path) {
                file.sync_all().map_err(at)?;
            }
        }
        sync_dir(&store).map_err(at)?;
        sync_dir(data_dir.path()).map_err(at)?;
        if let Some(parent) = data_dir.path().parent() {
            // This fails if we may not read the parent. Then we did not create our directory in it.
            let _ = sync_dir(parent);
        }
        Ok(sled)
    }

    /// Returns once sled's file is on disk and will not change.
    pub fn close(self) -> io::Result<()> {
        let Self { db, note, log, .. } = self;
        drop(db);
        drop(note);
        // sled's own threads may write for as long as they hold its lock.
        retry_while_locked(|| log.try_lock(), |_| true)?;
        log.sync_all()
    }

    pub fn access(&self) -> Access<'_> {
        Access { sled: self, in_use: IN_USE.lock() }
    }
}

impl Access<'_> {
    /// Guard 1: `flush` only starts the write-back, which a power cut does not wait for.
    pub fn sync(&self) -> Result<()> {
        self.flush()?;
        self.sled.log.sync_data().map_err(failed)
    }

    /// Guard 5: `flush_async` hangs under concurrent callers. This blocks, and has one at a time.
    /// It costs next to nothing if all is written.
    fn flush(&self) -> Result<()> {
        self.sled.db.flush().map_err(failed)?;
        self.sled.watchdog.note_progress();
        Ok(())
    }

    /// How many bytes sled has ever put in its log. It has no call for that, so this reserves room
    /// at the end, which gives the offset, and aborts. sled skips aborted room.
    pub fn logged(&self) -> Result<i64> {
        let log = &self.sled.db.context.pagecache.log;
        let room = log.reserve(sled::LogKind::Link, sled::PageId::MAX - 1, &(), &sled::pin());
        let (end, _) = room.and_then(|room| room.abort()).map_err(failed)?;
        Ok(end)
    }

    /// How many bytes of the log wait to be written.
    fn unwritten(&self) -> Result<i64> {
        Ok(self.logged()? - self.sled.db.context.pagecache.log.stable_offset())
    }

    fn wait_for_disk(&self) -> Result<()> {
        if self.unwritten()? > MOST_UNWRITTEN { self.flush() } else { Ok(()) }
    }

    /// Lets others use sled, if enough has been written since they last could.
    pub fn pause(&mut self) -> Result<()> {
        if self.unwritten()? > PAUSE_BYTES {
            self.flush()?;
            MutexGuard::bump(&mut self.in_use);
        }
        Ok(())
    }

    /// Sets a key, or deletes it. After a crash sled has all writes up to some point, and no later.
    ///
    /// Guard 4: a batch of thousands of keys would make sled's memory grow without end.
    pub fn put(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        match value {
            // sled writes each byte about four times, as leaves split and segments are cleaned.
            Some(value) => self.sled.db.insert(key, lz4_flex::compress(value)),
            None => self.sled.db.remove(key),
        }
        .map_err(failed)?;
        self.wait_for_disk()
    }

    /// Moves pages out of segments that are half garbage, so that those can be used again.
    ///
    /// Guard 9: without its flusher, sled moves one page for each that it rewrites. That is too few,
    /// and mixes rows that stay with rows that go, so its file would grow without end. No call asks
    /// for more, so this keeps changing a tiny page.
    ///
    /// It stops after `most_bytes`, since sled moves pages for ever once its file has halved.
    pub fn collect_garbage(&mut self, most_bytes: i64) -> Result<()> {
        let limit = self.logged()? + most_bytes;
        let (mut last_cost, mut idle_tries) = (0, 0);
        while idle_tries < IDLE_TRIES
            && let before = self.logged()?
            && before < limit
        {
            // sled skips a write that changes nothing, so each has another value.
            for value in 0..CHANGES_PER_REWRITE {
                self.sled.note.insert([], &[value]).map_err(failed)?;
            }
            // Tries that move no page all log the same.
            let cost = self.logged()? - before;
            idle_tries = if cost == last_cost { idle_tries + 1 } else { 0 };
            last_cost = cost;
            self.pause()?;
        }
        Ok(())
    }

    /// One value that is kept apart from all keys, and is cheap to rewrite.
    pub fn note(&self) -> Result<Option<Bytes>> {
        Ok(self.sled.note.get(NOTE).map_err(failed)?.map(|note| note.to_vec()))
    }

    pub fn set_note(&self, note: &[u8]) -> Result<()> {
        self.sled.note.insert(NOTE, note).map_err(failed)?;
        self.wait_for_disk()
    }

    /// A read can write too, since sled splits and merges pages as it passes them.
    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        let value = self.sled.db.get(key).map_err(failed)?;
        self.flush()?;
        value.map(|value| decompress(key, &value)).transpose()
    }

    /// The keys from `first` to `last`, both included, with their values.
    pub fn between<'a>(
        &'a self,
        first: &[u8],
        last: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(Bytes, Bytes)>> + use<'a> {
        self.sled.db.range(first..=last).map(|row| {
            let (key, value) = unpack(row)?;
            // Guard 4: sled's cache evicts only after some 16,000 uses of pages, and a scan uses each
            // page about once. Without this extra read of each key, it would keep hundreds of MiB.
            self.sled.db.contains_key(&key).map_err(failed)?;
            self.flush()?;
            Ok((key, value))
        })
    }

    /// The first row of [`between`](Self::between). It does not flush, so it is only for a writer.
    pub fn first_between(&self, first: &[u8], last: &[u8]) -> Result<Option<(Bytes, Bytes)>> {
        self.sled.db.range(first..=last).next().map(unpack).transpose()
    }
}

impl Drop for Access<'_> {
    /// sled remembers a failure, and returns it from the next call.
    fn drop(&mut self) {
        let _ = self.flush();
    }
}

/// This reads sled's wording, because sled reports a held lock as `io::ErrorKind::Other`. Its version
/// is pinned, so the wording cannot change.
fn says_locked(error: &sled::Error) -> bool {
    matches!(error, sled::Error::Io(error) if error.to_string().contains("could not acquire lock"))
}

fn unpack(row: sled::Result<(sled::IVec, sled::IVec)>) -> Result<(Bytes, Bytes)> {
    let (key, value) = row.map_err(failed)?;
    Ok((key.to_vec(), decompress(&key, &value)?))
}

/// Guard 7: on Linux, sled overwrites an old segment once its successor is written but not synced,
/// so a power cut can take both, and with them data that was safe long before. No sync of ours can
/// get in between. The attribute that `chattr +S` sets makes each of sled's writes a sync.
#[cfg(target_os = "linux")]
fn make_synchronous(file: &File) {
    use rustix::fs::{IFlags, fstatfs, ioctl_getflags, ioctl_setflags};
    const TMPFS: u32 = 0x0102_1994;

    let set = ioctl_getflags(file).and_then(|flags| ioctl_setflags(file, flags | IFlags::SYNC));
    // Nothing on tmpfs outlasts a power cut anyway.
    if let Err(error) = set
        && !fstatfs(file).is_ok_and(|system| system.f_type as u32 == TMPFS)
    {
        tracing::warn!(%error, "this file system lacks the sync attribute, so a power cut may damage the store unless it is mounted with `sync`");
    }
}

fn decompress(key: &[u8], value: &[u8]) -> Result<Bytes> {
    lz4_flex::decompress(value, VALUE_BYTES).map_err(|error| damaged(key, error))
}

fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect();
    Ok(paths?.into_iter().filter(|path| path.is_file()).collect())
}
