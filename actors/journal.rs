//! A thread's journal, as its provider reaches it.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::{CallGuard, System};
use crate::{
    domain::{Error, Result, Text, ThreadId, TurnId},
    executor::TurnScope,
    machine::message::to_thread::WriteJournal,
    provider::JournalHost,
};

pub(super) struct StoredJournal {
    pub system: Arc<System>,
    pub thread: ThreadId,
    /// The turn that may write.
    pub turn: Option<(TurnId, TurnScope)>,
}

impl JournalHost for StoredJournal {
    fn read(&self) -> BoxFuture<'_, Result<Vec<Text>>> {
        self.system.store.journal(self.thread).boxed()
    }

    fn write(&self, entries: Vec<Text>, replaces: bool) -> BoxFuture<'_, Result<()>> {
        async move {
            let (turn, scope) = self.turn.as_ref().ok_or(Error::TurnOver)?;
            let guard = CallGuard::NOTHING.holding(scope.begin_call()?);
            // A step that is in the journal is not repeated, so its usage must be counted by then.
            scope.flush_progress();
            let call = WriteJournal { turn: *turn, entries, replaces };
            self.system.call_with(self.thread, call, guard).await
        }
        .boxed()
    }
}
