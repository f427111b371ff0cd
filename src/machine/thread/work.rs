//! When a thread's work is over. This is the one place that decides it.
//!
//! Work is over when none of it can still move: no turn runs or is to run again, no news waits for
//! a turn, and the thread waits for no child, team or answer. Its requests end then, and not before.
//!
//! A member also has work that is no request: a task, a broadcast, a peer's message. Its [`Duty`]
//! stands in for the request. While it has one it is *at work*, which its team tells the lead. A
//! team with no member at work is *at rest*.

use std::collections::BTreeSet;

use super::{
    Draft, Occasion, Signal, Thread,
    inbox::{self, Entry},
};
use crate::{
    domain::{DropReason, ItemKind, TaskId, TeamId, ThreadId},
    machine::{
        Cx,
        record::{Duty, ItemRecord, Leading, Life, Owed, Topic, Unseen, Wake, Why},
    },
};

/// What a member of `team` takes on with an item.
pub(super) fn duty_for(record: &ItemRecord, team: Option<TeamId>) -> Duty {
    let item = &record.item;
    // An answer carries on the work that asked for it.
    if team.is_none() || record.wake != Wake::Now || record.for_host || item.answers.is_some() {
        return Duty::None;
    }
    match item.kind {
        ItemKind::Request => Duty::Report,
        ItemKind::Message if item.team == team && item.asks => Duty::Answer,
        ItemKind::Message | ItemKind::TaskReady if item.team == team => Duty::Report,
        _ => Duty::None,
    }
}

// Any thread's own work.
impl Thread {
    /// Notes what the running turn takes on with these items.
    pub(super) fn take_on(&mut self, entries: &[Entry]) {
        let team = self.member_of();
        let work = &mut self.record.edit().work;
        let is_more_than_question = |entry: &Entry| entry.wake == Wake::Now && !entry.item.asks;
        let before = match work.duty {
            Duty::Reported => Duty::Report,
            // What it set going as it answered has come back, and is work like any other.
            Duty::Answer if entries.iter().any(is_more_than_question) => Duty::Report,
            duty => duty,
        };
        work.duty = entries.iter().map(|entry| duty_for(entry, team)).fold(before, Duty::max);
        work.lost_calls = false;
    }

    /// Notes that the lead has been told how the work ended, though some of it may go on.
    pub(super) fn duty_reported(&mut self) {
        let duty = &mut self.record.edit().work.duty;
        *duty = Duty::Reported.min(*duty);
    }

    /// A turn that crashes or is abandoned ends without waiting for its calls.
    pub(super) fn note_calls_lost(&mut self) {
        let work = &mut self.record.edit().work;
        work.lost_calls = work.duty != Duty::None;
    }

    /// So a spawn or a question may land after its turn has ended. It is the same work still.
    pub(super) fn note_call_landed(&mut self) {
        if self.record.work.lost_calls {
            let duty = &mut self.record.edit().work.duty;
            *duty = Duty::Reported.max(*duty);
        }
    }

    /// Whether it is a member that keeps its lead's requests open.
    pub(super) fn is_at_work(&self) -> bool {
        let has_work = self.record.work.duty != Duty::None || self.inbox.has_team_work();
        has_work && !self.has_given_up()
    }

    /// Whether it is a member with no work but the host's, which must not wake its lead.
    pub(super) fn is_hosts_alone(&self) -> bool {
        self.member_of().is_some() && !self.is_at_work()
    }

    /// Whether it has parked after failures, which its parent has been told.
    pub(super) fn has_given_up(&self) -> bool {
        self.record.parked.is_some() && !self.record.out_of_budget
    }

    pub(super) fn waits_for_others(&self) -> bool {
        self.record.waits_for().next().is_some()
    }

    /// Whether a turn that was cut short is worth another, even with no item left to wake for.
    pub(super) fn owes_reply(&self) -> bool {
        let record = &*self.record;
        !record.owed.is_empty() || record.last_reply.is_some() || record.work.ended_task.is_some()
    }

    /// A turn that the task has woken keeps its item, so that a retry knows what to do.
    pub(super) fn on_task_claimed(&mut self, task: TaskId, cx: &mut Cx<'_>) {
        let untried =
            self.inbox.on_topic(&Topic::Task(task)).filter(|entry| entry.tried_by.is_none());
        let stale = self.inbox.remove_all(inbox::seqs(untried));
        self.drop_items(stale, DropReason::Withdrawn, cx);
    }

    /// The item that offered the task is no longer true, but the turn that it woke must finish.
    pub(super) fn on_task_ended(&mut self, task: TaskId, cx: &mut Cx<'_>) {
        let topic = Topic::Task(task);
        let woke_turn = self.inbox.taken().any(|entry| entry.topic.as_ref() == Some(&topic))
            || self.inbox.on_topic(&topic).any(|entry| entry.tried_by.is_some());
        if woke_turn {
            self.record.edit().work.ended_task = Some(task);
        }
        self.withdraw(&topic, cx);
    }

