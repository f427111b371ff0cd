//! The routes that list a thread's past, newest first.

use super::{
    Api, Table,
    pages::{item_page, page_within_bytes},
};
use crate::{
    Error, ItemId, ItemInfo, RequestInfo, Result, ThreadId, TurnId, TurnInfo,
    api::{HistoryQuery, Page},
};

pub(super) fn add_routes(table: &mut Table) {
    table
        .get("/v1/threads/{id}/items/latest", items)
        .named("list_latest_items", "List a thread's items, newest first");
    table
        .get("/v1/threads/{id}/turns", turns)
        .named("list_turns", "List a thread's turns, newest first");
    table
        .get("/v1/threads/{id}/requests", requests)
        .named("list_requests", "List the requests to a thread with their outcomes, newest first");
}

async fn items(
    api: Api,
    id: ThreadId,
    query: HistoryQuery<ItemId>,
) -> Result<Page<ItemInfo, ItemId>> {
    check_owner(id, query.before.map(ItemId::thread))?;
    item_page(api.runtime.thread(id).await?.latest_items(query.before), query.limit).await
}

async fn turns(
    api: Api,
    id: ThreadId,
    query: HistoryQuery<TurnId>,
) -> Result<Page<TurnInfo, TurnId>> {
    check_owner(id, query.before.map(TurnId::thread))?;
    let turns = api.runtime.thread(id).await?.turns(query.before);
    let bytes = |turn: &TurnInfo| turn.end.as_ref().map_or(0, |end| end.text.len());
    page_within_bytes(turns, query.limit, |turn| turn.envelope.turn, bytes).await
}

async fn requests(
    api: Api,
    id: ThreadId,
    query: HistoryQuery<ItemId>,
) -> Result<Page<RequestInfo, ItemId>> {
    check_owner(id, query.before.map(ItemId::thread))?;
    let requests = api.runtime.thread(id).await?.requests(query.before);
    let bytes = |request: &RequestInfo| {
        request.text.len() + request.outcome.as_ref().map_or(0, |outcome| outcome.text.len())
    };
    page_within_bytes(requests, query.limit, |request| request.id, bytes).await
}

fn check_owner(thread: ThreadId, owner_of_before: Option<ThreadId>) -> Result<()> {
    match owner_of_before {
        Some(owner) if owner != thread => {
            Err(Error::InvalidArgument(format!("`before` belongs to {owner}, not to {thread}")))
        }
        Some(_) | None => Ok(()),
    }
}
