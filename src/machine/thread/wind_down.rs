//! A thread's part in the runtime's shutdown: saying when its turn is not worth waiting for.

use super::{Thread, WoundDown};
use crate::{
    domain::{Result, Timestamp},
    machine::{Answer, Caller, Cx},
};

#[derive(Debug)]
pub(super) struct WindDown {
    callers: Vec<Caller>,
    /// When the running turn is cancelled.
    pub deadline: Timestamp,
}

impl Thread {
    pub(super) fn wind_down(
        &mut self,
        deadline: Timestamp,
        caller: &Caller,
        cx: &Cx<'_>,
    ) -> Result<Answer> {
        let state = self.wind_down.get_or_insert(WindDown { callers: Vec::new(), deadline });
        state.deadline = state.deadline.min(deadline);
        if self.is_wound_down(cx.now) {
            return Answer::now(WoundDown::AtOnce);
        }
        if let Some(state) = &mut self.wind_down {
            state.callers.push(caller.clone());
        }
        Ok(Answer::Later)
    }

    pub(super) fn advance_wind_down(&mut self, cx: &mut Cx<'_>) {
        if self.is_wound_down(cx.now)
            && let Some(state) = &mut self.wind_down
        {
            for caller in state.callers.drain(..) {
                cx.answer(caller, Answer::now(WoundDown::AfterWaiting));
            }
        }
    }

    fn is_wound_down(&self, now: Timestamp) -> bool {
        let is_patient = self.wind_down.as_ref().is_some_and(|state| state.deadline > now);
        self.record.turn.is_none() || is_patient && self.turn_only_waits()
    }
}
