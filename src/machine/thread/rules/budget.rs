//! The tree's budget, between the [root](crate::machine::roles::Root) that keeps it and the threads
//! that want turns. When reported usage reaches it, word goes down the tree and stops the turns
//! that are running.

use crate::{
    domain::{Budget, BudgetBound, Error, EventKind, ParkReason, Result, ThreadId},
    machine::{
        Cx,
        message::{StoredBound, ThreadSignal, attempt::Effect},
        record::CancelReason,
        roles::{Root, child},
        thread::{Thread, launch::Launch},
    },
};

impl Thread {
    pub(super) fn as_root(&mut self) -> &mut Root {
        self.root.as_mut().expect("only a root is sent a root's letters")
    }

    pub(super) fn set_budget(&mut self, budget: Budget, cx: &mut Cx<'_>) -> Result<()> {
        budget.validate()?;
        if self.root.is_none() {
            return Err(Error::InvalidArgument(format!(
                "a budget is for a whole tree; set it on the root, {}",
                self.profile.root
            )));
        }
        cx.emit(EventKind::SettingsChanged { thread: self.id() });
        self.change_root(|root| root.set_budget(budget), cx);
        Ok(())
    }

    /// Tells the tree if a change takes it over its budget, or back under it.
    pub(super) fn change_root(&mut self, change: impl FnOnce(&mut Root), cx: &mut Cx<'_>) {
        let root = self.as_root();
        let was_over = root.is_over_budget(cx.policy);
        change(root);
        let is_over = root.is_over_budget(cx.policy);
        if is_over != was_over {
            self.on_over_budget(is_over, cx);
        }
    }

    /// A turn that is stopped or held back here asks to run again, and parks when it is refused.
    pub(super) fn on_over_budget(&mut self, is_over: bool, cx: &mut Cx<'_>) {
        self.parent.signal_children(&ThreadSignal::OverBudget(is_over), cx);
        self.turns.on_over_budget(is_over, cx.now);
        if is_over && self.launch.is_granted() {
            self.release_launch(cx);
        }
    }

    /// Stops the turn at once if it is over a budget: its grace is only for a reply.
    pub(super) fn check_budget(&mut self, cx: &mut Cx<'_>) -> Result<()> {
        if self.turns.budget_deadline().is_none() && !cx.is_tenant_over_budget(&self.profile) {
            return Ok(());
        }
        self.turns.cancel(CancelReason::Budget, cx);
        Err(Error::TurnOver)
    }

    pub(super) fn on_turn_wanted(&mut self, thread: ThreadId, ticket: u64, cx: &mut Cx<'_>) {
        let signal = match self.as_root().grant_turn(cx.policy) {
            Ok(()) => ThreadSignal::TurnGranted { ticket },
            Err(bound) => {
                self.note_refusal_if_external(thread, bound, cx);
                ThreadSignal::TurnRefused { ticket, bound: StoredBound(bound) }
            }
        };
        self.signal(thread, signal, cx);
    }

    pub(super) fn on_turn_granted(&mut self, ticket: u64, cx: &mut Cx<'_>) {
        if self.launch.has_ticket(ticket) {
            self.launch = Launch::Opening { ticket };
            cx.effect(Effect::OpenSession);
        } else {
            self.signal(self.profile.root, ThreadSignal::TurnUnused, cx);
        }
    }

    /// The thread parks, but its requests stay open: the host may raise the budget.
    pub(super) fn on_turn_refused(&mut self, ticket: u64, bound: BudgetBound, cx: &mut Cx<'_>) {
        if !self.launch.has_ticket(ticket) {
            return;
        }
        // Not left to `advance_launch`, since a prompt that recurs may unpark the thread before that.
        self.release_launch(cx);
        let cause = Error::BudgetExhausted(bound.to_string()).to_string();
        self.tell_parent_of_budget(Some(bound), cx);
        cx.emit(EventKind::BudgetExhausted {
            root: self.profile.root,
            thread: self.id(),
            cause: cause.clone(),
            bound: Some(bound),
        });
        self.holds.park(ParkReason::Budget, cause);
    }

    pub(super) fn unpark(&mut self, cx: &mut Cx<'_>) {
        if let Some(member) = &mut self.member
            && self.holds.is_parked_by_failures()
        {
            member.on_revived();
        }
        if self.holds.is_parked() {
            self.holds.unpark();
            self.tell_parent_of_budget(None, cx);
        }
    }

    /// The parent gets no item for this, since it could start no turn either. It needs to know so
    /// that it can end a `thread_wait` that nothing else would end.
    fn tell_parent_of_budget(&self, bound: Option<BudgetBound>, cx: &mut Cx<'_>) {
        let signal =
            ThreadSignal::ChildOutOfBudget { child: self.id(), bound: bound.map(StoredBound) };
        child::tell_parent(&self.profile, signal, cx);
    }
}
