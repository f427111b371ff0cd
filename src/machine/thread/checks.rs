//! How far the check of a thread's work has got, and how often that work has been sent back.
//! `rules/checks.rs` decides what follows.

use crate::machine::{
    Cx,
    message::attempt::{CheckSpec, Effect},
    record::ChecksRecord,
    tracked::Tracked,
};

#[derive(Debug)]
pub(super) struct Checks {
    record: Tracked<ChecksRecord>,
    stage: Stage,
}

/// It is not stored: an actor that restarts runs the check again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stage {
    None,
    /// The work is over, and something holds the thread.
    Held,
    Running {
        ticket: u64,
    },
    /// Only within the step that learns of it.
    Passed,
}

impl Checks {
    pub fn load(record: ChecksRecord) -> Self {
        Self { record: Tracked::new(record), stage: Stage::None }
    }

    pub fn record(&self) -> ChecksRecord {
        self.record.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// Whether the thread's requests wait for a check.
    pub fn is_pending(&self) -> bool {
        self.stage == Stage::Held || self.is_running()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running { .. })
    }

    pub fn has_ticket(&self, ticket: u64) -> bool {
        self.stage == Stage::Running { ticket }
    }

    pub fn has_passed(&self) -> bool {
        self.stage == Stage::Passed
    }

    pub fn start(&mut self, work: CheckSpec, cx: &mut Cx<'_>) {
        // Random, so that no report from before an actor's restart can match it.
        let ticket = cx.rng.u64(..);
        cx.effect(Effect::Check { ticket, work: Box::new(work) });
        self.stage = Stage::Running { ticket };
    }

    pub fn hold(&mut self, cx: &mut Cx<'_>) {
        self.give_up(cx);
        self.stage = Stage::Held;
    }

    pub fn on_ended(&mut self, has_passed: bool) {
        self.stage = if has_passed { Stage::Passed } else { Stage::None };
    }

    /// The work goes on, so what a check says of it now is of no use.
    pub fn give_up(&mut self, cx: &mut Cx<'_>) {
        if self.is_running() {
            cx.effect(Effect::CancelCheck);
        }
        self.stage = Stage::None;
    }

    /// Counts a refusal. Returns how many more there can be before the work fails, or none if it
    /// fails now.
    pub fn count_refusal(&mut self, most: u32) -> Option<u32> {
        let refusals = &mut self.record.edit().refusals;
        *refusals = refusals.saturating_add(1);
        most.checked_sub(*refusals)
    }

    pub fn set_failure(&mut self, cause: String) {
        self.record.edit().failure = Some(cause);
    }

    pub fn failure(&self) -> String {
        self.record.failure.clone().unwrap_or_default()
    }

    /// The next work starts with no refusal.
    pub fn reset(&mut self, cx: &mut Cx<'_>) {
        self.give_up(cx);
        if *self.record != ChecksRecord::default() {
            *self.record.edit() = ChecksRecord::default();
        }
    }
}
