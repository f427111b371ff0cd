//! What a provider stores of its conversation.

use std::{fmt, sync::Arc};

use futures::future::BoxFuture;
use serde::{Serialize, de::DeserializeOwned};

use crate::domain::{Error, Result, Text};

/// Whatever stores a journal. Each entry is JSON.
pub(crate) trait JournalHost: Send + Sync {
    fn read(&self) -> BoxFuture<'_, Result<Vec<Text>>>;
    fn write(&self, entries: Vec<Text>, replaces: bool) -> BoxFuture<'_, Result<()>>;
}

/// A thread's list of entries, in a form of its provider's own. It survives a crash in mid-turn, and
/// is exported and purged with the thread. Only a [full context](super::ProviderError::context_full)
/// clears it.
///
/// ```
/// use teamwake::{provider::Turn, tools::ThreadSpawn};
///
/// async fn plan(turn: Turn) -> teamwake::Result<()> {
///     let done: Vec<String> = turn.journal().read().await?;
///     for step in ["Parse", "Check", "Print"].into_iter().skip(done.len()) {
///         // If a crash comes between these two, the key keeps the spawn from being repeated.
///         turn.tools().keyed(step).call(ThreadSpawn::new(step)).await?;
///         turn.journal().append(&step).await?;
///     }
///     Ok(())
/// }
/// ```
///
/// # Cancel safety
///
/// A write that is dropped happens wholly or not at all, before the turn ends.
#[derive(Clone)]
pub struct Journal(pub(crate) Arc<dyn JournalHost>);

impl Journal {
    /// All entries, oldest first.
    pub async fn read<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let decode = |entry: &Text| {
            serde_json::from_str(entry).map_err(|error| {
                Error::InvalidArgument(format!("an entry of the journal has another form: {error}"))
            })
        };
        self.0.read().await?.iter().map(decode).collect()
    }

    /// Adds an entry. When this returns, that is on disk, and so is all that the turn has
    /// [reported](super::Turn::report). It works until the turn has ended, even if that is cancelled.
    pub async fn append(&self, entry: &impl Serialize) -> Result<()> {
        self.0.write(vec![encode(entry)?], false).await
    }

    /// Like [`append`](Self::append), but puts these entries in the place of all earlier ones.
    pub async fn replace(&self, entries: &[impl Serialize]) -> Result<()> {
        self.0.write(entries.iter().map(encode).collect::<Result<_>>()?, true).await
    }
}

fn encode(entry: &impl Serialize) -> Result<Text> {
    match serde_json::to_string(entry) {
        Ok(json) => Ok(json.into()),
        Err(error) => Err(Error::InvalidArgument(format!("the entry is not JSON: {error}"))),
    }
}

impl fmt::Debug for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Journal").finish_non_exhaustive()
    }
}
