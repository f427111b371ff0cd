//! A machine that has directories, and carrying files to and from it.

use std::{path::Path, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::{LocalGit, calls::GitCall};
use crate::{
    domain::{Result, ThreadId},
    executor::{Coordinator, remote::Remote},
    machine::record::Parcel,
    protocol::git::{AddPart, TakePart},
};

#[derive(Clone)]
pub(super) enum Disk<'a> {
    Here(&'a LocalGit),
    Worker(Arc<Remote>),
}

/// A number for a parcel, on every machine and in the store.
pub(super) fn new_parcel() -> u64 {
    fastrand::u64(1..)
}

impl Disk<'_> {
    /// None if it works in the coordinator's directories.
    pub fn of_worker(worker: Arc<Remote>) -> Option<Self> {
        worker.worktrees.is_some().then_some(Self::Worker(worker))
    }

    pub fn is_here(&self) -> bool {
        matches!(self, Self::Here(_))
    }

    /// Empty for the coordinator.
    pub fn name(&self) -> &str {
        match self {
            Self::Here(_) => "",
            Self::Worker(worker) => &worker.name,
        }
    }

    pub fn worktrees(&self) -> &Path {
        match self {
            Self::Here(git) => git.worktrees(),
            Self::Worker(worker) => {
                worker.worktrees.as_deref().expect("`of_worker` has checked this")
            }
        }
    }

    pub fn call<C: GitCall>(&self, call: C) -> BoxFuture<'_, Result<C::Reply>> {
        match self {
            Self::Here(git) => call.run(git),
            Self::Worker(worker) => worker.link.request(&call).boxed(),
        }
    }

    /// Moves a parcel to another machine, and returns its number there.
    pub async fn send(&self, parcel: u64, to: &Disk<'_>) -> Result<u64> {
        let sent = new_parcel();
        let mut part = 0;
        while let Some(base64) = self.call(TakePart { parcel, part }).await? {
            to.call(AddPart { parcel: sent, base64 }).await?;
            part += 1;
        }
        Ok(sent)
    }

    /// Moves a parcel into the store.
    pub async fn store(
        &self,
        id: u64,
        member: ThreadId,
        store: &dyn Coordinator,
    ) -> Result<Parcel> {
        let mut parts = 0;
        while let Some(base64) = self.call(TakePart { parcel: id, part: parts }).await? {
            store.add_parcel_part(member, id, parts, base64).await?;
            parts += 1;
        }
        Ok(Parcel { id, parts })
    }

    /// Copies a parcel out of the store, and returns its number here.
    pub async fn fetch(
        &self,
        stored: Parcel,
        member: ThreadId,
        store: &dyn Coordinator,
    ) -> Result<u64> {
        let parcel = new_parcel();
        for part in 0..stored.parts {
            let base64 = store.parcel_part(member, stored.id, part).await?;
            self.call(AddPart { parcel, base64 }).await?;
        }
        Ok(parcel)
    }
}
