//! Agents, as a host sees them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Permissions, Role, Timestamp};

/// An agent's name, its role and its backoff.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentInfo {
    /// The name that its provider is registered under.
    pub name: String,
    /// The time before which none of its turns starts, if it is rate-limited.
    pub rate_limited_until: Option<Timestamp>,
    /// Its role as it applies now: the host's changes, over the builder's, over its base's.
    #[serde(default)]
    pub role: Role,
}

/// An agent that threads can run on, with all its defaults filled in.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct AgentSpec {
    pub role: Role,
    /// The name that its provider is registered under.
    pub provider: String,
    /// Tells that provider from one that it has replaced.
    pub provider_number: u64,
    /// Whether that provider is on workers.
    pub is_remote: bool,
    /// The name that its check function is registered under, if it has one.
    pub check_function: Option<String>,
}

impl AgentSpec {
    pub fn permissions(&self) -> Permissions {
        self.role.permissions.unwrap_or(Permissions::Ask)
    }

    pub fn models(&self) -> &[String] {
        self.role.models.as_deref().unwrap_or_default()
    }

    pub fn has_check(&self) -> bool {
        self.check_function.is_some() || !self.role.check_command().is_empty()
    }
}
