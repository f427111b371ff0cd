//! The stored record of what happened, in order.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Address, Approval, ApprovalId, BudgetBound, Changes, Initiator, ItemId, ItemKind, ItemState,
    Kept, Progress, Provenance, Question, QuestionEnd, QuestionId, Sender, Status, TaskId,
    TaskStatus, TeamId, ThreadId, TimerId, Timestamp, TurnId, TurnStatus, Verdict,
};

/// The id of a thread or a team.
const ADDRESS_PATTERN: &str = "^(th|tm)_[1-9][0-9]*$";

/// Something that happened and is on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Event {
    /// Counts from 1 without gaps, across restarts.
    pub seq: u64,
    /// When it happened.
    pub at: Timestamp,
    /// What happened.
    #[serde(flatten)]
    pub kind: EventKind,
}

/// What happened. Events carry ids; look an id up for the bodies.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are named after the types that document them")]
pub enum EventKind {
    /// A thread was created or spawned.
    #[non_exhaustive]
    ThreadCreated {
        thread: ThreadId,
        name: Option<String>,
        agent: String,
        parent: Option<ThreadId>,
        team: Option<TeamId>,
    },
    /// A thread's status changed.
    #[non_exhaustive]
    StatusChanged { thread: ThreadId, status: Status },
    /// The host set a thread's model, mode or budget.
    #[non_exhaustive]
    SettingsChanged { thread: ThreadId },
    /// An inbox admitted an item.
    #[non_exhaustive]
    ItemAdmitted { item: ItemId, kind: ItemKind, from: Sender, wakes: bool },
    /// Items of one inbox reached a final state.
    #[non_exhaustive]
    ItemsSettled {
        items: Vec<ItemId>,
        #[serde(flatten)]
        state: ItemState,
    },
    /// A turn started.
    #[non_exhaustive]
    TurnStarted { turn: TurnId, attempt: u32, initiator: Initiator, items: Vec<ItemId> },
    /// A running turn reported something.
    #[non_exhaustive]
    Progress { turn: TurnId, progress: Progress },
    /// A turn ended. `cause` says why, unless it completed.
    #[non_exhaustive]
    TurnEnded { turn: TurnId, status: TurnStatus, confirmed: bool, cause: Option<String> },
    /// A running turn has been silent for too long.
    #[non_exhaustive]
    TurnStalled { turn: TurnId },
    /// A running turn took items.
    #[non_exhaustive]
    ItemsSteered { turn: TurnId, items: Vec<ItemId> },
    /// A running turn read items through a tool. They are covered if it completes.
    #[non_exhaustive]
    ItemsRead { turn: TurnId, items: Vec<ItemId> },
    /// A turn waits for the host's permission.
    #[non_exhaustive]
    ApprovalRequested { approval: Approval },
    /// An approval no longer waits.
    #[non_exhaustive]
    ApprovalEnded { approval: ApprovalId, verdict: Verdict },
    /// A thread waits for a person's answer.
    #[non_exhaustive]
    QuestionAsked { question: Question },
    /// A question no longer waits.
    #[non_exhaustive]
    QuestionEnded { question: QuestionId, end: QuestionEnd },
    /// A reminder or a recurring prompt was set.
    #[non_exhaustive]
    TimerSet { timer: TimerId, due_at: Timestamp },
    /// A timer has put this item in its thread's inbox.
    #[non_exhaustive]
    TimerFired { timer: TimerId, item: ItemId },
    /// A timer will not fire again: it was cancelled, or has ended with its thread or its work.
    #[non_exhaustive]
    TimerCancelled { timer: TimerId },
    /// A check or a schema has passed a thread's work, on this task or else on its requests. Or it
    /// has refused it, for the cause in `refusal`.
    #[non_exhaustive]
    WorkChecked { thread: ThreadId, task: Option<TaskId>, refusal: Option<String> },
    /// The host has set a tenant's quota, or held or resumed it.
    #[non_exhaustive]
    TenantChanged { tenant: String },
    /// A tenant has used up this part of its budget, and starts no more turns.
    #[non_exhaustive]
    TenantExhausted { tenant: String, bound: BudgetBound },
    /// A turn was refused permission without the host being asked.
    #[non_exhaustive]
    PermissionDenied { turn: TurnId, title: String, cause: String },
    /// A turn's call of one of teamwake's tools was refused.
    #[non_exhaustive]
    ToolRefused { turn: TurnId, tool: String, cause: String },
    /// A thread has parked because its tree's budget is used up. `bound` is the part that ran out,
    /// and has no value only in events that the first release stored.
    #[non_exhaustive]
    BudgetExhausted { root: ThreadId, thread: ThreadId, cause: String, bound: Option<BudgetBound> },
    /// No turn of this agent starts until the given time.
    #[non_exhaustive]
    RateLimited { agent: String, until: Timestamp },
    /// The host lifted an agent's backoff.
    #[non_exhaustive]
    AgentResumed { agent: String },
    /// The host changed an agent's role.
    #[non_exhaustive]
    RoleChanged { agent: String },
    /// The thread or team with this id was deleted.
    #[non_exhaustive]
    Purged {
        #[schemars(regex(pattern = ADDRESS_PATTERN))]
        id: String,
    },
    /// Requests ended in an outcome.
    #[non_exhaustive]
    RequestsEnded { outcome: Provenance },
    /// A provider could not open a thread's session.
    #[non_exhaustive]
    SessionFailed { thread: ThreadId, cause: String },
    /// A thread's session could not be restored, or was full. It goes on in a new one.
    #[non_exhaustive]
    SessionLost { thread: ThreadId },
    /// A team was created.
    #[non_exhaustive]
    TeamCreated { team: TeamId, name: String, lead: ThreadId },
    /// A team's cleanup began.
    #[non_exhaustive]
    TeamClosing { team: TeamId },
    /// A team's cleanup ended.
    #[non_exhaustive]
    TeamArchived { team: TeamId, unread: usize },
    /// A task was added or changed.
    #[non_exhaustive]
    TaskChanged { team: TeamId, task: TaskId, status: TaskStatus, assignee: Option<String> },
    /// The actor of the thread or team with this id failed, and is restarted from the store.
    #[non_exhaustive]
    ActorRestarted {
        #[schemars(regex(pattern = ADDRESS_PATTERN))]
        actor: String,
        cause: String,
    },
    /// The actor of the thread or team with this id kept failing on a letter that it must not
    /// skip. It handles nothing more until the host resumes or stops it.
    #[non_exhaustive]
    ActorSetAside {
        #[schemars(regex(pattern = ADDRESS_PATTERN))]
        actor: String,
        cause: String,
    },
    /// After a turn, a member's unmerged changes are these.
    #[non_exhaustive]
    FilesChanged { thread: ThreadId, changes: Changes },
    /// A member's changes were brought into its lead's directory.
    #[non_exhaustive]
    WorkMerged { thread: ThreadId, changes: Changes },
    /// A member's changes could not be merged.
    #[non_exhaustive]
    MergeRefused { thread: ThreadId, cause: String },
    /// Cleanup threw these changes of a member away, as it was told to. The git ref `saved_as` has
    /// them until the team is purged.
    #[non_exhaustive]
    WorkDiscarded { thread: ThreadId, changes: Changes, saved_as: String },
    /// Cleanup has removed a member's worktree and branch, except for what it has kept.
    #[non_exhaustive]
    WorktreeSwept { thread: ThreadId, kept: Option<Kept> },
    /// A thread's session runs, but not as the host may expect. For example, its agent has no mode
    /// in which the policy binds it, or has never reached the tools.
    #[non_exhaustive]
    SessionWarning { thread: ThreadId, cause: String },
    /// A thread's agent said this while it had no turn. Its parent, if it has one, gets a message.
    #[non_exhaustive]
    SaidAfterTurn { thread: ThreadId, text: String },
    /// A worker has connected.
    #[non_exhaustive]
    WorkerJoined { worker: String },
    /// A worker has drained, or is lost.
    #[non_exhaustive]
    WorkerLeft { worker: String, cause: String },
    /// A thread cannot go on until a worker can take it.
    #[non_exhaustive]
    WorkerAwaited { thread: ThreadId, cause: String },
    /// A thread now runs on this worker or, with none, on the coordinator again.
    #[non_exhaustive]
    ThreadPlaced { thread: ThreadId, worker: Option<String> },
}

impl EventKind {
    /// The thread or team of an [`ActorRestarted`](Self::ActorRestarted), an
    /// [`ActorSetAside`](Self::ActorSetAside) or a [`Purged`](Self::Purged), whose fields hold its
    /// id as text. None for any other event.
    pub fn address(&self) -> Option<Address> {
        match self {
            Self::ActorRestarted { actor: id, .. }
            | Self::ActorSetAside { actor: id, .. }
            | Self::Purged { id } => id.parse().ok(),
            _ => None,
        }
    }
}
