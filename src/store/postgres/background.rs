//! A thread with a tokio runtime of its own, for connections to the database.
//!
//! The host's runtime may be too busy to renew a lease in time, may have a paused clock, and need
//! not have I/O enabled.

use tokio::{runtime::Handle, sync::oneshot};
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::AbortOnDropHandle,
};

use crate::{
    domain::{Error, Result},
    store::watchdog::hold_paused_clock,
};

/// Dropping it ends the thread, with all its tasks and connections.
pub(super) struct Background {
    runtime: Handle,
    _stop: DropGuard,
}

impl Background {
    pub async fn start(name: &str) -> Result<Self> {
        let stop = CancellationToken::new();
        let stopped = stop.clone().cancelled_owned();
        let stop = stop.drop_guard();
        let (reply, started) = oneshot::channel();
        let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = reply.send(Ok(runtime.handle().clone()));
                runtime.block_on(stopped);
            }
            Err(error) => drop(reply.send(Err(error))),
        };
        std::thread::Builder::new().name(name.into()).spawn(run).map_err(failed)?;
        let _clock = hold_paused_clock();
        let runtime = started.await.map_err(failed)?.map_err(failed)?;
        Ok(Self { runtime, _stop: stop })
    }

    /// Runs `work` on the thread. Dropping this future drops the work.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let _clock = hold_paused_clock();
        AbortOnDropHandle::new(self.runtime.spawn(work)).await.map_err(failed)?
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.runtime.spawn(work);
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::Storage(format!("the thread for PostgreSQL failed: {cause}"))
}
