//! A thread, as stored.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    ChildRecord, LeadRecord, LooseEndsRecord, Placement, Retry, RootRecord, TeamRef, TurnsRecord,
    WorkRecord, is_default,
};
use crate::domain::{
    Approval, Covered, ItemId, ParkReason, Question, Scope, Status, TeamId, Text, ThreadId, Timer,
    Timestamp, TurnId, Worktree,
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
    /// Whether it is a root whose agent runs elsewhere: see `thread/rules/external.rs`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub external: bool,
    /// Its root's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    pub cwd: Option<PathBuf>,
    pub worktree: Option<Worktree>,
    /// The user's directory that `cwd` stands for, if that is in its own worktree or an ancestor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    pub metadata: BTreeMap<String, String>,
    pub created_at: Timestamp,
}

impl Profile {
    /// A thread with no parent, and nothing but an agent.
    pub fn root(id: ThreadId, agent: String, created_at: Timestamp) -> Self {
        Self {
            id,
            name: None,
            agent,
            parent: None,
            root: id,
            depth: 0,
            team: None,
            ancestors: Vec::new(),
            external: false,
            tenant: None,
            cwd: None,
            worktree: None,
            project: None,
            metadata: BTreeMap::new(),
            created_at,
        }
    }

    /// The team that it is a member of.
    pub fn team_id(&self) -> Option<TeamId> {
        self.team.as_ref().map(|team| team.id)
    }
}

/// The part of a thread that changes, apart from its items. Admitting an item does not rewrite it.
///
/// No machine holds one. Each part of a thread owns its share, and the record is put together to be
/// written. The shares are flattened, so how they are grouped is no part of the store's format.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ThreadRecord {
    pub life: Life,
    /// Format 1 did not record this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<Timestamp>,
    /// What the thread last told the world about itself.
    pub presence: Presence,
    /// Every item below this number is settled, so a load reads only from here.
    pub floor: u64,
    /// How many items the inbox had admitted when this record was written.
    pub admitted: u64,
    /// When it has to be loaded, for a timer or a question's expiry. Until then it needs no actor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alarm: Option<Timestamp>,

    #[serde(flatten)]
    pub holds: HoldsRecord,
    #[serde(flatten)]
    pub session: SessionRecord,
    #[serde(skip_serializing_if = "is_default")]
    pub journal: JournalRecord,
    #[serde(flatten)]
    pub turns: TurnsRecord,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
    #[serde(flatten)]
    pub requests: RequestsRecord,
    #[serde(flatten)]
    pub approvals: ApprovalsRecord,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub host_questions: Vec<Question>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub timers: Vec<Timer>,
    #[serde(skip_serializing_if = "is_default")]
    pub checks: ChecksRecord,
    #[serde(skip_serializing_if = "is_default")]
    pub work: WorkRecord,
    #[serde(skip_serializing_if = "is_default")]
    pub loose_ends: LooseEndsRecord,
    /// The outcomes that were covered since the last turn started, for the next one's envelope.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub covered: Vec<Covered>,
    #[serde(rename = "rallies")]
    pub exchanges: ExchangeCounts,

    #[serde(flatten)]
    pub root: RootRecord,
    /// As a parent: its children that have not stopped, or whose descendants have not.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub children: BTreeMap<ThreadId, ChildRecord>,
    #[serde(flatten)]
    pub lead: LeadRecord,
    /// As a member: whether it has reported early since it was last given work.
    pub reported: bool,
}

impl ThreadRecord {
    /// Whether the thread has work that no letter will come to remind it of.
    pub fn needs_actor(&self) -> bool {
        self.presence.needs_actor(&self.turns, &self.approvals)
    }

    /// The threads that it waits for. One may come more than once.
    pub fn waits_for(&self) -> impl Iterator<Item = ThreadId> {
        let asked = self.work.questions.iter().map(|question| question.thread);
        let owing = self.children.iter().filter(|(_, child)| child.open > 0).map(|(id, _)| *id);
        asked.chain(self.lead.team.at_work.iter().copied()).chain(owing)
    }
}

