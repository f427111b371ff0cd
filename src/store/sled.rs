//! The sled back end. sled 0.34.7 loses or leaks data when used as its docs suggest; the six
//! guards against that are numbered here.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures::{FutureExt, future::BoxFuture};

use super::{
    backend::{Backend, Batch, Bytes, Range, Rows},
    format::damaged,
    seal,
};
use crate::domain::{Error, Result};

/// Guard 2: sled moves a leaf of about 16 values to a file in `blobs/` once it passes about
/// 128 KiB, and never syncs those files. So no value is longer than this.
const PIECE: usize = 4096;
/// The first byte of a value that is stored whole.
const WHOLE: u8 = 0;
/// The first byte of a value that only counts its pieces.
const SPLIT: u8 = 1;
/// The pieces' keys start with this, which is above every table's letter.
const PIECES: u8 = b'~';
/// Guard 4: from this many keys, a batch makes sled's memory grow without end.
const LEAKY_BATCH: usize = 1000;
/// Guard 6: the lock of a database that was just dropped may linger for a moment.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Sled(Arc<Files>);

/// The fields drop in this order, so the lock outlives the database.
struct Files {
    db: sled::Db,
    /// Our own handle to sled's log.
    log: File,
    _lock: File,
    dir: PathBuf,
    /// Whether the directory says that it holds data.
    marked: AtomicBool,
}

impl Sled {
    pub async fn open(dir: PathBuf, create: bool) -> Result<Self> {
        if !create && !dir.join("store").is_dir() {
            return Err(Error::Storage(format!("there is no store in {}", dir.display())));
        }
        blocking(move || Files::open(&dir)).await.map(|files| Self(files.into()))
    }
}

// Guard 5: `flush_async` hangs under concurrent callers. Only the writer calls this, it makes one
// call at a time, and each runs off the async workers.
impl Backend for Sled {
    fn commit(&mut self, batches: Vec<Batch>) -> BoxFuture<'_, Result<()>> {
        let files = self.0.clone();
        blocking(move || {
            batches.into_iter().try_for_each(|batch| files.apply(batch))?;
            files.sync()?;
            if !files.marked.swap(true, Ordering::Relaxed) {
                seal::mark_format(&files.dir).map_err(failed)?;
            }
            Ok(())
        })
        .boxed()
    }

    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let files = self.0.clone();
        blocking(move || ranges.iter().map(|range| files.scan(range)).collect()).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        tokio::task::spawn_blocking(move || Arc::into_inner(self.0).map(Files::close))
            .map(drop)
            .boxed()
    }
}

impl Files {
    fn open(dir: &Path) -> Result<Self> {
        let at =
            |error: io::Error| Error::Storage(format!("cannot open {}: {error}", dir.display()));
        let store = dir.join("store");
        let is_new = !dir.exists();
        create_private(&store).map_err(at)?;
        if is_new {
            // It may lie in a checkout, and holds nothing that belongs in a commit.
            fs::write(dir.join(".gitignore"), "*\n").map_err(at)?;
        }
        let lock = File::options().create(true).append(true).open(dir.join("lock")).map_err(at)?;
        patiently(|| lock.try_lock(), |error| matches!(error, TryLockError::WouldBlock)).map_err(
            |error| match error {
                TryLockError::WouldBlock => {
                    let pid =
                        fs::read_to_string(dir.join("lock")).ok().and_then(|pid| pid.parse().ok());
                    Error::StoreLocked { store: dir.display().to_string(), pid }
                }
                TryLockError::Error(error) => at(error),
            },
        )?;

        let marked = seal::verify(dir)?;
        seal::unseal(dir).map_err(at)?;

        // Only a courtesy to whoever is locked out, and a full disk must not prevent reading.
        let _ = lock.set_len(0).and_then(|()| write!(&lock, "{}", std::process::id()));

        // Guard 3: a kill during an open leaves this file, and every later open fails on it.
        for path in files_in(&store).map_err(at)? {
            if path.extension().is_some_and(|extension| extension == "generating") {
                fs::remove_file(path).map_err(at)?;
            }
        }

        // The default background flusher stays on, because it also collects garbage.
        let config = sled::Config::new().path(&store).cache_capacity(64 << 20);
        let is_locked = |error: &sled::Error| error.to_string().contains("could not acquire lock");
        let db = patiently(|| config.open(), is_locked).map_err(failed)?;
        if marked && db.first().map_err(failed)?.is_none() {
            return Err(Error::Storage(format!(
                "the store in {} is damaged: nothing in it can be read",
                dir.display()
            )));
        }
        let files = Self {
            db,
            log: File::open(store.join("db")).map_err(at)?,
            _lock: lock,
            dir: dir.into(),
            marked: marked.into(),
        };

        // Guard 1: sled does not sync what it creates, nor the directories that name it.
        files.sync()?;
        let parent = dir.parent().filter(|parent| !parent.as_os_str().is_empty());
        for path in files_in(&store).map_err(at)? {
            // sled may just have replaced an old snapshot.
            File::open(path).map_or(Ok(()), |file| file.sync_all()).map_err(at)?;
        }
        if cfg!(unix) {
            File::open(&store).and_then(|store| store.sync_all()).map_err(at)?;
            File::open(dir).and_then(|dir| dir.sync_all()).map_err(at)?;
            // The parent need not be readable, and then it was not this call that changed it.
            let _ =
                File::open(parent.unwrap_or(Path::new("."))).and_then(|parent| parent.sync_all());
        }
        Ok(files)
    }

