//! Git in this process. One command at a time changes a repository, because two can trip over its
//! lock files. A worktree has a lock too, which comes first, so that no turn starts in one that is
//! being prepared or merged. Other processes are kept out by a [`RepositoryLock`], which comes last. A
//! command that only looks waits for nobody.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use crate::{
    domain::{Error, Result, WorktreeSettings},
    support::{Clock, Lock, Locks, Tasks},
    workspace::{self, Generation, RepositoryLock, Site, travel::parcel::Parcels},
};

pub(crate) struct LocalGit {
    /// Where this machine keeps worktrees, and all that those which travel need.
    worktrees: PathBuf,
    /// How long a command waits for one other command.
    patience: Duration,
    /// By the path of a worktree, or of a repository's git directory.
    locks: Locks<PathBuf>,
    clock: Arc<Clock>,
    tasks: Tasks,
}

impl LocalGit {
    pub fn new(worktrees: PathBuf, patience: Duration, clock: Arc<Clock>, tasks: Tasks) -> Self {
        Self { worktrees, patience, locks: Locks::default(), clock, tasks }
    }

    pub(super) fn worktrees(&self) -> &Path {
        &self.worktrees
    }

    pub(super) fn parcels(&self) -> Parcels {
        Parcels::under(&self.worktrees)
    }

    /// Deletes what transfers that were cut short have left. None may be under way.
    pub fn clear_parcels(&self) {
        if let Err(error) = self.parcels().clear() {
            tracing::warn!(%error, "old parcels stay");
        }
    }

    /// Runs commands off the async workers.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.tasks.spawn_blocking(work).await.map_err(|error| Error::Git(error.to_string()))?
    }

    /// Runs commands that change a branch or a file, under both locks.
    pub(super) async fn change<T: Send + 'static>(
        &self,
        site: Site,
        work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let locks =
            (self.lock(&site.worktree.path).await?, self.lock(&site.worktree.git_dir).await?);
        let patience = self.patience;
        // The locks go with the work, which runs on even if this future is dropped.
        self.run(move || {
            let _locks = locks;
            let _of_processes = RepositoryLock::take(&site.worktree.git_dir, patience)?;
            work(&site)
        })
        .await
    }

    /// Waits for any number of earlier holders, but for none of them longer than its patience.
    async fn lock(&self, path: &Path) -> Result<Lock<PathBuf>> {
        loop {
            let released = match self.locks.try_lock(path.to_owned()) {
                Ok(lock) => return Ok(lock),
                Err(released) => released,
            };
            if self.clock.timeout(self.patience, released.wait()).await.is_none() {
                return Err(Error::Git(format!(
                    "another command has kept {} busy for {:?}; a hook may be hanging",
                    path.display(),
                    self.patience
                )));
            }
        }
    }

    async fn generation(&self, site: Site) -> Result<Option<Generation>> {
        self.run(move || workspace::generation(&site)).await
    }

    pub(super) async fn check(&self, site: Site) -> Result<Option<Generation>> {
        let _lock = self.lock(&site.worktree.path).await?;
        self.generation(site).await
    }

    pub(super) async fn make_ready(
        &self,
        site: Site,
        settings: WorktreeSettings,
    ) -> Result<Generation> {
        let worktree_lock = self.lock(&site.worktree.path).await?;
        if let Some(generation) = self.generation(site.clone()).await? {
            return Ok(generation);
        }
        let repository_lock = self.lock(&site.worktree.git_dir).await?;
        let patience = self.patience;
        let unwanted = CancellationToken::new();
        let _cancel_if_dropped = unwanted.clone().drop_guard();
        self.run(move || {
            let _lock = worktree_lock;
            let of_processes = RepositoryLock::take(&site.worktree.git_dir, patience)?;
            workspace::check_out(&site)?;
            // A setup can take minutes, and other members need not wait for it.
            drop((of_processes, repository_lock));
            workspace::furnish(&site, &settings, &|| !unwanted.is_cancelled())
        })
        .await
    }
}
