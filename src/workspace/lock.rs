//! One teamwake process at a time changes a repository. Two that merged into one checkout at once
//! could put each other's bytes in the user's files.

use std::{
    fs::{File, TryLockError},
    path::Path,
    time::{Duration, Instant},
};

use super::files::Context;
use crate::domain::{Error, Result};

const FILE: &str = "teamwake.lock";
const TRY_EVERY: Duration = Duration::from_millis(20);

/// Held until it is dropped, or its process ends.
#[derive(Debug)]
pub(crate) struct RepositoryLock(Option<File>);

impl RepositoryLock {
    pub fn take(git_dir: &Path, patience: Duration) -> Result<Self> {
        // There is nothing to guard, and git will say what is wrong.
        if !git_dir.is_dir() {
            return Ok(Self(None));
        }
        let path = git_dir.join(FILE);
        let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(Some(file))),
                Err(TryLockError::WouldBlock) if began.elapsed() < patience => {
                    std::thread::sleep(TRY_EVERY);
                }
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::Git(format!(
                        "another teamwake process has kept {} busy for {patience:?}; a hook may be hanging",
                        git_dir.display()
                    )));
                }
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &path),
            }
        }
    }
}

impl Drop for RepositoryLock {
    /// Closing the file would not do: a child that another thread is starting may have a copy.
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}