    /// Without a seal the next open is like one after a crash, so a failure here costs little.
    fn close(self) {
        let Self { db, log, dir, _lock: lock, .. } = self;
        drop(db);
        // sled's own threads may write for as long as they hold its lock.
        if patiently(|| log.try_lock(), |_| true).is_ok() && log.sync_all().is_ok() {
            let _ = seal::seal(&dir);
        }
        drop((log, lock));
    }

    /// Guard 1: `flush` only starts the write-back, which a power cut does not wait for.
    fn sync(&self) -> Result<()> {
        self.db.flush().map_err(failed)?;
        self.log.sync_data().map_err(failed)
    }

    fn apply(&self, batch: Batch) -> Result<()> {
        let mut changes = Batch::with_capacity(batch.len());
        for (key, value) in batch {
            let old = self.db.get(&key).map_err(failed)?;
            let old_pieces = old.map_or(Ok(0), |head| count_pieces(&key, &head))?;
            let mut pieces = 0;
            let head = value.map(|value| {
                if value.len() < PIECE {
                    return [&[WHOLE], &value[..]].concat();
                }
                for piece in value.chunks(PIECE) {
                    changes.push((piece_key(&key, pieces), Some(piece.to_vec())));
                    pieces += 1;
                }
                [&[SPLIT], &pieces.to_be_bytes()[..]].concat()
            });
            changes.extend((pieces..old_pieces).map(|stale| (piece_key(&key, stale), None)));
            changes.push((key, head));
        }

        let mut batch = sled::Batch::default();
        for (key, value) in &changes {
            match value {
                Some(value) => batch.insert(&key[..], &value[..]),
                None => batch.remove(&key[..]),
            }
        }
        self.db.apply_batch(batch).map_err(failed)?;
        if changes.len() >= LEAKY_BATCH {
            // Guard 4: one commit can be this large and must stay atomic. Reading each key back
            // lets sled free what the batch pinned.
            changes.iter().try_for_each(|(key, _)| self.db.get(key).map(drop)).map_err(failed)?;
        }
        Ok(())
    }

    fn scan(&self, range: &Range) -> Result<Rows> {
        if range.first == range.last {
            let head = self.db.get(&range.first).map_err(failed)?;
            return head.iter().map(|head| self.join(&range.first, head)).collect();
        }
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let mut rows = self.db.range(&range.first[..]..=&range.last[..]);
        std::iter::from_fn(|| if range.backwards { rows.next_back() } else { rows.next() })
            .take(range.limit)
            .map(|row| row.map_err(failed).and_then(|(key, head)| self.join(&key, &head)))
            .collect()
    }

    fn join(&self, key: &[u8], head: &[u8]) -> Result<(Bytes, Bytes)> {
        let pieces = count_pieces(key, head)?;
        let mut value = if pieces == 0 { head[1..].to_vec() } else { Vec::new() };
        for index in 0..pieces {
            let piece = self.db.get(piece_key(key, index)).map_err(failed)?;
            value.extend(&*piece.ok_or_else(|| damaged(key, "a piece is missing"))?);
        }
        Ok((key.to_vec(), value))
    }
}

fn count_pieces(key: &[u8], head: &[u8]) -> Result<u32> {
    match *head {
        [WHOLE, ..] => Ok(0),
        [SPLIT, a, b, c, d] => Ok(u32::from_be_bytes([a, b, c, d])),
        _ => Err(damaged(key, "it was not written by teamwake")),
    }
}

fn piece_key(key: &[u8], index: u32) -> Bytes {
    [&[PIECES], key, &index.to_be_bytes()].concat()
}

/// The store holds whole conversations, so only its owner may enter it.
fn create_private(dir: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect();
    Ok(paths?.into_iter().filter(|path| path.is_file()).collect())
}

fn patiently<T, E>(
    mut attempt: impl FnMut() -> Result<T, E>,
    is_locked: impl Fn(&E) -> bool,
) -> Result<T, E> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_locked(&error) && started.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

/// Runs sled off the async workers. If it panics, that is a storage failure like any other.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(failed)?
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Storage(cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shorter_value_leaves_no_piece_of_the_longer_one() {
        let dir = tempfile::tempdir().unwrap();
        let files = Files::open(dir.path()).unwrap();
        for (length, keys) in [(5 * PIECE + 1, 7), (2 * PIECE, 3), (PIECE - 1, 1), (PIECE, 2)] {
            let value: Bytes = (0..length).map(|at| (at % 251) as u8).collect();
            files.apply(vec![(b"k".to_vec(), Some(value.clone()))]).unwrap();
            assert_eq!(files.scan(&Range::one(b"k".to_vec())).unwrap(), [(b"k".to_vec(), value)]);
            assert_eq!(files.db.len(), keys);
        }
        files.apply(vec![(b"k".to_vec(), None)]).unwrap();
        assert_eq!(files.db.len(), 0);
    }
}
