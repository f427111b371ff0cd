//! The host's pause, suspend, resume and interrupt.

use super::{Control, Signal, Thread};
use crate::{
    domain::{DropReason, ItemKind, OutcomeStatus, Scope},
    machine::{
        Cx,
        record::{ItemRecord, Leading, Unseen, Wake, Why},
        team,
    },
};

pub(super) const INTERRUPTED: &str = "the host interrupted the work";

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
            for child in self.children() {
                cx.signal(child, Signal::Control(control));
            }
        }
        match control {
            Control::Pause => self.hold(scope, Why::Interrupt, cx),
            Control::Suspend => self.hold(scope, Why::Suspend, cx),
            Control::Resume => self.resume(scope, cx),
            Control::Interrupt => self.interrupt(scope, from_parent, cx),
        }
    }

    fn hold(&mut self, scope: Scope, why: Why, cx: &mut Cx<'_>) {
        let paused = &mut self.record.edit().paused;
        *paused = (*paused).max(Some(scope));
        self.cancel_turn(why, cx);
    }

    fn resume(&mut self, scope: Scope, cx: &mut Cx<'_>) {
        self.record.edit().paused = None;
        self.unpark(cx);
        if let (Scope::Tree, Some((team, Leading::Active | Leading::Closing))) =
            (scope, &self.record.led)
        {
            cx.signal_team(team.id, team::Signal::Resume);
        }
    }

    fn interrupt(&mut self, scope: Scope, from_parent: bool, cx: &mut Cx<'_>) {
        if from_parent {
            // Whoever it has asked is being interrupted too.
            self.record.edit().work.questions.clear();
        }
        if scope == Scope::Tree {
            self.silence(from_parent, cx);
        }
        let why = if from_parent { Why::TreeInterrupt } else { Why::Interrupt };
        if self.record.turn.is_some() {
            return self.cancel_turn(why, cx);
        }

        // Work that waits for others or for a retry is interrupted as a running turn would be.
        // Requests whose session keeps failing to open wait for a retry too.
        let untried = self.record.retry.map(|_| DropReason::Withdrawn);
        let turn = self.withdraw_requests(untried, INTERRUPTED, cx);
        self.make_quiet(|record| record.tried_by.is_some(), cx);
        self.end_unfinished(turn, OutcomeStatus::Interrupted, INTERRUPTED, Some(why), cx);
    }

    /// Leaves nothing but the host's own prompts that could start a turn in an interrupted tree.
    fn silence(&mut self, from_parent: bool, cx: &mut Cx<'_>) {
        let is_asked =
            |record: &ItemRecord| record.item.kind == ItemKind::Request || record.item.asks;
        let asked = self.inbox.remove_where(|record| is_asked(record) && record.tried_by.is_none());
        let occasion = self.occasion_of_failure(from_parent.then_some(Why::TreeInterrupt));
        self.drop_items_on(occasion, asked, DropReason::Withdrawn, cx);
        let is_news = |record: &ItemRecord| !record.item.kind.is_request() && !record.item.asks;
        self.make_quiet(is_news, cx);

        self.looked_at_team();
        if !self.record.team.at_work.is_empty() {
            self.on_unseen(Unseen::Interrupt);
        }
    }

    fn make_quiet(&mut self, matches: impl Fn(&ItemRecord) -> bool, cx: &mut Cx<'_>) {
        for entry in self.inbox.remove_where(|record| record.wake != Wake::Never && matches(record))
        {
            self.inbox.put_back(entry, |record| record.wake = Wake::Never, cx);
        }
    }
}
