//! Agents that remember nothing between turns. A job is a chain of tasks, each of which makes a file
//! in a member's worktree. It is done when the lead's directory has them all.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    LEASE,
    log::{Line, Log, now},
};
use crate::{
    domain::{Error, NewTask, ProviderError, TaskStatus, tools::*},
    provider::Turn,
};

type Result<T> = std::result::Result<T, ProviderError>;

pub const FILES: [&str; 4] = ["one", "two", "three", "four"];
pub const DONE: &str = "done";
const MEMBERS: [&str; 2] = ["alice", "bob"];
const LINGER: &str = "linger";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    LocalLead,
    RemoteLead,
    /// Its one member never ends its turn, and the host cleans the team up.
    Lingering,
}

pub async fn lead(turn: Turn, log: Log) -> Result<String> {
    log.write(&Line::Began { envelope: turn.envelope().clone(), at: now() });
    match lead_team(&turn).await {
        // An earlier turn, or the host, has cleaned up.
        Err(Error::NoTeam | Error::TeamArchived(_)) => Ok(DONE.into()),
        Err(Error::NotStopped(_) | Error::TeamBusy { .. }) | Ok(false) => Ok("waiting".into()),
        Ok(true) => Ok(DONE.into()),
        Err(error) => Err(error.into()),
    }
}

/// Returns whether the job is done.
async fn lead_team(turn: &Turn) -> crate::domain::Result<bool> {
    let tools = turn.tools();
    tools.keyed("team").call(TeamCreate::new("crew")).await?;
    if turn.thread().metadata.contains_key(LINGER) {
        tools.keyed(LINGER).call(TeamSpawn::new(LINGER, "go on for ever").agent("member")).await?;
        return tools.call(TeamRoster::new()).await.map(|_| false);
    }
    for name in MEMBERS {
        tools.keyed(name).call(TeamSpawn::new(name, "do your tasks").agent("member")).await?;
    }
    let task = |(at, file): (usize, &&str)| {
        let task = NewTask::new(*file).key(*file).assignee(MEMBERS[at % 2]);
        if at > 0 { task.depends_on(FILES[at - 1]) } else { task }
    };
    tools
        .keyed("tasks")
        .call(TeamTasksAdd::new(Vec::from_iter(FILES.iter().enumerate().map(task))))
        .await?;

    let tasks = tools.call(TeamTasksList::new()).await?.tasks;
    if tasks.iter().any(|task| task.status != TaskStatus::Completed) {
        return Ok(false);
    }
    for name in MEMBERS {
        tools.call(TeamMerge::new(name)).await?;
    }
    tools.call(TeamCleanup::new()).await.map(|_| true)
}

pub async fn member(turn: Turn, log: Log) -> Result<String> {
    log.write(&Line::Began { envelope: turn.envelope().clone(), at: now() });
    tokio::spawn(keep_talking(turn.clone(), log.clone()));
    let (tools, thread) = (turn.tools(), turn.thread());
    if thread.name.as_deref() == Some(LINGER) {
        log.write(&Line::Lingers { job: thread.root_metadata[LINGER].parse().unwrap() });
        turn.cancellation().cancelled().await;
        return Err(ProviderError::retryable("cancelled"));
    }
    loop {
        let tasks = tools.call(TeamTasksList::new()).await?.tasks;
        let held = tasks
            .into_iter()
            .find(|task| task.status == TaskStatus::InProgress && task.assignee == thread.name);
        let task = match held {
            Some(held) => Some(held),
            None => tools.call(TeamClaim::new()).await?.task,
        };
        let Some(task) = task else { return Ok("I have nothing to do".into()) };
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..400))).await;
        let file = thread.cwd.as_ref().unwrap().join(&task.content);
        std::fs::write(file, &task.content).map_err(ProviderError::retryable)?;
        tools.call(TeamTasksComplete::new(task.id)).await?;
    }
}

/// An agent that does not notice the end of its turn.
async fn keep_talking(turn: Turn, log: Log) {
    let (id, mut calls_after_end) = (turn.envelope().turn, 0);
    for number in 0.. {
        let text = format!("{id} says {number}");
        log.write(&Line::Sends { turn: id, text: text.clone(), at: now() });
        if let Ok(sent) = turn.tools().call(TeamMessage::new("lead", text).wake(false)).await {
            log.write(&Line::Acknowledged(sent.item));
        }
        calls_after_end += usize::from(turn.cancellation().is_cancelled());
        // A turn's end is stored only after its files. The last call waits, so that it comes later still.
        let pause = match calls_after_end {
            0..3 => Duration::from_millis(150),
            3 => LEASE,
            _ => return,
        };
        tokio::time::sleep(pause).await;
    }
}

pub fn label(kind: Kind, job: usize) -> (&'static str, String) {
    (if kind == Kind::Lingering { LINGER } else { "job" }, job.to_string())
}
