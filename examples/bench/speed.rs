//! Throughput and latency, in rounds that take turns with the baselines.

use std::time::Instant;

use anyhow::Result;
use teamwake::Builder;

use crate::{
    baseline,
    crew::{self, Crew},
    measure::{Rates, Report, Scratch, median, micros_since, per_second, quantile},
};

const ROUNDS: usize = 5;
const SAMPLES: usize = 1000;

pub async fn run(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let (mut sqlite, mut teams, mut hot) = (Vec::new(), Vec::new(), Vec::new());
    let (mut fsync, mut send, mut wake) = (Vec::new(), Vec::new(), Vec::new());
    let mut worker_wake = Vec::new();
    for _ in 0..ROUNDS {
        fsync.extend(baseline::fsync(scratch.dir()?.path(), SAMPLES)?);
        let dir = scratch.dir()?;
        let mut crew = Crew::start(crew::builder(dir.path()), 1, 1).await?;
        wake.extend(wakes(&mut crew).await?);
        send.extend(sends(&crew).await?);
        crew.stop().await?;

        let dir = scratch.dir()?;
        let mut crew = Crew::with_worker(crew::builder(dir.path())).await?;
        worker_wake.extend(wakes(&mut crew).await?);
        crew.stop().await?;

        sqlite.push(baseline::sqlite(scratch.dir()?.path(), 3000)?);
        teams.push(throughput(crew::builder(scratch.dir()?.path()), 100, 8, 150).await?);
        hot.push(throughput(crew::builder(scratch.dir()?.path()), 1, 64, 800).await?);
    }

    let medians = |rounds: Vec<Rates>| {
        let sent: Vec<_> = rounds.iter().map(|round| round.sent).collect();
        let delivered: Vec<_> = rounds.iter().map(|round| round.delivered).collect();
        Rates { sent: median(&sent), delivered: median(&delivered) }
    };
    let (sqlite, teams, hot) = (medians(sqlite), medians(teams), medians(hot));
    report.set("sqlite_send_per_s", sqlite.sent);
    report.set("sqlite_deliver_per_s", sqlite.delivered);
    for (name, own, baseline) in [
        ("send", teams.sent, sqlite.sent),
        ("deliver", teams.delivered, sqlite.delivered),
        ("hot_inbox", hot.sent, sqlite.sent),
    ] {
        report.set(&format!("{name}_per_s"), own);
        report.set(&format!("{name}_vs_sqlite"), own / baseline);
    }
    for (name, samples) in
        [("fsync", &fsync), ("send", &send), ("wake", &wake), ("worker_wake", &worker_wake)]
    {
        report.set(&format!("{name}_p50_us"), median(samples));
        report.set(&format!("{name}_p99_us"), quantile(samples, 0.99));
    }
    report.set("send_p50_vs_fsync", median(&send) / median(&fsync));
    report.set("wake_p50_vs_fsync", median(&wake) / median(&fsync));
    report.set("worker_wake_vs_local", median(&worker_wake) / median(&wake));
    Ok(())
}

pub async fn throughput(builder: Builder, teams: usize, size: usize, each: usize) -> Result<Rates> {
    let crew = Crew::start(builder, teams, size).await?;
    let count = teams * size * each;
    let start = Instant::now();
    let last = crew.send(each).await?;
    let sent = per_second(count, start);
    crew.delivered(last).await?;
    let delivered = per_second(count, start);
    crew.stop().await?;
    Ok(Rates { sent, delivered })
}

/// The microseconds from each send until the idle lead's provider runs.
async fn wakes(crew: &mut Crew) -> Result<Vec<f64>> {
    let mut wake = Vec::new();
    for _ in 0..SAMPLES {
        let start = Instant::now();
        let item = crew::send(&crew.members[0]).await?;
        crew.entered.changed().await?;
        wake.push(crew.entered.borrow_and_update().duration_since(start).as_secs_f64() * 1e6);
        crew.delivered(vec![item]).await?;
    }
    Ok(wake)
}

/// Back to back, so that a send also waits behind the lead's turn for the one before.
async fn sends(crew: &Crew) -> Result<Vec<f64>> {
    let mut send = Vec::new();
    for _ in 0..SAMPLES {
        let start = Instant::now();
        crew::send(&crew.members[0]).await?;
        send.push(micros_since(start));
    }
    Ok(send)
}
