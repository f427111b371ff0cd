//! Running git for the actors and the handles. One command at a time changes a repository, and
//! looking at one waits for nobody.

use std::path::Path;

use super::System;
use crate::{
    domain::{Changes, Error, Result, ThreadId},
    machine::{record::Profile, thread::Inspection},
    workspace,
};

impl System {
    /// Runs git commands off the async workers, and to their end even if the caller stops waiting.
    /// It takes no lock, so those that change a branch or a file go through `change_git`.
    pub async fn run_git<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        self.tasks.spawn_blocking(work).await.map_err(|error| Error::Git(error.to_string()))
    }

    /// Runs git commands under their repository's lock. It waits for any number of earlier holders,
    /// but for none of them longer than the start timeout.
    pub async fn change_git<T: Send + 'static>(
        &self,
        repository: &Path,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let patience = self.settings.start_timeout;
        let alone = loop {
            let released = match self.repositories.try_lock(repository.into()) {
                Ok(alone) => break alone,
                Err(released) => released,
            };
            if self.clock.timeout(patience, released.cancelled()).await.is_none() {
                return Err(Error::Git(format!(
                    "another command has kept {} busy for {patience:?}; a hook may be hanging",
                    repository.display()
                )));
            }
        };
        let locked_work = move || {
            let _alone = alone;
            work()
        };
        self.run_git(locked_work).await?
    }

    pub async fn ensure_worktree(&self, profile: &Profile) -> Result<()> {
        let Some((worktree, cwd)) = profile.worktree.clone().zip(profile.cwd.clone()) else {
            return Ok(());
        };
        let place = (worktree.clone(), cwd.clone());
        if self.run_git(move || workspace::is_ready(&place.0, &place.1)).await? {
            return Ok(());
        }
        // Nothing is made for a member that a crash could still take back.
        self.store.sync().await?;
        let repository = worktree.git_dir.clone();
        self.change_git(&repository, move || workspace::ensure(&worktree, &cwd)).await
    }

    /// Looks at the worktrees that a thread's turn may have changed or merged, if there are any.
    pub async fn inspect(&self, profile: &Profile) -> Result<Option<Inspection>> {
        if profile.cwd.is_none() {
            return Ok(None);
        }
        let mut known = self.store.thread(profile.id).await?.1.loose_ends.unmerged;
        known.remove(&profile.id);
        let mut found = Inspection { own: None, below: known.into_iter().collect() };
        if profile.worktree.is_some() {
            found.own = Some(self.unmerged(profile.id).await?);
        }
        for (member, work) in &mut found.below {
            work.changes = self.unmerged(*member).await?;
        }
        Ok((found.own.is_some() || !found.below.is_empty()).then_some(found))
    }

    /// What a thread has in a worktree of its own that has not reached its lead's directory. One
    /// that has been purged has nothing.
    pub async fn unmerged(&self, member: ThreadId) -> Result<Changes> {
        let (worktree, lead) = match self.store.thread(member).await {
            Ok((Profile { worktree: Some(worktree), parent: Some(lead), .. }, _)) => {
                (worktree, lead)
            }
            Ok(_) | Err(Error::UnknownThread(_)) => return Ok(Changes::default()),
            Err(error) => return Err(error),
        };
        let lead = self.store.thread(lead).await?.0.cwd.unwrap_or_default();
        self.run_git(move || workspace::unmerged(&worktree, &lead)).await
    }
}
