//! Keeps reading the clock, so that a long gap between two readings can only mean that the process
//! was stopped. It is a thread, since a task can also be late because tokio is busy or paused.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use super::System;
use crate::domain::{Error, Result};

const EVERY: Duration = Duration::from_millis(250);

pub(super) fn start(system: &Arc<System>) -> Result<()> {
    if !system.clock.is_real() {
        return Ok(());
    }
    let system = Arc::downgrade(system);
    let thread = std::thread::Builder::new().name("teamwake-clock".into());
    match thread.spawn(move || run(&system)) {
        Ok(_) => Ok(()),
        Err(error) => Err(Error::ActorFailed(format!("cannot start a thread: {error}"))),
    }
}

fn run(system: &Weak<System>) {
    let mut known_offset = 0;
    while let Some(system) = system.upgrade()
        && system.store.halt.check().is_ok()
    {
        let millis = system.clock.offset() - known_offset;
        if millis != 0 {
            tracing::info!(millis, "the system's clock has jumped");
            system.change_shared_now(|cx| cx.on_clock_jump(millis));
            system.alarms_changed.notify_one();
            known_offset += millis;
        }
        // Before the sleep, so that this thread does not keep a dropped runtime alive.
        drop(system);
        std::thread::sleep(EVERY);
    }
}
