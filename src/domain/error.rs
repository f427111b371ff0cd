//! Refusals and failures. A model reads these messages too, so each says what to do instead.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::{
    ApprovalId, BudgetBound, ItemId, Limit, QuestionId, TaskId, TaskStatus, TeamId, ThreadId,
    TimerId, TurnId,
};

/// The result of a call to the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An alias, because serde would otherwise borrow the text from its input.
type Reason = &'static str;

/// Why a call did not take effect.
///
/// A refused call changes nothing, though an agent's is noted in the events and in its transcript.
/// After [`Storage`](Self::Storage), [`LeaseLost`](Self::LeaseLost) or [`Closed`](Self::Closed) the
/// call may or may not be on disk: repeat it with its idempotency key to find out.
///
/// Its serialized form carries it to a worker, and may change. Other programs use its [`code`](Self::code).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is explained by its variant's message")]
pub enum Error {
    /// A value has the wrong form.
    #[error("{0}")]
    InvalidArgument(String),
    /// A name breaks the rule for names.
    #[error("{name:?} is not a valid name: {reason}")]
    #[non_exhaustive]
    InvalidName {
        name: String,
        #[serde(deserialize_with = "super::name::read_reason")]
        reason: Reason,
    },
    /// The call would go past a [`Limit`].
    #[error("the limit `{limit}` is {max}: {}", limit.advice())]
    #[non_exhaustive]
    LimitExceeded { limit: Limit, max: usize },

    /// No provider is registered under this name.
    #[error("there is no agent {name:?}; the agents are: {}", list(known))]
    #[non_exhaustive]
    UnknownAgent { name: String, known: Vec<String> },
    /// The team has nobody of this name.
    #[error("the team has no member {name:?}; the names are: {}", list(known))]
    #[non_exhaustive]
    UnknownMember { name: String, known: Vec<String> },
    /// The caller has no team of this name.
    #[error("you have no team {name:?}; your teams are: {}", list(known))]
    #[non_exhaustive]
    UnknownTeamName { name: String, known: Vec<String> },
    /// There is no tool of this name.
    #[error("there is no tool {name:?}; the tools are: {}", list(known))]
    #[non_exhaustive]
    UnknownTool { name: String, known: Vec<String> },
    /// No thread has this id.
    #[error("there is no thread {0}")]
    UnknownThread(ThreadId),
    /// No team has this id.
    #[error("there is no team {0}")]
    UnknownTeam(TeamId),
    /// The board has no such task.
    #[error("this team's board has no task {0:?}; team_tasks_list shows the ids")]
    UnknownTask(String),
    /// No item has this id.
    #[error("there is no item {0}")]
    UnknownItem(ItemId),
    /// No turn has this id.
    #[error("there is no turn {0}")]
    UnknownTurn(TurnId),
    /// No approval with this id is waiting.
    #[error("no approval {0} is waiting; it may have been answered, expired or withdrawn")]
    UnknownApproval(ApprovalId),
    /// No question with this id is waiting.
    #[error("no question {0} is waiting; it may have been answered, expired or withdrawn")]
    UnknownQuestion(QuestionId),
    /// No timer with this id is waiting.
    #[error("no timer {0} is waiting; it may have fired, or been cancelled")]
    UnknownTimer(TimerId),

