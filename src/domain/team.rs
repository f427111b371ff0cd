//! Teams, their members and their tasks, as hosts and agents see them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Status, TaskId, TeamId, ThreadId, Timestamp};

words! {
    /// Where a team is in its life.
    TeamStatus {
        /// It takes work.
        Active = "active",
        /// Cleanup has begun.
        Closing = "closing",
        /// Cleanup has ended. Its mail and its board can still be read.
        Archived = "archived",
    }
}

/// A team's identity and present state.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TeamInfo {
    /// The team.
    pub id: TeamId,
    /// Its name.
    pub name: String,
    /// The thread that leads it.
    pub lead: ThreadId,
    /// Where it is in its life.
    pub status: TeamStatus,
    /// Why its actor is set aside, if it is. It then waits for the host to resume it, or to clean
    /// it up with force.
    pub set_aside: Option<String>,
    /// The host's own labels.
    pub metadata: BTreeMap<String, String>,
    /// When it was created.
    pub created_at: Timestamp,
}

/// One line of a team's roster.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Member {
    /// Its name in the team.
    pub name: String,
    /// Its thread.
    pub thread: ThreadId,
    /// What it is doing.
    pub status: Status,
    /// Whether it has work that keeps its lead's requests open.
    #[serde(default)]
    pub at_work: bool,
}

words! {
    /// Where a task is in its life.
    TaskStatus {
        /// It can be claimed.
        Pending = "pending",
        /// It depends on tasks that have not ended.
        Blocked = "blocked",
        /// It is claimed.
        InProgress = "in_progress",
        /// It is done.
        Completed = "completed",
        /// It will not be done.
        Cancelled = "cancelled",
    }
}

impl TaskStatus {
    pub(crate) fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled)
    }
}

words! {
    /// Which ready task is claimed first.
    Priority {
        /// Before the others.
        High = "high",
        /// The default.
        Medium = "medium",
        /// After the others.
        Low = "low",
    }
}

/// A task on a team's board.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Task {
    /// The task.
    pub id: TaskId,
    /// What is to be done.
    pub content: String,
    /// Where it is in its life.
    pub status: TaskStatus,
    /// Which ready task is claimed first.
    pub priority: Priority,
    /// The tasks that must end before it can be claimed.
    pub depends_on: Vec<TaskId>,
    /// The name of the member that it is assigned to or claimed by.
    pub assignee: Option<String>,
    /// What it was completed with.
    pub result: Option<String>,
    /// When it was completed or cancelled. The first release did not record that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Timestamp>,
}

/// A task to add to a board.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct NewTask {
    /// What is to be done, in enough detail for somebody else to do it.
    pub content: String,
    /// Which ready task is claimed first. Default: medium.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// Tasks that must end first: ids from the board, or keys in this call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// The only member who may claim it, woken when it is ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    /// A label for `depends_on` in this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

impl NewTask {
    /// A task of medium priority that anybody may claim at once.
    pub fn new(content: impl Into<String>) -> Self {
        let content = content.into();
        Self { content, priority: None, depends_on: Vec::new(), assignee: None, key: None }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Adds a dependency: a [`TaskId`], or the key of a task in the same call.
    #[must_use]
    pub fn depends_on(mut self, task: impl ToString) -> Self {
        self.depends_on.push(task.to_string());
        self
    }

    /// Reserves the task for one member.
    #[must_use]
    pub fn assignee(mut self, name: impl Into<String>) -> Self {
        self.assignee = Some(name.into());
        self
    }

    /// Labels the task, so that others in the same call can depend on it.
    #[must_use]
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }
}
