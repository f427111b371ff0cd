//! Passes on what a session tells its [`Reporter`], for as long as the session is open.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::{domain::ThreadId, machine::message::attempt::SessionNews, provider::Reporter};

/// The least time between two commits of one session's cost.
const REPORT_EVERY: Duration = Duration::from_millis(250);
/// A message ends when the agent has been silent for this long, or has spoken for that long.
const SILENCE: Duration = Duration::from_secs(1);
const LONGEST_SPEECH: Duration = Duration::from_secs(10);

/// Dropping it passes on what is left.
pub(crate) struct Relay {
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

struct Shared {
    thread: ThreadId,
    reporter: Reporter,
    /// The lock is held from taking news until it is passed on, so that a flush returns only once all
    /// earlier news is on its way.
    pass_on: Mutex<Box<dyn Fn(SessionNews) + Send>>,
}

impl Relay {
    pub fn start(
        thread: ThreadId,
        reporter: Reporter,
        pass_on: impl Fn(SessionNews) + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { thread, reporter, pass_on: Mutex::new(Box::new(pass_on)) });
        let own = shared.clone();
        let task = tokio::spawn(async move {
            tokio::join!(own.relay_reports(), own.relay_speech());
        });
        Self { shared, _task: AbortOnDropHandle::new(task) }
    }

    /// Passes on the cost and the warnings now.
    pub fn flush_reports(&self) {
        self.shared.flush_reports();
    }

    /// Passes on everything now, even half a message.
    pub fn flush(&self) {
        self.shared.flush_reports();
        self.shared.flush_speech();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Shared {
    async fn relay_reports(&self) {
        loop {
            self.reporter.reported().await;
            self.flush_reports();
            sleep(REPORT_EVERY).await;
        }
    }

    async fn relay_speech(&self) {
        loop {
            self.reporter.spoken().await;
            let silence = async { while timeout(SILENCE, self.reporter.spoken()).await.is_ok() {} };
            // The message ends either way.
            let _ = timeout(LONGEST_SPEECH, silence).await;
            self.flush_speech();
        }
    }

    fn flush_reports(&self) {
        let pass_on = self.pass_on.lock();
        for cause in self.reporter.take_warnings() {
            tracing::warn!(target: "teamwake::session", thread = %self.thread, "{cause}");
            pass_on(SessionNews::Warning(cause));
        }
        for total in self.reporter.take_totals() {
            pass_on(SessionNews::TotalCost(total));
        }
    }

    fn flush_speech(&self) {
        let pass_on = self.pass_on.lock();
        if let Some(text) = self.reporter.take_said() {
            pass_on(SessionNews::Said(text));
        }
    }
}
