//! What a thread knows of its agent's session: its settings, how much it remembers, and its cost.

use crate::{
    domain::{Error, Result},
    machine::{
        record::{CostRecord, Placement, SessionRecord},
        tracked::Tracked,
    },
};

/// The most bytes in a setting, and in the metadata of one thread or team.
const SETTING_BYTES: usize = 16 << 10;
/// How often an agent can wake its parent by speaking between two turns.
const LATE_WAKES: u8 = 8;

pub(super) fn check_setting(what: &str, bytes: usize) -> Result<()> {
    if bytes > SETTING_BYTES {
        return Err(Error::InvalidArgument(format!(
            "{what} takes more than {SETTING_BYTES} bytes"
        )));
    }
    Ok(())
}

#[derive(Debug)]
pub(super) struct Session {
    record: Tracked<SessionRecord>,
    /// Whether the agent has been started or has crashed since it last gave its total cost.
    has_restarted: bool,
    /// The edition of briefings when the last turn started.
    edition: u64,
}

impl Session {
    pub fn load(record: SessionRecord) -> Self {
        Self { record: Tracked::new(record), has_restarted: false, edition: 0 }
    }

    pub fn record(&self) -> SessionRecord {
        self.record.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    pub fn model(&self) -> Option<String> {
        self.record.model.clone()
    }

    pub fn set_model(&mut self, model: Option<String>) -> Result<()> {
        check_setting("the model", model.as_ref().map_or(0, String::len))?;
        self.record.edit().model = model;
        Ok(())
    }

    pub fn mode(&self) -> Option<String> {
        self.record.mode.clone()
    }

    pub fn set_mode(&mut self, mode: Option<String>) -> Result<()> {
        check_setting("the mode", mode.as_ref().map_or(0, String::len))?;
        self.record.edit().mode = mode;
        Ok(())
    }

    /// What the provider needs to restore the session.
    pub fn state(&self) -> Option<String> {
        self.record.state.clone()
    }

    pub fn set_state(&mut self, state: Option<String>) {
        let record = self.record.edit();
        record.state = state;
        record.has_moved = false;
    }

    pub fn placement(&self) -> Option<&Placement> {
        self.record.placement.as_ref()
    }

    pub fn has_moved(&self) -> bool {
        self.record.has_moved
    }

    /// Returns whether it is now on another machine.
    pub fn place(&mut self, placement: Option<Placement>, has_run: bool) -> bool {
        let worker = |placement: &Option<Placement>| Some(placement.as_ref()?.worker.clone());
        let is_elsewhere = worker(&placement) != worker(&self.record.placement);
        let record = self.record.edit();
        record.placement = placement;
        record.has_moved |= is_elsewhere && has_run;
        is_elsewhere
    }

    /// Returns whether that is a change.
    pub fn set_worker_wait(&mut self, cause: Option<String>) -> bool {
        let is_change = self.record.waits_for_worker != cause;
        if is_change {
            self.record.edit().waits_for_worker = cause;
        }
        is_change
    }

    pub fn on_history_lost(&mut self) {
        self.record.edit().history_lost = true;
    }

    pub fn has_lost_history(&self) -> bool {
        self.record.history_lost
    }

    pub fn on_turn_started(&mut self, edition: u64) {
        self.edition = edition;
    }

    /// Whether the agent has completed a turn with a briefing that still holds, and remembers it.
    pub fn is_briefed(&self) -> bool {
        self.record.briefed_in == Some(self.edition) && !self.record.history_lost
    }

    pub fn on_turn_completed(&mut self) {
        let record = self.record.edit();
        record.briefed_in = Some(self.edition);
        record.history_lost = false;
    }

    /// `has_had_cost` is whether any earlier session of the thread has had a cost.
    pub fn on_begun(&mut self, has_had_cost: bool) {
        self.record.edit().cost = has_had_cost.then(CostRecord::default);
    }

    pub fn on_restored(&mut self) {
        self.has_restarted = true;
    }

    /// Returns what the agent's running total adds to `counted`, the cost of the thread so far.
    pub fn count_cost(&mut self, total: f64, counted: f64) -> f64 {
        // An agent that has crashed may say zero, and then go on from where it was.
        if total <= 0.0 {
            self.has_restarted = true;
            return 0.0;
        }
        let cost = self.record.edit().cost.get_or_insert(CostRecord { total: counted, base: 0.0 });
        cost.count(total, std::mem::take(&mut self.has_restarted))
    }

    /// Decides whether what the agent says from now until its next turn ends can wake the parent.
    pub fn allow_late_wakes(&mut self, allowed: bool) {
        self.record.edit().late_wakes = if allowed { 0 } else { LATE_WAKES };
    }

    /// Returns false if there is none left.
    pub fn take_late_wake(&mut self) -> bool {
        let has_one = self.record.late_wakes < LATE_WAKES;
        if has_one {
            self.record.edit().late_wakes += 1;
        }
        has_one
    }
}
