//! Pure decisions: state, an input and the time go in; a [`Step`] of writes and effects comes out.
//!
//! The machines rely on three promises from whatever drives them:
//!
//! - A step's writes and stored signals reach the disk together, in the order of the steps.
//! - A step's letters join their mailboxes before any later step's do, and each is handled once,
//!   in order. So when one machine tells two others something, neither can hear a consequence of
//!   it first.
//! - A turn's end is reported only when its calls have been answered, apart from those that wait.
//!   So a thread knows of all the work that its turn has set going.

mod agents;
mod backoff;
mod caller;
pub(crate) mod record;
mod step;
pub(crate) mod team;
pub(crate) mod thread;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

pub(crate) use agents::Agents;
pub(crate) use backoff::backoff;
pub(crate) use caller::{
    Admitted, Answer, CallId, Caller, Key, Made, Operation, Port, Reply, Unread,
};
use serde::{Deserialize, Serialize};
pub(crate) use step::{Cx, Effect, Ids, Step};

pub(crate) use crate::domain::Address;
use crate::domain::{
    Budget, Error, Limits, Permissions, Recovery, Result, TeamId, ThreadId, Timestamp, excerpt,
};

/// The host's settings, as far as decisions depend on them.
#[derive(Debug, Clone)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub batch_window: Duration,
    pub shutdown_deadline: Duration,
    pub max_attempts: u32,
    pub recovery: Recovery,
    pub approval_expiry: Duration,
    pub stall_after: Duration,
    pub turn_timeout: Duration,
    /// For a tree that has none of its own.
    pub budget: Budget,
    /// The registered agents, each with its policy.
    pub permissions: BTreeMap<String, Permissions>,
    pub models: BTreeMap<String, Vec<String>>,
    pub default_model: Option<String>,
    pub worktree_dir: Option<PathBuf>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            batch_window: Duration::from_millis(250),
            shutdown_deadline: Duration::from_secs(120),
            max_attempts: 5,
            recovery: Recovery::Retry,
            approval_expiry: Duration::from_secs(3600),
            stall_after: Duration::from_secs(10 * 60),
            turn_timeout: Duration::from_secs(2 * 3600),
            budget: Budget::unlimited(),
            permissions: BTreeMap::new(),
            models: BTreeMap::new(),
            default_model: None,
            worktree_dir: None,
        }
    }
}

impl Policy {
    /// The model of a thread that has none of its own.
    pub fn model_of(&self, agent: &str) -> Option<String> {
        self.models
            .get(agent)
            .and_then(|pool| pool.first())
            .or(self.default_model.as_ref())
            .cloned()
    }

    pub fn check_agent(&self, name: &str) -> Result<()> {
        if self.permissions.contains_key(name) {
            return Ok(());
        }
        Err(Error::UnknownAgent {
            name: excerpt(name),
            known: self.permissions.keys().cloned().collect(),
        })
    }
}

/// An input on its way to a machine.
#[derive(Debug, Clone)]
pub(crate) enum Letter {
    Thread(ThreadId, thread::Input),
    Team(TeamId, team::Input),
}

