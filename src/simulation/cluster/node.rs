//! One process of the cluster: this same test, told to be a coordinator or a worker.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream::FuturesUnordered};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use tokio::{net::TcpListener, time::sleep};

use super::{
    LEASE,
    agents::{self, Kind},
    log::{Line, Log, now},
};
use crate::{
    domain::{OutcomeStatus, Result},
    runtime::{Builder, Runtime},
    server::{HttpApi, serve},
    worker::Worker,
};

const VARIABLE: &str = "TEAMWAKE_NODE";
const WORKER_TOKEN: &str = "the-token-of-the-workers";
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Serialize, Deserialize)]
pub enum Role {
    Coordinator { port: u16, store: String },
    Worker { urls: Vec<String> },
}

#[derive(Clone, Serialize, Deserialize)]
struct Orders {
    dir: PathBuf,
    name: String,
    role: Role,
}

/// It is killed when this is dropped.
pub struct Node {
    orders: Orders,
    process: Child,
}

pub fn job_dir(dir: &Path, job: usize) -> PathBuf {
    dir.join(format!("job-{job}"))
}

/// The host cleans up the job's team once this exists.
pub fn cleanup_order(dir: &Path, job: usize) -> PathBuf {
    dir.join(format!("clean-up-{job}"))
}

impl Node {
    pub fn start(dir: &Path, name: String, role: Role) -> Self {
        let orders = Orders { dir: dir.into(), name, role };
        Self { process: orders.spawn(), orders }
    }

    pub fn name(&self) -> String {
        self.orders.name.clone()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn assert_alive(&mut self) {
        assert_eq!(
            self.process.try_wait().unwrap(),
            None,
            "{} has ended by itself",
            self.orders.name
        );
    }

    pub fn kill(&mut self) {
        self.assert_alive();
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }

    /// It is moved, since a git that the process started may still write there.
    pub fn lose_disk(&self) {
        let Orders { dir, name, .. } = &self.orders;
        let _ = fs::rename(dir.join(name), dir.join(format!("lost-{}", fastrand::u64(..))));
    }

    pub fn restart(&mut self) {
        self.process = self.orders.spawn();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Orders {
    fn spawn(&self) -> Child {
        let output = File::options()
            .create(true)
            .append(true)
            .open(self.dir.join(format!("{}.txt", self.name)))
            .unwrap();
        let mut test = Command::new(std::env::current_exe().unwrap());
        test.args(["simulation::cluster::", "--ignored", "--nocapture"])
            .env(VARIABLE, serde_json::json!(self).to_string());
        test.stdin(Stdio::piped())
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap()
    }
}

/// In a process that a [`Node`] has started, this never returns.
pub fn run_if_this_is_one() {
    let Ok(orders) = std::env::var(VARIABLE) else { return };
    let Orders { dir, name, role } = serde_json::from_str(&orders).unwrap();
    // It ends with the test, even if that is killed. So does it with any panic, which the test then sees.
    std::thread::spawn(|| std::process::exit(std::io::stdin().read(&mut [0]).map_or(1, |_| 0)));
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    tracing_subscriber::fmt().with_ansi(false).init();
    let (log, data) = (Log::open(&dir, &name), dir.join(&name));
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .unwrap()
        .block_on(async {
            match role {
                Role::Worker { urls } => work(&data, urls, log).await,
                Role::Coordinator { port, store } => loop {
                    if let Ok(runtime) = builder(&store, &data, &log).start().await {
                        lead(&runtime, port, &dir, &log).await;
                        let _ = runtime.shutdown(Duration::ZERO).await;
                    }
                    sleep(LOOK_EVERY).await;
                },
            }
        });
}

async fn work(data: &Path, urls: Vec<String>, log: Log) {
    let members_log = log.clone();
    let worker = Worker::new()
        .data_dir(data)
        .max_sessions(4)
        .agent("far-lead", move |turn| agents::lead(turn, log.clone()))
        .agent("member", move |turn| agents::member(turn, members_log.clone()));
    worker.connect(urls, WORKER_TOKEN).await.unwrap();
    panic!("the worker has ended");
}

fn builder(store: &str, data: &Path, log: &Log) -> Builder {
    let log = log.clone();
    let builder = Runtime::builder().postgres(store).data_dir(data).lease(LEASE);
    // No thread is to park, since nobody would resume it.
    let builder = builder.batch_window(Duration::from_millis(5)).max_attempts(1000);
    builder
        .agent("lead", move |turn| agents::lead(turn, log.clone()))
        .remote_agent("far-lead")
        .remote_agent("member")
}

/// Is the host, until the runtime halts.
async fn lead(runtime: &Runtime, port: u16, dir: &Path, log: &Log) {
    log.write(&Line::Leads(now()));
    let api = HttpApi::new(runtime.clone(), "unused").worker_token(WORKER_TOKEN).unwrap();
    let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    let watch = runtime.events(runtime.last_event()).try_for_each(async |event| {
        log.write(&Line::Saw(event));
        Ok(())
    });
    let run_jobs = async {
        let (mut running, mut jobs) = (FuturesUnordered::new(), 0);
        loop {
            while job_dir(dir, jobs).exists() {
                running.push(run_job(runtime, dir, jobs, log));
                jobs += 1;
            }
            tokio::select! {
                Some(Err(error)) = running.next() => return error,
                () = sleep(LOOK_EVERY) => {}
            }
        }
    };
    tokio::select! {
        never = serve(listener, api.into_router()) => match never {},
        _ = runtime.halted() => {}
        _ = watch => {}
        error = run_jobs => assert!(runtime.health().await.is_err(), "a job has failed: {error}"),
    }
}

/// Starts the job, or takes it up again.
async fn run_job(runtime: &Runtime, dir: &Path, job: usize, log: &Log) -> Result<()> {
    let cwd = job_dir(dir, job);
    let kind = serde_json::from_slice(&fs::read(cwd.join("kind")).unwrap()).unwrap();
    let (agent, (key, value)) =
        (if kind == Kind::RemoteLead { "far-lead" } else { "lead" }, agents::label(kind, job));
    let lead =
        runtime.create_thread(agent).cwd(cwd).metadata(key, value).key(job.to_string()).await?;
    let request = lead.prompt("do the job").key("job").await?;
    log.write(&Line::Acknowledged(request.id()));
    if kind == Kind::Lingering {
        while !cleanup_order(dir, job).exists() {
            sleep(LOOK_EVERY).await;
        }
        if let Some(team) = lead.info().await?.leads {
            runtime.team(team).await?.cleanup().force().await?;
        }
        log.write(&Line::CleanedUp { job });
    }
    let outcome = request.outcome().await?;
    assert!(
        kind == Kind::Lingering || outcome.provenance.status == OutcomeStatus::Completed,
        "{outcome:?}"
    );
    log.write(&Line::Ended { job, outcome });
    Ok(())
}
