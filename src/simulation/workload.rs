//! What hosts and agents do. Most of it is refused some of the time, which is part of the test.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    reply::{Checked, Prepared},
    world::{Stage, World},
};
use crate::{
    domain::{
        Action, Budget, ItemKind, Limit, Limits, NewTask, Progress, QuestionId, Quota, Recovery,
        Schedule, Scope, Sender, TaskId, TaskStatus, Text, ThreadId, Usage, tools::WaitMode,
    },
    machine::{
        Cx, Policy,
        message::{
            Acting, Call, CallId, Control, Draft, Letter, Options, OwnTeam, SpawnAs, ThreadInput,
            act::{self, MailFilter, When},
            attempt::{CheckEnd, Report},
            to_team::{self, Content, TeamCall},
            to_thread::{
                Admit, AnswerApproval, AnswerQuestion, ApplyControl, Steer, Stop, WriteJournal,
            },
        },
    },
};

pub const TENANT: &str = "tenant";
/// Few names, so that they collide and are reused.
const NAMES: [&str; 3] = ["a", "b", "c"];

pub fn policy(rng: &mut Rng) -> Policy {
    let tight = Limits::default()
        .with(Limit::PendingItems, 4)
        .with(Limit::TreeThreads, 5)
        .with(Limit::BackAndForth, 3);
    Policy {
        limits: if rng.u32(0..4) == 0 { tight } else { Limits::default() },
        batch_window: Duration::from_millis(if rng.bool() { 0 } else { 250 }),
        shutdown_deadline: Duration::from_secs(20),
        max_attempts: rng.u32(1..=5),
        recovery: if rng.u32(0..4) == 0 { Recovery::Report } else { Recovery::Retry },
        approval_expiry: Duration::from_secs(100),
        stall_after: Duration::from_secs(60),
        turn_timeout: Duration::from_secs(300),
        budget: if rng.u32(0..4) == 0 {
            let most = rng.u64(1..12);
            if rng.bool() {
                Budget::unlimited().turns(most)
            } else {
                Budget::unlimited().tokens(most)
            }
        } else {
            Budget::unlimited()
        },
        question_expiry: rng.bool().then_some(Duration::from_secs(100)),
        max_refusals: rng.u32(0..4),
        default_quota: match rng.u32(0..8) {
            0 => Quota::unlimited().budget(Budget::unlimited().turns(rng.u64(1..12))),
            1 => Quota::unlimited().budget(Budget::unlimited().tokens(rng.u64(1..12))),
            _ => Quota::unlimited(),
        },
        ..Policy::default()
    }
}

pub fn free_tenant(cx: &mut Cx<'_>) {
    cx.hold_tenant(TENANT, false);
    cx.set_quota(TENANT, Some(Quota::unlimited())).unwrap();
}

pub fn check_end(rng: &mut Rng) -> CheckEnd {
    match rng.u32(0..12) {
        0 => CheckEnd::Broken("no such program".into()),
        1..5 => CheckEnd::Refused("a test fails".into()),
        _ => CheckEnd::Passed,
    }
}

pub fn answer(id: QuestionId) -> AnswerQuestion {
    AnswerQuestion { id, text: text(), declines: id.seq.is_multiple_of(4) }
}

fn schema(rng: &mut Rng) -> Option<Arc<Value>> {
    (rng.u32(0..16) == 0).then(|| Arc::new(json!({"type": "integer"})))
}

fn set_timer(rng: &mut Rng, recurs: bool) -> act::SetTimer {
    let time = Duration::from_secs(rng.u64(1..100));
    let when =
        if recurs { When::Always(Box::new(Schedule::every(time))) } else { When::After(time) };
    act::SetTimer { text: name(rng), when }
}

fn text() -> Text {
    "some text".into()
}

fn name(rng: &mut Rng) -> String {
    NAMES[rng.usize(..NAMES.len())].into()
}

fn spawn(rng: &mut Rng, role: SpawnAs) -> act::Spawn {
    let needs_plan = rng.u32(0..10) == 0;
    let group = (rng.u32(0..3) == 0).then(|| "group".into());
    let options = Options {
        name: Some(name(rng)),
        needs_plan,
        group,
        reply_schema: schema(rng),
        ..Options::default()
    };
    act::Spawn { options: Box::new(options), prompt: text(), role }
}

