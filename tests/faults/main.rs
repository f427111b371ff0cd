//! Real faults on real sled: `kill -9`, power cuts, and a full or a slow disk.
//!
//! A victim process runs teams and prints each call that was acknowledged. After the fault, all of
//! those must be in the store. `TEAMWAKE_KILLS` and `TEAMWAKE_POWER_CUTS` set how often.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod audit;
#[path = "../bad_machine/mod.rs"]
mod bad_machine;
mod disks;
mod jobs;
#[cfg(all(feature = "model", feature = "git"))]
#[path = "../mock_model/mod.rs"]
mod mock_model;
#[cfg(all(feature = "model", feature = "git"))]
mod service;
mod slow_disk;
mod tutorial;
mod victim;

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::Duration,
};

use audit::audit;

fn count(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |count| count.parse().unwrap())
}

/// A victim process, and the lines that it has printed.
struct Victim {
    child: Child,
    lines: Arc<Mutex<Vec<String>>>,
    reader: JoinHandle<()>,
}

impl Victim {
    /// This same program, told to be a victim that runs `jobs`, or teams with `small` or `large` bodies.
    fn start(dir: &Path, work: &str) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env("TEAMWAKE_VICTIM", dir).arg(work);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, lines) =
            (BufReader::new(child.stdout.take().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let shared = lines.clone();
        let reader = thread::spawn(move || {
            for line in output.lines() {
                shared.lock().unwrap().push(line.unwrap());
            }
        });
        Self { child, lines, reader }
    }

    fn wait_for_lines(&self, count: usize) {
        while self.lines.lock().unwrap().len() < count {
            assert!(
                !self.reader.is_finished(),
                "the victim ended by itself: {:?}",
                self.lines.lock().unwrap().last()
            );
            thread::sleep(Duration::from_micros(200));
        }
    }

    fn finish(mut self) -> Vec<String> {
        self.child.wait().unwrap();
        self.reader.join().unwrap();
        self.lines.lock().unwrap().clone()
    }

    fn kill(mut self) -> Vec<String> {
        self.child.kill().unwrap();
        self.finish()
    }
}

/// Each store takes ten kills, so that kills also hit the recovery from earlier ones. Every tenth
/// has bodies large enough to start checkpoints, and is killed in those.
fn nothing_acknowledged_is_lost_to_a_kill() {
    let (mut during_open, mut during_cleanup, mut during_checkpoint, mut acknowledged) =
        (0, 0, 0, 0);
    let kills = count("TEAMWAKE_KILLS", 30);
    for first in (0..kills).step_by(10) {
        let (dir, mut lines) = (tempfile::tempdir().unwrap(), Vec::new());
        let large_bodies = first % 100 == 0;
        for kill in first..kills.min(first + 10) {
            let victim = Victim::start(dir.path(), if large_bodies { "large" } else { "small" });
            victim.wait_for_lines(if kill % 4 == 0 { 1 } else { fastrand::usize(2..120) });
            while large_bodies
                && kill % 4 != 0
                && !dir.path().join("store/journal.previous").exists()
            {
                assert!(!victim.reader.is_finished(), "the victim ended by itself");
                thread::sleep(Duration::from_micros(200));
            }
            thread::sleep(Duration::from_micros(fastrand::u64(0..8000)));
            let printed = victim.kill();
            let times = |word: &str| printed.iter().filter(|line| line.starts_with(word)).count();
            during_open += usize::from(times("open") == 0);
            during_cleanup += usize::from(times("cleaning") > times("archived"));
            during_checkpoint += usize::from(dir.path().join("store/journal.previous").exists());
            acknowledged += times("item");
            lines.extend(printed);
        }
        audit(dir.path(), &lines);
    }
    println!(
        "{kills} kills, {during_open} during open, {during_cleanup} during a cleanup and {during_checkpoint} during a checkpoint; {acknowledged} items acknowledged"
    );
}

fn main() {
    if let Some(dir) = std::env::var_os("TEAMWAKE_VICTIM") {
        return match std::env::args().nth(1).as_deref() {
            Some("jobs") => jobs::run(dir.into()),
            Some("churn") => slow_disk::run(dir.into()),
            work => victim::run(dir.into(), work == Some("large")),
        };
    }
    match std::env::var("TEAMWAKE_EXAMPLE").as_deref() {
        #[cfg(all(feature = "model", feature = "git"))]
        Ok("issue_service") => return service::example::main().unwrap(),
        Ok("tutorial") => return tutorial::example::main().unwrap(),
        _ => {}
    }
    let checks: &[(&str, fn(), bool)] = &[
        ("nothing_acknowledged_is_lost_to_a_kill", nothing_acknowledged_is_lost_to_a_kill, false),
        ("every_job_ends_across_kills", jobs::every_job_ends_across_kills, false),
        #[cfg(all(feature = "model", feature = "git"))]
        (
            "the_issue_service_fixes_every_issue_across_kills",
            service::the_issue_service_fixes_every_issue_across_kills,
            false,
        ),
        ("the_tutorial_goes_as_its_page_says", tutorial::the_tutorial_goes_as_its_page_says, false),
        (
            "a_slow_disk_never_fills_sleds_pool",
            slow_disk::a_slow_disk_never_fills_sleds_pool,
            !cfg!(target_os = "linux"),
        ),
        ("nothing_acknowledged_is_lost_to_a_power_cut", disks::power_cuts, true),
        ("a_full_disk_fails_calls_and_loses_nothing", disks::full_disk, true),
    ];
    let trials = checks.iter().map(|&(name, check, is_ignored)| {
        let run = move || {
            check();
            Ok(())
        };
        libtest_mimic::Trial::test(name, run).with_ignored_flag(is_ignored)
    });
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit();
}
