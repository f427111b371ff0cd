//! Signals: the letters that are stored. Each type here is part of the store's format.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Draft, OutcomeNotice};
use crate::{
    domain::{BudgetBound, Error, ItemId, Left, TaskId, TeamId, ThreadId, Timestamp, Usage},
    machine::record::{Presence, Topic, Unmerged, Unseen},
};

/// A letter that must arrive. It is stored with the step that sends it, and deleted with the step
/// that handles it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    Thread(ThreadId, ThreadSignal),
    Team(TeamId, TeamSignal),
}

/// What must reach a thread even across a crash.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ThreadSignal {
    /// An item that cannot be refused.
    Deliver(Box<Draft>),
    /// The pending items on this topic are no longer news.
    Withdraw(Topic),

    // From a parent, or from a team to its member.
    /// The parent knows of the new thread, which may now start turns unless the tree is paused.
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
    /// Asks for `ProbeAnswered`, which proves that the thread has handled all that came before.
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
    /// A child has been created. `asked` is whether its first request is the parent's own.
    Adopt {
        child: ThreadId,
        group: Option<String>,
        asked: bool,
    },
    /// The child has admitted another request of the parent's.
    #[serde(rename = "asked")]
    RequestAdmitted {
        child: ThreadId,
    },
    Outcome(Box<OutcomeNotice>),
    /// The child has parked for want of budget or, with none, is trying again.
    #[serde(rename = "child_starved")]
    ChildOutOfBudget {
        child: ThreadId,
        bound: Option<StoredBound>,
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
    /// A team has created the member that the root reserved room for.
    #[serde(rename = "seat_taken")]
    MemberAdded,
    #[serde(rename = "seat_freed")]
    DescendantStopped,
    /// A thread has a slot, and asks whether the budget has room for its turn.
    TurnWanted {
        thread: ThreadId,
        ticket: u64,
    },
    /// A turn that was granted did not start.
    TurnUnused,
    Used(Usage),

    // From a root.
    TurnGranted {
        ticket: u64,
    },
    TurnRefused {
        ticket: u64,
        bound: StoredBound,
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
    /// Cleanup has begun, so none of the team's items may start a turn.
    TeamClosing,
    /// All members have stopped, so the team's pending items can be settled.
    RetireTeam,
}

/// What must reach a team even across a crash.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TeamSignal {
    /// What a member says of itself has changed.
    Presence {
        name: String,
        thread: ThreadId,
        presence: Presence,
    },
    /// A member has handled all that came before this probe.
    #[serde(rename = "heard")]
    ProbeAnswered {
        member: ThreadId,
        probe: u64,
    },
    /// For a member that has asked a question.
    Answer {
        asker: ThreadId,
        answer: Box<Draft>,
    },
    /// Tell the lead and the members all that they keep track of. In format 1 they did not.
    #[serde(alias = "reply_held")]
    Recount,
    /// The host has resumed the lead's tree.
    Resume,
    /// Whether the lead's inbox has as many waking items as it may.
    LeadFull(bool),
    LeadStopped,
    /// The lead has settled the team's items, of which it had not read these.
    Retired {
        unread: Vec<ItemId>,
        /// The lead has none of the team's mail after this number.
        #[serde(default)]
        mail_until: Option<u64>,
    },
}

/// An order of the host's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Control {
    Pause,
    Suspend,
    Resume,
    Interrupt,
}

/// A bound of a budget, which a signal stores as its text.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct StoredBound(pub BudgetBound);

impl From<StoredBound> for String {
    fn from(bound: StoredBound) -> Self {
        bound.0.to_string()
    }
}

impl TryFrom<String> for StoredBound {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse().map(Self)
    }
}
