//! The inbox-and-turn machine that threads and members share.
//!
//! An input only changes facts. [`Thread::advance`] then draws every conclusion from them, so no
//! input can forget to end a request, start a turn or tell the team.

mod admit;
mod approval;
mod budget;
mod control;
mod cover;
mod family;
mod inbox;
mod input;
mod left;
mod outcome;
mod question;
mod skip;
mod start;
mod steer;
mod stop;
mod teamwork;
mod turn;
mod watchdog;
mod wind_down;
mod work;

use std::{collections::VecDeque, sync::Arc};

pub(crate) use family::{create_root, give_birth};
pub(crate) use inbox::BATCH;
use inbox::Inbox;
pub(crate) use input::*;

use super::{
    ActorFault, Answer, Caller, Cx, Residence,
    record::{ItemRecord, Leading, Life, Presence, Profile, ThreadRecord, Write},
    team,
};
use crate::domain::{Error, EventKind, Limit, Result, Scope, Status, TeamId, ThreadId, Timestamp};

#[derive(Debug)]
pub(crate) struct Thread {
    profile: Arc<Profile>,
    record: Tracked<ThreadRecord>,
    inbox: Inbox,
    /// Whether the store says that start-up has to load this thread.
    marked_busy: bool,

    // What follows is lost when the actor dies, and nothing depends on it surviving.
    launch: start::Launch,
    in_turn: cover::InTurn,
    /// Callers of a forced stop.
    await_stop: Vec<Caller>,
    wind_down: Option<wind_down::WindDown>,
    /// On a root: seats promised to spawns that their teams have yet to accept.
    seats_promised: usize,
    recent: VecDeque<String>,
    /// How much time the clock had skipped at the last step.
    skipped: Option<i64>,
}

/// A record that knows whether it has changed since it was last written.
#[derive(Debug)]
struct Tracked<T> {
    value: T,
    changed: bool,
}

impl<T> std::ops::Deref for Tracked<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Tracked<T> {
    fn edit(&mut self) -> &mut T {
        self.changed = true;
        &mut self.value
    }

    /// For a change that is not worth a write of its own, and goes out with the next one.
    fn edit_lazily(&mut self) -> &mut T {
        &mut self.value
    }
}

impl Thread {
    /// Rebuilds a thread from its rows. `items` must have the unsettled ones and, unless it is below
    /// the record's floor, the newest.
    pub fn load(profile: Profile, record: ThreadRecord, items: Vec<ItemRecord>) -> Self {
        let closing = record.led.as_ref().filter(|(_, leading)| *leading != Leading::Active);
        let member_of = profile.team.as_ref().map(|team| team.id);
        let mut inbox =
            Inbox::new(profile.id, member_of, record.admitted, closing.map(|(team, _)| team.id));
        for item in items {
            inbox.restore(item, record.turn.as_ref());
        }
        Self {
            profile: Arc::new(profile),
            marked_busy: record.needs_actor(),
            record: Tracked { value: record, changed: false },
            inbox,
            launch: start::Launch::None,
            in_turn: cover::InTurn::default(),
            await_stop: Vec::new(),
            wind_down: None,
            seats_promised: 0,
            recent: VecDeque::new(),
            skipped: None,
        }
    }

    pub(super) fn recover(&mut self, fault: Option<&ActorFault>, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        self.end_turn(turn::End::Crashed, cx);
        if let Some(fault) = fault.filter(|_| self.is_live() && !self.has_given_up()) {
            self.park(&format!("its actor kept failing: {}", fault.cause), true, cx);
        }
        self.advance(cx);
    }

    pub(super) fn handle(&mut self, input: Input, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        match input {
            Input::Call(call, caller) => {
                let answer = self.on_call(call, &caller, cx);
                cx.answer(caller, answer);
            }
            Input::Signal(signal, caller) => self.on_signal(signal, caller, cx),
            Input::Report(report) => self.on_report(report, cx),
            Input::CallerGone(call) => self.undo_call(call, cx),
            Input::BackoffLifted => {}
            Input::SeatReturned => self.seats_promised = self.seats_promised.saturating_sub(1),
        }
        self.advance(cx);
    }

    pub(super) fn tick(&mut self, cx: &mut Cx<'_>) {
        self.follow_clock(cx);
        self.advance(cx);
    }

