//! Looking at worktrees: after a turn, and when a worker comes back with old ones.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::{Directories, Disk, Trip};
use crate::{
    domain::{Changes, Error, Result, ThreadId},
    executor::remote::Remote,
    machine::{
        message::attempt::{Inspection, Report, SessionNews},
        record::Profile,
    },
    protocol::git as call,
    workspace::travel::member::Stay,
};

impl Directories<'_> {
    /// Looks at the worktrees that a thread's turn may have changed or merged, if there are any.
    pub async fn inspect(&self, profile: &Profile) -> Result<Option<Inspection>> {
        if profile.cwd.is_none() {
            return Ok(None);
        }
        let (_, record) = self.coordinator.thread(profile.id).await?;
        let mut known = record.loose_ends.unmerged;
        known.remove(&profile.id);
        let mut found = Inspection { own: None, below: known.into_iter().collect() };
        match self.member(profile).await? {
            Some(member) => found.own = Some(self.changes(&member, true).await?),
            None => self.secure(profile).await?,
        }
        for (member, work) in &mut found.below {
            work.changes = self.unmerged(*member).await?;
        }
        Ok((found.own.is_some() || !found.below.is_empty()).then_some(found))
    }

    /// If the worktree that a thread works in travels: gives it the lead's branch as that is now. The
    /// turn can do without.
    pub(in crate::executor) async fn follow_leads_branch(&self, profile: &Profile) {
        let follow = async {
            let Some(member) = self.member_around(profile).await? else { return Ok(()) };
            let Some(trip) = Trip::of(*self, &member).await? else { return Ok(()) };
            trip.follow_leads_branch().await
        };
        if let Err(error) = follow.boxed().await {
            tracing::debug!(thread = %profile.id, %error, "its copy of its lead's branch may be old");
        }
    }

    /// If the worktree that a thread works in travels: stores its files, so that they outlive a worker.
    pub async fn secure(&self, profile: &Profile) -> Result<()> {
        let Some(member) = self.member_around(profile).await? else { return Ok(()) };
        match Trip::of(*self, &member).await? {
            Some(mut trip) => trip.secure().boxed().await,
            None => Ok(()),
        }
    }

    /// What a thread has in a worktree of its own that has not reached its lead's directory. One
    /// that has been purged has nothing.
    pub async fn unmerged(&self, thread: ThreadId) -> Result<Changes> {
        let member = match self.coordinator.thread(thread).await {
            Ok((profile, _)) => self.member(&profile).await?,
            Err(Error::UnknownThread(_)) => None,
            Err(error) => return Err(error),
        };
        match member {
            Some(member) => self.changes(&member, false).await,
            None => Ok(Changes::default()),
        }
    }

    /// A thread's directory that is no worktree has not moved with it. Unless it is a shared volume, it
    /// now lacks what was merged into it, which must then be listed as left again.
    pub(in crate::executor) fn on_moved<'b>(
        &'b self,
        profile: &'b Profile,
    ) -> BoxFuture<'b, Result<()>> {
        async move {
            let (Some(cwd), None) = (&profile.cwd, self.member_around(profile).await?) else {
                return Ok(());
            };
            let warning = format!(
                "it has moved to another machine, and {} does not travel; unless both share that \
                 directory, what it had changed there is still on the last",
                cwd.display()
            );
            self.coordinator.report(profile.id, Report::Session(SessionNews::Warning(warning)));
            for child in self.coordinator.children(profile.id).await? {
                if self.coordinator.travel(child).await?.is_some() {
                    self.coordinator.note_unmerged(child, self.unmerged(child).await?).await?;
                }
            }
            Ok(())
        }
        .boxed()
    }

    /// Has a worker give up the worktrees that have moved or been cleaned up while it was away.
    pub(in crate::executor) async fn tidy(&self, worker: &Arc<Remote>) {
        let Some(disk) = Disk::of_worker(worker.clone()) else { return };
        for stay in disk.call(call::ListStays {}).await.unwrap_or_default() {
            let member = stay.member;
            match self.give_up_if_old(&disk, &worker.name, stay).await {
                // It may belong to another store, so it is left alone.
                Ok(()) | Err(Error::UnknownThread(_)) => {}
                Err(error) => {
                    tracing::warn!(worker = worker.name, %member, %error, "an old worktree stays")
                }
            }
        }
    }

    async fn give_up_if_old(&self, disk: &Disk<'_>, worker: &str, stay: Stay) -> Result<()> {
        let _trip = self.executor.trips.lock(stay.member).await;
        let (profile, record) = self.coordinator.thread(stay.member).await?;
        if profile.worktree.is_none_or(|own| own.branch != stay.site.worktree.branch) {
            return Ok(());
        }
        let is_current = record
            .session
            .placement
            .is_some_and(|now| now.worker == worker && now.stay == stay.number);
        let is_swept =
            self.coordinator.travel(stay.member).await?.is_some_and(|travel| travel.is_swept);
        if is_current && !is_swept {
            return Ok(());
        }
        disk.call(call::GiveUp { stay }).await
    }
}
