//! What an operation costs at ten times the size.
//!
//! Many calls are in flight at once, because the sync of a lone one would hide all other costs. Only
//! a lead's teams come one after another, since it has one at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, future::try_join_all};
use teamwake::{
    NewTask, Progress, Scope, Status, Team, Thread,
    provider::{ProviderError, Tools, Turn},
    tools::{TeamClaim, TeamTasksAdd, TeamTasksComplete},
};

use crate::{
    crew::{self, Crew},
    measure::{Report, Scratch, median, micros_since},
    timers,
};

const ROUNDS: usize = 5;
const MEMBERS: usize = 50;
const SAMPLE: usize = 100;
/// What each turn of a talker adds to its transcript, with its item and its reply.
const ENTRIES_PER_TURN: usize = 10;

#[derive(Clone, Copy)]
enum Size {
    History,
    Pending,
    Tasks,
    Teams,
    /// Timers that wait.
    Timers,
    /// Entries in the transcripts of the threads that work.
    Transcripts,
    /// Archived teams under one lead.
    Archived,
    /// The same, all purged with their lead.
    Purge,
    /// Teams that all send at once, which grows the load along with the size.
    Senders,
}

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let mut worst = 0.0_f64;
    for (name, size, small) in [
        ("history", Size::History, 10_000),
        ("pending", Size::Pending, 900),
        ("tasks", Size::Tasks, 1000),
        ("teams", Size::Teams, 100),
        ("timers", Size::Timers, 2000),
        ("transcripts", Size::Transcripts, 10_000),
        ("archived", Size::Archived, 100),
        ("purge", Size::Purge, 100),
        ("senders", Size::Senders, 100),
    ] {
        let (mut smaller, mut larger) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            smaller.push(cost(scratch, size, small).await?);
            larger.push(cost(scratch, size, 10 * small).await?);
        }
        let costs = [median(&smaller), median(&larger)];
        report.set_series(&format!("growth_{name}_us"), &costs);
        if !matches!(size, Size::Senders) {
            worst = worst.max(costs[1] / costs[0]);
        }
    }
    report.set("growth_at_10x", worst);
    Ok(())
}

/// The microseconds that one operation takes, at this size.
async fn cost(scratch: &Scratch, size: Size, count: usize) -> Result<f64> {
    let dir = scratch.dir()?;
    let (teams, members) =
        if let Size::Teams | Size::Senders = size { (count, 8) } else { (1, MEMBERS) };
    let crew = Crew::start(crew::builder(dir.path()).agent("talker", talk), teams, members).await?;
    let cost = match size {
        Size::History => {
            crew.delivered(crew.send(count / MEMBERS).await?).await?;
            // Enough for several checkpoints, whose cost could grow with the store.
            deliveries(&crew, &crew.members, 400).await?
        }
        Size::Pending => backlog(&crew, count).await?,
        Size::Tasks => board(&crew, count).await?,
        Size::Teams => {
            // A lead's first turn also opens its session.
            deliveries(&crew, &crew.members, 1).await?;
            // The load is the same at both sizes: 100 teams at a time, and each team in its turn.
            let mut sum = 0.0;
            for members in crew.members.chunks(800).cycle().take(10) {
                sum += deliveries(&crew, members, 4).await?;
            }
            sum / 10.0
        }
        Size::Timers => reminders(&crew, count).await?,
        Size::Transcripts => transcripts(&crew, count).await?,
        Size::Archived => {
            let lead = lead_with_past(&crew, count).await?;
            let start = Instant::now();
            for number in count..count + SAMPLE {
                whole_team(&lead, number).await?.purge().await?;
            }
            micros_since(start) / SAMPLE as f64
        }
        Size::Purge => {
            let lead = lead_with_past(&crew, count).await?;
            lead.force_stop().await?;
            let start = Instant::now();
            lead.purge().await?;
            micros_since(start) / count as f64
        }
        Size::Senders => {
            deliveries(&crew, &crew.members, 1).await?;
            deliveries(&crew, &crew.members, 4000 / count).await?
        }
    };
    crew.stop().await?;
    Ok(cost)
}

async fn lead_with_past(crew: &Crew, teams: usize) -> Result<Thread> {
    let lead = crew.runtime.create_thread("lead").await?;
    for number in 0..teams {
        whole_team(&lead, number).await?;
    }
    Ok(lead)
}

