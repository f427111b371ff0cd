//! What a turn or a check must have before it can run: a worktree, a slot and, if its agent is
//! remote, room on a worker.

use std::sync::Arc;

use super::{
    Coordinator, Executor,
    remote::{Berth, Remote, Room},
    sessions::Sessions,
    slots::Slot,
};
use crate::{
    domain::{AgentSpec, Error, Result},
    machine::{
        message::attempt::{Report, Share},
        record::Profile,
    },
};

/// The thread that is to run.
pub(super) struct Need<'a> {
    pub coordinator: &'a dyn Coordinator,
    pub ticket: u64,
    pub profile: &'a Profile,
    /// None if no such agent is registered.
    pub agent: Option<&'a AgentSpec>,
    pub share: &'a Share,
    /// Where its last attempt ran.
    pub berth: Option<&'a Berth>,
}

pub(super) struct Reservation {
    slot: Arc<Slot>,
    room: Option<Room>,
}

impl Reservation {
    pub fn berth(&self) -> Option<&Berth> {
        self.room.as_ref().map(Room::berth)
    }

    pub fn worker(&self) -> Option<&Arc<Remote>> {
        self.berth().map(|berth| &berth.worker)
    }

    /// None if its worker is lost or out of time before the work has succeeded.
    pub async fn unless_worker_goes<T, E>(
        &self,
        work: impl Future<Output = Result<T, E>> + Unpin,
    ) -> Option<Result<T, E>> {
        let Some(worker) = self.worker() else { return Some(work.await) };
        tokio::select! {
            done = work => Some(done).filter(|done| done.is_ok() || !self.is_lost()),
            () = worker.gone() => None,
        }
    }

    pub fn is_lost(&self) -> bool {
        self.worker().is_some_and(|worker| worker.link.has_ended())
    }

    /// While a turn only waits, another may run in its place.
    pub fn lend(&self) {
        self.slot.lend();
        if let Some(room) = &self.room {
            room.lend();
        }
    }

    pub fn retake(&self) {
        self.slot.retake();
        if let Some(room) = &self.room {
            room.retake();
        }
    }

    /// Gives it up for good, even if a provider still holds the turn's tools.
    pub fn free(&self) {
        if let Some(room) = &self.room {
            room.free();
        }
        self.slot.free();
    }
}

impl Need<'_> {
    pub fn say_it_waits(&self, cause: Option<String>) {
        self.coordinator
            .report(self.profile.id, Report::WaitsForWorker { ticket: self.ticket, cause });
    }
}

impl Executor {
    pub(super) fn sessions_at<'a>(&'a self, berth: Option<&'a Berth>) -> &'a Arc<Sessions> {
        berth.map_or(&self.sessions, |berth| &berth.worker.sessions)
    }

    /// `before_slot` is whatever else no slot should wait for. A thread holds nothing while a worker
    /// that it needs is missing, which may also be that of its lead's directory.
    pub(super) async fn reserve<E: From<Error>>(
        &self,
        need: &Need<'_>,
        before_slot: impl Future<Output = Result<(), E>>,
    ) -> Result<Reservation, E> {
        let directories = self.directories(need.coordinator);
        let Some(agent) = need.agent.filter(|agent| agent.is_remote) else {
            self.with_workers(need, || directories.ensure_worktree(need.profile)).await?;
            before_slot.await?;
            return Ok(Reservation { slot: self.slots.take(need.share.clone()).await, room: None });
        };
        before_slot.await?;
        let reserving = self.with_workers(need, || async {
            // The worktree comes last here, because only the slot decides on which worker it is made.
            let (slot, room) = self.take_room(need, &agent.provider).await?;
            directories.ensure_worktree(need.profile).await?;
            Ok(Reservation { slot, room: Some(room) })
        });
        Ok(reserving.await?)
    }

    /// Tries again whenever the workers change, for as long as it fails for want of one.
    async fn with_workers<T, Work: Future<Output = Result<T>>>(
        &self,
        need: &Need<'_>,
        work: impl Fn() -> Work,
    ) -> Result<T> {
        loop {
            let change = self.workers.next_change();
            match work().await {
                Err(Error::NoWorker(cause)) => need.say_it_waits(Some(cause)),
                done => return done,
            }
            self.awaiting_worker.track_future(change).await;
        }
    }
}
