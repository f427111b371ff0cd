//! What hosts and agents do. Most of it is refused some of the time, which is part of the test.

use std::time::Duration;

use fastrand::Rng;

use super::world::{Stage, World};
use crate::{
    domain::{
        Action, Budget, ItemKind, Limit, Limits, NewTask, Permissions, Progress, Recovery, Scope,
        Sender, TaskStatus, Text, Usage, tools::WaitMode,
    },
    machine::{
        CallId, Letter, Policy, team,
        thread::{Act, By, Call, Control, Draft, Input, MailFilter, Options, Report, Role, Spawn},
    },
};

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
        permissions: [("agent".into(), Permissions::Ask)].into(),
        ..Policy::default()
    }
}

fn text() -> Text {
    "some text".into()
}

fn name(rng: &mut Rng) -> String {
    NAMES[rng.usize(..NAMES.len())].into()
}

fn spawn(rng: &mut Rng, role: Role) -> Act {
    let (needs_plan, group) = (rng.u32(0..10) == 0, (rng.u32(0..3) == 0).then(|| "group".into()));
    let options = Options { name: Some(name(rng)), needs_plan, group, ..Options::default() };
    Act::Spawn(Box::new(Spawn { options, prompt: text(), role }))
}

fn team_call(world: &mut World) -> team::Call {
    let task = world.rng.choice(world.durable.tasks.keys()).map(|(_, task)| *task);
    let rng = &mut world.rng;
    let wake = rng.u32(0..4) > 0;
    let (post, asks) = (team::Post::new(text(), wake), wake && rng.bool());
    match (rng.u32(0..23), task) {
        (0..4, _) => team::Call::Message { to: "lead".into(), post, asks, approves: None },
        (4..8, _) => {
            let approves = (rng.u32(0..8) == 0).then(|| rng.bool());
            team::Call::Message { to: name(rng), post, asks, approves }
        }
        (8..10, _) => team::Call::Broadcast(post),
        (10..12, _) => team::Call::Shutdown { member: name(rng), force: rng.bool() },
        (12..14, _) => team::Call::Cleanup { force: rng.bool() },
        (14..16, _) => team::Call::Claim { task: None, member: None },
        (16..18, Some(task)) => team::Call::EndTask {
            task,
            status: if rng.bool() { TaskStatus::Completed } else { TaskStatus::Cancelled },
            result: None,
        },
        (18, Some(task)) => {
            team::Call::AssignTask { task, assignee: rng.bool().then(|| name(rng)) }
        }
        (19, Some(task)) => team::Call::GetTask(task),
        (20, after) => {
            let status = rng.choice([None, Some(TaskStatus::Pending), Some(TaskStatus::Completed)]);
            team::Call::ListTasks { status: status.flatten(), after: after.filter(|_| asks) }
        }
        (_, task) => {
            // A long one is not in the team's memory when it is needed.
            let new = NewTask::new("a task".repeat(if asks { 200 } else { 1 }));
            let new = task.into_iter().filter(|_| wake).fold(new, NewTask::depends_on);
            team::Call::AddTasks(vec![if rng.bool() { new.assignee(name(rng)) } else { new }])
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
    let (call, rng) = (team_call(world), &mut world.rng);
    let act = match (rng.u32(0..32), child) {
        (0..3, _) => Act::CreateTeam { name: name(rng), metadata: Default::default() },
        (3..8, _) => spawn(rng, Role::Member { team: None, claim: None }),
        (8..10, _) => spawn(rng, Role::Child),
        (10..12, Some(child)) => Act::Request { child, text: text() },
        (12, Some(child)) => Act::StopChild { child, force: rng.bool() },
        (13..15, _) => Act::Report(text()),
        (15..17, _) => {
            let mode = if rng.bool() { WaitMode::All } else { WaitMode::Any };
            Act::Wait { threads: None, mode, timeout: Duration::from_secs(5) }
        }
        (17..19, _) => Act::TakeMail(MailFilter::default()),
        (19, _) => Act::Ask(Action::new(name(rng))),
        (20, _) => {
            let recent = CallId(world.calls.saturating_sub(rng.u64(0..4)));
            return world.post(Letter::Thread(turn.thread, Input::CallerGone(recent)));
        }
        (21, _) => {
            return world.report(
                turn.thread,
                Report::Progress(turn, vec![Progress::Usage(Usage::new(1, 1, 0.0))]),
            );
        }
        _ => Act::Team(None, call),
    };
    let only_waits = matches!(act, Act::Wait { .. } | Act::Team(_, team::Call::Cleanup { .. }));
    let call = world.call(turn.thread, Call::Act(By::Turn(turn), act));
    if !only_waits {
        world.held.entry(turn).or_default().push(call);
    }
}

pub fn host_acts(world: &mut World) {
    let known = world.rng.choice(world.durable.threads.keys()).copied();
    let Some(id) = known.filter(|_| world.rng.u32(0..20) > 0) else { return create_root(world) };
    let team = world.rng.choice(world.durable.teams.keys()).copied();
    let item = world
        .durable
        .items
        .range(id.item(0)..=id.item(u64::MAX))
        .next_back()
        .map(|(item, _)| *item);
    let approval = world.rng.choice(&world.durable.approvals).copied();
    let rng = &mut world.rng;
    let scope = if rng.bool() { Scope::Tree } else { Scope::Thread };
    let call = match (rng.u32(0..24), team, item, approval) {
        (0, ..) => Call::Control(if rng.bool() { Control::Pause } else { Control::Suspend }, scope),
        (1..3, ..) => Call::Control(Control::Resume, scope),
        (3, ..) => Call::Control(Control::Interrupt, scope),
        (4, ..) if rng.bool() => Call::Stop { force: rng.bool(), by: Sender::Host },
        (5..7, ..) => {
            Call::Act(By::Host, Act::CreateTeam { name: name(rng), metadata: Default::default() })
        }
        (7..10, ..) => Call::Act(By::Host, spawn(rng, Role::Member { team: None, claim: None })),
        (10..12, _, Some(item), _) => Call::Steer(item),
        (12..14, _, _, Some(approval)) => {
            let allow = rng.bool();
            world.call(approval.thread, Call::Answer(approval, allow));
            return;
        }
        (14..18, Some(team), ..) => {
            let mut call = team_call(world);
            if let team::Call::Message { asks, .. } = &mut call {
                *asks = false;
            }
            return world.call_team(team, call);
        }
        _ => prompt(),
    };
    world.call(id, call);
}

pub fn prompt() -> Call {
    Call::Admit(Box::new(Draft::new(ItemKind::Prompt, Sender::Host, text())))
}

fn create_root(world: &mut World) {
    let id = world.create_root();
    world.call(id, prompt());
}
