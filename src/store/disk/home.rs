//! The data directory, and the lock that keeps it to one runtime.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use crate::domain::{Error, Result};

const LOCK_PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Home {
    dir: PathBuf,
    lock: File,
}

impl Home {
    /// Creates the directory if need be, and locks it.
    pub fn claim(dir: &Path) -> Result<Self> {
        let at = |error| cannot_open(dir, error);
        // Files are opened long after this, when the process may be in another directory.
        let dir = &std::path::absolute(dir).map_err(at)?;
        let is_new = !dir.exists();
        create_private(&dir.join("store")).map_err(at)?;
        if is_new {
            // It may lie in a checkout, and holds nothing that belongs in a commit.
            fs::write(dir.join(".gitignore"), "*\n").map_err(at)?;
        }
        let lock = File::options().create(true).append(true).open(dir.join("lock")).map_err(at)?;
        match patiently(|| lock.try_lock(), |error| matches!(error, TryLockError::WouldBlock)) {
            Ok(()) => Ok(Self { dir: dir.into(), lock }),
            Err(TryLockError::Error(error)) => Err(at(error)),
            Err(TryLockError::WouldBlock) => {
                let pid =
                    fs::read_to_string(dir.join("lock")).ok().and_then(|pid| pid.parse().ok());
                Err(Error::StoreLocked { store: dir.display().to_string(), pid })
            }
        }
    }

    /// Tells whoever is locked out who has the lock. It is only a courtesy, so it cannot fail.
    pub fn sign(&self) {
        let _ = self.lock.set_len(0).and_then(|()| write!(&self.lock, "{}", std::process::id()));
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The directory of sled's files and the journal.
    pub fn store(&self) -> PathBuf {
        self.dir.join("store")
    }

    pub fn failed(&self, cause: io::Error) -> Error {
        cannot_open(&self.dir, cause)
    }

    pub fn damaged(&self, cause: &str) -> Error {
        Error::Storage(format!("the store in {} is damaged: {cause}", self.dir.display()))
    }
}

fn cannot_open(dir: &Path, cause: io::Error) -> Error {
    Error::Storage(format!("cannot open {}: {cause}", dir.display()))
}

/// The store holds whole conversations, so only its owner may enter it.
fn create_private(dir: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Puts a directory's names on disk, where the system has a call for that.
pub(super) fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(dir)?.sync_all() } else { Ok(()) }
}

/// Returns once the file, if there is one, is gone from the disk too.
pub(super) fn remove_synced(dir: &Path, name: &str) -> io::Result<()> {
    match fs::remove_file(dir.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.and_then(|()| sync_dir(dir)),
    }
}

/// Repeats an attempt for as long as a lock that is about to be released may stand in its way.
pub(super) fn patiently<T, E>(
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
