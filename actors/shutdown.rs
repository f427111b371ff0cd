//! The runtime's shutdown.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::System;
use crate::{
    domain::{Error, Result, Timestamp},
    machine::thread::{Call, WoundDown},
};

impl System {
    /// Lets running turns finish for `patience`, cuts off the rest, and releases the store.
    pub async fn shutdown(self: &Arc<Self>, patience: Duration) -> Result<()> {
        self.winding_down.store(true, Ordering::SeqCst);
        let (system, deadline) = (self.clone(), self.clock.now() + patience);
        // A task, so that it goes on if its caller does not. It is not among those that it waits for.
        let task = self.tokio.spawn(async move { system.close(deadline).await });
        task.await.map_err(|error| Error::ActorFailed(error.to_string()))?
    }

    pub fn is_shutting_down(&self) -> bool {
        self.winding_down.load(Ordering::SeqCst)
    }

    async fn close(&self, deadline: Timestamp) -> Result<()> {
        // A turn that only waits may get what it waits for from one that still works. Once none
        // works, only a person could move any of them on.
        while self.wind_down(deadline).await == WoundDown::AfterWaiting {}
        self.wind_down(self.clock.now()).await;
        let synced = self.store.sync().await;

        self.store.halt.trigger(Error::Closed);
        self.tasks.close();
        self.tasks.wait().await;
        self.store.released().await?;
        synced.or_else(|error| if error == Error::Closed { Ok(()) } else { Err(error) })
    }

    async fn wind_down(&self, deadline: Timestamp) -> WoundDown {
        let ask = |id| self.call_thread(id, Call::WindDown { deadline });
        let answers =
            futures::future::join_all(self.mailboxes.threads().into_iter().map(ask)).await;
        if answers.contains(&Ok(WoundDown::AfterWaiting)) {
            WoundDown::AfterWaiting
        } else {
            WoundDown::AtOnce
        }
    }
}
