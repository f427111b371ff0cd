//! A worktree that travels. The store has its state, and each side is brought up to that before it
//! acts, and stored afterwards. So either side can be lost, and made again on another machine.
//!
//! ```text
//! member's side  -- saved, after each turn -->  store  -- before a look or a merge -->  lead's side
//!                <-- before each turn --------         <-- merged --------------------
//! ```

use super::{Directories, Disk, Member, disk::new_parcel};
use crate::{
    domain::{Changes, Diff, Error, Kept, Refs, Remarks, Result, ThreadId, tools::Merged},
    executor::remote::Presence,
    machine::record::{Parcel, Placement, TravelRecord},
    protocol::git as call,
    support::Lock,
    workspace::{
        Generation, Side, Site, Sweep, Swept,
        travel::{exchange::Lacks, member::Stay},
    },
};

/// While it exists, nothing else is done to its worktree.
pub(super) struct Trip<'a> {
    directories: Directories<'a>,
    member: &'a Member,
    record: TravelRecord,
    _lock: Lock<ThreadId>,
}

/// One side of it.
struct End<'a> {
    disk: Disk<'a>,
    site: Site,
}

impl<'a> Trip<'a> {
    /// None if the worktree has not begun to travel.
    pub async fn of(directories: Directories<'a>, member: &'a Member) -> Result<Option<Self>> {
        let _lock = directories.executor.trips.lock(member.profile.id).await;
        let record = directories.coordinator.travel(member.profile.id).await?;
        Ok(record.map(|record| Self { directories, member, record, _lock }))
    }

    /// Stores what the worktree starts from, unless that has been done.
    pub async fn begin(directories: Directories<'a>, member: &'a Member) -> Result<Self> {
        let Directories { executor, coordinator } = directories;
        let id = member.profile.id;
        let _lock = executor.trips.lock(id).await;
        if let Some(record) = coordinator.travel(id).await? {
            return Ok(Self { directories, member, record, _lock });
        }
        let (End { disk, site }, leads_own) = lead_end(directories, member, None).await?;
        let (start, parcel) = (executor.policy.worktree.start, new_parcel());
        let (since, has_lent) =
            disk.call(call::Begin { site: site.clone(), start, parcel }).await?;
        let lent = if has_lent { Some(disk.store(parcel, id, coordinator).await?) } else { None };
        // Only the user's own history is sure to outlive a worker. So a lead's work is part of this one's.
        let (project, since) = match leads_own {
            Some(lead) => (lead.project, lead.since),
            None => (project_name(&site), since),
        };
        let (refs, remarks) = Default::default();
        let record =
            TravelRecord { project, since, refs, bundle: None, lent, remarks, is_swept: false };
        let mut trip = Self { directories, member, record, _lock };
        trip.store(&End { disk, site }, |_| {}).await?;
        Ok(trip)
    }

    fn id(&self) -> ThreadId {
        self.member.profile.id
    }

    /// Makes the checkout on this machine, or brings it up to date.
    pub async fn make_ready(mut self, disk: &Disk<'a>) -> Result<Generation> {
        let (stay, _) = self.stay().await?;
        let own = End { disk: disk.clone(), site: stay.site.clone() };
        if disk.call(call::IsHere { stay: stay.clone() }).await?
            && let Some(generation) = disk.call(call::Check { site: own.site.clone() }).await?
        {
            self.update(&own).await?;
            return Ok(generation);
        }

        let lead = self.lead_end().await?;
        self.send_history(&self.record.since, &lead, disk).await?;
        disk.call(call::Arrive { stay, project: self.record.project.clone() }).await?;
        self.update(&own).await?;
        // These may be secrets, so they are never stored.
        let settings = self.directories.executor.policy.worktree.clone();
        let (patterns, parcel) = (settings.copy.clone(), new_parcel());
        let excluded =
            lead.disk.call(call::PackCopies { site: lead.site, patterns, parcel }).await?;
        let parcel = lead.disk.send(parcel, disk).await?;
        disk.call(call::TakeCopies { site: own.site.clone(), parcel, excluded }).await?;
        let generation = disk.call(call::Prepare { site: own.site.clone(), settings }).await?;
        self.store(&own, |_| {}).await?;
        Ok(generation)
    }

