//! What timers cost while they wait.

use std::{
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use teamwake::{Runtime, provider::Turn};

use crate::{
    crew,
    measure::{Report, Scratch, micros_since, own_usage},
};

const TIMERS: usize = 100_000;
const IN_FLIGHT: usize = 500;
const DAY: Duration = Duration::from_secs(24 * 3600);
const IDLE_FOR: Duration = Duration::from_secs(10);

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let dir = scratch.dir()?;
    let builder = crew::builder(dir.path()).idle_timeout(Duration::ZERO);
    let runtime = builder.agent("agent", |_: Turn| async { Ok(String::new()) }).start().await?;
    set(&runtime, "agent", TIMERS).await?;
    runtime.shutdown(Duration::ZERO).await?;
    report.include_child("timers", dir.path())
}

/// Sets timers that will not fire, each for a thread of its own.
pub async fn set(runtime: &Runtime, agent: &str, count: usize) -> Result<()> {
    let remind = async |_| {
        runtime.create_thread(agent).await?.remind(crew::body(), DAY).await?;
        anyhow::Ok(())
    };
    stream::iter(0..count).map(Ok).try_for_each_concurrent(IN_FLIGHT, remind).await
}

/// In a new process: opens that store, and lets the timers wait.
pub async fn reopen(dir: &Path, report: &mut Report) -> Result<()> {
    let began = Instant::now();
    let runtime = crew::builder(dir).start().await?;
    report.set("open_ms_100k_timers", micros_since(began) / 1e3);
    let before = own_usage()?.cpu_time;
    tokio::time::sleep(IDLE_FOR).await;
    let after = own_usage()?;
    let used = after.cpu_time - before;
    report.set("cpu_percent_100k_timers", 100.0 * used.div_duration_f64(IDLE_FOR));
    report.set("rss_mib_100k_timers", after.resident_mib);

    ensure!(runtime.timers(None).count().await == TIMERS, "timers were lost");
    let metrics = runtime.metrics();
    let loaded = metrics.lines().find_map(|line| line.strip_prefix("teamwake_threads_loaded "));
    report.set("actors_100k_timers", loaded.context("there is no such metric")?.parse()?);
    Ok(runtime.shutdown(Duration::ZERO).await?)
}
