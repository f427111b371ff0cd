//! A thread's life cycle. [`next`] is the whole table, and nothing else changes a thread's stage.
//!
//! ```text
//! Spawned --adopted--> Live
//!    |                  |
//!    +--told to stop----+--> Stopping --no turn is left--> Stopped
//! ```
//!
//! This is where a thread or a member becomes terminal: no move leads out of `Stopping` but the one
//! to `Stopped`, and none leads out of that. `advance_stop` in `rules/stop.rs` makes that last move,
//! once it has ended the thread's requests and dropped its items.

use crate::{
    domain::{Error, Result, Status, ThreadId, Timestamp},
    machine::{Cx, message::Caller, record::Life, tracked::Tracked},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Move {
    /// Its parent has learnt of it.
    Adopt,
    /// It is told to stop. A turn that still runs at the deadline is cancelled.
    Stop { deadline: Timestamp, forced_by_parent: bool },
    /// It has no turn, and has ended its work.
    Finish,
}

/// The stage after a move, or none if the move is illegal.
fn next(stage: Life, change: Move) -> Option<Life> {
    use Life::{Live, Spawned, Stopped, Stopping};
    match (stage, change) {
        (Spawned, Move::Adopt) => Some(Live),
        (Live, Move::Adopt) => None,
        // The host's stop can reach a new thread before its parent's word does.
        (Stopping { .. } | Stopped, Move::Adopt) => Some(stage),

        // A second stop can bring the deadline forward, but never put it off.
        (Stopping { deadline: set, .. }, Move::Stop { deadline, .. }) if set <= deadline => {
            Some(stage)
        }
        (Spawned | Live | Stopping { .. }, Move::Stop { deadline, forced_by_parent }) => {
            Some(Stopping { deadline, forced_by_parent })
        }
        (Stopped, Move::Stop { .. }) => Some(Stopped),

        (Stopping { .. }, Move::Finish) => Some(Stopped),
        (Spawned | Live | Stopped, Move::Finish) => None,
    }
}

#[derive(Debug)]
pub(super) struct LifeCycle {
    thread: ThreadId,
    stage: Tracked<Life>,
    stopped_at: Option<Timestamp>,
    /// Those who wait for it to have stopped.
    callers: Vec<Caller<Status>>,
}

impl LifeCycle {
    pub fn load(thread: ThreadId, stage: Life, stopped_at: Option<Timestamp>) -> Self {
        Self { thread, stage: Tracked::new(stage), stopped_at, callers: Vec::new() }
    }

    pub fn stopped_at(&self) -> Option<Timestamp> {
        self.stopped_at
    }

    pub fn stage(&self) -> Life {
        *self.stage
    }

    pub fn take_changed(&mut self) -> bool {
        self.stage.take_changed()
    }

    /// Returns whether the stage has changed.
    ///
    /// # Panics
    ///
    /// If the move is illegal. The step is then not committed, and the actor is restarted.
    pub fn apply(&mut self, change: Move, cx: &mut Cx<'_>) -> bool {
        let before = self.stage();
        let Some(after) = next(before, change) else {
            panic!("{} cannot make the move {change:?} from {before:?}", self.thread);
        };
        if after == before {
            return false;
        }
        *self.stage.edit() = after;
        if after == Life::Stopped {
            self.stopped_at = Some(cx.now);
            for caller in self.callers.drain(..) {
                caller.reply(Ok(Status::Stopped), cx);
            }
        }
        true
    }

    pub fn reply_when_stopped(&mut self, caller: Caller<Status>) {
        self.callers.push(caller);
    }

    /// False from the moment that it is told to stop.
    pub fn takes_work(&self) -> bool {
        matches!(self.stage(), Life::Spawned | Life::Live)
    }

    pub fn check_takes_work(&self) -> Result<()> {
        if self.takes_work() { Ok(()) } else { Err(Error::Stopped(self.thread)) }
    }

    pub fn has_stopped(&self) -> bool {
        self.stage() == Life::Stopped
    }

    /// None unless it is stopping.
    pub fn stop_deadline(&self) -> Option<Timestamp> {
        match self.stage() {
            Life::Stopping { deadline, .. } => Some(deadline),
            Life::Spawned | Life::Live | Life::Stopped => None,
        }
    }

    pub fn is_forced_by_parent(&self) -> bool {
        matches!(self.stage(), Life::Stopping { forced_by_parent: true, .. })
    }

    pub fn shift(&mut self, millis: i64) {
        if let Life::Stopping { deadline, .. } = self.stage.edit() {
            *deadline = deadline.shifted(millis);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_rig::{ALICE, Rig};

    fn stop(at: u64) -> Move {
        Move::Stop { deadline: Timestamp(at), forced_by_parent: false }
    }

    fn stopping(at: u64) -> Life {
        Life::Stopping { deadline: Timestamp(at), forced_by_parent: false }
    }

    #[test]
    fn every_move_from_every_stage() {
        let (live, stopped) = (Some(Life::Live), Some(Life::Stopped));
        let [at_1, at_5, at_9] = [1, 5, 9].map(|at| Some(stopping(at)));
        let moves = [Move::Adopt, stop(1), stop(9), Move::Finish];
        for (stage, results) in [
            (Life::Spawned, [live, at_1, at_9, None]),
            (Life::Live, [None, at_1, at_9, None]),
            (stopping(5), [at_5, at_1, at_5, stopped]),
            (Life::Stopped, [stopped, stopped, stopped, None]),
        ] {
            assert_eq!(moves.map(|change| next(stage, change)), results, "from {stage:?}");
        }
    }

    #[test]
    #[should_panic = "th_3 cannot make the move Finish from Live"]
    fn an_illegal_move_is_rejected() {
        Rig::new().run(|cx| LifeCycle::load(ALICE, Life::Live, None).apply(Move::Finish, cx));
    }
}
