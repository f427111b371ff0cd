//! What a session has to say that belongs to no one turn.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::domain::{Clipper, clip_title};

/// The most bytes in one message.
const SAID_BYTES: usize = 256 << 10;
/// How many totals are kept between two flushes.
const TOTALS: usize = 64;
/// How many warnings one session can give, and the most bytes in each.
const WARNINGS: usize = 16;
const WARNING_BYTES: usize = 2000;

/// A session's way to the runtime, during turns and between them. It works until the session is
/// closed. No method waits, and clones are cheap.
///
/// ```
/// # fn example(context: teamwake::provider::SessionContext) {
/// let reporter = context.reporter().clone();
/// tokio::spawn(async move {
///     // The tests that the last turn started have ended.
///     reporter.say("test_refund fails.");
/// });
/// # }
/// ```
#[derive(Clone, Default)]
pub struct Reporter(Arc<Shared>);

#[derive(Default)]
struct Shared {
    held: Mutex<Held>,
    spoken: Notify,
    reported: Notify,
}

type Redact = Box<dyn Fn(&str) -> String + Send>;

#[derive(Default)]
struct Held {
    said: Clipper<SAID_BYTES>,
    redact: Option<Redact>,
    totals: Vec<f64>,
    /// All that the session has given, and how many of them have been taken.
    warnings: Vec<String>,
    warnings_taken: usize,
}

impl Reporter {
    /// Passes on text that the agent says after its turn has ended. Pieces that come within a second
    /// of each other are joined into one message, which keeps 256 KiB of its start and its end. The
    /// parent is woken with it, and the host gets [`SaidAfterTurn`](crate::EventKind::SaidAfterTurn).
    pub fn say(&self, text: &str) {
        self.0.held.lock().said.push(text);
        self.0.spoken.notify_one();
    }

    /// Tells the host that the session does not work as it may expect, in the log and with
    /// [`SessionWarning`](crate::EventKind::SessionWarning). The same warning is given only once,
    /// and no more than 16 in all.
    pub fn warn(&self, cause: &str) {
        let cause = clip_title(cause.to_owned(), WARNING_BYTES);
        let warnings = &mut self.0.held.lock().warnings;
        if warnings.len() < WARNINGS && !warnings.contains(&cause) {
            warnings.push(cause);
            self.0.reported.notify_one();
        }
    }

    /// Says what the session has cost so far, in US dollars. It is for an agent that keeps a running
    /// total, in place of a cost in [`Progress::Usage`](crate::Progress::Usage). Each dollar counts
    /// once, whether a restored session goes on from its total or counts from zero again.
    pub fn total_cost(&self, dollars: f64) {
        if !dollars.is_finite() {
            return;
        }
        let totals = &mut self.0.held.lock().totals;
        // In a flood the latest total stands for those before it.
        totals.truncate(TOTALS - 1);
        totals.push(dollars);
        self.0.reported.notify_one();
    }

    /// Sets what blanks the secrets in a message. It sees a whole one, since a secret can be split
    /// across pieces.
    #[cfg(feature = "acp")]
    pub(crate) fn redact_with(&self, redact: impl Fn(&str) -> String + Send + 'static) {
        self.0.held.lock().redact = Some(Box::new(redact));
    }

    /// Waits until there is more text.
    pub(crate) async fn spoken(&self) {
        self.0.spoken.notified().await;
    }

    /// Waits until there is a total or a warning.
    pub(crate) async fn reported(&self) {
        self.0.reported.notified().await;
    }

    pub(crate) fn take_said(&self) -> Option<String> {
        let held = &mut *self.0.held.lock();
        let mut said = std::mem::take(&mut held.said).finish();
        if let Some(redact) = &held.redact {
            said = redact(&said);
        }
        let said = said.trim();
        (!said.is_empty()).then(|| said.to_owned())
    }

    pub(crate) fn take_totals(&self) -> Vec<f64> {
        std::mem::take(&mut self.0.held.lock().totals)
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        let held = &mut *self.0.held.lock();
        let new = held.warnings[held.warnings_taken..].to_vec();
        held.warnings_taken = held.warnings.len();
        new
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reporter").finish_non_exhaustive()
    }
}
