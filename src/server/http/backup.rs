//! The routes that take the store as a whole.

use axum::{extract::State, http::header::CONTENT_TYPE, routing::get};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, ApiError, Nothing, Table};
use crate::Result;

const JSON_LINES: &str = "application/jsonl";

pub(super) fn add_routes(table: &mut Table) {
    let export = async |State(api): State<Api>| {
        Ok::<_, ApiError>(([(CONTENT_TYPE, JSON_LINES)], api.runtime.export().await?))
    };
    table.get_raw::<Nothing, String>(
        "/v1/export",
        "A consistent backup of the store",
        JSON_LINES,
        get(export),
    );
    table.get("/v1/check", "Verify the store's invariants", check);
}

#[derive(Serialize, JsonSchema)]
struct Checked {
    /// Empty if the store is sound.
    problems: Vec<String>,
}

async fn check(api: Api, (): (), _: Nothing) -> Result<Checked> {
    Ok(Checked { problems: api.runtime.check().await? })
}
