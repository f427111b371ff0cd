//! The messages about sessions, turns and checks.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Action, Mail, ProviderError, ProviderErrorKind, Role, Text, TurnId, tools::Definition,
        transcript::Note,
    },
    machine::message::attempt::{CheckEnd, SessionNews},
    provider::{Submission, ThreadContext, TurnFacts},
};

// From the coordinator.
methods! {
    OpenSession = "session/open" -> Opened,
    IsUsable = "session/usable" -> bool,
    CloseSession = "session/close" -> (),
    RunTurn = "turn/run" -> Ended,
    SteerTurn = "turn/steer" -> bool,
    CancelTurn = "turn/cancel",
    RunCheck = "check/run" -> CheckEnd,
    CallCheck = "check/call" -> CheckEnd,
}

// From the worker.
methods! {
    MayBegin = "turn/begin" -> bool,
    Began = "turn/began",
    Progress = "turn/progress",
    CallTool = "turn/tool" -> Value,
    AskPermission = "turn/permission" -> bool,
    CheckBudget = "turn/budget" -> (),
    WriteJournal = "turn/journal" -> (),
    ReadJournal = "session/journal" -> Vec<Text>,
    News = "session/news",
    Drain = "worker/drain",
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OpenSession {
    pub session: u64,
    /// The name of the worker's agent. The thread's own may be based on it.
    pub provider: String,
    pub thread: ThreadContext,
    pub role: Role,
    pub state: Option<String>,
    pub has_moved: bool,
    pub project: Option<PathBuf>,
    pub is_restricted: bool,
    /// For a thin worker.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<&'static Definition>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Opened {
    pub error: Option<Failure>,
    pub state: Option<String>,
    pub history_lost: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct IsUsable {
    pub session: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CloseSession {
    pub session: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RunTurn {
    pub session: u64,
    pub turn: TurnId,
    /// The prompt for a model, which a worker in another language cannot render.
    pub text: String,
    #[serde(flatten)]
    pub facts: TurnFacts,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ended {
    pub reply: String,
    pub error: Option<Failure>,
    pub state: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SteerTurn {
    pub turn: TurnId,
    pub mail: Vec<Mail>,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CancelTurn {
    pub turn: TurnId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct RunCheck {
    pub command: Vec<String>,
    pub work: Submission,
    pub timeout_ms: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CallCheck {
    /// The name of the worker's check. The thread's agent may be based on that one.
    pub check: String,
    pub work: Submission,
}

/// The one field that every message of a running turn has.
#[derive(Debug, Deserialize)]
pub(crate) struct OfTurn {
    pub turn: TurnId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MayBegin {
    pub turn: TurnId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Began {
    pub turn: TurnId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub turn: TurnId,
    pub notes: Vec<Note>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CallTool {
    pub turn: TurnId,
    pub name: String,
    pub arguments: Value,
    pub key: Option<Text>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AskPermission {
    pub turn: TurnId,
    pub action: Action,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CheckBudget {
    pub turn: TurnId,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WriteJournal {
    pub turn: TurnId,
    pub entries: Vec<Text>,
    #[serde(default)]
    pub replaces: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ReadJournal {
    pub session: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct News {
    pub session: u64,
    pub news: SessionNews,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Drain {
    pub grace_ms: u64,
}

/// A [`ProviderError`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    kind: FailureKind,
    pub message: String,
    retry_after_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FailureKind {
    Retryable,
    RateLimited,
    Fatal,
    ContextFull,
}

impl Ended {
    pub fn new(result: Result<String, ProviderError>, state: Option<String>) -> Self {
        match result {
            Ok(reply) => Self { reply, error: None, state },
            Err(error) => Self { reply: String::new(), error: Some(error.into()), state },
        }
    }
}

pub(crate) fn millis(span: Duration) -> u64 {
    // The most that JavaScript's numbers hold exactly.
    span.as_millis().min((1 << 53) - 1) as u64
}

impl From<ProviderError> for Failure {
    fn from(ProviderError { kind, message }: ProviderError) -> Self {
        let (kind, retry_after) = match kind {
            ProviderErrorKind::Retryable => (FailureKind::Retryable, None),
            ProviderErrorKind::RateLimited { retry_after } => {
                (FailureKind::RateLimited, retry_after)
            }
            ProviderErrorKind::Fatal => (FailureKind::Fatal, None),
            ProviderErrorKind::ContextFull => (FailureKind::ContextFull, None),
        };
        Self { kind, message, retry_after_ms: retry_after.map(millis) }
    }
}

impl From<Failure> for ProviderError {
    fn from(Failure { kind, message, retry_after_ms }: Failure) -> Self {
        match kind {
            FailureKind::Retryable => Self::retryable(message),
            FailureKind::RateLimited => {
                Self::rate_limited(message, retry_after_ms.map(Duration::from_millis))
            }
            FailureKind::Fatal => Self::fatal(message),
            FailureKind::ContextFull => Self::context_full(message),
        }
    }
}
