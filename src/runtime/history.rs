//! A thread's items, turns and requests, newest first.

use std::sync::Arc;

use futures::{
    StreamExt, TryFutureExt, TryStreamExt,
    stream::{self, BoxStream},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::paged;
use crate::{
    actors::System,
    domain::{
        Error, ItemId, ItemInfo, Outcome, Result, Sender, ThreadId, Timestamp, TurnId, TurnInfo,
    },
};

/// A request, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RequestInfo {
    /// The request.
    pub id: ItemId,
    /// The host, or the thread's parent.
    pub from: Sender,
    /// What was asked for.
    pub text: String,
    /// When the inbox admitted it.
    pub admitted_at: Timestamp,
    /// None while it is open.
    pub outcome: Option<Outcome>,
    /// How many of the thread's stored requests are older.
    pub earlier: usize,
}

/// None if a record has expired since it was listed.
fn unless_expired<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(Error::UnknownItem(_) | Error::UnknownTurn(_)) => Ok(None),
        read => read.map(Some),
    }
}

pub(super) fn items(
    system: &Arc<System>,
    thread: ThreadId,
    before: Option<ItemId>,
) -> BoxStream<'static, Result<ItemInfo>> {
    let read = move |system: Arc<System>, before| async move {
        system.store.items_before(thread, before).await
    };
    let shared = system.clone();
    paged(system, before.map_or(u64::MAX, |id| id.seq), |record| record.item.id.seq, read)
        .try_filter_map(move |record| {
            let system = shared.clone();
            async move { unless_expired(system.store.info(record).await) }
        })
        .boxed()
}

pub(super) fn turns(
    system: &Arc<System>,
    thread: ThreadId,
    before: Option<TurnId>,
) -> BoxStream<'static, Result<TurnInfo>> {
    let read = move |system: Arc<System>, before| async move {
        system.store.turns_before(thread, before).await
    };
    let shared = system.clone();
    paged(system, before.map_or(u64::MAX, |id| id.seq), |id| id.seq, read)
        .try_filter_map(move |id| {
            let system = shared.clone();
            async move { unless_expired(system.store.turn(id).await) }
        })
        .boxed()
}

pub(super) fn requests(
    system: &Arc<System>,
    thread: ThreadId,
    before: Option<ItemId>,
) -> BoxStream<'static, Result<RequestInfo>> {
    let (lister, reader) = (system.clone(), system.clone());
    let listed = async move {
        let mut ids = lister.store.requests_to(thread).await?;
        ids.retain(|id| before.is_none_or(|before| id.seq < before.seq));
        Ok(stream::iter(ids.into_iter().enumerate().rev()).map(Ok))
    };
    listed
        .try_flatten_stream()
        .try_filter_map(move |(earlier, id)| {
            let system = reader.clone();
            async move { unless_expired(request(&system, id, earlier).await) }
        })
        .boxed()
}

async fn request(system: &System, id: ItemId, earlier: usize) -> Result<RequestInfo> {
    let ItemInfo { mail, admitted_at, .. } = system.store.item(id).await?;
    let outcome = system.store.outcome(id).await?;
    Ok(RequestInfo { id, from: mail.item.from, text: mail.text, admitted_at, outcome, earlier })
}
