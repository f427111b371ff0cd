//! What a thread does itself, through a tool of its running turn. The host can do some of it in
//! the thread's place.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{Admitted, Options, SpawnAs, attempt::CheckEnd, call::calls};
use crate::{
    domain::{
        Action, ApprovalId, Item, ItemId, Left, QuestionId, Schedule, Status, TaskId, TeamId, Text,
        ThreadId, Timer, TimerId, tools::WaitMode,
    },
    machine::record::{ItemRecord, Teams},
};

calls! {
    /// Any of this module's calls, with its caller.
    Act {
        CreateTeam -> TeamId,
        Spawn -> ThreadId,
        Request -> Admitted,
        StopChild -> Status,
        ReportEarly -> Admitted,
        Wait -> WaitResult,
        TakeMail -> MailPage,
        AskPermission -> Permission,
        AwaitApproval -> bool,
        SetTimer -> Timer,
        CancelTimer -> TimerId,
        AskHost -> QuestionId,
        NoteTaskCheck -> (),
        GetTeams -> Teams,
        CheckTurn -> (),
        CheckBudget -> (),
    }
}

#[derive(Debug, Clone)]
pub(crate) struct CreateTeam {
    pub name: String,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Debug, Clone)]
pub(crate) struct Spawn {
    pub options: Box<Options>,
    pub prompt: Text,
    pub role: SpawnAs,
}

/// Asks a child for more work.
#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub child: ThreadId,
    pub text: Text,
}

#[derive(Debug, Clone)]
pub(crate) struct StopChild {
    pub child: ThreadId,
    pub force: bool,
}

/// A member ends its open requests now, with this text, instead of at the end of its turn.
#[derive(Debug, Clone)]
pub(crate) struct ReportEarly(pub Text);

/// Waits for these children, or for all, and covers their outcomes.
#[derive(Debug, Clone)]
pub(crate) struct Wait {
    pub threads: Option<Vec<ThreadId>>,
    pub mode: WaitMode,
    pub timeout: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct WaitResult {
    pub outcomes: Vec<Arc<ItemRecord>>,
    pub end: WaitEnd,
    pub left: Vec<Left>,
}

/// Why a [`Wait`] ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WaitEnd {
    Satisfied,
    MailWaiting,
    TimedOut,
}

/// Covers the team mail that the filter matches.
#[derive(Debug, Clone)]
pub(crate) struct TakeMail(pub MailFilter);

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

/// A page of a thread's mail from its teams.
#[derive(Debug, Clone)]
pub(crate) struct MailPage {
    pub items: Vec<Arc<ItemRecord>>,
    /// The last of them, if there are more.
    pub next: Option<ItemId>,
}

#[derive(Debug, Clone)]
pub(crate) struct AskPermission(pub Action);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Permission {
    Decided(bool),
    /// The host has been asked. [`AwaitApproval`] gets its answer.
    Pending(ApprovalId),
}

/// Replies with whether the host has allowed the action.
#[derive(Debug, Clone)]
pub(crate) struct AwaitApproval(pub ApprovalId);

/// More is a slip, such as a date for a delay, and would hold its job for good.
pub(crate) const LONGEST_DELAY: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Debug, Clone)]
pub(crate) struct SetTimer {
    pub text: String,
    pub when: When,
}

#[derive(Debug, Clone)]
pub(crate) enum When {
    /// A reminder.
    After(Duration),
    /// A prompt that recurs.
    Always(Box<Schedule>),
}

#[derive(Debug, Clone)]
pub(crate) struct CancelTimer(pub TimerId);

#[derive(Debug, Clone)]
pub(crate) struct AskHost {
    pub text: String,
    pub options: Vec<String>,
    pub expiry: Option<Duration>,
}

/// How the check of a task has ended. Unless it has passed, the reply is the refusal for the agent.
#[derive(Debug, Clone)]
pub(crate) struct NoteTaskCheck(pub TaskId, pub CheckEnd);

#[derive(Debug, Clone)]
pub(crate) struct GetTeams;

/// Does nothing but fail if the turn is over. It is for a tool that then reads the store.
#[derive(Debug, Clone)]
pub(crate) struct CheckTurn;

/// The turn wants to take another step, and not just to give its reply.
#[derive(Debug, Clone)]
pub(crate) struct CheckBudget;
