//! Logs, and the routes that monitoring asks.

use std::time::Duration;

use axum::{Router, body::Body, http::Request};
use http_body_util::BodyExt;
use teamwake::{
    Builder, Runtime,
    server::HttpApi,
    testing::{MemoryStore, ScriptedProvider},
};
use tower::ServiceExt;

use crate::rig::*;

#[test]
fn json_logs_have_a_span_for_each_turn_and_tool_call_with_ids_and_no_bodies() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "classified job", "--log", "trace", "--log-json"]);
    let turn = project.agents.turn("th_1");
    turn.call("team_create", json!({"name": "crew"}));
    turn.refused("team_message", json!({"to": "classified", "text": "classified text"}));
    turn.finish("classified reply");

    let output = stderr(&run.wait());
    let logs: Vec<Value> =
        output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let closed =
        logs.iter().filter(|log| log["fields"]["message"] == "close").map(|log| &log["span"]);
    assert_eq!(
        json!(closed.collect::<Vec<_>>()),
        json!([
            {"name": "tool", "tool": "team_create", "thread": "th_1", "turn": "tn_1_1"},
            {"name": "tool", "tool": "team_message", "thread": "th_1", "turn": "tn_1_1", "refused": "unknown_member"},
            {"name": "turn", "agent": "main", "attempt": 1, "thread": "th_1", "turn": "tn_1_1", "items": "[it_1_1]", "ok": true},
        ])
    );
    assert!(!json!(logs).to_string().contains("classified"));
}

async fn serve(configure: impl FnOnce(Builder) -> Builder) -> (Runtime, MemoryStore, Router) {
    let store = MemoryStore::new();
    let builder =
        Runtime::builder().memory_store(store.clone()).agent("test", ScriptedProvider::new());
    let runtime = configure(builder).start().await.unwrap();
    (runtime.clone(), store, HttpApi::new(runtime, "secret").into_router())
}

async fn get(router: &Router, url: &str, token: &str) -> (u16, String) {
    let request = Request::get(url).header("Authorization", format!("Bearer {token}"));
    let response = router.clone().oneshot(request.body(Body::empty()).unwrap()).await.unwrap();
    let status = response.status().as_u16();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    (status, String::from_utf8(body.into()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn health_needs_no_token_and_fails_when_the_store_hangs_or_has_failed() {
    let (runtime, store, router) = serve(|builder| builder).await;
    let health = async || get(&router, "http://probe.example/health", "").await.0;
    assert_eq!(health().await, 200);

    store.stall();
    let stuck = tokio::spawn(runtime.create_thread("test").into_future());
    teamwake::testing::settle().await;
    assert_eq!(health().await, 503);
    store.repair();
    stuck.await.unwrap().unwrap();
    assert_eq!(health().await, 200);

    store.fail();
    runtime.create_thread("test").await.unwrap_err();
    store.repair();
    assert_eq!(health().await, 503);
}

#[tokio::test(start_paused = true)]
async fn metrics_need_the_token() {
    let (runtime, _, router) = serve(|builder| builder).await;
    assert_eq!(get(&router, "http://localhost/metrics", "wrong").await.0, 401);
    assert_eq!(get(&router, "http://localhost/metrics", "secret").await, (200, runtime.metrics()));
}

#[tokio::test(start_paused = true)]
async fn the_stored_events_end_even_if_the_first_have_expired() {
    let (runtime, _, router) = serve(|builder| builder.retention(Duration::from_secs(60))).await;
    for _ in 0..3 {
        runtime.create_thread("test").await.unwrap();
    }
    tokio::time::sleep(Duration::from_secs(600)).await;
    let events = get(&router, "http://localhost/v1/events?follow=false", "secret");
    let (_, events) = tokio::time::timeout(PATIENCE, events).await.unwrap();
    assert!(events.starts_with("id: 3\n") && events.matches("data:").count() == 1, "{events}");
}
