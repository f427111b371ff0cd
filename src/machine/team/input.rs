//! Everything that a team's machine can be told.

use serde::{Deserialize, Serialize};

use crate::{
    domain::{ItemId, NewTask, Sender, TaskId, TaskStatus, Text, ThreadId},
    machine::{
        Caller,
        record::{Presence, Rallies},
        thread::Birth,
    },
};

#[derive(Debug, Clone)]
pub(crate) enum Input {
    Call(Actor, Call, Caller),
    Signal(Signal),
}

/// Who calls. The host may do all that the lead may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    Host,
    Thread(ThreadId),
}

impl From<Actor> for Sender {
    fn from(actor: Actor) -> Self {
        match actor {
            Actor::Host => Self::Host,
            Actor::Thread(id) => Self::Thread(id),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Call {
    /// The last check of a spawn. The root has promised it a seat.
    Enrol(Box<Birth>),
    Message {
        to: String,
        text: Text,
        wake: bool,
        approves: Option<bool>,
        rallies: Rallies,
    },
    Broadcast {
        text: Text,
        wake: bool,
        rallies: Rallies,
    },
    Roster,
    /// The thread of the latest member of this name.
    Find {
        member: String,
    },
    View {
        member: String,
    },
    AddTasks(Vec<NewTask>),
    ListTasks {
        status: Option<TaskStatus>,
        after: Option<TaskId>,
    },
    /// Claims for the caller or, if the host calls, for the member that it names.
    Claim {
        task: Option<TaskId>,
        member: Option<String>,
    },
    EndTask {
        task: TaskId,
        status: TaskStatus,
    },
    Shutdown {
        member: String,
        force: bool,
    },
    Cleanup {
        force: bool,
    },
    /// A cleanup without force, back from a member that has now handled this letter.
    ResumeCleanup {
        heard: ThreadId,
        letter: u64,
    },
}

impl Call {
    /// Whether a thread makes this call to the team that it leads, and never to its own.
    pub fn is_for_lead(&self) -> bool {
        matches!(
            self,
            Self::View { .. } | Self::Find { .. } | Self::Shutdown { .. } | Self::Cleanup { .. }
        )
    }
}

/// What must reach a team even across a crash.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    Presence {
        name: String,
        thread: ThreadId,
        presence: Presence,
    },
    /// A member has sent the lead a reply that waits for the team to come to rest.
    ReplyHeld,
    LeadFull(bool),
    LeadStopped,
    Retired {
        unread: Vec<ItemId>,
    },
}
