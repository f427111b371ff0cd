//! Agents on workers. The lead runs on the coordinator as `test`, and `far` runs on workers.

mod checks;
mod links;
mod placing;
mod protocol;
mod stopping;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use teamwake::worker::Worker;

use crate::{
    far::{Far, Machine},
    rig::*,
};

pub const LEASE: Duration = Duration::from_secs(20);

pub struct Fleet {
    pub rig: Rig,
    /// The runtime that workers reach.
    leader: Arc<Mutex<WeakRuntime>>,
}

impl std::ops::Deref for Fleet {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Fleet {
    pub async fn new() -> Self {
        Self::with(|builder| builder).await
    }

    pub async fn with(configure: impl Fn(Builder) -> Builder + 'static) -> Self {
        let rig =
            Rig::local(move |builder| configure(builder.remote_agent("far").lease(LEASE))).await;
        Self { leader: Arc::new(Mutex::new(rig.runtime.downgrade())), rig }
    }

    pub async fn start(&self, machine: &Machine) -> Far {
        let mut far = self.connect(machine.worker().agent("far", self.agents.clone())).await;
        far.disk = Some(machine.clone());
        far
    }

    pub async fn connect(&self, worker: Worker) -> Far {
        let leader = self.leader.clone();
        let far = Far::start(worker, move || leader.lock().upgrade());
        settle().await;
        far
    }

    /// Workers that run keep the provider that they have, so the test goes on using that.
    pub async fn crash(self) -> Self {
        let rig = self.rig.crash_and_keep_agents().await;
        *self.leader.lock() = rig.runtime.downgrade();
        Self { rig, leader: self.leader }
    }

    /// A new root on a worker, inside its first turn.
    pub async fn far_root(&self) -> (Thread, Request, HeldTurn) {
        let thread = self.runtime.create_thread("far").await.unwrap();
        let request = thread.prompt("begin").await.unwrap();
        let turn = self.turn(thread.id()).await;
        (thread, request, turn)
    }

    pub async fn info(&self, thread: ThreadId) -> ThreadInfo {
        self.thread(thread).await.info().await.unwrap()
    }

    pub async fn worker_of(&self, thread: ThreadId) -> String {
        self.info(thread).await.worker.unwrap()
    }

    pub fn statuses(&self) -> Vec<WorkerStatus> {
        self.runtime.workers().iter().map(|worker| worker.status).collect()
    }
}

pub async fn pass(time: Duration) {
    tokio::time::sleep(time).await;
}
