//! Items, outcomes and turns, as stored.

use serde::{Deserialize, Serialize};

use super::{Body, BodyId, is_default};
use crate::domain::{
    ApprovalId, Envelope, Item, ItemId, ItemState, Outcome, QuestionId, TaskId, Timestamp, TurnId,
};

/// When a pending item is a reason to start a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wake {
    Now,
    Never,
    /// Once the sender's group has no open request, and no member at work.
    WithGroup,
    /// Once its team is at rest.
    WithTeam,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ItemRecord {
    pub item: Item,
    pub text: Body,
    pub at: Timestamp,
    pub wake: Wake,
    /// `InTurn` is stored only for an item that the running turn took after it had started.
    pub state: ItemState,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settled_at: Option<Timestamp>,
    /// Whether the turn that has it, or had it, was steered with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub steered: bool,
    /// The last turn that had it and did not complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tried_by: Option<TurnId>,
    /// Whether it must not return from the turn that has it: it is a request that an early report
    /// has ended, or it has been withdrawn.
    #[serde(rename = "spent", default, skip_serializing_if = "std::ops::Not::not")]
    pub must_not_return: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic: Option<Topic>,
    /// Whether a member sent it in the course of work for the host.
    #[serde(default, skip_serializing_if = "is_default")]
    pub for_host: bool,
    /// Whether it is a question that a message has answered.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answered: bool,
}

/// What an item is about, where something later depends on that.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Topic {
    Task(TaskId),
    Group(String),
    Approval(ApprovalId),
    Stall(TurnId),
    /// The team that the thread leads is at rest.
    Rest,
    /// A child waits for a person's answer.
    Question(QuestionId),
    /// It only carries on the work under way: a reminder, a check's refusal, or a question's expiry.
    FollowUp,
}

impl ItemRecord {
    pub fn body_id(&self) -> BodyId {
        BodyId(self.item.id.thread.0, self.item.id.seq)
    }

    pub fn is_open_request(&self) -> bool {
        self.item.kind.is_request() && !self.must_not_return
    }

    pub fn is_open_question(&self) -> bool {
        self.item.asks && !self.answered
    }

    /// Whether somebody waits for what the thread says to it.
    pub fn awaits_reply(&self) -> bool {
        self.is_open_request() || self.is_open_question()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct OutcomeRecord {
    pub at: Timestamp,
    pub outcome: StoredOutcome,
}

/// Requests that end together share the last one's copy of the output, which expires last.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredOutcome {
    Is(Outcome),
    SameAs(ItemId),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnStart {
    pub envelope: Envelope,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub at: Timestamp,
}
