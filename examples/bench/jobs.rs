//! Whole jobs, and what each costs in turns and in text for a model.
//!
//! The lead makes a team, gives its members a board of dependent tasks, and ends its turn. Woken
//! again, it checks the board's result, cleans up and answers.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use teamwake::{
    ItemKind, NewTask, Role, Runtime,
    provider::{ProviderError, Turn},
    tools::{
        TeamClaim, TeamCleanup, TeamCreate, TeamSpawn, TeamTasksAdd, TeamTasksComplete,
        TeamTasksList,
    },
};

use crate::{
    crew,
    measure::{Report, Scratch, median, per_second},
};

const MEMBERS: usize = 4;
const TASKS: usize = 20;
const ROUNDS: usize = 5;
const JOBS: usize = 500;
const IN_FLIGHT: usize = 100;

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let (mut rates, mut most_turns) = (Vec::new(), 0);
    for _ in 0..ROUNDS {
        let dir = scratch.dir()?;
        let builder = crew::builder(dir.path()).agent("lead", lead).agent("member", member);
        let runtime = builder.start().await?;
        let start = Instant::now();
        let jobs = stream::iter(0..JOBS).map(|_| job(&runtime)).buffer_unordered(IN_FLIGHT);
        let turns: Vec<usize> = jobs.try_collect().await?;
        rates.push(per_second(JOBS, start));
        most_turns = turns.into_iter().fold(most_turns, usize::max);
        runtime.shutdown(Duration::ZERO).await?;
    }
    report.set("jobs_per_s", median(&rates));
    report.set("lead_turns_per_job", most_turns as f64);
    text_for_a_model(scratch, report).await
}

/// Returns how many turns its lead took.
async fn job(runtime: &Runtime) -> Result<usize> {
    let lead = runtime.create_thread("lead").await?;
    let outcome = lead.prompt(crew::body()).await?.outcome().await?;
    let is_done = outcome.text == TASKS.to_string() && outcome.left().is_empty();
    ensure!(is_done, "a job went wrong: {outcome:?}");
    Ok(lead.turns(None).count().await)
}

/// Answers with the number of tasks that have a result.
async fn lead(turn: Turn) -> Result<String, ProviderError> {
    let tools = turn.tools();
    if turn.mail()[0].item.kind == ItemKind::Prompt {
        tools.call(TeamCreate::new("crew")).await?;
        for number in 0..MEMBERS {
            let spawn = TeamSpawn::new(format!("m{number}"), "Do the tasks that you are given.");
            tools.call(spawn.agent("member").group("crew").worktree(false)).await?;
        }
        tools.call(TeamTasksAdd::new(Vec::from_iter((0..TASKS).map(task)))).await?;
        return Ok("The tasks are handed out.".into());
    }
    if !turn.envelope().left.is_empty() {
        return Ok("Some tasks are still open.".into());
    }
    let board = tools.call(TeamTasksList::new()).await?;
    tools.call(TeamCleanup::new()).await?;
    Ok(board.tasks.iter().filter(|task| task.result.is_some()).count().to_string())
}

/// Each task but the first two waits for one of another member's.
fn task(number: usize) -> NewTask {
    let task = NewTask::new(crew::body()).key(number.to_string());
    let task = task.assignee(format!("m{}", number % MEMBERS));
    match number.checked_sub(2) {
        Some(earlier) => task.depends_on(earlier),
        None => task,
    }
}

async fn member(turn: Turn) -> Result<String, ProviderError> {
    let tools = turn.tools();
    let mut done = 0;
    while let Some(task) = tools.call(TeamClaim::new()).await?.task {
        tools.call(TeamTasksComplete::new(task.id).result(crew::body())).await?;
        done += 1;
    }
    Ok(format!("I have done {done} tasks."))
}

/// The bytes that every call of a model carries: the tools, and the briefing in its conversation.
async fn text_for_a_model(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let dir = scratch.dir()?;
    let measure = |turn: Turn| async move { Ok(turn.text().len().to_string()) };
    let runtime = crew::builder(dir.path()).agent("agent", measure).start().await?;
    let lead = runtime.create_thread("agent").await?;
    let first = lead.prompt(".").await?.outcome().await?;
    report.set("lead_briefing_bytes", first.text.parse()?);
    let (_, request) = lead.create_team("crew").await?.spawn("member", ".").await?;
    report.set("member_briefing_bytes", request.outcome().await?.text.parse()?);

    for (key, role) in
        [("tools_bytes", Role::new()), ("tools_bytes_no_spawning", Role::new().no_spawning())]
    {
        report.set(key, serde_json::to_string(&role.tools())?.len() as f64);
    }
    Ok(runtime.shutdown(Duration::ZERO).await?)
}
