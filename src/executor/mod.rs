//! Where a turn runs: slots, sessions, attempts and git.
//!
//! ```text
//!  actors                                      executor
//!    | -- Executor, Runner, Attempt, Workspaces --> |   orders
//!    | <-------------- Coordinator ---------------- |   reports, and what a turn needs
//!    | ---------------- RunningTurn --------------> |   from a turn's tools
//! ```
//!
//! These traits are all that either side knows of the other. The executor never reads the store and
//! decides nothing, and only plain data crosses. So an executor on another machine can serve the
//! same traits by messages. [`LocalExecutor`] runs turns in this process.
//!
//! [`attempt`](crate::machine::message::attempt) has the order of an attempt's orders and reports.

mod local;
mod scope;
mod workspaces;

use std::sync::Arc;

use futures::future::BoxFuture;
pub(crate) use local::LocalExecutor;
pub(crate) use scope::{RunningTurn, TurnScope};
pub(crate) use workspaces::{Swept, Workspaces, ensure_worktree};

use crate::{
    domain::{Mail, Result, ThreadId, TurnId},
    machine::{
        message::attempt::{Dispatch, Inspection, Report, SessionSpec},
        record::Profile,
    },
    provider::{Briefing, Steer, Tools},
};

pub(crate) trait Executor: Send + Sync {
    /// Ends what an earlier run on this store may have left running. It comes before any runner.
    fn reclaim(&self) -> BoxFuture<'_, ()>;

    /// Each actor of a thread gets a new runner, so that no session passes from one to the next.
    fn runner(
        self: Arc<Self>,
        thread: ThreadId,
        coordinator: Arc<dyn Coordinator>,
    ) -> Box<dyn Runner>;

    /// Waits until the thread has no session, so that its agent can no longer be acting.
    fn session_closed(&self, thread: ThreadId) -> BoxFuture<'_, ()>;

    fn workspaces(&self) -> &dyn Workspaces;
}

/// Runs one thread's attempts, one after the other, and keeps its session between them. Dropping it
/// closes the session once the last attempt is over.
pub(crate) trait Runner: Send {
    fn start(&mut self, ticket: u64, session: Box<SessionSpec>) -> Arc<dyn Attempt>;
}

/// One try at running a turn. No method waits: what comes of each is reported to the coordinator.
pub(crate) trait Attempt: Send + Sync {
    fn open_session(&self);

    fn run(&self, turn: Box<Dispatch>);

    fn steer(&self, offer: Steer);

    /// Asks the provider to end the turn.
    fn cancel(&self);

    /// Gives the attempt up, whatever stage it is in.
    fn release(&self);
}

/// What an attempt needs from the side that has the store.
pub(crate) trait Coordinator: Send + Sync {
    /// Reports reach the thread's machine in the order in which they are made.
    fn report(&self, thread: ThreadId, report: Report);

    /// Waits until all that has been decided so far is on disk.
    fn sync(&self) -> BoxFuture<'_, Result<()>>;

    fn read_turn<'a>(&'a self, turn: &'a Dispatch) -> BoxFuture<'a, Result<TurnTexts>>;

    fn tools(self: Arc<Self>, turn: TurnId, scope: TurnScope) -> Tools;

    /// Looks at the worktrees that a thread's turn may have changed or merged, if there are any.
    fn inspect<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<Option<Inspection>>>;
}

/// What a turn needs that its machine does not have in memory.
pub(crate) struct TurnTexts {
    pub mail: Vec<Mail>,
    pub briefing: Option<Briefing>,
}
