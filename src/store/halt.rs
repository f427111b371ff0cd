//! The end of a store's life.

use std::{
    sync::OnceLock,
    time::{Duration, Instant, SystemTime},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::domain::{Error, Result};

/// The end of a store's life, by a failure, on request, or with its lease. The first cause stands.
#[derive(Debug, Default)]
pub(crate) struct Halt {
    cause: OnceLock<Error>,
    /// When the lease can no longer be relied on, for a store that has one.
    deadline: Mutex<Option<Deadline>>,
    pub token: CancellationToken,
}

impl Halt {
    pub fn trigger(&self, cause: Error) {
        self.cause.get_or_init(|| cause);
        self.token.cancel();
    }

    /// It looks at the clock itself. So in a process that was frozen past its lease it fails at
    /// once, before any timer has fired.
    pub fn check(&self) -> Result<()> {
        if self.cause.get().is_none() && self.lease_has_lapsed() {
            self.trigger(Error::LeaseLost("it could not be renewed in time".into()));
        }
        match self.cause.get() {
            Some(cause) => Err(cause.clone()),
            None => Ok(()),
        }
    }

    pub fn cause(&self) -> Error {
        self.check().err().unwrap_or(Error::Closed)
    }

    pub async fn wait(&self) -> Error {
        if self.check().is_ok() {
            self.token.cancelled().await;
        }
        self.cause()
    }

    /// Sets or moves the end of the lease. One that has passed is not moved.
    #[cfg(feature = "postgres")]
    pub(super) fn stop_at(&self, deadline: Deadline) {
        if self.check().is_ok() {
            *self.deadline.lock() = Some(deadline);
        }
    }

    fn lease_has_lapsed(&self) -> bool {
        self.deadline.lock().is_some_and(|deadline| deadline.is_within(Duration::ZERO))
    }
}

/// A time by two clocks, which has come once either says so. The monotonic one stands still while
/// the machine sleeps, and the system's can be set back.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadline {
    monotonic: Instant,
    system: SystemTime,
}

impl Deadline {
    #[cfg(feature = "postgres")]
    pub fn after(time: Duration) -> Self {
        Self { monotonic: Instant::now() + time, system: SystemTime::now() + time }
    }

    pub fn is_within(self, time: Duration) -> bool {
        Instant::now() + time >= self.monotonic || SystemTime::now() + time >= self.system
    }
}

#[cfg(all(test, feature = "postgres"))]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn a_check_finds_a_lapsed_lease_by_either_clock_with_no_timer_and_for_good() {
        let (later, now) = (Deadline::after(HOUR), Deadline::after(Duration::ZERO));
        let frozen = Deadline { monotonic: now.monotonic, ..later };
        let slept = Deadline { system: now.system, ..later };
        for lapsed in [frozen, slept] {
            let halt = Halt::default();
            halt.stop_at(later);
            assert_eq!(halt.check(), Ok(()));
            halt.stop_at(lapsed);
            halt.stop_at(later);
            assert!(matches!(halt.check(), Err(Error::LeaseLost(_))));
            assert!(halt.token.is_cancelled());
        }
    }
}