    pub(super) fn advance_work(&mut self, cx: &mut Cx<'_>) {
        if self.record.turn.is_some() {
            return;
        }
        self.wake_for_retry(cx);
        self.wake_for_rest(cx);

        let is_retrying =
            self.record.work.cut_short || self.record.retry.is_some() && self.inbox.has_waking();
        if is_retrying || self.waits_for_others() || self.inbox.has_waking_results() {
            return;
        }
        if !self.inbox.has_waking_news() {
            self.finish_work(cx);
        } else if self.record.owed.is_empty() {
            // The next task gets a reply of its own, which must not replace this one.
            self.end_with_last_reply(cx);
        }
    }

    pub(super) fn finish_work(&mut self, cx: &mut Cx<'_>) {
        self.end_with_last_reply(cx);
        if self.record.work.duty != Duty::None {
            self.record.edit().work.duty = Duty::None;
            if let Some(lead) = self.profile.parent.filter(|_| self.has_untold_loose_end()) {
                self.mark_told();
                cx.signal(lead, Signal::Unseen(Unseen::LooseEnd));
            }
        }
        self.forget_finished_work();
    }

    /// How much the parent needs to hear that the work has succeeded.
    pub(super) fn occasion_of_success(&self, requests: &[Owed]) -> Occasion {
        let was_asked = requests.iter().any(|owed| owed.by_parent);
        if self.record.work.duty == Duty::Report && !was_asked {
            Occasion::ReplyToTeam
        } else {
            Occasion::Ordinary
        }
    }

    /// The same for work that has not, after a turn that was cancelled for `why`.
    pub(super) fn occasion_of_failure(&self, why: Option<Why>) -> Occasion {
        let forced_by_parent = matches!(self.record.life, Life::Stopping { by_parent: true, .. });
        if forced_by_parent || why == Some(Why::TreeInterrupt) {
            Occasion::NotNews
        } else if self.record.work.duty == Duty::Report {
            Occasion::TeamWorkLost
        } else {
            Occasion::Ordinary
        }
    }

    /// Sees to it that a turn which was cut short runs again, even if its items are all gone.
    fn wake_for_retry(&mut self, cx: &mut Cx<'_>) {
        if !self.record.work.cut_short || self.inbox.has_waking() {
            return;
        }
        if !self.owes_reply() {
            self.record.edit().work.cut_short = false;
            return;
        }
        let ended = self.record.work.ended_task.map(|task| format!(" after you had ended {task}"));
        let text = format!(
            "Your last turn was cut short{}. Finish the work that you were asked for.",
            ended.unwrap_or_default()
        );
        self.deliver(Draft::notice(text), cx);
    }
}

// A lead, and the work of its team.
impl Thread {
    pub(super) fn on_at_work(&mut self, members: BTreeSet<ThreadId>, cx: &mut Cx<'_>) {
        let team = &mut self.record.edit().team;
        let was_at_work = !team.at_work.is_empty();
        team.at_work = members;
        team.rested = team.at_work.is_empty() && (was_at_work || team.rested);
        if !team.at_work.is_empty() {
            self.withdraw(&Topic::Rest, cx);
        } else if team.unseen == Unseen::Interrupt {
            self.looked_at_team();
        }
        self.release_held(cx);
    }

    pub(super) fn on_unseen(&mut self, unseen: Unseen) {
        let team = &mut self.record.edit().team;
        // What happens at rest is the host's doing, and is no news of a rest that came before it.
        team.rested &= team.unseen != Unseen::Nothing;
        team.unseen = team.unseen.max(unseen);
    }

    /// The lead has been given the state of its board and what is left.
    pub(super) fn looked_at_team(&mut self) {
        if self.record.team.unseen != Unseen::Nothing || self.record.team.rested {
            let team = &mut self.record.edit().team;
            (team.unseen, team.rested) = (Unseen::Nothing, false);
        }
    }

    pub(super) fn leads_team_at_rest(&self) -> bool {
        matches!(self.record.led, Some((_, Leading::Active))) && self.record.team.at_work.is_empty()
    }

    /// Wakes a lead whose team has come to rest with news, unless it is to be woken anyway.
    fn wake_for_rest(&mut self, cx: &mut Cx<'_>) {
        let has_rested = self.record.team.rested && self.leads_team_at_rest();
        if !has_rested || self.inbox.has_waking() || !self.is_live() {
            return;
        }
        let is_news = match self.record.team.unseen {
            Unseen::Nothing | Unseen::Interrupt => false,
            Unseen::LooseEnd => !self.left_by_others().is_empty(),
            Unseen::Progress => true,
        };
        if is_news {
            let team = self.record.led.as_ref().map(|(team, _)| team.id);
            let notice =
                Draft::notice("Your team has come to rest. team_tasks_list has the results.");
            self.deliver(Draft { team, topic: Some(Topic::Rest), ..notice }, cx);
        } else {
            self.looked_at_team();
        }
    }
}
