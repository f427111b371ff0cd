//! The handle of a request.

use std::sync::Arc;

use super::calls;
use crate::{
    actors::System,
    domain::{Delivery, ItemId, Outcome, Result},
    machine::message::to_thread::WithdrawRequest,
};

/// A request for work, which ends in exactly one outcome.
#[derive(Debug, Clone)]
pub struct Request {
    id: ItemId,
    system: Arc<System>,
}

impl Request {
    pub(super) fn new(system: &Arc<System>, id: ItemId) -> Self {
        Self { id, system: system.clone() }
    }

    /// Its id, by which [`Runtime::request`](super::Runtime::request) finds it after a restart.
    pub fn id(&self) -> ItemId {
        self.id
    }

    /// Waits for its outcome. This consumes nothing: it is cancel-safe and can be repeated.
    pub async fn outcome(&self) -> Result<Outcome> {
        self.system.outcome(self.id).await
    }

    /// Its outcome, if it has ended.
    pub async fn try_outcome(&self) -> Result<Option<Outcome>> {
        self.system.store.outcome(self.id).await
    }

    /// Ends it as interrupted if no turn has had it yet, and says whether that was so. An
    /// [interrupt](crate::Thread::interrupt) ends only the requests that a turn has had.
    pub async fn withdraw(&self) -> Result<bool> {
        self.system.call(self.id.thread(), WithdrawRequest(self.id)).await
    }

    /// Asks again for a request that failed or was interrupted, as a new request with the same text
    /// and sender. So if the thread's parent made this one, it is the parent that waits for that.
    pub fn retry(&self) -> calls::Retry {
        calls::Retry::new(self.system.clone(), self.id)
    }
}

/// Proof that a team message is in its recipient's inbox, and on disk.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Receipt {
    /// The message's item.
    pub item: ItemId,
    /// Its handle as a request, unless it was quiet.
    pub request: Option<Request>,
    /// How it reaches the recipient, and when that was last active.
    pub delivery: Delivery,
}
