//! The demo's agents. They keep nothing in memory between turns: the board and the mail are their
//! memory, which is why one of them can crash and lose nothing.

use std::{sync::Arc, time::Duration};

use teamwake::{
    ItemKind, NewTask, Progress, Task, TaskStatus,
    provider::{ProviderError, Tools, Turn},
    tools::*,
};

use super::survey::{Survey, Totals};

const MEMBERS: [&str; 3] = ["alice", "bob", "carol"];
/// The member whose provider panics on its first attempt.
const UNLUCKY: &str = "bob";

type Result<T> = std::result::Result<T, ProviderError>;

pub async fn lead(turn: Turn, survey: Arc<Survey>) -> Result<String> {
    let tools = turn.tools();
    if turn.mail().iter().any(|mail| mail.item.kind == ItemKind::Prompt) {
        tools.call(TeamCreate::new("survey")).await?;
        tools.call(TeamTasksAdd::new(survey.tasks().map(NewTask::new).collect::<Vec<_>>())).await?;
        for name in MEMBERS {
            tools.call(TeamSpawn::new(name, name).agent("surveyor")).await?;
        }
        return Ok("The team is at work.".into());
    }

    // Woken by the first reports, it waits for the rest. What it reads here will not wake it, and
    // nor will the note that the unlucky member leaves behind its back.
    let woken_by = turn.mail().iter().filter(|mail| mail.item.outcome.is_some());
    let mut reports: Vec<_> = woken_by.map(|mail| mail.text.clone()).collect();
    while reports.len() < MEMBERS.len() {
        let outcomes = tools.call(ThreadWait::new()).await?.outcomes;
        reports.extend(outcomes.into_iter().map(|outcome| outcome.text));
    }
    for name in MEMBERS {
        tools.call(TeamShutdown::new(name)).await?;
    }
    tools.call(TeamCleanup::new()).await?;

    let mut totals = Totals { unreadable: survey.unlisted.clone(), ..Totals::default() };
    for report in reports {
        totals += serde_json::from_str(&report).map_err(|_| ProviderError::fatal(report))?;
    }
    serde_json::to_string(&totals).map_err(ProviderError::fatal)
}

/// Its request is its own name. It takes `pace` over each file.
pub async fn surveyor(turn: Turn, survey: Arc<Survey>, pace: Duration) -> Result<String> {
    let (tools, request) = (turn.tools(), &turn.mail()[0]);
    let name = request.text.as_str();
    let mut totals = Totals::default();
    if request.item.redelivered {
        tools
            .call(TeamMessage::new("lead", "I crashed, and have taken up my tasks again."))
            .await?;
        for task in tasks_of(tools, name).await? {
            totals += work(tools, &survey, task).await?;
        }
    }
    loop {
        let task = tools.call(TeamClaim::new()).await?.task;
        if name == UNLUCKY && !request.item.redelivered {
            // A real panic, without the default hook's report in the middle of the timeline.
            std::panic::resume_unwind(Box::new("a fault that the demo planted"));
        }
        let Some(task) = task else { break };
        if !pace.is_zero() {
            turn.report(Progress::Text(format!("{}\n", task.content)));
            tokio::time::sleep(pace).await;
        }
        totals += work(tools, &survey, task).await?;
    }
    // A report this short is never cut, however many files are unreadable.
    let more = totals.unreadable.drain(totals.unreadable.len().min(2)..).count();
    totals.unreadable.extend((more > 0).then(|| format!("and {more} more of {name}'s files")));
    serde_json::to_string(&totals).map_err(ProviderError::fatal)
}

async fn work(tools: &Tools, survey: &Arc<Survey>, task: Task) -> Result<Totals> {
    let survey = survey.clone();
    let totals = tokio::task::spawn_blocking(move || survey.measure(&task.content));
    let totals = totals.await.map_err(ProviderError::retryable)?;
    if task.status != TaskStatus::Completed {
        tools.call(TeamTasksComplete::new(task.id)).await?;
    }
    Ok(totals)
}

async fn tasks_of(tools: &Tools, name: &str) -> Result<Vec<Task>> {
    let (mut own, mut list) = (Vec::new(), TeamTasksList::new());
    loop {
        let page = tools.call(list).await?;
        own.extend(page.tasks.into_iter().filter(|task| task.assignee.as_deref() == Some(name)));
        let Some(next) = page.next else { return Ok(own) };
        list = TeamTasksList::new().after(next);
    }
}
