//! The handle of a thread.

use std::sync::Arc;

use futures::stream::BoxStream;
use serde::de::DeserializeOwned;

use super::{
    Raised, RequestInfo, budget,
    calls::{self, Change},
    family, history, listing, transcript, worktrees,
};
use crate::{
    actors::System,
    domain::{
        Address, Budget, Delivery, Error, ItemId, ItemInfo, ItemState, Left, Result, Scope, Sender,
        Spent, Status, ThreadId, ThreadInfo, TurnId, TurnInfo, TurnStatus,
        tools::{Activity, Merged},
    },
    executor::Coordinator,
    machine::message::to_thread::{Cover, GetChildren, SetBudget, SetMode, SetModel, Steer, Stop},
};

/// One agent's conversation: an inbox and at most one running turn. A member is a thread too.
///
/// The handle holds only an id, so it works whether the actor is loaded, unloaded or restarted.
#[derive(Debug, Clone)]
pub struct Thread {
    id: ThreadId,
    system: Arc<System>,
}

impl Thread {
    pub(super) fn new(system: &Arc<System>, id: ThreadId) -> Self {
        Self { id, system: system.clone() }
    }

    pub(super) fn system(&self) -> &Arc<System> {
        &self.system
    }

    /// Its id, by which [`Runtime::thread`](super::Runtime::thread) finds it after a restart.
    pub fn id(&self) -> ThreadId {
        self.id
    }

    /// Its identity and present state.
    pub async fn info(&self) -> Result<ThreadInfo> {
        Ok(listing::thread_info(self.system.store.thread(self.id).await?, &self.system))
    }

    /// What it is doing.
    pub async fn status(&self) -> Result<Status> {
        Ok(self.info().await?.status)
    }

    /// What it has been doing lately.
    pub async fn activity(&self) -> Result<Activity> {
        transcript::activity(&self.system, self.id, None).await
    }

    /// What would be left undone if its work ended now. Unlike an outcome's list, this one follows
    /// later merges and changes to the board.
    pub async fn left(&self) -> Result<Vec<Left>> {
        Ok(self.system.store.thread(self.id).await?.1.loose_ends.left(self.id))
    }

    /// Its children and members, until they and all their descendants have stopped.
    pub async fn children(&self) -> Result<Vec<Thread>> {
        let ids = self.system.call(self.id, GetChildren).await?;
        Ok(ids.into_iter().map(|id| Self::new(&self.system, id)).collect())
    }

