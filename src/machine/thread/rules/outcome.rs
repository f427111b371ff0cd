//! Where requests end. Every one ends in [`Thread::end_requests`], by one of these ways:
//!
//! | Way | When |
//! | --- | --- |
//! | [`Thread::end_with_last_reply`] | The work is over, as `work.rs` decides |
//! | [`Thread::report_early`] | A member reports before its turn ends |
//! | [`Thread::end_unfinished`] | A stop, an interrupt, a time limit or a last refusal cuts the work off |
//! | [`Thread::park_after_turn`], [`Thread::park_without_turn`] | The attempts have run out |
//! | [`Thread::drop_items`] | The request is dropped from the inbox |

use std::sync::Arc;

use serde_json::Value;

use crate::{
    domain::{
        DropReason, Error, EventKind, ItemId, ItemState, LEAD, Outcome, OutcomeStatus, ParkReason,
        Provenance, Result, Text, TurnId,
    },
    machine::{
        Cx,
        message::{
            Admitted, Call, Caller, Letter, NewsKind, OutcomeNotice, Replied, ThreadInput,
            ThreadSignal,
            to_team::{Content, Message},
        },
        record::{
            CancelReason, Duty, ItemRecord, OutcomeRecord, Owed, RequestsRecord, StoredOutcome,
            Wake, Write,
        },
        thread::{Entry, Thread, inbox, requests},
    },
};

/// What requests end with.
struct RequestEnd {
    turn: Option<TurnId>,
    status: OutcomeStatus,
    text: Text,
    value: Option<Arc<Value>>,
    news: NewsKind,
}

impl Thread {
    /// Stores the outcome and, in the same step, sends it to the parent. With no requests it only
    /// tells the parent. The parent replies to `caller` once it has the outcome in its inbox.
    fn end_requests(
        &mut self,
        owed: &[Owed],
        end: RequestEnd,
        caller: Option<Caller<Admitted>>,
        cx: &mut Cx<'_>,
    ) {
        let RequestEnd { turn, status, text, value, news } = end;
        let mut requests: Vec<_> = owed.iter().map(|owed| owed.request).collect();
        requests.sort_unstable();
        let left = self.loose_ends.left();
        // What a member says after a mere question wakes nobody, so it tells the lead nothing.
        if let Some(member) = &mut self.member
            && member.duty() != Duty::Answer
            && !text.trim().is_empty()
        {
            member.mark_told(left.clone());
        }
        let name = self.profile.name.clone();
        let provenance =
            Provenance { thread: self.id(), name, requests, turn, status, left, value };

        if let Some((last, others)) = provenance.requests.split_last() {
            self.loose_ends.on_requests_ended(status == OutcomeStatus::Completed);
            let outcome = Outcome { provenance: provenance.clone(), text: text.to_string() };
            store_outcome(*last, StoredOutcome::Is(outcome), cx);
            for request in others {
                store_outcome(*request, StoredOutcome::SameAs(*last), cx);
            }
            cx.emit(EventKind::RequestsEnded { outcome: provenance.clone() });
        }
        if let Some(parent) = self.profile.parent {
            let notice = OutcomeNotice {
                provenance,
                text,
                team: self.profile.team_id(),
                asked: owed.iter().filter(|owed| owed.by_parent).count(),
                news,
                exchange_count: self.exchanges.send_to(parent),
            };
            let signal = ThreadSignal::Outcome(Box::new(notice));
            cx.post(Letter::Thread(parent, ThreadInput::Signal(signal, caller)));
        }
    }

    /// Ends the owed requests with success or, if there are none, passes on what was said.
    pub(super) fn end_with_last_reply(&mut self, cx: &mut Cx<'_>) {
        if !self.requests.owes_any() && !self.requests.has_reply() {
            return;
        }
        let value = self.reply_value().unwrap_or_default();
        let RequestsRecord { owed, last_reply } = self.requests.take();
        let (turn, text) = last_reply.unzip();
        let text = text.unwrap_or_default();
        let has_content = !text.trim().is_empty() || self.loose_ends.has_denials();
        if has_content || !owed.is_empty() {
            let news = if has_content { self.news_of_success(&owed) } else { NewsKind::Ordinary };
            let end = RequestEnd { turn, status: OutcomeStatus::Completed, text, value, news };
            self.end_requests(&owed, end, None, cx);
        }
    }

