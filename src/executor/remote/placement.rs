//! Which worker a thread is on.
//!
//! A thread stays on its worker until that drains, or has been gone for its grace. Threads that
//! share a directory go where its *owner* is: the member whose worktree it is, or else the highest
//! remote thread that works in it. One whose agent that worker lacks is placed by itself.

use std::sync::Arc;

use super::{Berth, Presence, Remote, Room, Workers};
use crate::{
    domain::{Error, Result, ThreadId, WorkerStatus},
    executor::{Directories, Executor, reserve::Need, slots::Slot},
    machine::record::{Placement, Profile},
};

/// What a thread looks for.
struct Wish<'a> {
    provider: &'a str,
    /// The worker that it is on.
    worker: Option<String>,
    owner: ThreadId,
}

impl Workers {
    /// The worker that a thread must stay on. None if it may move, and an error while it must wait.
    fn keeper(&self, wish: &Wish<'_>) -> Result<Option<Arc<Remote>>, String> {
        let Some(name) = &wish.worker else { return Ok(None) };
        match self.presence(name) {
            Presence::Awaited => Err(may_come_back(name)),
            Presence::Gone => Ok(None),
            Presence::Linked(worker) => match worker.status() {
                WorkerStatus::Draining if worker.works_for(wish.owner) => {
                    Err(format!("the worker {name} drains, and still works in this directory"))
                }
                WorkerStatus::Draining => Ok(None),
                _ => Ok(worker.has(wish.provider).then_some(worker)),
            },
        }
    }

    /// A worker that has room now, or why there is none.
    fn choose(&self, wish: &Wish<'_>) -> Result<Arc<Remote>, String> {
        let provider = wish.provider;
        match self.keeper(wish)? {
            Some(worker) if worker.status() != WorkerStatus::Connected => {
                Err(may_come_back(&worker.name))
            }
            Some(worker) if worker.has_room() => Ok(worker),
            Some(worker) => Err(format!("the worker {} is full", worker.name)),
            None if self.least_busy(|worker| worker.has(provider)).is_none() => {
                Err(none_has(provider))
            }
            None => self
                .least_busy(|worker| worker.has(provider) && worker.has_room())
                .ok_or_else(|| format!("every worker that has the agent {provider} is full")),
        }
    }
}

fn may_come_back(worker: &str) -> String {
    format!("the worker {worker} is not connected, and may come back")
}

fn none_has(provider: &str) -> String {
    format!("no worker that has the agent {provider} is connected")
}

impl Executor {
    /// Room is taken only once the slot is. Otherwise a tenant that may have few slots could fill every
    /// worker with turns that wait for one.
    pub(in crate::executor) async fn take_room(
        &self,
        need: &Need<'_>,
        provider: &str,
    ) -> Result<(Arc<Slot>, Room)> {
        let (workers, directories) = (&self.workers, self.directories(need.coordinator));
        loop {
            // A thread cannot have moved from a worker that still takes turns, so no record is read.
            let is_open = |berth: &&Berth| {
                berth.worker.status() == WorkerStatus::Connected && berth.worker.has(provider)
            };
            let settled = need.berth.filter(is_open);
            let wish = match settled {
                Some(Berth { worker, owner }) => {
                    Wish { provider, worker: Some(worker.name.clone()), owner: *owner }
                }
                None => directories.wish(need.profile, provider).await?,
            };
            let slot = loop {
                self.wait_for_room(&wish, need).await;
                let slot = self.slots.take(need.share.clone()).await;
                if workers.choose(&wish).is_ok() {
                    break slot;
                }
            };
            let room = match settled {
                Some(berth) => berth.clone().take_room(),
                None => directories.place_in_room(need.profile, provider).await?,
            };
            if let Some(room) = room {
                return Ok((slot, room));
            }
        }
    }

    async fn wait_for_room(&self, wish: &Wish<'_>, need: &Need<'_>) {
        let mut said = None;
        loop {
            let (change, freed) = (self.workers.next_change(), self.workers.room_freed.notified());
            let cause = self.workers.choose(wish).err();
            if cause != said {
                need.say_it_waits(cause.clone());
            }
            said = cause;
            if said.is_none() {
                return;
            }
            let _counted = self.awaiting_worker.token();
            tokio::select! {
                () = change => {}
                () = freed => {}
            }
        }
    }
}

