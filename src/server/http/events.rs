//! Events as a stream of server-sent events.

use axum::{
    extract::{Query, State, rejection::QueryRejection},
    http::HeaderMap,
    response::{
        IntoResponse,
        sse::{self, KeepAlive, Sse},
    },
    routing::get,
};
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Api, ApiError, Table};
use crate::Event;

pub(super) fn add_routes(table: &mut Table) {
    let summary =
        "Follow the events. Each one's id is its `seq`, and an event named `error` ends the stream";
    table.get_raw::<Position, Event>("/v1/events", summary, "text/event-stream", get(events));
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Position {
    /// The last event that you have. The default is 0, and a `Last-Event-ID` header overrides it.
    #[serde(default)]
    after: u64,
    /// If false, the stream ends with the events that are stored now.
    follow: Option<bool>,
}

async fn events(
    State(api): State<Api>,
    headers: HeaderMap,
    position: Result<Query<Position>, QueryRejection>,
) -> Result<impl IntoResponse, ApiError> {
    let Query(Position { after, follow }) = position.map_err(ApiError::malformed)?;
    let after =
        headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(after);
    let last = if follow == Some(false) { api.runtime.last_event() } else { u64::MAX };
    // By number and not by count, because the first events may have expired.
    let events =
        stream::unfold((api.runtime.events(after), after), move |(mut events, seen)| async move {
            let event = if seen < last { events.next().await? } else { return None };
            let seen = event.as_ref().map_or(last, |event| event.seq);
            Some((event, (events, seen)))
        });
    let frames = events.map(|event| match event {
        Ok(event) => sse::Event::default().id(event.seq.to_string()).json_data(event),
        Err(error) => sse::Event::default().event("error").json_data(ApiError::from(error)),
    });
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()))
}
