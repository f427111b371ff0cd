//! sled itself. Version 0.34.7 loses or leaks data when used as its docs suggest; the seven guards
//! against that are numbered here.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{
    failed,
    home::{Home, patiently, sync_dir},
};
use crate::{
    domain::Result,
    store::{
        backend::{Batch, Bytes},
        format::damaged,
    },
};

/// Guard 2: sled moves a leaf of about 16 values to a file in `blobs/` once it passes about
/// 128 KiB, and never syncs those files. So no value is longer than this.
pub(super) const VALUE_BYTES: usize = 4096;
/// Guard 4: from this many keys, a batch makes sled's memory grow without end.
const LEAKY_BATCH: usize = 1000;
const CACHE_BYTES: u64 = 64 << 20;

pub(super) struct Sled {
    db: sled::Db,
    /// Our own handle to sled's log.
    log: File,
}

impl Sled {
    pub fn open(home: &Home) -> Result<Self> {
        let (store, at) = (home.store(), |error| home.failed(error));
        // Guard 3: a kill during an open leaves this file, and every later open fails on it.
        for path in files_in(&store).map_err(at)? {
            if path.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(path).map_err(at)?;
            }
        }

        let log = File::options().create(true).append(true).open(store.join("db")).map_err(at)?;
        #[cfg(target_os = "linux")]
        make_synchronous(&log);
        // The default background flusher stays on, because it also collects garbage.
        let config = sled::Config::new().path(&store).cache_capacity(CACHE_BYTES);
        // Guard 6: the lock of a database that was just dropped may linger for a moment.
        let is_locked = |error: &sled::Error| error.to_string().contains("could not acquire lock");
        let db = patiently(|| config.open(), is_locked).map_err(failed)?;
        let sled = Self { db, log };

        // Guard 1: sled does not sync what it creates, nor the directories that name it.
        sled.sync()?;
        for path in files_in(&store).map_err(at)? {
            // sled may just have replaced an old snapshot.
            File::open(path).map_or(Ok(()), |file| file.sync_all()).map_err(at)?;
        }
        sync_dir(&store).and_then(|()| sync_dir(home.dir())).map_err(at)?;
        // The parent need not be readable, and then it was not this call that changed it.
        let _ = home.dir().parent().map(sync_dir);
        Ok(sled)
    }

    /// Returns once sled's file is on disk and will not change.
    pub fn close(self) -> io::Result<()> {
        let Self { db, log } = self;
        drop(db);
        // sled's own threads may write for as long as they hold its lock.
        patiently(|| log.try_lock(), |_| true)?;
        log.sync_all()
    }

    /// Guard 1: `flush` only starts the write-back, which a power cut does not wait for.
    ///
    /// Guard 5: `flush_async` hangs under concurrent callers. This blocks, and one checkpoint at a
    /// time calls it.
    pub fn sync(&self) -> Result<()> {
        self.db.flush().map_err(failed)?;
        self.log.sync_data().map_err(failed)
    }

    /// Applies all of a batch or, after a crash, perhaps none.
    pub fn apply(&self, changes: Batch) -> Result<()> {
        let mut batch = sled::Batch::default();
        for (key, value) in &changes {
            match value {
                // sled writes each byte about four times, as leaves split and segments are cleaned.
                Some(value) => batch.insert(&key[..], lz4_flex::compress(value)),
                None => batch.remove(&key[..]),
            }
        }
        self.db.apply_batch(batch).map_err(failed)?;
        if changes.len() >= LEAKY_BATCH {
            // Guard 4: the pieces of long rows can make it this large. Reading each key back lets
            // sled free what the batch pinned.
            changes.iter().try_for_each(|(key, _)| self.db.get(key).map(drop)).map_err(failed)?;
        }
        Ok(())
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Bytes>> {
        self.db.get(key).map_err(failed)?.map(|value| decompress(key, &value)).transpose()
    }

    /// The keys from `first` to `last`, both included, with their values.
    pub fn between(
        &self,
        first: &[u8],
        last: &[u8],
    ) -> impl DoubleEndedIterator<Item = Result<(Bytes, Bytes)>> + use<> {
        self.db.range(first..=last).map(|row| {
            let (key, value) = row.map_err(failed)?;
            Ok((key.to_vec(), decompress(&key, &value)?))
        })
    }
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
