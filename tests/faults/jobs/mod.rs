//! Whole jobs under `kill -9`: each ends with its result or with a true `left`, and never early.

mod agents;
mod audit;

use std::{path::PathBuf, thread, time::Duration};

use futures::TryStreamExt;
use teamwake::{EventKind, Outcome, OutcomeStatus, Result, Runtime};

use crate::{Victim, count, victim::print};

/// How many jobs share a store, and how often the process that runs them is killed.
const JOBS: usize = 12;
const KILLS: usize = 10;

pub fn every_job_ends_across_kills() {
    let (kills, mut tally) = (count("TEAMWAKE_KILLS", 30), audit::Tally::default());
    for _ in (0..kills).step_by(KILLS) {
        let dir = tempfile::tempdir().unwrap();
        for _ in 0..KILLS {
            let victim = Victim::start(dir.path(), "jobs");
            victim.wait_for_lines(fastrand::usize(1..30));
            thread::sleep(Duration::from_micros(fastrand::u64(0..8000)));
            victim.kill();
        }
        audit::audit(dir.path(), &mut tally);
    }
    assert!(tally.crashed_turns > 0, "no kill fell in a turn");
    println!("{kills} kills: {tally:?}");
}

async fn start(dir: PathBuf) -> Runtime {
    // A crashed turn spends an attempt, so some members park and their leads must step in.
    let builder = Runtime::builder().data_dir(dir).batch_window(Duration::from_millis(2));
    builder.agent("lead", agents::lead).agent("member", agents::member).start().await.unwrap()
}

/// Starts the job or takes it up again, and asks again until its request completes.
async fn run_job(runtime: &Runtime, job: usize) -> Result<Outcome> {
    let name = agents::KINDS[job % agents::KINDS.len()];
    let lead = runtime.create_thread("lead").key(job.to_string()).await?;
    let mut request = lead.prompt(name).key("job").await?;
    loop {
        let outcome = request.outcome().await?;
        if outcome.provenance.status == OutcomeStatus::Completed {
            return Ok(outcome);
        }
        request = request.retry().key(format!("after {}", request.id())).await?;
    }
}

/// The victim. It prints a line for each event that moves a job on, so that kills fall among them.
#[tokio::main(worker_threads = 2)]
pub async fn run(dir: PathBuf) {
    print("starting".into());
    let runtime = start(dir).await;
    let moves = runtime.events(runtime.last_event()).try_for_each(async |event| {
        if matches!(event.kind, EventKind::TaskChanged { .. } | EventKind::TurnEnded { .. }) {
            print(format!("event {}", event.seq));
        }
        Ok(())
    });
    let jobs = futures::future::try_join_all((0..JOBS).map(|job| run_job(&runtime, job)));
    tokio::select! {
        ended = jobs => drop(ended.unwrap()),
        ended = moves => ended.unwrap(),
    }
    // The jobs are over before the kills are.
    loop {
        print("idle".into());
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}