/// Where a thread is in its life. `thread/life.rs` has the moves between these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Life {
    /// Its parent has not yet said whether the tree is paused or stopping.
    #[serde(rename = "newborn")]
    Spawned,
    #[default]
    Live,
    Stopping {
        deadline: Timestamp,
        /// Whether its parent forced it, and so needs no wake to learn of it.
        #[serde(rename = "by_parent")]
        forced_by_parent: bool,
    },
    Stopped,
}

/// What a thread says of itself, to the host and to its team.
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

/// Whether a member has parked after failures. One that is out of budget is still at work.
pub(crate) fn is_parked_by_failures(status: Status, at_work: bool) -> bool {
    status == Status::Parked && !at_work
}

impl Presence {
    pub fn is_parked_by_failures(self) -> bool {
        is_parked_by_failures(self.status, self.at_work)
    }

    /// Whether start-up has to load the thread.
    pub fn needs_actor(self, turns: &TurnsRecord, approvals: &ApprovalsRecord) -> bool {
        let is_due = matches!(self.status, Status::Starting | Status::Checking);
        turns.running.is_some() || !approvals.open.is_empty() || is_due
    }
}

impl Default for Presence {
    fn default() -> Self {
        Self { status: Status::Idle, busy: false, at_work: false, full: false }
    }
}

/// What keeps a thread from starting turns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HoldsRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paused: Option<Scope>,
    /// The cause, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parked: Option<String>,
    /// Whether it is parked for want of budget, and so still has its work.
    #[serde(skip_serializing_if = "is_default")]
    pub out_of_budget: bool,
}

impl HoldsRecord {
    pub fn park_reason(&self) -> Option<ParkReason> {
        match (&self.parked, self.out_of_budget) {
            (None, _) => None,
            (Some(_), true) => Some(ParkReason::Budget),
            (Some(_), false) => Some(ParkReason::Failures),
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SessionRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// What the provider needs to restore its session.
    #[serde(rename = "session", skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// The edition of briefings in which the session last completed a turn.
    pub briefed_in: Option<u64>,
    /// Whether the session was lost, and the agent has yet to complete a turn that says so.
    pub history_lost: bool,
    /// None until the thread has had a cost, and in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<CostRecord>,
    /// How many of its wakes the agent has used by speaking after its last turn.
    #[serde(skip_serializing_if = "is_default")]
    pub late_wakes: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// Whether its last session was on another machine than the one that it is on now.
    #[serde(skip_serializing_if = "is_default")]
    pub has_moved: bool,
    /// The cause, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for_worker: Option<String>,
}

/// Which rows its journal has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct JournalRecord {
    pub entries: u64,
    pub bytes: usize,
}

/// How much of a session's running total of cost has been counted.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct CostRecord {
    pub total: f64,
    /// The total that the agent went on from when it last started.
    pub base: f64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RequestsRecord {
    /// Requests that a turn has delivered and that have not ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Owed>,
    /// The latest reply, which they will end with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_reply: Option<(TurnId, Text)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Owed {
    pub request: ItemId,
    pub by_parent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_schema: Option<Arc<Value>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChecksRecord {
    /// How often the work under way has been sent back.
    pub refusals: u32,
    /// Why it fails, while the turn that was refused for the last time is being cancelled.
    pub failure: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ApprovalsRecord {
    /// Whether it may change nothing until its plan is approved.
    pub needs_plan: bool,
    #[serde(rename = "approvals", skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<Approval>,
    /// Answers that no turn has been given yet.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<(Approval, bool)>,
}

/// A thread's count of the messages that have gone back and forth with no other work in between.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ExchangeCounts {
    /// For each peer, the count that came with the last message from it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub received: BTreeMap<ThreadId, usize>,
    /// Whether the thread has sent a message since it last did anything else.
    pub talking: bool,
}

impl ExchangeCounts {
    /// The count that goes with the next message to `peer`.
    pub fn next(&self, peer: ThreadId) -> usize {
        self.received.get(&peer).map_or(1, |count| count + 1)
    }
}
