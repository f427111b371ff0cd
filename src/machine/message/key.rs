//! Idempotency keys, and the replies that they remember.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Admitted;
use crate::domain::{
    Address, Error, QuestionId, Result, Status, Task, TaskId, TeamId, ThreadId, Timer, TimerId,
    tools::{Claimed, CleanedUp, Merged},
};

/// The most bytes in a caller's own part of a key.
const OWN_BYTES: usize = 256;

/// An idempotency key, prefixed with the operation and its target.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(pub Arc<str>);

/// The kind of call that a key is confined to.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Operation(&'static str);

impl Operation {
    const THREAD: Self = Self("thread");
    pub const PROMPT: Self = Self("prompt");
    pub const RETRY: Self = Self("retry");
    pub const SPAWN: Self = Self("spawn");
    pub const TEAM: Self = Self("team");
    pub const MESSAGE: Self = Self("message");
    pub const BROADCAST: Self = Self("broadcast");
    pub const TASKS: Self = Self("tasks");
    pub const TIMER: Self = Self("timer");
    pub const CHANGE: Self = Self("change");
    /// A turn's call of any tool.
    pub const TOOL: Self = Self("tool");
    const ALL: [Self; 11] = [
        Self::THREAD,
        Self::PROMPT,
        Self::RETRY,
        Self::SPAWN,
        Self::TEAM,
        Self::MESSAGE,
        Self::BROADCAST,
        Self::TASKS,
        Self::TIMER,
        Self::CHANGE,
        Self::TOOL,
    ];
}

impl Key {
    pub fn new(Operation(operation): Operation, target: Option<Address>, own: &str) -> Self {
        let target = target.map(|target| target.to_string()).unwrap_or_default();
        Self(format!("{operation}/{target}/{own}").into())
    }

    /// The key of a new tree. Two tenants may well both have a `ticket-1`.
    pub fn of_root(tenant: Option<&str>, own: &str) -> Self {
        let tenant = tenant.map(|name| format!("@{name}")).unwrap_or_default();
        Self(format!("{}/{tenant}/{own}", Operation::THREAD.0).into())
    }

    pub fn check_own(own: &str) -> Result<()> {
        if (1..=OWN_BYTES).contains(&own.len()) {
            return Ok(());
        }
        Err(Error::InvalidArgument(format!("an idempotency key must have 1 to {OWN_BYTES} bytes")))
    }

    /// What the keys of calls on a thread or a team start with.
    pub fn prefixes(target: Address) -> impl Iterator<Item = Self> {
        Operation::ALL.into_iter().map(move |operation| Self::new(operation, Some(target), ""))
    }
}

/// A reply that an idempotency key can remember.
pub(crate) trait Remembered: Sized {
    fn to_made(&self) -> Made;
    /// None if the stored value is of another kind, which takes a damaged store.
    fn from_made(made: Made) -> Option<Self>;
}

/// Declares the replies that can be remembered, each under its stored name.
macro_rules! remembered {
    ($($variant:ident($reply:ty),)+) => {
        /// What a call created. This is what its idempotency key remembers.
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Made {
            $($variant($reply),)+
        }

        $(impl Remembered for $reply {
            fn to_made(&self) -> Made {
                Made::$variant(self.clone())
            }

            fn from_made(made: Made) -> Option<Self> {
                match made {
                    Made::$variant(reply) => Some(reply),
                    _ => None,
                }
            }
        })+
    };
}

remembered! {
    Thread(ThreadId),
    Team(TeamId),
    Item(Admitted),
    Tasks(Vec<Task>),
    Broadcast(Vec<String>),
    Task(Task),
    Claimed(Claimed),
    Ready(Vec<TaskId>),
    Status(Status),
    Merged(Merged),
    CleanedUp(CleanedUp),
    Timer(Timer),
    Cancelled(TimerId),
    Question(QuestionId),
    Children(Vec<ThreadId>),
    Done(()),
}

/// The key of a call whose reply is a `T`. There is one only for a `T` that can be [`Remembered`].
pub(crate) struct KeyFor<T> {
    key: Key,
    to_made: fn(&T) -> Made,
    from_made: fn(Made) -> Option<T>,
}

impl<T> KeyFor<T> {
    pub fn new(key: Key) -> Self
    where
        T: Remembered,
    {
        Self { key, to_made: T::to_made, from_made: T::from_made }
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    /// What to store of a reply.
    pub fn made(&self, reply: &T) -> Made {
        (self.to_made)(reply)
    }

    /// The reply that was stored.
    pub fn recall(&self, made: Made) -> Result<T> {
        (self.from_made)(made).ok_or_else(|| {
            Error::Storage(format!(
                "the key {:?} holds the reply of another kind of call",
                self.key.0
            ))
        })
    }
}

impl<T> Clone for KeyFor<T> {
    fn clone(&self) -> Self {
        Self { key: self.key.clone(), to_made: self.to_made, from_made: self.from_made }
    }
}
