//! What the HTTP API takes and answers.
//!
//! The server, the `teamwake` command and the OpenAPI document all use these types, and so can a
//! client of your own. Routes that answer with a record, such as a
//! [`ThreadInfo`](crate::ThreadInfo), use the type at the crate's root.
//!
//! A request may gain optional fields, so make it with `new` and then set the ones that you want:
//!
//! ```
//! use teamwake::api::{Prompt, Requested};
//!
//! let mut prompt = Prompt::new("Use tabs");
//! prompt.steer = true;
//! let body = serde_json::to_string(&prompt)?;
//! assert_eq!(body, r#"{"text":"Use tabs","steer":true,"key":null}"#);
//!
//! let answer: Requested = serde_json::from_str(r#"{"request": "it_1_2"}"#)?;
//! assert_eq!(answer.request.thread().to_string(), "th_1");
//! # Ok::<(), serde_json::Error>(())
//! ```

/// Declares a body or a query. It refuses unknown fields, and `new` takes the required ones.
macro_rules! request {
    (
        $(#[$doc:meta])*
        $name:ident $(<$id:ident>)?;
        required { $($(#[$required_doc:meta])* $required:ident: $required_type:ty,)* }
        optional { $($(#[$optional_doc:meta])* $optional:ident: $optional_type:ty,)* }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name $(<$id>)? {
            $($(#[$required_doc])* pub $required: $required_type,)*
            $($(#[$optional_doc])* pub $optional: $optional_type,)*
        }

        #[allow(clippy::new_without_default, reason = "only some requests need no argument")]
        impl $(<$id>)? $name $(<$id>)? {
            /// One whose optional fields have their defaults.
            pub fn new($($required: impl Into<$required_type>),*) -> Self {
                Self { $($required: $required.into(),)* $($optional: Default::default(),)* }
            }
        }
    };
}

/// Declares a body that has the options of every new thread after its own fields. They are not
/// a flattened struct, because serde cannot then refuse an unknown field by name.
macro_rules! new_thread_request {
    (
        $(#[$doc:meta])*
        $name:ident;
        required { $($required:tt)* }
        optional { $($optional:tt)* }
    ) => {
        request! {
            $(#[$doc])*
            $name;
            required { $($required)* }
            optional {
                $($optional)*
                /// The default is the parent's agent, or else the server's default one.
                agent: Option<String>,
                /// The model that it uses.
                model: Option<String>,
                /// The mode that it uses.
                mode: Option<String>,
                /// The directory that the agent works in.
                cwd: Option<std::path::PathBuf>,
                /// Your own labels.
                #[serde(default)]
                metadata: std::collections::BTreeMap<String, String>,
                /// An idempotency key: a repeated call returns what the first one made.
                key: Option<String>,
            }
        }
    };
}

/// Declares an answer. It ignores unknown fields, so a client can read a later server's.
macro_rules! answer {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }
    };
}

mod common;
mod fate;
mod runtime;
mod teams;
mod threads;
mod transcript;
mod waiting;

pub use common::{ApiError, Cause, Done, HistoryQuery, Keyed, Nothing, Page, PageQuery};
pub use fate::Fate;
pub use runtime::{
    Agents, Approvals, Checked, Defaults, DryRun, EventQuery, Health, Last, Tenants, Workers,
};
pub use teams::{
    Broadcast, Claim, Claimed, Cleanup, Completion, Members, Message, NewMember, NewTasks, NewTeam,
    Ready, Recipients, Sent, TaskUpdate, Tasks,
};
pub use threads::{
    Cover, Force, Journal, LeftNow, NewChild, NewThread, Prompt, Reach, RequestQuery, RequestState,
    Requested, Retried, Retry, Setting, Spawned, Stopping, ThreadQuery,
};
pub use transcript::{Transcript, TranscriptQuery};
pub use waiting::{Answer, Decline, NewTimer, Questions, Timers};