fn spawn_member(rng: &mut Rng) -> act::Spawn {
    spawn(rng, SpawnAs::Member { team: None, claim: None })
}

fn create_team(rng: &mut Rng) -> act::CreateTeam {
    act::CreateTeam { name: name(rng), metadata: Default::default() }
}

fn prepare<C: Call<Reply: Checked> + 'static>(call: C, world: &World) -> Prepared<C::Any> {
    world.prepare(call, Default::default())
}

fn team_call(world: &mut World) -> Prepared<TeamCall> {
    let task = world.rng.choice(world.durable.tasks.keys()).map(|(_, task)| *task);
    let rng = &mut world.rng;
    let wake = rng.u32(0..4) > 0;
    let asks = wake && rng.bool();
    let content = Content::new(text(), wake);
    match (rng.u32(0..23), task) {
        (0..4, _) => {
            prepare(to_team::Message { to: "lead".into(), content, asks, approves: None }, world)
        }
        (4..8, _) => {
            let approves = (rng.u32(0..8) == 0).then(|| rng.bool());
            prepare(to_team::Message { to: name(rng), content, asks, approves }, world)
        }
        (8..10, _) => prepare(to_team::Broadcast(content), world),
        (10..12, _) => prepare(to_team::Shutdown { member: name(rng), force: rng.bool() }, world),
        (12..14, _) => prepare(to_team::Cleanup { force: rng.bool() }, world),
        (14..16, _) => prepare(to_team::Claim { task: None, member: None }, world),
        (16..18, Some(task)) => {
            let status = if rng.bool() { TaskStatus::Completed } else { TaskStatus::Cancelled };
            prepare(to_team::EndTask { task, status, result: None }, world)
        }
        (18, Some(task)) => {
            prepare(to_team::AssignTask { task, assignee: rng.bool().then(|| name(rng)) }, world)
        }
        (19, Some(task)) => prepare(to_team::GetTask(task), world),
        (20, task) => {
            let status = rng.choice([None, Some(TaskStatus::Pending), Some(TaskStatus::Completed)]);
            let after = if asks { task } else { None };
            prepare(to_team::ListTasks { status: status.flatten(), after }, world)
        }
        (_, task) => {
            // A long one is not in the team's memory when it is needed.
            let mut new = NewTask::new("a task".repeat(if asks { 200 } else { 1 }));
            if let Some(task) = task
                && wake
            {
                new = new.depends_on(task);
            }
            if rng.bool() {
                new = new.assignee(name(rng));
            }
            prepare(to_team::AddTasks(vec![new]), world)
        }
    }
}

pub fn agent_acts(world: &mut World) {
    let running = world
        .attempts
        .values()
        .filter_map(|stage| if let Stage::Running(turn) = stage { Some(*turn) } else { None });
    let Some(turn) = world.rng.choice(running.collect::<Vec<_>>()) else { return };
    let child = world.rng.choice(world.durable.threads[&turn.thread].children.keys()).copied();
    let team_call = team_call(world);
    let rng = &mut world.rng;
    let act = match (rng.u32(0..36), child) {
        (0..3, _) => prepare(create_team(rng), world),
        (3..8, _) => prepare(spawn_member(rng), world),
        (8..10, _) => prepare(spawn(rng, SpawnAs::Child), world),
        (10..12, Some(child)) => prepare(act::Request { child, text: text() }, world),
        (12, Some(child)) => prepare(act::StopChild { child, force: rng.bool() }, world),
        (13..15, _) => prepare(act::ReportEarly(text()), world),
        (15..17, _) => {
            let mode = if rng.bool() { WaitMode::All } else { WaitMode::Any };
            let wait = act::Wait { threads: None, mode, timeout: Duration::from_secs(5) };
            // A call that waits does not keep its turn from ending.
            world.call(Acting::in_turn(turn), wait);
            return;
        }
        (17..19, _) => prepare(act::TakeMail(MailFilter::default()), world),
        (19, _) => prepare(act::AskPermission(Action::new(name(rng))), world),
        (20, _) => {
            let recent = CallId(world.calls.saturating_sub(rng.u64(0..4)));
            world.post(Letter::Thread(turn.thread, ThreadInput::CallerGone(recent)));
            return;
        }
        (21, _) => {
            let usage = Progress::Usage(Usage::new(1, 1, 0.0));
            world.report(
                turn.thread,
                Report::Progress(turn, vec![crate::domain::transcript::Note::Progress(usage)]),
            );
            return;
        }
        (22, _) => prepare(set_timer(rng, false), world),
        (23, _) => {
            let expiry = rng.bool().then_some(Duration::from_secs(5));
            prepare(act::AskHost { text: name(rng), options: Vec::new(), expiry }, world)
        }
        (24, _) => prepare(act::NoteTaskCheck(TaskId(1), check_end(rng)), world),
        (25, _) => {
            let write = WriteJournal { turn, entries: vec![text()], replaces: rng.u32(0..4) == 0 };
            let pending = world.call(turn.thread, write);
            world.held.entry(turn).or_default().push(pending);
            return;
        }
        _ => {
            let only_waits = matches!(team_call.call, TeamCall::Cleanup(..));
            let pending = world.send(OwnTeam { turn, name: None }, team_call);
            if !only_waits {
                world.held.entry(turn).or_default().push(pending);
            }
            return;
        }
    };
    let pending = world.send(Acting::in_turn(turn), act);
    world.held.entry(turn).or_default().push(pending);
}

