//! What a thread stores of the work under way, and of what is left.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{ItemRecord, Wake};
use crate::domain::{Changes, ItemId, ItemKind, Kept, Left, TaskId, TeamId, ThreadId};

/// What a thread has taken on, besides the requests that it owes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkRecord {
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

impl Duty {
    /// What a member of `team` takes on with an item.
    pub fn for_item(record: &ItemRecord, team: TeamId) -> Self {
        let item = &record.item;
        // An answer carries on the work that asked for it, and so is no new duty.
        if record.wake != Wake::Now || record.for_host || item.answers.is_some() {
            return Self::None;
        }
        let is_from_team = item.team == Some(team);
        match item.kind {
            ItemKind::Request => Self::Report,
            ItemKind::Message if is_from_team && item.asks => Self::Answer,
            ItemKind::Message | ItemKind::TaskReady if is_from_team => Self::Report,
            _ => Self::None,
        }
    }
}

/// The facts from which an outcome's `left` is made.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LooseEndsRecord {
    /// By team: the tasks that it holds, or all that are open on a board that is or was led by it
    /// or below it.
    pub tasks: BTreeMap<TeamId, Arc<[Left]>>,
    /// By member: its own changes, and those of members below it.
    pub unmerged: BTreeMap<ThreadId, Unmerged>,
    /// The titles of the actions that its running or last turn was refused, unless the turn went on
    /// to other work.
    pub denied: Vec<String>,
    /// What its lead has been told is left, and so is no news again.
    pub told: Vec<Left>,
    /// Whether its last requests did not complete, so that the next may be the same job again.
    pub may_be_retried: bool,
    /// What its team's cleanup did with its worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub swept: Option<SweptRecord>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SweptRecord {
    pub kept: Option<Kept>,
}

impl LooseEndsRecord {
    /// All that `thread`, whose record this is, leaves undone.
    pub fn left(&self, thread: ThreadId) -> Vec<Left> {
        let mut left = self.left_by_others(thread);
        left.extend(self.unmerged.get(&thread).map(|own| own.as_left(thread)));
        left.extend(self.denied.iter().cloned().map(Left::denied));
        left
    }

    /// What the thread itself may not know is left: tasks, and the changes of members below it.
    pub fn left_by_others(&self, thread: ThreadId) -> Vec<Left> {
        let tasks = self.tasks.values().flat_map(|tasks| tasks.iter().cloned());
        let below = self.unmerged.iter().filter(|(member, _)| **member != thread);
        tasks.chain(below.map(|(member, work)| work.as_left(*member))).collect()
    }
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

impl Unmerged {
    fn as_left(&self, member: ThreadId) -> Left {
        let Self { team, name, branch, changes, .. } = self.clone();
        Left::unmerged(team, name, member, branch, changes)
    }
}
