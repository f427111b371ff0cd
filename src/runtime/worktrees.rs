//! When members' worktrees are planned, merged and removed.

use super::family;
use crate::{
    actors::System,
    domain::{Error, Kept, Origin, Result, ThreadId, tools::Merged},
    machine::record::{Life, TeamRecord},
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
        (Some(cwd), Some(_)) => system.with_git(move || Ok(workspace::locate(&cwd))).await?,
    })
}

pub(super) async fn merge(system: &System, member: ThreadId) -> Result<Merged> {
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
    Ok(Merged { files: system.with_git(move || workspace::merge(&worktree, &into)).await? })
}

/// Removes the worktrees and branches of an archived team, and returns what had to be kept.
pub(super) async fn sweep(system: &System, team: &TeamRecord, discard: bool) -> Result<Vec<Kept>> {
    let lead = system.store.thread(team.lead).await?.0.cwd.unwrap_or_default();
    let mut kept = Vec::new();
    for (profile, record) in family::members(system, team).await? {
        let mut reason = (!record.children.is_empty())
            .then_some("threads that it started are still finishing there");
        let leads = (reason.is_none() && record.led.is_some()).then_some(profile.id);
        for inner in system.store.teams_of(leads.into_iter().collect()).await? {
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
        let lead = lead.clone();
        kept.extend(
            system
                .with_git(move || Ok(workspace::sweep(&member, &worktree, &lead, discard)))
                .await?,
        );
    }
    Ok(kept)
}
