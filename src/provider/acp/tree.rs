//! Finding and ending all the processes of an agent.
//!
//! A process group is not enough: agents run shell commands in groups of their own. A pid on disk
//! is not safe: it may have been reused. So each agent gets a mark in its environment, which its
//! descendants inherit, and a process is ended only for carrying the mark or for being the
//! descendant or in the group of one that does.

use std::{
    collections::{HashMap, HashSet},
    sync::Once,
    time::{Duration, Instant},
};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind,
};

pub(super) const MARK: &str = "TEAMWAKE_PROCESS";
/// How long processes have between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);
/// How long to go on killing. Only a process stuck in the kernel lasts that long.
const KILL_FOR: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// The processes of one agent, or of all agents of a store. Dropping it kills them.
#[derive(Debug)]
pub(super) struct Tree {
    /// The mark's value: one agent's own part, `@`, and the store.
    agent: Option<String>,
    store: String,
    /// What has been found so far, with start times. These stay in the tree after their parents die.
    known: HashMap<Pid, u64>,
    ended: bool,
}

impl Tree {
    pub fn new(store: &str) -> Self {
        let mut tree = Self::left_by(store);
        tree.agent = Some(uuid::Uuid::new_v4().simple().to_string());
        tree
    }

    pub fn left_by(store: &str) -> Self {
        // By default sysinfo keeps a file open for every process of the machine.
        static KEEP_NO_FILES: Once = Once::new();
        KEEP_NO_FILES.call_once(|| {
            sysinfo::set_open_files_limit(0);
        });
        Self { agent: None, store: store.into(), known: HashMap::new(), ended: false }
    }

    pub fn mark(&self) -> String {
        format!("{}@{}", self.agent.as_deref().unwrap_or_default(), self.store)
    }

    /// Adds the agent's own process, in case it clears its environment. It must not yet be reaped.
    pub fn adopt(&mut self, pid: u32) {
        let pid = Pid::from_u32(pid);
        let mut system = System::new();
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            true,
            ProcessRefreshKind::nothing(),
        );
        if let Some(process) = system.process(pid) {
            self.known.insert(pid, process.start_time());
        }
    }

    /// Asks every process to end, and kills those that do not.
    pub async fn end(mut self) {
        let _ = tokio::task::spawn_blocking(move || {
            let asked = Instant::now();
            let mut found = self.signal(Some(Signal::Term));
            while found && asked.elapsed() < GRACE {
                std::thread::sleep(LOOK_EVERY);
                found = self.signal(None);
            }
            self.ended = !found;
            // This kills whatever is left.
            drop(self);
        })
        .await;
    }

    /// Finds the processes that are alive, and sends them the signal if one is given. Returns whether
    /// there are any.
    fn signal(&mut self, signal: Option<Signal>) -> bool {
        let mut system = System::new();
        let details =
            ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let pids = self.find(&system);
        let alive = |process: &&Process| {
            !matches!(process.status(), ProcessStatus::Zombie | ProcessStatus::Dead)
        };
        let processes: Vec<_> =
            pids.iter().filter_map(|pid| system.process(*pid)).filter(alive).collect();
        for process in &processes {
            self.known.insert(process.pid(), process.start_time());
            if let Some(signal) = signal {
                process.kill_with(signal);
            }
        }
        !processes.is_empty()
    }

    /// The processes that are known or marked, with their descendants and their process groups.
    fn find(&self, system: &System) -> HashSet<Pid> {
        // An agent may have started this runtime, so our own process and its ancestors are spared.
        let this = sysinfo::get_current_pid().ok();
        let spared: HashSet<_> =
            std::iter::successors(this, |pid| system.process(*pid)?.parent()).take(256).collect();
        let others =
            || system.processes().values().filter(|process| !spared.contains(&process.pid()));
        let is_known =
            |process: &Process| self.known.get(&process.pid()) == Some(&process.start_time());

        let mut found: HashSet<_> = others()
            .filter(|process| is_known(process) || self.is_marked(process))
            .map(Process::pid)
            .collect();
        loop {
            let related = |process: &&Process| {
                let links = [process.parent(), group(process)];
                !found.contains(&process.pid())
                    && links.iter().flatten().any(|pid| found.contains(pid))
            };
            let more: Vec<_> = others().filter(related).map(Process::pid).collect();
            if more.is_empty() {
                return found;
            }
            found.extend(more);
        }
    }

    fn is_marked(&self, process: &Process) -> bool {
        let mut marks = process.environ().iter().filter_map(|variable| {
            variable.to_str()?.strip_prefix(MARK)?.strip_prefix('=')?.split_once('@')
        });
        marks.any(|(agent, store)| {
            store == self.store && self.agent.as_ref().is_none_or(|own| own == agent)
        })
    }
}

impl Drop for Tree {
    /// This can block for up to [`KILL_FOR`]. So `end` drops a tree on a blocking thread, and so
    /// does the runtime when it gives up opening a session.
    fn drop(&mut self) {
        let began = Instant::now();
        while !self.ended && self.signal(Some(Signal::Kill)) && began.elapsed() < KILL_FOR {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(unix)]
fn group(process: &Process) -> Option<Pid> {
    // Kernel threads are in session and group 0, which rustix cannot represent.
    if process.session_id()?.as_u32() == 0 {
        return None;
    }
    let pid = rustix::process::Pid::from_raw(process.pid().as_u32().try_into().ok()?)?;
    rustix::process::getpgid(Some(pid))
        .ok()
        .map(|group| Pid::from_u32(group.as_raw_nonzero().get().unsigned_abs()))
}

#[cfg(not(unix))]
fn group(_: &Process) -> Option<Pid> {
    None
}
