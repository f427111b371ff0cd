//! Supervised, durable teams of LLM agents that wake only for news.
//!
//! teamwake never queues a prompt. It stores facts, and builds each turn from those that are still
//! news at the moment the turn can start.
//!
//! ```
//! use std::time::Duration;
//! use teamwake::{Runtime, provider::Turn};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> teamwake::Result<()> {
//! # let dir = tempfile::tempdir().unwrap();
//! # let state = dir.path();
//! let runtime = Runtime::builder()
//!     .data_dir(state)
//!     .agent("coder", |turn: Turn| async move {
//!         // Any function is an agent. `provider::model::ModelAgent` is one on a model.
//!         Ok(format!("Done: {}", turn.text()))
//!     })
//!     .start()
//!     .await?;
//!
//! let lead = runtime.create_thread("coder").await?;
//! let team = lead.create_team("review").await?;
//! let (_alice, request) = team.spawn("alice", "Review the parser").await?;
//! assert!(request.outcome().await?.text.ends_with("Review the parser"));
//!
//! team.cleanup().await?;
//! runtime.shutdown(Duration::from_secs(30)).await
//! # }
//! ```
//!
//! # Where to look
//!
//! - [`Runtime`] and the handles [`Thread`], [`Team`] and [`Request`] are the host's side.
//! - [`provider`] is the agent's side, and [`tools`] is what an agent can do.
//! - [`worker`] runs agents on other machines.
//! - [`api`] has the types that the HTTP API takes and answers.
//! - [`testing`] lets a host test its own orchestration on a paused clock.
//!
//! Whatever this reference hides serves only the `teamwake` command and the tests, and may change.
//!
//! # Cancel safety
//!
//! Every call may be dropped at any point. What that does:
//!
//! | Call | If it is dropped |
//! | --- | --- |
//! | One that only reads, [`Request::outcome`], [`Runtime::halted`], a stream | Nothing has changed |
//! | One that creates, sends or retries | It takes effect wholly or not at all. To learn which, give it an [idempotency key](calls) and repeat it. A message that was to steer may only be queued |
//! | Pause, suspend, resume, interrupt, stop, a setting, an answer to an approval, a cover, a change to a task | It takes effect wholly, in the whole tree, or not at all |
//! | [`Team::cleanup`] | Once begun, the team is archived. Repeat it to remove the worktrees |
//! | [`Team::merge`] | Once begun, it goes on to its end |
//! | [`Team::purge`], [`Thread::purge`] | A part may be deleted. Repeat it |
//! | [`Runtime::shutdown`] | It goes on to its end |
//! | [`Builder::start`], [`Builder::inspect`] | The store is released, as after a crash |
//! | [`Builder::import`] | What it has written does not open. Import again |
//! | A [tool](provider::Tools::call) | It covers nothing. Anything else happens wholly or not at all, before the turn ends |
//! | [`Turn::ask_permission`](provider::Turn::ask_permission) | The approval is withdrawn |

#[path = "../actors/mod.rs"]
mod actors;
pub mod api;
mod domain;
mod executor;
mod machine;
mod protocol;
pub mod provider;
mod runtime;
#[cfg(any(feature = "acp", feature = "http"))]
pub mod server;
#[cfg(test)]
mod simulation;
mod store;
mod support;
pub mod testing;
pub mod worker;
mod workspace;

pub use domain::{
    Action, ActionKind, Address, AgentInfo, Approval, ApprovalId, Budget, BudgetBound, Changes,
    Covered, Delivery, Diff, Discarded, DropReason, Entry, EntryKind, Envelope, Error, Event,
    EventKind, Initiator, Item, ItemId, ItemInfo, ItemKind, ItemState, Kept, Left, LeftKind, Limit,
    Mail, Member, NewTask, Outcome, OutcomeStatus, ParkReason, Permissions, Priority, Progress,
    Provenance, Question, QuestionEnd, QuestionId, Quota, Recovery, Result, Role, Route, Schedule,
    Scope, Sender, Skipped, Spent, Status, Task, TaskId, TaskStatus, TeamId, TeamInfo, TeamStatus,
    TenantHold, TenantInfo, ThreadId, ThreadInfo, Timer, TimerId, Timestamp, ToolStatus, ToolUse,
    TurnEnd, TurnId, TurnInfo, TurnStatus, Usage, Verdict, WorkerInfo, WorkerStatus, Worktree,
    WorktreeStart,
};
/// The version of the crate whose registry [`Runtime::register_metrics`] takes.
pub use prometheus_client;
pub use runtime::{
    Builder, External, ExternalAnswer, News, Purged, Raised, Receipt, Request, RequestInfo,
    Runtime, Team, Tenant, Thread, WeakRuntime, calls,
};

/// The tools that agents call, as typed values with JSON Schemas.
///
/// Hand [`definitions`](tools::definitions) to a model client and pass its calls to
/// [`Tools::call_json`](provider::Tools::call_json), or call them from code:
///
/// ```
/// use teamwake::{provider::Turn, tools::{ThreadSpawn, ThreadWait}};
///
/// async fn delegate(turn: Turn) -> teamwake::Result<String> {
///     let child = turn.tools().call(ThreadSpawn::new("Count the files").name("counter")).await?;
///     let waited = turn.tools().call(ThreadWait::new().threads([child.thread])).await?;
///     Ok(waited.outcomes.into_iter().map(|outcome| outcome.text).collect())
/// }
/// ```
pub mod tools {
    pub use crate::domain::tools::{Definition, Effect, Tool, calls::*, definitions, results::*};
    pub use crate::provider::render::result_text;
}

#[cfg(all(doctest, feature = "model"))]
#[doc = include_str!("../README.md")]
struct Readme;
