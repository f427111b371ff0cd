//! What a machine is given besides its input, and what it hands back.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{
    Agents, Policy, Tenants,
    message::{
        Call, Caller, Letter, Recipient, Replied, Reply, TeamInput, TeamSignal, ThreadInput,
        ThreadSignal, attempt::Effect,
    },
    record::Write,
};
use crate::domain::{EventKind, TeamId, ThreadId, Timestamp};

/// The source of thread, team and task ids. The store keeps its value.
#[derive(Debug, Default)]
pub(crate) struct Ids(AtomicU64);

impl Ids {
    pub fn after(last: u64) -> Self {
        Self(last.into())
    }

    pub fn last(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    /// Gives out no id up to `last` from now on.
    pub fn skip_to(&self, last: u64) {
        self.0.fetch_max(last, Ordering::SeqCst);
    }

    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }
}

/// Everything that handling one input decided. `writes` and `events` are one atomic batch, and
/// `replies` wait until it is on disk.
#[derive(Debug, Default)]
pub(crate) struct Step {
    pub writes: Vec<Write>,
    pub events: Vec<EventKind>,
    pub letters: Vec<Letter>,
    pub replies: Vec<Reply>,
    pub effects: Vec<Effect>,
}

/// The context of one step.
#[derive(Debug)]
pub(crate) struct Cx<'a> {
    pub now: Timestamp,
    /// See [`Reading::skipped`](crate::domain::Reading::skipped).
    pub skipped: i64,
    pub policy: &'a Policy,
    pub ids: &'a Ids,
    pub agents: &'a Agents,
    pub tenants: &'a Tenants,
    pub rng: &'a mut fastrand::Rng,
    /// Differs from one start of the runtime to the next.
    pub boot: u64,
    /// Whether no turn may start: the host holds them all, or the runtime is shutting down.
    pub holds_turns: bool,
    pub step: Step,
}

impl Cx<'_> {
    pub fn write(&mut self, write: Write) {
        self.step.writes.push(write);
    }

    pub fn emit(&mut self, event: EventKind) {
        self.step.events.push(event);
    }

    pub fn effect(&mut self, effect: Effect) {
        self.step.effects.push(effect);
    }

    pub fn post(&mut self, letter: Letter) {
        self.step.letters.push(letter);
    }

    pub fn signal(&mut self, to: ThreadId, signal: ThreadSignal) {
        self.post(Letter::Thread(to, ThreadInput::Signal(signal, None)));
    }

    pub fn signal_team(&mut self, to: TeamId, signal: TeamSignal) {
        self.post(Letter::Team(to, TeamInput::Signal(signal)));
    }

    /// Leaves it to another machine to reply to the caller.
    pub fn forward<R: Recipient, C: Call<Any = R::Call>>(
        &mut self,
        to: R,
        call: C,
        caller: &Caller<C::Reply>,
    ) -> Replied<C::Reply> {
        self.post(to.letter(call.with(caller.clone())));
        Replied::Later
    }
}
