//! One worker, for as long as its link lasts.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use crate::{
    domain::{Error, ThreadId, TurnId, WorkerInfo, WorkerStatus},
    executor::sessions::Sessions,
    protocol::{Incoming, Link, greeting::Hello},
};

/// How long a worker comes last for new threads, once it has failed to open a session.
const AVOID_FOR: Duration = Duration::from_secs(5 * 60);

pub(in crate::executor) struct Remote {
    pub name: String,
    pub link: Arc<Link>,
    pub sessions: Arc<Sessions>,
    /// Where it keeps worktrees. With none, it works in the coordinator's directories.
    pub worktrees: Option<PathBuf>,
    /// It drains, and has no more time for what it runs.
    pub out_of_time: CancellationToken,
    pub(super) link_id: String,
    /// See [`Hello::thin`].
    pub(super) is_thin: bool,
    agents: Vec<String>,
    checks: Vec<String>,
    max_sessions: usize,
    pub(super) state: Mutex<State>,
    /// Held by the connection that carries the link.
    pub(super) carrier: tokio::sync::Mutex<()>,
    room_freed: Arc<Notify>,
}

pub(super) struct State {
    pub heard_at: Instant,
    /// Cancelling it breaks the connection. It is cancelled whenever there is none.
    pub connection: CancellationToken,
    pub is_draining: bool,
    /// When it last failed to open a session.
    pub failed_at: Option<Instant>,
    /// The thread of each session.
    pub threads: HashMap<u64, ThreadId>,
    pub last_session: u64,
    /// The way to each running turn.
    pub turns: HashMap<TurnId, mpsc::UnboundedSender<Incoming>>,
    /// For each room that is taken, the thread whose directory it works in.
    rooms: Vec<ThreadId>,
    /// How many of those are lent.
    lent: usize,
}

impl State {
    fn has_room(&self, most: usize) -> bool {
        self.rooms.len() - self.lent < most
    }
}

impl Remote {
    pub(super) fn new(hello: Hello, sessions: Arc<Sessions>, room_freed: Arc<Notify>) -> Arc<Self> {
        let Hello { name, agents, checks, sessions: max_sessions, thin, worktrees, .. } = hello;
        let connection = CancellationToken::new();
        connection.cancel();
        Arc::new(Self {
            link: Link::new(Error::NoWorker(format!("the worker {name} was lost"))),
            name,
            sessions,
            worktrees,
            out_of_time: CancellationToken::new(),
            link_id: format!("{:032x}", fastrand::u128(..)),
            is_thin: thin,
            agents,
            checks,
            max_sessions,
            state: Mutex::new(State {
                heard_at: Instant::now(),
                connection,
                is_draining: false,
                failed_at: None,
                threads: HashMap::new(),
                last_session: 0,
                turns: HashMap::new(),
                rooms: Vec::new(),
                lent: 0,
            }),
            carrier: tokio::sync::Mutex::default(),
            room_freed,
        })
    }

    pub fn status(&self) -> WorkerStatus {
        let state = self.state.lock();
        if self.link.has_ended() {
            WorkerStatus::Lost
        } else if state.is_draining {
            WorkerStatus::Draining
        } else if state.connection.is_cancelled() {
            WorkerStatus::Reconnecting
        } else {
            WorkerStatus::Connected
        }
    }

    pub(super) fn info(&self) -> WorkerInfo {
        let status = self.status();
        let state = self.state.lock();
        WorkerInfo {
            name: self.name.clone(),
            status,
            agents: self.agents.clone(),
            max_sessions: self.max_sessions,
            sessions: state.threads.len(),
            turns: state.rooms.len(),
        }
    }

    pub(super) fn has(&self, provider: &str) -> bool {
        self.agents.iter().any(|agent| agent == provider)
    }

    pub fn has_check(&self, name: &str) -> bool {
        self.checks.iter().any(|check| check == name)
    }

    pub(super) fn has_room(&self) -> bool {
        self.state.lock().has_room(self.max_sessions)
    }

    /// Whether it has just failed, since a broken worker is always the emptiest. Then, in thousandths,
    /// how much of its room is taken, and how many of its sessions.
    pub(super) fn load(&self) -> (bool, [usize; 2]) {
        let state = self.state.lock();
        let has_failed = state.failed_at.is_some_and(|at| at.elapsed() < AVOID_FOR);
        let taken = [state.rooms.len(), state.threads.len()];
        (has_failed, taken.map(|taken| 1000 * taken / self.max_sessions))
    }

    /// Whether it runs anything in this thread's directory.
    pub(super) fn works_for(&self, owner: ThreadId) -> bool {
        self.state.lock().rooms.contains(&owner)
    }

    /// Waits until it runs nothing.
    pub(super) async fn emptied(&self) {
        loop {
            let freed = self.room_freed.notified();
            if self.state.lock().rooms.is_empty() {
                return;
            }
            freed.await;
        }
    }

    /// Ends when nothing more can be started on it.
    pub async fn gone(&self) {
        self.out_of_time.run_until_cancelled(self.link.ended()).await;
    }
}

/// A thread's worker, and the thread whose directory it works in there, which may be itself.
#[derive(Clone)]
pub(in crate::executor) struct Berth {
    pub worker: Arc<Remote>,
    pub(super) owner: ThreadId,
}

impl Berth {
    /// None if the worker is full, or takes no turns.
    pub(super) fn take_room(self) -> Option<Room> {
        let mut state = self.worker.state.lock();
        let is_full = !state.has_room(self.worker.max_sessions);
        if is_full || state.is_draining || self.worker.link.has_ended() {
            return None;
        }
        state.rooms.push(self.owner);
        drop(state);
        Some(Room { berth: self, waiting_calls: Mutex::new(Some(0)) })
    }
}

/// One turn's or check's share of a worker. It is lent whenever its slot is, and for the same reason.
pub(in crate::executor) struct Room {
    berth: Berth,
    /// It is lent while this is above zero. It is none once the room is given up.
    waiting_calls: Mutex<Option<usize>>,
}

impl Room {
    pub fn berth(&self) -> &Berth {
        &self.berth
    }

    pub fn lend(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting += 1;
            if *waiting == 1 {
                self.berth.worker.state.lock().lent += 1;
                self.berth.worker.room_freed.notify_waiters();
            }
        }
    }

    pub fn retake(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting -= 1;
            if *waiting == 0 {
                self.berth.worker.state.lock().lent -= 1;
            }
        }
    }

    pub fn free(&self) {
        let Some(waiting) = self.waiting_calls.lock().take() else { return };
        let Berth { worker, owner } = &self.berth;
        let mut state = worker.state.lock();
        state.lent -= usize::from(waiting > 0);
        if let Some(at) = state.rooms.iter().position(|other| other == owner) {
            state.rooms.swap_remove(at);
        }
        drop(state);
        worker.room_freed.notify_waiters();
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.free();
    }
}
