//! Covering: a running turn reads items through a tool, so that they need no wake.
//!
//! A cover is provisional until the turn completes, and is undone if its caller has gone.

use crate::{
    domain::{Covered, DropReason, EventKind, ItemState, Result, TurnId},
    machine::{
        Cx,
        message::{
            BATCH, CallId, Caller, Replied,
            act::{self, MailFilter, MailPage, WaitEnd, WaitResult},
            to_thread::Cover,
        },
        record::Unseen,
        roles::Wait,
        thread::{Entry, Thread, inbox},
    },
};

impl Thread {
    pub(super) fn wait(
        &mut self,
        call: act::Wait,
        caller: &Caller<WaitResult>,
        cx: &Cx<'_>,
    ) -> Result<Replied<WaitResult>> {
        let wait = Wait::new(call, caller.clone(), cx.now);
        wait.check_not_mutual(self.awaited_children(), &self.inbox)?;
        self.waits.add(wait);
        Ok(Replied::Later)
    }

    pub(in crate::machine::thread) fn advance_waits(&mut self, cx: &mut Cx<'_>) {
        for wait in self.waits.take_all() {
            match self.try_to_end(&wait, cx) {
                Ok(Replied::Later) => self.waits.add(wait),
                answer => wait.caller.reply_or_defer(answer, cx),
            }
        }
    }

    fn try_to_end(&mut self, wait: &Wait, cx: &mut Cx<'_>) -> Result<Replied<WaitResult>> {
        if self.profile.external {
            return self.try_to_end_external(wait, cx);
        }
        let turn = self.turns.active()?;
        let Some(end) = self.waits.end_of(wait, self.awaited_children(), &self.inbox, cx.now)?
        else {
            return Ok(Replied::Later);
        };
        self.lead.mark_seen();
        let waited_for_team = || self.lead.members_at_work().iter().any(|id| wait.is_for(*id));
        if end == WaitEnd::TimedOut && waited_for_team() {
            // To wait longer the agent ends its turn. So the team's rest must wake it.
            self.lead.on_unseen(Unseen::Progress);
        }
        let (outcomes, end) = self.waits.take_outcomes(wait, end, &mut self.inbox);
        self.cover(outcomes.clone(), turn, wait.caller.id, cx);
        Ok(Replied::Now(WaitResult { outcomes, end, left: self.loose_ends.left_by_others() }))
    }

    pub(super) fn take_mail(
        &mut self,
        filter: &MailFilter,
        call: CallId,
        cx: &mut Cx<'_>,
    ) -> Result<MailPage> {
        let turn = self.turns.active()?;
        let matching =
            self.inbox.pending_after(filter.after).filter(|entry| filter.matches(&entry.item));
        let mut found = inbox::seqs(matching.take(BATCH + 1));
        let next = (found.len() > BATCH).then(|| self.id().item(found[BATCH - 1]));
        found.truncate(BATCH);
        let items = self.inbox.remove_all(found);
        self.cover(items.clone(), turn, call, cx);
        Ok(MailPage { items, next })
    }

    /// Covers items that were removed from the inbox, as the result of a call.
    pub(super) fn cover(
        &mut self,
        entries: Vec<Entry>,
        turn: TurnId,
        call: CallId,
        cx: &mut Cx<'_>,
    ) {
        if entries.is_empty() {
            return;
        }
        self.covers.add_call(call, inbox::seqs(entries.iter()));
        let items = entries.iter().map(|entry| entry.item.id).collect();
        cx.emit(EventKind::ItemsRead { turn, items });
        self.give_to_turn(entries, turn, cx);
    }

    /// Hands items that were removed from the inbox to a turn that is already running.
    pub(super) fn give_to_turn(&mut self, entries: Vec<Entry>, turn: TurnId, cx: &mut Cx<'_>) {
        if let Some(member) = &mut self.member {
            member.take_on(&entries);
        }
        self.inbox.cover(entries, turn, cx);
    }

    pub(super) fn cover_for_host(&mut self, cover: Cover, cx: &mut Cx<'_>) -> Result<()> {
        let Cover { item, turn, completed } = cover;
        let Some(entry) = self.inbox.get(item.seq) else { return Ok(()) };
        if completed {
            if let Some(outcome) = entry.item.outcome.clone() {
                self.covers.add_outcome(Covered { item, outcome, covered_by: turn });
            }
            let entries = self.inbox.remove_all(vec![item.seq]);
            inbox::settle(entries, |_| ItemState::Covered { turn }, cx);
        } else {
            self.turns.check_active(turn)?;
            cx.emit(EventKind::ItemsRead { turn, items: vec![item] });
            let entries = self.inbox.remove_all(vec![item.seq]);
            self.inbox.cover(entries, turn, cx);
        }
        Ok(())
    }

    /// Takes items back from the running turn, which has not used them.
    pub(super) fn uncover(&mut self, seqs: Vec<u64>, maybe_seen: bool, cx: &mut Cx<'_>) {
        let entries = seqs.into_iter().filter_map(|seq| self.inbox.untake(seq));
        let (staying, leaving): (Vec<_>, Vec<_>) = entries.partition(|entry| entry.must_not_return);
        let (retired, unread): (Vec<_>, _) =
            leaving.into_iter().partition(|entry| self.is_retired(entry.item.team));
        if let Some(turn) = self.turns.running() {
            self.inbox.cover(staying, turn, cx);
        }
        self.drop_items(retired, DropReason::TeamArchived, cx);
        for entry in unread {
            self.inbox.put_back(entry, |record| record.item.redelivered |= maybe_seen, cx);
        }
        self.wake_deferred(cx);
    }
}
