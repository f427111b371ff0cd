//! The runtime's shutdown.

use std::{sync::Arc, time::Duration};

use super::System;
use crate::{
    domain::{Error, Result, Timestamp},
    machine::message::to_thread::{WindDown, WoundDown},
};

impl System {
    /// Lets running turns finish for `patience`, cuts off the rest, and releases the store.
    pub async fn shutdown(self: &Arc<Self>, patience: Duration) -> Result<()> {
        self.begin_shutdown();
        let system = self.clone();
        let deadline = self.clock.now() + patience;
        // A task, so that it goes on if its caller does not.
        let task = self.tasks.spawn_untracked(async move { system.close(deadline).await });
        task.await.map_err(|error| Error::ActorFailed(error.to_string()))?
    }

    async fn close(&self, deadline: Timestamp) -> Result<()> {
        // A working turn may unblock one that waits for it. So repeat until a round finds none
        // working. After that only a person could move a turn on.
        while self.wind_down(deadline).await == WoundDown::TurnWasWorking {}
        // Cut off the turns that are left.
        self.wind_down(self.clock.now()).await;
        self.executor.close_sessions_on_workers().await;
        self.executor.flush_sessions();
        // A thread that answers this has handled its session's last news.
        self.wind_down(self.clock.now()).await;
        let synced = self.store.sync().await;

        self.store.halt.trigger(Error::Closed);
        self.tasks.wait().await;
        self.store.released().await?;
        match synced {
            // An earlier shutdown has closed the store.
            Err(Error::Closed) => Ok(()),
            synced => synced,
        }
    }

    async fn wind_down(&self, deadline: Timestamp) -> WoundDown {
        let ask = |id| self.call(id, WindDown { deadline });
        let answers =
            futures::future::join_all(self.mailboxes.threads().into_iter().map(ask)).await;
        if answers.contains(&Ok(WoundDown::TurnWasWorking)) {
            WoundDown::TurnWasWorking
        } else {
            WoundDown::NothingWasWorking
        }
    }
}
