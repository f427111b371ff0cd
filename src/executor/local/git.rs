//! Git in this process. One command at a time changes a repository, because two can trip over its
//! lock files. A worktree has a lock too, which comes first, so that no turn starts in one that is
//! being prepared or merged. Other processes are kept out by a [`RepositoryLock`], which comes last. A
//! command that only looks waits for nobody.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use tokio_util::sync::CancellationToken;

use crate::{
    domain::{Changes, Diff, Error, Result, WorktreeSettings, tools::Merged},
    executor::{Located, Workspaces},
    support::{Clock, Lock, Locks, Tasks},
    workspace::{self, Generation, RepositoryLock, Site, Sweep, Swept},
};

pub(super) struct LocalGit {
    settings: Arc<WorktreeSettings>,
    /// How long a command waits for one other command.
    patience: Duration,
    /// By the path of a worktree, or of a repository's git directory.
    locks: Locks<PathBuf>,
    clock: Arc<Clock>,
    tasks: Tasks,
}

impl LocalGit {
    pub fn new(
        settings: WorktreeSettings,
        patience: Duration,
        clock: Arc<Clock>,
        tasks: Tasks,
    ) -> Self {
        Self { settings: settings.into(), patience, locks: Locks::default(), clock, tasks }
    }

    /// Runs commands off the async workers.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.tasks.spawn_blocking(work).await.map_err(|error| Error::Git(error.to_string()))
    }

    /// Runs commands that change a branch or a file, under both locks.
    async fn change<T: Send + 'static>(
        &self,
        site: Site,
        work: impl FnOnce(&Site) -> T + Send + 'static,
    ) -> Result<T> {
        let locks =
            (self.lock(&site.worktree.path).await?, self.lock(&site.worktree.git_dir).await?);
        let patience = self.patience;
        // The locks go with the work, which runs on even if this future is dropped.
        self.run(move || {
            let _locks = locks;
            let _of_processes = RepositoryLock::take(&site.worktree.git_dir, patience)?;
            Ok(work(&site))
        })
        .await?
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
        self.run(move || workspace::generation(&site)).await?
    }

    async fn make_ready(&self, site: Site) -> Result<Generation> {
        let worktree_lock = self.lock(&site.worktree.path).await?;
        if let Some(generation) = self.generation(site.clone()).await? {
            return Ok(generation);
        }
        let repository_lock = self.lock(&site.worktree.git_dir).await?;
        let (settings, patience) = (self.settings.clone(), self.patience);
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
        .await?
    }
}

impl Workspaces for LocalGit {
    fn locate(&self, dir: PathBuf) -> BoxFuture<'_, Result<Located>> {
        let start = self.settings.start;
        let locate = move || match workspace::locate(&dir, start) {
            Ok(origin) => Located::Repository(origin),
            Err(cause) => Located::Unusable { cause },
        };
        self.run(locate).boxed()
    }

    fn check(&self, site: Site) -> BoxFuture<'_, Result<Option<Generation>>> {
        async move {
            let _lock = self.lock(&site.worktree.path).await?;
            self.generation(site).await
        }
        .boxed()
    }

    fn prepare(&self, site: Site) -> BoxFuture<'_, Result<Generation>> {
        self.make_ready(site).boxed()
    }

    fn unmerged(&self, site: Site) -> BoxFuture<'_, Result<Changes>> {
        self.run(move || workspace::unmerged(&site)).boxed()
    }

    fn save(&self, site: Site) -> BoxFuture<'_, Result<Changes>> {
        self.run(move || workspace::save(&site)).boxed()
    }

    fn diff(&self, site: Site) -> BoxFuture<'_, Result<Diff>> {
        async move { self.run(move || workspace::diff(&site)).await? }.boxed()
    }

    fn merge(&self, site: Site) -> BoxFuture<'_, Result<Merged>> {
        async move { self.change(site, workspace::merge).await? }.boxed()
    }

    fn sweep(&self, member: String, site: Site, how: Sweep) -> BoxFuture<'_, Result<Swept>> {
        self.change(site, move |site| workspace::sweep(&member, site, how)).boxed()
    }
}
