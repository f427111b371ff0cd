//! One thread's machine, driven by hand. The simulation drives many together.

use std::time::Duration;

use super::{Thread, create_spawned};
use crate::{
    domain::{
        BudgetBound, DropReason, Error, EventKind, ItemKind, ItemState, Left, OutcomeStatus,
        ProviderError, Schedule, Sender, Status, TaskId, TaskStatus, Text, TurnId,
    },
    machine::{
        Step,
        message::{
            ActedBy, Call, Control, Draft, NewThread, StoredBound, ThreadInput, ThreadSignal,
            act::{Act, CancelTimer, SetTimer, When},
            attempt::{Effect, Report, SessionOrigin},
            to_thread::{Admit, Stop, ThreadCall},
        },
        record::{Unseen, Write},
        test_rig::{ALICE, BOB, LEAD, Rig, TEAM, caller, member, team_mail},
    },
};

const HOUR: Duration = Duration::from_secs(3600);

/// The member Alice, who has been adopted and whose first request has been given a ticket.
struct Alice {
    rig: Rig,
    thread: Thread,
    /// That of her latest attempt.
    ticket: u64,
}

impl Alice {
    fn new() -> Self {
        let mut rig = Rig::new();
        rig.policy.batch_window = Duration::ZERO;
        let new = NewThread {
            profile: member(ALICE, "alice"),
            model: None,
            mode: None,
            needs_plan: false,
            group: None,
            prompt: team_mail(ItemKind::Request, LEAD),
            notices: Vec::new(),
            claim: None,
        };
        let (_, step) = rig.step(|cx| create_spawned(new, cx));
        let (mut record, mut items) = (None, Vec::new());
        for write in step.writes {
            match write {
                Write::Thread(_, written) => record = Some(*written),
                Write::Item(item) => items.push((*item).clone()),
                _ => {}
            }
        }
        let thread = Thread::load(member(ALICE, "alice"), record.unwrap(), items);
        let mut alice = Self { rig, thread, ticket: 0 };
        let step = alice.signal(ThreadSignal::Adopted { paused: false });
        assert!(matches!(step.effects[..], [Effect::Start { .. }]), "{step:?}");
        alice
    }

    fn handle(&mut self, input: ThreadInput) -> Step {
        let step = self.rig.step(|cx| self.thread.handle(input, cx)).1;
        if let Some(Effect::Start { ticket, .. }) = step.effects.last() {
            self.ticket = *ticket;
        }
        step
    }

    fn signal(&mut self, signal: ThreadSignal) -> Step {
        self.handle(ThreadInput::Signal(signal, None))
    }

    fn call<C: Call<Any = ThreadCall>>(&mut self, call: C) -> Result<C::Reply, Error> {
        let (caller, replied) = caller();
        self.handle(ThreadInput::Call(call.with(caller)));
        replied.take().unwrap()
    }

    fn host_acts<C: Call<Any = Act>>(&mut self, act: C) -> C::Reply {
        let (caller, replied) = caller();
        self.handle(ThreadInput::Act(ActedBy::Host, act.with(caller)));
        replied.take().unwrap().unwrap()
    }

    fn prompt_every(&mut self, period: Duration) {
        let when = When::Always(Box::new(Schedule::every(period)));
        self.host_acts(SetTimer { text: "again".into(), when });
    }

    fn refuse_turn(&mut self) -> Step {
        let bound = StoredBound(BudgetBound::Turns(1));
        self.signal(ThreadSignal::TurnRefused { ticket: self.ticket, bound })
    }

    fn start_turn(&mut self) -> Step {
        let ticket = self.ticket;
        self.signal(ThreadSignal::TurnGranted { ticket });
        self.handle(ThreadInput::Report(Report::Opened {
            ticket,
            session: None,
            origin: SessionOrigin::Kept,
        }))
    }

    fn end_turn(&mut self, turn: TurnId) -> Step {
        self.end_turn_with(turn, Ok("done".into()))
    }

    fn end_turn_with(&mut self, turn: TurnId, result: Result<Text, ProviderError>) -> Step {
        self.handle(ThreadInput::Report(Report::Ended {
            turn,
            result,
            saw_cancel: false,
            session: None,
        }))
    }
}

fn outcomes(step: &Step) -> Vec<OutcomeStatus> {
    let statuses = step.events.iter().filter_map(|event| match event {
        EventKind::RequestsEnded { outcome } => Some(outcome.status),
        _ => None,
    });
    statuses.collect()
}

#[test]
fn a_turn_takes_the_items_that_are_pending_when_its_session_has_opened() {
    let mut alice = Alice::new();
    alice.call(Admit(Box::new(team_mail(ItemKind::Message, BOB)))).unwrap();
    let step = alice.start_turn();
    let [Effect::Run(dispatch)] = &step.effects[..] else { panic!("{step:?}") };
    assert_eq!(dispatch.items.len(), 2);
}

#[test]
fn a_request_ends_once_with_its_turn_and_the_parent_is_told_in_the_same_step() {
    let mut alice = Alice::new();
    alice.start_turn();
    let step = alice.end_turn(ALICE.turn(1));
    assert_eq!(outcomes(&step), [OutcomeStatus::Completed]);
    assert!(matches!(step.signals_to(LEAD)[..], [ThreadSignal::Outcome(_)]));

    let repeated = alice.end_turn(ALICE.turn(1));
    assert!(repeated.events.is_empty() && repeated.letters.is_empty());
}

