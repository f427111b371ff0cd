//! Threads' directories and members' worktrees, on whichever machine they are.
//!
//! A profile has the paths of the coordinator. A worktree that is there, as its lead's directory is,
//! needs nothing more. Any other *travels*: see `trip.rs`, and `workspace/travel` for its two sides.
//!
//! A git command that has begun runs to its end, even if its caller stops waiting.

mod calls;
mod disk;
mod git;
mod inspect;
mod trip;

use std::path::PathBuf;

use futures::{FutureExt, future::BoxFuture};
pub(crate) use git::LocalGit;

use self::{disk::Disk, trip::Trip};
use super::{Coordinator, Executor};
use crate::{
    domain::{Changes, Diff, Origin, Result, ThreadId, tools::Merged},
    machine::record::{Placement, Profile},
    protocol::git as call,
    provider::ThreadContext,
    workspace::{Generation, Side, Site, Sweep, Swept, travel},
};

#[derive(Clone, Copy)]
pub(crate) struct Directories<'a> {
    pub(super) executor: &'a Executor,
    pub(super) coordinator: &'a dyn Coordinator,
}

/// Whether a worktree can be made from a directory.
pub(crate) enum Located {
    Repository(Origin),
    Unusable { cause: String },
}

/// A thread that has a worktree of its own. Its parts are boxed, like the work of a [`Trip`], to keep
/// the futures of attempts and tools small.
pub(crate) struct Member {
    profile: Box<Profile>,
    lead: Box<Profile>,
    site: Box<Site>,
}

impl Member {
    pub fn branch(&self) -> &str {
        &self.site.worktree.branch
    }

    fn site(&self) -> Site {
        (*self.site).clone()
    }
}

impl Executor {
    pub fn directories<'a>(&'a self, coordinator: &'a dyn Coordinator) -> Directories<'a> {
        Directories { executor: self, coordinator }
    }
}

impl<'a> Directories<'a> {
    /// None unless the thread has a worktree of its own.
    pub async fn member(&self, profile: &Profile) -> Result<Option<Member>> {
        let Profile { worktree: Some(worktree), cwd: Some(cwd), parent: Some(lead), .. } = profile
        else {
            return Ok(None);
        };
        let lead = self.coordinator.thread(*lead).await?.0;
        let lead_dir = lead.cwd.clone().unwrap_or_default();
        let site =
            Site { worktree: worktree.clone(), cwd: cwd.clone(), lead_dir, side: Side::Both };
        Ok(Some(Member { profile: profile.clone().into(), lead: lead.into(), site: site.into() }))
    }

    pub(super) async fn site(&self, profile: &Profile) -> Result<Option<Site>> {
        Ok(self.member(profile).await?.map(|member| *member.site))
    }

    /// The member whose worktree a thread works in: itself or an ancestor, if any.
    async fn member_around(&self, profile: &Profile) -> Result<Option<Member>> {
        let Some(dir) = &profile.cwd else { return Ok(None) };
        let mut thread = profile.clone();
        // A root has no worktree, so it need not be read.
        while let Some(parent) = thread.parent {
            if thread.worktree.as_ref().is_some_and(|worktree| dir.starts_with(&worktree.path)) {
                return self.member(&thread).await;
            }
            if parent == thread.root {
                break;
            }
            thread = self.coordinator.thread(parent).await?.0;
        }
        Ok(None)
    }

    /// The thread whose placement says where this one's directory is.
    pub(super) async fn owner(&self, profile: &Profile) -> Result<Profile> {
        if let Some(member) = self.member_around(profile).await? {
            return Ok(*member.profile);
        }
        let mut owner = profile.clone();
        let mut above = profile.parent.filter(|_| profile.cwd.is_some());
        while let Some(id) = above {
            let thread = self.coordinator.thread(id).await?.0;
            if thread.cwd != profile.cwd {
                break;
            }
            above = thread.parent;
            if self.remote_provider(&thread).is_some() {
                owner = thread;
            }
        }
        Ok(owner)
    }

    /// The name of the thread's agent on workers, if that is where it runs.
    pub(super) fn remote_provider(&self, profile: &Profile) -> Option<String> {
        let agent = self.coordinator.agent_spec(&profile.agent)?;
        (agent.is_remote && !profile.external).then(|| agent.provider.clone())
    }

    pub(super) async fn placement(&self, thread: ThreadId) -> Result<Option<Placement>> {
        Ok(self.coordinator.thread(thread).await?.1.session.placement)
    }

    /// The directory that has a member's worktree, on the machine where it is.
    async fn worktrees_of(&self, member: &Member) -> Result<PathBuf> {
        let on_worker =
            self.placement(member.profile.id).await?.and_then(|placement| placement.worktrees);
        Ok(on_worker.unwrap_or_else(|| member.site.worktrees_dir().into()))
    }

    /// A thread's directory, on the machine where that is.
    pub(super) async fn real_cwd(&self, profile: &Profile) -> Result<Option<PathBuf>> {
        Ok(match (self.member_around(profile).await?, &profile.cwd) {
            (Some(member), Some(cwd)) => {
                Some(member.site.translate(cwd, &self.worktrees_of(&member).await?))
            }
            (_, cwd) => cwd.clone(),
        })
    }

