//! Showing what a merge would bring.

use super::{Team, Thread};
use crate::domain::{Diff, Error, Result};

impl Team {
    /// What a [`merge`](Self::merge) of this member would change in the lead's directory. It changes
    /// nothing, and the member may be working.
    pub async fn diff(&self, member: &str) -> Result<Diff> {
        Thread::new(self.lead().system(), self.find_member(member).await?).diff().await
    }
}

impl Thread {
    /// Does for a member what [`Team::diff`] does, even if a later member has taken its name.
    pub async fn diff(&self) -> Result<Diff> {
        let system = self.system();
        let (profile, _) = system.store.thread(self.id()).await?;
        let Some(member) = system.directories().member(&profile).await? else {
            let name = profile.name.unwrap_or_else(|| self.id().to_string());
            return Err(Error::InvalidArgument(format!(
                "{name} has no worktree: its work is already in the lead's directory"
            )));
        };
        system.directories().diff(&member).await
    }
}
