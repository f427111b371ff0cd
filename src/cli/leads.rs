//! The root threads that `run`, `acp` and `mcp` make. One works only while its command runs.

use std::{collections::HashSet, path::Path, time::Duration};

use anyhow::Result;
use futures::TryStreamExt;
use teamwake::{Runtime, Scope, Status, Thread, ThreadId, ThreadInfo, calls::CreateThread};

use crate::stores::Use;

/// Enough for a turn that ignores its cancellation to be given up.
const TURNS_END_WITHIN: Duration = Duration::from_secs(20);

/// The label's value is the number of the last event before the lead was made.
pub fn label(kind: Use) -> &'static str {
    match kind {
        Use::Run => "teamwake.run",
        Use::Acp => "teamwake.acp",
        Use::Mcp => "teamwake.mcp",
    }
}

/// The command that made this thread, if it is a lead.
pub fn kind(thread: &ThreadInfo) -> Option<Use> {
    let has_label = |kind: &Use| thread.metadata.contains_key(label(*kind));
    [Use::Run, Use::Acp, Use::Mcp].into_iter().find(has_label)
}

/// The threads of a lead's tree, but for the lead.
pub fn below(threads: &[ThreadInfo], lead: ThreadId) -> impl Iterator<Item = &ThreadInfo> {
    threads.iter().filter(move |thread| thread.root == lead && thread.id != lead)
}

pub fn create(runtime: &Runtime, kind: Use, agent: &str, cwd: &Path) -> CreateThread {
    let last_event = runtime.last_event().to_string();
    runtime.create_thread(agent).name("lead").cwd(cwd).metadata(label(kind), last_event)
}

/// The number of an event that is older than all of this lead's.
pub async fn event_before(lead: &Thread) -> Result<u64> {
    let info = lead.info().await?;
    let value = kind(&info).and_then(|kind| info.metadata.get(label(kind)));
    // The first release left the value empty.
    Ok(value.and_then(|value| value.parse().ok()).unwrap_or(0))
}

/// Suspends every lead's tree. A command that was killed had no chance to, and its work would go on
/// behind the next one's.
pub async fn suspend_all(runtime: &Runtime) -> Result<()> {
    let threads: Vec<_> = runtime.threads(None).try_collect().await?;
    let can_work =
        |thread: &&ThreadInfo| !matches!(thread.status, Status::Paused | Status::Stopped);
    let roots: HashSet<_> = threads.iter().filter(can_work).map(|thread| thread.root).collect();
    for lead in threads.iter().filter(|thread| roots.contains(&thread.id) && kind(thread).is_some())
    {
        runtime.thread(lead.id).await?.suspend(Scope::Tree).await?;
    }
    Ok(())
}

/// Suspends a tree, and waits until its turns have ended. Only then does the lead know what the
/// members that were cut off have changed.
pub async fn suspend_and_wait(runtime: &Runtime, lead: &Thread) -> Result<()> {
    lead.suspend(Scope::Tree).await?;
    let turns_ended = async {
        let threads: Vec<_> = runtime.threads(None).try_collect().await?;
        let tree = threads.iter().filter(|thread| thread.root == lead.id());
        for turn in tree.filter_map(|thread| thread.last_turn) {
            while runtime.turn(turn).await.is_ok_and(|turn| turn.end.is_none()) {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
        anyhow::Ok(())
    };
    tokio::time::timeout(TURNS_END_WITHIN, turns_ended).await.unwrap_or(Ok(()))?;
    // The lead answers a call only after all that the others have told it.
    lead.children().await?;
    Ok(())
}
