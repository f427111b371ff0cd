//! Throughput and latency, in rounds that take turns with the baselines.

use std::time::Instant;

use anyhow::Result;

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
    for _ in 0..ROUNDS {
        fsync.extend(baseline::fsync(scratch.dir()?.path(), SAMPLES)?);
        latencies(scratch, &mut send, &mut wake).await?;
        sqlite.push(baseline::sqlite(scratch.dir()?.path(), 3000)?);
        teams.push(throughput(scratch, 100, 8, 150).await?);
        hot.push(throughput(scratch, 1, 64, 800).await?);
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
    for (name, samples) in [("fsync", &fsync), ("send", &send), ("wake", &wake)] {
        report.set(&format!("{name}_p50_us"), median(samples));
        report.set(&format!("{name}_p99_us"), quantile(samples, 0.99));
    }
    report.set("send_p50_vs_fsync", median(&send) / median(&fsync));
    report.set("wake_p50_vs_fsync", median(&wake) / median(&fsync));
    Ok(())
}

async fn throughput(scratch: &Scratch, teams: usize, size: usize, each: usize) -> Result<Rates> {
    let dir = scratch.dir()?;
    let crew = Crew::start(crew::builder(dir.path()), teams, size).await?;
    let count = teams * size * each;
    let start = Instant::now();
    let last = crew.send(each).await?;
    let sent = per_second(count, start);
    crew.delivered(last).await?;
    let delivered = per_second(count, start);
    crew.stop().await?;
    Ok(Rates { sent, delivered })
}

async fn latencies(scratch: &Scratch, send: &mut Vec<f64>, wake: &mut Vec<f64>) -> Result<()> {
    let dir = scratch.dir()?;
    let mut crew = Crew::start(crew::builder(dir.path()), 1, 1).await?;
    for _ in 0..SAMPLES {
        let start = Instant::now();
        let item = crew::send(&crew.members[0]).await?;
        crew.entered.changed().await?;
        wake.push(crew.entered.borrow_and_update().duration_since(start).as_secs_f64() * 1e6);
        crew.delivered(vec![item]).await?;
    }
    // Back to back, so that a send also waits behind the lead's turn for the one before.
    for _ in 0..SAMPLES {
        let start = Instant::now();
        crew::send(&crew.members[0]).await?;
        send.push(micros_since(start));
    }
    crew.stop().await
}
