//! The store on PostgreSQL, and failover. Each test starts a server of its own, so all of them are
//! ignored unless they are asked for: `.ci/postgres`, or `cargo test --test postgres -- --ignored`.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

#[allow(dead_code, reason = "the tests of the dashboard use the rest")]
#[path = "../cli/dashboard/browser.rs"]
mod browser;
mod connecting;
mod failover;
mod growth;
mod library;
mod moving;
mod outages;
#[path = "../postgres_server/mod.rs"]
mod postgres_server;
#[path = "../proxy/mod.rs"]
mod proxy;
#[allow(dead_code, unused_imports, reason = "the tests of the command use the rest")]
#[path = "../cli/rig/mod.rs"]
mod rig;
mod serving;
