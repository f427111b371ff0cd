//! The questions that a thread has asked its teammates, and that have no answer yet.
//! `rules/questions.rs` has both sides of the exchange.

use std::collections::BTreeSet;

use crate::{
    domain::{ItemId, ThreadId},
    machine::tracked::Tracked,
};

/// Each question goes by its id in the inbox of the thread that was asked.
#[derive(Debug)]
pub(super) struct Questions(Tracked<BTreeSet<ItemId>>);

impl Questions {
    pub fn load(open: BTreeSet<ItemId>) -> Self {
        Self(Tracked::new(open))
    }

    pub fn record(&self) -> BTreeSet<ItemId> {
        self.0.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, question: ItemId) {
        self.0.edit().insert(question);
    }

    /// Returns whether the question was open.
    pub fn remove(&mut self, question: ItemId) -> bool {
        self.0.edit().remove(&question)
    }

    pub fn asked_of(&self, thread: ThreadId) -> Vec<ItemId> {
        self.0.range(thread.item(0)..=thread.item(u64::MAX)).copied().collect()
    }

    pub fn clear(&mut self) {
        self.0.edit().clear();
    }
}
