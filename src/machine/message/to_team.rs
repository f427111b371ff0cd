//! The calls that a team takes, from its lead, its members and the host.

use super::{Admitted, BATCH, NewThread, call::calls};
use crate::{
    domain::{
        ItemId, Member, NewTask, Status, Task, TaskId, TaskStatus, TeamId, Text, ThreadId,
        tools::{Claimed, Tasks},
    },
    machine::record::{ExchangeCounts, TaskRecord},
};

calls! {
    /// Any of this module's calls, with its caller.
    TeamCall {
        AddMember -> ThreadId,
        Message -> Admitted,
        Broadcast -> Vec<String>,
        GetRoster -> Vec<Member>,
        FindMember -> ThreadId,
        AddTasks -> Vec<Task>,
        ListTasks -> Tasks,
        GetTask -> Task,
        Claim -> Claimed,
        EndTask -> Vec<TaskId>,
        AssignTask -> Task,
        Shutdown -> Status,
        Cleanup -> Unread,
        Resume -> (),
    }
}

impl TeamCall {
    /// Whether a thread makes this call to the team that it leads, and never to its own.
    pub fn is_for_lead(&self) -> bool {
        matches!(
            self,
            Self::FindMember(..) | Self::AssignTask(..) | Self::Shutdown(..) | Self::Cleanup(..)
        )
    }
}

/// From the root, which has reserved room in the tree: the last check of a member's spawn.
#[derive(Debug, Clone)]
pub(crate) struct AddMember(pub Box<NewThread>);

#[derive(Debug, Clone)]
pub(crate) struct Message {
    pub to: String,
    pub content: Content,
    /// Whether the sender waits for an answer.
    pub asks: bool,
    /// Whether it approves or rejects the recipient's plan.
    pub approves: Option<bool>,
}

/// Replies with the names of the recipients.
#[derive(Debug, Clone)]
pub(crate) struct Broadcast(pub Content);

/// What a message and a broadcast have in common.
#[derive(Debug, Clone)]
pub(crate) struct Content {
    pub text: Text,
    pub wake: bool,
    /// Filled in by the thread that sends it.
    pub exchanges: ExchangeCounts,
    /// Filled in by the thread that sends it. See [`Draft::for_host`](super::Draft::for_host).
    pub for_host: bool,
}

impl Content {
    pub fn new(text: Text, wake: bool) -> Self {
        Self { text, wake, exchanges: ExchangeCounts::default(), for_host: false }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct GetRoster;

/// Finds the latest member of this name.
#[derive(Debug, Clone)]
pub(crate) struct FindMember(pub String);

#[derive(Debug, Clone)]
pub(crate) struct AddTasks(pub Vec<NewTask>);

#[derive(Debug, Clone, Copy)]
pub(crate) struct ListTasks {
    pub status: Option<TaskStatus>,
    pub after: Option<TaskId>,
}

impl ListTasks {
    /// One task more than a page has, which shows whether there is a next.
    pub const LOOK_AT: usize = BATCH + 1;

    pub fn lists(&self, task: &TaskRecord) -> bool {
        Some(task.id) > self.after && self.status.is_none_or(|status| task.status == status)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct GetTask(pub TaskId);

/// Claims for the caller or, if the host calls, for the member that it names.
#[derive(Debug, Clone)]
pub(crate) struct Claim {
    /// None for the next one that is ready.
    pub task: Option<TaskId>,
    pub member: Option<String>,
}

/// Completes or cancels a task, and replies with the tasks that this made ready.
#[derive(Debug, Clone)]
pub(crate) struct EndTask {
    pub task: TaskId,
    pub status: TaskStatus,
    pub result: Option<Text>,
}

/// Gives a task to a member or, with none, opens it to all.
#[derive(Debug, Clone)]
pub(crate) struct AssignTask {
    pub task: TaskId,
    pub assignee: Option<String>,
}

/// Stops a member.
#[derive(Debug, Clone)]
pub(crate) struct Shutdown {
    pub member: String,
    pub force: bool,
}

/// Replies once the team is archived.
#[derive(Debug, Clone)]
pub(crate) struct Cleanup {
    pub force: bool,
}

/// The items that a team's lead had not read at cleanup.
#[derive(Debug, Clone)]
pub(crate) struct Unread {
    pub team: TeamId,
    pub items: Vec<ItemId>,
}

/// The host lets an actor that was set aside try again.
#[derive(Debug, Clone)]
pub(crate) struct Resume;
