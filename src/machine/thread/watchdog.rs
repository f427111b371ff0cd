//! The two clocks of a running turn: one for its silence, and one for the whole turn.

use std::time::Duration;

use crate::{domain::Timestamp, machine::Policy};

#[derive(Debug)]
pub(super) struct Watchdog {
    /// When the turn began, moved forward by the time for which the clocks were paused.
    began: Timestamp,
    paused_since: Option<Timestamp>,
    /// The stamp of the turn's last sign of life. It is kept to notice the next one.
    last_active: Timestamp,
    /// The same moment, moved forward by the time that the runtime's clock has skipped since.
    silent_since: Timestamp,
    stall: Stall,
    deadline: Option<Timestamp>,
}

/// A turn's silence is reported once at most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stall {
    NotYet,
    Reported,
    Over,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum StallChange {
    SilentFor(Duration),
    ActiveAgain,
}

impl Watchdog {
    pub fn new(began: Timestamp) -> Self {
        Self {
            began,
            paused_since: None,
            last_active: began,
            silent_since: began,
            stall: Stall::NotYet,
            deadline: None,
        }
    }

    pub fn check_silence(
        &mut self,
        last_active: Option<Timestamp>,
        policy: &Policy,
        now: Timestamp,
    ) -> Option<StallChange> {
        let last_active = last_active.unwrap_or(self.began);
        let has_spoken = last_active != self.last_active;
        if has_spoken {
            self.last_active = last_active;
            self.silent_since = last_active;
        }
        match self.stall {
            Stall::NotYet if self.silent_since + policy.stall_after <= now => {
                self.stall = Stall::Reported;
                Some(StallChange::SilentFor(now.since(self.silent_since)))
            }
            Stall::Reported if has_spoken => {
                self.stall = Stall::Over;
                Some(StallChange::ActiveAgain)
            }
            Stall::NotYet | Stall::Reported | Stall::Over => None,
        }
    }

    pub fn is_stalled(&self) -> bool {
        self.stall == Stall::Reported
    }

    pub fn has_timed_out(&self, policy: &Policy, now: Timestamp) -> bool {
        self.began + policy.turn_timeout <= now
    }

    /// Sets the deadline to the next time at which either clock runs out.
    pub fn arm(&mut self, policy: &Policy) {
        let timeout = self.began + policy.turn_timeout;
        self.deadline = Some(match self.stall {
            Stall::NotYet => timeout.min(self.silent_since + policy.stall_after),
            Stall::Reported | Stall::Over => timeout,
        });
    }

    pub fn stop(&mut self) {
        self.deadline = None;
    }

    pub fn pause(&mut self, now: Timestamp) {
        self.stop();
        self.paused_since = Some(now);
    }

    /// Returns whether the clocks were paused.
    pub fn end_pause(&mut self, now: Timestamp) -> bool {
        let Some(since) = self.paused_since.take() else { return false };
        self.began = self.began + now.since(since);
        true
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadline
    }

    pub fn shift(&mut self, millis: i64) {
        self.began = self.began.shifted(millis);
        self.paused_since = self.paused_since.map(|since| since.shifted(millis));
        self.silent_since = self.silent_since.shifted(millis);
    }
}