impl Directories<'_> {
    async fn wish<'a>(&self, profile: &Profile, provider: &'a str) -> Result<Wish<'a>> {
        let owner = self.owner(profile).await?;
        if owner.id != profile.id
            && let Some(worker) = self.settle(&owner, Some(provider)).await?
            && worker.has(provider)
        {
            return Ok(Wish { provider, worker: Some(worker.name.clone()), owner: owner.id });
        }
        let (_, record) = self.coordinator.thread(profile.id).await?;
        let worker = record.session.placement.map(|placement| placement.worker);
        // Until something of it is on that worker, it can as well go to one that has room.
        let is_new = record.turns.count == 0 && record.children.is_empty();
        Ok(Wish { provider, worker: worker.filter(|_| !is_new), owner: profile.id })
    }

    /// None if the room has gone to another thread meanwhile.
    async fn place_in_room(&self, profile: &Profile, provider: &str) -> Result<Option<Room>> {
        let workers = &self.executor.workers;
        let _placing = workers.placing.lock(profile.id).await;
        let wish = self.wish(profile, provider).await?;
        let Ok(worker) = workers.choose(&wish) else { return Ok(None) };
        let Some(room) = Berth { worker, owner: wish.owner }.take_room() else { return Ok(None) };
        self.store_placement(profile, &room.berth().worker).await?;
        Ok(Some(room))
    }

    /// The worker that has a thread's directory, or none if that is the coordinator. A thread that has
    /// none, or whose worker has gone, is placed now, though it needs no room.
    ///
    /// `guest` is the agent of another thread that wants to run there. Without one, a worker that
    /// drains will do.
    pub(in crate::executor) async fn settle(
        &self,
        owner: &Profile,
        guest: Option<&str>,
    ) -> Result<Option<Arc<Remote>>> {
        let workers = &self.executor.workers;
        let _placing = workers.placing.lock(owner.id).await;
        let name = self.placement(owner.id).await?.map(|placement| placement.worker);
        let provider = match (self.remote_provider(owner), &name) {
            (Some(provider), _) => provider,
            (None, None) => return Ok(None),
            // The agents are unknown where a store is only inspected.
            (None, Some(name)) if self.coordinator.agent_spec(&owner.agent).is_none() => {
                return Err(Error::NoWorker(format!("the worker {name} is not connected")));
            }
            (None, Some(_)) => return self.coordinator.place(owner.id, None).await.map(|()| None),
        };
        let linked = match name.as_deref().map(|name| workers.presence(name)) {
            Some(Presence::Linked(worker)) if guest.is_none() => Some(worker),
            _ => None,
        };
        let wish = Wish { provider: &provider, worker: name, owner: owner.id };
        let has_both =
            |worker: &Remote| worker.has(&provider) && guest.is_none_or(|own| worker.has(own));
        let worker = match linked {
            Some(worker) => worker,
            None => workers
                .keeper(&wish)
                .map_err(Error::NoWorker)?
                .or_else(|| workers.least_busy(has_both))
                .or_else(|| workers.least_busy(|worker| worker.has(&provider)))
                .ok_or_else(|| Error::NoWorker(none_has(&provider)))?,
        };
        self.store_placement(owner, &worker).await?;
        Ok(Some(worker))
    }

    async fn store_placement(&self, profile: &Profile, worker: &Remote) -> Result<()> {
        let before = self.placement(profile.id).await?;
        let stays = |before: &&Placement| {
            before.worker == worker.name && before.worktrees == worker.worktrees
        };
        let cwd = match (self.site(profile).await?, &worker.worktrees) {
            (Some(site), Some(worktrees)) => Some(site.for_member(worktrees).cwd),
            (Some(site), None) => Some(site.cwd),
            (None, _) => self.real_cwd(profile).await?,
        };
        let placement = Some(Placement {
            worker: worker.name.clone(),
            stay: before
                .as_ref()
                .filter(stays)
                .map_or_else(|| fastrand::u64(1..), |before| before.stay),
            worktrees: worker.worktrees.clone(),
            cwd,
        });
        if placement == before {
            Ok(())
        } else {
            self.coordinator.place(profile.id, placement).await
        }
    }
}