/// A letter that must arrive. It is stored with the step that sends it, and deleted with the step
/// that handles it. Any other letter is lost in a crash, along with the caller who waits for it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    Thread(ThreadId, thread::Signal),
    Team(TeamId, team::Signal),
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
            Self::Thread(id, thread::Input::Signal(signal, _)) => {
                Some(Signal::Thread(*id, signal.clone()))
            }
            Self::Team(id, team::Input::Signal(signal)) => Some(Signal::Team(*id, signal.clone())),
            Self::Thread(..) | Self::Team(..) => None,
        }
    }

    /// Whether it tells a thread to stop, or a team to end whatever its members are doing.
    pub fn stops(&self) -> bool {
        use {team::Input as ToTeam, thread::Input as ToThread};
        matches!(
            self,
            Self::Thread(_, ToThread::Call(thread::Call::Stop { .. }, _))
                | Self::Thread(_, ToThread::Signal(thread::Signal::Stop { .. }, _))
                | Self::Team(_, ToTeam::Call(_, team::Call::Cleanup { force: true }, _))
                | Self::Team(_, ToTeam::Signal(team::Signal::LeadStopped))
        )
    }

    /// Whether it lets a parked thread, or a team that is set aside, try again.
    pub fn resumes(&self) -> bool {
        use {team::Input as ToTeam, thread::Control::Resume, thread::Input as ToThread};
        match self {
            Self::Thread(_, ToThread::Call(thread::Call::Admit(draft), _)) => {
                draft.kind.is_request()
            }
            Self::Thread(_, ToThread::Call(thread::Call::Control(Resume, _), _))
            | Self::Thread(_, ToThread::Signal(thread::Signal::Control(Resume), _))
            | Self::Team(_, ToTeam::Call(_, team::Call::Resume, _))
            | Self::Team(_, ToTeam::Signal(team::Signal::Resume)) => true,
            Self::Thread(..) | Self::Team(..) => false,
        }
    }

    /// Who waits for an answer to this letter.
    pub fn into_caller(self) -> Option<Caller> {
        match self {
            Self::Thread(_, thread::Input::Call(_, caller))
            | Self::Team(_, team::Input::Call(_, _, caller)) => Some(caller),
            Self::Thread(_, thread::Input::Signal(_, caller)) => caller,
            Self::Thread(..) | Self::Team(..) => None,
        }
    }
}

impl From<Signal> for Letter {
    fn from(signal: Signal) -> Self {
        match signal {
            Signal::Thread(id, signal) => Self::Thread(id, thread::Input::Signal(signal, None)),
            Signal::Team(id, signal) => Self::Team(id, team::Input::Signal(signal)),
        }
    }
}

/// Why an actor ran out of restarts.
#[derive(Debug, Clone)]
pub(crate) struct ActorFault {
    pub cause: String,
    /// Whether it handles no more letters until it is resumed or stopped.
    pub set_aside: bool,
}

/// A thread's or a team's state machine.
#[derive(Debug)]
pub(crate) enum Machine {
    Thread(Box<thread::Thread>),
    Team(Box<team::Team>),
}

impl Machine {
    /// Takes up the work of a machine that was just loaded.
    pub fn recover(&mut self, fault: Option<&ActorFault>, cx: &mut Cx<'_>) {
        match self {
            Self::Thread(thread) => thread.recover(fault, cx),
            Self::Team(team) => team.recover(fault, cx),
        }
    }

    pub fn handle(&mut self, letter: Letter, cx: &mut Cx<'_>) {
        match (self, letter) {
            (Self::Thread(thread), Letter::Thread(_, input)) => thread.handle(input, cx),
            (Self::Team(team), Letter::Team(_, input)) => team.handle(input, cx),
            (Self::Thread(_), Letter::Team(..)) | (Self::Team(_), Letter::Thread(..)) => {
                unreachable!("a letter's address picks its machine")
            }
        }
    }

    /// Acts on whatever has fallen due.
    pub fn tick(&mut self, cx: &mut Cx<'_>) {
        match self {
            Self::Thread(thread) => thread.tick(cx),
            Self::Team(_) => {}
        }
    }

    /// When [`tick`](Self::tick) next has something to do.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self {
            Self::Thread(thread) => thread.deadline(),
            Self::Team(_) => None,
        }
    }

    pub fn residence(&self) -> Residence {
        match self {
            Self::Thread(thread) => thread.residence(),
            Self::Team(team) => team.residence(),
        }
    }
}

/// Whether a machine has to stay in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    /// It has a turn, a deadline or a waiting caller.
    Busy,
    /// All that it knows is stored, and more letters are likely.
    Idle,
    /// It is stopped or archived.
    Finished,
}