    pub(super) async fn describe(&self, profile: &Profile) -> Result<ThreadContext> {
        let mut thread = self.coordinator.describe(profile).await?;
        thread.cwd = self.real_cwd(profile).await?;
        Ok(thread)
    }

    fn here(&self) -> Disk<'a> {
        Disk::Here(&self.executor.git)
    }

    /// The machine that has a thread's directory. If that needs a worker, one is chosen now.
    async fn disk_of(&self, profile: &Profile) -> Result<Disk<'a>> {
        let worker = self.settle(&self.owner(profile).await?, None).await?;
        Ok(worker.and_then(Disk::of_worker).unwrap_or_else(|| self.here()))
    }

    /// The repository of a thread's directory.
    pub async fn locate(&self, lead: &Profile) -> Result<Located> {
        let (disk, start) = (self.disk_of(lead).await?, self.executor.policy.worktree.start);
        let dir = self.real_cwd(lead).await?.unwrap_or_default();
        let origin = match disk.call(call::Locate { dir, start }).await? {
            Ok(origin) => origin,
            Err(cause) => return Ok(Located::Unusable { cause }),
        };
        travel::check_origin(&origin)?;
        if let Some(around) = self.member_around(lead).await?
            && let Some(mut trip) = Trip::of(*self, &around).await?
        {
            trip.keep_start(&origin.base).boxed().await?;
        }
        Ok(Located::Repository(origin))
    }

    /// Makes sure that the worktree that a thread works in is ready. None if it works in none.
    pub async fn ensure_worktree(&self, profile: &Profile) -> Result<Option<Generation>> {
        match self.member_around(profile).await? {
            Some(member) => self.make_ready(&member).await.map(Some),
            None => Ok(None),
        }
    }

    /// Boxed, because a worktree gets files from its lead's, which may have been lost too.
    fn make_ready<'b>(&'b self, member: &'b Member) -> BoxFuture<'b, Result<Generation>> {
        async move {
            let disk = self.disk_of(&member.profile).await?;
            if let Some(trip) = Trip::of(*self, member).await? {
                return trip.make_ready(&disk).await;
            }
            let site = member.site();
            if disk.is_here()
                && let Some(generation) = disk.call(call::Check { site: site.clone() }).await?
            {
                return Ok(generation);
            }
            // Nothing is made for a member that a crash could still take back.
            self.coordinator.sync().await?;
            self.ensure_worktree(&member.lead).await?;
            if !(disk.is_here() && self.disk_of(&member.lead).await?.is_here()) {
                return Trip::begin(*self, member).await?.make_ready(&disk).await;
            }
            disk.call(call::Prepare { site, settings: self.executor.policy.worktree.clone() }).await
        }
        .boxed()
    }

    /// Whether a worktree that has not travelled can be on this machine. If not, it was never made.
    async fn may_be_here(&self, member: &Member) -> Result<bool> {
        let lead = self.placement(self.owner(&member.lead).await?.id).await?;
        Ok(member.site.path_if_there().is_some()
            || lead.is_none_or(|lead| lead.worktrees.is_none()))
    }

    /// The worktree's path on the machine that has it, unless it is gone.
    pub async fn path_if_there(&self, member: &Member) -> Result<Option<PathBuf>> {
        match self.coordinator.travel(member.profile.id).await? {
            Some(record) if record.is_swept => Ok(None),
            Some(_) => Ok(Some(member.site.worktree.path_in(&self.worktrees_of(member).await?))),
            None => Ok(member.site.path_if_there()),
        }
    }

    /// What the worktree has that has not reached the lead's directory. With `saves`, its turn has
    /// ended, and this fails unless its files are then safe from the loss of their machine.
    async fn changes(&self, member: &Member, saves: bool) -> Result<Changes> {
        match Trip::of(*self, member).await? {
            Some(trip) => trip.changes(saves).boxed().await,
            None if !self.may_be_here(member).await? => Ok(Changes::default()),
            None => self.here().call(call::Unmerged { site: member.site(), saves }).await,
        }
    }

    /// What `merge` would change.
    pub async fn diff(&self, member: &Member) -> Result<Diff> {
        match Trip::of(*self, member).await? {
            Some(trip) => trip.diff().boxed().await,
            None if !self.may_be_here(member).await? => Ok(Diff::default()),
            None => self.here().call(call::Diff { site: member.site() }).await,
        }
    }

    pub async fn merge(&self, member: &Member) -> Result<Merged> {
        match Trip::of(*self, member).await? {
            Some(trip) => trip.merge().boxed().await,
            None if !self.may_be_here(member).await? => Ok(Merged::nothing()),
            None => self.here().call(call::Merge { site: member.site() }).await,
        }
    }

    /// Removes a member's worktree and branch, as far as they hold no work.
    pub async fn sweep(&self, member: &Member, how: Sweep) -> Result<Swept> {
        let (name, site) = (member.profile.name.clone().unwrap_or_default(), member.site());
        match Trip::of(*self, member).await? {
            Some(trip) => trip.sweep(name, how).boxed().await,
            None if !self.may_be_here(member).await? => Ok(Swept::default()),
            None => self.here().call(call::Sweep { member: name, site, how }).await,
        }
    }
}
