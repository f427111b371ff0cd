//! Calls, whose replies are typed at compile time, and the callers who wait for those replies.

use std::{fmt, sync::Arc};

use super::KeyFor;
use crate::{
    domain::{Error, Result},
    machine::{
        Cx,
        record::{KeyRecord, Write},
    },
};

/// A message whose sender waits for a reply.
pub(crate) trait Call: Clone + fmt::Debug + Send + Sync {
    /// The enum of all the calls that its recipient takes.
    type Any;
    type Reply: Send + 'static;

    fn with(self, caller: Caller<Self::Reply>) -> Self::Any;
}

/// Declares the calls that a machine takes, and the type of each one's reply. It makes an enum with
/// a variant for each call, which holds the call and its [`Caller`], and implements [`Call`].
macro_rules! calls {
    ($(#[$doc:meta])* $any:ident { $($call:ident -> $reply:ty,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone)]
        pub(crate) enum $any {
            $($call($call, super::Caller<$reply>),)+
        }

        impl $any {
            pub fn refusal(&self, error: crate::domain::Error) -> super::Reply {
                match self {
                    $(Self::$call(_, caller) => caller.refusal(error),)+
                }
            }
        }

        $(impl super::Call for $call {
            type Any = $any;
            type Reply = $reply;

            fn with(self, caller: super::Caller<$reply>) -> $any {
                $any::$call(self, caller)
            }
        })+
    };
}
pub(super) use calls;

/// Tells one call from another, so that a call which is given up can be undone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallId(pub u64);

/// Where the reply to a call goes.
pub(crate) trait Port<T>: Send + Sync {
    fn send(&self, reply: Result<T>);
}

/// Somebody who waits for a `T`.
///
/// A machine may keep a caller in memory only if the call can be repeated: when an actor dies,
/// the callers that it kept are dropped, and they call again.
pub(crate) struct Caller<T> {
    pub id: CallId,
    pub key: Option<KeyFor<T>>,
    pub port: Arc<dyn Port<T>>,
}

/// What a machine does about a call that it accepts, if it cannot always reply at once.
#[derive(Debug)]
pub(crate) enum Replied<T> {
    Now(T),
    /// It has kept the caller, or passed it on.
    Later,
}

/// A reply that has been decided. It is sent once its step is on disk.
pub(crate) struct Reply(Box<dyn FnOnce() + Send>);

impl Reply {
    pub fn send(self) {
        (self.0)();
    }
}

impl<T: Send + 'static> Caller<T> {
    /// Adds the reply to the step. An idempotency key is stored in the same step.
    pub fn reply(&self, reply: Result<T>, cx: &mut Cx<'_>) {
        if let Ok(value) = &reply {
            self.remember(value, cx);
        }
        cx.step.replies.push(self.prepare(reply));
    }

    /// Stores what a repeat of the call returns, if it has an idempotency key.
    pub fn remember(&self, value: &T, cx: &mut Cx<'_>) {
        if let Some(key) = &self.key {
            let record = KeyRecord { made: key.made(value), at: cx.now };
            cx.write(Write::Key(key.key().clone(), record));
        }
    }

    /// Replies, unless that is to happen later.
    pub fn reply_or_defer(&self, replied: Result<Replied<T>>, cx: &mut Cx<'_>) {
        match replied {
            Ok(Replied::Now(value)) => self.reply(Ok(value), cx),
            Ok(Replied::Later) => {}
            Err(refusal) => self.reply(Err(refusal), cx),
        }
    }

    pub fn refusal(&self, error: Error) -> Reply {
        self.prepare(Err(error))
    }

    fn prepare(&self, reply: Result<T>) -> Reply {
        let port = self.port.clone();
        Reply(Box::new(move || port.send(reply)))
    }
}

// By hand, because deriving these would ask the same of `T`.
impl<T> Clone for Caller<T> {
    fn clone(&self) -> Self {
        Self { id: self.id, key: self.key.clone(), port: self.port.clone() }
    }
}

impl<T> fmt::Debug for Caller<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").finish_non_exhaustive()
    }
}
