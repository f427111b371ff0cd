//! The routes that show what an agent has done: its transcript, and its changes.

use futures::TryStreamExt;

use super::{Api, Table};
use crate::{
    Diff, Entry, EntryKind, Error, Result, TeamId, ThreadId,
    api::{Nothing, Transcript, TranscriptQuery},
};

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;
/// A page ends early once its texts are this long.
const PAGE_BYTES: usize = 4 << 20;

pub(super) fn add_routes(table: &mut Table) {
    table
        .get("/v1/threads/{id}/transcript", transcript)
        .named("get_thread_transcript", "What a thread has received, said and done");
    table
        .get("/v1/teams/{id}/members/{name}/diff", diff)
        .named("get_member_diff", "What a merge of this member would change");
    table
        .get("/v1/threads/{id}/diff", thread_diff)
        .named("get_thread_diff", "What a merge of a member would change, by its thread");
}

async fn transcript(api: Api, id: ThreadId, query: TranscriptQuery) -> Result<Transcript> {
    let TranscriptQuery { after, before, newest, limit } = query;
    let thread = api.runtime.thread(id).await?;
    let backwards = newest || before.is_some();
    let mut entries = match (backwards, after) {
        (false, _) => thread.transcript(after),
        (true, None) => thread.latest_entries(before),
        (true, Some(_)) => {
            let advice = "pass `after`, or else `before` or `newest`";
            return Err(Error::InvalidArgument(advice.into()));
        }
    };
    let limit = limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let mut page = Transcript { items: Vec::new(), next: None };
    let mut bytes = 0;
    while let Some(entry) = entries.try_next().await? {
        if page.items.len() == limit || bytes >= PAGE_BYTES {
            page.next = page.items.last().map(|last| last.seq);
            break;
        }
        bytes += bytes_of(&entry);
        page.items.push(entry);
    }
    if backwards {
        page.items.reverse();
    }
    Ok(page)
}

fn bytes_of(entry: &Entry) -> usize {
    match &entry.kind {
        EntryKind::Said { text } => text.len(),
        other => other.to_string().len(),
    }
}

async fn diff(api: Api, (id, name): (TeamId, String), _: Nothing) -> Result<Diff> {
    api.runtime.team(id).await?.diff(&name).await
}

async fn thread_diff(api: Api, id: ThreadId, _: Nothing) -> Result<Diff> {
    api.runtime.thread(id).await?.diff().await
}
