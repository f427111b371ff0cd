//! A thread's part in the runtime's shutdown: saying when its turn is not worth waiting for.

use crate::{
    domain::Timestamp,
    machine::{
        Cx,
        message::{Caller, to_thread::WoundDown},
    },
};

#[derive(Debug, Default)]
pub(super) struct WindDown {
    /// When the running turn is cancelled. None until the shutdown has begun.
    deadline: Option<Timestamp>,
    callers: Vec<Caller<WoundDown>>,
}

impl WindDown {
    /// A later deadline than the one that is set changes nothing.
    pub fn set_deadline(&mut self, deadline: Timestamp) {
        self.deadline = Some(self.deadline.map_or(deadline, |set| set.min(deadline)));
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    pub fn reply_later(&mut self, caller: Caller<WoundDown>) {
        self.callers.push(caller);
    }

    pub fn reply_to_all(&mut self, cx: &mut Cx<'_>) {
        for caller in self.callers.drain(..) {
            caller.reply(Ok(WoundDown::TurnWasWorking), cx);
        }
    }

    pub fn shift(&mut self, millis: i64) {
        self.deadline = self.deadline.map(|deadline| deadline.shifted(millis));
    }
}
