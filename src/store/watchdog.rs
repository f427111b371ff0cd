//! Noticing a back end that has stopped answering.

use std::{
    pin::pin,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};

use super::{
    Halt,
    backend::{Backend, Batch, Range, Reader, Rows},
};
use crate::domain::{Error, Result};

/// The timeout is split into this many short waits. If the process is stopped for an hour, only one of
/// them runs out, so the store is not taken to have hung.
const WAITS: u32 = 20;

/// It halts the store when a call has waited for the whole timeout and nothing has moved.
#[derive(Debug)]
pub(super) struct Watchdog {
    pub timeout: Duration,
    pub halt: Arc<Halt>,
    progress: AtomicU64,
    hang: OnceLock<Error>,
}

impl Watchdog {
    pub fn new(timeout: Duration) -> Arc<Self> {
        Arc::new(Self { timeout, halt: Arc::default(), progress: 0.into(), hang: OnceLock::new() })
    }

    /// Says that a long piece of work is getting on. A slow disk is no reason to halt.
    pub fn note_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    /// Fails once the back end has hung.
    pub fn check(&self) -> Result<()> {
        match self.hang.get() {
            Some(hang) => Err(hang.clone()),
            None => Ok(()),
        }
    }

    pub async fn wait<T>(
        &self,
        timeout: Duration,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.check()?;
        let mut call = pin!(call);
        let mut idle_waits = 0;
        while idle_waits < WAITS {
            let before = self.progress.load(Ordering::Relaxed);
            if let Ok(answer) = tokio::time::timeout(timeout / WAITS, &mut call).await {
                return answer;
            }
            let has_moved = self.progress.load(Ordering::Relaxed) != before;
            idle_waits = if has_moved { 0 } else { idle_waits + 1 };
        }
        let hang = Error::Storage(format!(
            "the store has not answered for {timeout:?}; look at its disk or its database, then restart the process"
        ));
        tracing::error!(error = %hang, "the store is given up, so nothing more is accepted");
        self.hang.get_or_init(|| hang.clone());
        self.halt.trigger(hang.clone());
        Err(hang)
    }

    fn watch<'a, T: 'a>(
        self: &Arc<Self>,
        call: BoxFuture<'a, Result<T>>,
    ) -> BoxFuture<'a, Result<T>> {
        let watchdog = self.clone();
        async move { watchdog.wait(watchdog.timeout, call).await }.boxed()
    }
}

/// Keeps a test's paused clock from leaping ahead while another thread works. tokio holds it still
/// while a blocking task runs, so this starts one that ends when the result is dropped. Only a
/// runtime of one thread can be paused.
pub(super) fn hold_paused_clock() -> Option<std::sync::mpsc::Sender<()>> {
    use tokio::runtime::{Handle, RuntimeFlavor};

    if Handle::current().runtime_flavor() != RuntimeFlavor::CurrentThread {
        return None;
    }
    let (holding, released) = std::sync::mpsc::channel();
    tokio::task::spawn_blocking(move || released.recv());
    Some(holding)
}

/// A back end, or a view of one, whose every call is watched.
pub(super) struct Watched<T: ?Sized> {
    pub inner: Box<T>,
    pub watchdog: Arc<Watchdog>,
}

impl<T: Reader + ?Sized> Reader for Watched<T> {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        self.watchdog.watch(self.inner.scan(ranges))
    }
}

impl Backend for Watched<dyn Backend> {
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        self.watchdog.watch(self.inner.commit(batch))
    }

    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>> {
        async {
            let view = self.watchdog.watch(self.inner.view()).await?;
            Ok(Box::new(Watched { inner: view, watchdog: self.watchdog.clone() })
                as Box<dyn Reader>)
        }
        .boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.watchdog.watch(self.inner.close())
    }

    fn discard(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.watchdog.watch(self.inner.discard())
    }
}
