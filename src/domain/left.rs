//! What an outcome leaves undone.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TaskId, TaskStatus, TeamId, ThreadId};

/// The most tasks of one board, or files of one member, that are listed. The rest are counted.
pub(crate) const LISTED: usize = 50;
/// How many of a member's files the text names.
const FILES_NAMED: usize = 10;

/// One thing that is left undone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Left {
    /// What it is.
    #[serde(flatten)]
    pub kind: LeftKind,
    /// The same in one line, for a person or a model. What it takes from an agent is quoted.
    pub text: String,
}

/// What is left undone.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LeftKind {
    /// A task that has not ended: for a member one that it holds, for a lead any on its board,
    /// and for either any on a board that is led below it.
    #[non_exhaustive]
    Task {
        /// The team whose board has it.
        team: TeamId,
        /// The task.
        task: TaskId,
        /// Where it is in its life.
        status: TaskStatus,
        /// The name of the member that it is assigned to or claimed by.
        assignee: Option<String>,
        /// On the last of 50 listed tasks: how many more have not ended. Otherwise 0.
        more: usize,
    },
    /// A member's changes that have not reached its lead's directory.
    #[non_exhaustive]
    Unmerged {
        /// The member's team.
        team: TeamId,
        /// Its name.
        member: String,
        /// Its thread.
        thread: ThreadId,
        /// Its branch.
        branch: String,
        /// The files, and the worktree that has them.
        #[serde(flatten)]
        changes: Changes,
    },
    /// An action that was refused, after which the turn did nothing more.
    #[non_exhaustive]
    Denied {
        /// The action's title.
        title: String,
    },
}

/// The files in which a member's work differs from its lead's directory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Changes {
    /// The first 50 of them, from the top of the repository.
    pub files: Vec<String>,
    /// How many more there are.
    pub more: usize,
    /// The worktree, or none if only the branch is left.
    pub path: Option<PathBuf>,
    /// Why there may be others, if the worktree could not be inspected.
    pub doubt: Option<String>,
}

impl Changes {
    pub(crate) fn of(mut files: Vec<String>, path: Option<PathBuf>) -> Self {
        let more = files.len().saturating_sub(LISTED);
        files.truncate(LISTED);
        Self { files, more, path, doubt: None }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.files.is_empty() && self.doubt.is_none()
    }
}

impl Left {
    pub(crate) fn task(
        team: TeamId,
        task: TaskId,
        status: TaskStatus,
        assignee: Option<&str>,
        excerpt: &str,
        more: usize,
    ) -> Self {
        let holder = assignee.map_or("unassigned".into(), |name| format!("held by {name}"));
        let mut text = format!("{task} is {status}, {holder}: {excerpt:?}");
        if more > 0 {
            text.push_str(&format!("; {more} later tasks have not ended either"));
        }
        let assignee = assignee.map(str::to_owned);
        Self { kind: LeftKind::Task { team, task, status, assignee, more }, text }
    }

    /// The same entry as the parent of `thread` gets it. Its text names `thread`, because the
    /// task is not on the parent's own board.
    pub(crate) fn under(&self, thread: ThreadId) -> Self {
        Self { kind: self.kind.clone(), text: format!("under {thread}, {}", self.text) }
    }

    pub(crate) fn unmerged(
        team: TeamId,
        member: String,
        thread: ThreadId,
        branch: String,
        changes: Changes,
    ) -> Self {
        let who = format!("{member} ({thread} of {team})");
        let mut text = if changes.files.is_empty() {
            format!("{who} may have changes that are not merged")
        } else {
            let named = &changes.files[..changes.files.len().min(FILES_NAMED)];
            match changes.files.len() - named.len() + changes.more {
                0 => format!("the changes of {who} to {named:?} are not merged"),
                more => format!("the changes of {who} to {named:?} and {more} more are not merged"),
            }
        };
        match &changes.path {
            Some(path) => text.push_str(&format!(", in {} on {branch}", path.display())),
            None => text.push_str(&format!(", on {branch}")),
        }
        if let Some(doubt) = &changes.doubt {
            text.push_str(&format!("; its worktree was not inspected: {doubt:?}"));
        }
        Self { kind: LeftKind::Unmerged { team, member, thread, branch, changes }, text }
    }

    pub(crate) fn denied(title: String) -> Self {
        let text = format!("the turn ended when it was denied {title:?}");
        Self { kind: LeftKind::Denied { title }, text }
    }
}
