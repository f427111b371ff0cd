//! Where a thread runs, and the worktrees that travel between machines, as stored.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::domain::{Refs, Remarks};

/// The worker that a thread runs on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Placement {
    pub worker: String,
    /// Tells this time on the worker from an earlier one, whose copy of a worktree is out of date.
    pub stay: u64,
    /// Where the worker keeps worktrees. None if it works in the coordinator's directories.
    pub worktrees: Option<PathBuf>,
    /// The thread's directory, as the worker knows it.
    pub cwd: Option<PathBuf>,
}

/// All that makes a member's worktree on another machine than its lead's, apart from the history
/// that the user's repository has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TravelRecord {
    /// Names the user's repository, so that its worktrees on one machine can share its history.
    pub project: String,
    /// The commit at which that history ends.
    pub since: String,
    pub refs: Refs,
    /// A git bundle of what the refs have after `since`, if they have anything.
    pub bundle: Option<Parcel>,
    /// An archive of the lead's untracked files as the member got them, if there were any.
    pub lent: Option<Parcel>,
    pub remarks: Remarks,
    /// Whether cleanup has given up the checkout.
    pub is_swept: bool,
}

/// A file in the store, in numbered parts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parcel {
    /// Never 0, which stands for the record itself in a key.
    pub id: u64,
    pub parts: u64,
}