    /// The caller is in no team.
    #[error("you are in no team; start one with team_create")]
    NoTeam,
    /// The call is for the team's lead.
    #[error("only the lead may do this; ask it with team_message")]
    NotLead,
    /// The call is for the thread's parent.
    #[error("{0} is not your child; only its parent may do this")]
    NotParent(ThreadId),
    /// The item is in another thread's inbox.
    #[error("{0} was not sent to you; you can read only your own mail")]
    NotRecipient(ItemId),
    /// The call is for the task's claimant or the lead.
    #[error("only its claimant or the lead may end {0}; claim it first with team_claim")]
    NotClaimant(TaskId),
    /// The caller's role denies it this tool.
    #[error("your role does not have the tool {0}; do without it")]
    ToolDenied(String),
    /// The caller's role does not let it spawn this agent.
    #[error("you may not spawn the agent {agent:?}; pass `agent`, one of: {}", list(allowed))]
    #[non_exhaustive]
    SpawnDenied { agent: String, allowed: Vec<String> },
    /// The call comes from outside the caller's running turn.
    #[error(
        "your turn is over, and tools work only while it runs; if you have more to report, say it \
         in plain text, which is passed on"
    )]
    TurnOver,

    /// A member that has not stopped has this name.
    #[error("the team already has a member {0:?}; pick another name, or shut that one down")]
    NameTaken(String),
    /// The thread already leads a team.
    #[error("you already lead the team {0:?}; use it, or end it with team_cleanup first")]
    AlreadyLeads(String),
    /// The thread is stopping or has stopped.
    #[error("{0} was shut down and takes no more work; spawn a new one")]
    Stopped(ThreadId),
    /// The team is being cleaned up, or has been.
    #[error("the team {0} was cleaned up; team_results still reads its mail")]
    TeamArchived(TeamId),
    /// The call is for a thread that has stopped or, if it is a merge, is idle.
    #[error("{0} has not stopped; shut it down first or, for a merge, wait until it is idle")]
    NotStopped(ThreadId),
    /// The call is for a team that is archived.
    #[error("the team {0} is not archived; clean it up first")]
    NotArchived(TeamId),
    /// The tree has spent its budget, of which this is the part that ran out.
    /// [`Error::budget_bound`] has it as a value.
    #[error("the tree's budget of {0} is used up; only the host can raise it")]
    BudgetExhausted(String),
    /// The caller may start no other agent before its plan is approved.
    #[error("your plan is not approved yet; send it to the lead as your reply")]
    PlanNotApproved,
    /// The member has no plan that waits for an answer.
    #[error("{0} needs no approval of a plan; send a plain message")]
    NoPlan(ThreadId),
    /// A merge would overwrite something in the lead's directory that git has no record of.
    #[error(
        "nothing was merged, because that would overwrite what git ignores or has not seen yet, at: {}; move that away, and merge again",
        list(files)
    )]
    #[non_exhaustive]
    MergeOverlap { files: Vec<String> },
    /// The member and the lead's directory have changed the same lines.
    #[error("nothing was merged, because of conflicts in: {}. {advice}", list(files))]
    #[non_exhaustive]
    MergeConflict { files: Vec<String>, advice: String },
    /// The member has stopped in the middle of a git command, or has left conflict markers.
    #[error(
        "nothing was merged, because the member's work is not finished: {cause}. Ask it with team_message to finish or abort that, or do so yourself if it has stopped, and merge again"
    )]
    #[non_exhaustive]
    MergeUnfinished { files: Vec<String>, cause: String },
    /// The [setup](crate::Builder::worktree_setup) of a worktree failed.
    #[error("the worktree's setup failed: {0}")]
    Setup(String),
    /// A git command failed.
    #[error("git failed: {0}")]
    Git(String),
    /// Cleanup without `force` found members at work.
    #[error(
        "still at work: {}; wait for them with thread_wait, shut them down, or pass force",
        list(members)
    )]
    #[non_exhaustive]
    TeamBusy { members: Vec<String> },
    /// The task depends on tasks that have not ended.
    #[error("{task} is blocked until these end: {}", list(on))]
    #[non_exhaustive]
    TaskBlocked { task: TaskId, on: Vec<TaskId> },
    /// The task is claimed by, or assigned to, somebody else.
    #[error("{task} belongs to {by}; claim another")]
    #[non_exhaustive]
    TaskTaken { task: TaskId, by: String },
    /// The task has already ended.
    #[error("{task} is already {status}")]
    #[non_exhaustive]
    TaskEnded { task: TaskId, status: TaskStatus },
    /// A check has refused the work on a task, which is therefore still open.
    #[error("{0}")]
    CheckFailed(String),
    /// One reply cannot be the value of two requests.
    #[error(
        "{0} is open and has a `reply_schema` too; wait for its outcome, or ask another thread"
    )]
    SchemaPending(ItemId),
    /// New tasks depend on each other in a circle.
    #[error("the dependencies of these tasks form a cycle: {}; remove one", list(keys))]
    #[non_exhaustive]
    DependencyCycle { keys: Vec<String> },

    /// The events after the given sequence number are no longer all stored.
    #[error("those events have expired; the oldest one stored is {oldest}")]
    #[non_exhaustive]
    EventsExpired { oldest: u64 },
    /// The call needs a worker, and none that will do is connected. It may succeed later.
    #[error("{0}; try again later")]
    NoWorker(String),
    /// An actor failed on this call until it ran out of restarts.
    #[error("the runtime failed on this call: {0}")]
    ActorFailed(String),
    /// Another runtime has the store open.
    #[error("{store} is in use by {}", pid.map_or("another runtime".into(), |pid| format!("process {pid}")))]
    #[non_exhaustive]
    StoreLocked { store: String, pid: Option<u32> },
    /// The store cannot be read or written.
    #[error("storage failed: {0}")]
    Storage(String),
    /// No primary of the store's database answers. Another try may succeed.
    #[error("cannot reach PostgreSQL: {0}")]
    StoreUnreachable(String),
    /// The runtime no longer leads its store on PostgreSQL, and has ended. A standby takes over.
    #[error("this coordinator has lost its lease: {0}")]
    LeaseLost(String),
    /// The runtime was opened to look at its store, and runs no actor.
    #[error("the store is open only for reading")]
    ReadOnly,
    /// The runtime has shut down.
    #[error("the runtime has shut down")]
    Closed,
}

