//! Agents that remember nothing between turns, and whose turns fail now and then.
//!
//! A job is a chain of tasks. Each one's result is a digit after the result before it, so the last
//! has them all. Some digits have to be asked for, from a peer or from a child.

use std::time::Duration;

use teamwake::{
    Error, LeftKind, NewTask, Status, Task, TaskStatus,
    provider::{ProviderError, Turn},
    tools::*,
};

type Result<T> = std::result::Result<T, ProviderError>;

/// A job's prompt says how its lead hands out the work, and who forgets things.
pub const KINDS: [&str; 4] = ["assign", "broadcast", "assign to the forgetful", FORGETFUL_LEAD];
const FORGETFUL_LEAD: &str = "assign to the forgetful, and never look again";
pub const RESULT: &str = "123456";
pub const WAITING: &str = "waiting";
const MEMBERS: [&str; 2] = ["alice", "bob"];

fn may_fail() -> Result<()> {
    let soon = Some(Duration::from_millis(5));
    match fastrand::u32(0..60) {
        0 => Err(ProviderError::fatal("a planted fault")),
        1 => Err(ProviderError::retryable("a planted fault")),
        2 | 3 => Err(ProviderError::rate_limited("a planted fault", soon)),
        _ => Ok(()),
    }
}

pub async fn lead(turn: Turn) -> Result<String> {
    let tools = turn.tools();
    // The first item of every thread is what it was made for.
    let job = format!("it_{}_1", &turn.envelope().thread.to_string()["th_".len()..]);
    let job = tools.call(ItemRead::new(job.parse::<teamwake::ItemId>()?)).await?.text;
    let tasks = match tools.call(TeamTasksList::new()).await {
        Err(Error::NoTeam) => tools.call(TeamCreate::new("crew")).await.map(|_| Vec::new())?,
        list => list?.tasks,
    };
    may_fail()?;
    if tasks.is_empty() {
        hand_out(&turn, &job).await?;
    }

    let members = tools.call(TeamRoster::new()).await?.members;
    let tasks = tools.call(TeamTasksList::new()).await?.tasks;
    let Some(next) = tasks.iter().find(|task| task.status != TaskStatus::Completed) else {
        tools.call(TeamCleanup::new().force(true)).await?;
        may_fail()?;
        return Ok(tasks.last().and_then(|task| task.result.clone()).unwrap());
    };
    let holder = next.assignee.as_deref().unwrap_or(MEMBERS[0]);
    let is_idle = |member: &teamwake::Member| !member.at_work || member.status == Status::Parked;
    if job != FORGETFUL_LEAD
        && members.iter().any(|member| member.name == holder && is_idle(member))
    {
        tools.call(TeamMessage::new(holder, "go on")).await?;
    }
    Ok(WAITING.into())
}

async fn hand_out(turn: &Turn, job: &str) -> Result<()> {
    let tools = turn.tools();
    for name in MEMBERS {
        match tools.call(TeamSpawn::new(name, "stand by").agent("member")).await {
            Ok(_) | Err(Error::NameTaken(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    // With no request open, the board alone keeps the job going.
    tools.call(ThreadWait::new()).await?;
    let task = |digit: usize| {
        let task = NewTask::new(format!("{digit} {job}")).key(digit.to_string());
        let task = if digit > 1 { task.depends_on((digit - 1).to_string()) } else { task };
        if job == "broadcast" { task } else { task.assignee(MEMBERS[digit % 2]) }
    };
    tools.call(TeamTasksAdd::new((1..=RESULT.len()).map(task).collect::<Vec<_>>())).await?;
    if job == "broadcast" {
        tools.call(TeamBroadcast::new("take the tasks")).await?;
    }
    Ok(())
}

pub async fn member(turn: Turn) -> Result<String> {
    let tools = turn.tools();
    may_fail()?;
    let questions: Vec<_> = turn.mail().iter().filter(|mail| mail.text == "may I?").collect();
    if questions.len() == turn.mail().len() {
        return Ok("yes".into());
    }
    for asker in questions.iter().filter_map(|mail| mail.item.from_name.as_ref()) {
        tools.call(TeamMessage::new(asker, "yes")).await?;
    }

    // An empty reply would let an earlier one stand.
    let last_word = if has_waited(&turn) || fastrand::bool() { "finished" } else { "" };
    let mut held = turn.envelope().left.iter().filter_map(|left| match left.kind {
        LeftKind::Task { task, status: TaskStatus::InProgress, .. } => Some(task),
        _ => None,
    });
    loop {
        let claim = held.next().into_iter().fold(TeamClaim::new(), TeamClaim::task_id);
        let Claimed { task: Some(task), inputs, .. } = tools.call(claim).await? else {
            return Ok(last_word.into());
        };
        tokio::time::sleep(Duration::from_millis(3)).await;
        may_fail()?;
        if must_wait(&turn, &task).await? {
            return Ok(WAITING.into());
        }
        if task.content.contains("forgetful") && fastrand::u32(0..5) == 0 {
            return Ok(last_word.into());
        }
        let inputs = inputs.unwrap_or_default();
        let before = inputs.lines().find(|line| line.parse::<u32>().is_ok()).unwrap_or_default();
        let result = format!("{before}{}", &task.content[..1]);
        tools.call(TeamTasksComplete::new(task.id).result(result)).await?;
        may_fail()?;
    }
}

fn has_waited(turn: &Turn) -> bool {
    turn.envelope().items.iter().any(|item| item.answers.is_some() || item.outcome.is_some())
}

/// Asks for leave to do the task, if it needs that and this turn brings no answer.
async fn must_wait(turn: &Turn, task: &Task) -> Result<bool> {
    if has_waited(turn) {
        return Ok(false);
    }
    let peer = MEMBERS.into_iter().find(|name| task.assignee.as_deref() != Some(name)).unwrap();
    match &task.content[..1] {
        "2" => {
            turn.tools().call(TeamMessage::new(peer, "may I?").ask(true)).await?;
        }
        "5" => {
            turn.tools().call(ThreadSpawn::new("may I?")).await?;
        }
        _ => return Ok(false),
    }
    Ok(true)
}
