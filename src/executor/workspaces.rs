//! Git, on the machine that has the threads' directories.

use std::path::PathBuf;

use futures::future::BoxFuture;

use super::Coordinator;
use crate::{
    domain::{Changes, Kept, Origin, Result, Worktree},
    machine::record::Profile,
};

/// A git command that has begun runs to its end, even if its caller stops waiting.
pub(crate) trait Workspaces: Send + Sync {
    fn locate(&self, dir: PathBuf) -> BoxFuture<'_, Result<Located>>;

    /// Whether the worktree exists, with the member's directory in it.
    fn is_ready(&self, worktree: Worktree, cwd: PathBuf) -> BoxFuture<'_, Result<bool>>;

    fn create(&self, worktree: Worktree, cwd: PathBuf) -> BoxFuture<'_, Result<()>>;

    /// What the worktree has that has not reached the lead's directory.
    fn unmerged(&self, worktree: Worktree, lead_dir: PathBuf) -> BoxFuture<'_, Result<Changes>>;

    /// Brings that into the lead's directory.
    fn merge(&self, worktree: Worktree, lead_dir: PathBuf) -> BoxFuture<'_, Result<Merge>>;

    /// Removes a member's worktree and branch, as far as they hold no work. With `discard`,
    /// uncommitted changes do not count as work.
    fn sweep(
        &self,
        member: String,
        worktree: Worktree,
        lead_dir: PathBuf,
        discard: bool,
    ) -> BoxFuture<'_, Result<Swept>>;
}

/// Whether a worktree can be made from a directory.
pub(crate) enum Located {
    Repository(Origin),
    Unusable { cause: String },
}

pub(crate) struct Merge {
    pub files: Vec<String>,
    /// The worktree, unless only its branch was left.
    pub path: Option<PathBuf>,
}

pub(crate) struct Swept {
    pub kept: Option<Kept>,
    pub discarded: Changes,
}

/// Makes a thread's worktree, if it is to have one and has none yet.
pub(crate) async fn ensure_worktree(
    profile: &Profile,
    workspaces: &dyn Workspaces,
    coordinator: &dyn Coordinator,
) -> Result<()> {
    let (Some(worktree), Some(cwd)) = (&profile.worktree, &profile.cwd) else { return Ok(()) };
    if workspaces.is_ready(worktree.clone(), cwd.clone()).await? {
        return Ok(());
    }
    // Nothing is made for a member that a crash could still take back.
    coordinator.sync().await?;
    workspaces.create(worktree.clone(), cwd.clone()).await
}
