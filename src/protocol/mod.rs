//! What a coordinator and a worker say to each other: JSON-RPC 2.0, one message to a frame.
//! `docs/protocol.md` is the promise that this keeps.
//!
//! ```text
//! turns.rs, git.rs   the messages
//! link.rs            each is handled once and in order, or else the link ends for good
//! connection.rs      frames of text, over whatever carries them; it can break at any time
//! ```

/// Gives each message its method and, if it is a request, the type of its result.
macro_rules! methods {
    ($($message:ident = $method:literal $(-> $reply:ty)?,)+) => {$(
        impl $crate::protocol::Message for $message {
            const METHOD: &'static str = $method;
        }
        $(impl $crate::protocol::Request for $message {
            type Reply = $reply;
        })?
    )+};
}

mod connection;
mod frame;
pub(crate) mod git;
pub(crate) mod greeting;
mod link;
pub(crate) mod turns;

pub use connection::Connection;
pub(crate) use frame::{Incoming, MESSAGE_BYTES};
pub(crate) use link::{Answer, Cancel, Link};
use serde::{Serialize, de::DeserializeOwned};

/// Rises with any change that is not purely additive.
pub(crate) const VERSION: u32 = 1;

pub(crate) trait Message: Serialize + DeserializeOwned + Send + Sync + 'static {
    const METHOD: &'static str;
}

pub(crate) trait Request: Message {
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}
