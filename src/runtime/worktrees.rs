//! When members' worktrees are planned, merged and removed.

use std::{path::PathBuf, sync::Arc};

use crate::{
    actors::System,
    domain::{Changes, Error, Kept, Result, ThreadId, Worktree, tools::Merged},
    executor::{Located, Merge, Swept, ensure_worktree},
    machine::{
        message::to_thread::{CatchUp, NoteWorktree, WorktreeEvent},
        record::{Life, Profile, TeamRecord},
    },
};

/// Makes sure that a parent's directory exists, since its child will work there or start from it.
/// Returns the repository for a member's worktree, or why the member will share the directory.
pub(super) async fn origin(system: &System, parent: ThreadId, wanted: bool) -> Result<Located> {
    let (profile, record) = system.store.thread(parent).await?;
    if record.life != Life::Stopped {
        ensure_worktree(&profile, system.executor.workspaces(), system).await?;
    }
    let unusable = |cause: &str| Located::Unusable { cause: cause.into() };
    Ok(match (profile.cwd, &system.settings.policy.worktree_dir) {
        _ if !wanted => unusable("no worktree was asked for"),
        (None, _) => unusable("the lead has no directory of its own"),
        (_, None) => unusable("the runtime has no directory for worktrees"),
        (Some(cwd), Some(_)) => system.executor.workspaces().locate(cwd).await?,
    })
}

pub(super) async fn merge(system: &Arc<System>, member: ThreadId) -> Result<Merged> {
    let (profile, record) = system.store.thread(member).await?;
    let (Some(worktree), Some(lead)) = (profile.worktree, profile.parent) else {
        return Err(Error::InvalidArgument(format!(
            "{member} has no worktree: its work is already in the lead's directory"
        )));
    };
    if record.life != Life::Stopped {
        return Err(Error::NotStopped(member));
    }
    // Its descendants work in its worktree too.
    if let Some(child) = record.children.keys().next() {
        return Err(Error::NotStopped(*child));
    }
    system.executor.session_closed(member).await;
    let lead_dir = system.store.thread(lead).await?.0.cwd.unwrap_or_default();
    // A task, so that what git has done is recorded even if the caller has gone.
    let merging = system.tasks.spawn(merge_and_record(system.clone(), member, worktree, lead_dir));
    let files = merging.await.map_err(|error| Error::Git(error.to_string()))??;
    Ok(Merged { files })
}

async fn merge_and_record(
    system: Arc<System>,
    member: ThreadId,
    worktree: Worktree,
    lead_dir: PathBuf,
) -> Result<Vec<String>> {
    let merged = system.executor.workspaces().merge(worktree, lead_dir).await;
    let event = match &merged {
        Ok(Merge { files, path }) => {
            WorktreeEvent::Merged(Changes::of(files.clone(), path.clone()))
        }
        Err(refusal) => WorktreeEvent::MergeRefused(refusal.to_string()),
    };
    let above = ancestors(&system, member).await?;
    // If the lead's directory is itself a worktree, the work is now unmerged there.
    if let Some(owner) = above.iter().find(|profile| profile.worktree.is_some()) {
        tell_member(&system, owner.id, WorktreeEvent::Inspected).await?;
    }
    tell_member(&system, member, event).await?;
    // Word of the merge goes up the tree one thread at a time. Wait until each has it, so that no
    // outcome after this call still lists the work. A thread that cannot reply ends no request.
    for profile in above {
        let _ = system.call(profile.id, CatchUp).await;
    }
    Ok(merged?.files)
}

/// From the parent up to the root.
async fn ancestors(system: &System, thread: ThreadId) -> Result<Vec<Profile>> {
    let mut above = Vec::new();
    let mut next = system.store.thread(thread).await?.0.parent;
    while let Some(id) = next {
        let profile = system.store.thread(id).await?.0;
        next = profile.parent;
        above.push(profile);
    }
    Ok(above)
}

/// Tells a member what has happened to its worktree, and what is unmerged now.
pub(super) async fn tell_member(
    system: &System,
    member: ThreadId,
    event: WorktreeEvent,
) -> Result<()> {
    if system.settings.read_only {
        return Ok(());
    }
    let unmerged = system.unmerged(member).await?;
    system.call(member, NoteWorktree { event, unmerged }).await
}

/// Removes the worktrees and branches of an archived team, and returns what had to be kept.
pub(super) async fn sweep(system: &System, team: &TeamRecord, discard: bool) -> Result<Vec<Kept>> {
    let lead_dir = system.store.thread(team.lead).await?.0.cwd.unwrap_or_default();
    let mut kept = Vec::new();
    for (profile, record) in system.store.members(team).await? {
        let mut reason_to_keep = None;
        if !record.children.is_empty() {
            reason_to_keep = Some("threads that it started are still finishing there");
        } else if record.lead.led.is_some() {
            for inner in system.store.teams_of(profile.id).await? {
                let below = Box::pin(sweep(system, &inner, discard)).await?;
                if !below.is_empty() {
                    reason_to_keep = Some("its own team's work has yet to be merged into it");
                }
                kept.extend(below);
            }
        }
        let (Some(worktree), Some(member)) = (profile.worktree, profile.name) else { continue };
        if let Some(reason) = reason_to_keep.map(str::to_owned) {
            kept.push(Kept { member, branch: worktree.branch, path: Some(worktree.path), reason });
            continue;
        }
        system.executor.session_closed(profile.id).await;
        let sweeping =
            system.executor.workspaces().sweep(member, worktree, lead_dir.clone(), discard);
        let Swept { kept: still_there, discarded } = sweeping.await?;
        kept.extend(still_there);
        tell_member(system, profile.id, WorktreeEvent::Swept { discarded }).await?;
    }
    Ok(kept)
}
