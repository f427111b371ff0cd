//! Purging by itself what has long ended.

use std::{sync::Arc, time::Duration};

use super::{family, listing::PAGE};
use crate::{
    actors::System,
    domain::{Address, Result, Timestamp},
    machine::record::{Life, Phase, Profile, ThreadRecord},
};

pub(super) fn start(system: &Arc<System>, purge_after: Duration) {
    let purge = async |system: Arc<System>, cutoff| purge_ended(&system, cutoff).await;
    system.keep_deleting(purge_after, purge);
}

/// Trees come first, since they take their teams with them.
async fn purge_ended(system: &System, cutoff: Timestamp) -> Result<()> {
    let mut after = 0;
    while let page @ [.., (last, _)] = &system.store.threads(after, PAGE).await?[..] {
        after = last.id.0;
        for root in page.iter().filter(|root| root.0.parent.is_none() && has_ended(root, cutoff)) {
            purge_if_safe(system, Address::Thread(root.0.id), cutoff).await;
        }
    }
    after = 0;
    while let page @ [.., last] = &system.store.teams(after, PAGE).await?[..] {
        after = last.id.0;
        for team in page {
            if matches!(team.phase, Phase::Archived { at, .. } if at < cutoff) {
                purge_if_safe(system, Address::Team(team.id), cutoff).await;
            }
        }
    }
    Ok(())
}

fn has_ended((profile, record): &(Profile, ThreadRecord), cutoff: Timestamp) -> bool {
    let stopped_at = record.stopped_at.or(record.turns.last_active).unwrap_or(profile.created_at);
    record.life == Life::Stopped && stopped_at < cutoff
}

/// One that cannot be purged must not keep the others from it.
async fn purge_if_safe(system: &System, target: Address, cutoff: Timestamp) {
    let purged = match is_safe(system, target, cutoff).await {
        Ok(true) => family::purge(system, target, false).await.map(drop),
        other => other.map(drop),
    };
    if let Err(error) = purged
        && system.store.halt.check().is_ok()
    {
        tracing::warn!(%target, %error, "it has long ended, and could not be purged");
    }
}

/// Git is asked, and not the records: somebody may have merged or changed a worktree by hand.
async fn is_safe(system: &System, target: Address, cutoff: Timestamp) -> Result<bool> {
    for thread in family::threads_of(system, target).await? {
        if !has_ended(&thread, cutoff)
            || !system.directories().unmerged(thread.0.id).await?.is_empty()
        {
            return Ok(false);
        }
    }
    Ok(true)
}