pub fn host_acts(world: &mut World) {
    let id = match world.rng.choice(world.durable.threads.keys()).copied() {
        Some(id) if world.rng.u32(0..20) > 0 => id,
        Some(_) | None => return create_root(world),
    };
    let team = world.rng.choice(world.durable.teams.keys()).copied();
    let item = world.durable.items_of(id).next_back().map(|record| record.item.id);
    let approval = world.rng.choice(&world.durable.approvals).copied();
    if world.rng.u32(0..6) == 0 {
        return host_orchestrates(world, id);
    }
    let rng = &mut world.rng;
    let scope = if rng.bool() { Scope::Tree } else { Scope::Thread };
    match (rng.u32(0..24), team, item, approval) {
        (0, ..) => {
            let control = if rng.bool() { Control::Pause } else { Control::Suspend };
            world.call(id, ApplyControl(control, scope))
        }
        (1..3, ..) => world.call(id, ApplyControl(Control::Resume, scope)),
        (3, ..) => world.call(id, ApplyControl(Control::Interrupt, scope)),
        (4, ..) if rng.bool() => {
            let force = rng.bool();
            world.call(id, Stop { force, by: Sender::Host })
        }
        (5..7, ..) => {
            let call = create_team(rng);
            world.call(Acting::for_host(id), call)
        }
        (7..10, ..) => {
            let call = spawn_member(rng);
            world.call(Acting::for_host(id), call)
        }
        (10..12, _, Some(item), _) => world.call(id, Steer(item)),
        (12..14, _, _, Some(id)) => {
            let allow = rng.bool();
            world.call(id.thread, AnswerApproval { id, allow })
        }
        (14..18, Some(team), ..) => {
            let mut prepared = team_call(world);
            if let TeamCall::Message(message, _) = &mut prepared.call {
                message.asks = false;
            }
            world.send(team, prepared)
        }
        _ => {
            let mut prompt = prompt();
            prompt.0.reply_schema = schema(rng);
            world.call(id, prompt)
        }
    };
}

fn host_orchestrates(world: &mut World, thread: ThreadId) {
    let question = world.rng.choice(&world.durable.questions).copied();
    let timer = world.rng.choice(world.durable.timers.keys()).copied();
    match (world.rng.u32(0..8), question, timer) {
        (0..3, Some(id), _) => drop(world.call(id.thread, answer(id))),
        (3, _, Some(id)) => drop(world.call(Acting::for_host(id.thread), act::CancelTimer(id))),
        (4..6, ..) => {
            let held = world.rng.u32(0..3) == 0;
            world.change_shared(|cx| cx.hold_tenant(TENANT, held));
        }
        (number, ..) => {
            let call = set_timer(&mut world.rng, number == 7);
            world.call(Acting::for_host(thread), call);
        }
    }
}

pub fn prompt() -> Admit {
    Admit(Box::new(Draft::new(ItemKind::Prompt, Sender::Host, text())))
}

fn create_root(world: &mut World) {
    let id = world.create_root();
    world.call(id, prompt());
}
