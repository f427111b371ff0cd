//! Time in which the runtime could not act counts towards no deadline.

use super::Thread;
use crate::machine::{
    Cx,
    record::{Life, Write},
};

impl Thread {
    /// Moves every deadline by what the clock has skipped since the last step. It comes first in a step.
    pub(super) fn follow_clock(&mut self, cx: &mut Cx<'_>) {
        let millis = cx.skipped - self.skipped.replace(cx.skipped).unwrap_or(cx.skipped);
        if millis == 0 {
            return;
        }
        self.in_turn.shift(millis);
        if let Some(wind_down) = &mut self.wind_down {
            wind_down.deadline = wind_down.deadline.shifted(millis);
        }

        let record = self.record.edit();
        if let Life::Stopping { deadline, .. } = &mut record.life {
            *deadline = deadline.shifted(millis);
        }
        if let Some(cancel) = record.turn.as_mut().and_then(|turn| turn.cancel.as_mut()) {
            cancel.abandon_at = cancel.abandon_at.shifted(millis);
        }
        if let Some(retry) = &mut record.retry {
            retry.at = retry.at.shifted(millis);
        }
        for approval in &mut record.approvals {
            approval.expires_at = approval.expires_at.shifted(millis);
            cx.write(Write::Approval(approval.id, Some(approval.clone())));
        }
    }
}
