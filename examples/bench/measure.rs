//! Taking figures and printing them.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tempfile::TempDir;

const MIB: f64 = (1 << 20) as f64;

/// Each figure that has a target, with the range that meets it.
const TARGETS: [(&str, f64, f64); 10] = [
    ("send_vs_sqlite", 10.0, f64::INFINITY),
    ("deliver_vs_sqlite", 15.0, f64::INFINITY),
    ("hot_inbox_vs_sqlite", 5.0, f64::INFINITY),
    ("send_p50_vs_fsync", 0.0, 3.0),
    ("wake_p50_vs_fsync", 0.0, 2.0),
    ("postgres_send_vs_row_commit", 8.0, f64::INFINITY),
    ("worker_wake_vs_local", 0.0, 3.0),
    ("lead_turns_per_job", 0.0, 2.0),
    ("rss_mib_1m_threads", 0.0, 120.0),
    ("growth_at_10x", 0.0, 1.3),
];

/// The directory that stores are made in.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn dir(&self) -> Result<TempDir> {
        TempDir::with_prefix_in("bench-", &self.0)
            .with_context(|| format!("cannot write to {}", self.0.display()))
    }
}

#[derive(Default)]
pub struct Report(Map<String, Value>);

impl Report {
    pub fn set(&mut self, key: &str, figure: f64) {
        self.0.insert(key.into(), rounded(figure));
    }

    pub fn set_series(&mut self, key: &str, figures: &[f64]) {
        self.0.insert(key.into(), figures.iter().copied().map(rounded).collect());
    }

    /// Runs a job in a new process, and takes over its figures.
    pub fn include_child(&mut self, job: &str, dir: &Path) -> Result<()> {
        let output = child(job, dir)?.output()?;
        ensure!(output.status.success(), "the {job} part failed");
        self.0.append(&mut serde_json::from_slice(&output.stdout)?);
        Ok(())
    }

    pub fn print(mut self, json: bool) {
        if json {
            println!("{}", Value::Object(self.0));
            return;
        }
        for (key, least, most) in TARGETS {
            let Some(figure) = self.0.remove(key).and_then(|figure| figure.as_f64()) else {
                continue;
            };
            let target =
                if least > 0.0 { format!("{least} or more") } else { format!("{most} or less") };
            let verdict = if (least..=most).contains(&figure) { "meets" } else { "MISSES" };
            println!("{key:<28} {figure:<10} {verdict} {target}");
        }
        println!();
        for (key, figure) in &self.0 {
            println!("{key:<28} {figure}");
        }
    }
}

fn rounded(figure: f64) -> Value {
    if figure >= 100.0 {
        (figure.round() as u64).into()
    } else {
        ((figure * 100.0).round() / 100.0).into()
    }
}

pub fn child(job: &str, dir: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["--child", job, "--dir"])
        .arg(dir)
        .stdout(Stdio::piped())
        .stderr(Stdio::inherit());
    Ok(command)
}

pub fn quantile(figures: &[f64], quantile: f64) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * quantile).round() as usize]
}

pub fn median(figures: &[f64]) -> f64 {
    quantile(figures, 0.5)
}

pub fn micros_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}

pub fn per_second(count: usize, start: Instant) -> f64 {
    count as f64 / start.elapsed().as_secs_f64()
}

/// Messages a second.
pub struct Rates {
    /// Until the last is acknowledged.
    pub sent: f64,
    /// Until the last is delivered.
    pub delivered: f64,
}

/// What this process uses.
pub struct Usage {
    pub resident_mib: f64,
    /// Since it started.
    pub cpu_time: Duration,
}

pub fn own_usage() -> Result<Usage> {
    let pid = sysinfo::Pid::from_u32(std::process::id());
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().with_memory().with_cpu();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    let process = system.process(pid).context("this system does not report a process's usage")?;
    Ok(Usage {
        resident_mib: process.memory() as f64 / MIB,
        cpu_time: Duration::from_millis(process.accumulated_cpu_time()),
    })
}

/// The length of all files under a directory, in MiB. One that vanishes meanwhile counts as empty.
pub fn disk_mib(path: &Path) -> f64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| disk_mib(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0.0, |file| file.len() as f64 / MIB),
    }
}
