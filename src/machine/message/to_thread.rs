//! The calls that a thread takes from the host and from other machines.

use std::sync::Arc;

use super::{Admitted, Draft, NewThread, call::calls};
use crate::{
    domain::{
        ApprovalId, Budget, Changes, Delivery, Discarded, ItemId, Kept, Left, QuestionId, Scope,
        Sender, Status, Text, ThreadId, Timestamp, TurnId,
    },
    machine::record::{ItemRecord, Placement},
};

calls! {
    /// Any of this module's calls, with its caller.
    ThreadCall {
        Admit -> Admitted,
        CreateDescendant -> ThreadId,
        Stop -> Status,
        AwaitStop -> Status,
        ApplyControl -> Vec<ThreadId>,
        Cover -> (),
        Steer -> Delivery,
        WithdrawRequest -> bool,
        SetModel -> (),
        SetMode -> (),
        SetBudget -> (),
        AnswerApproval -> (),
        AnswerQuestion -> (),
        NoteWorktree -> (),
        Place -> (),
        WriteJournal -> (),
        CheckIdle -> (),
        GetChildren -> Vec<ThreadId>,
        GetActivity -> (Status, Option<Timestamp>),
        BeginCall -> TurnId,
        EndCall -> Handed,
        CatchUp -> (),
        WindDown -> WoundDown,
    }
}

/// Puts an item in the inbox, if it has room and the thread takes items.
#[derive(Debug, Clone)]
pub(crate) struct Admit(pub Box<Draft>);

/// To a root: finds room in the tree for this thread, and sees it created.
#[derive(Debug, Clone)]
pub(crate) struct CreateDescendant(pub Box<NewThread>);

/// With `force` it replies once the thread has stopped, and otherwise at once.
#[derive(Debug, Clone)]
pub(crate) struct Stop {
    pub force: bool,
    pub by: Sender,
}

/// Replies once a thread whose deadline to stop has passed has stopped. Any other is refused.
#[derive(Debug, Clone)]
pub(crate) struct AwaitStop;

/// Pauses, suspends, resumes or interrupts. It replies with the thread's children.
#[derive(Debug, Clone)]
pub(crate) struct ApplyControl(pub super::Control, pub Scope);

/// Covers an item for the running turn or, if `completed`, for an earlier one.
#[derive(Debug, Clone)]
pub(crate) struct Cover {
    pub item: ItemId,
    pub turn: TurnId,
    pub completed: bool,
}

/// Drops a pending request that no turn has had. It replies with whether there was one.
#[derive(Debug, Clone)]
pub(crate) struct WithdrawRequest(pub ItemId);

/// Offers a pending item to the running turn.
#[derive(Debug, Clone)]
pub(crate) struct Steer(pub ItemId);

#[derive(Debug, Clone)]
pub(crate) struct SetModel(pub Option<String>);

#[derive(Debug, Clone)]
pub(crate) struct SetMode(pub Option<String>);

#[derive(Debug, Clone)]
pub(crate) struct SetBudget(pub Budget);

#[derive(Debug, Clone)]
pub(crate) struct AnswerApproval {
    pub id: ApprovalId,
    pub allow: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct AnswerQuestion {
    pub id: QuestionId,
    /// The answer or, if the host `declines`, its reason.
    pub text: Text,
    pub declines: bool,
}

/// To a member: what git has done with its worktree, and the changes that are still unmerged.
#[derive(Debug, Clone)]
pub(crate) struct NoteWorktree {
    pub event: WorktreeEvent,
    pub unmerged: Changes,
}

#[derive(Debug, Clone)]
pub(crate) enum WorktreeEvent {
    Inspected,
    Merged(Changes),
    MergeRefused(String),
    /// Its team was cleaned up, which kept this and threw these changes away.
    Swept {
        kept: Option<Box<Kept>>,
        discarded: Option<Discarded>,
    },
}

/// Records the worker that the thread runs on or, with none, that it runs on the coordinator.
#[derive(Debug, Clone)]
pub(crate) struct Place(pub Option<Placement>);

/// From the running turn: adds entries to the journal or, if `replaces`, puts them in its place.
#[derive(Debug, Clone)]
pub(crate) struct WriteJournal {
    pub turn: TurnId,
    pub entries: Vec<Text>,
    pub replaces: bool,
}

/// Refuses a thread whose work is not over, and whose files may therefore be half changed.
#[derive(Debug, Clone)]
pub(crate) struct CheckIdle;

#[derive(Debug, Clone)]
pub(crate) struct GetChildren;

/// Its status, and when it was last active.
#[derive(Debug, Clone)]
pub(crate) struct GetActivity;

/// To an external thread: starts the turn of one tool call.
#[derive(Debug, Clone)]
pub(crate) struct BeginCall;

/// Ends that turn. It covers what is pending, unless nobody waits for the call any more.
#[derive(Debug, Clone)]
pub(crate) struct EndCall {
    pub turn: TurnId,
    pub is_given_up: bool,
    pub is_wait: bool,
}

/// What an external thread's agent is handed with a tool's result.
#[derive(Debug, Clone)]
pub(crate) struct Handed {
    pub items: Vec<Arc<ItemRecord>>,
    pub has_more: bool,
    /// Whether the tool itself has covered items.
    pub has_read: bool,
    pub team_rests: bool,
    pub left: Vec<Left>,
}

/// Does nothing. Its reply proves that the thread has handled every earlier letter.
#[derive(Debug, Clone)]
pub(crate) struct CatchUp;

/// Replies once no turn runs or, before the deadline, once the running one only waits. At the
/// deadline the turn is cancelled.
#[derive(Debug, Clone)]
pub(crate) struct WindDown {
    pub deadline: Timestamp,
}

/// What a wind-down found: whether it had to wait for a turn that was working.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum WoundDown {
    NothingWasWorking,
    TurnWasWorking,
}
