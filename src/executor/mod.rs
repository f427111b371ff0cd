//! Where a turn runs: slots, sessions, attempts, checks and git.
//!
//! ```text
//!  actors                                      executor
//!    | -- Executor, Runner, Attempt, Workspaces --> |   a machine's effects, and git
//!    | <-------------- Coordinator ---------------- |   reports, and what a turn needs
//!    | ---------------- TurnControl --------------> |   from a turn's tools
//! ```
//!
//! These traits are all that either side knows of the other, and the executor never reads the store.
//! Every argument and result is data, apart from a turn's tools and its [`TurnScope`], whose own calls
//! take data. So an executor on another machine can be a proxy that turns each call into a message.
//! The one here, [`LocalExecutor`], runs turns in this process.
//!
//! [`attempt`](crate::machine::message::attempt) has the order of an attempt's effects and reports.

mod local;
mod scope;
mod workspaces;

use std::{collections::BTreeMap, sync::Arc};

use futures::future::BoxFuture;
pub(crate) use local::LocalExecutor;
pub(crate) use scope::{TurnControl, TurnScope};
pub(crate) use workspaces::{Located, Workspaces, ensure_worktree};

pub(crate) use crate::workspace::{Site, Sweep, Swept};

use crate::{
    domain::{AgentSpec, ItemId, Mail, Result, ThreadId, TurnId},
    machine::{
        message::attempt::{CheckSpec, Dispatch, Inspection, Report, SessionSpec},
        record::Profile,
    },
    provider::{AnyProvider, Briefing, CheckFunction, Hook, Journal, ThreadContext, ToolHost},
};

/// The host's own code, by the name of its agent.
#[derive(Clone, Default)]
pub(crate) struct HostCode {
    pub providers: BTreeMap<String, Arc<dyn AnyProvider>>,
    pub checks: BTreeMap<String, CheckFunction>,
    pub before_turn: Option<Hook<ThreadContext, ()>>,
}

pub(crate) trait Executor: Send + Sync {
    /// Ends what an earlier run on this store may have left running. It comes before any runner.
    fn reclaim(&self) -> BoxFuture<'_, ()>;

    /// Adds to the host's code, or replaces what has the same name.
    fn add_code(&self, code: HostCode);

    /// Changes how many slots a tenant may have, also for those of its turns that already wait.
    fn set_most_slots(&self, tenant: &str, most: Option<usize>);

    /// Each actor of a thread gets a new runner, so that no session passes from one to the next.
    fn runner(
        self: Arc<Self>,
        thread: ThreadId,
        coordinator: Arc<dyn Coordinator>,
    ) -> Box<dyn Runner>;

    /// Waits until the thread has no session, so that its agent can no longer be acting.
    fn session_closed(&self, thread: ThreadId) -> BoxFuture<'_, ()>;

    /// Reports at once what agents have said since their turns, and is still being gathered.
    fn flush_sessions(&self);

    fn workspaces(&self) -> &dyn Workspaces;
}

/// Runs one thread's attempts, one after the other, and keeps its session between them. Dropping it
/// closes the session once the last attempt is over.
pub(crate) trait Runner: Send {
    fn start(&mut self, ticket: u64, session: Box<SessionSpec>) -> Arc<dyn Attempt>;

    /// Checks the work on the thread's requests, and reports `Checked`.
    fn start_check(&mut self, ticket: u64, work: Box<CheckSpec>);

    fn cancel_check(&mut self);
}

/// One try at running a turn. No method waits: what comes of each is reported to the coordinator.
pub(crate) trait Attempt: Send + Sync {
    fn open_session(&self);

    fn run(&self, turn: Box<Dispatch>);

    /// Offers mail to the running turn, and reports `Steered` under the name of `item`.
    fn steer(&self, turn: TurnId, item: ItemId, mail: Vec<Mail>);

    /// Asks the provider to end the turn.
    fn cancel(&self);

    /// Ends the attempt, whatever stage it is in.
    fn release(&self);
}

/// What an attempt needs from the side that has the store.
pub(crate) trait Coordinator: Send + Sync {
    /// Reports reach the thread's machine in the order in which they are made.
    fn report(&self, thread: ThreadId, report: Report);

    /// Waits until all that has been decided so far is on disk.
    fn sync(&self) -> BoxFuture<'_, Result<()>>;

    fn read_turn<'a>(&'a self, turn: &'a Dispatch) -> BoxFuture<'a, Result<TurnTexts>>;

    fn describe<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<ThreadContext>>;

    fn tools(
        self: Arc<Self>,
        turn: TurnId,
        agent: Arc<AgentSpec>,
        scope: TurnScope,
    ) -> Arc<dyn ToolHost>;

    /// Without a turn it can only be read.
    fn journal(self: Arc<Self>, thread: ThreadId, turn: Option<(TurnId, TurnScope)>) -> Journal;

    /// The worktree that a thread works in, its own or an ancestor's, if any. Then the one that that
    /// worktree's lead works in, and so on.
    fn sites<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<Vec<Site>>>;

    /// Looks at the worktrees that a thread's turn may have changed or merged, if there are any.
    fn inspect<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<Option<Inspection>>>;
}

/// What a turn needs that its machine does not have in memory.
pub(crate) struct TurnTexts {
    pub mail: Vec<Mail>,
    pub briefing: Option<Briefing>,
}
