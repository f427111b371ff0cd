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

use super::{Api, Refusal, Table};
use crate::api::EventQuery;

pub(super) fn add_routes(table: &mut Table) {
    let summary =
        "Follow the events. Each one's id is its `seq`, and an event named `error` ends the stream";
    table.get_events::<EventQuery>("/v1/events", get(events)).named("follow_events", summary);
}

async fn events(
    State(api): State<Api>,
    headers: HeaderMap,
    query: Result<Query<EventQuery>, QueryRejection>,
) -> Result<impl IntoResponse, Refusal> {
    let Query(query) = query.map_err(Refusal::malformed)?;
    let after = last_event_id(&headers).unwrap_or(query.after);
    let last = if query.follow == Some(false) { api.runtime.last_event() } else { u64::MAX };
    // The stream ends at the event numbered `last`. Counting the events would not find that one,
    // because the first of them may have expired.
    let events =
        stream::unfold((api.runtime.events(after), after), move |(mut events, seen)| async move {
            if seen >= last {
                return None;
            }
            let event = events.next().await?;
            let seen = match &event {
                Ok(event) => event.seq,
                // Nothing follows an error.
                Err(_) => last,
            };
            Some((event, (events, seen)))
        });
    let frames = events.map(|event| match event {
        Ok(event) => sse::Event::default().id(event.seq.to_string()).json_data(event),
        Err(error) => sse::Event::default().event("error").json_data(Refusal::from(error).body),
    });
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()))
}

fn last_event_id(headers: &HeaderMap) -> Option<u64> {
    headers.get("last-event-id")?.to_str().ok()?.parse().ok()
}
