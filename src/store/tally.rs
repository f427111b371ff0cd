//! Counts of what has reached the disk since the store was opened.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    domain::{DropReason, EventKind, Initiator, ItemKind, ItemState, Progress, TurnStatus, Usage},
    machine::record::{Wake, Write},
};

#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    pub turns_started: BTreeMap<Initiator, u64>,
    pub turns_ended: BTreeMap<TurnStatus, u64>,
    pub items: BTreeMap<ItemKind, u64>,
    /// Items that could have started a turn, and were covered or dropped instead.
    pub wakes_covered: u64,
    pub wakes_dropped: BTreeMap<DropReason, u64>,
    pub restarts: u64,
    pub usage: Usage,
    /// For each of `COMMIT_BOUNDS`, the commits that took no longer, and longer than the bound before.
    pub commit_buckets: [u64; Self::COMMIT_BOUNDS.len()],
    pub commit_time: Duration,
}

impl Tally {
    /// In seconds.
    pub const COMMIT_BOUNDS: [f64; 11] =
        [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, f64::INFINITY];

    pub(super) fn count_commit(&mut self, took: Duration) {
        let seconds = took.as_secs_f64();
        let bucket = Self::COMMIT_BOUNDS.partition_point(|bound| *bound < seconds);
        self.commit_buckets[bucket] += 1;
        self.commit_time += took;
    }

    /// An item is written as covered or dropped only once, so none is counted twice.
    pub(super) fn count_write(&mut self, write: &Write) {
        let Write::Item(record) = write else { return };
        if record.wake == Wake::Never {
            return;
        }
        match record.state {
            ItemState::Covered { .. } => self.wakes_covered += 1,
            ItemState::Dropped { reason } => *self.wakes_dropped.entry(reason).or_default() += 1,
            ItemState::Pending | ItemState::InTurn { .. } | ItemState::Delivered { .. } => {}
        }
    }

    pub(super) fn count_event(&mut self, event: &EventKind) {
        match event {
            EventKind::TurnStarted { initiator, .. } => {
                *self.turns_started.entry(*initiator).or_default() += 1
            }
            EventKind::TurnEnded { status, .. } => {
                *self.turns_ended.entry(*status).or_default() += 1
            }
            EventKind::ItemAdmitted { kind, .. } => *self.items.entry(*kind).or_default() += 1,
            EventKind::ActorRestarted { .. } => self.restarts += 1,
            EventKind::Progress { progress: Progress::Usage(usage), .. } => self.usage += *usage,
            _ => {}
        }
    }
}
