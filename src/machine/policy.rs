//! The host's settings, as far as decisions depend on them.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use crate::domain::{
    Budget, Error, Limits, Permissions, Recovery, Result, WorktreeSettings, excerpt,
};

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub batch_window: Duration,
    pub shutdown_deadline: Duration,
    pub max_attempts: u32,
    pub recovery: Recovery,
    pub approval_expiry: Duration,
    pub stall_after: Duration,
    pub turn_timeout: Duration,
    /// For a tree that has none of its own.
    pub budget: Budget,
    /// The registered agents, each with its policy.
    pub permissions: BTreeMap<String, Permissions>,
    pub models: BTreeMap<String, Vec<String>>,
    pub default_model: Option<String>,
    pub worktree_dir: Option<PathBuf>,
    pub worktree: WorktreeSettings,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            batch_window: Duration::from_millis(250),
            shutdown_deadline: Duration::from_secs(120),
            max_attempts: 5,
            recovery: Recovery::Retry,
            approval_expiry: Duration::from_secs(3600),
            stall_after: Duration::from_secs(10 * 60),
            turn_timeout: Duration::from_secs(2 * 3600),
            budget: Budget::unlimited(),
            permissions: BTreeMap::new(),
            models: BTreeMap::new(),
            default_model: None,
            worktree_dir: None,
            worktree: WorktreeSettings::default(),
        }
    }
}

impl Policy {
    /// The model of a thread that has none of its own.
    pub fn model_of(&self, agent: &str) -> Option<String> {
        self.models
            .get(agent)
            .and_then(|pool| pool.first())
            .or(self.default_model.as_ref())
            .cloned()
    }

    /// The names of the registered agents.
    pub fn agents(&self) -> Vec<String> {
        self.permissions.keys().cloned().collect()
    }

    pub fn check_agent(&self, name: &str) -> Result<()> {
        if self.permissions.contains_key(name) {
            return Ok(());
        }
        Err(Error::UnknownAgent { name: excerpt(name), known: self.agents() })
    }
}
