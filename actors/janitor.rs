//! Retention: the periodic sweep, and erasing a thread or a team.

use std::{sync::Arc, time::Duration};

use super::System;
use crate::{
    domain::{EventKind, Result, Timestamp},
    machine::Address,
    store::Commit,
};

/// The sweep runs ten times in a retention period, within these bounds.
const EVERY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(3600));
/// So that a host which never runs for an hour is still swept.
const FIRST: Duration = Duration::from_secs(60);

pub(super) fn start(system: &Arc<System>) {
    let (shared, retention) = (system.clone(), system.settings.retention);
    let every = (retention / 10).clamp(EVERY.0, EVERY.1);
    let sweeping = async move {
        tokio::time::sleep(every.min(FIRST)).await;
        loop {
            let cutoff = Timestamp(0) + shared.clock.now().since(Timestamp(0) + retention);
            if let Err(error) = shared.store.expire(cutoff).await {
                shared
                    .store
                    .halt
                    .check()
                    .inspect(|()| tracing::warn!(%error, "old records could not be deleted"))
                    .ok();
            }
            tokio::time::sleep(every).await;
        }
    };
    system.spawn(system.store.halt.token.clone().run_until_cancelled_owned(sweeping));
}

impl System {
    /// Deletes a stopped thread or an archived team, at a moment when it has no actor that could
    /// write it back.
    pub async fn erase(&self, address: Address) -> Result<()> {
        self.store.begin_erasing(address).await?;
        let writes = self.store.erasure(address).await?;
        let events = vec![EventKind::Purged { id: address.to_string() }];
        let mut commit = Commit { writes, events, at: self.clock.now(), then: None };
        while let Err(refused) = self.mailboxes.commit_if_vacant(address, commit, &self.store) {
            commit = refused;
            self.vacated(address).await;
        }
        self.store.finish_erasing(address.number()).await
    }
}
