//! The parts of spawning and sending that handles and tools share.

use super::worktrees;
use crate::{
    actors::System,
    domain::{Delivery, Result, ThreadId, tools::Spawned},
    machine::{
        Admitted, Key,
        thread::{Act, By, Call, Role, Spawn},
    },
};

/// `worktree` is whether a member should get one, if it can.
pub(super) async fn spawn(
    system: &System,
    parent: ThreadId,
    by: By,
    key: Option<Key>,
    mut spawn: Spawn,
    worktree: bool,
) -> Result<Spawned> {
    let is_member = matches!(spawn.role, Role::Member { .. });
    let origin =
        worktrees::origin(system, parent, is_member && worktree && spawn.options.cwd.is_none())
            .await?;
    spawn.options.origin = origin.clone().ok();
    let thread: ThreadId =
        system.call_thread_once(parent, key, Call::Act(by, Act::Spawn(Box::new(spawn)))).await?;
    let (worktree, note) = match origin {
        Ok(_) => {
            let note = "It works in a checkout of your last commit, and does not see your uncommitted changes.";
            (system.store.thread(thread).await?.0.worktree, note.to_owned())
        }
        Err(cause) => (None, format!("It shares your directory, because {cause}.")),
    };
    Ok(Spawned {
        thread,
        request: thread.spawn_request(),
        worktree,
        note: is_member.then_some(note),
    })
}

/// Steers an item that was just admitted, if its sender asked for that.
pub(super) async fn deliver(system: &System, admitted: Admitted, steer: bool) -> Result<Delivery> {
    if !steer {
        return Ok(admitted.delivery);
    }
    system.call_thread(admitted.item.thread(), Call::Steer(admitted.item)).await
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
