//! What a turn's tools can ask of the executor that runs the turn.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::future::BoxFuture;
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

use crate::{
    domain::{Error, Result, Task},
    machine::message::attempt::CheckEnd,
};

/// How long [`TurnScope::lend_slot_if_slow`] keeps the slot.
const SLOW: Duration = Duration::from_secs(2);

pub(crate) trait TurnControl: Send + Sync {
    /// One of the turn's calls has begun to wait, so another turn may have its slot.
    fn lend_slot(&self);

    /// That wait is over. This never waits for a free slot: a parent that queued behind other turns
    /// could outlast its agent's patience with the call.
    fn retake_slot(&self);

    /// Reports the progress that is buffered, so that it comes before whatever the turn does next.
    fn flush_progress(&self);

    /// Checks the work on a task. None if the turn is cancelled first.
    fn check_task(&self, task: Task, result: String) -> BoxFuture<'_, Option<CheckEnd>>;
}

/// What a turn's tools share with its attempt.
#[derive(Clone)]
pub(crate) struct TurnScope {
    turn: Arc<dyn TurnControl>,
    /// Its calls that have not been answered. It is closed when the provider has returned.
    calls: TaskTracker,
}

impl TurnScope {
    pub fn new(turn: Arc<dyn TurnControl>) -> Self {
        Self { turn, calls: TaskTracker::new() }
    }

    /// Keeps the turn from ending until the token is dropped.
    pub fn begin_call(&self) -> Result<TaskTrackerToken> {
        // The token comes first. Otherwise the turn could end between the check and the token.
        let token = self.calls.token();
        if self.calls.is_closed() { Err(Error::TurnOver) } else { Ok(token) }
    }

    /// Refuses new calls, and waits for those that have begun.
    pub async fn end_calls(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    pub fn flush_progress(&self) {
        self.turn.flush_progress();
    }

    pub async fn check_task(&self, task: Task, result: String) -> Result<CheckEnd> {
        self.turn.check_task(task, result).await.ok_or(Error::TurnOver)
    }

    /// Lets another turn have the slot until the guard is dropped.
    pub fn lend_slot(&self) -> LentSlot<'_> {
        self.turn.lend_slot();
        LentSlot(&*self.turn)
    }

    /// For work that is mostly quick, but can queue behind another's.
    pub async fn lend_slot_if_slow<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = tokio::time::timeout(SLOW, &mut work).await {
            return done;
        }
        let _lent = self.lend_slot();
        work.await
    }
}

pub(crate) struct LentSlot<'a>(&'a dyn TurnControl);

impl Drop for LentSlot<'_> {
    fn drop(&mut self) {
        self.0.retake_slot();
    }
}
