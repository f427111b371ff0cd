//! One thread's machine, driven by hand. The simulation drives many together.

use super::{Thread, create_spawned};
use crate::{
    domain::{
        DropReason, Error, EventKind, ItemKind, ItemState, OutcomeStatus, Sender, Status, TurnId,
    },
    machine::{
        Step,
        message::{
            Call, Control, Draft, NewThread, ThreadInput, ThreadSignal,
            attempt::{Effect, Report, SessionOrigin},
            to_thread::{Admit, Stop, ThreadCall},
        },
        record::Write,
        test_rig::{ALICE, BOB, LEAD, Rig, caller, member, team_mail},
    },
};

/// The member Alice, who has been adopted and whose first request has been given a ticket.
struct Alice {
    rig: Rig,
    thread: Thread,
    ticket: u64,
}

impl Alice {
    fn new() -> Self {
        let mut rig = Rig::new();
        rig.policy.batch_window = std::time::Duration::ZERO;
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
        let [Effect::Start { ticket, .. }] = step.effects[..] else { panic!("{step:?}") };
        Self { ticket, ..alice }
    }

    fn handle(&mut self, input: ThreadInput) -> Step {
        self.rig.step(|cx| self.thread.handle(input, cx)).1
    }

    fn signal(&mut self, signal: ThreadSignal) -> Step {
        self.handle(ThreadInput::Signal(signal, None))
    }

    fn call<C: Call<Any = ThreadCall>>(&mut self, call: C) -> Result<C::Reply, Error> {
        let (caller, replied) = caller();
        self.handle(ThreadInput::Call(call.with(caller)));
        replied.take().unwrap()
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
        let result = Ok("done".into());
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
    let [Effect::Start { ticket, .. }] = step.effects[..] else { panic!("{step:?}") };
    alice.ticket = ticket;
    let step = alice.start_turn();
    let [Effect::Run(dispatch)] = &step.effects[..] else { panic!("{step:?}") };
    assert!(dispatch.briefing.as_ref().unwrap().history_lost);
}
