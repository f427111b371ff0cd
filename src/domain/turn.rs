//! What a turn starts with, reports while it runs, and ends in.

use std::{ops::AddAssign, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Item, ItemId, ItemKind, Left, Provenance, ThreadId, Timestamp, TurnId};

words! {
    /// On whose behalf a turn runs.
    Initiator {
        /// It has a host prompt.
        Host = "host",
        /// It has a request or a message, and no host prompt.
        Agent = "agent",
        /// It has only outcomes and notices.
        System = "system",
    }
}

/// Why a turn runs. The value that is stored is the value that the provider gets.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Envelope {
    /// Rises with any change to this form that is not purely additive.
    pub version: u32,
    /// The thread that runs the turn.
    pub thread: ThreadId,
    /// The turn.
    pub turn: TurnId,
    /// One, plus the attempts that have failed since the thread's last success.
    pub attempt: u32,
    /// On whose behalf it runs.
    pub initiator: Initiator,
    /// Its items, in the order in which the inbox admitted them.
    pub items: Vec<Item>,
    /// The outcomes whose notices were suppressed since the previous turn started.
    pub covered: Vec<Covered>,
    /// What would be left if the thread's work ended now, apart from its own changes.
    #[serde(default)]
    pub left: Vec<Left>,
}

impl Envelope {
    pub(crate) fn new(
        turn: TurnId,
        attempt: u32,
        items: Vec<Item>,
        covered: Vec<Covered>,
        left: Vec<Left>,
    ) -> Self {
        let has = |kind| items.iter().any(|item| item.kind == kind);
        let initiator = if has(ItemKind::Prompt) {
            Initiator::Host
        } else if has(ItemKind::Request) || has(ItemKind::Message) {
            Initiator::Agent
        } else {
            Initiator::System
        };
        Self { version: 1, thread: turn.thread, turn, attempt, initiator, items, covered, left }
    }
}

/// An outcome that an earlier turn read, and that therefore started no turn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Covered {
    /// The outcome's item.
    pub item: ItemId,
    /// Where the outcome came from.
    pub outcome: Provenance,
    /// The turn that read it.
    pub covered_by: TurnId,
}

/// What a model used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// Tokens that it read.
    pub input_tokens: u64,
    /// Tokens that it wrote.
    pub output_tokens: u64,
    /// The price in US dollars, or zero if the provider does not know it.
    pub cost: f64,
}

impl Usage {
    /// A usage. A cost that is negative or not a number counts as zero.
    pub fn new(input_tokens: u64, output_tokens: u64, cost: f64) -> Self {
        // Adding is what ignores a bad cost.
        let mut usage = Self::default();
        usage += Self { input_tokens, output_tokens, cost };
        usage
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        // JSON has no NaN or infinity, so either would make the stored record unreadable.
        if more.cost > 0.0 && (self.cost + more.cost).is_finite() {
            self.cost += more.cost;
        }
    }
}

/// Something that a running turn reports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Progress {
    /// More of what the agent is saying. In an event, a mark stands for whatever is over the
    /// bounds of a [transcript](crate::Thread::transcript).
    Text(String),
    /// The agent uses a tool of its own, such as an editor or a shell. The value is a title.
    Tool(String),
    /// Usage to add to the turn's total.
    Usage(Usage),
}

/// Why a provider could not open a session or finish a turn.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    pub(crate) kind: ProviderErrorKind,
    pub(crate) message: String,
}

/// What the runtime does about a [`ProviderError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// See [`ProviderError::retryable`].
    Retryable,
    /// See [`ProviderError::rate_limited`].
    #[non_exhaustive]
    RateLimited {
        /// The least time to wait, if the model named one.
        retry_after: Option<Duration>,
    },
    /// See [`ProviderError::fatal`].
    Fatal,
    /// See [`ProviderError::context_full`].
    ContextFull,
}

impl ProviderError {
    /// Another attempt may work. The turn is retried with backoff until the attempts run out.
    pub fn retryable(message: impl ToString) -> Self {
        Self { kind: ProviderErrorKind::Retryable, message: message.to_string() }
    }

    /// The model has hit a rate limit. Every thread of this agent backs off, at least for
    /// `retry_after`, and no attempt is spent.
    pub fn rate_limited(message: impl ToString, retry_after: Option<Duration>) -> Self {
        Self { kind: ProviderErrorKind::RateLimited { retry_after }, message: message.to_string() }
    }

    /// No attempt can work until somebody steps in. The thread parks at once.
    pub fn fatal(message: impl ToString) -> Self {
        Self { kind: ProviderErrorKind::Fatal, message: message.to_string() }
    }

    /// The conversation no longer fits the model. The session is closed and its state forgotten, and
    /// the turn runs again in a new one, whose prompt says how far the work has got. That spends an
    /// attempt only if the new session fills up too, before it has completed a turn.
    pub fn context_full(message: impl ToString) -> Self {
        Self { kind: ProviderErrorKind::ContextFull, message: message.to_string() }
    }

    /// What the runtime does about it.
    pub fn kind(&self) -> ProviderErrorKind {
        self.kind
    }
}

/// Lets a provider use `?` on its tool calls.
impl From<Error> for ProviderError {
    fn from(error: Error) -> Self {
        Self::retryable(error)
    }
}

words! {
    /// How a turn ended.
    TurnStatus {
        /// The agent replied.
        Completed = "completed",
        /// The provider returned an error or panicked.
        Failed = "failed",
        /// The runtime cancelled it.
        Cancelled = "cancelled",
        /// Its actor or its process died.
        Crashed = "crashed",
    }
}

/// The record of a turn's end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TurnEnd {
    /// How it ended.
    pub status: TurnStatus,
    /// Whether the provider said that the turn was over. If not, the agent may have gone on
    /// acting until its session was closed.
    pub confirmed: bool,
    /// The agent's reply, or the cause if it did not complete.
    pub text: String,
    /// The items that it was steered with.
    pub steered: Vec<ItemId>,
    /// What it used.
    pub usage: Usage,
    /// When it ended.
    pub at: Timestamp,
}

/// A stored turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TurnInfo {
    /// What the provider was given.
    pub envelope: Envelope,
    /// The model that it was asked to use.
    pub model: Option<String>,
    /// The mode that it was asked to use.
    pub mode: Option<String>,
    /// When it started.
    pub started_at: Timestamp,
    /// How it ended, or none while it runs.
    pub end: Option<TurnEnd>,
}
