//! A thread's transcript as a stream, and the latest of it in a form that fits a model's context.

use std::sync::Arc;

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::Thread;
use crate::{
    actors::System,
    domain::{Entry, EntryKind, Result, ThreadId, clip, tools::Activity},
    machine::message::to_thread::GetActivity,
    provider::render::BODY_BUDGET,
    store::Cursor,
};

/// The most entries that one [`Activity`] shows, and the most that are read to find them.
const SHOWN: usize = 50;
const READ: usize = 1000;
/// The most bytes that it shows of one text, and of a call's arguments or its result.
const TEXT_BYTES: usize = 20 << 10;
const TOOL_BYTES: usize = 1 << 10;

impl Thread {
    /// What it has received, said and done, oldest first: all of it, or the entries whose
    /// [`seq`](Entry::seq) is above `after`. A running turn is in it as far as it has got.
    pub fn transcript(&self, after: Option<u64>) -> BoxStream<'static, Result<Entry>> {
        entries(self.system(), self.id(), Cursor::After(after.unwrap_or(0)))
    }

    /// Its [transcript](Self::transcript) newest first: all of it, or the entries whose `seq` is
    /// below `before`.
    pub fn latest_entries(&self, before: Option<u64>) -> BoxStream<'static, Result<Entry>> {
        entries(self.system(), self.id(), Cursor::Before(before.unwrap_or(u64::MAX)))
    }
}

fn entries(
    system: &Arc<System>,
    thread: ThreadId,
    cursor: Cursor,
) -> BoxStream<'static, Result<Entry>> {
    let pages = stream::try_unfold((system.clone(), cursor), move |(system, cursor)| async move {
        let page = system.store.transcript_page(thread, cursor).await?;
        let Some(last) = page.last() else { return Ok(None) };
        let next = (system.clone(), cursor.moved_to(last.seq));
        let entries = stream::iter(page).then(move |found| {
            let system = system.clone();
            async move { system.store.entry(found).await }
        });
        Ok(Some((entries, next)))
    });
    pages.try_flatten().boxed()
}

/// What a thread is doing, and the last that it said and did before the entry `before`.
pub(super) async fn activity(
    system: &Arc<System>,
    thread: ThreadId,
    before: Option<u64>,
) -> Result<Activity> {
    let (status, last_active) = system.call(thread, GetActivity).await?;
    let mut activity = Activity { status, last_active, recent: Vec::new(), earlier: None };
    // Some models fill every optional number with 0.
    let mut before = before.filter(|seq| *seq > 0).unwrap_or(u64::MAX);
    let mut newest_first = entries(system, thread, Cursor::Before(before));
    let (mut read, mut bytes) = (0, 0);
    while let Some(entry) = newest_first.try_next().await? {
        let line = line_of(entry.kind);
        read += 1;
        bytes += line.as_ref().map_or(0, String::len);
        let is_full = line.is_some() && activity.recent.len() == SHOWN;
        if is_full || read > READ || bytes > BODY_BUDGET {
            activity.earlier = Some(before);
            break;
        }
        activity.recent.extend(line);
        before = entry.seq;
    }
    activity.recent.reverse();
    Ok(activity)
}

/// None for what is neither the agent's doing nor a failure.
fn line_of(kind: EntryKind) -> Option<String> {
    match kind {
        EntryKind::Received { .. } | EntryKind::TurnEnded { cause: None, .. } => None,
        EntryKind::Tool { call } => Some(call.clipped(TOOL_BYTES).to_string()),
        other => Some(clip(other.to_string(), TEXT_BYTES)),
    }
}
