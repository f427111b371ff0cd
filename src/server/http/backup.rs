//! The routes that take the store as a whole.

use axum::body::Body;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, Nothing, Table};
use crate::Result;

const JSON_LINES: &str = "application/jsonl";

pub(super) fn add_routes(table: &mut Table) {
    table.get_text("/v1/export", "A consistent backup of the store", JSON_LINES, export);
    table.get("/v1/check", "Verify the store's invariants", check);
}

/// A failure on the way breaks the connection, so no client takes a part for the whole.
async fn export(api: Api) -> Result<Body> {
    Ok(Body::from_stream(api.runtime.export_stream().await?))
}

#[derive(Serialize, JsonSchema)]
struct Checked {
    /// Empty if the store is sound.
    problems: Vec<String>,
}

async fn check(api: Api, (): (), _: Nothing) -> Result<Checked> {
    Ok(Checked { problems: api.runtime.check().await? })
}