    /// Ends a member's open requests now, with this text, instead of at the end of the turn.
    pub(super) fn report_early(
        &mut self,
        text: Text,
        caller: &Caller<Admitted>,
        cx: &mut Cx<'_>,
    ) -> Result<Replied<Admitted>> {
        if !self.is_member() {
            let advice = "`report` is for members; your final reply is your report";
            return Err(Error::InvalidArgument(advice.into()));
        }
        cx.policy.limits.check_body(&text)?;
        let turn = self.turns.active()?;
        let mut owed = self.requests.owed().to_vec();
        owed.extend(requests::open_among(self.inbox.taken()));
        if owed.iter().any(|owed| owed.reply_schema.is_some() || self.has_check(cx)) {
            let advice =
                "your work is checked when your turn ends, so give your report as your final reply";
            return Err(Error::InvalidArgument(advice.into()));
        }
        self.requests.take();
        self.turns.on_early_report();
        let news = self.news_of_success(&owed);
        let is_first = self.member.as_mut().is_some_and(|member| member.on_early_report());

        if owed.is_empty() {
            // With no request to end it is a plain message, and only the first one wakes the lead.
            let content = Content::new(text, is_first);
            let message = Message { to: LEAD.to_owned(), content, asks: false, approves: None };
            self.call_team(None, message.with(caller.clone()), cx);
        } else {
            // The parent replies in a later step. If a crash comes between, a repeat gets this.
            caller.remember(&self.receipt(owed[0].request, false, cx), cx);
            let mark = |record: &mut ItemRecord| record.must_not_return = true;
            self.inbox.change_taken(ItemRecord::is_open_request, mark, cx);
            let end = RequestEnd {
                turn: Some(turn),
                status: OutcomeStatus::Completed,
                text,
                value: None,
                news,
            };
            self.end_requests(&owed, end, Some(caller.clone()), cx);
        }
        Ok(Replied::Later)
    }

    /// Ends the work without success. The parent hears of it, if it was a request or a duty.
    pub(super) fn end_unfinished(
        &mut self,
        turn: Option<TurnId>,
        status: OutcomeStatus,
        cause: &str,
        cancelled: Option<CancelReason>,
        cx: &mut Cx<'_>,
    ) {
        if self.requests.owes_any() || self.duty() == Duty::Report {
            let news = self.news_of_failure(cancelled);
            self.fail_requests(
                RequestEnd { turn, status, text: cause.into(), value: None, news },
                cx,
            );
        }
        self.requests.forget_reply();
        self.drop_follow_ups(cx);
        self.retries.set_cut_short(false);
    }

    /// Ends the owed requests with a cause, followed by the last reply if there is one.
    fn fail_requests(&mut self, mut end: RequestEnd, cx: &mut Cx<'_>) {
        let RequestsRecord { owed, last_reply } = self.requests.take();
        if let Some((replied_in, reply)) = last_reply {
            end.turn = end.turn.or(Some(replied_in));
            if !reply.trim().is_empty() {
                end.text = format!("{}\n\nIts last reply:\n{reply}", end.text).into();
            }
        }
        if let Some(member) = &mut self.member {
            member.on_lead_told();
        }
        self.end_requests(&owed, end, None, cx);
    }

    /// Stops trying after a turn has failed for the last time.
    pub(super) fn park_after_turn(&mut self, turn: TurnId, cause: &str, cx: &mut Cx<'_>) {
        self.park(Some(turn), cause, cx);
    }

    /// Stops trying because no turn can start: its session does not open, or its actor keeps failing.
    pub(in crate::machine::thread) fn park_without_turn(&mut self, cause: &str, cx: &mut Cx<'_>) {
        self.park(None, cause, cx);
    }

    fn park(&mut self, failed: Option<TurnId>, cause: &str, cx: &mut Cx<'_>) {
        let news = if self.works_only_for_host() { NewsKind::NotNews } else { NewsKind::Parked };
        let tried_by = self.withdraw_requests(None, cause, cx);
        // A request that no turn has tried deserves attempts of its own. It can have them only if
        // turns can start, and if the items that keep failing leave room for it in the next one.
        let goes_on = failed.is_some() && self.inbox.next_batch_has_request();
        if goes_on {
            self.holds.unpark();
        } else {
            self.withdraw_requests(Some(DropReason::ThreadParked), cause, cx);
            self.holds.park(ParkReason::Failures, cause.to_owned());
        }
        let turn = tried_by.or(failed);
        let end = RequestEnd {
            turn,
            status: OutcomeStatus::Failed,
            text: cause.into(),
            value: None,
            news,
        };
        self.fail_requests(end, cx);
        self.drop_follow_ups(cx);
        self.retries.forget_failures();
        self.retries.set_cut_short(false);
    }

