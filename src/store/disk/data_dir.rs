//! The data directory, and the lock that keeps it to one runtime.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use super::seal::{FORMAT, SEAL};
use crate::{
    domain::{Error, Result},
    store::{Purpose, already_a_store},
    support::create_private,
};

const LOCK_PATIENCE: Duration = Duration::from_secs(2);
const LOCK: &str = "lock";
const STORE: &str = "store";
/// This file is there from before an import writes anything until all of it is on disk and sound.
/// Finding it allows us to delete the store, so its name is one that no user's file would have.
const IMPORTING: &str = "teamwake-import-unfinished";

pub(super) struct DataDir {
    path: PathBuf,
    /// Whether the directory was made for this store.
    is_new: bool,
    store: File,
    lock: File,
}

impl DataDir {
    /// Creates the directory if need be, and locks it.
    pub fn claim(dir: &Path, purpose: Purpose) -> Result<Self> {
        let at = |error| cannot_open(dir, error);
        if !cfg!(unix) {
            return Err(at(io::Error::other("a store on disk needs Linux or another Unix")));
        }
        if purpose == Purpose::Inspect && !dir.join(STORE).is_dir() {
            return Err(Error::Storage(format!("there is no store in {}", dir.display())));
        }
        // Files are opened long after this, when the process may be in another directory.
        let dir = &std::path::absolute(dir).map_err(at)?;
        let is_new = !dir.exists();
        create_private(dir).map_err(at)?;
        if is_new {
            // It may lie in a checkout, and holds nothing that belongs in a commit.
            fs::write(dir.join(".gitignore"), "*\n").map_err(at)?;
        }
        let lock = lock(dir)?;
        match (purpose, dir.join(IMPORTING).exists()) {
            (Purpose::Import, true) => remove_store(dir).map_err(at)?,
            (Purpose::Import, false) if has_store(dir) => return Err(already_a_store()),
            (Purpose::Import, false) => {
                File::create(dir.join(IMPORTING)).map_err(at)?;
                sync_dir(dir).map_err(at)?;
            }
            (Purpose::Run | Purpose::Inspect, true) => {
                return Err(Error::Storage(format!(
                    "the import into {} was cut short; import the backup again",
                    dir.display()
                )));
            }
            (Purpose::Run | Purpose::Inspect, false) => {}
        }
        create_private(&dir.join(STORE)).map_err(at)?;
        let store = File::open(dir.join(STORE)).map_err(at)?;
        Ok(Self { path: dir.into(), is_new, store, lock })
    }

    pub fn finish_import(&self) -> io::Result<()> {
        remove_synced(&self.path, IMPORTING)
    }

    /// Removes what an import has made. Anything else in the directory stays.
    pub fn undo_import(&self) -> io::Result<()> {
        remove_store(&self.path)?;
        remove_synced(&self.path, IMPORTING)?;
        remove_synced(&self.path, LOCK)?;
        if self.is_new {
            remove_synced(&self.path, ".gitignore")?;
            fs::remove_dir(&self.path)?;
        }
        Ok(())
    }

    /// Writes our pid into the lock, for the error of whoever is locked out. A failure is ignored.
    pub fn write_pid(&self) {
        let _ = self.lock.set_len(0).and_then(|()| write!(&self.lock, "{}", std::process::id()));
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The directory of sled's files and the journal.
    pub fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    /// Puts that directory's names on disk.
    pub fn sync_store(&self) -> io::Result<()> {
        self.store.sync_all()
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        cannot_open(&self.path, cause)
    }

    pub fn damaged(&self, cause: &str) -> Error {
        Error::Storage(format!("the store in {} is damaged: {cause}", self.path.display()))
    }
}

fn lock(dir: &Path) -> Result<File> {
    let at = |error| cannot_open(dir, error);
    let lock = File::options().create(true).append(true).open(dir.join(LOCK)).map_err(at)?;
    match retry_while_locked(|| lock.try_lock(), |error| matches!(error, TryLockError::WouldBlock))
    {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(error)) => Err(at(error)),
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(dir.join(LOCK)).ok().and_then(|pid| pid.parse().ok());
            Err(Error::StoreLocked { store: dir.display().to_string(), pid })
        }
    }
}

/// Whether there is any file that a failed import would remove.
fn has_store(dir: &Path) -> bool {
    let has_files = fs::read_dir(dir.join(STORE)).is_ok_and(|mut files| files.next().is_some());
    has_files || dir.join(FORMAT).exists() || dir.join(SEAL).exists()
}

fn remove_store(dir: &Path) -> io::Result<()> {
    if dir.join(STORE).exists() {
        fs::remove_dir_all(dir.join(STORE))?;
    }
    remove_synced(dir, FORMAT)?;
    remove_synced(dir, SEAL)
}

fn cannot_open(dir: &Path, cause: io::Error) -> Error {
    Error::Storage(format!("cannot open {}: {cause}", dir.display()))
}

/// Puts a directory's names on disk.
pub(super) fn sync_dir(dir: &Path) -> io::Result<()> {
    File::open(dir)?.sync_all()
}

/// Returns once the file, if there is one, is gone from the disk too.
pub(super) fn remove_synced(dir: &Path, name: &str) -> io::Result<()> {
    match fs::remove_file(dir.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(()) => sync_dir(dir),
    }
}

/// Repeats an attempt for as long as a lock that is about to be released may stand in its way.
pub(super) fn retry_while_locked<T, E>(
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
