//! The library's behaviour, through its public API. Tests run on a paused clock and assert on
//! what the provider received.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

#[cfg(all(unix, feature = "acp"))]
mod acp;
mod approvals;
mod backup;
mod bad_input;
mod board;
mod budgets;
mod changes;
mod checks;
mod cleanup;
mod control;
mod covering;
mod dropping;
mod durability;
mod external;
mod far;
mod format;
mod history;
mod host;
mod host_questions;
mod jobs;
mod journal;
mod kit;
mod limits;
mod metrics;
#[cfg(feature = "model")]
mod model;
mod outcomes;
mod pressure;
mod property;
mod purging;
mod questions;
mod race;
mod rendering;
mod retention;
mod retries;
mod rig;
mod roles;
mod sessions;
mod shutdown;
mod steering;
mod supervision;
mod suspend;
mod tenants;
mod timers;
mod tools;
mod transcripts;
mod values;
mod wakes;
mod watchdog;
mod workers;
#[cfg(feature = "git")]
mod worktrees;
