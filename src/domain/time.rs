//! Points in time, as they are stored.

use std::{
    ops::Add,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A point in time, in milliseconds since the Unix epoch.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(transparent)]
pub struct Timestamp(pub(crate) u64);

impl Timestamp {
    /// The milliseconds since the Unix epoch.
    pub fn as_millis(self) -> u64 {
        self.0
    }

    /// The time from `earlier` until this one, or zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    /// Later by this many milliseconds, or earlier if they are negative.
    pub(crate) fn shifted(self, millis: i64) -> Self {
        Self(self.0.saturating_add_signed(millis))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    /// Saturates, so that `Duration::MAX` can mean "never".
    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// One reading of the clock.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Reading {
    pub now: Timestamp,
    /// How many milliseconds of that have not passed for this runtime: its process was stopped, the
    /// machine slept, or the clock was set. Setting the clock back makes it less.
    pub skipped: i64,
}

impl Reading {
    /// A time that moves only while the runtime runs.
    pub fn running(self) -> Timestamp {
        self.now.shifted(-self.skipped)
    }
}

impl From<Timestamp> for SystemTime {
    fn from(at: Timestamp) -> Self {
        UNIX_EPOCH + Duration::from_millis(at.0)
    }
}
