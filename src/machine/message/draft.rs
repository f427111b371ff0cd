//! What is on its way to becoming an item or a thread.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        Budget, Delivery, ItemId, ItemKind, Origin, Provenance, Question, Sender, TaskId, TeamId,
        Text,
    },
    machine::record::{Profile, Topic, Wake},
};

/// An item before an inbox has numbered it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub kind: ItemKind,
    pub from: Sender,
    pub from_name: Option<String>,
    pub team: Option<TeamId>,
    pub text: Text,
    pub wake: Wake,
    pub outcome: Option<Provenance>,
    pub topic: Option<Topic>,
    /// How many messages the sender and the recipient have exchanged in a row, this one included.
    #[serde(rename = "volley")]
    pub exchange_count: Option<usize>,
    /// Whether it approves or rejects the recipient's plan.
    pub approves: Option<bool>,
    #[serde(default)]
    pub asks: bool,
    pub answers: Option<ItemId>,
    /// Whether a member sends it in the course of work for the host.
    #[serde(default)]
    pub for_host: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<Arc<Question>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reply_schema: Option<Arc<Value>>,
}

impl Draft {
    pub fn new(kind: ItemKind, from: Sender, text: Text) -> Self {
        Self {
            kind,
            from,
            from_name: None,
            team: None,
            text,
            wake: Wake::Now,
            outcome: None,
            topic: None,
            exchange_count: None,
            approves: None,
            asks: false,
            answers: None,
            for_host: false,
            question: None,
            reply_schema: None,
        }
    }

    /// A waking notice from the runtime.
    pub fn notice(text: impl Into<Text>) -> Self {
        Self::new(ItemKind::Notice, Sender::Runtime, text.into())
    }
}

/// An item that is in its recipient's inbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Admitted {
    pub item: ItemId,
    pub is_request: bool,
    pub delivery: Delivery,
}

/// An outcome on its way to the parent, with the facts that decide whether it wakes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OutcomeNotice {
    pub provenance: Provenance,
    pub text: Text,
    pub team: Option<TeamId>,
    /// How many of the requests were the parent's own.
    pub asked: usize,
    #[serde(rename = "occasion")]
    pub news: NewsKind,
    /// See [`Draft::exchange_count`].
    #[serde(rename = "volley")]
    pub exchange_count: usize,
}

/// What an outcome means to the parent, as the child sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NewsKind {
    /// It is news if the parent asked for the work.
    Ordinary,
    /// The child has run out of attempts.
    Parked,
    /// The parent brought it about, was interrupted with it, or has nothing to do with the work.
    #[serde(alias = "forced_by_parent")]
    NotNews,
    /// A member's reply to a peer, a broadcast or a task.
    ReplyToTeam,
    /// A member's work for a peer, a broadcast or a task has failed or was interrupted.
    TeamWorkLost,
}

/// What the creator of a thread may choose.
#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub name: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub cwd: Option<PathBuf>,
    pub metadata: BTreeMap<String, String>,
    /// For a root.
    pub budget: Option<Budget>,
    pub tenant: Option<String>,
    pub external: bool,
    /// For a member: whether it needs an approved plan, and the repository for its worktree.
    pub needs_plan: bool,
    pub origin: Option<Origin>,
    /// For a child or a member: the name under which its success waits for others'.
    pub group: Option<String>,
    /// For a child or a member: the schema of the reply to its first request.
    pub reply_schema: Option<Arc<Value>>,
}

#[derive(Debug, Clone)]
pub(crate) enum SpawnAs {
    Child,
    /// A member of `team`, or else of the team that the parent leads.
    Member {
        team: Option<TeamId>,
        claim: Option<TaskId>,
    },
}

/// A spawn that its parent has checked, and that nothing has stored yet.
#[derive(Debug, Clone)]
pub(crate) struct NewThread {
    pub profile: Profile,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub needs_plan: bool,
    pub group: Option<String>,
    pub prompt: Draft,
    /// The other items that it starts with.
    pub notices: Vec<Draft>,
    /// For a member: a task to claim for it.
    pub claim: Option<TaskId>,
}
