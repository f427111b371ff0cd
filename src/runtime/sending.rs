//! The parts of spawning and sending that handles and tools share.

use super::worktrees;
use crate::{
    actors::{CallGuard, System},
    domain::{
        Delivery, Error, ItemId, Mail, Origin, OutcomeStatus, Result, ThreadId, tools::Spawned,
    },
    executor::Located,
    machine::message::{Acting, Admitted, Draft, SpawnAs, act::Spawn, to_thread::Steer},
};

/// `worktree` is whether a member should get one, if it can.
pub(super) async fn spawn(
    system: &System,
    parent: Acting,
    guard: CallGuard<ThreadId>,
    mut spawn: Spawn,
    worktree: bool,
) -> Result<Spawned> {
    let is_member = matches!(spawn.role, SpawnAs::Member { .. });
    let wants_worktree = is_member && worktree && spawn.options.cwd.is_none();
    let origin = worktrees::origin(system, parent.thread, wants_worktree).await?;
    if let Located::Repository(origin) = &origin {
        spawn.options.origin = Some(origin.clone());
    }
    let thread = system.call_with(parent, spawn, guard).await?;
    let (worktree, note) = match origin {
        Located::Repository(Origin { mut note, .. }) => {
            let (profile, _) = system.store.thread(thread).await?;
            if system.agents().spec(&profile.agent).is_remote {
                note.push_str(
                    " That checkout is on another machine and has another path there, so you get its \
                     files only by merging.",
                );
            }
            (profile.worktree, note)
        }
        Located::Unusable { cause } => {
            (None, format!("It shares your directory, because {cause}."))
        }
    };
    Ok(Spawned {
        thread,
        request: thread.spawn_request(),
        worktree,
        note: is_member.then_some(note),
    })
}

/// A copy of a request that has failed or was interrupted, to be admitted as a new one.
pub(super) async fn repeat(system: &System, request: ItemId) -> Result<Draft> {
    let refuse = |state| {
        Err(Error::InvalidArgument(format!("{request} {state}, so there is nothing to retry")))
    };
    match system.store.outcome(request).await?.map(|outcome| outcome.provenance.status) {
        None => return refuse("is still open"),
        Some(OutcomeStatus::Completed) => return refuse("has completed"),
        Some(OutcomeStatus::Failed | OutcomeStatus::Interrupted) => {}
    }
    let Mail { item, text } = system.store.item(request).await?.mail;
    // A team that the thread leads may have been cleaned up since, which would drop the request.
    let own_team = system.store.thread(request.thread()).await?.0.team.map(|team| team.id);
    let team = item.team.filter(|team| Some(*team) == own_team);
    Ok(Draft {
        from_name: item.from_name,
        team,
        reply_schema: item.reply_schema,
        ..Draft::new(item.kind, item.from, text.into())
    })
}

/// Steers an item that was just admitted, if its sender asked for that.
pub(super) async fn steer_if_asked(
    system: &System,
    admitted: Admitted,
    steer: bool,
) -> Result<Delivery> {
    if !steer {
        return Ok(admitted.delivery);
    }
    system.call(admitted.item.thread(), Steer(admitted.item)).await
}

/// A message's text with the answer to a plan in front, where the model cannot miss it.
pub(super) fn with_verdict(text: &str, approves: Option<bool>) -> String {
    match approves {
        None => text.to_owned(),
        Some(true) => format!("Your plan is approved. Carry it out.\n\n{text}"),
        Some(false) => format!(
            "Your plan is rejected. Change nothing, and reply with a revised plan.\n\n{text}"
        ),
    }
}
