//! Git in this process. One command at a time changes a repository, because two can trip over its
//! lock files. A command that only looks waits for nobody.

use std::{path::PathBuf, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};

use crate::{
    domain::{Changes, Error, Result, Worktree},
    executor::{Located, Merge, Swept, Workspaces},
    support::{Clock, Lock, Locks, Tasks},
    workspace,
};

pub(super) struct LocalGit {
    /// How long a command waits for one other command in its repository.
    patience: Duration,
    repositories: Locks<PathBuf>,
    clock: Arc<Clock>,
    tasks: Tasks,
}

impl LocalGit {
    pub fn new(patience: Duration, clock: Arc<Clock>, tasks: Tasks) -> Self {
        Self { patience, repositories: Locks::default(), clock, tasks }
    }

    /// Runs commands off the async workers, with no lock.
    async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        self.tasks.spawn_blocking(work).await.map_err(|error| Error::Git(error.to_string()))
    }

    /// Runs commands that change a branch or a file, under their repository's lock.
    async fn change<T: Send + 'static>(
        &self,
        repository: PathBuf,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = self.lock(repository).await?;
        // The lock goes with the work, which runs on even if this future is dropped.
        let locked_work = move || {
            let _lock = lock;
            work()
        };
        self.run(locked_work).await?
    }

    /// Waits for any number of earlier holders, but for none of them longer than its patience.
    async fn lock(&self, repository: PathBuf) -> Result<Lock<PathBuf>> {
        loop {
            let released = match self.repositories.try_lock(repository.clone()) {
                Ok(lock) => return Ok(lock),
                Err(released) => released,
            };
            if self.clock.timeout(self.patience, released.wait()).await.is_none() {
                return Err(Error::Git(format!(
                    "another command has kept {} busy for {:?}; a hook may be hanging",
                    repository.display(),
                    self.patience
                )));
            }
        }
    }
}

impl Workspaces for LocalGit {
    fn locate(&self, dir: PathBuf) -> BoxFuture<'_, Result<Located>> {
        let locate = move || match workspace::locate(&dir) {
            Ok(origin) => Located::Repository(origin),
            Err(cause) => Located::Unusable { cause },
        };
        self.run(locate).boxed()
    }

    fn is_ready(&self, worktree: Worktree, cwd: PathBuf) -> BoxFuture<'_, Result<bool>> {
        self.run(move || workspace::is_ready(&worktree, &cwd)).boxed()
    }

    fn create(&self, worktree: Worktree, cwd: PathBuf) -> BoxFuture<'_, Result<()>> {
        self.change(worktree.git_dir.clone(), move || workspace::ensure(&worktree, &cwd)).boxed()
    }

    fn unmerged(&self, worktree: Worktree, lead_dir: PathBuf) -> BoxFuture<'_, Result<Changes>> {
        self.run(move || workspace::unmerged(&worktree, &lead_dir)).boxed()
    }

    fn merge(&self, worktree: Worktree, lead_dir: PathBuf) -> BoxFuture<'_, Result<Merge>> {
        let repository = worktree.git_dir.clone();
        let merge = move || {
            let path = worktree.path.exists().then(|| worktree.path.clone());
            Ok(Merge { files: workspace::merge(&worktree, &lead_dir)?, path })
        };
        self.change(repository, merge).boxed()
    }

    fn sweep(
        &self,
        member: String,
        worktree: Worktree,
        lead_dir: PathBuf,
        discard: bool,
    ) -> BoxFuture<'_, Result<Swept>> {
        let repository = worktree.git_dir.clone();
        let sweep = move || {
            let before = if discard {
                workspace::unmerged(&worktree, &lead_dir)
            } else {
                Changes::default()
            };
            let kept = workspace::sweep(&member, &worktree, &lead_dir, discard);
            let is_still_there = kept.as_ref().is_some_and(|kept| kept.path.is_some());
            let mut discarded = if is_still_there { Changes::default() } else { before };
            if !discarded.files.is_empty() {
                // What was committed is still on the branch, and so is not discarded.
                let on_branch = workspace::unmerged(&worktree, &lead_dir).files;
                discarded.files.retain(|file| !on_branch.contains(file));
            }
            Ok(Swept { kept, discarded })
        };
        self.change(repository, sweep).boxed()
    }
}