    /// Takes the requests and questions that a turn has tried out of the inbox. With a reason to
    /// drop them for, the untried ones go too. The questions fail, for `cause`. The requests become
    /// owed, and the caller must end them. Returns the last turn that had one of these items.
    pub(super) fn withdraw_requests(
        &mut self,
        drop_untried: Option<DropReason>,
        cause: &str,
        cx: &mut Cx<'_>,
    ) -> Option<TurnId> {
        let entries = self.inbox.remove_where(|record| {
            record.awaits_reply() && (drop_untried.is_some() || record.tried_by.is_some())
        });
        let last_turn = entries.iter().filter_map(|entry| entry.tried_by).max();
        self.requests.owe(&entries);
        self.fail_questions(&entries, cause, cx);
        let state = |record: &ItemRecord| match record.tried_by {
            Some(turn) => ItemState::Delivered { turn },
            None => ItemState::Dropped { reason: drop_untried.unwrap_or(DropReason::Withdrawn) },
        };
        inbox::settle(entries, state, cx);
        last_turn
    }

    /// Drops items that were removed from the inbox. Requests among them end as interrupted, and
    /// the askers of questions are told.
    pub(super) fn drop_items(&mut self, entries: Vec<Entry>, reason: DropReason, cx: &mut Cx<'_>) {
        self.drop_items_after(None, entries, reason, cx);
    }

    /// The same, as part of a cancellation, whose reason decides whether the parent is woken.
    pub(super) fn drop_items_after(
        &mut self,
        cancelled: Option<CancelReason>,
        entries: Vec<Entry>,
        reason: DropReason,
        cx: &mut Cx<'_>,
    ) {
        if entries.is_empty() {
            return;
        }
        self.fail_questions(&entries, &format!("it was dropped: {reason}"), cx);
        let owed = requests::open_among(&entries);
        let turn =
            entries.iter().filter(|entry| entry.is_open_request()).find_map(|entry| entry.tried_by);
        inbox::settle(entries, |_| ItemState::Dropped { reason }, cx);
        if !owed.is_empty() {
            let end = RequestEnd {
                turn,
                status: OutcomeStatus::Interrupted,
                text: format!("the request was dropped before it was answered: {reason}").into(),
                value: None,
                news: self.news_of_failure(cancelled),
            };
            self.end_requests(&owed, end, None, cx);
        }
    }

    /// The lead must hear of the end of a task, even if the only request was the host's.
    fn news_of_success(&self, owed: &[Owed]) -> NewsKind {
        let parent_asked = owed.iter().any(|owed| owed.by_parent);
        if self.duty() == Duty::Report && !parent_asked {
            NewsKind::ReplyToTeam
        } else {
            NewsKind::Ordinary
        }
    }

    fn news_of_failure(&self, cancelled: Option<CancelReason>) -> NewsKind {
        if self.life.is_forced_by_parent() || cancelled == Some(CancelReason::TreeInterrupt) {
            NewsKind::NotNews
        } else if self.duty() == Duty::Report {
            NewsKind::TeamWorkLost
        } else {
            NewsKind::Ordinary
        }
    }

    /// As a parent: admits a child's outcome.
    pub(super) fn on_outcome(&mut self, notice: OutcomeNotice, cx: &mut Cx<'_>) -> ItemId {
        let ends_own_request = notice.asked > 0;
        let draft = self.parent.on_outcome(notice);
        // It may end the last open request of a group, or come after its team is already at rest.
        let may_release =
            ends_own_request || draft.wake == Wake::WithTeam && self.lead.nobody_is_at_work();
        let item = self.deliver(draft, cx);
        if may_release {
            self.wake_deferred(cx);
        }
        item
    }

    pub(super) fn wake_deferred(&mut self, cx: &mut Cx<'_>) {
        let (at_work, is_in_turn) = (self.lead.members_at_work(), self.turns.is_running());
        self.parent.wake_deferred(&mut self.inbox, at_work, is_in_turn, cx);
    }
}

fn store_outcome(request: ItemId, outcome: StoredOutcome, cx: &mut Cx<'_>) {
    cx.write(Write::Outcome(request, OutcomeRecord { at: cx.now, outcome }));
}
