//! What keeps a thread from starting turns: the host's pause, or being parked.

use crate::{
    domain::{ParkReason, Scope},
    machine::{record::HoldsRecord, tracked::Tracked},
};

#[derive(Debug)]
pub(super) struct Holds(Tracked<HoldsRecord>);

impl Holds {
    pub fn load(record: HoldsRecord) -> Self {
        Self(Tracked::new(record))
    }

    pub fn record(&self) -> HoldsRecord {
        self.0.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    /// A pause of the tree is not narrowed by a later one of the thread.
    pub fn pause(&mut self, scope: Scope) {
        self.0.edit().paused = self.0.paused.max(Some(scope));
    }

    pub fn lift_pause(&mut self) {
        self.0.edit().paused = None;
    }

    pub fn is_paused(&self) -> bool {
        self.0.paused.is_some()
    }

    pub fn is_tree_paused(&self) -> bool {
        self.0.paused == Some(Scope::Tree)
    }

    pub fn park(&mut self, reason: ParkReason, cause: String) {
        let record = self.0.edit();
        record.parked = Some(cause);
        record.out_of_budget = reason == ParkReason::Budget;
    }

    pub fn unpark(&mut self) {
        let record = self.0.edit();
        record.parked = None;
        record.out_of_budget = false;
    }

    pub fn is_parked(&self) -> bool {
        self.0.parked.is_some()
    }

    /// Whether it has parked after failures, which its parent has been told.
    pub fn is_parked_by_failures(&self) -> bool {
        self.0.park_reason() == Some(ParkReason::Failures)
    }
}
