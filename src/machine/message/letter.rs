//! A message with its address.

use super::{
    Admitted, CallId, Caller, Control, Reply, Signal, TeamSignal, ThreadSignal,
    act::Act,
    attempt::Report,
    to_team::{Cleanup, TeamCall},
    to_thread::{Admit, ApplyControl, ThreadCall},
};
use crate::domain::{Address, Error, Sender, TeamId, ThreadId, TurnId};

/// An input on its way to a machine.
#[derive(Debug, Clone)]
pub(crate) enum Letter {
    Thread(ThreadId, ThreadInput),
    Team(TeamId, TeamInput),
}

/// Everything that a thread's machine can be told.
#[derive(Debug, Clone)]
pub(crate) enum ThreadInput {
    Call(ThreadCall),
    Act(ActedBy, Act),
    /// The running turn calls one of the thread's teams, by name if it has two.
    CallTeam {
        turn: TurnId,
        name: Option<String>,
        call: TeamCall,
    },
    /// The caller, if there is one, wants to know of the item that the signal becomes.
    Signal(ThreadSignal, Option<Caller<Admitted>>),
    Report(Report),
    /// The caller of a covering tool, or of a request for permission, has gone without its result.
    CallerGone(CallId),
    /// A backoff or a hold has been lifted, or the clock has jumped, so a turn may be due sooner.
    RecheckBackoff,
    /// To a root: a team has refused the member that the root reserved room for.
    MemberRefused,
}

/// Everything that a team's machine can be told.
#[derive(Debug, Clone)]
pub(crate) enum TeamInput {
    Call(CalledBy, TeamCall),
    Signal(TeamSignal),
}

/// Who makes a thread [act](Act).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ActedBy {
    Host,
    Turn(TurnId),
}

/// Who calls a team. The host may do all that the lead may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CalledBy {
    Host,
    Thread(ThreadId),
}

impl From<ActedBy> for Sender {
    fn from(by: ActedBy) -> Self {
        match by {
            ActedBy::Host => Self::Host,
            ActedBy::Turn(turn) => Self::Thread(turn.thread()),
        }
    }
}

impl From<CalledBy> for Sender {
    fn from(by: CalledBy) -> Self {
        match by {
            CalledBy::Host => Self::Host,
            CalledBy::Thread(id) => Self::Thread(id),
        }
    }
}

impl Letter {
    pub fn address(&self) -> Address {
        match self {
            Self::Thread(id, _) => Address::Thread(*id),
            Self::Team(id, _) => Address::Team(*id),
        }
    }

    /// The form to store, if this letter is a signal.
    pub fn signal(&self) -> Option<Signal> {
        match self {
            Self::Thread(id, ThreadInput::Signal(signal, _)) => {
                Some(Signal::Thread(*id, signal.clone()))
            }
            Self::Team(id, TeamInput::Signal(signal)) => Some(Signal::Team(*id, signal.clone())),
            Self::Thread(..) | Self::Team(..) => None,
        }
    }

    /// Whether it tells a thread to stop, or a team to end whatever its members are doing.
    pub fn stops(&self) -> bool {
        matches!(
            self,
            Self::Thread(_, ThreadInput::Call(ThreadCall::Stop(..)))
                | Self::Thread(_, ThreadInput::Signal(ThreadSignal::Stop { .. }, _))
                | Self::Team(_, TeamInput::Call(_, TeamCall::Cleanup(Cleanup { force: true }, _)))
                | Self::Team(_, TeamInput::Signal(TeamSignal::LeadStopped))
        )
    }

    /// Whether it lets a parked thread, or a team that is set aside, try again.
    pub fn resumes(&self) -> bool {
        match self {
            Self::Thread(_, ThreadInput::Call(ThreadCall::Admit(Admit(draft), _))) => {
                draft.kind.is_request()
            }
            Self::Thread(
                _,
                ThreadInput::Call(ThreadCall::ApplyControl(ApplyControl(control, _), _)),
            )
            | Self::Thread(_, ThreadInput::Signal(ThreadSignal::Control(control), _)) => {
                *control == Control::Resume
            }
            Self::Team(_, TeamInput::Call(_, TeamCall::Resume(..)))
            | Self::Team(_, TeamInput::Signal(TeamSignal::Resume)) => true,
            Self::Thread(..) | Self::Team(..) => false,
        }
    }

    /// The reply that refuses this letter, if somebody waits for one.
    pub fn refusal(&self, error: Error) -> Option<Reply> {
        match self {
            Self::Thread(_, ThreadInput::Call(call)) => Some(call.refusal(error)),
            Self::Thread(_, ThreadInput::Act(_, act)) => Some(act.refusal(error)),
            Self::Thread(_, ThreadInput::CallTeam { call, .. })
            | Self::Team(_, TeamInput::Call(_, call)) => Some(call.refusal(error)),
            Self::Thread(_, ThreadInput::Signal(_, Some(caller))) => Some(caller.refusal(error)),
            Self::Thread(..) | Self::Team(..) => None,
        }
    }
}

impl From<Signal> for Letter {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Thread(id, signal) => Self::Thread(id, ThreadInput::Signal(signal, None)),
            Signal::Team(id, signal) => Self::Team(id, TeamInput::Signal(signal)),
        }
    }
}

/// Where a call goes. Its type settles which calls can go there.
pub(crate) trait Recipient: Send + Sync {
    type Call;

    fn letter(&self, call: Self::Call) -> Letter;
}

impl Recipient for ThreadId {
    type Call = ThreadCall;

    fn letter(&self, call: ThreadCall) -> Letter {
        Letter::Thread(*self, ThreadInput::Call(call))
    }
}

/// A team, as the host calls it.
impl Recipient for TeamId {
    type Call = TeamCall;

    fn letter(&self, call: TeamCall) -> Letter {
        Letter::Team(*self, TeamInput::Call(CalledBy::Host, call))
    }
}

/// A thread that is to do something itself.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Acting {
    pub thread: ThreadId,
    by: ActedBy,
}

impl Acting {
    pub fn for_host(thread: ThreadId) -> Self {
        Self { thread, by: ActedBy::Host }
    }

    pub fn in_turn(turn: TurnId) -> Self {
        Self { thread: turn.thread(), by: ActedBy::Turn(turn) }
    }
}

impl Recipient for Acting {
    type Call = Act;

    fn letter(&self, act: Act) -> Letter {
        Letter::Thread(self.thread, ThreadInput::Act(self.by, act))
    }
}

/// A team, as a turn calls it: by way of its own thread, which checks that the turn is running.
#[derive(Debug, Clone)]
pub(crate) struct OwnTeam {
    pub turn: TurnId,
    pub name: Option<String>,
}

impl Recipient for OwnTeam {
    type Call = TeamCall;

    fn letter(&self, call: TeamCall) -> Letter {
        let input = ThreadInput::CallTeam { turn: self.turn, name: self.name.clone(), call };
        Letter::Thread(self.turn.thread(), input)
    }
}