    fn on_call(&mut self, call: Call, caller: &Caller, cx: &mut Cx<'_>) -> Result<Answer> {
        match call {
            Call::Act(by, act) => self.act(by, act, caller, cx),
            Call::Admit(draft) => self.admit(*draft, cx),
            Call::Seat(birth) => self.seat(birth, caller, cx),
            Call::Stop { force, by } => self.stop_on_call(force, by, caller, cx),
            Call::Control(control, scope) => {
                self.control(control, scope, false, cx);
                Answer::now(self.children())
            }
            Call::Cover { item, turn, completed } => self.cover_for_host(item, turn, completed, cx),
            Call::SetModel(model) => {
                self.check_live()?;
                family::check_setting("the model", model.as_ref().map_or(0, String::len))?;
                self.change_settings(|record| record.model = model, cx)
            }
            Call::SetMode(mode) => {
                self.check_live()?;
                family::check_setting("the mode", mode.as_ref().map_or(0, String::len))?;
                self.change_settings(|record| record.mode = mode, cx)
            }
            Call::Worktree(event, changes) => {
                self.on_worktree(event, changes, cx);
                Answer::now(())
            }
            Call::AwaitStop => self.await_stop(caller, cx),
            Call::SetBudget(budget) => self.set_budget(budget, cx),
            Call::Answer(id, allow) => self.answer(id, allow, cx),
            Call::Steer(item) => self.steer(item, caller, cx),
            Call::Children => Answer::now(self.children()),
            Call::Activity => Answer::now(self.activity()),
            Call::WindDown { deadline } => self.wind_down(deadline, caller, cx),
        }
    }

    fn change_settings(
        &mut self,
        change: impl FnOnce(&mut ThreadRecord),
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        change(self.record.edit());
        cx.emit(EventKind::SettingsChanged { thread: self.id() });
        Answer::now(())
    }

    fn act(&mut self, by: By, act: Act, caller: &Caller, cx: &mut Cx<'_>) -> Result<Answer> {
        if let By::Turn(turn) = by {
            self.check_turn(turn)?;
            self.note_tool_call(&act, cx);
        }
        match act {
            Act::CreateTeam { name, metadata } => self.create_team(name, metadata, cx),
            Act::Spawn(spawn) => self.spawn(by, *spawn, caller, cx),
            Act::Request { child, text } => self.request(child, text, caller, cx),
            Act::StopChild { child, force } => {
                cx.pass(child, Call::Stop { force, by: self.sender(by) }, caller)
            }
            Act::Team(name, call) => self.call_team(name.as_deref(), call, caller, cx),
            Act::Report(text) => self.report(text, caller, cx),
            Act::Wait { threads, mode, timeout } => self.wait(threads, mode, timeout, caller, cx),
            Act::TakeMail(filter) => self.take_mail(&filter, caller, cx),
            Act::Ask(action) => self.ask(action, caller, cx),
            Act::AwaitAnswer(id) => self.await_answer(id, caller),
            Act::Teams => Answer::now(self.teams()),
        }
    }

    fn on_signal(&mut self, signal: Signal, caller: Option<Caller>, cx: &mut Cx<'_>) {
        match signal {
            Signal::Deliver(draft) => drop(self.deliver(*draft, cx)),
            Signal::Withdraw(topic) => self.withdraw(&topic, cx),
            Signal::Adopted { paused } => self.on_adopted(paused),
            Signal::Stop { deadline } => self.stop(deadline, false, cx),
            Signal::Control(control) => self.control(control, Scope::Tree, true, cx),
            Signal::OverBudget(over) => self.on_over_budget(over, cx),
            Signal::Probe(probe) => {
                if let Some(team) = self.member_of() {
                    cx.signal_team(team, team::Signal::Heard { member: self.id(), probe });
                }
            }
            Signal::OpenTasks { team, tasks } => self.on_open_tasks(team, tasks, cx),
            Signal::TaskClaimed(task) => self.on_task_claimed(task, cx),
            Signal::TaskEnded(task) => self.on_task_ended(task, cx),
            Signal::QuestionAdmitted(question) => self.on_question_admitted(question),
            Signal::Answer(draft) => self.on_answer(*draft, cx),
            Signal::QuestionAnswered(question) => self.on_question_answered(question, cx),
            Signal::Unmerged { member, work } => self.on_unmerged(member, *work, cx),
            Signal::Adopt { child, group, asked } => self.adopt(child, group, asked, cx),
            Signal::Asked { child } => {
                self.record.edit().children.entry(child).or_default().open += 1;
            }
            Signal::Outcome(ending) => {
                let item = self.on_outcome(*ending, cx);
                if let Some(caller) = caller {
                    cx.answer(caller, self.receipt(item, false, cx));
                }
            }
            Signal::ChildStopped { child } => self.on_child_stopped(child, cx),
            Signal::SeatTaken => {
                self.seats_promised = self.seats_promised.saturating_sub(1);
                self.record.edit().descendants += 1;
            }
            Signal::SeatFreed => {
                self.record.edit().descendants = self.record.descendants.saturating_sub(1);
            }
            Signal::TurnWanted { thread, ticket } => self.on_turn_wanted(thread, ticket, cx),
            Signal::TurnUnused => {
                self.record.edit().spent.turns = self.record.spent.turns.saturating_sub(1)
            }
            Signal::Used(usage) => self.on_used(usage, cx),
            Signal::TurnGranted { ticket } => self.on_turn_granted(ticket, cx),
            Signal::TurnRefused { ticket, bound } => self.on_turn_refused(ticket, bound, cx),
            Signal::ChildStarved { child, bound: Some(bound) } => {
                _ = self.in_turn.starved.insert(child, bound)
            }
            Signal::ChildStarved { child, bound: None } => _ = self.in_turn.starved.remove(&child),
            Signal::AtWork(members) => self.on_at_work(members, cx),
            Signal::Unseen(unseen) => self.on_unseen(unseen),
            Signal::BoardListed => self.looked_at_team(),
            Signal::TeamRests => {}
            Signal::TeamClosing => self.on_team_closing(),
            Signal::RetireTeam => self.on_retire_team(cx),
        }
    }

