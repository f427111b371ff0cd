//! What passes between a thread's machine and whatever runs its turns.
//!
//! An *attempt* is one try at running a turn. One that is released before its turn starts does not
//! count towards `max_attempts`. It goes like this:
//!
//! ```text
//! machine                 executor
//!    | -- Start ------------> |  waits for a worker, a worktree and a slot
//!    | <---------- GotSlot -- |
//!    | -- OpenSession ------> |  only once the tree's budget has granted the turn
//!    | <----------- Opened -- |
//!    | -- Run --------------> |  the machine has chosen the items only now
//!    | <--- Began, Progress - |
//!    | <--- Inspected, Ended  |
//! ```
//!
//! Until the turn has an id, a random `ticket` tells the reports of one attempt from the next's.
//! A session outlives its attempts, and can send [`SessionNews`] at any time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    domain::{
        AgentSpec, Changes, Error, ItemId, Permissions, ProviderError, Question, Text, ThreadId,
        Timer, TurnId, transcript::Note,
    },
    machine::record::{ItemRecord, Profile, Teams, TurnStart, Unmerged},
};

/// What a thread's machine asks of the executor.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Begin an attempt: take a slot, and report `GotSlot`.
    Start { ticket: u64, session: Box<SessionSpec> },
    /// Open the session, and report `Opened` or `OpenFailed`.
    OpenSession,
    /// Run a turn in the session that was opened, then report `Ended`.
    Run(Box<Dispatch>),
    /// Offer items to the running turn, and report `Steered` under the name of `item`.
    Steer { turn: TurnId, item: ItemId, items: Vec<Arc<ItemRecord>> },
    /// Ask the provider to end the turn.
    Cancel,
    /// Give up the attempt, whatever stage it is in.
    Release,
    /// Check the work, which takes a slot, and report `Checked`. No attempt is under way meanwhile.
    Check { ticket: u64, work: Box<CheckSpec> },
    /// Give up that check.
    CancelCheck,
}

/// What the executor tells a thread's machine.
#[derive(Debug, Clone)]
pub(crate) enum Report {
    /// An attempt or a check waits for a worker, for this cause. With none, it has one.
    WaitsForWorker {
        ticket: u64,
        cause: Option<String>,
    },
    GotSlot {
        ticket: u64,
    },
    Steered {
        turn: TurnId,
        item: ItemId,
        accepted: bool,
    },
    Opened {
        ticket: u64,
        session: Option<String>,
        origin: SessionOrigin,
    },
    OpenFailed {
        ticket: u64,
        error: ProviderError,
    },
    /// The worker was lost before the turn could start, which is no failure of the thread's.
    OpenLost {
        ticket: u64,
    },
    /// The provider's code has begun the turn.
    Began(TurnId),
    /// The turn's worker drains, and has no more time for it.
    WorkerLeaves(TurnId),
    /// In the place of `Ended`: the worker was lost before all that the turn did was stored.
    TurnLost(TurnId),
    /// With nothing in it, it is still a sign of life.
    Progress(TurnId, Vec<Note>),
    /// What git says now that the turn is over.
    Inspected(TurnId, Inspection),
    Ended {
        turn: TurnId,
        result: Result<Text, ProviderError>,
        /// Whether the provider had been told to end the turn by the time that it returned.
        saw_cancel: bool,
        /// The state to store, or none if the provider was in no condition to give it.
        session: Option<Option<String>>,
    },
    Session(SessionNews),
    Checked {
        ticket: u64,
        end: CheckEnd,
    },
}

/// Work that is said to be done.
#[derive(Debug, Clone)]
pub(crate) struct CheckSpec {
    pub share: Share,
    pub profile: Arc<Profile>,
    pub agent: Arc<AgentSpec>,
    pub reply: Text,
    pub value: Option<Arc<Value>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "end", content = "text", rename_all = "snake_case")]
pub(crate) enum CheckEnd {
    Passed,
    /// With what the agent is to be told.
    Refused(String),
    /// The check could not run, which the agent can do nothing about.
    Broken(String),
}

/// Whose share of the slots a turn or a check counts towards.
#[derive(Debug, Clone)]
pub(crate) struct Share {
    pub tenant: Option<String>,
    /// The most slots that the tenant may have.
    pub most: Option<usize>,
    pub tree: ThreadId,
}

/// Where an attempt's session comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum SessionOrigin {
    /// An earlier attempt left it open.
    Kept,
    /// It was opened from the stored state.
    Restored,
    /// There was no stored state.
    New,
    /// The stored state was of no use, so it is new.
    Lost,
}

/// What a session says that belongs to no one turn.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SessionNews {
    /// What the agent said after its turn.
    Said(String),
    /// What the session has cost so far, as its agent counts.
    TotalCost(f64),
    Warning(String),
}

/// What a provider needs to open a session.
#[derive(Debug, Clone)]
pub(crate) struct SessionSpec {
    pub share: Share,
    pub profile: Arc<Profile>,
    /// The error is that no such agent is registered.
    pub agent: Result<Arc<AgentSpec>, Error>,
    pub state: Option<String>,
    /// Whether a request for permission could be refused.
    pub is_restricted: bool,
    /// As the attempt begins: whether the thread is on a worker, and whether it has moved.
    pub is_placed: bool,
    pub has_moved: bool,
}

/// A committed turn, for the provider.
#[derive(Debug, Clone)]
pub(crate) struct Dispatch {
    pub start: Arc<TurnStart>,
    pub items: Vec<Arc<ItemRecord>>,
    pub agent: Arc<AgentSpec>,
    /// See [`Turn::resumes`](crate::provider::Turn::resumes).
    pub resumes: Option<TurnId>,
    /// The open requests that earlier turns have had.
    pub owed: Vec<ItemId>,
    pub briefing: Option<BriefingSpec>,
    pub permissions: Permissions,
    pub must_ask: bool,
    pub needs_plan: bool,
    /// Whether the thread leads a team, and has been told that it is at rest.
    pub team_rests: bool,
    /// Whether waking items did not fit into this turn.
    pub has_more_mail: bool,
    /// What it still waits for.
    pub reminders: Vec<Timer>,
    pub questions: Vec<Question>,
}

/// What the agent must be told about itself, because it may not remember.
#[derive(Debug, Clone)]
pub(crate) struct BriefingSpec {
    pub profile: Arc<Profile>,
    pub teams: Teams,
    pub history_lost: bool,
}

/// What git says of the worktrees that a turn may have changed.
#[derive(Debug, Clone)]
pub(crate) struct Inspection {
    /// The thread's own unmerged changes, if it has a worktree.
    pub own: Option<Changes>,
    /// The present state of the unmerged work that it knew of below it. Its agent may have merged
    /// that with git commands of its own.
    pub below: Vec<(ThreadId, Unmerged)>,
}
