//! One team's machine, driven by hand. The simulation drives it together with its threads.

use std::sync::Arc;

use super::Team;
use crate::{
    domain::{Error, NewTask, Status, TaskStatus, ThreadId, Timestamp},
    machine::{
        Step,
        message::{
            Call, CalledBy, TeamInput, TeamSignal, ThreadSignal,
            to_team::{AddTasks, Broadcast, Claim, Cleanup, Content, GetTask, TeamCall},
        },
        record::{ItemRange, MemberRecord, Phase, Presence, TeamRecord},
        test_rig::{ALICE, BOB, LEAD, ReplySlot, Rig, TEAM, caller},
    },
};

/// A team of Alice and Bob, who are both idle.
struct Crew {
    rig: Rig,
    team: Team,
}

impl Crew {
    fn new() -> Self {
        let record = TeamRecord {
            id: TEAM,
            name: "crew".into(),
            lead: LEAD,
            phase: Phase::Active,
            metadata: Default::default(),
            created_at: Timestamp(0),
            lead_full: false,
            mail: ItemRange::default(),
            at_work: Default::default(),
            set_aside: None,
            told_fault: None,
        };
        let members = [(ALICE, "alice"), (BOB, "bob")].map(|(thread, name)| MemberRecord {
            name: name.into(),
            thread,
            presence: Presence::default(),
        });
        Self { rig: Rig::new(), team: Team::load(record, members.into(), Vec::new()) }
    }

    fn call<C: Call<Any = TeamCall>>(
        &mut self,
        by: ThreadId,
        call: C,
    ) -> (Arc<ReplySlot<C::Reply>>, Step) {
        let (caller, replied) = caller();
        let input = TeamInput::Call(CalledBy::Thread(by), call.with(caller));
        (replied, self.rig.step(|cx| self.team.handle(input, cx)).1)
    }

    fn signal(&mut self, signal: TeamSignal) -> Step {
        self.rig.step(|cx| self.team.handle(TeamInput::Signal(signal), cx)).1
    }

    fn stops(&mut self, thread: ThreadId, name: &str) -> Step {
        let presence = Presence { status: Status::Stopped, ..Presence::default() };
        self.signal(TeamSignal::Presence { name: name.into(), thread, presence })
    }
}

fn hello() -> Broadcast {
    Broadcast(Content::new("hello".into(), true))
}

#[test]
fn cleanup_retires_the_mail_only_after_the_last_member_and_replies_only_after_the_lead() {
    let mut crew = Crew::new();
    let (cleanup, step) = crew.call(LEAD, Cleanup { force: false });
    assert!(matches!(step.signals_to(LEAD)[..], [ThreadSignal::TeamClosing]));
    assert!(matches!(step.signals_to(ALICE)[..], [ThreadSignal::Stop { .. }]));
    assert_eq!(crew.call(BOB, hello()).0.take(), Some(Err(Error::TeamArchived(TEAM))));

    assert!(crew.stops(ALICE, "alice").letters.is_empty());
    let step = crew.stops(BOB, "bob");
    assert!(matches!(step.signals_to(LEAD)[..], [ThreadSignal::RetireTeam]));
    assert!(cleanup.take().is_none());

    crew.signal(TeamSignal::Retired { unread: vec![LEAD.item(4)], mail_until: Some(4) });
    assert_eq!(cleanup.take().unwrap().unwrap().items, [LEAD.item(4)]);
}

#[test]
fn a_member_is_at_work_from_the_moment_that_it_is_sent_work_until_it_has_answered_a_probe() {
    let mut crew = Crew::new();
    let (_, step) = crew.call(BOB, hello());
    let at_work = step.signals_to(LEAD).pop();
    assert!(matches!(at_work, Some(ThreadSignal::AtWork(members)) if *members == [ALICE].into()));
    let [ThreadSignal::Deliver(_), ThreadSignal::Probe(probe)] = step.signals_to(ALICE)[..] else {
        panic!("{step:?}")
    };

    let stale = crew.signal(TeamSignal::ProbeAnswered { member: ALICE, probe: probe ^ 1 });
    assert!(stale.letters.is_empty());
    let step = crew.signal(TeamSignal::ProbeAnswered { member: ALICE, probe: *probe });
    assert!(
        matches!(step.signals_to(LEAD)[..], [ThreadSignal::AtWork(members)] if members.is_empty())
    );
}

#[test]
fn the_task_of_a_member_that_stops_is_open_to_all_again() {
    let mut crew = Crew::new();
    let (added, _) = crew.call(LEAD, AddTasks(vec![NewTask::new("review")]));
    let task = added.take().unwrap().unwrap()[0].id;
    crew.call(ALICE, Claim { task: None, member: None });
    let (refused, _) = crew.call(BOB, Claim { task: Some(task), member: None });
    assert_eq!(refused.take(), Some(Err(Error::TaskTaken { task, by: "alice".into() })));

    crew.stops(ALICE, "alice");
    let task = crew.call(BOB, GetTask(task)).0.take().unwrap().unwrap();
    assert_eq!((task.status, task.assignee), (TaskStatus::Pending, None));
}