/// A team that is made, has a member answer a request, and is cleaned up.
async fn whole_team(lead: &Thread, number: usize) -> Result<Team> {
    let team = lead.create_team(format!("crew-{number}")).await?;
    let (_, request) = team.spawn("member", crew::body()).await?;
    request.outcome().await?;
    team.cleanup().force().await?;
    Ok(team)
}

/// A message, sent and delivered.
async fn deliveries(crew: &Crew, members: &[Tools], each: usize) -> Result<f64> {
    let start = Instant::now();
    crew.delivered(crew::send_all(members, each).await?).await?;
    Ok(micros_since(start) / (each * members.len()) as f64)
}

/// A message, sent to a paused lead that has `count` pending by the end and then works them off.
async fn backlog(crew: &Crew, count: usize) -> Result<f64> {
    let lead = crew.teams[0].lead();
    let start = Instant::now();
    lead.pause(Scope::Thread).await?;
    let last = crew.send(count / MEMBERS).await?;
    lead.resume(Scope::Thread).await?;
    crew.delivered(last).await?;
    Ok(micros_since(start) / count as f64)
}

/// A task, claimed, completed and replaced, on a board where half the tasks wait for the other half.
async fn board(crew: &Crew, count: usize) -> Result<f64> {
    const PAIRS_EACH: usize = 30;
    let pair = |key: usize| {
        [
            NewTask::new(crew::body()).key(key.to_string()),
            NewTask::new(crew::body()).depends_on(key),
        ]
    };
    for _ in 0..count / 100 {
        crew.teams[0].add_tasks((0..50).flat_map(pair)).await?;
    }
    let start = Instant::now();
    try_join_all(crew.members.iter().map(async |member| {
        for _ in 0..PAIRS_EACH {
            for _ in 0..2 {
                let task =
                    member.call(TeamClaim::new()).await?.task.context("no task was ready")?;
                member.call(TeamTasksComplete::new(task.id)).await?;
            }
            member.call(TeamTasksAdd::new(pair(0))).await?;
        }
        anyhow::Ok(())
    }))
    .await?;
    Ok(micros_since(start) / (2 * PAIRS_EACH * MEMBERS) as f64)
}

/// A reminder that is set, fires and is delivered, while `count` others wait.
async fn reminders(crew: &Crew, count: usize) -> Result<f64> {
    const EACH: usize = 40;
    timers::set(&crew.runtime, "lead", count).await?;
    let threads = threads(crew, "lead").await?;
    let start = Instant::now();
    try_join_all(threads.iter().map(async |thread| {
        for _ in 0..EACH {
            thread.remind(crew::body(), Duration::ZERO).await?;
            while thread.status().await? != Status::Idle {}
        }
        anyhow::Ok(())
    }))
    .await?;
    Ok(micros_since(start) / (EACH * MEMBERS) as f64)
}

/// A turn that talks and uses tools, and a read of the latest entries, with `count` entries stored.
async fn transcripts(crew: &Crew, count: usize) -> Result<f64> {
    const EACH: usize = 40;
    let threads = threads(crew, "talker").await?;
    let converse = |turns: usize| {
        try_join_all(threads.iter().map(move |thread| async move {
            for _ in 0..turns {
                thread.prompt(crew::body()).await?.outcome().await?;
            }
            let latest = thread.latest_entries(None).take(ENTRIES_PER_TURN);
            anyhow::Ok(latest.try_collect::<Vec<_>>().await?)
        }))
    };
    converse(count / ENTRIES_PER_TURN / MEMBERS).await?;
    let start = Instant::now();
    for _ in 0..EACH {
        converse(1).await?;
    }
    Ok(micros_since(start) / (EACH * MEMBERS) as f64)
}

async fn threads(crew: &Crew, agent: &str) -> Result<Vec<Thread>> {
    let create = |_| crew.runtime.create_thread(agent).into_future();
    Ok(try_join_all((0..MEMBERS).map(create)).await?)
}

async fn talk(turn: Turn) -> Result<String, ProviderError> {
    for _ in 0..(ENTRIES_PER_TURN - 2) / 2 {
        turn.report(Progress::Text(crew::body()));
        turn.begin_tool("Read", "a file").complete(crew::body());
    }
    Ok(crew::body())
}
