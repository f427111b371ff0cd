//! The root of a tree keeps the two bounds on the whole tree: its size and its budget.
//!
//! It grants each turn once that turn has a slot: late enough to know what has been spent, and
//! before any provider is called.

use super::count_down;
use crate::{
    domain::{Budget, BudgetBound, Error, Limit, Result, Usage},
    machine::{Policy, record::RootRecord, tracked::Tracked},
};

#[derive(Debug)]
pub(crate) struct Root {
    record: Tracked<RootRecord>,
    /// Room that is reserved for members whose teams have yet to accept them. It is not stored.
    reserved: usize,
}

impl Root {
    pub fn load(record: RootRecord) -> Self {
        Self { record: Tracked::new(record), reserved: 0 }
    }

    pub fn record(&self) -> RootRecord {
        self.record.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// Whether the tree may have one more thread.
    pub fn check_room(&self, policy: &Policy) -> Result<()> {
        if let Some(bound) = self.budget(policy).reached(&self.record.spent) {
            return Err(Error::BudgetExhausted(bound.to_string()));
        }
        let threads = 1 + self.record.descendants + self.reserved;
        policy.limits.check(Limit::TreeThreads, threads + 1)
    }

    pub fn add_descendant(&mut self) {
        self.record.edit().descendants += 1;
    }

    pub fn remove_descendant(&mut self) {
        count_down(&mut self.record.edit().descendants, 1);
    }

    /// Keeps room for a member until its team has accepted or refused it.
    pub fn reserve(&mut self) {
        self.reserved += 1;
    }

    pub fn end_reservation(&mut self) {
        // There is none left to end if the root's actor has restarted since it was made.
        self.reserved = self.reserved.saturating_sub(1);
    }

    /// Counts a turn, unless the budget has no room for it.
    pub fn grant_turn(&mut self, policy: &Policy) -> Result<(), BudgetBound> {
        if let Some(bound) = self.budget(policy).reached(&self.record.spent) {
            return Err(bound);
        }
        self.record.edit().spent.turns += 1;
        Ok(())
    }

    /// Takes back a turn that was granted and did not start.
    pub fn refund_turn(&mut self) {
        let turns = &mut self.record.edit().spent.turns;
        *turns = turns.checked_sub(1).expect("only a turn that was granted is refunded");
    }

    pub fn add_usage(&mut self, usage: Usage) {
        self.record.edit().spent.usage += usage;
    }

    pub fn set_budget(&mut self, budget: Budget) {
        self.record.edit().budget = Some(budget);
    }

    /// Whether the tokens or the cost have run out, which stops even the turns that are running.
    pub fn is_over_budget(&self, policy: &Policy) -> bool {
        self.budget(policy).reached_by(&self.record.spent.usage).is_some()
    }

    fn budget(&self, policy: &Policy) -> Budget {
        self.record.budget.unwrap_or(policy.budget)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Limits;

    fn root_with(budget: Budget) -> Root {
        Root::load(RootRecord { budget: Some(budget), ..RootRecord::default() })
    }

    #[test]
    fn turns_are_granted_until_the_budget_is_spent_and_an_unused_one_is_refunded() {
        let (mut root, policy) = (root_with(Budget::unlimited().turns(2)), Policy::default());
        assert_eq!([root.grant_turn(&policy), root.grant_turn(&policy)], [Ok(()), Ok(())]);
        assert_eq!(root.grant_turn(&policy), Err(BudgetBound::Turns(2)));
        assert_eq!(root.check_room(&policy), Err(Error::BudgetExhausted("2 turns".into())));

        root.refund_turn();
        assert_eq!(root.grant_turn(&policy), Ok(()));
    }

    #[test]
    fn only_tokens_and_cost_stop_running_turns() {
        let policy = Policy::default();
        let mut root = root_with(Budget::unlimited().turns(1).tokens(10));
        root.grant_turn(&policy).unwrap();
        root.add_usage(Usage::new(5, 4, 0.0));
        assert!(!root.is_over_budget(&policy));
        root.add_usage(Usage::new(0, 1, 0.0));
        assert!(root.is_over_budget(&policy));
        root.set_budget(Budget::unlimited().tokens(11));
        assert!(!root.is_over_budget(&policy));
    }

    #[test]
    fn a_tree_without_a_budget_of_its_own_has_the_runtimes() {
        let policy = Policy { budget: Budget::unlimited().turns(0), ..Policy::default() };
        let mut root = Root::load(RootRecord::default());
        assert_eq!(root.grant_turn(&policy), Err(BudgetBound::Turns(0)));
    }

    #[test]
    fn a_reservation_takes_room_until_it_ends() {
        let limits = Limits::default().with(Limit::TreeThreads, 3);
        let policy = Policy { limits, ..Policy::default() };
        let mut root = Root::load(RootRecord::default());
        root.add_descendant();
        root.reserve();
        assert!(matches!(root.check_room(&policy), Err(Error::LimitExceeded { max: 3, .. })));

        root.end_reservation();
        assert_eq!(root.check_room(&policy), Ok(()));
    }

    #[test]
    #[should_panic = "only a turn that was granted is refunded"]
    fn a_miscount_is_not_smoothed_over() {
        Root::load(RootRecord::default()).refund_turn();
    }
}
