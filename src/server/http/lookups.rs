//! The routes that tell what became of an item, a turn or a request.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Nothing, Table};
use crate::{ItemId, ItemInfo, Outcome, Result, TurnId, TurnInfo};

pub(super) fn add_routes(table: &mut Table) {
    table.get("/v1/items/{id}", "An item and what has become of it", item);
    table.get("/v1/turns/{id}", "What started a turn, and how it ended", turn);
    table.get("/v1/requests/{id}", "A request's outcome, which this can wait for", request);
}

async fn item(api: Api, id: ItemId, _: Nothing) -> Result<ItemInfo> {
    api.runtime.item(id).await
}

async fn turn(api: Api, id: TurnId, _: Nothing) -> Result<TurnInfo> {
    api.runtime.turn(id).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Patience {
    /// The most seconds to wait for the outcome. The default is 0.
    #[serde(default)]
    wait_s: u16,
}

#[derive(Serialize, JsonSchema)]
struct RequestState {
    /// Null while the request is open.
    outcome: Option<Outcome>,
}

async fn request(api: Api, id: ItemId, patience: Patience) -> Result<RequestState> {
    let request = api.runtime.request(id).await?;
    let outcome =
        match tokio::time::timeout(Duration::from_secs(patience.wait_s.into()), request.outcome())
            .await
        {
            Ok(outcome) => Some(outcome?),
            Err(_) => request.try_outcome().await?,
        };
    Ok(RequestState { outcome })
}
