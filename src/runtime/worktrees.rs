//! When members' worktrees are planned, merged and removed.

use std::sync::Arc;

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::family;
use crate::{
    actors::System,
    domain::{Changes, Discarded, Error, Kept, Result, ThreadId, tools::Merged},
    executor::{Located, Member, Sweep, Swept},
    machine::{
        message::to_thread::{CatchUp, CheckIdle, NoteWorktree, WorktreeEvent},
        record::{Life, Profile, TeamRecord},
    },
};

/// What the sweep of a team has not simply removed.
#[derive(Debug, Default)]
pub(super) struct Remains {
    pub kept: Vec<Kept>,
    pub discarded: Vec<Discarded>,
}

/// Runs work with git as a task, so that what it has done is recorded even if the caller has gone.
/// `call` is the token of a tool call, which keeps its turn from ending until then.
pub(super) async fn run_to_end<T: Send + 'static>(
    system: &System,
    call: Option<TaskTrackerToken>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let task = system.tasks.spawn(async move {
        let _call = call;
        work.await
    });
    task.await.map_err(|error| Error::Git(error.to_string()))?
}

/// Makes sure that a parent's directory exists, since its child will work there or start from it.
/// Returns the repository for a member's worktree, or why the member will share the directory.
pub(super) async fn origin(system: &System, parent: ThreadId, wanted: bool) -> Result<Located> {
    let (profile, record) = system.store.thread(parent).await?;
    if record.life != Life::Stopped {
        system.directories().ensure_worktree(&profile).await?;
    }
    let unusable = |cause: &str| Located::Unusable { cause: cause.into() };
    Ok(match (&profile.cwd, &system.settings.policy.worktree_dir) {
        _ if !wanted => unusable("no worktree was asked for"),
        (None, _) => unusable("the lead has no directory of its own"),
        (_, None) => unusable("the runtime has no directory for worktrees"),
        (Some(_), Some(_)) => system.directories().locate(&profile).await?,
    })
}

pub(super) async fn merge(system: Arc<System>, member: ThreadId) -> Result<Merged> {
    let stored = system.store.thread(member).await?;
    let Some(worktree) = system.directories().member(&stored.0).await? else {
        return Err(Error::InvalidArgument(format!(
            "{member} has no worktree: its work is already in the lead's directory"
        )));
    };
    // Its descendants work in its worktree too.
    for (profile, record) in family::with_descendants(&system, vec![stored]).await? {
        if record.life == Life::Stopped {
            system.executor.session_closed(profile.id).await;
        } else {
            system.call(profile.id, CheckIdle).await?;
        }
    }
    merge_and_record(&system, member, &worktree).await
}

async fn merge_and_record(system: &System, member: ThreadId, worktree: &Member) -> Result<Merged> {
    let path = system.directories().path_if_there(worktree).await?;
    let merged = system.directories().merge(worktree).await;
    let event = match &merged {
        Ok(merged) => WorktreeEvent::Merged(Changes::of(merged.files.clone(), path)),
        Err(refusal) => WorktreeEvent::MergeRefused(refusal.to_string()),
    };
    let above = ancestors(system, member).await?;
    // If the lead's directory is itself a worktree, the work is now unmerged there.
    if let Some(owner) = above.iter().find(|profile| profile.worktree.is_some()) {
        tell_member(system, owner.id, WorktreeEvent::Inspected).await?;
    }
    tell_member(system, member, event).await?;
    // Word of the merge goes up the tree one thread at a time. Wait until each has it, so that no
    // outcome after this call still lists the work. A thread that cannot reply ends no request.
    for profile in above {
        let _ = system.call(profile.id, CatchUp).await;
    }
    merged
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
    let unmerged = system.directories().unmerged(member).await?;
    system.call(member, NoteWorktree { event, unmerged }).await
}

/// Removes the worktrees and branches of an archived team, and of the teams below it.
pub(super) async fn sweep(system: &System, team: &TeamRecord, how: Sweep) -> Result<Remains> {
    let mut remains = Remains::default();
    for (profile, record) in system.store.members(team).await? {
        let mut reason_to_keep = None;
        if !record.children.is_empty() {
            reason_to_keep = Some("threads that it started are still finishing there");
        } else if record.lead.led.is_some() {
            for inner in system.store.teams_of(profile.id).await? {
                let below = Box::pin(sweep(system, &inner, how)).await?;
                if !below.kept.is_empty() {
                    reason_to_keep = Some("its own team's work has yet to be merged into it");
                }
                remains.kept.extend(below.kept);
                remains.discarded.extend(below.discarded);
            }
        }
        let (Some(worktree), Some(member)) =
            (system.directories().member(&profile).await?, profile.name)
        else {
            continue;
        };
        let Swept { kept, discarded } = match reason_to_keep.map(str::to_owned) {
            Some(reason) => {
                let path = system.directories().path_if_there(&worktree).await?;
                let kept = Kept { member, branch: worktree.branch().into(), path, reason };
                Swept { kept: Some(kept), discarded: None }
            }
            None => {
                system.executor.session_closed(profile.id).await;
                system.directories().sweep(&worktree, how).await?
            }
        };
        remains.kept.extend(kept.clone());
        remains.discarded.extend(discarded.clone());
        tell_member(
            system,
            profile.id,
            WorktreeEvent::Swept { kept: kept.map(Box::new), discarded },
        )
        .await?;
    }
    Ok(remains)
}
