//! Deleting from the store: old records as they expire, and a thread or a team when it is purged.

use std::{sync::Arc, time::Duration};

use super::System;
use crate::{
    domain::{Address, EventKind, Result, Timestamp},
    store::Commit,
};

/// Old records expire ten times in a retention period, but within these bounds.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// So that records expire even if the host never runs for an hour.
const LONGEST_FIRST_PAUSE: Duration = Duration::from_secs(60);

pub(super) fn start(system: &Arc<System>) {
    let expire = async |system: Arc<System>, cutoff| system.store.expire(cutoff).await;
    system.keep_deleting(system.settings.retention, expire);
}

impl System {
    /// Until the runtime halts, keeps having `delete` remove what ended longer ago than `kept_for`.
    pub fn keep_deleting<Deleting: Future<Output = Result<()>> + Send>(
        self: &Arc<Self>,
        kept_for: Duration,
        delete: impl Fn(Arc<Self>, Timestamp) -> Deleting + Send + 'static,
    ) {
        let kept_millis = u64::try_from(kept_for.as_millis()).unwrap_or(u64::MAX);
        let pause = (kept_for / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        let system = self.clone();
        let deleting = async move {
            tokio::time::sleep(pause.min(LONGEST_FIRST_PAUSE)).await;
            loop {
                let cutoff = Timestamp(system.clock.now().as_millis().saturating_sub(kept_millis));
                if !system.is_held()
                    && let Err(error) = delete(system.clone(), cutoff).await
                    && system.store.halt.check().is_ok()
                {
                    tracing::warn!(%error, "old records could not be deleted");
                }
                tokio::time::sleep(pause).await;
            }
        };
        self.tasks.spawn(self.store.halt.token.clone().run_until_cancelled_owned(deleting));
    }

    /// Deletes a stopped thread or an archived team, at a moment when it has no actor that could
    /// write it back.
    pub async fn erase(&self, address: Address) -> Result<()> {
        self.store.begin_erasing(address).await?;
        let writes = self.store.erasure(address).await?;
        let events = vec![EventKind::Purged { id: address.to_string() }];
        let mut commit = Commit { writes, events, at: self.clock.now(), then: None };
        while let Err(refused) = self.mailboxes.commit_unless_in_use(address, commit, &self.store) {
            commit = refused;
            self.actor_stopped(address).await;
        }
        self.store.finish_erasing(address.number()).await
    }
}
