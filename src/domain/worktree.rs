//! Members' git worktrees.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A member's own checkout.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Worktree {
    /// Its top directory.
    pub path: PathBuf,
    /// Its branch.
    pub branch: String,
    /// The commit that it started from.
    pub base: String,
    /// The git directory that it shares with the rest of the repository.
    pub git_dir: PathBuf,
}

/// Where in a repository a lead works.
#[derive(Debug, Clone)]
pub(crate) struct Origin {
    pub git_dir: PathBuf,
    pub head: String,
    /// The lead's directory, from the top of its checkout.
    pub prefix: PathBuf,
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
