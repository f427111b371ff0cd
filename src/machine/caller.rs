//! Callers, which machines pass along, and the replies that they wait for.

use std::{fmt::Debug, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Address, record::Teams};
use crate::domain::{
    Delivery, Error, ItemId, Member, Result, Status, Task, TaskId, TeamId, ThreadId, tools,
};

/// Where a reply goes. Machines never use it; their driver does, once the step is on disk.
pub(crate) trait Port: Debug + Send + Sync {
    fn send(&self, reply: Result<Reply>);
}

/// Tells one call from another, so that a call which is given up can be undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallId(pub u64);

/// An idempotency key, prefixed with the operation and its target.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub Arc<str>);

/// The kind of call that a key is confined to.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Operation(&'static str);

impl Operation {
    pub const THREAD: Self = Self("thread");
    pub const PROMPT: Self = Self("prompt");
    pub const RETRY: Self = Self("retry");
    pub const SPAWN: Self = Self("spawn");
    pub const TEAM: Self = Self("team");
    pub const MESSAGE: Self = Self("message");
    pub const BROADCAST: Self = Self("broadcast");
    pub const TASKS: Self = Self("tasks");
    const ALL: [Self; 8] = [
        Self::THREAD,
        Self::PROMPT,
        Self::RETRY,
        Self::SPAWN,
        Self::TEAM,
        Self::MESSAGE,
        Self::BROADCAST,
        Self::TASKS,
    ];
}

impl Key {
    pub fn new(Operation(operation): Operation, target: Option<Address>, own: &str) -> Self {
        let target = target.map(|target| target.to_string()).unwrap_or_default();
        Self(format!("{operation}/{target}/{own}").into())
    }

    /// What the keys of calls on a thread or a team start with.
    pub fn prefixes(target: Address) -> impl Iterator<Item = Self> {
        Operation::ALL.into_iter().map(move |operation| Self::new(operation, Some(target), ""))
    }
}

/// Somebody who waits for a reply.
///
/// A machine may keep a caller in memory only if the call can be repeated: when an actor dies,
/// the callers that it kept are dropped, and they call again.
#[derive(Debug, Clone)]
pub(crate) struct Caller {
    pub id: CallId,
    pub key: Option<Key>,
    pub port: Arc<dyn Port>,
}

/// What a machine does about a call that it accepts.
#[derive(Debug)]
pub(crate) enum Answer {
    Now(Reply),
    /// It has kept the caller, or passed it along.
    Later,
}

impl Answer {
    pub fn now(reply: impl Into<Reply>) -> Result<Self> {
        Ok(Self::Now(reply.into()))
    }
}

/// What a call created. This is what its idempotency key remembers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Made {
    Thread(ThreadId),
    Team(TeamId),
    Item(Admitted),
    Tasks(Vec<Task>),
    Broadcast(Vec<String>),
}

/// An item that is in its recipient's inbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Admitted {
    pub item: ItemId,
    pub is_request: bool,
    pub delivery: Delivery,
}

/// The items that a team's lead had not read at cleanup.
#[derive(Debug, Clone)]
pub(crate) struct Unread(pub TeamId, pub Vec<ItemId>);

macro_rules! replies {
    ($($variant:ident($type:ty),)+ ; $($made:pat => $value:expr; $made_type:ty,)+) => {
        /// A successful reply. Each call has one kind, which its caller takes out with `try_into`.
        #[derive(Debug, Clone)]
        pub(crate) enum Reply {
            $($variant($type),)+
        }

        $(impl From<$type> for Reply {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }

        replies!(@take Reply::$variant(value) => value; $type);)+
        $(replies!(@take Reply::Made($made) => $value; $made_type);)+
    };
    (@take $pattern:pat => $value:expr; $type:ty) => {
        impl TryFrom<Reply> for $type {
            type Error = Error;

            fn try_from(reply: Reply) -> Result<Self> {
                match reply {
                    $pattern => Ok($value),
                    other => Err(Error::ActorFailed(format!("unexpected reply {other:?}"))),
                }
            }
        }
    };
}

replies! {
    Done(()),
    Made(Made),
    Status(Status),
    Threads(Vec<ThreadId>),
    Teams(Teams),
    Mail(super::thread::MailPage),
    Waited(super::thread::WaitResult),
    WoundDown(super::thread::WoundDown),
    Activity(tools::Activity),
    Members(Vec<Member>),
    Tasks(tools::Tasks),
    Claimed(tools::Claimed),
    Task(Task),
    Ready(Vec<TaskId>),
    Unread(Unread),
    Asked(super::thread::Asked),
    Delivery(Delivery),
    ;
    Made::Thread(id) => id; ThreadId,
    Made::Team(id) => id; TeamId,
    Made::Item(admitted) => admitted; Admitted,
    Made::Tasks(tasks) => tasks; Vec<Task>,
    Made::Broadcast(names) => names; Vec<String>,
}
