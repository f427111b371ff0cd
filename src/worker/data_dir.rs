//! A worker's own directory.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{
    domain::{Error, Result},
    support::create_private,
};

/// It is locked for as long as this exists.
pub(super) struct DataDir {
    pub path: PathBuf,
    lock: File,
}

pub(super) fn new_name() -> String {
    format!("worker-{:08x}", fastrand::u32(..))
}

impl DataDir {
    pub fn open(dir: &Path) -> Result<Self> {
        let failed = |error| cannot_use(dir, error);
        create_private(dir).map_err(failed)?;
        let path = dir.canonicalize().map_err(failed)?;
        if path.to_str().is_none() {
            return Err(failed(io::Error::other("its path is not valid UTF-8")));
        }
        let lock = File::create(path.join("worker.lock")).map_err(failed)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, lock }),
            Err(TryLockError::WouldBlock) => Err(failed(io::Error::other("another worker has it"))),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    pub fn worktrees(&self) -> PathBuf {
        self.path.join("worktrees")
    }

    /// The first call makes one up.
    pub fn name(&self) -> Result<String> {
        let file = self.path.join("worker-name");
        let read_or_make = || match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (name, mut new) = (new_name(), tempfile::NamedTempFile::new_in(&self.path)?);
                writeln!(new, "{name}")?;
                new.as_file().sync_all()?;
                new.persist(&file)?;
                Ok(name)
            }
            name => Ok(name?.trim_start_matches('\u{feff}').trim().to_owned()),
        };
        read_or_make().map_err(|error| cannot_use(&file, error))
    }
}

impl Drop for DataDir {
    /// Closing the file would not do: a child that another thread is starting may have a copy.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

fn cannot_use(path: &Path, error: io::Error) -> Error {
    Error::Storage(format!("cannot use {}: {error}", path.display()))
}
