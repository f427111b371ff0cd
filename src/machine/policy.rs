//! The host's settings, as far as decisions depend on them.

use std::{path::PathBuf, time::Duration};

use crate::domain::{Budget, Limits, Recovery, WorktreeSettings};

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
            default_model: None,
            worktree_dir: None,
            worktree: WorktreeSettings::default(),
        }
    }
}
