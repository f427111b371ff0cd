//! Threads, as a host sees them.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Budget, Changes, Kept, Spent, TeamId, TenantHold, ThreadId, Timestamp, TurnId, Usage, Worktree,
};

words! {
    /// What a thread is doing. Only `Stopped` is terminal.
    Status {
        /// It has nothing to do.
        Idle = "idle",
        /// It has a waking item and waits for the batch window, a retry, a worker, a slot or its session.
        Starting = "starting",
        /// A turn is running.
        Working = "working",
        /// Its turn is over, and it waits for a child, its team, a teammate's answer or a reminder.
        Waiting = "waiting",
        /// It waits for the host to answer an approval or a question.
        Blocked = "blocked",
        /// Its work is over, and its check has yet to pass it.
        Checking = "checking",
        /// The host has paused or suspended it.
        Paused = "paused",
        /// It ran out of attempts or of budget. A new request or `resume` lets it try again.
        Parked = "parked",
        /// It was told to stop and is finishing its last turn.
        Stopping = "stopping",
        /// It will never run again.
        Stopped = "stopped",
    }
}

words! {
    /// Why a thread is parked.
    ParkReason {
        /// Its turns, its session or its actor kept failing. Its requests have ended as failed.
        Failures = "failures",
        /// Its tree's budget is used up. Its requests stay open.
        Budget = "budget",
    }
}

words! {
    /// How far a pause, suspend, resume or interrupt reaches.
    Scope {
        /// The thread alone.
        Thread = "thread",
        /// The thread and all its descendants.
        Tree = "tree",
    }
}

words! {
    /// What becomes of a turn that a crash or a shutdown cut off.
    Recovery {
        /// It runs again, with its items marked `redelivered`.
        Retry = "retry",
        /// It does not run again, and its requests end as interrupted.
        Report = "report",
    }
}

/// A thread's identity and present state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ThreadInfo {
    /// The thread.
    pub id: ThreadId,
    /// Its name. Every member has one.
    pub name: Option<String>,
    /// The provider that runs its turns.
    pub agent: String,
    /// What it is doing.
    pub status: Status,
    /// Whether it has a turn, an open request, a waking item or something to wait for. So if it is
    /// paused, this says whether any work waits for it to be resumed.
    #[serde(default)]
    pub has_work: bool,
    /// Whether its running turn has been reported as stalled, and has been silent since.
    #[serde(default)]
    pub stalled: bool,
    /// Why it is parked, if it is, in words for a person.
    pub parked: Option<String>,
    /// The same for a program.
    pub park_reason: Option<ParkReason>,
    /// The threads that it waits for: children that owe it a result, members of its team that are
    /// at work, and teammates that owe it an answer.
    #[serde(default)]
    pub waits_for: Vec<ThreadId>,
    /// The time before which no turn of its agent starts, if that is rate-limited.
    pub rate_limited_until: Option<Timestamp>,
    /// The worker that it runs on, once it has had one.
    pub worker: Option<String>,
    /// Why it waits for a worker, if it does, in words for a person.
    pub waits_for_worker: Option<String>,
    /// When the next reminder that it waits for is due.
    pub reminder_at: Option<Timestamp>,
    /// The tenant of its tree.
    pub tenant: Option<String>,
    /// Why no turn of that tenant starts, if that is so.
    pub tenant_hold: Option<TenantHold>,
    /// The thread that gets its outcomes.
    pub parent: Option<ThreadId>,
    /// The top of its tree, which may be the thread itself.
    pub root: ThreadId,
    /// The team that it is a member of.
    pub team: Option<TeamId>,
    /// The team that it leads.
    pub leads: Option<TeamId>,
    /// The model for its next turn, or none for the provider's default.
    pub model: Option<String>,
    /// The mode for its next turn, or none for the provider's default.
    pub mode: Option<String>,
    /// The directory that its agent works in, on the machine where that runs.
    pub cwd: Option<PathBuf>,
    /// Its own checkout, if it is a member that has one.
    pub worktree: Option<Worktree>,
    /// Its changes that had not reached its lead's directory after its last turn, merge or cleanup.
    pub unmerged: Option<Changes>,
    /// Whether its team's cleanup has dealt with its worktree. A later merge of what was kept makes
    /// this false again, since the worktree can then go.
    #[serde(default)]
    pub cleaned_up: bool,
    /// What that cleanup did not delete, until it is merged.
    pub kept: Option<Kept>,
    /// Whether it may change nothing until its plan is approved.
    pub needs_plan: bool,
    /// On a root: the tree's budget.
    pub budget: Option<Budget>,
    /// On a root: what the tree has used, which is what counts against that budget.
    pub spent: Option<Spent>,
    /// The host's own labels.
    pub metadata: BTreeMap<String, String>,
    /// Its running turn, or else its last one.
    pub last_turn: Option<TurnId>,
    /// When it last showed a sign of life, as of its last stored change.
    /// [`Thread::activity`](crate::Thread::activity) is up to the moment.
    pub last_active: Option<Timestamp>,
    /// How many turns it has started.
    pub turns: u64,
    /// What all its turns have used.
    pub usage: Usage,
    /// When it was created.
    pub created_at: Timestamp,
}
