//! The vocabulary: plain data that every other layer shares. Nothing here does I/O.

/// Declares a fieldless enum whose serialized and displayed names are one word list.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            #[allow(dead_code, reason = "only some words are labels of metrics")]
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }
    };
}

mod address;
mod agent;
mod approval;
mod budget;
mod clip;
mod error;
mod event;
mod id;
mod item;
mod left;
mod limits;
mod name;
mod question;
mod readable;
mod role;
mod schema;
mod surrogates;
mod team;
mod tenant;
mod thread;
mod time;
mod timer;
pub(crate) mod tools;
pub(crate) mod transcript;
mod turn;
mod worker;
mod worktree;

pub use address::Address;
pub use agent::AgentInfo;
pub(crate) use agent::AgentSpec;
pub use approval::{Action, ActionKind, Approval, Permissions, Verdict};
pub use budget::{Budget, BudgetBound, Spent};
pub(crate) use clip::{Clipper, before_cut, clip, clip_title, cut_mark, suffix};
pub(crate) use error::excerpt;
pub use error::{Error, Result};
pub use event::{Event, EventKind};
pub use id::{ApprovalId, ItemId, QuestionId, TaskId, TeamId, ThreadId, TimerId, TurnId};
pub use item::{
    Delivery, DropReason, Item, ItemInfo, ItemKind, ItemState, Mail, Outcome, OutcomeStatus,
    Provenance, Route, Sender,
};
pub(crate) use left::LISTED;
pub use left::{Changes, Left, LeftKind};
pub use limits::Limit;
pub(crate) use limits::Limits;
pub(crate) use name::{LEAD, check_name};
pub use question::{Question, QuestionEnd};
pub(crate) use readable::readable;
pub use role::Role;
pub(crate) use schema::{check_schema, read_reply, schema_of};
#[cfg(feature = "acp")]
pub(crate) use surrogates::escaped_unit;
pub(crate) use surrogates::mend_surrogates;
pub use team::{Member, NewTask, Priority, Task, TaskStatus, TeamInfo, TeamStatus};
pub use tenant::{Quota, TenantHold, TenantInfo};
pub use thread::{ParkReason, Recovery, Scope, Status, ThreadInfo};
pub(crate) use time::Reading;
pub use time::Timestamp;
pub use timer::{Schedule, Timer};
pub use transcript::{Entry, EntryKind, ToolStatus, ToolUse};
pub use turn::{
    Covered, Envelope, Initiator, Progress, ProviderError, ProviderErrorKind, TurnEnd, TurnInfo,
    TurnStatus, Usage,
};
pub use worker::{WorkerInfo, WorkerStatus};
pub use worktree::{Diff, Discarded, Kept, Skipped, Worktree, WorktreeStart};
pub(crate) use worktree::{LeftOut, Origin, Refs, Remarks, WorktreeSettings};

/// It may have the password of the store, so no program that teamwake starts inherits it.
pub(crate) const STORE_VARIABLE: &str = "TEAMWAKE_STORE";

/// A body. It is shared, because one body sits in an inbox, a write and a turn at once.
pub(crate) type Text = std::sync::Arc<str>;

/// The longest start of `text` that has at most `bytes` and ends between characters.
pub(crate) fn prefix(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len())).rfind(|end| text.is_char_boundary(*end));
    &text[..end.unwrap_or(0)]
}
