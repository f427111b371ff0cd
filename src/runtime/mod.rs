//! The host's side: the runtime, its handles, and the tools that are bound to each turn.

mod agents;
mod budget;
mod builder;
pub mod calls;
mod change;
mod diff;
mod external;
mod family;
mod history;
mod listing;
mod metrics;
mod purging;
mod request;
mod sending;
mod team;
mod tenant;
mod thread;
mod tools;
mod transcript;
mod waiting;
mod weak;
mod workers;
mod worktrees;

use std::{fmt, sync::Arc, time::Duration};

pub use budget::Raised;
pub use builder::Builder;
pub use external::{External, ExternalAnswer, News};
pub use family::Purged;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
pub use history::RequestInfo;
pub use request::{Receipt, Request};
pub use team::Team;
pub use tenant::Tenant;
pub use thread::Thread;
pub use weak::WeakRuntime;

use crate::{
    actors::System,
    domain::{
        Error, Event, ItemId, ItemInfo, Result, TeamId, TeamInfo, ThreadId, ThreadInfo, TurnId,
        TurnInfo,
    },
};

/// A running teamwake: its store, its actors and its providers.
///
/// Clones share it. End it with [`shutdown`](Self::shutdown). Dropping the last clone instead is
/// as safe as a crash: running turns are cut off, sessions are closed and no task is left behind.
/// Handles do not keep it alive.
#[derive(Clone)]
pub struct Runtime {
    owner: Arc<Owner>,
}

struct Owner(Arc<System>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.store.halt.trigger(Error::Closed);
    }
}

impl Runtime {
    /// Begins to configure a runtime.
    pub fn builder() -> Builder {
        Builder::default()
    }

    fn system(&self) -> &Arc<System> {
        &self.owner.0
    }

    /// Lets turns start, after [`Builder::hold_turns`].
    pub fn allow_turns(&self) {
        self.system().allow_turns();
    }

    /// Creates a thread with no parent, run by the agent of this name. It idles until prompted.
    pub fn create_thread(&self, agent: impl Into<String>) -> calls::CreateThread {
        calls::CreateThread::new(self.system().clone(), agent.into())
    }

    /// The handle of a thread or a member.
    pub async fn thread(&self, id: ThreadId) -> Result<Thread> {
        self.system().store.thread(id).await?;
        Ok(Thread::new(self.system(), id))
    }

    /// The handle of a team, even an archived one.
    pub async fn team(&self, id: TeamId) -> Result<Team> {
        let lead = self.system().store.team(id).await?.lead;
        Ok(Team::new(self.system(), id, lead))
    }

    /// The handle of a request, whoever made it.
    pub async fn request(&self, id: ItemId) -> Result<Request> {
        match self.system().store.item_record(id).await?.item.kind {
            kind if kind.is_request() => Ok(Request::new(self.system(), id)),
            kind => Err(Error::InvalidArgument(format!("{id} is a {kind} item, not a request"))),
        }
    }

    /// An item and what has become of it.
    pub async fn item(&self, id: ItemId) -> Result<ItemInfo> {
        self.system().store.item(id).await
    }

    /// A turn: what started it, and how it ended.
    pub async fn turn(&self, id: TurnId) -> Result<TurnInfo> {
        self.system().store.turn(id).await
    }

    /// Every thread, or those newer than `after`, oldest first. It reads a page at a time and loads no actor.
    pub fn threads(&self, after: Option<ThreadId>) -> BoxStream<'static, Result<ThreadInfo>> {
        listing::threads(self.system(), after)
    }

    /// Every team, or those newer than `after`, oldest first, archived ones included.
    pub fn teams(&self, after: Option<TeamId>) -> BoxStream<'static, Result<TeamInfo>> {
        listing::teams(self.system(), after)
    }

    /// The events after number `after`, without gaps: first the stored ones, then each as it
    /// reaches the disk. Pass 0 for all that have not expired, or [`last_event`](Self::last_event) for new ones only.
    ///
    /// A slow reader loses nothing and slows nobody. The stream ends after a shutdown or an error.
    pub fn events(&self, after: u64) -> BoxStream<'static, Result<Event>> {
        listing::events(self.system(), after)
    }

    /// The number of the latest event, or 0 if there is none.
    pub fn last_event(&self) -> u64 {
        *self.system().store.last_event().borrow()
    }

    /// The whole store at one moment, as JSON Lines, for [`Builder::import`]. It is built in memory;
    /// for a large store use [`export_stream`](Self::export_stream).
    pub async fn export(&self) -> Result<Vec<u8>> {
        self.export_stream().await?.try_concat().await
    }

    /// The same in parts of about 1 MiB, each of whole lines. Commits go on while it is read, and
    /// none of them shows in it. If it ends with an error, the backup is not whole.
    pub async fn export_stream(&self) -> Result<BoxStream<'static, Result<Vec<u8>>>> {
        Ok(self.system().store.export().await?.boxed())
    }

    /// Verifies the store's invariants at one moment, and returns what is wrong. It reads the whole
    /// store, a page at a time, while commits go on.
    pub async fn check(&self) -> Result<Vec<String>> {
        self.system().store.check().await
    }

    /// Returns once the store has caught up with all calls so far, and fails if the runtime has
    /// [ended](Self::halted) or is shutting down. If the disk hangs, this waits for the halt.
    pub async fn health(&self) -> Result<()> {
        self.system().store.halt.check()?;
        if self.system().is_shutting_down() {
            return Err(Error::Closed);
        }
        self.system().store.sync().await
    }

    /// Waits until the runtime has ended, and says why: [`Error::Storage`] if a commit failed or
    /// the store [stopped answering](Builder::store_timeout), or [`Error::Closed`] after a shutdown.
    ///
    /// After a failure no call succeeds and no turn starts. Fix the cause and start a new runtime on
    /// the same directory. A store that hangs keeps its lock, so that one may need a new process.
    pub async fn halted(&self) -> Error {
        self.system().store.halt.wait().await
    }

    /// Starts no more turns, gives running ones `patience` to finish, closes every session and
    /// releases the store.
    ///
    /// It does not wait for turns that can only be moved on by a person. A turn that is cut off
    /// spends no attempt, and runs again after the next start. Workers get a third of the
    /// [lease](Builder::lease) to close their sessions.
    ///
    /// # Cancel safety
    ///
    /// Once it has been polled, the shutdown goes on to its end. Call it again to wait for that.
    pub async fn shutdown(&self, patience: Duration) -> Result<()> {
        self.system().shutdown(patience).await
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime")
            .field("agents", &self.system().agents().names())
            .finish_non_exhaustive()
    }
}