impl Error {
    /// The part of the budget that ran out, if this is [`BudgetExhausted`](Self::BudgetExhausted).
    pub fn budget_bound(&self) -> Option<BudgetBound> {
        match self {
            Self::BudgetExhausted(bound) => bound.parse().ok(),
            _ => None,
        }
    }

    /// A stable name for the variant, such as `unknown_member`, for use outside Rust.
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidArgument(_) => "invalid_argument",
            Self::InvalidName { .. } => "invalid_name",
            Self::LimitExceeded { .. } => "limit_exceeded",
            Self::UnknownAgent { .. } => "unknown_agent",
            Self::UnknownMember { .. } => "unknown_member",
            Self::UnknownTeamName { .. } | Self::UnknownTeam(_) => "unknown_team",
            Self::UnknownTool { .. } => "unknown_tool",
            Self::UnknownThread(_) => "unknown_thread",
            Self::UnknownTask(_) => "unknown_task",
            Self::UnknownItem(_) => "unknown_item",
            Self::UnknownTurn(_) => "unknown_turn",
            Self::UnknownApproval(_) => "unknown_approval",
            Self::UnknownQuestion(_) => "unknown_question",
            Self::UnknownTimer(_) => "unknown_timer",
            Self::CheckFailed(_) => "check_failed",
            Self::SchemaPending(_) => "schema_pending",
            Self::NotStopped(_) => "not_stopped",
            Self::NotArchived(_) => "not_archived",
            Self::BudgetExhausted(_) => "budget_exhausted",
            Self::PlanNotApproved => "plan_not_approved",
            Self::NoPlan(_) => "no_plan",
            Self::MergeOverlap { .. } => "merge_overlap",
            Self::MergeConflict { .. } => "merge_conflict",
            Self::MergeUnfinished { .. } => "merge_unfinished",
            Self::Setup(_) => "setup",
            Self::Git(_) => "git",
            Self::NoTeam => "no_team",
            Self::NotLead => "not_lead",
            Self::NotParent(_) => "not_parent",
            Self::NotRecipient(_) => "not_recipient",
            Self::NotClaimant(_) => "not_claimant",
            Self::ToolDenied(_) => "tool_denied",
            Self::SpawnDenied { .. } => "spawn_denied",
            Self::TurnOver => "turn_over",
            Self::NameTaken(_) => "name_taken",
            Self::AlreadyLeads(_) => "already_leads",
            Self::Stopped(_) => "stopped",
            Self::TeamArchived(_) => "team_archived",
            Self::TeamBusy { .. } => "team_busy",
            Self::TaskBlocked { .. } => "task_blocked",
            Self::TaskTaken { .. } => "task_taken",
            Self::TaskEnded { .. } => "task_ended",
            Self::DependencyCycle { .. } => "dependency_cycle",
            Self::EventsExpired { .. } => "events_expired",
            Self::NoWorker(_) => "no_worker",
            Self::ActorFailed(_) => "actor_failed",
            Self::StoreLocked { .. } => "store_locked",
            Self::Storage(_) => "storage",
            Self::StoreUnreachable(_) => "store_unreachable",
            Self::LeaseLost(_) => "lease_lost",
            Self::ReadOnly => "read_only",
            Self::Closed => "closed",
        }
    }
}

fn list(values: &[impl Display]) -> String {
    if values.is_empty() {
        return "none".into();
    }
    values.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// The start of a bad value, so that an error never echoes a megabyte.
pub(crate) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
