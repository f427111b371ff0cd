//! The routes that take the store as a whole.

use axum::body::Body;

use super::{Access, Api, Table};
use crate::{
    Result,
    api::{Checked, Nothing},
};

const JSON_LINES: &str = "application/jsonl";

pub(super) fn add_routes(table: &mut Table) {
    // Whoever has an export can run the store as its host, which is more than looking.
    table
        .get_text("/v1/export", Access::Host, JSON_LINES, export)
        .named("export_store", "A consistent backup of the store");
    table.get("/v1/check", check).named("check_store", "Verify the store's invariants");
}

/// If the export fails midway the connection breaks, so that a client can tell it is incomplete.
async fn export(api: Api) -> Result<Body> {
    Ok(Body::from_stream(api.runtime.export_stream().await?))
}

async fn check(api: Api, (): (), _: Nothing) -> Result<Checked> {
    Ok(Checked { problems: api.runtime.check().await? })
}
