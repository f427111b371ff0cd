//! The one helper that the machines' unit tests go through.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    Agents, Cx, Ids, Policy, Registry, Step, Tenants,
    message::{
        CallId, Caller, Draft, Letter, Port, TeamInput, TeamSignal, ThreadInput, ThreadSignal,
    },
    record::{AgentRecord, Profile, TeamRef},
};
use crate::domain::{ItemKind, Result, Sender, TeamId, ThreadId, Timestamp};

pub(crate) const LEAD: ThreadId = ThreadId(1);
pub(crate) const TEAM: TeamId = TeamId(2);
pub(crate) const ALICE: ThreadId = ThreadId(3);
pub(crate) const BOB: ThreadId = ThreadId(4);

pub(crate) struct Rig {
    pub policy: Policy,
    pub now: Timestamp,
    ids: Ids,
    agents: Agents,
    tenants: Tenants,
    rng: fastrand::Rng,
}

impl Rig {
    pub fn new() -> Self {
        Self {
            policy: Policy::default(),
            now: Timestamp(1000),
            ids: Ids::after(100),
            agents: agents(Vec::new()),
            tenants: Tenants::default(),
            rng: fastrand::Rng::with_seed(1),
        }
    }

    /// Gives the agent a check.
    pub fn add_check(&mut self) {
        let mut registry = self.agents.registry().clone();
        registry.add_check_function("agent".into());
        self.agents = Agents::load(registry, Vec::new());
    }

    /// Makes one decision, and sends its replies. Returns its result and the rest of its step.
    pub fn step<T>(&mut self, decide: impl FnOnce(&mut Cx<'_>) -> T) -> (T, Step) {
        let mut cx = Cx {
            now: self.now,
            skipped: 0,
            policy: &self.policy,
            ids: &self.ids,
            agents: &self.agents,
            tenants: &self.tenants,
            rng: &mut self.rng,
            boot: 0,
            holds_turns: false,
            step: Step::default(),
        };
        let result = decide(&mut cx);
        for reply in cx.step.replies.drain(..) {
            reply.send();
        }
        (result, cx.step)
    }

    /// The same, for a test that wants only the result.
    pub fn run<T>(&mut self, decide: impl FnOnce(&mut Cx<'_>) -> T) -> T {
        self.step(decide).0
    }
}

impl Step {
    pub fn signals_to(&self, thread: ThreadId) -> Vec<&ThreadSignal> {
        let signals = self.letters.iter().filter_map(|letter| match letter {
            Letter::Thread(to, ThreadInput::Signal(signal, _)) if *to == thread => Some(signal),
            _ => None,
        });
        signals.collect()
    }

    pub fn signals_to_team(&self) -> Vec<&TeamSignal> {
        let signals = self.letters.iter().filter_map(|letter| match letter {
            Letter::Team(_, TeamInput::Signal(signal)) => Some(signal),
            _ => None,
        });
        signals.collect()
    }
}

/// The one agent, `agent`.
pub(crate) fn agents(records: Vec<AgentRecord>) -> Agents {
    let mut registry = Registry::default();
    registry.add_provider("agent".into());
    Agents::load(registry, records)
}

/// The profile of [`LEAD`], which is a root.
pub(crate) fn root() -> Profile {
    Profile::root(LEAD, "agent".into(), Timestamp(0))
}

/// The profile of a member of [`TEAM`].
pub(crate) fn member(id: ThreadId, name: &str) -> Profile {
    let team = Some(TeamRef { id: TEAM, name: "crew".into() });
    Profile { id, name: Some(name.into()), parent: Some(LEAD), depth: 1, team, ..root() }
}

/// A waking item of [`TEAM`].
pub(crate) fn team_mail(kind: ItemKind, from: ThreadId) -> Draft {
    Draft { team: Some(TEAM), ..Draft::new(kind, Sender::Thread(from), "text".into()) }
}

/// Where a test finds the reply to its call.
pub(crate) struct ReplySlot<T>(Mutex<Option<Result<T>>>);

impl<T> ReplySlot<T> {
    /// None while the caller still waits.
    pub fn take(&self) -> Option<Result<T>> {
        self.0.lock().take()
    }
}

impl<T: Send> Port<T> for ReplySlot<T> {
    fn send(&self, reply: Result<T>) {
        *self.0.lock() = Some(reply);
    }
}

pub(crate) fn caller<T: Send + 'static>() -> (Caller<T>, Arc<ReplySlot<T>>) {
    let replied = Arc::new(ReplySlot(Mutex::new(None)));
    (Caller { id: CallId(1), key: None, port: replied.clone() }, replied)
}
