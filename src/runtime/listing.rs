//! Streams over the store, a page at a time, and the views that they yield.

use std::{collections::BTreeSet, sync::Arc};

use futures::{
    StreamExt, TryStreamExt,
    future::ready,
    stream::{self, BoxStream},
};

use crate::{
    actors::System,
    domain::{
        Error, Event, ItemId, ItemInfo, Result, Status, TeamId, TeamInfo, TeamStatus, ThreadId,
        ThreadInfo,
    },
    machine::record::{Leading, Phase, Profile, TeamRecord, ThreadRecord},
};

/// Small enough that a listing never holds up commits for long.
pub(super) const PAGE: usize = 128;

/// Reads the page after each page's last `position`, until one is empty.
pub(super) fn paged<T, Position: Send + 'static, Page>(
    system: &Arc<System>,
    after: Position,
    position: fn(&T) -> Position,
    read: impl Fn(Arc<System>, Position) -> Page + Send + 'static,
) -> BoxStream<'static, Result<T>>
where
    T: Send + 'static,
    Page: Future<Output = Result<Vec<T>>> + Send + 'static,
{
    let system = system.clone();
    let pages = stream::try_unfold(after, move |after| {
        let page = read(system.clone(), after);
        async move {
            let page = page.await?;
            Ok(page.last().map(position).map(|last| (stream::iter(page).map(Ok), last)))
        }
    });
    pages.try_flatten().boxed()
}

pub(super) fn threads(
    system: &Arc<System>,
    after: Option<ThreadId>,
) -> BoxStream<'static, Result<ThreadInfo>> {
    let read = |system: Arc<System>, after| async move { system.store.threads(after, PAGE).await };
    let shared = system.clone();
    paged(system, after.map_or(0, |id| id.0), |(profile, _)| profile.id.0, read)
        .map_ok(move |thread| thread_info(thread, &shared))
        .boxed()
}

pub(super) fn teams(
    system: &Arc<System>,
    after: Option<TeamId>,
) -> BoxStream<'static, Result<TeamInfo>> {
    let read = |system: Arc<System>, after| async move { system.store.teams(after, PAGE).await };
    paged(system, after.map_or(0, |id| id.0), |team| team.id.0, read).map_ok(team_info).boxed()
}

/// A thread's items, or only those of one team.
pub(super) fn items(
    system: &Arc<System>,
    thread: ThreadId,
    team: Option<TeamId>,
    after: Option<ItemId>,
) -> BoxStream<'static, Result<ItemInfo>> {
    let read = move |system: Arc<System>, after| async move {
        let range = system.store.team_mail(team, thread).await?;
        system.store.item_page(thread, range.after(after)).await
    };
    let shared = system.clone();
    let with_text = move |record| {
        let system = shared.clone();
        async move {
            match system.store.info(record).await {
                // It has expired since its page was read.
                Err(Error::UnknownItem(_)) => Ok(None),
                info => info.map(Some),
            }
        }
    };
    paged(system, after.map_or(0, |id| id.seq), |record| record.item.id.seq, read)
        .try_filter(move |record| ready(team.is_none() || record.item.team == team))
        .try_filter_map(with_text)
        .boxed()
}

pub(super) fn events(system: &Arc<System>, after: u64) -> BoxStream<'static, Result<Event>> {
    let read = |system: Arc<System>, after| async move {
        // If the store halts instead, the read says why.
        let _ = system.store.last_event().wait_for(|last| *last > after).await;
        match system.store.events(after).await {
            Err(Error::Closed) => Ok(Vec::new()),
            events => events,
        }
    };
    paged(system, after, |event| event.seq, read)
}

pub(super) fn thread_info(
    (profile, record): (Profile, ThreadRecord),
    system: &System,
) -> ThreadInfo {
    let waits_for = record.waits_for().collect::<BTreeSet<_>>().into_iter().collect();
    let park_reason = record.holds.park_reason();
    let has_stopped = record.presence.status == Status::Stopped;
    let rate_limited_until =
        if has_stopped { None } else { system.agent(&profile.agent).rate_limited_until };
    let tenant_hold =
        system.tenants().hold(&profile, &system.settings.policy).filter(|_| !has_stopped);
    let reminders = record.timers.iter().filter(|timer| timer.schedule.is_none());
    let led = record.lead.led.filter(|(_, leading)| *leading != Leading::Retired);
    let (mut cwd, mut worktree, mut worker) = (profile.cwd, profile.worktree, None);
    if let Some(placement) = record.session.placement {
        if let (Some(own), Some(worktrees)) = (&mut worktree, &placement.worktrees) {
            own.path = own.path_in(worktrees);
        }
        (cwd, worker) = (placement.cwd, Some(placement.worker));
    }
    ThreadInfo {
        id: profile.id,
        name: profile.name,
        agent: profile.agent,
        status: record.presence.status,
        has_work: record.presence.busy && !has_stopped,
        stalled: record.turns.running.is_some_and(|turn| turn.stalled && turn.cancel.is_none()),
        parked: record.holds.parked,
        park_reason,
        waits_for,
        rate_limited_until,
        reminder_at: reminders.map(|timer| timer.due_at).min(),
        tenant: profile.tenant,
        tenant_hold,
        parent: profile.parent,
        root: profile.root,
        team: profile.team.map(|team| team.id),
        leads: led.map(|(team, _)| team.id),
        model: record.session.model,
        mode: record.session.mode,
        cwd,
        worktree,
        worker,
        waits_for_worker: record.session.waits_for_worker,
        unmerged: record.loose_ends.unmerged.get(&profile.id).map(|own| own.changes.clone()),
        cleaned_up: record.loose_ends.swept.is_some(),
        kept: record.loose_ends.swept.and_then(|swept| swept.kept),
        needs_plan: record.approvals.needs_plan,
        budget: profile
            .parent
            .is_none()
            .then(|| record.root.budget.unwrap_or(system.settings.policy.budget)),
        spent: profile.parent.is_none().then_some(record.root.spent),
        last_active: record.turns.last_active,
        metadata: profile.metadata,
        last_turn: (record.turns.count > 0).then(|| profile.id.turn(record.turns.count)),
        turns: record.turns.count,
        usage: record.turns.usage,
        created_at: profile.created_at,
    }
}

pub(super) fn team_info(record: TeamRecord) -> TeamInfo {
    let status = match record.phase {
        Phase::Active => TeamStatus::Active,
        Phase::Closing | Phase::Retiring => TeamStatus::Closing,
        Phase::Archived { .. } => TeamStatus::Archived,
    };
    let TeamRecord { id, name, lead, set_aside, metadata, created_at, .. } = record;
    TeamInfo { id, name, lead, status, set_aside, metadata, created_at }
}
