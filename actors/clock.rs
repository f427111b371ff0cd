//! Wall-clock time that advances with tokio's clock, so that it never jumps and can be paused.

use std::time::Duration;

use tokio::time::Instant;

use crate::domain::Timestamp;

/// The longest single sleep. A later deadline is looked at again after it.
const HORIZON: Duration = Duration::from_secs(365 * 24 * 60 * 60);

#[derive(Debug)]
pub(super) struct Clock {
    wall: Timestamp,
    instant: Instant,
}

impl Clock {
    pub fn start(wall: Timestamp) -> Self {
        Self { wall, instant: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.wall + self.instant.elapsed()
    }

    pub fn instant(&self, at: Timestamp) -> Instant {
        self.instant + at.since(self.wall).min(self.instant.elapsed() + HORIZON)
    }
}
