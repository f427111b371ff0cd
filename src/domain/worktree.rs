//! Members' git worktrees.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Component, Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Result, excerpt};

/// A member's own checkout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Worktree {
    /// Its top directory.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// The commit that it started from: its lead's HEAD, or one on top of that with the lead's
    /// uncommitted changes.
    pub base: String,
    /// The git directory that it shares with the rest of the repository.
    pub git_dir: PathBuf,
}

impl Worktree {
    /// The last part of its path, which is the same on every machine.
    pub(crate) fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Its path on a machine that keeps worktrees in this directory.
    pub(crate) fn path_in(&self, worktrees: &Path) -> PathBuf {
        worktrees.join(self.name())
    }
}

/// Where in a repository a lead works.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub git_dir: PathBuf,
    /// The commit that a member starts from.
    pub base: String,
    /// The lead's directory, from the top of its checkout.
    pub prefix: PathBuf,
    /// The first part of a member's branch, chosen so that no branch of the user's is in the way.
    pub branch_prefix: String,
    /// What the member sees of the lead's files, for the lead.
    pub note: String,
}

/// The commits that say where a member's work stands. `workspace/site.rs` explains each.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Refs {
    pub branch: Option<String>,
    pub merged: Option<String>,
    pub saved: Option<String>,
    pub lead: Option<String>,
    pub starts: Option<String>,
}

/// What a merge must know of a member's checkout, and that no commit shows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Remarks {
    pub left_out: BTreeMap<String, LeftOut>,
    /// The files that its setup made, and that the member has committed.
    pub made: Vec<String>,
    /// If git has stopped half way there: the files in conflict, and the cause.
    pub unfinished: Option<(Vec<String>, String)>,
}

/// Why something in a worktree is not part of the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LeftOut {
    Repository,
    Link,
    Cache,
    Made,
    LentAndDeleted,
    NoLongerTracked,
    Undone,
    Abandoned,
}

words! {
    /// What a new worktree starts from.
    WorktreeStart {
        /// The lead's files as they are, with what it has merged and not committed. This is the
        /// default.
        WorkingTree = "working-tree",
        /// The lead's last commit.
        Head = "head",
    }
}

/// How each worktree is made ready to work in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct WorktreeSettings {
    pub start: WorktreeStart,
    pub copy: Vec<String>,
    pub setup: Vec<OsString>,
}

impl Default for WorktreeSettings {
    fn default() -> Self {
        Self { start: WorktreeStart::WorkingTree, copy: Vec::new(), setup: Vec::new() }
    }
}

impl WorktreeSettings {
    pub fn validate(&self) -> Result<()> {
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        for pattern in &self.copy {
            let is_text = !pattern.is_empty() && !pattern.contains('\0');
            if !is_text || !Path::new(pattern).components().all(stays_inside) {
                return Err(Error::InvalidArgument(format!(
                    "a worktree cannot copy {:?}: give a path inside the project, with no `..`",
                    excerpt(pattern)
                )));
            }
        }
        Ok(())
    }
}

/// Something in a member's worktree that a merge did not bring.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Skipped {
    /// Its path, from the top of the repository.
    pub path: String,
    /// Why.
    pub reason: String,
}

/// What a merge of a member's work would change in its lead's directory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Diff {
    /// A unified diff, which is empty if there is nothing to merge. It only names a binary file.
    pub text: String,
    /// How many bytes are missing from `text`, which has at most 1 MiB of one file and 8 MiB in all.
    /// A mark in it shows each place.
    pub cut: usize,
    /// Every file that would change, from the top of the repository.
    pub files: Vec<String>,
    /// The files for which a merge would be refused. If there are any, `text` and `files` are the
    /// member's own changes, since it began or was last merged.
    pub conflicts: Vec<String>,
    /// What the member's worktree has that a merge would not bring.
    pub skipped: Vec<Skipped>,
}

/// A member's uncommitted work that cleanup removed, as it was told to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Discarded {
    /// The member's name.
    pub member: String,
    /// The git ref that has it until the team is purged. `git restore --source REF -- FILE` gets a
    /// file back.
    pub saved_as: String,
    /// The first 50 of its files, from the top of the repository.
    pub files: Vec<String>,
    /// How many more the ref has.
    pub more: usize,
    /// How many files that git ignores were too large or too many to be saved.
    pub unsaved: usize,
}

/// A member's work that cleanup did not delete.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Kept {
    /// The member's name.
    pub member: String,
    /// Its branch.
    pub branch: String,
    /// Its worktree, if that is kept too.
    pub path: Option<PathBuf>,
    /// Why.
    pub reason: String,
}
