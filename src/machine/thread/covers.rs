//! The items that a running turn has taken since it started: read through a tool, or offered to it
//! by steering. `rules/covering.rs` and `rules/steering.rs` move them.

use std::collections::VecDeque;

use crate::{
    domain::{Covered, Delivery, ItemId},
    machine::{
        message::{CallId, Caller},
        tracked::Tracked,
    },
};

/// How many covering calls can still be undone. A caller gives a call up while it is in flight,
/// so only the latest matter.
const UNDOABLE: usize = 256;

#[derive(Debug)]
pub(super) struct Covers {
    /// The outcomes that were covered for good, until the next turn's envelope lists them.
    outcomes: Tracked<Vec<Covered>>,
    /// The running turn's latest covering calls, each with the numbers of its items.
    calls: VecDeque<(CallId, Vec<u64>)>,
    offers: Vec<Offer>,
}

/// Items that the provider has been offered, and has neither accepted nor declined.
#[derive(Debug)]
pub(super) struct Offer {
    /// The item that was asked for, which is the last of `seqs`.
    pub item: ItemId,
    pub seqs: Vec<u64>,
    pub caller: Caller<Delivery>,
}

impl Covers {
    pub fn load(outcomes: Vec<Covered>) -> Self {
        Self { outcomes: Tracked::new(outcomes), calls: VecDeque::new(), offers: Vec::new() }
    }

    pub fn record(&self) -> Vec<Covered> {
        self.outcomes.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.outcomes.take_changed()
    }

    pub fn add_outcome(&mut self, covered: Covered) {
        self.outcomes.edit().push(covered);
    }

    pub fn take_outcomes(&mut self) -> Vec<Covered> {
        std::mem::take(self.outcomes.edit())
    }

    pub fn add_call(&mut self, call: CallId, seqs: Vec<u64>) {
        if self.calls.len() == UNDOABLE {
            self.calls.pop_front();
        }
        self.calls.push_back((call, seqs));
    }

    /// The numbers of the items that a call covered.
    pub fn take_call(&mut self, call: CallId) -> Option<Vec<u64>> {
        let at = self.calls.iter().position(|(id, _)| *id == call)?;
        self.calls.remove(at).map(|(_, seqs)| seqs)
    }

    pub fn add_offer(&mut self, offer: Offer) {
        self.offers.push(offer);
    }

    pub fn take_offer(&mut self, item: ItemId) -> Option<Offer> {
        let at = self.offers.iter().position(|offer| offer.item == item)?;
        Some(self.offers.remove(at))
    }

    /// Returns the offers that the provider never answered.
    pub fn on_turn_ended(&mut self) -> Vec<Offer> {
        self.calls.clear();
        std::mem::take(&mut self.offers)
    }
}
