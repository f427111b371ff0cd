//! The routes that monitoring asks: health, metrics, and where the events stand.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::{Json, extract::State, http::StatusCode};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, ApiError, Nothing, Table};
use crate::Result;

const PROMETHEUS: &str = "text/plain; version=0.0.4";
const STORE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) fn add_routes(table: &mut Table) {
    table.get_text("/metrics", "Metrics for Prometheus", PROMETHEUS, metrics);
    table.get("/v1/events/last", "The number of the latest event, and the server's time", last);
}

async fn metrics(api: Api) -> Result<String> {
    Ok(api.runtime.metrics())
}

#[derive(Serialize, JsonSchema)]
struct Last {
    /// Follow the events after this one to get only new ones.
    seq: u64,
    /// In milliseconds since the Unix epoch.
    now: u64,
}

async fn last(api: Api, (): (), _: Nothing) -> Result<Last> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(Last { seq: api.runtime.last_event(), now: now.as_millis() as u64 })
}

/// It needs no token, so it does not say what went wrong with the store.
pub(super) async fn health(State(api): State<Api>) -> Result<Json<Value>, ApiError> {
    let (code, message) = match tokio::time::timeout(STORE_PATIENCE, api.runtime.health()).await {
        Ok(Ok(())) => return Ok(Json(json!({"status": "ok"}))),
        Ok(Err(error)) => (error.code(), "the runtime has ended"),
        Err(_) => ("storage", "the store does not answer"),
    };
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, code, message))
}
