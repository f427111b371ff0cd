//! The tasks of one runtime, which its shutdown waits for.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use tokio::{runtime::Handle, task::JoinHandle};
use tokio_util::task::{TaskTracker, task_tracker::TaskTrackerToken};

/// Clones share the tasks. It can be used from any thread, also outside tokio.
#[derive(Debug, Clone)]
pub(crate) struct Tasks {
    tracker: TaskTracker,
    tokio: Handle,
}

impl Tasks {
    pub fn on_current_runtime() -> Self {
        Self { tracker: TaskTracker::new(), tokio: Handle::current() }
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tracker.spawn_on(task, &self.tokio)
    }

    pub fn spawn_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        self.tracker.spawn_blocking_on(work, &self.tokio)
    }

    /// For the one task that [waits](Self::wait) for the others.
    pub fn spawn_untracked<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<T> {
        self.tokio.spawn(task)
    }

    /// Counts as a task until it is dropped.
    pub fn token(&self) -> TaskTrackerToken {
        self.tracker.token()
    }

    /// Returns once no task is left.
    pub async fn wait(&self) {
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Runs work, and returns its message if it panics. Whatever it used must then not be used again.
pub(crate) async fn catch_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().copied();
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        literal.or(formatted).unwrap_or("no message").to_owned()
    })
}
