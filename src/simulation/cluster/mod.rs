//! Whole jobs on two coordinators and three workers, each a process, with a PostgreSQL of their own.
//!
//! ```text
//! worker x3 -- a proxy to each --> coordinator x2 -- a proxy each --> PostgreSQL
//! ```
//!
//! While `faults` strike, every process logs what it sees. Then all is healed, and `audit` holds the
//! logs and the store against the guarantees. `TEAMWAKE_FAULTS` sets how many faults there are.

mod agents;
mod audit;
mod faults;
mod log;
mod node;
#[path = "../../../tests/postgres_server/mod.rs"]
mod postgres_server;
#[path = "../../../tests/proxy/mod.rs"]
mod proxy;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread::{scope, sleep},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use self::{
    agents::Kind,
    log::{Line, Logs},
    node::{Node, Role},
    postgres_server::{Postgres, free_port},
    proxy::Proxy,
};

const LEASE: Duration = Duration::from_secs(2);
const USUAL_FAULTS: usize = 30;
const JOBS_AT_ONCE: usize = 3;

struct Cluster {
    dir: PathBuf,
    postgres: Postgres,
    coordinators: Vec<Machine>,
    workers: Vec<Machine>,
    logs: Mutex<Logs>,
    jobs: Mutex<Vec<Kind>>,
    /// How often each fault has struck.
    struck: Mutex<BTreeMap<String, usize>>,
}

/// A process, and the proxies through which it reaches others.
struct Machine {
    node: Mutex<Node>,
    proxies: Vec<Proxy>,
}

impl Cluster {
    fn start(dir: &Path) -> Self {
        fs::create_dir(dir.join("logs")).unwrap();
        let (postgres, ports) = (Postgres::start(), [free_port(), free_port()]);
        let coordinator = |(at, port): (usize, u16)| {
            let proxy = Proxy::to(postgres.port());
            let role = Role::Coordinator { port, store: Postgres::url_at(proxy.port()) };
            Machine {
                node: Node::start(dir, format!("coordinator-{at}"), role).into(),
                proxies: vec![proxy],
            }
        };
        let worker = |at| {
            let proxies = Vec::from(ports.map(Proxy::to));
            let urls =
                proxies.iter().map(|proxy| format!("http://127.0.0.1:{}", proxy.port())).collect();
            Machine {
                node: Node::start(dir, format!("worker-{at}"), Role::Worker { urls }).into(),
                proxies,
            }
        };
        Self {
            coordinators: ports.into_iter().enumerate().map(coordinator).collect(),
            workers: (0..3).map(worker).collect(),
            dir: dir.into(),
            postgres,
            logs: Logs::of(dir).into(),
            jobs: Mutex::default(),
            struck: Mutex::default(),
        }
    }

    /// Makes a repository for it. Whichever coordinator leads finds the job by that.
    fn add_job(&self, kind: Kind) -> usize {
        let mut jobs = self.jobs.lock();
        let (job, new) = (jobs.len(), self.dir.join("new-job"));
        fs::create_dir(&new).unwrap();
        fs::write(new.join("kind"), serde_json::to_string(&kind).unwrap()).unwrap();
        let commit =
            "-c user.name=test -c user.email=test@localhost commit --quiet --message start";
        for words in ["init --quiet", "add kind", commit] {
            assert!(
                Command::new("git")
                    .args(words.split(' '))
                    .current_dir(&new)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        fs::rename(new, node::job_dir(&self.dir, job)).unwrap();
        jobs.push(kind);
        job
    }

    fn open_jobs(&self) -> Vec<usize> {
        let (jobs, mut logs) = (self.jobs.lock().len(), self.logs.lock());
        let lines = logs.read();
        let has_ended = |job| {
            lines
                .iter()
                .any(|(_, line)| matches!(line, Line::Ended { job: ended, .. } if *ended == job))
        };
        (0..jobs).filter(|job| !has_ended(*job)).collect()
    }

    /// The last line of the logs that `find` makes something of, once there is one.
    fn await_line<T>(&self, what: &str, find: impl Fn(&str, &Line) -> Option<T>) -> T {
        wait_for(what, || {
            self.logs.lock().read().iter().rev().find_map(|(node, line)| find(node, line))
        })
    }
}

fn wait_for<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(300), "it waits in vain until {what}");
        sleep(Duration::from_millis(20));
    }
}

#[test]
#[ignore = "it needs PostgreSQL's programs"]
fn every_job_ends_and_nothing_is_lost_across_faults() {
    node::run_if_this_is_one();
    let faults =
        std::env::var("TEAMWAKE_FAULTS").map_or(USUAL_FAULTS, |count| count.parse().unwrap());
    let dir = tempfile::tempdir().unwrap().keep();
    println!("If this fails, the logs stay in {}", dir.display());
    let cluster = Cluster::start(&dir);

    let (begun, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::SeqCst) {
                if cluster.open_jobs().len() < JOBS_AT_ONCE {
                    cluster.add_job(if fastrand::bool() {
                        Kind::LocalLead
                    } else {
                        Kind::RemoteLead
                    });
                }
                sleep(Duration::from_millis(100));
            }
        });
        // Two at a time, so that a worker can fail during a takeover.
        let strikers = [faults::OF_COORDINATORS, faults::OF_WORKERS].map(|kinds| {
            scope.spawn(|| cluster.strike(kinds, || begun.fetch_add(1, Ordering::SeqCst) < faults))
        });
        let ends = strikers.map(|striker| striker.join());
        is_over.store(true, Ordering::SeqCst);
        assert!(ends.iter().all(Result::is_ok), "a fault did not go as it must");
    });
    wait_for("every job has ended", || cluster.open_jobs().is_empty().then_some(()));

    let tally = audit::audit(&cluster);
    println!("{faults} faults: {:#?}\n{tally:#?}", cluster.struck.lock());
    drop(cluster);
    fs::remove_dir_all(dir).unwrap();
}
