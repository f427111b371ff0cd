//! The routes that take the store as a whole.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Api, Nothing, Table};
use crate::Result;

const JSON_LINES: &str = "application/jsonl";

pub(super) fn add_routes(table: &mut Table) {
    table.get_text("/v1/export", "A consistent backup of the store", JSON_LINES, export);
    table.get("/v1/check", "Verify the store's invariants", check);
}

async fn export(api: Api) -> Result<Vec<u8>> {
    api.runtime.export().await
}

#[derive(Serialize, JsonSchema)]
struct Checked {
    /// Empty if the store is sound.
    problems: Vec<String>,
}

async fn check(api: Api, (): (), _: Nothing) -> Result<Checked> {
    Ok(Checked { problems: api.runtime.check().await? })
}
