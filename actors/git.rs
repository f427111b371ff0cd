//! Running git for the actors and the handles, one command at a time.

use super::System;
use crate::{
    domain::{Changes, Error, Result, ThreadId},
    machine::{record::Profile, thread::Inspection},
    workspace,
};

impl System {
    /// Runs git commands to their end, even if the caller stops waiting.
    pub async fn with_git<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let alone = self.git.clone().lock_owned().await;
        let done = self.tasks.spawn_blocking(move || (work(), drop(alone)).0).await;
        done.map_err(|error| Error::Git(error.to_string()))?
    }

    pub async fn ensure_worktree(&self, profile: &Profile) -> Result<()> {
        let Some((worktree, cwd)) = profile.worktree.clone().zip(profile.cwd.clone()) else {
            return Ok(());
        };
        self.with_git(move || workspace::ensure(&worktree, &cwd)).await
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
        self.with_git(move || Ok(workspace::unmerged(&worktree, &lead))).await
    }
}
