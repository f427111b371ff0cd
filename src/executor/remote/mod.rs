//! The coordinator's side of its workers.
//!
//! | File | Has |
//! | --- | --- |
//! | this | Which workers there are, and which of them can take a thread |
//! | `worker.rs` | One worker: its link, its sessions and its room |
//! | `accept.rs` | A worker's connections, its lease and its drain |
//! | `placement.rs` | Which worker a thread is on |
//! | `session.rs` | A session on a worker, and the calls of its turns |

mod accept;
mod placement;
mod session;
mod worker;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};
pub(super) use worker::{Berth, Remote, Room};

use crate::{
    domain::{ThreadId, WorkerInfo, WorkerStatus},
    support::Locks,
};

pub(super) struct Workers {
    lease: Duration,
    /// Until then a thread waits for a worker that has not connected since this runtime started. It
    /// takes one lease for that worker to have ended its agents, and the other is its grace.
    strangers_until: Instant,
    known: Mutex<BTreeMap<String, Known>>,
    /// A worker has come, gone, or changed its status.
    changed: Notify,
    room_freed: Arc<Notify>,
    /// By thread: held while its worker is chosen and stored.
    placing: Locks<ThreadId>,
    /// By worker and project: held while a repository's history is sent.
    pub histories: Locks<(String, String)>,
}

struct Known {
    worker: Arc<Remote>,
    /// Once it has gone: until when its threads wait for it.
    awaited_until: Option<Instant>,
}

/// What a thread can expect of the worker that it is on.
pub(super) enum Presence {
    Linked(Arc<Remote>),
    Awaited,
    Gone,
}

impl Workers {
    pub fn new(lease: Duration) -> Arc<Self> {
        Arc::new(Self {
            lease,
            strangers_until: Instant::now() + 2 * lease,
            known: Mutex::default(),
            changed: Notify::new(),
            room_freed: Arc::default(),
            placing: Locks::default(),
            histories: Locks::default(),
        })
    }

    pub fn presence(&self, name: &str) -> Presence {
        let until = match self.known.lock().get(name) {
            Some(Known { worker, awaited_until: None }) if !worker.link.has_ended() => {
                return Presence::Linked(worker.clone());
            }
            Some(known) => known.awaited_until,
            None => Some(self.strangers_until),
        };
        if until.is_none_or(|until| Instant::now() < until) {
            Presence::Awaited
        } else {
            Presence::Gone
        }
    }

    /// The least busy of the workers that take turns and are suitable.
    pub fn least_busy(&self, is_suitable: impl Fn(&Remote) -> bool) -> Option<Arc<Remote>> {
        let known = self.known.lock();
        let workers = known.values().map(|known| &known.worker);
        let open = workers.filter(|worker| worker.status() == WorkerStatus::Connected);
        open.filter(|worker| is_suitable(worker)).min_by_key(|worker| worker.load()).cloned()
    }

    /// Ends when a worker comes or goes, or stops being awaited, at any time after this call.
    pub fn next_change(&self) -> impl Future<Output = ()> {
        let (changed, now) = (self.changed.notified(), Instant::now());
        async move {
            let awaited =
                Vec::from_iter(self.known.lock().values().flat_map(|known| known.awaited_until));
            let next =
                awaited.into_iter().chain([self.strangers_until]).filter(|at| *at > now).min();
            match next {
                Some(at) => drop(tokio::time::timeout_at(at, changed).await),
                None => changed.await,
            }
        }
    }

    pub fn list(&self) -> Vec<WorkerInfo> {
        let now = Instant::now();
        let known = self.known.lock();
        let shown = known.values().filter(|known| known.awaited_until.is_none_or(|at| now < at));
        shown.map(|known| known.worker.info()).collect()
    }

    /// Closes every worker's sessions. A standby may be waiting, so this gives up after a third of the
    /// lease. A worker ends the rest by itself, once its link has ended.
    pub async fn close_sessions(&self) {
        let workers = Vec::from_iter(self.known.lock().values().map(|known| known.worker.clone()));
        let closing = join_all(workers.iter().map(|worker| worker.sessions.close_all()));
        let _ = tokio::time::timeout(self.lease / 3, closing).await;
    }

    /// Returns the worker that has this name already, unless its link has ended.
    fn join(&self, worker: &Arc<Remote>) -> Result<(), Arc<Remote>> {
        let mut known = self.known.lock();
        if let Some(earlier) =
            known.get(&worker.name).filter(|known| !known.worker.link.has_ended())
        {
            return Err(earlier.worker.clone());
        }
        // While strangers are awaited, one that is forgotten would count as one of them.
        let now = Instant::now();
        known.retain(|_, known| {
            known.awaited_until.is_none_or(|at| now < at.max(self.strangers_until))
        });
        known.insert(worker.name.clone(), Known { worker: worker.clone(), awaited_until: None });
        Ok(())
    }

    fn leave(&self, worker: &Arc<Remote>, grace: Duration) {
        if let Some(known) = self.known.lock().get_mut(&worker.name)
            && Arc::ptr_eq(&known.worker, worker)
        {
            known.awaited_until = Some(Instant::now() + grace);
        }
        self.changed.notify_waiters();
    }
}
