//! Filling a new store from a backup.

use std::{io::BufRead, time::Duration};

use super::{
    Location, Purpose, Store,
    backend::{Backend, Batch},
    backup::Backup,
    check::problems,
    watchdog::Watchdog,
};
use crate::domain::{Error, Result};

const COMMIT_BYTES: usize = 1 << 20;

impl Store {
    /// The rows are checked once they are in the store, so that they need not fit in memory. Until
    /// then the store does not open, and if they are not sound it is removed.
    pub async fn import(location: Location, timeout: Duration, file: impl BufRead) -> Result<()> {
        let backup = Backup::open(file)?;
        let (mut backend, _) = location.open(Purpose::Import, &Watchdog::new(timeout)).await?;
        if let Err(refusal) = fill(&mut *backend, backup).await {
            if let Err(error) = backend.discard().await {
                tracing::warn!(%error, "what the import had written could not be removed");
            }
            return Err(refusal);
        }
        backend.close().await
    }
}

async fn fill(backend: &mut dyn Backend, mut backup: Backup<impl BufRead>) -> Result<()> {
    let mut batch = Batch::new();
    let mut bytes = 0;
    while let Some((key, value)) = backup.next_row()? {
        if bytes >= COMMIT_BYTES {
            backend.commit(std::mem::take(&mut batch)).await?;
            bytes = 0;
        }
        bytes += key.len() + value.len();
        batch.push((key, Some(value)));
    }
    backend.commit(batch).await?;
    match problems(backend).await?.first() {
        Some(problem) => {
            Err(Error::InvalidArgument(format!("the backup is not a whole store: {problem}")))
        }
        None => Ok(()),
    }
}
