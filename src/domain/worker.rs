//! Workers, as a host sees them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

words! {
    /// How a worker stands with its coordinator.
    WorkerStatus {
        /// It takes turns.
        Connected = "connected",
        /// Its connection has broken. Its turns go on if it is back before its lease lapses.
        Reconnecting = "reconnecting",
        /// It finishes its turns, takes no more, and then leaves.
        Draining = "draining",
        /// Its lease has lapsed, or it has gone. Its threads wait one more lease for it.
        Lost = "lost",
    }
}

/// A worker, and what it is doing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The name that it keeps across restarts.
    pub name: String,
    /// How it stands.
    pub status: WorkerStatus,
    /// The agents that it has.
    pub agents: Vec<String>,
    /// How many sessions it can hold.
    pub max_sessions: usize,
    /// How many it holds.
    pub sessions: usize,
    /// How many turns and checks it is starting or running.
    pub turns: usize,
}
