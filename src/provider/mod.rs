//! What runs an agent's turns.
//!
//! The short form of a provider is an async closure that takes a [`Turn`] and returns the reply:
//!
//! ```
//! use teamwake::{Runtime, provider::Turn};
//!
//! let builder = Runtime::builder().agent("echo", |turn: Turn| async move {
//!     Ok(format!("I was told: {}", turn.text()))
//! });
//! ```
//!
//! An agent that keeps a conversation implements [`Provider`] and [`Session`] instead.

#[cfg(feature = "acp")]
pub mod acp;
mod briefing;
mod closure;
mod context;
mod erased;
mod hooks;
mod journal;
#[cfg(any(feature = "acp", feature = "model"))]
mod mcp_endpoint;
#[cfg(feature = "model")]
pub mod model;
mod progress;
mod recap;
mod redact;
pub(crate) mod render;
mod reporter;
mod steer;
mod tools;
mod turn;

pub(crate) use briefing::{Briefing, TeamSnapshot};
pub use context::{SessionContext, ThreadContext};
pub(crate) use erased::{AnyProvider, AnySession};
pub use hooks::Submission;
pub(crate) use hooks::{CheckFunction, Hook, hook};
pub use journal::Journal;
pub(crate) use journal::JournalHost;
#[cfg(any(feature = "acp", feature = "model"))]
pub use mcp_endpoint::McpEndpoint;
pub(crate) use progress::ProgressBuffer;
pub use progress::RunningTool;
pub(crate) use recap::{ChildSummary, Recap};
pub(crate) use redact::without_own_secrets;
pub use reporter::Reporter;
pub use steer::Steer;
pub(crate) use steer::Steering;
pub use tokio_util::sync::CancellationToken;
pub use tools::Tools;
pub(crate) use tools::{Revocable, ToolHost};
pub use turn::Turn;
pub(crate) use turn::{TurnFacts, TurnParts};

pub use crate::domain::{ProviderError, ProviderErrorKind};

/// Opens sessions with one kind of agent.
///
/// ```
/// use teamwake::provider::{Provider, ProviderError, Session, SessionContext, Turn};
///
/// struct Counter;
/// struct Count(u32);
///
/// impl Provider for Counter {
///     type Session = Count;
///
///     async fn open(&self, context: SessionContext) -> Result<Count, ProviderError> {
///         context.state().unwrap_or("0").parse().map(Count).map_err(ProviderError::fatal)
///     }
/// }
///
/// impl Session for Count {
///     async fn run(&mut self, _turn: Turn) -> Result<String, ProviderError> {
///         self.0 += 1;
///         Ok(format!("This is turn {}.", self.0))
///     }
///
///     fn state(&self) -> Option<String> {
///         Some(self.0.to_string())
///     }
/// }
/// ```
pub trait Provider: Send + Sync + 'static {
    /// One thread's conversation.
    type Session: Session;

    /// Releases what the sessions of an earlier run may have left behind, such as processes. The
    /// runtime calls this once as it starts, when it holds the store and before any `open`.
    ///
    /// `store` is the [`SessionContext::store`] of those sessions.
    fn reclaim(&self, store: &str) -> impl Future<Output = ()> + Send {
        let _ = store;
        async {}
    }

    /// Opens a thread's session, or restores it from [`SessionContext::state`].
    ///
    /// A thread has one session at a time: the last has been closed before this is called. The
    /// future is dropped if the turn stops being needed, on a thread where that may block.
    fn open(
        &self,
        context: SessionContext,
    ) -> impl Future<Output = Result<Self::Session, ProviderError>> + Send;
}

/// One thread's conversation with its agent. Its turns never overlap.
pub trait Session: Send + 'static {
    /// Runs a turn and returns the agent's final reply, which may be empty.
    ///
    /// Once the turn's [token](Turn::cancellation) is cancelled, return within five seconds.
    /// After that the future is dropped and the session closed. A panic counts as a retryable
    /// error, and closes the session too.
    fn run(&mut self, turn: Turn) -> impl Future<Output = Result<String, ProviderError>> + Send;

    /// What a later [`Provider::open`] needs to restore this session. It is stored when the
    /// session has opened and with the end of each turn, so keep it small. A conversation belongs
    /// in the [`Journal`].
    fn state(&self) -> Option<String> {
        None
    }

    /// Whether `open` was given a state and had to begin anew. The agent and the host are told.
    fn history_lost(&self) -> bool {
        false
    }

    /// Whether the session can run another turn. If not, it is closed and another is opened.
    fn is_usable(&self) -> bool {
        true
    }

    /// Ends the session: its thread is idle or stopped, [another](crate::Limit::OpenSessions) needs
    /// its place, or the runtime is shutting down. After ten seconds the future is dropped.
    fn close(self) -> impl Future<Output = ()> + Send
    where
        Self: Sized,
    {
        async {}
    }
}
