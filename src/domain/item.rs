//! Items, which fill inboxes, and outcomes, which end requests.

use std::{borrow::Cow, fmt, sync::Arc};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, DeserializeOwned},
};
use serde_json::Value;

use super::{Error, ItemId, Left, Question, Result, TeamId, ThreadId, Timestamp, TurnId};

words! {
    /// What an item is.
    ItemKind {
        /// A request from the host.
        Prompt = "prompt",
        /// A request from the thread's parent.
        Request = "request",
        /// A message that asks for no outcome.
        Message = "message",
        /// A child's successful outcome.
        ChildCompleted = "child-completed",
        /// A child's outcome after it ran out of attempts or of time.
        ChildFailed = "child-failed",
        /// A child's outcome after it was interrupted or stopped.
        ChildInterrupted = "child-interrupted",
        /// A child cannot go on without help.
        ChildNeedsAttention = "child-needs-attention",
        /// A task assigned to this thread can be claimed.
        TaskReady = "task-ready",
        /// News from the runtime itself.
        Notice = "notice",
        /// A reminder whose time has come.
        Reminder = "reminder",
        /// What a check said when it refused the thread's work.
        CheckFailed = "check-failed",
        /// The host's answer to a question.
        Answer = "answer",
        /// The host will not answer a question. The text is its reason.
        QuestionDeclined = "question-declined",
        /// Nobody has answered a question in time.
        QuestionExpired = "question-expired",
    }
}

impl ItemKind {
    /// Whether an item of this kind ends in an [`Outcome`].
    pub fn is_request(self) -> bool {
        matches!(self, Self::Prompt | Self::Request)
    }
}

/// Who sent an item. The runtime stamps it from the caller's handle, never from the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Sender {
    /// The program that embeds the runtime.
    Host,
    /// The runtime itself.
    Runtime,
    /// An agent.
    Thread(ThreadId),
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Runtime => f.write_str("runtime"),
            Self::Thread(id) => id.fmt(f),
        }
    }
}

impl Serialize for Sender {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sender {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "host" => Ok(Self::Host),
            "runtime" => Ok(Self::Runtime),
            id => id.parse().map(Self::Thread).map_err(de::Error::custom),
        }
    }
}

impl JsonSchema for Sender {
    fn schema_name() -> Cow<'static, str> {
        "Sender".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": "^(th_[1-9][0-9]*|host|runtime)$",
            "description": "A thread id, `host` or `runtime`.",
        })
    }
}

/// One entry of an inbox, without its body.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Item {
    /// Stays the same when the item is delivered again.
    pub id: ItemId,
    /// What it is.
    pub kind: ItemKind,
    /// Who sent it.
    pub from: Sender,
    /// What the recipient calls the sender: a member's or child's name, or `lead`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_name: Option<String>,
    /// The team that it passed through.
    pub team: Option<TeamId>,
    /// Whether an earlier turn had it and did not complete.
    pub redelivered: bool,
    /// Where it came from, if it is a child's outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Provenance>,
    /// Whether it is a question. The next message to its sender is the answer, or else the reply
    /// of the turn that has it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks: bool,
    /// The question that it answers. A notice says why no answer will come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answers: Option<ItemId>,
    /// The question to a person that it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Arc<Question>>,
    /// On a request: the JSON Schema that the reply must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_schema: Option<Arc<Value>>,
}

/// An item with its body.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Mail {
    /// The item.
    #[serde(flatten)]
    pub item: Item,
    /// Its body.
    pub text: String,
}

words! {
    /// How requests ended.
    OutcomeStatus {
        /// The agent replied.
        Completed = "completed",
        /// The provider failed for good, or a check kept refusing the work.
        Failed = "failed",
        /// The work was interrupted, paused or stopped.
        Interrupted = "interrupted",
    }
}

impl OutcomeStatus {
    pub(crate) fn kind(self) -> ItemKind {
        match self {
            Self::Completed => ItemKind::ChildCompleted,
            Self::Failed => ItemKind::ChildFailed,
            Self::Interrupted => ItemKind::ChildInterrupted,
        }
    }
}

