//! An external thread: a root whose agent runs elsewhere, and cannot be woken.
//!
//! It never starts a turn by itself. Its host begins one for each tool call of the agent's, with no
//! items, slot or grant. As that turn ends it covers what is pending, which goes out with the
//! tool's result. Its waits need no turn and cover nothing, so they hold up no other call.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    domain::{BudgetBound, Envelope, Error, EventKind, Result, Text, ThreadId, TurnId},
    machine::{
        Cx,
        message::{
            BATCH, CallId, Draft, Replied,
            act::WaitResult,
            to_thread::{EndCall, Handed},
        },
        record::{CancelReason, Topic, TurnStart, Unseen, Write},
        roles::Wait,
        thread::{Thread, inbox, turns::End},
    },
};

impl Thread {
    pub(super) fn begin_call(&mut self, cx: &mut Cx<'_>) -> Result<TurnId> {
        self.life.check_takes_work()?;
        if cx.holds_turns {
            return Err(Error::Closed);
        }
        if !self.profile.external || self.turns.is_running() {
            let cause = format!("{} is not external, or is in another call", self.id());
            return Err(Error::InvalidArgument(cause));
        }
        let turn = self.turns.start(Vec::new(), cx.now);
        self.turns.on_began();
        let left = self.loose_ends.left_by_others();
        let envelope = Envelope::new(turn, 1, Vec::new(), self.covers.take_outcomes(), left);
        let initiator = envelope.initiator;
        cx.emit(EventKind::TurnStarted { turn, attempt: 1, initiator, items: Vec::new() });
        let start = TurnStart { envelope, model: None, mode: None, at: cx.now };
        cx.write(Write::TurnStart(Arc::new(start)));
        Ok(turn)
    }

    pub(super) fn end_call(
        &mut self,
        end: EndCall,
        call: CallId,
        cx: &mut Cx<'_>,
    ) -> Result<Handed> {
        let EndCall { turn, is_given_up, is_wait } = end;
        if self.turns.running() != Some(turn) {
            return Err(Error::TurnOver);
        }
        if is_given_up {
            self.turns.cancel(CancelReason::Interrupt, cx);
        }
        let is_cancelled = self.turns.active().is_err();
        let handed = if is_cancelled {
            Err(Error::TurnOver)
        } else {
            Ok(self.hand_over_news(turn, call, is_wait, cx))
        };
        self.end_turn(End::Returned { result: Ok(Text::default()), saw_cancel: is_cancelled }, cx);
        handed
    }

    fn hand_over_news(
        &mut self,
        turn: TurnId,
        call: CallId,
        is_wait: bool,
        cx: &mut Cx<'_>,
    ) -> Handed {
        let has_read = self.inbox.taken().next().is_some();
        let seqs = inbox::seqs(self.inbox.pending_after(0).take(BATCH));
        let items = self.inbox.remove_all(seqs);
        self.cover(items.clone(), turn, call, cx);
        let team_rests = self.lead.leads_team_at_rest();
        // Only these results say what is left.
        if is_wait || !items.is_empty() {
            self.lead.mark_seen();
        }
        let left = self.loose_ends.left_by_others();
        Handed { items, has_more: self.inbox.len() > 0, has_read, team_rests, left }
    }

    pub(super) fn try_to_end_external(
        &self,
        wait: &Wait,
        cx: &Cx<'_>,
    ) -> Result<Replied<WaitResult>> {
        Ok(match self.waits.end_of(wait, self.awaited_children(), &self.inbox, cx.now)? {
            Some(end) => Replied::Now(WaitResult { outcomes: Vec::new(), end, left: Vec::new() }),
            None => Replied::Later,
        })
    }

    /// A rest is always news to it, since that costs no turn.
    pub(super) fn note_rest_if_external(&mut self, at_work: &BTreeSet<ThreadId>) {
        if self.profile.external && at_work.is_empty() && !self.lead.nobody_is_at_work() {
            self.lead.on_unseen(Unseen::Progress);
        }
    }

    /// No budget holds its own agent, which would otherwise go on waiting for the others.
    pub(super) fn note_refusal_if_external(
        &mut self,
        thread: ThreadId,
        bound: BudgetBound,
        cx: &mut Cx<'_>,
    ) {
        if self.profile.external {
            let cause = Error::BudgetExhausted(bound.to_string());
            let text = format!("{thread} is parked with its work unfinished: {cause}");
            self.deliver(Draft::notice(text), cx);
        }
    }

    /// It is the host that tells it of approvals: of those of the whole tree, and only if it has no
    /// way to ask a person.
    pub(super) fn leaves_to_host(&self, draft: &Draft) -> bool {
        self.profile.external && matches!(draft.topic, Some(Topic::Approval(_)))
    }
}
