//! The stored form of the machines' state. Each type here is part of the store's format.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Key, Made, Signal};
use crate::domain::{
    Approval, ApprovalId, Budget, Changes, Covered, Envelope, Item, ItemId, ItemState, Left, Mail,
    Member, Outcome, Priority, Scope, Spent, Status, Task, TaskId, TaskStatus, TeamId, Text,
    ThreadId, Timestamp, TurnEnd, TurnId, Usage, Worktree,
};

/// One change to the store.
#[derive(Debug, Clone)]
pub(crate) enum Write {
    Profile(Arc<Profile>),
    Thread(ThreadId, Box<ThreadRecord>),
    /// Whether start-up has to load the thread.
    Busy(ThreadId, bool),
    Item(Arc<ItemRecord>),
    Outcome(ItemId, OutcomeRecord),
    TurnStart(Arc<TurnStart>),
    TurnEnd(TurnId, TurnEnd),
    Team(Box<TeamRecord>),
    /// The latest team that a thread has led under a name.
    TeamName(ThreadId, TeamRef),
    Member(TeamId, MemberRecord),
    Task(TeamId, TaskRecord),
    Key(Key, KeyRecord),
    /// Lists a thread under its parent, for good.
    Child(ThreadId, ThreadId),
    /// Stores an approval that waits or, with none, deletes it.
    Approval(ApprovalId, Option<Approval>),
    Agent(AgentRecord),
    /// Marks the id of a thread or a team whose rows are being deleted.
    Erased(u64),
    /// Rewrites the counter of ids, and so marks the store as being in the current format.
    LastId(u64),
    /// Deletes a row by the store's own key for it.
    Delete(Vec<u8>),
    /// Stores a signal under its number or, with none, deletes it.
    Signal(u64, Option<Box<Signal>>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TeamRef {
    pub id: TeamId,
    pub name: String,
}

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

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ThreadRecord {
    /// Whether the thread has work that no letter will come to remind it of.
    pub fn needs_actor(&self) -> bool {
        self.turn.is_some()
            || !self.approvals.is_empty()
            || self.presence.status == Status::Starting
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

/// What a thread has taken on, besides the requests that it owes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Work {
    pub duty: Duty,
    /// Its own questions that have no answer yet.
    pub questions: BTreeSet<ItemId>,
    /// Whether its last turn did not complete, and is to run again.
    pub cut_short: bool,
    /// A task that woke its last turn, and that this turn then ended.
    pub ended_task: Option<TaskId>,
}

/// What a member owes its lead for the work under way, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Duty {
    /// There is no work, or it is the host's.
    #[default]
    None,
    /// The lead waits for it, and needs no word of how it ends: it answers a question, or the
    /// lead has had that word.
    Finish,
    /// The lead waits for it, and is told how it ends.
    Report,
}

/// The facts from which an outcome's `left` is made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LooseEnds {
    /// By team: the tasks that it holds, or all that are open on a board that it leads or led.
    pub tasks: BTreeMap<TeamId, Arc<[Left]>>,
    /// By member: its own changes, and those of members below it.
    pub unmerged: BTreeMap<ThreadId, Unmerged>,
    /// The titles of the refusals that its running or last turn has done nothing after.
    pub denied: Vec<String>,
    /// What its lead has been told is left, and so is no news again.
    pub told: Vec<Left>,
    /// Whether its last requests did not complete, so that the next may be the same job again.
    pub may_be_retried: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unmerged {
    pub team: TeamId,
    pub name: String,
    pub branch: String,
    pub changes: Changes,
    /// How many turns the member had started when it said so.
    pub turns: u64,
}

/// A lead's knowledge of its team's work.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TeamView {
    pub at_work: BTreeSet<ThreadId>,
    /// What has happened since the lead last looked.
    pub unseen: Unseen,
    /// Whether the team has come to rest since then.
    pub rested: bool,
}

/// Whether coming to rest is news. Each overrides those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Unseen {
    #[default]
    Nothing,
    /// A member left something undone and said nothing. It is news if anything is still left.
    LooseEnd,
    /// The board has changed, or the lead gave up a wait for the team. It is news.
    Progress,
    /// The host has interrupted the tree. It is no news, whatever else has happened.
    Interrupt,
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

/// When a pending item is a reason to start a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wake {
    Now,
    Never,
    /// Once the sender's group has no open request.
    WithGroup,
    /// Once its team is at rest.
    WithTeam,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ItemRecord {
    pub item: Item,
    pub text: Text,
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spent: bool,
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
}

impl ItemRecord {
    pub fn mail(&self) -> Mail {
        Mail { item: self.item.clone(), text: self.text.to_string() }
    }

    pub fn is_open_request(&self) -> bool {
        self.item.kind.is_request() && !self.spent
    }

    pub fn is_open_question(&self) -> bool {
        self.item.asks && !self.answered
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TeamRecord {
    pub id: TeamId,
    pub name: String,
    pub lead: ThreadId,
    pub phase: Phase,
    pub metadata: BTreeMap<String, String>,
    pub created_at: Timestamp,
    pub lead_full: bool,
    /// The members that are at work, as the lead has been told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_work: BTreeSet<ThreadId>,
    /// Why its actor is set aside, if it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set_aside: Option<String>,
    /// What the lead was last told about its actor's failing, until the host resumes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told_fault: Option<String>,
}

/// The stages of cleanup.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Active,
    /// Waits for the members to stop.
    Closing,
    /// Waits for the lead to retire the team's items.
    Retiring,
    Archived {
        unread: Vec<ItemId>,
        at: Timestamp,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MemberRecord {
    pub name: String,
    pub thread: ThreadId,
    pub presence: Presence,
}

impl MemberRecord {
    pub fn view(&self) -> Member {
        let Presence { status, at_work, .. } = self.presence;
        Member { name: self.name.clone(), thread: self.thread, status, at_work }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub id: TaskId,
    pub content: Text,
    pub status: TaskStatus,
    pub priority: Priority,
    pub depends_on: Vec<TaskId>,
    /// Its assignee or, once it is in progress, its claimant.
    pub holder: Option<Holder>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Text>,
}

impl TaskRecord {
    pub fn view(&self) -> Task {
        Task {
            id: self.id,
            content: self.content.to_string(),
            status: self.status,
            priority: self.priority,
            depends_on: self.depends_on.clone(),
            assignee: self.holder.as_ref().map(|holder| holder.name.clone()),
            result: self.result.as_deref().map(str::to_owned),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub thread: ThreadId,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeyRecord {
    pub made: Made,
    pub at: Timestamp,
}

impl KeyRecord {
    pub fn new(made: &Made, at: Timestamp) -> Self {
        Self { made: made.clone(), at }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentRecord {
    pub name: String,
    /// How many backoffs rate limits have started since its last success.
    pub limited: u32,
    pub resting_until: Option<Timestamp>,
    /// The place in its pool of the next new thread's model.
    pub rotation: usize,
}
