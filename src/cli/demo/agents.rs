//! The demo's agents. They keep nothing in memory between turns: the board and the mail are their
//! memory, which is why one of them can crash and lose nothing.
//!
//! The board has a task for each file, which any member may take, and one that depends on them all
//! and adds them up.

use std::{sync::Arc, time::Duration};

use teamwake::{
    ItemKind, NewTask, Progress, Task,
    provider::{ProviderError, Tools, Turn},
    tools::*,
};

use super::survey::{Survey, Totals};

const MEMBERS: [&str; 3] = ["alice", "bob", "carol"];
/// The member whose provider panics on its first attempt.
const CRASHING_MEMBER: &str = "bob";
/// The last task, and the member that it is assigned to.
const ADD_UP: &str = "Add up the results of all other tasks.";
const ADDER: &str = "alice";

type Result<T> = std::result::Result<T, ProviderError>;

pub async fn lead(turn: Turn, survey: Arc<Survey>) -> Result<String> {
    let tools = turn.tools();
    if turn.mail().iter().any(|mail| mail.item.kind == ItemKind::Prompt) {
        hand_out(tools, &survey).await?;
        // This does not end the request, which stays open until the team is at rest.
        return Ok("The team is at work.".into());
    }

    // The lead may be woken before all is done, and then waits for the rest. What it reads here
    // will not wake it again.
    loop {
        let waited = tools.call(ThreadWait::new()).await?;
        if !waited.timed_out && !waited.mail_waiting {
            break;
        }
    }
    let board = whole_board(tools).await?;
    for name in MEMBERS {
        tools.call(TeamShutdown::new(name)).await?;
    }
    tools.call(TeamCleanup::new()).await?;

    let last = board.iter().find(|task| task.content == ADD_UP);
    let last = last.ok_or_else(|| ProviderError::fatal("the last task is missing"))?;
    let mut totals = result_of(tools, last).await?;
    totals.unreadable.extend(survey.unlisted.clone());
    serde_json::to_string(&totals).map_err(ProviderError::fatal)
}

async fn hand_out(tools: &Tools, survey: &Survey) -> Result<()> {
    tools.call(TeamCreate::new("survey")).await?;
    let files = tools
        .call(TeamTasksAdd::new(survey.tasks().map(NewTask::new).collect::<Vec<_>>()))
        .await?
        .tasks;
    for name in MEMBERS {
        tools.call(TeamSpawn::new(name, name).agent("surveyor").group("surveyors")).await?;
    }
    let last = files.iter().fold(NewTask::new(ADD_UP), |last, file| last.depends_on(file.id));
    tools.call(TeamTasksAdd::new([last.assignee(ADDER)])).await?;
    Ok(())
}

/// It takes `pace` over each file.
pub async fn surveyor(turn: Turn, survey: Arc<Survey>, pace: Duration) -> Result<String> {
    let tools = turn.tools();
    let is_retry = turn.envelope().attempt > 1;
    // Each member's prompt is its own name.
    let should_crash = turn.mail().iter().any(|mail| mail.text == CRASHING_MEMBER);
    if is_retry {
        let note = TeamMessage::new("lead", "I crashed, and have taken up my task again.");
        tools.call(note.wake(false)).await?;
    }
    let mut done = 0;
    loop {
        // A retry first gets the task that it still holds.
        let task = tools.call(TeamClaim::new()).await?.task;
        if should_crash && !is_retry {
            // A real panic, without the default hook's report in the middle of the timeline.
            std::panic::resume_unwind(Box::new("a fault that the demo planted"));
        }
        let Some(task) = task else { return Ok(format!("Tasks done: {done}.")) };
        if !pace.is_zero() {
            turn.report(Progress::Text(format!("{}\n", task.content)));
            tokio::time::sleep(pace).await;
        }
        let totals = if task.content == ADD_UP {
            add_up(tools).await?
        } else {
            measure(&survey, &task).await?
        };
        let result = serde_json::to_string(&totals).map_err(ProviderError::fatal)?;
        tools.call(TeamTasksComplete::new(task.id).result(result)).await?;
        done += 1;
    }
}

async fn measure(survey: &Arc<Survey>, task: &Task) -> Result<Totals> {
    let (survey, task) = (survey.clone(), task.content.clone());
    tokio::task::spawn_blocking(move || survey.measure(&task))
        .await
        .map_err(ProviderError::retryable)
}

async fn add_up(tools: &Tools) -> Result<Totals> {
    const NAMED: usize = 20;
    let mut totals = Totals::default();
    for task in whole_board(tools).await?.iter().filter(|task| task.content != ADD_UP) {
        totals += result_of(tools, task).await?;
    }
    // A result this short fits the limit, however many files are unreadable.
    if totals.unreadable.len() > NAMED {
        let more = totals.unreadable.len() - NAMED;
        totals.unreadable.truncate(NAMED);
        totals.unreadable.push(format!("and {more} more files"));
    }
    Ok(totals)
}

async fn result_of(tools: &Tools, task: &Task) -> Result<Totals> {
    let parse = |task: &Task| serde_json::from_str(task.result.as_deref().unwrap_or_default());
    if let Ok(totals) = parse(task) {
        return Ok(totals);
    }
    // A list cuts long results.
    let whole = tools.call(TeamTasksList::new().task_id(task.id)).await?.tasks;
    let totals = whole.first().and_then(|task| parse(task).ok());
    totals.ok_or_else(|| ProviderError::fatal(format!("{} has no result", task.id)))
}

async fn whole_board(tools: &Tools) -> Result<Vec<Task>> {
    let mut all = Vec::new();
    let mut list = TeamTasksList::new();
    loop {
        let page = tools.call(list).await?;
        all.extend(page.tasks);
        let Some(next) = page.next else { return Ok(all) };
        list = TeamTasksList::new().after(next);
    }
}
