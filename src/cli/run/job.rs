//! How far a run's job has got, as the events tell it.

use std::collections::{BTreeSet, HashMap, HashSet};

use teamwake::{EventKind, ItemId, ItemKind, Status, ThreadId, ThreadInfo};

#[derive(Debug)]
pub struct Job {
    tree: HashSet<ThreadId>,
    /// The user's prompts to any thread of the tree, wherever they were typed, until they end.
    open: BTreeSet<ItemId>,
    at_work: HashSet<ThreadId>,
    /// A blocked thread is among these if it waits for an approval, and not if for an answer.
    in_turn: HashSet<ThreadId>,
    /// The threads that are parked for want of budget, with what ran out.
    out_of_budget: HashMap<ThreadId, String>,
}

impl Job {
    pub fn new(lead: ThreadId, threads: &[ThreadInfo]) -> Self {
        let tree = threads.iter().filter(|thread| thread.root == lead).map(|thread| thread.id);
        Self {
            tree: tree.chain([lead]).collect(),
            open: BTreeSet::new(),
            at_work: HashSet::new(),
            in_turn: HashSet::new(),
            out_of_budget: HashMap::new(),
        }
    }

    pub fn add(&mut self, prompt: ItemId) {
        self.open.insert(prompt);
    }

    pub fn has(&self, thread: ThreadId) -> bool {
        self.tree.contains(&thread)
    }

    pub fn is_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// What has run out, once the last turn has ended.
    pub fn out_of_budget(&self) -> Option<&String> {
        self.out_of_budget
            .values()
            .next()
            .filter(|_| self.at_work.is_empty() && self.in_turn.is_empty())
    }

    /// Returns a prompt of the user's that this event ends, if there is one.
    pub fn follow(&mut self, event: &EventKind) -> Option<ItemId> {
        match event {
            EventKind::ThreadCreated { thread, parent: Some(parent), .. }
                if self.tree.contains(parent) =>
            {
                self.tree.insert(*thread);
            }
            EventKind::ItemAdmitted { item, kind: ItemKind::Prompt, .. }
                if self.tree.contains(&item.thread()) =>
            {
                self.add(*item);
            }
            EventKind::RequestsEnded { outcome, .. } => {
                let ended = outcome.requests.iter().copied().find(|id| self.open.contains(id));
                self.open.retain(|id| !outcome.requests.contains(id));
                return ended;
            }
            EventKind::TurnStarted { turn, .. } if self.has(turn.thread()) => {
                self.in_turn.insert(turn.thread());
            }
            EventKind::TurnEnded { turn, .. } => {
                self.in_turn.remove(&turn.thread());
            }
            EventKind::BudgetExhausted { thread, cause, .. } if self.tree.contains(thread) => {
                self.out_of_budget.insert(*thread, cause.clone());
            }
            EventKind::StatusChanged { thread, status, .. } if self.tree.contains(thread) => {
                self.set_status(*thread, *status);
            }
            _ => {}
        }
        None
    }

    fn set_status(&mut self, thread: ThreadId, status: Status) {
        if status != Status::Parked {
            self.out_of_budget.remove(&thread);
        }
        if matches!(
            status,
            Status::Starting | Status::Working | Status::Checking | Status::Stopping
        ) {
            self.at_work.insert(thread);
        } else {
            self.at_work.remove(&thread);
        }
    }
}
