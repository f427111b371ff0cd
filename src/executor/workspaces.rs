//! Git, on the machine that has the threads' directories.

use std::path::PathBuf;

use futures::future::BoxFuture;

use super::Coordinator;
use crate::{
    domain::{Changes, Diff, Origin, Result, tools::Merged},
    machine::record::Profile,
    workspace::{Generation, Site, Sweep, Swept},
};

/// A git command that has begun runs to its end, even if its caller stops waiting. A worktree's
/// setup is killed.
pub(crate) trait Workspaces: Send + Sync {
    fn locate(&self, dir: PathBuf) -> BoxFuture<'_, Result<Located>>;

    /// None if the worktree is not ready to work in. It waits for whatever is changing it.
    fn check(&self, site: Site) -> BoxFuture<'_, Result<Option<Generation>>>;

    /// Makes or restores the worktree, unless it is ready.
    fn prepare(&self, site: Site) -> BoxFuture<'_, Result<Generation>>;

    /// What the worktree has that has not reached the lead's directory.
    fn unmerged(&self, site: Site) -> BoxFuture<'_, Result<Changes>>;

    /// The same, at the end of its member's turn. The files are saved, for `prepare` to restore.
    fn save(&self, site: Site) -> BoxFuture<'_, Result<Changes>>;

    /// What `merge` would change.
    fn diff(&self, site: Site) -> BoxFuture<'_, Result<Diff>>;

    fn merge(&self, site: Site) -> BoxFuture<'_, Result<Merged>>;

    /// Removes a member's worktree and branch, as far as they hold no work.
    fn sweep(&self, member: String, site: Site, how: Sweep) -> BoxFuture<'_, Result<Swept>>;
}

/// Whether a worktree can be made from a directory.
pub(crate) enum Located {
    Repository(Origin),
    Unusable { cause: String },
}

/// Makes sure that the worktree that a thread works in is ready. None if it works in none.
pub(crate) async fn ensure_worktree(
    profile: &Profile,
    workspaces: &dyn Workspaces,
    coordinator: &dyn Coordinator,
) -> Result<Option<Generation>> {
    let sites = coordinator.sites(profile).await?;
    let Some(own) = sites.first() else { return Ok(None) };
    let mut generation = workspaces.check(own.clone()).await?;
    if generation.is_none() {
        // Nothing is made for a member that a crash could still take back.
        coordinator.sync().await?;
        // Each gets files from its lead's directory, which may have been lost too.
        for site in sites.into_iter().rev() {
            generation = Some(workspaces.prepare(site).await?);
        }
    }
    Ok(generation)
}