#[test]
fn a_request_stays_open_while_a_child_owes_a_result() {
    let mut alice = Alice::new();
    alice.start_turn();
    alice.signal(ThreadSignal::Adopt { child: BOB, group: None, asked: true });
    assert_eq!(outcomes(&alice.end_turn(ALICE.turn(1))), []);
    assert_eq!(alice.thread.status(), Status::Waiting);

    let step = alice.signal(ThreadSignal::Stop { deadline: alice.rig.now });
    assert_eq!(outcomes(&step), [OutcomeStatus::Interrupted]);
}

#[test]
fn a_member_that_is_told_to_stop_finishes_its_turn_and_never_takes_work_again() {
    let mut alice = Alice::new();
    alice.start_turn();
    assert_eq!(alice.call(Stop { force: false, by: Sender::Thread(LEAD) }), Ok(Status::Stopping));
    let request = || Admit(Box::new(team_mail(ItemKind::Request, LEAD)));
    assert_eq!(alice.call(request()), Err(Error::Stopped(ALICE)));

    assert_eq!(outcomes(&alice.end_turn(ALICE.turn(1))), [OutcomeStatus::Completed]);
    let step = alice.signal(ThreadSignal::Deliver(Box::new(Draft::notice("late"))));
    let state = ItemState::Dropped { reason: DropReason::ThreadStopped };
    assert_eq!(
        step.events.last(),
        Some(&EventKind::ItemsSettled { items: vec![ALICE.item(2)], state })
    );
    assert!(alice.thread.status() == Status::Stopped && step.effects.is_empty());
}

#[test]
fn a_session_that_lost_its_history_is_briefed_even_if_its_attempt_was_released() {
    let mut alice = Alice::new();
    let ticket = alice.ticket;
    alice.signal(ThreadSignal::TurnGranted { ticket });
    alice.signal(ThreadSignal::Control(Control::Suspend));
    let opened = Report::Opened { ticket, session: None, origin: SessionOrigin::Lost };
    let step = alice.handle(ThreadInput::Report(opened));
    assert_eq!(step.events, [EventKind::SessionLost { thread: ALICE }]);

    let step = alice.signal(ThreadSignal::Control(Control::Resume));
    assert!(matches!(step.effects[..], [Effect::Start { .. }]), "{step:?}");
    let step = alice.start_turn();
    let [Effect::Run(dispatch)] = &step.effects[..] else { panic!("{step:?}") };
    assert!(dispatch.briefing.as_ref().unwrap().history_lost);
}

#[test]
fn a_prompt_that_recurs_just_as_a_turn_is_refused_gets_an_attempt_of_its_own() {
    let mut alice = Alice::new();
    alice.prompt_every(HOUR);
    alice.rig.now = alice.rig.now + HOUR;
    let step = alice.refuse_turn();
    assert!(matches!(step.effects[..], [Effect::Release, Effect::Start { .. }]), "{step:?}");
}

#[test]
fn a_prompt_that_recurs_starts_the_check_that_parking_had_held() {
    let mut alice = Alice::new();
    alice.rig.add_check();
    alice.prompt_every(HOUR);
    alice.start_turn();
    let reminder = alice.host_acts(SetTimer { text: "look".into(), when: When::After(HOUR) });
    alice.end_turn(ALICE.turn(1));
    alice.call(Admit(Box::new(team_mail(ItemKind::Request, LEAD)))).unwrap();
    alice.refuse_turn();
    alice.host_acts(CancelTimer(reminder.id));
    assert_eq!(alice.thread.status(), Status::Parked);

    alice.rig.now = alice.rig.now + HOUR;
    let (_, step) = alice.rig.step(|cx| alice.thread.tick(cx));
    assert!(matches!(step.effects[..], [Effect::Check { .. }]), "{step:?}");
}

/// Its lead may have seen it at work, and left the task with it.
#[test]
fn a_revived_member_that_only_answers_a_question_tells_its_lead_of_its_task_again() {
    let mut alice = Alice::new();
    let task = Left::task(TEAM, TaskId(9), TaskStatus::InProgress, Some("alice"), "a task", 0);
    alice.signal(ThreadSignal::OpenTasks { team: TEAM, tasks: [task].into() });
    let question = Draft { asks: true, ..team_mail(ItemKind::Message, BOB) };
    alice.call(Admit(Box::new(question))).unwrap();
    alice.start_turn();
    alice.signal(ThreadSignal::QuestionAnswered(ALICE.item(2)));
    alice.end_turn_with(ALICE.turn(1), Err(ProviderError::fatal("down")));
    assert_eq!(alice.thread.status(), Status::Parked);

    alice.signal(ThreadSignal::Control(Control::Resume));
    alice.start_turn();
    let step = alice.end_turn(ALICE.turn(2));
    let told = step.signals_to(LEAD);
    assert!(matches!(told[..], [.., ThreadSignal::Unseen(Unseen::LooseEnd)]), "{told:?}");
}
