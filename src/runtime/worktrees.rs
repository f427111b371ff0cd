//! When members' worktrees are planned, merged and removed.

use std::sync::Arc;

use crate::{
    actors::System,
    domain::{Changes, Error, Kept, Origin, Result, ThreadId, tools::Merged},
    machine::{
        record::{Life, Profile, TeamRecord},
        thread::{Call, WorktreeEvent},
    },
    workspace,
};

/// Makes sure that a parent's directory exists, since its child will work there or start from it.
/// Returns the repository for a member's worktree, or why the member will share the directory.
pub(super) async fn origin(
    system: &System,
    parent: ThreadId,
    wanted: bool,
) -> Result<Result<Origin, String>> {
    let (profile, record) = system.store.thread(parent).await?;
    if record.life != Life::Stopped {
        system.ensure_worktree(&profile).await?;
    }
    Ok(match (profile.cwd, &system.settings.policy.worktree_dir) {
        _ if !wanted => Err("no worktree was asked for".into()),
        (None, _) => Err("the lead has no directory of its own".into()),
        (_, None) => Err("the runtime has no directory for worktrees".into()),
        (Some(cwd), Some(_)) => system.run_git(move || workspace::locate(&cwd)).await?,
    })
}

pub(super) async fn merge(system: &Arc<System>, member: ThreadId) -> Result<Merged> {
    let (profile, record) = system.store.thread(member).await?;
    let (Some(worktree), Some(lead)) = (profile.worktree, profile.parent) else {
        return Err(Error::InvalidArgument(format!(
            "{member} has no worktree: its work is already in the lead's directory"
        )));
    };
    // Its descendants work in its worktree too.
    if let Some(live) =
        (record.life != Life::Stopped).then_some(&member).or(record.children.keys().next())
    {
        return Err(Error::NotStopped(*live));
    }
    system.session_closed(member).await;
    let into = system.store.thread(lead).await?.0.cwd.unwrap_or_default();
    let shared = system.clone();
    // A task, so that what git has done is recorded even if the caller has gone.
    let merging = system.spawn(async move {
        let path = Some(worktree.path.clone()).filter(|path| path.exists());
        let repository = worktree.git_dir.clone();
        let merged =
            shared.change_git(&repository, move || workspace::merge(&worktree, &into)).await;
        let event = match &merged {
            Ok(files) => WorktreeEvent::Merged(Changes::of(files.clone(), path)),
            Err(refusal) => WorktreeEvent::MergeRefused(refusal.to_string()),
        };
        let above = ancestors(&shared, member).await?;
        // The work has only moved, if the lead's directory is a worktree too.
        if let Some(owner) = above.iter().find(|profile| profile.worktree.is_some()) {
            tell_member(&shared, owner.id, WorktreeEvent::Inspected).await?;
        }
        tell_member(&shared, member, event).await?;
        // Word of it goes up one thread at a time, and each has it before it answers a call. One
        // that cannot answer has no turn that could be misled.
        for profile in above {
            let _ = shared.call_thread::<Vec<ThreadId>>(profile.id, Call::Children).await;
        }
        merged
    });
    Ok(Merged { files: merging.await.map_err(|error| Error::Git(error.to_string()))?? })
}

/// From the parent up to the root.
async fn ancestors(system: &System, thread: ThreadId) -> Result<Vec<Profile>> {
    let (mut above, mut next) = (Vec::new(), system.store.thread(thread).await?.0.parent);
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
    system.call_thread(member, Call::Worktree(event, system.unmerged(member).await?)).await
}

/// Removes the worktrees and branches of an archived team, and returns what had to be kept.
pub(super) async fn sweep(system: &System, team: &TeamRecord, discard: bool) -> Result<Vec<Kept>> {
    let lead = system.store.thread(team.lead).await?.0.cwd.unwrap_or_default();
    let mut kept = Vec::new();
    for (profile, record) in system.store.members(team).await? {
        let mut reason = (!record.children.is_empty())
            .then_some("threads that it started are still finishing there");
        let mut led = Vec::new();
        if reason.is_none() && record.led.is_some() {
            led = system.store.teams_of(profile.id).await?;
        }
        for inner in led {
            let below = Box::pin(sweep(system, &inner, discard)).await?;
            reason = reason
                .or((!below.is_empty())
                    .then_some("its own team's work has yet to be merged into it"));
            kept.extend(below);
        }
        let (Some(worktree), Some(member)) = (profile.worktree, profile.name) else { continue };
        if let Some(reason) = reason.map(str::to_owned) {
            kept.push(Kept { member, branch: worktree.branch, path: Some(worktree.path), reason });
            continue;
        }
        system.session_closed(profile.id).await;
        let (lead, repository) = (lead.clone(), worktree.git_dir.clone());
        let sweep = move || {
            let before = discard.then(|| workspace::unmerged(&worktree, &lead));
            let kept = workspace::sweep(&member, &worktree, &lead, discard);
            let is_removed = kept.as_ref().is_none_or(|kept| kept.path.is_none());
            let mut discarded = before.filter(|_| is_removed).unwrap_or_default();
            if !discarded.files.is_empty() {
                let on_branch = workspace::unmerged(&worktree, &lead).files;
                discarded.files.retain(|file| !on_branch.contains(file));
            }
            Ok((kept, discarded))
        };
        let (still_there, discarded) = system.change_git(&repository, sweep).await?;
        kept.extend(still_there);
        tell_member(system, profile.id, WorktreeEvent::Swept { discarded }).await?;
    }
    Ok(kept)
}
