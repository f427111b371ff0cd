//! Permissions, and the approvals that the host is asked for.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApprovalId, ThreadId, Timestamp, TurnId};

words! {
    /// The answer to an agent that asks before it acts, from the narrowest to the widest. It binds
    /// an agent only as far as the agent asks.
    Permissions {
        /// Refuse.
        Deny = "deny",
        /// Block until the host answers. This is the default.
        Ask = "ask",
        /// Agree.
        Allow = "allow",
    }
}

words! {
    /// What sort of thing an action is, as far as its agent says.
    ActionKind {
        /// It reads or searches files.
        Read = "read",
        /// It writes, changes or moves files.
        Edit = "edit",
        /// It deletes files.
        Delete = "delete",
        /// It runs a command.
        Command = "command",
        /// It gets something from the network.
        Fetch = "fetch",
        /// Anything else, such as a tool of an MCP server.
        Other = "other",
    }
}

impl ActionKind {
    fn unknown() -> Self {
        Self::Other
    }
}

/// Something that an agent wants permission for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Action {
    /// One line for a person. It is the agent's text.
    pub title: String,
    /// All that a person needs to judge it: a unified diff, a command, or `key: value` lines.
    pub detail: String,
    /// Whether it changes nothing, and so needs no approved plan.
    pub read_only: bool,
    /// What sort of thing it is.
    #[serde(default = "ActionKind::unknown")]
    pub kind: ActionKind,
    /// Whether it names a path outside the thread's directory. If not, a command may still reach one.
    #[serde(default)]
    pub outside: bool,
    /// For programs: the JSON that an ACP agent sent as its input. It is empty for any other agent,
    /// and if it is longer than 64 KiB.
    #[serde(default)]
    pub input: String,
}

impl Action {
    /// An action that may change something.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            detail: String::new(),
            read_only: false,
            kind: ActionKind::Other,
            outside: false,
            input: String::new(),
        }
    }

    /// Sets the kind.
    #[must_use]
    pub fn kind(mut self, kind: ActionKind) -> Self {
        self.kind = kind;
        self
    }

    /// Says that it names a path outside the thread's directory.
    #[must_use]
    pub fn outside(mut self) -> Self {
        self.outside = true;
        self
    }

    /// Sets the detail.
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    /// Says that it changes nothing.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }
}

/// A request for permission that waits for the host.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "ApprovalWithThread")]
#[schemars(with = "ApprovalWithThread")]
#[non_exhaustive]
pub struct Approval {
    /// What to answer.
    pub id: ApprovalId,
    /// The turn that asked.
    pub turn: TurnId,
    /// What it wants to do.
    pub action: Action,
    /// Whether the action's text was too long to store, and is cut.
    pub cut: bool,
    /// When it is denied for want of an answer.
    pub expires_at: Timestamp,
}

impl Approval {
    /// The thread that asked. In JSON it is the field `thread`.
    pub fn thread(&self) -> ThreadId {
        self.id.thread()
    }
}

/// An approval as it is written in JSON. `thread` comes from the id and is never read back, so an
/// approval that was stored without it gets it too.
#[derive(Serialize, JsonSchema)]
#[schemars(inline, description = "A request for permission that waits for the host.")]
struct ApprovalWithThread {
    /// What to answer.
    id: ApprovalId,
    /// The thread that asked.
    thread: ThreadId,
    /// The turn that asked.
    turn: TurnId,
    /// What it wants to do.
    action: Action,
    /// Whether the action's text was too long to store, and is cut.
    cut: bool,
    /// When it is denied for want of an answer.
    expires_at: Timestamp,
}

impl From<Approval> for ApprovalWithThread {
    fn from(approval: Approval) -> Self {
        let Approval { id, turn, action, cut, expires_at } = approval;
        Self { id, thread: id.thread(), turn, action, cut, expires_at }
    }
}

words! {
    /// How an approval ended.
    Verdict {
        /// The host agreed.
        Allowed = "allowed",
        /// The host refused.
        Denied = "denied",
        /// Nobody answered in time, which counts as a refusal.
        Expired = "expired",
        /// The turn that asked is over.
        Withdrawn = "withdrawn",
    }
}
