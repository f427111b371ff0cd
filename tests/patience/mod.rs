//! Waiting for what another process must do.

use std::time::{Duration, Instant};

/// How long to wait for what must happen. It is only ever used up by a failing test.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "timed out until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
