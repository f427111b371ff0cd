//! The driver of a thread's machine, for the actors of both threads and members.

use std::sync::Arc;

use ractor::ActorRef;

use super::{ActorMessage, Driver, effects::Effects};
use crate::{
    actors::System,
    domain::Address,
    machine::{Cx, message::Letter, record::Life, thread::Thread},
};

/// Dropping it gives up the running attempt and closes the session.
pub(in crate::actors) struct ThreadDriver {
    thread: Box<Thread>,
    driver: Driver,
    effects: Effects,
    /// How many items were pending when the system was last told.
    reported_depth: Option<usize>,
}

impl ThreadDriver {
    pub fn new(system: Arc<System>, thread: Box<Thread>) -> Self {
        Self {
            effects: Effects::new(system.clone(), thread.id()),
            driver: Driver::new(system, Address::Thread(thread.id())),
            thread,
            reported_depth: None,
        }
    }

    pub fn life(&self) -> Life {
        self.thread.life()
    }

    /// Handles every letter that waits, one step each.
    pub async fn handle_letters(&mut self, message: ActorMessage) {
        if let ActorMessage::Recover(fault) = &message {
            self.step(|thread, cx| thread.recover(fault.as_ref(), cx));
        }
        while let Some(letter) = self.driver.next_letter() {
            let Letter::Thread(_, input) = letter else { unreachable!("it is a thread's mailbox") };
            self.step(|thread, cx| thread.handle(input, cx));
            tokio::task::coop::consume_budget().await;
        }
        // After the mail, which may hold the very report that the deadline waits for.
        if let ActorMessage::CheckDeadline = message {
            self.step(Thread::tick);
        }
        self.driver.note_handled(&message);

        let depth = self.thread.pending();
        if self.reported_depth != Some(depth) {
            self.reported_depth = Some(depth);
            self.driver.system.note_depth(self.thread.id(), depth);
        }
    }

    fn step(&mut self, decide: impl FnOnce(&mut Thread, &mut Cx<'_>)) {
        let mut step = self.driver.decide(|cx| decide(&mut self.thread, cx));
        let effects = std::mem::take(&mut step.effects);
        self.effects.carry_out(effects, |then| self.driver.commit(step, then));
    }

    /// Stays while the thread is busy, and after that for the idle timeout.
    pub fn stay_until_idle(&mut self, myself: ActorRef<ActorMessage>) {
        if self.thread.needs_actor() {
            self.stay_until_deadline(myself);
        } else {
            self.driver.stop_when_idle(myself);
        }
    }

    pub fn stay_until_deadline(&mut self, myself: ActorRef<ActorMessage>) {
        if let Some(deadline) = self.thread.deadline() {
            self.driver.set_timer(myself, deadline);
        }
    }

    pub fn stop_if_drained(&self, myself: &ActorRef<ActorMessage>) {
        self.driver.stop_if_drained(myself);
    }
}
