//! Everything that a thread's machine can be told, and what it hands to its provider.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    domain::{
        Action, ApprovalId, Budget, Changes, Item, ItemId, ItemKind, Left, Origin, Permissions,
        Progress, Provenance, ProviderError, Scope, Sender, TaskId, TeamId, Text, ThreadId,
        Timestamp, TurnId, Usage, tools::WaitMode,
    },
    machine::{
        CallId, Caller,
        record::{ItemRecord, Profile, Teams, Topic, TurnStart, Unmerged, Unseen, Wake},
        team,
    },
};

#[derive(Debug, Clone)]
pub(crate) enum Input {
    Call(Call, Caller),
    /// The caller, if there is one, wants the id of the item that the signal becomes.
    Signal(Signal, Option<Caller>),
    Report(Report),
    /// The caller of a covering tool, or of a request for permission, has gone without its result.
    CallerGone(CallId),
    /// The host has lifted an agent's backoff, so a turn may be due sooner.
    BackoffLifted,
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
    /// To a member: what git has done with its worktree, and the changes that are still unmerged.
    Worktree(WorktreeEvent, Changes),
    /// Answers once a thread whose time to stop is up has stopped. Any other is refused.
    AwaitStop,
    SetBudget(Budget),
    /// The host's answer to an approval.
    Answer(ApprovalId, bool),
    Steer(ItemId),
    Children,
    Activity,
    /// Answers once no turn runs or, before the deadline, once the running one only waits. Cancels
    /// it at the deadline.
    WindDown {
        deadline: Timestamp,
    },
}

/// Whether a wind-down had to wait for a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WoundDown {
    AtOnce,
    AfterWaiting,
}

#[derive(Debug, Clone)]
pub(crate) enum WorktreeEvent {
    Inspected,
    Merged(Changes),
    MergeRefused(String),
    /// Its team was cleaned up, and these changes were thrown away.
    Swept {
        discarded: Changes,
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
    /// For a child or a member: the name under which its success waits for others'.
    pub group: Option<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Spawn {
    pub options: Options,
    pub prompt: Text,
    pub role: Role,
}

#[derive(Debug, Clone)]
pub(crate) enum Role {
    Child,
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
    pub group: Option<String>,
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
    #[serde(default)]
    pub asks: bool,
    pub answers: Option<ItemId>,
    /// Whether a member sends it in the course of work for the host.
    #[serde(default)]
    pub for_host: bool,
}

impl Draft {
    pub fn new(kind: ItemKind, from: Sender, text: Text) -> Self {
        Self {
            kind,
            from,
            from_name: None,
            team: None,
            text,
            wake: Wake::Now,
            outcome: None,
            topic: None,
            volley: None,
            approves: None,
            asks: false,
            answers: None,
            for_host: false,
        }
    }

    /// A waking notice from the runtime.
    pub fn notice(text: impl Into<Text>) -> Self {
        Self::new(ItemKind::Notice, Sender::Runtime, text.into())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Control {
    Pause,
    Suspend,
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
    /// Whether the tree's tokens or cost have reached its budget.
    OverBudget(bool),

    // From a team.
    /// Asks for `Heard`, which proves that the thread has handled all that came before.
    Probe(u64),
    /// The tasks that the thread holds or, to the lead, all that have not ended.
    OpenTasks {
        team: TeamId,
        tasks: Arc<[Left]>,
    },
    /// A task that was assigned to the thread is now claimed for it.
    TaskClaimed(TaskId),
    /// The thread has itself ended a task that it held.
    TaskEnded(TaskId),

    // Between the two sides of a question.
    /// To the asker: its question is in the recipient's inbox.
    QuestionAdmitted(ItemId),
    /// To the asker: a turn's reply, or a notice that there will be none.
    Answer(Box<Draft>),
    /// To the recipient: a message of its own was taken as the answer.
    QuestionAnswered(ItemId),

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
    /// The changes of a member below it.
    Unmerged {
        member: ThreadId,
        work: Box<Unmerged>,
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
    /// The members that are at work.
    AtWork(BTreeSet<ThreadId>),
    /// Something has happened that the lead has not seen.
    Unseen(Unseen),
    /// The lead has read its board.
    BoardListed,
    /// Only format 1 has this. `AtWork` says the same.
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
    /// The parent brought it about, was interrupted with it, or has nothing to do with the work.
    #[serde(alias = "forced_by_parent")]
    NotNews,
    /// A member's reply to a peer, a broadcast or the board.
    ReplyToTeam,
    /// Such work has failed or was interrupted.
    TeamWorkLost,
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
    /// What git says now that the turn is over.
    Inspected(TurnId, Inspection),
    Ended {
        turn: TurnId,
        result: Result<Text, ProviderError>,
        /// Whether the provider had been told to end the turn by the time that it returned.
        saw_cancel: bool,
        /// The state to store, or none if the provider was in no condition to give it.
        session: Option<Option<String>>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Asked {
    Decided(bool),
    Pending(ApprovalId),
}

/// What `thread_wait` returns.
#[derive(Debug, Clone)]
pub(crate) struct WaitResult {
    pub outcomes: Vec<Arc<ItemRecord>>,
    pub end: WaitEnd,
    pub left: Vec<Left>,
}

/// A page of a thread's mail from its teams.
#[derive(Debug, Clone)]
pub(crate) struct MailPage {
    pub items: Vec<Arc<ItemRecord>>,
    /// The last of them, if there are more.
    pub next: Option<ItemId>,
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
    /// Whether the thread leads a team, and has been told that it is at rest.
    pub team_rests: bool,
}

/// What the agent must be told about itself, because it may not remember.
#[derive(Debug, Clone)]
pub(crate) struct Briefing {
    pub profile: Arc<Profile>,
    pub teams: Teams,
    pub history_lost: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Inspection {
    /// If the thread has a worktree.
    pub own: Option<Changes>,
    /// The unmerged work that it knew of below it, which it may have merged by other means than ours.
    pub below: Vec<(ThreadId, Unmerged)>,
}
