//! Everything that a team's machine can be told.

use serde::{Deserialize, Serialize};

use crate::{
    domain::{ItemId, NewTask, Sender, TaskId, TaskStatus, Text, ThreadId},
    machine::{
        Caller,
        record::{Presence, Rallies},
        thread::{Birth, Draft},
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
        post: Post,
        asks: bool,
        approves: Option<bool>,
    },
    Broadcast(Post),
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
    GetTask(TaskId),
    /// Claims for the caller or, if the host calls, for the member that it names.
    Claim {
        task: Option<TaskId>,
        member: Option<String>,
    },
    EndTask {
        task: TaskId,
        status: TaskStatus,
        result: Option<Text>,
    },
    /// Gives a task to a member or, with none, opens it to all.
    AssignTask {
        task: TaskId,
        assignee: Option<String>,
    },
    Shutdown {
        member: String,
        force: bool,
    },
    Cleanup {
        force: bool,
    },
    /// The host lets an actor that was set aside try again.
    Resume,
}

/// What a message and a broadcast have in common.
#[derive(Debug, Clone)]
pub(crate) struct Post {
    pub text: Text,
    pub wake: bool,
    /// These two are filled in by the thread that sends it.
    pub rallies: Rallies,
    pub for_host: bool,
}

impl Post {
    pub fn new(text: Text, wake: bool) -> Self {
        Self { text, wake, rallies: Rallies::default(), for_host: false }
    }
}

impl Call {
    /// Whether a thread makes this call to the team that it leads, and never to its own.
    pub fn is_for_lead(&self) -> bool {
        matches!(
            self,
            Self::View { .. }
                | Self::Find { .. }
                | Self::AssignTask { .. }
                | Self::Shutdown { .. }
                | Self::Cleanup { .. }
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
    /// A member has handled all that came before this probe.
    Heard {
        member: ThreadId,
        probe: u64,
    },
    /// For a member that has asked a question.
    Answer {
        asker: ThreadId,
        answer: Box<Draft>,
    },
    /// Tell the lead and the members all that they keep track of. In format 1 they did not.
    #[serde(alias = "reply_held")]
    Recount,
    /// The host has resumed the lead's tree.
    Resume,
    LeadFull(bool),
    LeadStopped,
    Retired {
        unread: Vec<ItemId>,
        /// The lead has none of the team's mail after this number.
        #[serde(default)]
        mail_until: Option<u64>,
    },
}
