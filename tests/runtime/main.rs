//! The library's behaviour, through its public API. Tests run on a paused clock and assert on
//! what the provider received.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod board;
mod cleanup;
mod control;
mod covering;
mod durability;
mod host;
mod limits;
mod outcomes;
mod rendering;
mod retries;
mod rig;
mod shutdown;
mod supervision;
mod tools;
mod wakes;
