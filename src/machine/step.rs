//! What a machine is given besides its input, and what it hands back.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use super::{
    Agents, Answer, Caller, Letter, Policy, Reply,
    record::{ItemRecord, Write},
    team, thread,
};
use crate::domain::{EventKind, ItemId, Result, TeamId, ThreadId, Timestamp, TurnId};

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

    pub fn next(&self) -> u64 {
        self.0.fetch_add(1, Ordering::SeqCst) + 1
    }
}

/// What a thread's machine asks of its provider. `ticket` tells one attempt from the next.
#[derive(Debug)]
pub(crate) enum Effect {
    /// Take a slot, and report `Seated`.
    Open { ticket: u64, session: Box<thread::SessionSpec> },
    /// Open the session, and report `Opened` or `OpenFailed`.
    Proceed,
    /// Offer items to the running turn, and report `Steered` under the name of `item`.
    Steer { turn: TurnId, item: ItemId, items: Vec<Arc<ItemRecord>> },
    /// Run a turn in the session that was opened, then report `Ended`.
    Run(Box<thread::Dispatch>),
    /// Ask the provider to end the turn.
    Cancel,
    /// Give up the attempt, whatever stage it is in.
    Release,
}

/// Everything that handling one input decided. `writes` and `events` are one atomic batch, and
/// `replies` wait until it is on disk.
#[derive(Debug, Default)]
pub(crate) struct Step {
    pub writes: Vec<Write>,
    pub events: Vec<EventKind>,
    pub letters: Vec<Letter>,
    pub replies: Vec<(Caller, Result<Reply>)>,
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
    pub rng: &'a mut fastrand::Rng,
    /// Differs from one start of the runtime to the next.
    pub boot: u64,
    /// Whether the runtime is shutting down, so that no turn may start.
    pub winding_down: bool,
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

    pub fn post(&mut self, to: ThreadId, input: thread::Input) {
        self.step.letters.push(Letter::Thread(to, input));
    }

    pub fn signal(&mut self, to: ThreadId, signal: thread::Signal) {
        self.post(to, thread::Input::Signal(signal, None));
    }

    pub fn signal_team(&mut self, to: TeamId, signal: team::Signal) {
        self.step.letters.push(Letter::Team(to, team::Input::Signal(signal)));
    }

    /// Leaves it to another thread to answer the caller.
    pub fn pass(&mut self, to: ThreadId, call: thread::Call, caller: &Caller) -> Result<Answer> {
        self.post(to, thread::Input::Call(call, caller.clone()));
        Ok(Answer::Later)
    }

    /// Leaves it to a team to answer the caller.
    pub fn pass_to_team(
        &mut self,
        to: TeamId,
        by: team::Actor,
        call: team::Call,
        caller: &Caller,
    ) -> Result<Answer> {
        self.step.letters.push(Letter::Team(to, team::Input::Call(by, call, caller.clone())));
        Ok(Answer::Later)
    }

    /// Answers a caller. Its idempotency key is stored in the same batch as what the call made.
    pub fn answer(&mut self, caller: Caller, answer: Result<Answer>) {
        let reply = match answer {
            Ok(Answer::Later) => return,
            Ok(Answer::Now(reply)) => Ok(reply),
            Err(refusal) => Err(refusal),
        };
        if let (Some(key), Ok(Reply::Made(made))) = (&caller.key, &reply) {
            self.write(Write::Key(key.clone(), super::record::KeyRecord::new(made, self.now)));
        }
        self.step.replies.push((caller, reply));
    }
}