    /// Every item that its inbox has admitted, or those newer than `after`, oldest first. Reading
    /// them covers nothing.
    pub fn items(&self, after: Option<ItemId>) -> BoxStream<'static, Result<ItemInfo>> {
        listing::items(&self.system, self.id, None, after)
    }

    /// Its items, or those older than `before`, newest first.
    pub fn latest_items(&self, before: Option<ItemId>) -> BoxStream<'static, Result<ItemInfo>> {
        history::items(&self.system, self.id, before)
    }

    /// Its turns, the running one included, or those older than `before`, newest first.
    pub fn turns(&self, before: Option<TurnId>) -> BoxStream<'static, Result<TurnInfo>> {
        history::turns(&self.system, self.id, before)
    }

    /// What the host and its parent have asked of it and how that ended, or the requests older than
    /// `before`, newest first.
    pub fn requests(&self, before: Option<ItemId>) -> BoxStream<'static, Result<RequestInfo>> {
        history::requests(&self.system, self.id, before)
    }

    /// What its provider has stored in its [journal](crate::provider::Journal), oldest first.
    pub async fn journal<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        self.system.clone().journal(self.id, None).read().await
    }

    /// Asks for work. The text reaches the agent as typed, and lifts a pause of this thread.
    pub fn prompt(&self, text: impl Into<String>) -> calls::Prompt {
        calls::Prompt::new(self.system.clone(), self.id, text.into().into())
    }

    /// Starts a child. The request is the host's, so its outcome does not wake this thread.
    pub fn spawn(&self, prompt: impl Into<String>) -> calls::SpawnChild {
        calls::SpawnChild::new(self.system.clone(), self.id, prompt.into().into())
    }

    /// Starts a team that this thread leads. It can lead one at a time.
    pub fn create_team(&self, name: impl Into<String>) -> calls::CreateTeam {
        calls::CreateTeam::new(self.system.clone(), self.id, name.into())
    }

    /// Interrupts the running turn, and starts no other until [`resume`](Self::resume) or a
    /// prompt. The pause survives a restart. Under [`Scope::Tree`] it also holds threads that are
    /// spawned later.
    pub async fn pause(&self, scope: Scope) -> Result<()> {
        Change::new(&self.system).pause(self, scope).await
    }

    /// A pause that ends no request. The running turn is cancelled at no cost in attempts, and
    /// runs again after [`resume`](Self::resume). The status is [`Status::Paused`].
    pub async fn suspend(&self, scope: Scope) -> Result<()> {
        Change::new(&self.system).suspend(self, scope).await
    }

    /// Lifts a pause or a suspension, and lets a parked thread try again.
    pub async fn resume(&self, scope: Scope) -> Result<()> {
        Change::new(&self.system).resume(self, scope).await
    }

    /// Cancels the running turn and ends the requests that it was working on as interrupted. The
    /// turn's other items ride along with the next one. Under [`Scope::Tree`] so does all that is
    /// pending but the host's own prompts, and nothing that comes of it starts a turn in the tree.
    pub async fn interrupt(&self, scope: Scope) -> Result<()> {
        Change::new(&self.system).interrupt(self, scope).await
    }

    /// Stops it and its descendants for good. A running turn may finish until the shutdown
    /// deadline, and meanwhile the status is [`Status::Stopping`].
    pub async fn stop(&self) -> Result<Status> {
        self.system.call(self.id, Stop { force: false, by: Sender::Host }).await
    }

    /// Like [`stop`](Self::stop), but cancels a running turn now and returns once it has stopped.
    pub async fn force_stop(&self) -> Result<()> {
        self.system.call(self.id, Stop { force: true, by: Sender::Host }).await?;
        Ok(())
    }

    /// Records that `turn` has used the outcome in `item` by some means of the host's own, so that
    /// the outcome needs no wake. `turn` must be this thread's running turn or a completed one.
    ///
    /// Returns the item's state, which names another turn if that one had the item first.
    pub async fn cover(&self, item: ItemId, turn: TurnId) -> Result<ItemState> {
        let store = &self.system.store;
        if item.thread() != self.id {
            return Err(Error::NotRecipient(item));
        } else if turn.thread() != self.id {
            return Err(Error::InvalidArgument(format!("{turn} is not a turn of {}", self.id)));
        } else if store.item_record(item).await?.item.outcome.is_none() {
            return Err(Error::InvalidArgument(format!("{item} is not an outcome")));
        }
        let cover = |completed| self.system.call(self.id, Cover { item, turn, completed });
        match cover(false).await {
            Err(Error::TurnOver) => match store.turn(turn).await?.end {
                Some(end) if end.status == TurnStatus::Completed => cover(true).await?,
                Some(_) | None => return Err(Error::TurnOver),
            },
            covered => covered?,
        }
        Ok(store.item_record(item).await?.state)
    }

    /// Offers a pending item, such as a prompt, to the running turn, along with whatever its
    /// sender sent before it. If no turn runs or its provider cannot take them, they stay queued.
    pub async fn steer(&self, item: ItemId) -> Result<Delivery> {
        if item.thread() != self.id {
            return Err(Error::NotRecipient(item));
        }
        self.system.store.item_record(item).await?;
        self.system.call(self.id, Steer(item)).await
    }

    /// Does for a member what [`Team::merge`](super::Team::merge) does, even if a later member has
    /// taken its name.
    pub async fn merge(&self) -> Result<Merged> {
        if self.system.settings.read_only {
            return Err(Error::ReadOnly);
        }
        let merging = worktrees::merge(self.system.clone(), self.id);
        worktrees::run_to_end(&self.system, None, merging).await
    }

    /// What it and its descendants have used. For a root, this is what counts against the budget.
    pub async fn spent(&self) -> Result<Spent> {
        match self.system.store.thread(self.id).await? {
            (profile, record) if profile.parent.is_none() => Ok(record.root.spent),
            thread => family::spent(&self.system, vec![thread]).await,
        }
    }

    /// Replaces the budget of the tree whose root this is. Work that has parked stays so; see
    /// [`raise_budget`](Self::raise_budget).
    pub async fn set_budget(&self, budget: Budget) -> Result<()> {
        self.system.call(self.id, SetBudget(budget)).await
    }

    /// Replaces the budget, and resumes the threads that ran out of it. Those that are paused, or
    /// parked after failures, stay so.
    ///
    /// # Cancel safety
    ///
    /// If it is dropped, some may still be parked. Call it again.
    pub async fn raise_budget(&self, budget: Budget) -> Result<Raised> {
        budget::raise(&self.system, self, budget).await
    }

    /// Deletes the tree whose root this is, with its teams. Every thread in it must have stopped.
    pub fn purge(&self) -> calls::Purge {
        calls::Purge::new(self.system.clone(), Address::Thread(self.id))
    }

    /// Sets the model from the next turn on. None means the provider's default.
    pub async fn set_model(&self, model: Option<&str>) -> Result<()> {
        self.system.call(self.id, SetModel(model.map(Into::into))).await
    }

    /// Sets the mode from the next turn on. None means the provider's default.
    pub async fn set_mode(&self, mode: Option<&str>) -> Result<()> {
        self.system.call(self.id, SetMode(mode.map(Into::into))).await
    }
}
