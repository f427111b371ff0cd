//! What several layers need of tokio and rustls: a clock, tasks, locks by key, and TLS.

mod clock;
mod locks;
mod tasks;
#[cfg(any(feature = "model", feature = "postgres", feature = "worker"))]
mod tls;

pub(crate) use clock::Clock;
pub(crate) use locks::{Lock, Locks, Watchers};
pub(crate) use tasks::{Tasks, catch_panic};
#[cfg(any(feature = "model", feature = "postgres", feature = "worker"))]
pub(crate) use tls::tls_client;
