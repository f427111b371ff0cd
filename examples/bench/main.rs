//! The benchmark of `docs/performance.md`: `cargo run --release --example bench`.
//!
//! It uses the public API on a real store, an instant provider, 300-byte bodies and no batch window.
//! `--json` prints one object, and the name of a [part](PARTS) runs only that. The stores on disk
//! are made under `target/`, or under `--dir DIR`, because `/tmp` is often not a disk.

mod baseline;
mod crew;
mod growth;
mod jobs;
mod measure;
mod postgres;
mod scale;
mod soak;
mod speed;
mod timers;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use measure::{Report, Scratch};

/// The one that the `teamwake` command uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: [&str; 6] = ["speed", "postgres", "jobs", "growth", "scale", "soak"];

#[tokio::main]
async fn main() -> Result<()> {
    // On a worker, where an agent's turn would make these calls.
    tokio::spawn(run()).await?
}

async fn run() -> Result<()> {
    let program = std::env::current_exe()?;
    let mut dir = program.parent().context("the program has no directory")?.to_owned();
    let mut arguments = Vec::from_iter(std::env::args().skip(1)).into_iter();
    let mut json = false;
    let mut parts = Vec::new();
    let mut child = None;
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--json" => json = true,
            "--dir" => dir = PathBuf::from(arguments.next().context("--dir needs a directory")?),
            "--child" => child = arguments.next(),
            part if PARTS.contains(&part) => parts.push(argument),
            _ => bail!("unknown argument {argument:?}; use --json, --dir DIR or one of {PARTS:?}"),
        }
    }

    let mut report = Report::default();
    if let Some(job) = child {
        match job.as_str() {
            "speed" => speed::run(&Scratch(dir), &mut report).await?,
            "postgres" => postgres::run(&mut report).await?,
            "jobs" => jobs::run(&Scratch(dir), &mut report).await?,
            "growth" => growth::run(&Scratch(dir), &mut report).await?,
            "scale" => scale::run(&Scratch(dir), &mut report).await?,
            "soak" => soak::run(&Scratch(dir), &mut report).await?,
            "reopen" => scale::reopen(&dir, &mut report).await?,
            "timers" => timers::reopen(&dir, &mut report).await?,
            "strand" => scale::strand(&dir).await?,
            _ => bail!("unknown job {job:?}"),
        }
        json = true;
    } else {
        if cfg!(debug_assertions) {
            eprintln!("This is a debug build, so its figures mean nothing. Pass --release.");
        }
        // A process each, so that no part inherits another's heap.
        for part in PARTS {
            if parts.is_empty() || parts.iter().any(|chosen| chosen == part) {
                eprintln!("measuring {part}");
                report.include_child(part, &dir)?;
            }
        }
    }
    report.print(json);
    Ok(())
}