    /// Draws every conclusion that the facts and the time allow, and writes what changed.
    fn advance(&mut self, cx: &mut Cx<'_>) {
        self.advance_turn(cx);
        self.advance_waits(cx);
        self.advance_approvals(cx);
        self.advance_watch(cx);
        self.advance_wind_down(cx);
        self.advance_stop(cx);
        self.advance_work(cx);
        self.advance_quiet(cx);
        self.advance_retirement(cx);
        self.advance_launch(cx);
        self.publish(cx);
    }

    pub(super) fn deadline(&self) -> Option<Timestamp> {
        let deadlines = [
            self.turn_deadline(),
            self.in_turn.deadline(),
            self.launch.deadline(),
            self.approval_deadline(),
        ];
        deadlines.into_iter().flatten().min()
    }

    pub(super) fn residence(&self) -> Residence {
        match self.record.life {
            Life::Stopped => Residence::Finished,
            Life::Newborn | Life::Live | Life::Stopping { .. } if self.marked_busy => {
                Residence::Busy
            }
            Life::Newborn | Life::Live | Life::Stopping { .. } => Residence::Idle,
        }
    }

    pub fn pending(&self) -> usize {
        self.inbox.len()
    }

    fn id(&self) -> ThreadId {
        self.profile.id
    }

    fn member_of(&self) -> Option<TeamId> {
        self.profile.team.as_ref().map(|team| team.id)
    }

    fn is_live(&self) -> bool {
        matches!(self.record.life, Life::Newborn | Life::Live)
    }

    fn check_live(&self) -> Result<()> {
        if self.is_live() { Ok(()) } else { Err(Error::Stopped(self.id())) }
    }

    fn status(&self) -> Status {
        let record = &*self.record;
        match record.life {
            Life::Stopped => Status::Stopped,
            Life::Stopping { .. } => Status::Stopping,
            Life::Newborn | Life::Live if record.paused.is_some() => Status::Paused,
            Life::Newborn | Life::Live if record.parked.is_some() => Status::Parked,
            Life::Newborn | Life::Live if !record.approvals.is_empty() => Status::Blocked,
            Life::Newborn | Life::Live if record.turn.is_some() => Status::Working,
            Life::Newborn | Life::Live if self.inbox.has_waking() => Status::Starting,
            Life::Newborn | Life::Live if self.is_waiting() => Status::Waiting,
            Life::Newborn | Life::Live => Status::Idle,
        }
    }

    fn is_waiting(&self) -> bool {
        !self.record.owed.is_empty() || self.waits_for_others()
    }

    fn publish(&mut self, cx: &mut Cx<'_>) {
        let status = self.status();
        let has_turn = self.record.turn.is_some() || self.inbox.has_waking();
        let presence = Presence {
            status,
            busy: if status == Status::Stopped {
                !self.record.children.is_empty()
            } else {
                has_turn || self.is_waiting()
            },
            at_work: self.is_at_work(),
            full: self.inbox.waking_len() >= cx.policy.limits.get(Limit::PendingItems),
        };
        let before = self.record.presence;
        if presence != before {
            self.record.edit().presence = presence;
            if status != before.status {
                cx.emit(EventKind::StatusChanged { thread: self.id(), status });
            }
            self.tell_teams(before, cx);
        }

        let busy = self.record.needs_actor();
        if busy != std::mem::replace(&mut self.marked_busy, busy) {
            cx.write(Write::Busy(self.id(), busy));
        }
        if std::mem::take(&mut self.record.changed) || self.inbox.floor() > self.record.floor {
            let record = self.record.edit_lazily();
            (record.floor, record.admitted) = (self.inbox.floor(), self.inbox.admitted());
            cx.write(Write::Thread(self.profile.id, Box::new(record.clone())));
        }
    }
}
