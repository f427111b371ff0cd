//! A team, its members and its tasks, as stored.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Body, Presence, is_default};
use crate::domain::{
    ItemId, Member, Priority, Status, Task, TaskId, TaskStatus, TeamId, Text, ThreadId, Timestamp,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TeamRecord {
    pub id: TeamId,
    pub name: String,
    pub lead: ThreadId,
    pub phase: Phase,
    pub metadata: BTreeMap<String, String>,
    pub created_at: Timestamp,
    pub lead_full: bool,
    #[serde(default)]
    pub mail: ItemRange,
    /// The members that are at work, as the lead has been told.
    #[serde(default, skip_serializing_if = "is_default")]
    pub at_work: BTreeSet<ThreadId>,
    /// Why its actor is set aside, if it is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set_aside: Option<String>,
    /// What the lead was last told about its actor's failing, until the host resumes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told_fault: Option<String>,
}

/// The range of the lead's item numbers in which a team's mail lies. For a team from format 1 it is
/// all of them.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct ItemRange {
    pub after: u64,
    /// None until the team is archived.
    pub until: Option<u64>,
}

impl ItemRange {
    /// The part of it that follows this number.
    pub fn after(self, seq: u64) -> Self {
        Self { after: self.after.max(seq), ..self }
    }
}

/// The stages of cleanup.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Active,
    /// Waits for the members to stop.
    Closing,
    /// Waits for the lead to retire the team's items.
    Retiring,
    Archived {
        unread: Vec<ItemId>,
        at: Timestamp,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct MemberRecord {
    pub name: String,
    pub thread: ThreadId,
    pub presence: Presence,
}

impl MemberRecord {
    pub fn takes_work(&self) -> bool {
        !matches!(self.presence.status, Status::Stopping | Status::Stopped)
    }

    pub fn view(&self) -> Member {
        let Presence { status, at_work, .. } = self.presence;
        Member { name: self.name.clone(), thread: self.thread, status, at_work }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub id: TaskId,
    pub content: Body,
    pub status: TaskStatus,
    pub priority: Priority,
    pub depends_on: Vec<TaskId>,
    /// Its assignee or, once it is in progress, its claimant.
    pub holder: Option<Holder>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub result: Option<Text>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
}

impl TaskRecord {
    pub fn view(&self, content: &str) -> Task {
        Task {
            id: self.id,
            content: content.to_owned(),
            status: self.status,
            priority: self.priority,
            depends_on: self.depends_on.clone(),
            assignee: self.holder.as_ref().map(|holder| holder.name.clone()),
            result: self.result.as_deref().map(str::to_owned),
            ended_at: self.ended_at,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub thread: ThreadId,
    pub name: String,
}
