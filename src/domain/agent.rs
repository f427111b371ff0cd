//! Agents, as a host sees them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Timestamp;

/// An agent's name and its backoff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The name that its provider is registered under.
    pub name: String,
    /// The time before which none of its turns starts, if it is rate-limited.
    pub rate_limited_until: Option<Timestamp>,
}
