//! The root threads that `run`, `acp` and `mcp` make. One works only while its command runs.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use futures::TryStreamExt;
use teamwake::{Runtime, Scope, Status, Thread, ThreadInfo, calls::CreateThread};

use crate::stores::Use;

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
