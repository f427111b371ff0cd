//! A thread, as stored.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{LooseEnds, TeamRef, TeamView, Work, is_default};
use crate::domain::{
    Approval, Budget, Covered, ItemId, ParkReason, Scope, Spent, Status, TeamId, Text, ThreadId,
    Timestamp, TurnId, Usage, Worktree,
};

/// The part of a thread that never changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub id: ThreadId,
    pub name: Option<String>,
    pub agent: String,
    pub parent: Option<ThreadId>,
    pub root: ThreadId,
    pub depth: usize,
    pub team: Option<TeamRef>,
    /// The agents of its ancestors, whose permissions bound its own.
    pub ancestors: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub worktree: Option<Worktree>,
    pub metadata: BTreeMap<String, String>,
    pub created_at: Timestamp,
}

/// The part of a thread that changes, apart from its items. Admitting an item does not rewrite it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThreadRecord {
    pub life: Life,
    /// What the thread last told the world about itself.
    pub presence: Presence,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked: Option<String>,
    /// Whether it is parked for want of budget, and so still has its work.
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_budget: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// What the provider needs to restore its session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The start of the runtime in which the session last completed a turn.
    pub briefed_in: Option<u64>,
    /// Whether the session was lost, and the agent has yet to complete a turn that says so.
    pub history_lost: bool,

    /// Every item below this number is settled, so a load reads only from here.
    pub floor: u64,
    /// How many items the inbox had admitted when this record was written.
    pub admitted: u64,
    pub turns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<RunningTurn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    /// Requests that a turn has delivered and that have not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Owed>,
    /// Whether it has reported early since it was last given work.
    pub reported: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub work: Work,
    #[serde(skip_serializing_if = "is_default")]
    pub loose_ends: LooseEnds,
    /// The latest reply, which its work will end with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_reply: Option<(TurnId, Text)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covered: Vec<Covered>,
    pub usage: Usage,
    pub last_active: Option<Timestamp>,

    pub needs_plan: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// Answers that no turn has been given yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<(Approval, bool)>,
    /// On a root: what the tree may spend, and what it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    pub spent: Spent,

    /// Children that have not stopped, or whose descendants have not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<ThreadId, Child>,
    /// On a root: how many descendants have not stopped.
    pub descendants: usize,
    /// The team that it leads or, once that is archived, last led.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub led: Option<(TeamRef, Leading)>,
    /// The unread items of a retired team, until the team has been told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retired: Option<(TeamId, Vec<ItemId>)>,
    /// What the team that it leads has told it.
    #[serde(skip_serializing_if = "is_default")]
    pub team: TeamView,
    pub rallies: Rallies,
}

impl ThreadRecord {
    /// Whether the thread has work that no letter will come to remind it of.
    pub fn needs_actor(&self) -> bool {
        self.turn.is_some()
            || !self.approvals.is_empty()
            || self.presence.status == Status::Starting
    }

    pub fn park_reason(&self) -> Option<ParkReason> {
        let reason = if self.out_of_budget { ParkReason::Budget } else { ParkReason::Failures };
        self.parked.is_some().then_some(reason)
    }

    /// The threads that it waits for. One may come more than once.
    pub fn waits_for(&self) -> impl Iterator<Item = ThreadId> {
        self.work.questions.iter().map(|question| question.thread).chain(self.busy_children())
    }

    /// The members that are at work, and the children that owe it a result.
    pub fn busy_children(&self) -> impl Iterator<Item = ThreadId> {
        let owing = self.children.iter().filter(|(_, child)| child.open > 0).map(|(id, _)| *id);
        self.team.at_work.iter().copied().chain(owing)
    }
}

/// A thread's count of the messages that have gone back and forth with no other work in between.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rallies {
    /// For each peer, the place in their exchange of the last message received from it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub received: BTreeMap<ThreadId, usize>,
    /// Whether the thread has sent a message since it last did anything else.
    pub talking: bool,
}

impl Rallies {
    /// The place of the next message to `peer`.
    pub fn next(&self, peer: ThreadId) -> usize {
        self.received.get(&peer).map_or(1, |place| place + 1)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Life {
    /// Spawned, but its parent has not yet said whether the tree is paused or stopping.
    Newborn,
    #[default]
    Live,
    Stopping {
        deadline: Timestamp,
        /// Whether its parent forced it, and so needs no wake to learn of it.
        by_parent: bool,
    },
    Stopped,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub status: Status,
    /// Whether it has a running turn, an open request, a waking item or something to wait for or,
    /// once it has stopped, descendants that have not.
    pub busy: bool,
    /// Whether it is a member with work that keeps its lead's requests open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_work: bool,
    /// Whether its inbox has as many waking items as it may.
    pub full: bool,
}

impl Default for Presence {
    fn default() -> Self {
        Self { status: Status::Idle, busy: false, at_work: false, full: false }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct RunningTurn {
    pub id: TurnId,
    /// The numbers of the items that it started with. Their own rows still say `pending`.
    pub items: Vec<u64>,
    /// Whether it has reported early.
    pub reported: bool,
    pub cancel: Option<Cancel>,
    pub usage: Usage,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cancel {
    pub why: Why,
    /// When the turn is given up if the provider has not confirmed.
    pub abandon_at: Timestamp,
}

/// Why a turn was cancelled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Why {
    Interrupt,
    /// The interrupt of a tree has come down to it, and has reached its parent too.
    TreeInterrupt,
    Stop,
    Timeout,
    RuntimeShutdown,
    Suspend,
    Budget,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Retry {
    /// Attempts spent since the last success.
    pub spent: u32,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Owed {
    pub request: ItemId,
    pub by_parent: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Child {
    /// How many of this thread's requests the child has yet to end.
    pub open: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// A lead's own view of its team's life.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Leading {
    Active,
    Closing,
    Retired,
}

/// The teams whose mail a thread can have.
#[derive(Debug, Clone)]
pub(crate) struct Teams {
    pub member_of: Option<TeamRef>,
    pub led: Option<(TeamRef, Leading)>,
}