    /// Agents compare their work with their lead's branch, and merge or rebase on it.
    pub async fn follow_leads_branch(&self) -> Result<()> {
        let Some(End { disk, site }) = self.own_end().await? else { return Ok(()) };
        let lead = self.lead_end().await?;
        let on = lead.disk.call(call::LeadsBranch { site: lead.site.clone() }).await?;
        let Some((branch, commit)) = on else { return Ok(()) };
        self.send_history(&commit, &lead, &disk).await?;
        let project = self.record.project.clone();
        disk.call(call::SetLeadsBranch { site, project, branch, commit }).await
    }

    async fn send_history(&self, until: &str, from: &End<'_>, to: &Disk<'_>) -> Result<()> {
        let (project, since) = (self.record.project.clone(), until.to_owned());
        let histories = &self.directories.executor.workers.histories;
        let _sending = histories.lock((to.name().into(), project.clone())).await;
        let lacks = call::LacksHistory { project: project.clone(), since: since.clone() };
        let Some(known) = to.call(lacks).await? else { return Ok(()) };
        let (git_dir, parcel) = (from.site.worktree.git_dir.clone(), new_parcel());
        let pack = call::PackHistory { git_dir, since: since.clone(), known, parcel };
        let (has_bundle, shallow) = from.disk.call(pack).await?;
        let parcel = if has_bundle { Some(from.disk.send(parcel, to).await?) } else { None };
        to.call(call::AddHistory { project, since, parcel, shallow }).await
    }

    /// Stores the commit that a member of this one's own team will start from.
    pub async fn keep_start(&mut self, commit: &str) -> Result<()> {
        let own = self.own_end().await?.ok_or_else(|| self.out_of_reach())?;
        own.disk.call(call::KeepStart { site: own.site.clone(), commit: commit.into() }).await?;
        self.store(&own, |_| {}).await
    }

    /// Stores the checkout's files, and fails if it is out of reach.
    pub async fn secure(&mut self) -> Result<()> {
        self.collect().await?.map(drop).ok_or_else(|| self.out_of_reach())
    }

    /// With `saves`, it fails if the checkout is out of reach.
    pub async fn changes(mut self, saves: bool) -> Result<Changes> {
        if self.is_empty() {
            return Ok(Changes::default());
        }
        let path = self.directories.path_if_there(self.member).await?;
        let doubt = |error: Error| Changes {
            doubt: Some(error.to_string()),
            path: path.clone(),
            ..Changes::default()
        };
        let own = match self.collect().await {
            Ok(None) if saves => return Err(self.out_of_reach()),
            Ok(own) => own,
            Err(error @ Error::NoWorker(_)) if saves => return Err(error),
            Err(Error::NoWorker(_)) => None,
            Err(error) => return Ok(doubt(error)),
        };
        let against_lead = async {
            let End { disk, site } = self.updated_lead_end().await?;
            disk.call(call::Unmerged { site, saves: false }).await
        };
        // Without the lead's files to compare, all that was not merged counts.
        Ok(against_lead.await.unwrap_or_else(|error| own.unwrap_or_else(|| doubt(error))))
    }

    pub async fn diff(mut self) -> Result<Diff> {
        if self.is_empty() {
            return Ok(Diff::default());
        }
        self.collect_if_in_reach().await?;
        let End { disk, site } = self.updated_lead_end().await?;
        disk.call(call::Diff { site }).await
    }

    pub async fn merge(mut self) -> Result<Merged> {
        if self.is_empty() {
            return Ok(Merged::nothing());
        }
        self.collect_if_in_reach().await?;
        let lead = self.updated_lead_end().await?;
        let merged = lead.disk.call(call::Merge { site: lead.site.clone() }).await;
        // The work counts as merged only once the lead's copy of it is stored.
        if merged.is_ok()
            && let Some(around) = self.directories.member_around(&self.member.lead).await?
            && let Some(mut leads_own) = Trip::of(self.directories, &around).await?
        {
            leads_own.secure().await?;
        }
        // Also after a conflict, which leaves the lead's files for the member to merge.
        self.store(&lead, |_| {}).await?;
        merged
    }

