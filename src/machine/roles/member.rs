//! A member keeps track of what it owes its lead.
//!
//! It has work that is no request: a task, a broadcast, a peer's message. Its [`Duty`] stands in for
//! the request. While it has one it is *at work*, which its team tells the lead. A team with no
//! member at work is *at rest*.

use crate::{
    domain::{ItemKind, Left, LeftKind, TaskId, TaskStatus, TeamId},
    machine::{
        record::{Duty, ThreadRecord, Wake},
        thread::Entry,
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(crate) struct Member {
    team: TeamId,
    state: Tracked<State>,
    /// If its turn repeats one that was cut short: the tasks that were claimed then, and that the
    /// agent has yet to claim again.
    to_reclaim: Vec<TaskId>,
}

/// The fields are explained where they are stored, in [`ThreadRecord`].
#[derive(Debug)]
struct State {
    duty: Duty,
    lost_calls: bool,
    reported: bool,
    told: Vec<Left>,
}

impl Member {
    pub fn load(team: TeamId, record: &ThreadRecord) -> Self {
        let state = State {
            duty: record.work.duty,
            lost_calls: record.work.lost_calls,
            reported: record.reported,
            told: record.loose_ends.told.clone(),
        };
        Self { team, state: Tracked::new(state), to_reclaim: Vec::new() }
    }

    pub fn store(&self, record: &mut ThreadRecord) {
        record.work.duty = self.state.duty;
        record.work.lost_calls = self.state.lost_calls;
        record.reported = self.state.reported;
        record.loose_ends.told.clone_from(&self.state.told);
    }

    pub fn take_changed(&mut self) -> bool {
        self.state.take_changed()
    }

    pub fn duty(&self) -> Duty {
        self.state.duty
    }

    /// `to_reclaim` is the tasks that it holds, if the turn repeats one that was cut short.
    pub fn on_turn_started(&mut self, items: &[Entry], to_reclaim: Vec<TaskId>) {
        self.take_on(items);
        self.to_reclaim = to_reclaim;
        let is_work = |kind: ItemKind| kind.is_request() || kind == ItemKind::TaskReady;
        if items.iter().any(|entry| is_work(entry.item.kind)) {
            self.state.edit().reported = false;
        }
    }

    /// Notes what the running turn takes on with these items.
    pub fn take_on(&mut self, items: &[Entry]) {
        let is_more_than_question = |entry: &Entry| entry.wake == Wake::Now && !entry.item.asks;
        let mut duty = match self.state.duty {
            Duty::Reported => Duty::Report,
            // It started other work while it answered a question. The lead must be told how that ends.
            Duty::Answer if items.iter().any(is_more_than_question) => Duty::Report,
            duty => duty,
        };
        for entry in items {
            duty = duty.max(Duty::for_item(entry, self.team));
        }
        let state = self.state.edit();
        state.duty = duty;
        state.lost_calls = false;
    }

    /// The lead has been told how the work ended, though some of it may go on.
    pub fn on_lead_told(&mut self) {
        if self.state.duty == Duty::Report {
            self.state.edit().duty = Duty::Reported;
        }
    }

    /// Notes an early report. Returns whether it is the first since the member was given work.
    pub fn on_early_report(&mut self) -> bool {
        self.on_lead_told();
        !std::mem::replace(&mut self.state.edit().reported, true)
    }

    /// A turn that crashes or is abandoned ends without waiting for its calls.
    pub fn on_calls_lost(&mut self) {
        self.state.edit().lost_calls = self.state.duty != Duty::None;
    }

    /// A spawn or a question has taken effect. If it was one of those lost calls, the member waits
    /// for it as part of the same work, so its lead must wait too.
    pub fn on_call_landed(&mut self) {
        if self.state.lost_calls {
            self.state.edit().duty = self.state.duty.max(Duty::Reported);
        }
    }

    pub fn end_duty(&mut self) {
        self.state.edit().duty = Duty::None;
    }

    pub fn on_stopped(&mut self) {
        self.end_duty();
        self.state.edit().lost_calls = false;
    }

    /// Whether anything is left that its lead has not been told. A blocked task does not count,
    /// since the member could do nothing about it.
    pub fn has_untold(&self, left: &[Left]) -> bool {
        left.iter().any(|left| {
            let is_blocked =
                matches!(left.kind, LeftKind::Task { status: TaskStatus::Blocked, .. });
            !is_blocked && !self.state.told.contains(left)
        })
    }

    pub fn mark_told(&mut self, left: Vec<Left>) {
        self.state.edit().told = left;
    }

    /// It was given up, and can work again. Its lead may now leave its tasks with it, so those that
    /// it leaves undone are news once more.
    pub fn on_revived(&mut self) {
        self.mark_told(Vec::new());
    }

    /// An agent that runs again may not know what it had claimed. So if it names no task, it gets
    /// those first, each once. `claimed` is the tasks that it holds now.
    pub fn task_to_claim(&mut self, named: Option<TaskId>, claimed: &[TaskId]) -> Option<TaskId> {
        let earlier = self.to_reclaim.iter().copied().find(|task| claimed.contains(task));
        let task = named.or(earlier);
        self.to_reclaim.retain(|other| Some(*other) != task);
        task
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        domain::Sender,
        machine::{
            message::Draft,
            test_rig::{ALICE, BOB, LEAD, Rig, TEAM, team_mail},
            thread::Inbox,
        },
    };

    fn items(draft: Draft) -> Vec<Entry> {
        let mut inbox = Inbox::new(ALICE, Some(TEAM), 0, None);
        Rig::new().run(|cx| inbox.admit(draft, cx));
        inbox.take_batch()
    }

    fn member_given(draft: Draft) -> Member {
        let mut member = Member::load(TEAM, &ThreadRecord::default());
        member.on_turn_started(&items(draft), Vec::new());
        member
    }

    #[test]
    fn work_for_the_team_is_a_duty_and_work_for_the_host_is_not() {
        let message = || team_mail(ItemKind::Message, BOB);
        for (what, draft, duty) in [
            ("a request", team_mail(ItemKind::Request, LEAD), Duty::Report),
            ("a task", team_mail(ItemKind::TaskReady, LEAD), Duty::Report),
            ("a message", message(), Duty::Report),
            ("a question", Draft { asks: true, ..message() }, Duty::Answer),
            ("a quiet message", Draft { wake: Wake::Never, ..message() }, Duty::None),
            ("a message for the host", Draft { for_host: true, ..message() }, Duty::None),
            ("a prompt", Draft::new(ItemKind::Prompt, Sender::Host, "go".into()), Duty::None),
        ] {
            assert_eq!(member_given(draft).duty(), duty, "{what}");
        }
    }

    #[test]
    fn after_a_report_another_turn_owes_another() {
        let mut member = member_given(team_mail(ItemKind::Request, LEAD));
        assert_eq!([member.on_early_report(), member.on_early_report()], [true, false]);
        assert_eq!(member.duty(), Duty::Reported);
        member.on_turn_started(&items(Draft::notice("a child has ended")), Vec::new());
        assert_eq!(member.duty(), Duty::Report);
    }

    #[test]
    fn a_call_that_lands_after_a_crash_keeps_the_member_at_work() {
        for (has_crashed, duty) in [(false, Duty::None), (true, Duty::Reported)] {
            let mut member = member_given(team_mail(ItemKind::Request, LEAD));
            if has_crashed {
                member.on_calls_lost();
            }
            member.end_duty();
            member.on_call_landed();
            assert_eq!(member.duty(), duty);
        }
    }

    #[test]
    fn a_loose_end_is_told_once_and_a_blocked_task_never() {
        let mut member = Member::load(TEAM, &ThreadRecord::default());
        let task = |status| vec![Left::task(TEAM, TaskId(9), status, None, "a task", 0)];
        assert!(!member.has_untold(&task(TaskStatus::Blocked)));
        assert!(member.has_untold(&task(TaskStatus::InProgress)));
        member.mark_told(task(TaskStatus::InProgress));
        assert!(!member.has_untold(&task(TaskStatus::InProgress)));
    }

    #[test]
    fn a_turn_that_runs_again_gets_each_task_that_it_still_holds_once() {
        let mut member = Member::load(TEAM, &ThreadRecord::default());
        member.on_turn_started(&[], vec![TaskId(7), TaskId(8)]);
        let claims = [(); 2].map(|()| member.task_to_claim(None, &[TaskId(8)]));
        assert_eq!(claims, [Some(TaskId(8)), None]);
    }
}
