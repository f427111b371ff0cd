//! The host's pause, resume and interrupt.

use super::{Control, Signal, Thread};
use crate::{
    domain::{DropReason, OutcomeStatus, Scope},
    machine::{
        Cx,
        record::{Wake, Why},
    },
};

pub(super) const INTERRUPTED: &str = "the host interrupted the work";

impl Thread {
    pub(super) fn control(&mut self, control: Control, scope: Scope, cx: &mut Cx<'_>) {
        if scope == Scope::Tree {
            for child in self.children() {
                cx.signal(child, Signal::Control(control));
            }
        }
        let running = self.record.turn.is_some();
        match control {
            Control::Pause => {
                let paused = &mut self.record.edit().paused;
                *paused = (*paused).max(Some(scope));
                self.cancel_turn(Why::Interrupt, cx);
            }
            Control::Resume => {
                self.record.edit().paused = None;
                self.unpark(cx);
            }
            Control::Interrupt if running => self.cancel_turn(Why::Interrupt, cx),
            Control::Interrupt => self.interrupt_between_turns(cx),
        }
    }

    /// Work that waits for children or for a retry is interrupted as a running turn would be.
    fn interrupt_between_turns(&mut self, cx: &mut Cx<'_>) {
        // Requests whose session keeps failing to open wait for a retry too.
        let turn = self.withdraw_requests(self.record.retry.map(|_| DropReason::Withdrawn), cx);
        for entry in self.inbox.remove_where(|record| record.tried_by.is_some()) {
            self.inbox.put_back(entry, |record| record.wake = Wake::Never, cx);
        }
        self.end_owed(turn, OutcomeStatus::Interrupted, INTERRUPTED, cx);
    }
}
