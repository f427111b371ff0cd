//! What the actors and the executor both need of tokio: a clock, tasks, and locks by key.

mod clock;
mod locks;
mod tasks;

pub(crate) use clock::Clock;
pub(crate) use locks::{Lock, Locks, Watchers};
pub(crate) use tasks::{Tasks, catch_panic};
