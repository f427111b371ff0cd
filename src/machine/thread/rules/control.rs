//! The host's pause, suspend, resume and interrupt.

use crate::{
    domain::{DropReason, ItemId, ItemKind, OutcomeStatus, Scope},
    machine::{
        Cx,
        message::{Control, TeamSignal, ThreadSignal},
        record::{CancelReason, ItemRecord, Wake},
        thread::{Thread, turns::INTERRUPTED},
    },
};

impl Thread {
    /// `from_parent` is whether the order has come down the tree, and not from the host itself.
    pub(super) fn control(
        &mut self,
        control: Control,
        scope: Scope,
        from_parent: bool,
        cx: &mut Cx<'_>,
    ) {
        if scope == Scope::Tree {
            self.parent.signal_children(&ThreadSignal::Control(control), cx);
        }
        match control {
            Control::Pause => {
                self.holds.pause(scope);
                self.turns.cancel(CancelReason::Interrupt, cx);
            }
            Control::Suspend => {
                self.holds.pause(scope);
                self.turns.cancel(CancelReason::Suspend, cx);
            }
            Control::Resume => self.resume(scope, cx),
            Control::Interrupt => self.interrupt(scope, from_parent, cx),
        }
    }

    pub(super) fn withdraw_request(&mut self, request: ItemId, cx: &mut Cx<'_>) -> bool {
        let is_untried = self.inbox.get(request.seq).is_some_and(|entry| entry.tried_by.is_none());
        if is_untried {
            let entries = self.inbox.remove_all(vec![request.seq]);
            self.drop_items(entries, DropReason::Withdrawn, cx);
        }
        is_untried
    }

    fn resume(&mut self, scope: Scope, cx: &mut Cx<'_>) {
        self.holds.lift_pause();
        self.unpark(cx);
        if let (Scope::Tree, Some(team)) = (scope, self.lead.live_team()) {
            cx.signal_team(team, TeamSignal::Resume);
        }
    }

    fn interrupt(&mut self, scope: Scope, from_parent: bool, cx: &mut Cx<'_>) {
        let reason =
            if from_parent { CancelReason::TreeInterrupt } else { CancelReason::Interrupt };
        if from_parent {
            // Whoever it has asked is being interrupted too.
            self.questions.clear();
        }
        if scope == Scope::Tree {
            self.remove_reasons_to_wake(reason, cx);
        }
        if self.turns.is_running() {
            self.turns.cancel(reason, cx);
            return;
        }

        // Work that waits for others or for a retry is interrupted as a running turn would be.
        // If it is the session that keeps failing, the retry is for requests that no turn has had.
        let drop_untried = self.retries.scheduled().is_some().then_some(DropReason::Withdrawn);
        let turn = self.withdraw_requests(drop_untried, INTERRUPTED, cx);
        self.make_quiet(|record| record.tried_by.is_some(), cx);
        self.end_unfinished(turn, OutcomeStatus::Interrupted, INTERRUPTED, Some(reason), cx);
    }

    /// Leaves nothing but the host's own prompts that could start a turn in an interrupted tree.
    fn remove_reasons_to_wake(&mut self, reason: CancelReason, cx: &mut Cx<'_>) {
        let asked_by_agents = self.inbox.remove_where(|record| {
            (record.item.kind == ItemKind::Request || record.item.asks) && record.tried_by.is_none()
        });
        self.drop_items_after(Some(reason), asked_by_agents, DropReason::Withdrawn, cx);
        self.make_quiet(|record| !record.item.kind.is_request() && !record.item.asks, cx);
        self.lead.on_tree_interrupted();
    }

    fn make_quiet(&mut self, matches: impl Fn(&ItemRecord) -> bool, cx: &mut Cx<'_>) {
        let entries =
            self.inbox.remove_where(|record| record.wake != Wake::Never && matches(record));
        for entry in entries {
            self.inbox.put_back(entry, |record| record.wake = Wake::Never, cx);
        }
    }
}
