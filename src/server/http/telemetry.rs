//! The routes that monitoring asks: health, metrics, and the number of the latest event.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::{Json, extract::State, http::StatusCode};

use super::{Access, Api, Refusal, Table};
use crate::{
    Result,
    api::{Health, Last, Nothing},
};

const PROMETHEUS: &str = "text/plain; version=0.0.4";
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) fn add_routes(table: &mut Table) {
    table.describe_public::<Health>("/health").named("get_health", "Whether the server works");
    table
        .get_text("/metrics", Access::Read, PROMETHEUS, metrics)
        .named("get_metrics", "Metrics for Prometheus");
    table
        .get("/v1/events/last", last)
        .named("get_last_event", "The number of the latest event, and the server's time");
}

async fn metrics(api: Api) -> Result<String> {
    Ok(api.runtime.metrics())
}

async fn last(api: Api, (): (), _: Nothing) -> Result<Last> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(Last { seq: api.runtime.last_event(), now: now.as_millis() as u64 })
}

/// It needs no token, so it does not say what went wrong with the store.
pub(super) async fn health(State(api): State<Api>) -> Result<Json<Health>, Refusal> {
    let (code, message) = match tokio::time::timeout(HEALTH_TIMEOUT, api.runtime.health()).await {
        Ok(Ok(())) => return Ok(Json(Health { status: "ok".into() })),
        Ok(Err(error)) => (error.code(), "the runtime has ended"),
        Err(_) => ("storage", "the store does not answer"),
    };
    Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, code, message))
}
