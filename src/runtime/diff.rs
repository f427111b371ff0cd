//! Showing what a merge would bring.

use super::Team;
use crate::domain::{Diff, Error, Result};

impl Team {
    /// What a [`merge`](Self::merge) of this member would change in the lead's directory. It changes
    /// nothing, and the member may be working.
    pub async fn diff(&self, member: &str) -> Result<Diff> {
        let thread = self.member(member).await?;
        let system = thread.system();
        let (profile, _) = system.store.thread(thread.id()).await?;
        let Some(site) = system.site(&profile).await? else {
            return Err(Error::InvalidArgument(format!(
                "{member} has no worktree: its work is already in the lead's directory"
            )));
        };
        system.executor.workspaces().diff(site).await
    }
}
