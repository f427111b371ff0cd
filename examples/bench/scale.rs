//! Large stores: memory after reopening one, recovery after a kill, and the CPU of an idle runtime.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use teamwake::{Runtime, Thread, ThreadId, provider::Turn};
use tokio::sync::mpsc;

use crate::{
    crew::{self, Crew},
    measure::{self, Report, Scratch, micros_since, own_usage},
    timers,
};

const IDLE_THREADS: usize = 1_000_000;
const STRANDED_THREADS: usize = 10_000;
const IN_FLIGHT: usize = 500;
const IDLE_FOR: Duration = Duration::from_secs(10);

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    idle(scratch, report).await?;
    recover(scratch, report).await?;
    timers::run(scratch, report).await?;

    let dir = scratch.dir()?;
    // Each thread has had a turn, so that the store is not just a list of names.
    let builder = crew::builder(dir.path()).idle_timeout(Duration::ZERO);
    let runtime = builder.agent("agent", answer).start().await?;
    let create = async |_| converse(runtime.create_thread("agent").await?).await;
    let created = stream::iter(0..IDLE_THREADS).map(create).buffer_unordered(IN_FLIGHT);
    let ids: Vec<_> = created.try_collect().await?;
    let sample: Vec<_> = ids.into_iter().step_by(IDLE_THREADS / 100).collect();
    std::fs::write(dir.path().join("sample"), serde_json::to_vec(&sample)?)?;
    runtime.shutdown(Duration::ZERO).await?;
    report.set("disk_mib_1m_threads", measure::disk_mib(dir.path()));
    report.include_child("reopen", dir.path())
}

async fn answer(_: Turn) -> Result<String, teamwake::provider::ProviderError> {
    Ok("done".into())
}

async fn converse(thread: Thread) -> Result<ThreadId> {
    thread.prompt(crew::body()).await?.outcome().await?;
    Ok(thread.id())
}

/// In a new process: opens the store of idle threads, and uses 100 from all over it.
pub async fn reopen(dir: &Path, report: &mut Report) -> Result<()> {
    let start = Instant::now();
    let runtime = crew::builder(dir).agent("agent", answer).start().await?;
    report.set("open_ms_1m_threads", micros_since(start) / 1e3);
    for id in serde_json::from_slice::<Vec<ThreadId>>(&std::fs::read(dir.join("sample"))?)? {
        converse(runtime.thread(id).await?).await?;
    }
    report.set("rss_mib_1m_threads", own_usage()?.resident_mib);
    Ok(runtime.shutdown(Duration::ZERO).await?)
}

/// A runtime whose turns never end, and a message for each that begins.
async fn endless(dir: &Path) -> Result<(Runtime, mpsc::UnboundedReceiver<bool>)> {
    let (begin, begun) = mpsc::unbounded_channel();
    let agent = move |turn: Turn| {
        let _ = begin.send(turn.envelope().items[0].redelivered);
        std::future::pending()
    };
    Ok((crew::builder(dir).agent("agent", agent).start().await?, begun))
}

/// In a new process: gets threads into the middle of a turn, and waits to be killed.
pub async fn strand(dir: &Path) -> Result<()> {
    let (runtime, mut begun) = endless(dir).await?;
    let prompt = async |_| {
        runtime.create_thread("agent").await?.prompt(crew::body()).await?;
        anyhow::Ok(())
    };
    stream::iter(0..STRANDED_THREADS).map(Ok).try_for_each_concurrent(IN_FLIGHT, prompt).await?;
    for _ in 0..STRANDED_THREADS {
        begun.recv().await;
    }
    println!("stranded");
    std::future::pending().await
}

async fn recover(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let dir = scratch.dir()?;
    let mut victim = measure::child("strand", dir.path())?.spawn()?;
    let stranded = victim.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    victim.kill()?;
    victim.wait()?;
    ensure!(stranded.is_some(), "the threads were not stranded");

    let start = Instant::now();
    let (runtime, mut begun) = endless(dir.path()).await?;
    report.set("recover_open_ms_10k_turns", micros_since(start) / 1e3);
    for _ in 0..STRANDED_THREADS {
        ensure!(begun.recv().await == Some(true), "a turn ran again, unmarked");
    }
    report.set("recover_ms_10k_turns", micros_since(start) / 1e3);
    Ok(runtime.shutdown(Duration::ZERO).await?)
}

/// With 1,000 loaded actors, of which 800 are inside a turn.
async fn idle(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let dir = scratch.dir()?;
    let crew = Crew::start(crew::builder(dir.path()), 100, 8).await?;
    crew.delivered(crew.send(1).await?).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let before = own_usage()?.cpu_time;
    tokio::time::sleep(IDLE_FOR).await;
    let used = own_usage()?.cpu_time - before;
    report.set("idle_cpu_percent", 100.0 * used.div_duration_f64(IDLE_FOR));
    crew.stop().await
}
