//! A job's agents. They remember nothing between turns: they know what a turn tells them, and
//! what their tools return.

use std::{rc::Rc, time::Duration};

use fastrand::Rng;

use super::{
    plan::{Plan, Source},
    script::Turn,
};
use crate::{
    domain::{
        Action, Changes, Error, ItemKind, LEAD, LeftKind, Member, NewTask, Origin, Progress,
        Result, Status, Task, TaskStatus, ThreadId, Usage,
        tools::{Claimed, WaitMode},
    },
    machine::{
        message::{
            Options, SpawnAs,
            act::{self, Permission, Spawn, WaitEnd, WaitResult},
            to_team::{self, Content},
            to_thread::{NoteWorktree, WorktreeEvent},
        },
        record::Teams,
    },
};

/// What an agent says when it ends a turn to wait.
pub const WAITING: &str = "waiting";

pub async fn run(turn: Turn, plan: Rc<Plan>, mut rng: Rng) -> Result<String> {
    turn.report(Progress::Usage(Usage::new(1, 0, 0.0))).await;
    let texts = || turn.dispatch.items.iter().map(|item| &**item.text.whole().unwrap());
    let asked: Vec<_> =
        texts().filter_map(|text| text.strip_prefix("number of ")?.parse().ok()).collect();
    let answer: Vec<_> =
        asked.iter().map(|task| format!("{task}={}", Plan::number(*task))).collect();
    let answer = answer.join(" ");

    let teams = turn.act(act::GetTeams).await?;
    let is_lead = turn.dispatch.start.envelope.thread == ThreadId(1);
    let has_other_mail = asked.len() < turn.dispatch.items.len();
    if !has_other_mail || !is_lead && teams.member_of.is_none() {
        return Ok(answer);
    }
    // Its reply is for other work, so it answers by message.
    for asker in turn.dispatch.items.iter().filter(|item| item.item.asks) {
        send(&turn, asker.item.from_name.as_deref().unwrap(), &answer, false).await?;
    }
    if is_lead {
        lead(&turn, &plan, teams, &mut rng).await
    } else {
        member(&turn, &plan, &mut rng).await
    }
}

/// Returns false if the teammate has been shut down.
async fn send(turn: &Turn, to: &str, text: &str, asks: bool) -> Result<bool> {
    let content = Content::new(text.into(), true);
    match turn.team(to_team::Message { to: to.into(), content, asks, approves: None }).await {
        Ok(_) => Ok(true),
        Err(Error::Stopped(_) | Error::TeamArchived(_)) => Ok(false),
        Err(error) => Err(error),
    }
}

async fn board(turn: &Turn) -> Result<Vec<Task>> {
    Ok(turn.team(to_team::ListTasks { status: None, after: None }).await?.tasks)
}

async fn lead(turn: &Turn, plan: &Plan, teams: Teams, rng: &mut Rng) -> Result<String> {
    if teams.led.is_none() {
        turn.act(act::CreateTeam { name: "crew".into(), metadata: Default::default() }).await?;
    }
    let tasks = board(turn).await?;
    if tasks.is_empty() {
        hand_out(turn, plan, rng).await?;
        // Half of them wait inside the turn. The others end it, unless a member has failed already.
        let members = turn.team(to_team::GetRoster).await?;
        let are_healthy =
            members.iter().all(|member| !matches!(member.status, Status::Parked | Status::Paused));
        if are_healthy && (rng.bool() || wait(turn).await?.end != WaitEnd::Satisfied) {
            return Ok(WAITING.into());
        }
    }
    let tasks = board(turn).await?;
    let members = turn.team(to_team::GetRoster).await?;
    if tasks.iter().any(|task| !task.status.has_ended()) {
        if !plan.forgetful_lead {
            get_going(turn, &tasks, &members).await?;
            return Ok(WAITING.into());
        } else if members.iter().any(|member| member.at_work) {
            return Ok(WAITING.into());
        } else if rng.bool() {
            return Ok("done".into());
        }
    }

    // There may be no more news to wake it, so it goes on in this turn.
    wait(turn).await?;
    for Member { name, thread, status, .. } in members {
        if status != Status::Stopped {
            turn.team(to_team::Shutdown { member: name, force: true }).await?;
        }
        if !(plan.forgetful_lead && rng.bool()) {
            let merged = plan.changes(thread);
            plan.files.borrow_mut().remove(&thread);
            turn.call(
                thread,
                NoteWorktree { event: WorktreeEvent::Merged(merged), unmerged: Changes::default() },
            )
            .await?;
        }
    }
    turn.team(to_team::Cleanup { force: true }).await?;
    let results =
        board(turn).await?.into_iter().filter_map(|task| task.result?.parse::<u64>().ok());
    Ok(results.sum::<u64>().to_string())
}

async fn wait(turn: &Turn) -> Result<WaitResult> {
    turn.act(act::Wait { threads: None, mode: WaitMode::All, timeout: Duration::from_secs(50) })
        .await
}

