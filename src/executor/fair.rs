//! Whose turn it is for a slot: among the tenants, then among the trees of one, then by arrival.
//!
//! At both levels, whoever has the fewest slots goes first. Among equals it is whoever has gone
//! longest without getting or returning one. So a backlog delays only its owner, and a slot never
//! stays free while somebody may use it.

use std::{
    collections::{BTreeMap, HashMap},
    hash::Hash,
};

use crate::{domain::ThreadId, machine::message::attempt::Share};

/// Those who wait, each as a `T`, and the count of the slots that are taken.
#[derive(Debug)]
pub(super) struct FairQueue<T> {
    tenants: Level<Option<String>, Tenant<T>>,
    last_ticket: u64,
}

#[derive(Debug)]
struct Tenant<T> {
    most: Option<usize>,
    trees: Level<ThreadId, Tree<T>>,
}

/// By ticket.
type Tree<T> = BTreeMap<u64, T>;

impl<T> FairQueue<T> {
    pub fn new() -> Self {
        Self { tenants: Level::default(), last_ticket: 0 }
    }

    /// Returns the ticket by which it can leave.
    pub fn join(&mut self, share: &Share, waiter: T) -> u64 {
        self.last_ticket += 1;
        let ticket = self.last_ticket;
        self.tenants.change(&share.tenant, 0, |tenant| {
            tenant.most = share.most;
            tenant.trees.change(&share.tree, 0, |tree| tree.insert(ticket, waiter));
        });
        ticket
    }

    /// Returns false if it has been given a slot meanwhile.
    pub fn leave(&mut self, share: &Share, ticket: u64) -> bool {
        self.change(share, 0, |tree| tree.remove(&ticket).is_some())
    }

    /// Removes whoever is next, and counts a slot as theirs.
    pub fn pop(&mut self) -> Option<T> {
        let name = self.tenants.next()?;
        self.tenants.change(&name, 1, |tenant| {
            let tree = tenant.trees.next()?;
            tenant.trees.change(&tree, 1, |tree| tree.pop_first()).map(|(_, waiter)| waiter)
        })
    }

    /// Counts a slot as taken, without waiting, or with -1 as given back.
    pub fn count(&mut self, share: &Share, slots: isize) {
        self.change(share, slots, |_| {});
    }

    pub fn set_most(&mut self, tenant: &str, most: Option<usize>) {
        self.tenants.change(&Some(tenant.to_owned()), 0, |tenant| tenant.most = most);
    }

    fn change<R>(
        &mut self,
        share: &Share,
        slots: isize,
        edit: impl FnOnce(&mut Tree<T>) -> R,
    ) -> R {
        self.tenants
            .change(&share.tenant, slots, |tenant| tenant.trees.change(&share.tree, slots, edit))
    }
}

trait Waiting: Default {
    fn is_empty(&self) -> bool;

    fn wants_slot(&self, _taken: usize) -> bool {
        !self.is_empty()
    }
}

impl<T> Waiting for Tree<T> {
    fn is_empty(&self) -> bool {
        BTreeMap::is_empty(self)
    }
}

impl<T> Waiting for Tenant<T> {
    fn is_empty(&self) -> bool {
        self.trees.order.is_empty()
    }

    fn wants_slot(&self, taken: usize) -> bool {
        !self.is_empty() && self.most.is_none_or(|most| taken < most)
    }
}

/// The tenants, or the trees of one. It forgets those that neither wait nor have a slot.
#[derive(Debug)]
struct Level<K, W> {
    all: HashMap<K, (Rank, W)>,
    /// Those that want a slot.
    order: BTreeMap<Rank, K>,
    last_change: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    taken: usize,
    /// When it came, or last got or returned a slot.
    since: u64,
}

impl<K: Clone + Eq + Hash, W: Waiting> Level<K, W> {
    fn next(&self) -> Option<K> {
        self.order.values().next().cloned()
    }

    fn change<R>(&mut self, key: &K, slots: isize, edit: impl FnOnce(&mut W) -> R) -> R {
        self.last_change += 1;
        let newcomer = || (Rank { taken: 0, since: self.last_change }, W::default());
        let (mut rank, mut waiting) = self.all.remove(key).unwrap_or_else(newcomer);
        self.order.remove(&rank);
        if slots != 0 {
            let taken =
                rank.taken.checked_add_signed(slots).expect("only a taken slot is returned");
            rank = Rank { taken, since: self.last_change };
        }
        let result = edit(&mut waiting);
        if waiting.wants_slot(rank.taken) {
            self.order.insert(rank, key.clone());
        }
        if rank.taken > 0 || !waiting.is_empty() {
            self.all.insert(key.clone(), (rank, waiting));
        }
        result
    }
}

// By hand, because deriving these would ask the same of their parameters.
impl<K, W> Default for Level<K, W> {
    fn default() -> Self {
        Self { all: HashMap::new(), order: BTreeMap::new(), last_change: 0 }
    }
}

impl<T> Default for Tenant<T> {
    fn default() -> Self {
        Self { most: None, trees: Level::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(tenant: &str, tree: u64) -> Share {
        Share { tenant: Some(tenant.into()), most: None, tree: ThreadId(tree) }
    }

    fn queue_of(shares: &[Share]) -> FairQueue<Share> {
        let mut queue = FairQueue::new();
        for share in shares {
            queue.join(share, share.clone());
        }
        queue
    }

    fn backlog() -> FairQueue<Share> {
        let [one, two, other] = [share("big", 1), share("big", 2), share("small", 3)];
        queue_of(&[one.clone(), one.clone(), one, two, other.clone(), other])
    }

    #[test]
    fn slots_go_evenly_to_tenants_and_then_to_their_trees() {
        let mut queue = backlog();
        let trees: Vec<_> = std::iter::from_fn(|| queue.pop()).map(|share| share.tree.0).collect();
        assert_eq!(trees, [1, 3, 2, 3, 1, 1]);
    }

    #[test]
    fn a_single_slot_goes_round_and_nothing_is_remembered_afterwards() {
        let (mut queue, mut trees) = (backlog(), Vec::new());
        while let Some(share) = queue.pop() {
            queue.count(&share, -1);
            trees.push(share.tree.0);
        }
        assert_eq!(trees, [1, 3, 2, 3, 1, 1]);
        assert!(queue.tenants.all.is_empty());
    }

    #[test]
    fn a_tenant_at_its_bound_waits_until_that_is_raised_or_it_returns_a_slot() {
        let bounded = Share { most: Some(1), ..share("trial", 1) };
        let mut queue = queue_of(&[bounded.clone(), bounded.clone(), bounded.clone()]);
        assert!(queue.pop().is_some() && queue.pop().is_none());
        queue.count(&bounded, -1);
        assert!(queue.pop().is_some() && queue.pop().is_none());
        queue.set_most("trial", None);
        assert!(queue.pop().is_some());
    }
}
