//! The stored form of the machines' state. Each type here is part of the store's format.

mod body;
mod item;
mod roles;
mod team;
mod thread;
mod transcript;
mod turn;
mod work;
mod worker;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::{
    body::*, item::*, roles::*, team::*, thread::*, transcript::*, turn::*, work::*, worker::*,
};
use super::message::{Key, Made, Signal};
use crate::domain::{
    Approval, ApprovalId, ItemId, Question, QuestionId, Quota, Role, Spent, TaskId, TeamId, Text,
    ThreadId, Timer, TimerId, Timestamp, TurnId,
};

/// One change to the store.
#[derive(Debug, Clone)]
pub(crate) enum Write {
    Profile(Arc<Profile>),
    Thread(ThreadId, Box<ThreadRecord>),
    /// Whether start-up has to load the thread.
    Busy(ThreadId, bool),
    Item(Arc<ItemRecord>),
    /// The long text of an item or a task.
    Body(BodyId, Text),
    Outcome(ItemId, OutcomeRecord),
    TurnStart(Arc<TurnStart>),
    TurnEnd(TurnId, TurnEndRecord),
    /// Entries of a turn's transcript, from this place on.
    Transcript(TurnId, u64, Vec<EntryRecord>),
    /// Stores an entry of a thread's journal under its number or, with none, deletes it.
    Journal(ThreadId, u64, Option<Text>),
    Travel(ThreadId, Box<TravelRecord>),
    /// By its parcel and its number: a part of a file, in base64.
    ParcelPart(ThreadId, u64, u64, Text),
    Team(Box<TeamRecord>),
    /// The latest team that a thread has led under a name.
    TeamName(ThreadId, TeamRef),
    /// Lists a team under its lead, until it is purged.
    Led(ThreadId, TeamId),
    Member(TeamId, MemberRecord),
    Task(TeamId, TaskRecord),
    /// Whether a task has not ended, and so is loaded with its team.
    OpenTask(TeamId, TaskId, bool),
    Key(Key, KeyRecord),
    /// Lists a thread under its parent, for good.
    Child(ThreadId, ThreadId),
    /// Stores an approval that waits or, with none, deletes it.
    Approval(ApprovalId, Option<Approval>),
    /// Stores a question to a person or, with none, deletes it.
    Question(QuestionId, Option<Box<Question>>),
    /// Stores a timer or, with none, deletes it.
    Timer(TimerId, Option<Box<Timer>>),
    /// Whether the thread has to be loaded at this time. See [`ThreadRecord::alarm`].
    Alarm(Timestamp, ThreadId, bool),
    Agent(AgentRecord),
    Tenant(Box<TenantRecord>),
    /// Marks the id of a thread or a team whose rows are being deleted.
    Erased(u64),
    /// Rewrites the counter of ids, and so marks the store as being in the current format.
    LastId(u64),
    /// Deletes a row by the store's own key for it.
    Delete(Vec<u8>),
    /// Stores a signal under its number or, with none, deletes it.
    Signal(u64, Option<Box<Signal>>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TeamRef {
    pub id: TeamId,
    pub name: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct KeyRecord {
    pub made: Made,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentRecord {
    pub name: String,
    /// How many backoffs rate limits have started since its last success.
    pub limited: u32,
    #[serde(rename = "resting_until")]
    pub backoff_until: Option<Timestamp>,
    /// The place in its pool of the next new thread's model.
    pub rotation: usize,
    /// The host's last change to its role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Box<Role>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TenantRecord {
    pub name: String,
    /// What the host has set in the place of the builder's.
    pub quota: Option<Quota>,
    pub held: bool,
    pub spent: Spent,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
