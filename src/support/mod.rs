//! What several layers need of the system: a clock, tasks, locks by key, private directories and TLS.

mod clock;
mod locks;
mod private_dir;
mod tasks;
#[cfg(any(feature = "model", feature = "postgres", feature = "worker"))]
mod tls;

pub(crate) use clock::Clock;
pub(crate) use locks::{Lock, Locks, Watchers};
pub(crate) use private_dir::create_private;
pub(crate) use tasks::{Tasks, catch_panic};
#[cfg(any(feature = "model", feature = "postgres", feature = "worker"))]
pub(crate) use tls::tls_client;
