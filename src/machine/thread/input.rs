//! Everything that a thread's machine can be told, and what it hands to its provider.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        Action, ApprovalId, Budget, Item, ItemId, ItemKind, Origin, Permissions, Progress,
        Provenance, ProviderError, Scope, Sender, TaskId, TeamId, Text, ThreadId, Timestamp,
        TurnId, Usage, tools::WaitMode,
    },
    machine::{
        CallId, Caller,
        record::{ItemRecord, Profile, Teams, Topic, TurnStart, Wake},
        team,
    },
};

#[derive(Debug, Clone)]
pub(crate) enum Input {
    Call(Call, Caller),
    /// The caller, if there is one, wants the id of the item that the signal becomes.
    Signal(Signal, Option<Caller>),
    Report(Report),
    /// The caller of a covering tool has gone without its result.
    CallerGone(CallId),
    /// To a root: a spawn that was given a seat in the tree was then refused.
    SeatReturned,
}

#[derive(Debug, Clone)]
pub(crate) enum Call {
    /// Something that the thread does, or that the host does in its place.
    Act(By, Act),
    /// Puts an item in the inbox, if it has room and the thread takes items.
    Admit(Box<Draft>),
    /// To a root: find room in the tree for this thread, and see it created.
    Seat(Box<Birth>),
    Stop {
        force: bool,
        by: Sender,
    },
    Control(Control, Scope),
    /// Covers an item for the running turn or, if `completed`, for an earlier one.
    Cover {
        item: ItemId,
        turn: TurnId,
        completed: bool,
    },
    SetModel(Option<String>),
    SetMode(Option<String>),
    /// Passes a call back to a team, behind all that this thread has told it.
    Echo(TeamId, team::Actor, Box<team::Call>),
    SetBudget(Budget),
    /// The host's answer to an approval.
    Answer(ApprovalId, bool),
    Steer(ItemId),
    Children,
    Activity,
    /// Answers once no turn runs, and cancels the running one at the deadline.
    WindDown {
        deadline: Timestamp,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum By {
    Host,
    Turn(TurnId),
}

#[derive(Debug, Clone)]
pub(crate) enum Act {
    CreateTeam {
        name: String,
        metadata: BTreeMap<String, String>,
    },
    Spawn(Box<Spawn>),
    Request {
        child: ThreadId,
        text: Text,
    },
    Ask(Action),
    AwaitAnswer(ApprovalId),
    StopChild {
        child: ThreadId,
        force: bool,
    },
    /// A call to one of the thread's teams, by name if it has two.
    Team(Option<String>, team::Call),
    Report(Text),
    Wait {
        threads: Option<Vec<ThreadId>>,
        mode: WaitMode,
        timeout: Duration,
    },
    /// Covers the team mail that the filter matches.
    TakeMail(MailFilter),
    /// Proves that the turn is running, for a tool that then reads the store.
    Teams,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct MailFilter {
    pub team: Option<TeamId>,
    pub from: Option<String>,
    pub after: u64,
    /// The last item that the caller is shown, if it pages through the store.
    pub until: Option<u64>,
}

impl MailFilter {
    pub fn matches(&self, item: &Item) -> bool {
        item.team.is_some_and(|team| self.team.is_none_or(|wanted| wanted == team))
            && (self.from.is_none() || self.from == item.from_name)
            && item.id.seq > self.after
            && self.until.is_none_or(|until| item.id.seq <= until)
    }
}

/// What the creator of a thread may choose.
#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub name: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub cwd: Option<PathBuf>,
    pub metadata: BTreeMap<String, String>,
    /// For a root.
    pub budget: Option<Budget>,
    /// For a member: whether it needs an approved plan, and the repository for its worktree.
    pub needs_plan: bool,
    pub origin: Option<Origin>,
}

#[derive(Debug, Clone)]
pub(crate) struct Spawn {
    pub options: Options,
    pub prompt: Text,
    pub role: Role,
}

#[derive(Debug, Clone)]
pub(crate) enum Role {
    Child {
        group: Option<String>,
    },
    /// A member of `team`, or else of the team that the parent leads.
    Member {
        team: Option<TeamId>,
        claim: Option<TaskId>,
    },
}

/// A spawn that its parent has checked.
#[derive(Debug, Clone)]
pub(crate) struct Birth {
    pub profile: Profile,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub needs_plan: bool,
    pub prompt: Draft,
    /// What else it starts with.
    pub notices: Vec<Draft>,
    pub role: Role,
}

/// An item before an inbox has numbered it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub kind: ItemKind,
    pub from: Sender,
    pub from_name: Option<String>,
    pub team: Option<TeamId>,
    pub text: Text,
    pub wake: Wake,
    pub outcome: Option<Provenance>,
    pub topic: Option<Topic>,
    /// Its place in a back-and-forth with the recipient, as the sender counts it.
    pub volley: Option<usize>,
    /// Whether it approves or rejects the recipient's plan.
    pub approves: Option<bool>,
}

impl Draft {
    pub fn new(kind: ItemKind, from: Sender, text: Text) -> Self {
        let (from_name, team, outcome, topic, volley) = (None, None, None, None, None);
        Self {
            kind,
            from,
            from_name,
            team,
            text,
            wake: Wake::Now,
            outcome,
            topic,
            volley,
            approves: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Control {
    Pause,
    Resume,
    Interrupt,
}

/// What must reach a thread even across a crash.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    /// An item that cannot be refused.
    Deliver(Box<Draft>),
    /// The pending items on this topic are no longer news.
    Withdraw(Topic),

    // From a parent, or from a team to its member.
    Adopted {
        paused: bool,
    },
    Stop {
        deadline: Timestamp,
    },
    Control(Control),

    // To a parent.
    Adopt {
        child: ThreadId,
        group: Option<String>,
        asked: bool,
    },
    Asked {
        child: ThreadId,
    },
    Outcome(Box<Ending>),
    /// The child has parked for want of budget or, with none, is trying again.
    ChildStarved {
        child: ThreadId,
        bound: Option<String>,
    },
    ChildStopped {
        child: ThreadId,
    },

    // To a root.
    SeatTaken,
    SeatFreed,
    TurnWanted {
        thread: ThreadId,
        ticket: u64,
    },
    TurnUnused,
    Used(Usage),

    // From a root.
    TurnGranted {
        ticket: u64,
    },
    TurnRefused {
        ticket: u64,
        bound: String,
    },

    // To a lead.
    TeamRests,
    TeamClosing,
    RetireTeam,
}

/// An outcome on its way to the parent, with the facts that decide whether it wakes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub provenance: Provenance,
    pub text: Text,
    pub team: Option<TeamId>,
    /// How many of the requests were the parent's own.
    pub asked: usize,
    pub occasion: Occasion,
    pub volley: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Occasion {
    Ordinary,
    Parked,
    ForcedByParent,
    /// A reply to a peer, a broadcast or the board, with no request open.
    ReplyToTeam,
}

/// News from the task that runs an attempt.
#[derive(Debug, Clone)]
pub(crate) enum Report {
    Seated {
        ticket: u64,
    },
    Steered {
        turn: TurnId,
        item: ItemId,
        accepted: bool,
    },
    Opened {
        ticket: u64,
        session: Option<String>,
        history_lost: bool,
    },
    OpenFailed {
        ticket: u64,
        error: ProviderError,
    },
    /// The provider's code has begun the turn.
    Entered(TurnId),
    /// With nothing in it, it is still a sign of life.
    Progress(TurnId, Vec<Progress>),
    /// `session` is the state to store, or none if the provider was in no condition to give it.
    Ended {
        turn: TurnId,
        result: Result<Text, ProviderError>,
        session: Option<Option<String>>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Asked {
    Decided(bool),
    Pending(ApprovalId),
}

/// Why `thread_wait` returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitEnd {
    Satisfied,
    MailWaiting,
    TimedOut,
}

/// What a provider needs to open a session.
#[derive(Debug, Clone)]
pub(crate) struct SessionSpec {
    pub profile: Arc<Profile>,
    pub state: Option<String>,
}

/// A committed turn, for the provider.
#[derive(Debug, Clone)]
pub(crate) struct Dispatch {
    pub start: Arc<TurnStart>,
    pub items: Vec<Arc<ItemRecord>>,
    pub briefing: Option<Briefing>,
    pub permissions: Permissions,
    pub must_ask: bool,
    pub needs_plan: bool,
}

/// What the agent must be told about itself, because it may not remember.
#[derive(Debug, Clone)]
pub(crate) struct Briefing {
    pub profile: Arc<Profile>,
    pub teams: Teams,
    pub history_lost: bool,
}
