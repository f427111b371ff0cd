//! What a thread stores of the work under way, and of what is left.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::domain::{Changes, ItemId, Left, TaskId, TeamId, ThreadId};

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
    /// Whether its last turn was the team's work, and may have had calls on their way when it ended.
    pub lost_calls: bool,
}

/// What a member owes its lead for the work under way, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Duty {
    /// There is no work, or it is the host's.
    #[default]
    None,
    /// It only answers a question. The lead waits for that, and is not told how it ends.
    Answer,
    /// The lead has had a report, and waits for what still goes on. Another turn owes it another.
    Reported,
    /// The lead waits for it, and is told how it ends.
    Report,
}

/// The facts from which an outcome's `left` is made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LooseEnds {
    /// By team: the tasks that it holds, or all that are open on a board that is or was led by it
    /// or below it.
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
