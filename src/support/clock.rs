//! The runtime's clock. It advances with tokio's, so that a test can pause it, and follows the
//! system's when that jumps, so that records bear the true time.
//!
//! It also counts the time that it *skips*, in which the runtime could not act. Deadlines move by as
//! much: an agent is not late because its reply waited for a process that was stopped.

use std::{
    pin::pin,
    time::{self, Duration, SystemTime},
};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::domain::{Reading, Timestamp};

/// The longest single sleep. A later deadline is looked at again after it.
const HORIZON: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// The least that counts as a stop or a jump. A shorter gap between two readings only means a busy
/// machine, and a smaller difference from the system's clock is noise.
const JUMP_MILLIS: i64 = 1000;

#[derive(Debug)]
pub(crate) struct Clock {
    wall: Timestamp,
    instant: Instant,
    /// None for a store in memory, whose time is the test's alone.
    real: Option<Mutex<RealTime>>,
}

/// The system's two clocks since the start. The monotonic one ignores sleep and corrections, and
/// counts the time for which the process is stopped.
#[derive(Debug)]
struct RealTime {
    monotonic: time::Instant,
    system: SystemTime,
    jumps: Jumps,
}

/// In milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Jumps {
    /// The monotonic clock at the last look.
    seen_at: i64,
    /// How far the system's clock has got ahead of the monotonic one.
    offset: i64,
    stopped: i64,
}

impl Jumps {
    fn observe(&mut self, monotonic: i64, system: i64) {
        if monotonic - self.seen_at > JUMP_MILLIS {
            self.stopped += monotonic - self.seen_at;
        }
        if (system - monotonic - self.offset).abs() > JUMP_MILLIS {
            self.offset = system - monotonic;
        }
        self.seen_at = monotonic;
    }
}

impl Clock {
    pub fn start(wall: Timestamp, is_real: bool) -> Self {
        let real = RealTime {
            monotonic: time::Instant::now(),
            system: SystemTime::now(),
            jumps: Jumps::default(),
        };
        Self { wall, instant: Instant::now(), real: is_real.then(|| real.into()) }
    }

    /// Whether it follows the system's clock. It must then be read several times a second.
    pub fn is_real(&self) -> bool {
        self.real.is_some()
    }

    /// By how many milliseconds the system's clock has jumped ahead since the start.
    pub fn offset(&self) -> i64 {
        self.jumps().offset
    }

    fn jumps(&self) -> Jumps {
        let Some(real) = &self.real else { return Jumps::default() };
        let mut real = real.lock();
        let system = match real.system.elapsed() {
            Ok(ahead) => ahead.as_millis() as i64,
            Err(behind) => -(behind.duration().as_millis() as i64),
        };
        let monotonic = real.monotonic.elapsed().as_millis() as i64;
        real.jumps.observe(monotonic, system);
        real.jumps
    }

    pub fn read(&self) -> Reading {
        // In this order, so that a stop between the two is counted as skipped.
        let steady = self.wall + self.instant.elapsed();
        let Jumps { offset, stopped, .. } = self.jumps();
        Reading { now: steady.shifted(offset), skipped: offset + stopped }
    }

    pub fn now(&self) -> Timestamp {
        self.read().now
    }

    pub fn instant(&self, at: Timestamp) -> Instant {
        let since_start = at.shifted(-self.jumps().offset).since(self.wall);
        self.instant + since_start.min(self.instant.elapsed() + HORIZON)
    }

    /// Gives work up once the runtime has run for `limit`.
    pub async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let until = self.read().running() + limit;
        loop {
            let deadline = self.instant(until.shifted(self.read().skipped));
            match tokio::time::timeout_at(deadline, &mut work).await {
                Ok(done) => return Some(done),
                Err(_) if self.read().running() >= until => return None,
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stop_or_a_jump_is_skipped() {
        let mut jumps = Jumps::default();
        for (what, monotonic, system, offset, stopped) in [
            ("a beat", 250, 251, 0, 0),
            ("a late beat", 1200, 1200, 0, 0),
            ("a stop", 6200, 6200, 0, 5000),
            ("a sleep", 6450, 66_450, 60_000, 5000),
            ("a beat after it", 6700, 66_699, 60_000, 5000),
            ("a clock that is set back", 6950, -3050, -10_000, 5000),
        ] {
            jumps.observe(monotonic, system);
            assert_eq!((jumps.offset, jumps.stopped), (offset, stopped), "{what}");
        }
    }
}
