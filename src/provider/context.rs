//! What a provider is told of the thread that it works for.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Journal, Reporter};
use crate::domain::{AgentSpec, Role, ThreadId};

/// Who a thread is. None of it changes, apart from `cwd` when it moves to another worker.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ThreadContext {
    /// The thread.
    pub id: ThreadId,
    /// Its name.
    pub name: Option<String>,
    /// The agent that it runs on.
    pub agent: String,
    /// The name of the team that it is a member of.
    pub team: Option<String>,
    /// The top of its tree, which may be the thread itself.
    pub root: ThreadId,
    /// The tenant of its tree.
    pub tenant: Option<String>,
    /// The directory that its agent works in.
    pub cwd: Option<PathBuf>,
    /// The branch of its worktree, if it has one.
    pub branch: Option<String>,
    /// The host's own labels on it.
    pub metadata: BTreeMap<String, String>,
    /// The host's labels on its root.
    pub root_metadata: BTreeMap<String, String>,
}

/// The thread that a session is for.
#[derive(Debug, Clone)]
pub struct SessionContext {
    pub(crate) store: Arc<str>,
    pub(crate) thread: Arc<ThreadContext>,
    pub(crate) agent: Arc<AgentSpec>,
    /// The user's directory that `cwd` stands for, if that is in a worktree.
    pub(crate) project: Option<PathBuf>,
    /// Whether a request for permission could be refused.
    pub(crate) is_restricted: bool,
    pub(crate) journal: Journal,
    pub(crate) state: Option<String>,
    pub(crate) has_moved: bool,
    pub(crate) reporter: Reporter,
}

impl SessionContext {
    /// Identifies the runtime's store on this machine or, on a worker, that worker. It is the same
    /// after a restart, and no two that run share it.
    pub fn store(&self) -> &str {
        &self.store
    }

    /// The thread.
    pub fn thread(&self) -> ThreadId {
        self.thread.id
    }

    /// Its name.
    pub fn name(&self) -> Option<&str> {
        self.thread.name.as_deref()
    }

    /// The name of the team that it is a member of.
    pub fn team(&self) -> Option<&str> {
        self.thread.team.as_deref()
    }

    /// The branch of its worktree, if it has one.
    pub fn branch(&self) -> Option<&str> {
        self.thread.branch.as_deref()
    }

    /// The directory that its agent works in.
    pub fn cwd(&self) -> Option<&Path> {
        self.thread.cwd.as_deref()
    }

    /// The host's own labels on it.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.thread.metadata
    }

    /// The name of the agent that it runs on. Several can share a provider.
    pub fn agent(&self) -> &str {
        &self.thread.agent
    }

    /// That agent's role. If the role changes, the session is closed before the next turn.
    pub fn role(&self) -> &Role {
        &self.agent.role
    }

    /// The top of its tree, which may be the thread itself.
    pub fn root(&self) -> ThreadId {
        self.thread.root
    }

    /// The host's labels on its root.
    pub fn root_metadata(&self) -> &BTreeMap<String, String> {
        &self.thread.root_metadata
    }

    /// The tenant of its tree.
    pub fn tenant(&self) -> Option<&str> {
        self.thread.tenant.as_deref()
    }

    /// Its journal, to read. Only a [turn's](super::Turn::journal) can be written.
    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// The last [`Session::state`](super::Session::state) that was stored for it.
    pub fn state(&self) -> Option<&str> {
        self.state.as_deref()
    }

    /// Whether its last session was on another [worker](crate::worker). If the state only points to
    /// something there, begin anew and say that the [history is lost](super::Session::history_lost).
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    /// Where the session says what belongs to no one turn. Keep a clone.
    pub fn reporter(&self) -> &Reporter {
        &self.reporter
    }
}