    pub async fn sweep(mut self, name: String, how: Sweep) -> Result<Swept> {
        let branch = self.member.branch().to_owned();
        let path = self.directories.path_if_there(self.member).await?;
        let reason = match self.try_to_sweep(name.clone(), how).await {
            Ok(Ok(swept)) => return Ok(swept),
            Ok(Err(reason)) => reason,
            Err(_) if self.is_empty() => return Ok(Swept::default()),
            // A purge deletes what the store has, so the lead's repository must have it by then.
            Err(error) if how == Sweep::Purge => return Err(error),
            Err(error) => format!("it could not be inspected or removed: {error}"),
        };
        Ok(Swept { kept: Some(Kept { member: name, branch, path, reason }), discarded: None })
    }

    /// A checkout that is out of reach is judged by what was last stored of it. Its worker gives it up
    /// when it is back, and keeps any file that is newer.
    async fn try_to_sweep(&mut self, name: String, how: Sweep) -> Result<Result<Swept, String>> {
        self.collect_if_in_reach().await?;
        let mut verdict = Ok(0);
        let mut own = self.own_end().await?;
        if let Some(End { disk, site }) = &own {
            match disk.call(call::BeforeSweep { site: site.clone(), how }).await {
                Err(Error::NoWorker(_)) => own = None,
                judged => verdict = judged?,
            }
        }
        if let Some(own) = &own {
            self.store(own, |_| {}).await?;
        }
        let lead = self.updated_lead_end().await?;
        let unsaved = match verdict {
            Ok(unsaved) => unsaved,
            Err(reason) => return Ok(Err(reason)),
        };

        let mut swept =
            lead.disk.call(call::Sweep { member: name, site: lead.site.clone(), how }).await?;
        self.store(&lead, |record| {
            record.is_swept = record.refs.saved.is_none();
            if record.is_swept {
                record.remarks = Remarks {
                    made: std::mem::take(&mut record.remarks.made),
                    ..Remarks::default()
                };
            }
            record.lent = record.lent.filter(|_| record.refs.branch.is_some());
        })
        .await?;
        if let Some(discarded) = &mut swept.discarded {
            discarded.unsaved = unsaved;
        }
        if self.record.is_swept {
            if let Some(kept) = &mut swept.kept {
                kept.path = None;
            }
            if let Some(End { disk, site }) = own
                && let Err(error) = disk.call(call::Remove { site }).await
            {
                tracing::warn!(member = %self.id(), %error, "its checkout stays until its worker joins again");
            }
        }
        Ok(Ok(swept))
    }

    /// Whether cleanup has removed all of it.
    fn is_empty(&self) -> bool {
        self.record.is_swept && self.record.refs == Refs::default()
    }

    fn out_of_reach(&self) -> Error {
        Error::NoWorker(format!(
            "the worker that has the worktree of {} is not connected",
            self.id()
        ))
    }

    /// Stores the checkout's files. Returns how they differ from what was last merged, or none if no
    /// machine in reach has the checkout.
    async fn collect(&mut self) -> Result<Option<Changes>> {
        let Some(own) = self.own_end().await? else { return Ok(None) };
        self.update(&own).await?;
        let (remarks, changes) = own.disk.call(call::Save { site: own.site.clone() }).await?;
        self.store(&own, |record| record.remarks = remarks).await?;
        Ok(Some(changes))
    }