/// Where an outcome came from and what it answers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Provenance {
    /// The thread that did the work.
    pub thread: ThreadId,
    /// Its name.
    pub name: Option<String>,
    /// The requests that this ends. Empty if the thread spoke up with none open.
    pub requests: Vec<ItemId>,
    /// The turn that gave the output, or none if the requests never ran.
    pub turn: Option<TurnId>,
    /// How they ended.
    pub status: OutcomeStatus,
    /// What was left undone at that moment.
    #[serde(default)]
    pub left: Vec<Left>,
    /// The reply as JSON, if it completed a request that had a `reply_schema`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Arc<Value>>,
}

/// How requests ended, with the output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outcome {
    /// Where it came from.
    #[serde(flatten)]
    pub provenance: Provenance,
    /// The agent's reply, or the cause if it did not complete.
    pub text: String,
}

impl Outcome {
    /// What is left undone. A job is finished if it has completed and this is empty.
    pub fn left(&self) -> &[Left] {
        &self.provenance.left
    }

    /// The reply as a value. It fails, with the cause, unless the request had a
    /// [schema](crate::calls::Prompt::reply_as) and has completed.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        let invalid =
            |cause| Error::InvalidArgument(format!("the outcome has no such value: {cause}"));
        match &self.provenance {
            // A value of `null` is read back from the store as none.
            Provenance { status: OutcomeStatus::Completed, value, .. } => {
                let read = T::deserialize(value.as_deref().unwrap_or(&Value::Null));
                read.map_err(|error| match value {
                    Some(_) => invalid(error.to_string()),
                    None => invalid("its request had no `reply_schema`".into()),
                })
            }
            Provenance { status, .. } => Err(invalid(format!("{status}: {}", self.text))),
        }
    }
}

words! {
    /// Why an item will never reach a turn.
    DropReason {
        /// Its team was cleaned up.
        TeamArchived = "team-archived",
        /// Its recipient was stopped.
        ThreadStopped = "thread-stopped",
        /// It is a request or a question that failed because its recipient could not start a turn.
        ThreadParked = "thread-parked",
        /// What it announced stopped being true, or it is a request that was interrupted unread.
        Withdrawn = "withdrawn",
        /// It was the oldest quiet item of an inbox that had too many.
        InboxFull = "inbox-full",
    }
}

impl DropReason {
    /// The reason for a person, as a clause that can follow "because".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::TeamArchived => "its team was cleaned up",
            Self::ThreadStopped => "its recipient was stopped",
            Self::ThreadParked => "its recipient could not run a turn",
            Self::Withdrawn => "it was withdrawn",
            Self::InboxFull => "its inbox had too many quiet items",
        }
    }
}

/// What has become of an item. The last three states are final.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ItemState {
    /// It waits in the inbox.
    Pending,
    /// A running turn has it.
    InTurn {
        /// That turn.
        turn: TurnId,
    },
    /// A turn started with it, or was steered with it.
    Delivered {
        /// That turn.
        turn: TurnId,
    },
    /// A turn read it through a tool, so it needed no wake.
    Covered {
        /// That turn.
        turn: TurnId,
    },
    /// No turn will get it.
    Dropped {
        /// Why not.
        reason: DropReason,
    },
}

/// An item, its body and what has become of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ItemInfo {
    /// The item and its whole body.
    #[serde(flatten)]
    pub mail: Mail,
    /// What has become of it.
    #[serde(flatten)]
    pub state: ItemState,
    /// Whether it is a reason to start a turn. If not, it rides along with the next one.
    pub wakes: bool,
    /// When the inbox admitted it.
    pub admitted_at: Timestamp,
}

words! {
    /// How an item reaches its recipient.
    Route {
        /// It is in the inbox, for a later turn.
        Queued = "queued",
        /// The running turn has taken it.
        Steered = "steered",
    }
}

/// What a sender learns about its item and the recipient.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Delivery {
    /// How the item reaches the recipient.
    #[serde(rename = "delivery")]
    pub route: Route,
    /// When the recipient last showed a sign of life, if it has ever run.
    pub last_active: Option<Timestamp>,
    /// How many seconds before the send that was.
    pub silent_s: Option<u64>,
}
