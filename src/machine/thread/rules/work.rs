//! When a thread's work is over. This is the one place that decides it.
//!
//! Work is over when none of it can still move: no turn runs or is to run again, no waking item is
//! pending but new requests and questions, and the thread waits for no child, team, answer or
//! reminder. Its requests end then, if they pass their [checks](super::checks), and not before.

use crate::{
    domain::{Error, Result, ThreadId},
    machine::{
        Cx,
        message::{Draft, ThreadSignal},
        record::{Duty, Life, Unseen},
        roles::{Member, child},
        thread::Thread,
    },
};

impl Thread {
    pub(in crate::machine::thread) fn advance_work(&mut self, cx: &mut Cx<'_>) {
        if self.turns.is_running() {
            return;
        }
        self.wake_for_retry(cx);
        self.wake_for_rest(cx);

        let is_retry_due = self.retries.scheduled().is_some() && self.inbox.has_waking();
        let runs_again = self.retries.was_cut_short() || is_retry_due;
        if runs_again || self.waits_for_others() || self.inbox.has_waking_results() {
            self.checks.give_up(cx);
        } else if self.inbox.has_waking_non_request() {
            self.checks.give_up(cx);
            if !self.requests.owes_any() {
                // The next task gets a reply of its own, which must not replace this one.
                self.end_with_last_reply(cx);
            }
        } else if self.passes_checks(cx) || !self.requests.owes_any() {
            // The requests have passed, or the last refusal has just failed them.
            self.finish_work(cx);
        }
    }

    pub(super) fn finish_work(&mut self, cx: &mut Cx<'_>) {
        self.checks.reset(cx);
        self.end_with_last_reply(cx);
        if let Some(member) = &mut self.member
            && member.duty() != Duty::None
        {
            member.end_duty();
            let left = self.loose_ends.left();
            if member.has_untold(&left) {
                member.mark_told(left);
                child::tell_parent(&self.profile, ThreadSignal::Unseen(Unseen::LooseEnd), cx);
            }
        }
        self.loose_ends.on_work_finished(self.lead.live_team());
    }

    /// Sees to it that a turn which was cut short runs again, even if its items are all gone.
    fn wake_for_retry(&mut self, cx: &mut Cx<'_>) {
        if !self.retries.was_cut_short() || self.inbox.has_waking() {
            return;
        }
        if !self.owes_reply() {
            self.retries.set_cut_short(false);
            return;
        }
        let ended = self.retries.ended_task().map(|task| format!(" after you had ended {task}"));
        let text = format!(
            "Your last turn was cut short{}. Finish the work that you were asked for.",
            ended.unwrap_or_default()
        );
        self.deliver(Draft::notice(text), cx);
    }

    /// Wakes a lead whose team has come to rest with news, unless it is to be woken anyway.
    fn wake_for_rest(&mut self, cx: &mut Cx<'_>) {
        if !self.lead.has_unseen_rest() || self.inbox.has_waking() || !self.life.takes_work() {
            return;
        }
        let is_anything_left = !self.loose_ends.left_by_others().is_empty();
        if let Some(notice) = self.lead.notice_of_rest(is_anything_left) {
            self.deliver(notice, cx);
        }
    }

    /// Whether a turn that was cut short is worth another, even with no item left to wake for.
    pub(super) fn owes_reply(&self) -> bool {
        self.requests.owes_any() || self.requests.has_reply() || self.retries.ended_task().is_some()
    }

    pub(in crate::machine::thread) fn waits_for_others(&self) -> bool {
        !self.questions.is_empty()
            || !self.host_questions.open().is_empty()
            || self.timers.reminders().next().is_some()
            || self.awaited_children().next().is_some()
    }

    /// The members that are at work, and the children that owe it a result.
    pub(super) fn awaited_children(&self) -> impl Iterator<Item = ThreadId> + Clone {
        self.lead.members_at_work().iter().copied().chain(self.parent.owing())
    }

    pub(super) fn check_idle(&self) -> Result<()> {
        let has_work = self.turns.is_running()
            || self.inbox.has_waking()
            || self.retries.was_cut_short()
            || self.checks.is_pending()
            || self.waits_for_others();
        if has_work && self.life.stage() != Life::Stopped {
            return Err(Error::NotStopped(self.id()));
        }
        Ok(())
    }

    /// What it owes its lead. A thread that is no member owes nothing.
    pub(super) fn duty(&self) -> Duty {
        self.member.as_ref().map_or(Duty::None, Member::duty)
    }

    /// Whether it is a member that keeps its lead's requests open.
    pub(in crate::machine::thread) fn is_at_work(&self) -> bool {
        let has_work = self.duty() != Duty::None || self.inbox.has_team_work();
        has_work && !self.holds.is_parked_by_failures()
    }

    /// Whether it is a member with no work but the host's, which must not wake its lead.
    pub(super) fn works_only_for_host(&self) -> bool {
        self.is_member() && !self.is_at_work()
    }
}