    /// The store has what the member's last turn left, and so will do without its worker.
    async fn collect_if_in_reach(&mut self) -> Result<()> {
        match self.collect().await {
            Ok(_) | Err(Error::NoWorker(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Its stay, and the worker on whose disk that is, if not on the coordinator's.
    async fn stay(&self) -> Result<(Stay, Option<String>)> {
        let site = &self.member.site;
        let (worker, number, site) = match self.directories.placement(self.id()).await? {
            Some(Placement { worker, stay, worktrees: Some(worktrees), .. }) => {
                (Some(worker), stay, site.for_member(&worktrees))
            }
            _ => (None, 0, site.for_member(site.worktrees_dir())),
        };
        Ok((Stay { member: self.id(), number, site }, worker))
    }

    /// None unless a machine that is in reach has the checkout. This moves no thread.
    async fn own_end(&self) -> Result<Option<End<'a>>> {
        let (stay, worker) = self.stay().await?;
        let disk = match worker {
            Some(name) => match self.directories.executor.workers.presence(&name) {
                Presence::Linked(worker) => Disk::of_worker(worker),
                Presence::Awaited | Presence::Gone => None,
            },
            None => Some(self.directories.here()),
        };
        let Some(disk) = disk.filter(|_| !self.record.is_swept) else { return Ok(None) };
        match disk.call(call::IsHere { stay: stay.clone() }).await {
            Err(Error::NoWorker(_)) => Ok(None),
            is_here => Ok(is_here?.then_some(End { disk, site: stay.site })),
        }
    }

    async fn lead_end(&self) -> Result<End<'a>> {
        Ok(lead_end(self.directories, self.member, Some(&self.record)).await?.0)
    }

    async fn updated_lead_end(&self) -> Result<End<'a>> {
        let lead = self.lead_end().await?;
        self.update(&lead).await?;
        Ok(lead)
    }

    /// Brings a side up to what the store has.
    async fn update(&self, End { disk, site }: &End<'_>) -> Result<()> {
        let TravelRecord { refs, bundle, lent, .. } = &self.record;
        let has_lent = lent.is_some();
        let receive = |bundle, lent| call::Receive {
            site: site.clone(),
            refs: refs.clone(),
            has_lent,
            bundle,
            lent,
        };
        let lacks = disk.call(receive(None, None)).await?;
        if lacks == Lacks::default() {
            return Ok(());
        }
        let bundle = self.fetch(bundle.filter(|_| lacks.bundle), disk).await?;
        let lent = self.fetch(lent.filter(|_| lacks.lent), disk).await?;
        if disk.call(receive(bundle, lent)).await? == Lacks::default() {
            return Ok(());
        }
        let (repository, since) = (site.worktree.git_dir.display(), &self.record.since);
        Err(Error::Git(format!(
            "{repository} lacks the commit {since}, which the member's work began at"
        )))
    }

    async fn fetch(&self, parcel: Option<Parcel>, to: &Disk<'_>) -> Result<Option<u64>> {
        let Some(parcel) = parcel else { return Ok(None) };
        to.fetch(parcel, self.id(), self.directories.coordinator).await.map(Some)
    }

    /// Stores a side's refs and their commits, together with whatever else `change` does to the record.
    async fn store(
        &mut self,
        End { disk, site }: &End<'_>,
        change: impl FnOnce(&mut TravelRecord),
    ) -> Result<()> {
        let coordinator = self.directories.coordinator;
        let mut record = self.record.clone();
        let (since, stored, parcel) = (record.since.clone(), record.refs.clone(), new_parcel());
        let (refs, has_bundle) =
            disk.call(call::Pack { site: site.clone(), since, stored, parcel }).await?;
        if refs != record.refs {
            record.refs = refs;
            record.bundle = if has_bundle {
                Some(disk.store(parcel, self.id(), coordinator).await?)
            } else {
                None
            };
        }
        change(&mut record);
        if record != self.record {
            coordinator.set_travel(self.id(), record.clone()).await?;
            self.record = record;
        }
        Ok(())
    }
}

/// The name under which each machine keeps the history of this repository.
fn project_name(site: &Site) -> String {
    format!("{:08x}", crc32fast::hash(site.worktree.git_dir.as_os_str().as_encoded_bytes()))
}

/// The lead's side, and the record of the worktree that the lead works in, if that travels too.
async fn lead_end<'a>(
    directories: Directories<'a>,
    member: &Member,
    own: Option<&TravelRecord>,
) -> Result<(End<'a>, Option<TravelRecord>)> {
    let checkout = member.site.worktree.path_in(&directories.worktrees_of(member).await?);
    let mut travelling = None;
    if let Some(around) = directories.member_around(&member.lead).await?
        && let Some(record) = directories.coordinator.travel(around.profile.id).await?
    {
        if record.is_swept {
            return Err(Error::Git("the worktree of its lead has been removed".into()));
        }
        directories.make_ready(&around).await?;
        travelling = Some((around, record));
    }
    let disk = directories.disk_of(&member.lead).await?;
    let checkout = own.is_none_or(|own| !own.is_swept).then_some(checkout);
    let remarks = own.map(|own| own.remarks.clone()).unwrap_or_default();
    let side = Side::Lead { checkout, remarks, lead_travels: travelling.is_some() };
    let mut site = member.site.for_lead(disk.worktrees(), side);
    let Some((around, record)) = travelling else { return Ok((End { disk, site }, None)) };
    let worktrees = directories.worktrees_of(&around).await?;
    site.worktree.git_dir = around.site.for_member(&worktrees).worktree.git_dir;
    site.lead_dir = around.site.translate(&site.lead_dir, &worktrees);
    Ok((End { disk, site }, Some(record)))
}
