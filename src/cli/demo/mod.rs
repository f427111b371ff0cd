//! `teamwake demo`: a real team on a real store, with agents that are plain code.

mod agents;
mod survey;

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use serde::Serialize;
use survey::{Survey, Totals};
use teamwake::{
    Event, EventKind, Limit, OutcomeStatus, Runtime, TaskStatus, TeamId, provider::Turn,
};

use crate::{
    host::{Host, Signals},
    output,
    stores::Store,
    timeline::Timeline,
};

const BATCH_WINDOW: Duration = Duration::from_millis(100);
/// How long all the work takes for one member alone, if somebody is watching.
const WATCHED_DURATION: Duration = Duration::from_secs(45);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The directory to survey. Files that git ignores are left out.
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Keep the store in this directory, instead of in a temporary one.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Print a link to a live view, work slowly enough to watch, and stay until Ctrl-C.
    #[arg(long)]
    dashboard: bool,
    /// Print the result as JSON.
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Serialize)]
struct Report {
    #[serde(flatten)]
    totals: Totals,
    turns: usize,
    stale_wakes: usize,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let data = args.data.as_deref().unwrap_or(scratch.path());
    let survey = Arc::new(Survey::of(&args.dir, data)?);
    claim_for_demo(data)?;
    output::note(format_args!(
        "Surveying {} with a lead and three members. These agents are plain code: they use no model.\n",
        args.dir.display()
    ));

    let pace = if args.dashboard {
        WATCHED_DURATION / survey.len().max(12) as u32
    } else {
        Duration::ZERO
    };
    let (for_lead, for_members) = (survey.clone(), survey);
    let builder = Runtime::builder()
        .batch_window(BATCH_WINDOW)
        .limit(Limit::TeamTasks, usize::MAX)
        .agent("lead", move |turn: Turn| agents::lead(turn, for_lead.clone()))
        .agent("surveyor", move |turn: Turn| agents::surveyor(turn, for_members.clone(), pace));

    if !args.dashboard {
        let runtime = builder.data_dir(data).start().await?;
        let report = observe(&runtime).await;
        runtime.shutdown(Duration::from_secs(5)).await?;
        print(&report?, args.json)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut signals = Signals::catch()?;
    let host = Host::start(builder, &Store::first(data), None, |api| api).await?;
    output::note(format_args!("Dashboard: {}\n", host.dashboard));
    let watched = async {
        // The operator may have paused or stopped the survey, and still wants to look.
        match observe(&host.runtime).await {
            Ok(report) => print(&report, args.json)?,
            Err(error) => output::note(error),
        }
        output::note(format_args!("\nThe dashboard stays up until Ctrl-C: {}", host.dashboard));
        // `stop` returns the cause.
        host.runtime.halted().await;
        anyhow::Ok(())
    };
    tokio::select! {
        result = watched => result?,
        () = signals.next() => {}
    }
    host.stop(Duration::ZERO, &mut signals).await?;
    Ok(ExitCode::SUCCESS)
}

/// Runs the survey, and prints its timeline.
async fn observe(runtime: &Runtime) -> Result<Report> {
    let mut events = runtime.events(runtime.last_event());
    let lead = runtime.create_thread("lead").name("lead").await?;
    let request = lead.prompt("Survey the directory.").await?;
    let mut finished = std::pin::pin!(async {
        let outcome = request.outcome().await;
        // A stale wake would come after the end, so stay to see it.
        tokio::time::sleep(3 * BATCH_WINDOW).await;
        outcome
    });
    let mut observer = Observer::default();
    let outcome = loop {
        tokio::select! {
            outcome = &mut finished => break outcome?,
            event = events.try_next() => observer.see(event?.context("the runtime has ended")?, runtime).await?,
        }
    };
    while observer.seen < runtime.last_event() {
        observer.see(events.try_next().await?.context("the runtime has ended")?, runtime).await?;
    }

    ensure!(
        outcome.provenance.status == OutcomeStatus::Completed && outcome.left().is_empty(),
        "the survey did not finish: {}",
        outcome.text
    );
    let totals =
        serde_json::from_str(&outcome.text).context("the lead's answer is not a survey")?;
    Ok(Report { totals, turns: observer.turns, stale_wakes: observer.stale_wakes })
}

/// Marks a directory as the demo's, and refuses one that has another store. The demo does not have
/// that store's agents, so it would park its threads.
fn claim_for_demo(data: &Path) -> Result<()> {
    let marker = data.join("demo");
    ensure!(
        marker.exists() || !Store::first(data).exists(),
        "{} holds real work; give the demo a directory of its own",
        data.display()
    );
    fs::create_dir_all(data)
        .and_then(|()| fs::write(marker, ""))
        .with_context(|| format!("cannot use {}", data.display()))
}

fn print(report: &Report, json: bool) -> std::io::Result<()> {
    if json {
        return output::json(report);
    }
    let Report { totals: Totals { files, lines, todos, unreadable }, turns, stale_wakes } = report;
    output::note("");
    output::print(format_args!("files: {files}, lines: {lines}, TODO markers: {todos}"))?;
    for problem in unreadable {
        output::print(format_args!("not read: {problem}"))?;
    }
    output::print(format_args!("turns: {turns}, stale wakes: {stale_wakes}"))
}

/// Prints the timeline, and counts from the events what the runtime did.
#[derive(Default)]
struct Observer {
    timeline: Timeline,
    seen: u64,
    archived: HashSet<TeamId>,
    tasks: HashSet<teamwake::TaskId>,
    tasks_done: usize,
    turns: usize,
    stale_wakes: usize,
}

impl Observer {
    async fn see(&mut self, event: Event, runtime: &Runtime) -> Result<()> {
        self.seen = event.seq;
        // There is a task for each file, so they are only counted.
        let is_about_task = matches!(event.kind, EventKind::TaskChanged { .. });
        if !is_about_task && let Some(line) = self.timeline.line(&event) {
            output::note(line);
        }
        match event.kind {
            EventKind::TeamArchived { team, .. } => {
                self.archived.insert(team);
            }
            EventKind::TurnStarted { turn, .. } => {
                self.turns += 1;
                let items = runtime.turn(turn).await?.envelope.items;
                let stale = items
                    .iter()
                    .filter_map(|item| item.team)
                    .any(|team| self.archived.contains(&team));
                if stale {
                    self.stale_wakes += 1;
                }
            }
            EventKind::TaskChanged { team, status: TaskStatus::Completed, .. } => {
                self.tasks_done += 1;
                let (done, all) = (self.tasks_done, self.tasks.len());
                if done == all || done % all.div_ceil(4).max(1) == 0 {
                    let what = format!("has {done} of {all} tasks done");
                    output::note(self.timeline.stamp(event.at, &team.to_string(), &what));
                }
            }
            EventKind::TaskChanged { task, .. } => {
                self.tasks.insert(task);
            }
            _ => {}
        }
        Ok(())
    }
}
