//! The host's settings, as far as decisions depend on them.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use crate::domain::{Budget, Limits, Quota, Recovery, WorktreeSettings};

#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub batch_window: Duration,
    pub shutdown_deadline: Duration,
    pub max_attempts: u32,
    pub recovery: Recovery,
    pub approval_expiry: Duration,
    pub question_expiry: Option<Duration>,
    pub max_refusals: u32,
    pub check_timeout: Duration,
    /// See [`Builder::lease`](crate::Builder::lease).
    pub lease: Duration,
    pub stall_after: Duration,
    pub turn_timeout: Duration,
    /// For a tree that has none of its own.
    pub budget: Budget,
    /// The builder's quotas, and that of a tenant which has none.
    pub quotas: BTreeMap<String, Quota>,
    pub default_quota: Quota,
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
            question_expiry: None,
            max_refusals: 3,
            check_timeout: Duration::from_secs(30 * 60),
            lease: Duration::from_secs(10),
            stall_after: Duration::from_secs(10 * 60),
            turn_timeout: Duration::from_secs(2 * 3600),
            budget: Budget::unlimited(),
            quotas: BTreeMap::new(),
            default_quota: Quota::unlimited(),
            default_model: None,
            worktree_dir: None,
            worktree: WorktreeSettings::default(),
        }
    }
}
