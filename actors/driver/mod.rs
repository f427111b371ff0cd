//! What the three kinds of actor share: the mailbox, loading, the timer, and committing a step.
//!
//! An actor's letters do not go through ractor's own mailbox, which only carries an
//! [`ActorMessage`]. [`mailbox`] says why.

mod effects;
mod load;
mod mailbox;
mod thread;

use std::sync::Arc;

pub(super) use load::load;
pub(super) use mailbox::{Mailboxes, Remedy};
use ractor::ActorRef;
pub(super) use thread::ThreadDriver;
use tokio_util::task::AbortOnDropHandle;

use super::system::{Callback, System};
use crate::{
    domain::{Address, Reading, Timestamp},
    machine::{ActorFault, Cx, Step, message::Letter},
    store::Store,
};

/// What ractor delivers to an actor. On each, the actor handles all the letters that wait.
#[derive(Debug)]
pub(super) enum ActorMessage {
    /// Always the first. It has the fault if the previous actor ran out of restarts.
    Recover(Option<ActorFault>),
    CheckLetters,
    CheckDeadline,
}

#[cfg(feature = "ractor-cluster")]
impl ractor::Message for ActorMessage {}

/// Connects one actor to its mailbox, the store and the clock.
pub(super) struct Driver {
    system: Arc<System>,
    address: Address,
    rng: fastrand::Rng,
    /// Whether a letter has been taken, which the next commit removes from the mailbox.
    has_letter: bool,
    /// Whether the last commit has found the mailbox empty.
    is_drained: bool,
    /// The time of the latest step. Reading the clock is a good part of a step's cost.
    time: Reading,
    /// These two are in [running time](Reading::running).
    timer: Option<(Timestamp, AbortOnDropHandle<()>)>,
    last_letter: Timestamp,
}

impl Driver {
    pub fn new(system: Arc<System>, address: Address) -> Self {
        let time = system.clock.read();
        Self {
            time,
            last_letter: time.running(),
            is_drained: false,
            system,
            address,
            rng: fastrand::Rng::new(),
            has_letter: false,
            timer: None,
        }
    }

    pub fn store(&self) -> &Store {
        &self.system.store
    }

    /// The letter stays in the mailbox until the step that handles it is committed.
    pub fn next_letter(&mut self) -> Option<Letter> {
        if std::mem::take(&mut self.is_drained) {
            return None;
        }
        let letter = self.system.mailboxes.begin_next(self.address);
        self.has_letter = letter.is_some();
        letter
    }

    pub fn decide(&mut self, decide: impl FnOnce(&mut Cx<'_>)) -> Step {
        self.time = self.system.clock.read();
        let step = self.system.decide(self.time, &mut self.rng, decide);
        tracing::trace!(actor = %self.address, letter = self.has_letter, writes = step.writes.len(), "decided");
        step
    }

    /// It does not wait for the disk. `then` runs once the step is there.
    pub fn commit(&mut self, step: Step, then: Vec<Callback>) {
        let handled = std::mem::take(&mut self.has_letter).then_some(self.address);
        self.is_drained = self.system.commit(step, self.time.now, handled, then);
    }

    pub fn note_handled(&mut self, message: &ActorMessage) {
        match message {
            ActorMessage::Recover(_) | ActorMessage::CheckLetters => {
                self.last_letter = self.time.running();
            }
            ActorMessage::CheckDeadline => {
                self.timer = None;
                self.time = self.system.clock.read();
            }
        }
    }

    /// Has `CheckDeadline` sent at this time, or earlier. A timer that is too early costs only one
    /// look at the clock, so only one that is too late is replaced.
    pub fn set_timer(&mut self, myself: ActorRef<ActorMessage>, at: Timestamp) {
        let due = Reading { now: at, ..self.time }.running();
        if self.timer.as_ref().is_some_and(|(set, _)| *set <= due) {
            return;
        }
        let at = self.system.clock.instant(at);
        let timer = tokio::spawn(async move {
            tokio::time::sleep_until(at).await;
            let _ = myself.cast(ActorMessage::CheckDeadline);
        });
        self.timer = Some((due, AbortOnDropHandle::new(timer)));
    }

    /// Stops the actor once it has had no mail for the idle timeout.
    pub fn stop_when_idle(&mut self, myself: ActorRef<ActorMessage>) {
        let Reading { now, skipped } = self.time;
        let idle_at = self.last_letter.shifted(skipped) + self.system.settings.idle_timeout;
        if idle_at > now {
            self.set_timer(myself, idle_at);
        } else {
            self.stop_if_drained(&myself);
        }
    }

    /// Removes the mailbox and stops the actor, unless a letter is there. Either that has just come,
    /// and `CheckLetters` is on its way, or the mailbox is set aside.
    pub fn stop_if_drained(&self, myself: &ActorRef<ActorMessage>) {
        if self.system.mailboxes.remove_if_empty(self.address) {
            myself.stop(None);
        }
    }
}
