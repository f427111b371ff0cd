//! The tree's budget. The root holds it, and grants each turn once that turn has a slot: late
//! enough to know what has been spent, and before any provider is called. When reported usage
//! reaches it, word goes down the tree and stops the turns that are running.

use std::time::Duration;

use super::{Signal, Thread, start::Launch};
use crate::{
    domain::{Budget, Error, EventKind, Result, ThreadId, Usage},
    machine::{Answer, Cx, Effect, Policy},
};

/// How long a running turn has to end by itself. Agents report usage just before their reply.
const GRACE: Duration = Duration::from_secs(1);

// The root's side.
impl Thread {
    pub(super) fn exhausted(&self, policy: &Policy) -> Option<String> {
        self.record
            .budget
            .unwrap_or(policy.budget)
            .reached(&self.record.spent)
            .map(|b| b.to_string())
    }

    fn is_over_budget(&self, policy: &Policy) -> bool {
        self.record.budget.unwrap_or(policy.budget).reached_by(&self.record.spent.usage).is_some()
    }

    pub(super) fn on_used(&mut self, usage: Usage, cx: &mut Cx<'_>) {
        let was_over = self.is_over_budget(cx.policy);
        self.record.edit().spent.usage += usage;
        if !was_over && self.is_over_budget(cx.policy) {
            self.on_over_budget(true, cx);
        }
    }

    pub(super) fn set_budget(&mut self, budget: Budget, cx: &mut Cx<'_>) -> Result<Answer> {
        budget.validate()?;
        if self.profile.root != self.id() {
            let root = self.profile.root;
            return Err(Error::InvalidArgument(format!(
                "a budget is for a whole tree; set it on the root, {root}"
            )));
        }
        let was_over = self.is_over_budget(cx.policy);
        let answer = self.change_settings(|record| record.budget = Some(budget), cx);
        if self.is_over_budget(cx.policy) != was_over {
            self.on_over_budget(!was_over, cx);
        }
        answer
    }

    pub(super) fn on_turn_wanted(&mut self, thread: ThreadId, ticket: u64, cx: &mut Cx<'_>) {
        let signal = match self.exhausted(cx.policy) {
            None => {
                self.record.edit().spent.turns += 1;
                Signal::TurnGranted { ticket }
            }
            Some(bound) => Signal::TurnRefused { ticket, bound },
        };
        self.tell(thread, signal, cx);
    }
}

// The side of the thread that wants a turn, which may be the root itself.
impl Thread {
    pub(super) fn tell(&mut self, thread: ThreadId, signal: Signal, cx: &mut Cx<'_>) {
        if thread == self.id() {
            self.on_signal(signal, None, cx)
        } else {
            cx.signal(thread, signal)
        }
    }

    /// A turn that is stopped or held back here asks to run again, and parks when it is refused.
    pub(super) fn on_over_budget(&mut self, over: bool, cx: &mut Cx<'_>) {
        for child in self.children() {
            cx.signal(child, Signal::OverBudget(over));
        }
        self.in_turn.budget_deadline = over.then(|| cx.now + GRACE);
        if over && matches!(self.launch, Launch::Opening { granted: true, .. }) {
            cx.effect(Effect::Release);
            self.abandon_launch(cx);
        }
    }

    pub(super) fn on_seated(&mut self, ticket: u64, cx: &mut Cx<'_>) {
        if self.launch.is_opening(ticket) {
            self.tell(self.profile.root, Signal::TurnWanted { thread: self.id(), ticket }, cx);
        }
    }

    pub(super) fn on_turn_granted(&mut self, ticket: u64, cx: &mut Cx<'_>) {
        if self.launch.is_opening(ticket) {
            self.launch = Launch::Opening { ticket, granted: true };
            cx.effect(Effect::Proceed);
        } else {
            self.tell(self.profile.root, Signal::TurnUnused, cx);
        }
    }

    /// Its requests stay open: the host may raise the budget.
    pub(super) fn on_turn_refused(&mut self, ticket: u64, bound: String, cx: &mut Cx<'_>) {
        if self.launch.is_opening(ticket) {
            let cause = Error::BudgetExhausted(bound.clone()).to_string();
            self.tell_parent_of_budget(Some(bound.clone()), cx);
            cx.emit(EventKind::BudgetExhausted {
                root: self.profile.root,
                thread: self.id(),
                cause: cause.clone(),
                bound: bound.parse().ok(),
            });
            let record = self.record.edit();
            (record.parked, record.out_of_budget) = (Some(cause), true);
        }
    }

    pub(super) fn unpark(&mut self, cx: &mut Cx<'_>) {
        if self.record.parked.is_some() {
            let record = self.record.edit();
            (record.parked, record.out_of_budget) = (None, false);
            self.tell_parent_of_budget(None, cx);
        }
    }

    /// No item, because no turn could start for it. It ends a wait that could not otherwise end.
    fn tell_parent_of_budget(&self, bound: Option<String>, cx: &mut Cx<'_>) {
        if let Some(parent) = self.profile.parent {
            cx.signal(parent, Signal::ChildStarved { child: self.id(), bound });
        }
    }

    /// Ends an opening that has not become a turn.
    pub(super) fn abandon_launch(&mut self, cx: &mut Cx<'_>) {
        if let Launch::Opening { granted: true, .. } =
            std::mem::replace(&mut self.launch, Launch::None)
        {
            self.tell(self.profile.root, Signal::TurnUnused, cx);
        }
    }
}
