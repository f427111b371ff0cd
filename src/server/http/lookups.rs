//! The routes that tell what became of an item, a turn or a request.

use std::time::Duration;

use super::{Api, Table};
use crate::{
    ItemId, ItemInfo, Result, TurnId, TurnInfo,
    api::{Fate, Nothing, RequestQuery, RequestState},
};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/items/{id}", item).named("get_item", "An item and what has become of it");
    table
        .get("/v1/items/{id}/fate", fate)
        .named("get_item_fate", "What has become of an item and why, in words");
    table.get("/v1/turns/{id}", turn).named("get_turn", "What started a turn, and how it ended");
    table
        .get("/v1/requests/{id}", request)
        .named("get_request", "A request's outcome, which this can wait for");
}

async fn item(api: Api, id: ItemId, _: Nothing) -> Result<ItemInfo> {
    api.runtime.item(id).await
}

async fn fate(api: Api, id: ItemId, _: Nothing) -> Result<Fate> {
    let item = api.runtime.item(id).await?;
    let recipient = api.runtime.thread(id.thread()).await?.info().await?;
    Ok(Fate::of(&item, &recipient))
}

async fn turn(api: Api, id: TurnId, _: Nothing) -> Result<TurnInfo> {
    api.runtime.turn(id).await
}

async fn request(api: Api, id: ItemId, query: RequestQuery) -> Result<RequestState> {
    let request = api.runtime.request(id).await?;
    let wait = Duration::from_secs(query.wait_s.into());
    let outcome = match tokio::time::timeout(wait, request.outcome()).await {
        Ok(outcome) => Some(outcome?),
        // A short wait can run out before the store has answered, although the request has ended.
        Err(_) => request.try_outcome().await?,
    };
    Ok(RequestState { outcome })
}