async fn hand_out(turn: &Turn, plan: &Plan, rng: &mut Rng) -> Result<()> {
    for name in &plan.members {
        let origin = Origin {
            git_dir: ".git".into(),
            base: "head".into(),
            prefix: "".into(),
            branch_prefix: "teamwake".into(),
            note: String::new(),
        };
        let group = rng.bool().then(|| "crew".into());
        let options = Options {
            name: Some((*name).into()),
            origin: Some(origin),
            group,
            ..Options::default()
        };
        let spawn = Spawn {
            options: Box::new(options),
            prompt: "stand by".into(),
            role: SpawnAs::Member { team: None, claim: None },
        };
        match turn.act(spawn).await {
            Ok(_) | Err(Error::NameTaken(_)) => {}
            Err(error) => return Err(error),
        }
    }
    // Then no request is open, and the board alone has to keep the job going.
    if rng.bool() {
        wait(turn).await?;
    }
    let task = |(index, step): (usize, &super::plan::Step)| {
        let task = step
            .depends_on
            .iter()
            .fold(NewTask::new(index.to_string()).key(index.to_string()), NewTask::depends_on);
        if plan.assigns { task.assignee(*rng.choice(&plan.members).unwrap()) } else { task }
    };
    turn.team(to_team::AddTasks(plan.tasks.iter().enumerate().map(task).collect())).await?;
    if !plan.assigns {
        announce(turn).await?;
    }
    Ok(())
}

async fn announce(turn: &Turn) -> Result<()> {
    turn.team(to_team::Broadcast(Content::new("take tasks".into(), true))).await.map(drop)
}

/// Sees to each ready task that nobody is working on.
async fn get_going(turn: &Turn, tasks: &[Task], members: &[Member]) -> Result<()> {
    let healthy = members.iter().find(|member| member.status != Status::Parked);
    for task in tasks
        .iter()
        .filter(|task| matches!(task.status, TaskStatus::Pending | TaskStatus::InProgress))
    {
        let holder = members.iter().find(|member| task.assignee.as_ref() == Some(&member.name));
        match (holder, healthy) {
            (Some(holder), _) if holder.at_work => {}
            (Some(holder), Some(other)) if holder.status == Status::Parked => {
                let assignee = Some(other.name.clone());
                match turn.team(to_team::AssignTask { task: task.id, assignee }).await {
                    Ok(_) | Err(Error::TaskEnded { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            (Some(holder), _) => {
                send(turn, &holder.name, "go on", false).await?;
            }
            (None, _) => {
                send(turn, &members[0].name, "go on", false).await?;
            }
        }
    }
    Ok(())
}

async fn member(turn: &Turn, plan: &Plan, rng: &mut Rng) -> Result<String> {
    let mut held = turn.dispatch.start.envelope.left.iter().filter_map(|left| match left.kind {
        LeftKind::Task { task, status: TaskStatus::InProgress, .. } => Some(task),
        _ => None,
    });
    let mut is_waiting = false;
    loop {
        let Claimed { task, inputs } =
            match turn.team(to_team::Claim { task: held.next(), member: None }).await {
                Err(Error::TaskEnded { .. } | Error::TaskTaken { .. }) => continue,
                claimed => claimed?,
            };
        let Some(task) = task else { break };
        let index = task.content.parse().unwrap();
        let Some(number) = find_number(turn, plan, index).await? else {
            is_waiting = true;
            continue;
        };
        let thread = turn.dispatch.start.envelope.thread;
        plan.files.borrow_mut().entry(thread).or_default().push(format!("{index}.txt"));
        if plan.forgetful_members && rng.u32(0..3) == 0 {
            break;
        }
        let inputs = inputs
            .iter()
            .flat_map(|inputs| inputs.lines())
            .filter_map(|line| line.parse::<u64>().ok());
        let result = Some((number + inputs.sum::<u64>()).to_string().into());
        match turn
            .team(to_team::EndTask { task: task.id, status: TaskStatus::Completed, result })
            .await
        {
            Ok(_) | Err(Error::NotClaimant(_) | Error::TaskEnded { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(match (is_waiting, has_waited(turn) || rng.bool()) {
        (true, _) => WAITING,
        (false, true) => "finished",
        (false, false) => "",
    }
    .into())
}

fn has_waited(turn: &Turn) -> bool {
    turn.dispatch.items.iter().map(|record| &record.item).any(|item| {
        let is_answer = item.answers.is_some() || item.question.is_some();
        is_answer || item.outcome.is_some() || item.kind == ItemKind::Reminder
    })
}

/// Returns none if it has asked somebody, and must wait.
async fn find_number(turn: &Turn, plan: &Plan, task: usize) -> Result<Option<u64>> {
    let (items, question) = (&turn.dispatch.items, format!("number of {task}"));
    let mut words = items.iter().flat_map(|item| item.text.whole().unwrap().split(' '));
    if let Some(told) = words.find_map(|word| word.strip_prefix(&format!("{task}="))) {
        return Ok(told.parse().ok());
    }
    let ask = async |name: &str| {
        Ok((!send(turn, name, &question, true).await?).then(|| Plan::number(task)))
    };
    match plan.tasks[task].source {
        Source::Approval => {
            if let Permission::Pending(id) =
                turn.act(act::AskPermission(Action::new("write"))).await?
            {
                turn.act(act::AwaitApproval(id)).await?;
            }
        }
        Source::Itself => {}
        // Whoever it asked has failed, or has said something else.
        _ if has_waited(turn) => {}
        Source::Person => {
            let ask = act::AskHost { text: question, options: Vec::new(), expiry: None };
            return turn.act(ask).await.map(|_| None);
        }
        Source::Reminder => {
            let when = act::When::After(Duration::from_secs(30));
            return turn.act(act::SetTimer { text: "look again".into(), when }).await.map(|_| None);
        }
        Source::Lead => return ask(LEAD).await,
        Source::Peer => {
            let members = turn.team(to_team::GetRoster).await?;
            let peer =
                members.iter().find(|member| member.thread != turn.dispatch.start.envelope.thread);
            return ask(&peer.unwrap().name).await;
        }
        Source::Child => {
            let spawn =
                Spawn { options: Box::default(), prompt: question.into(), role: SpawnAs::Child };
            return turn.act(spawn).await.map(|_| None);
        }
    }
    Ok(Some(Plan::number(task)))
}
