//! The routes for workers: their list, and the WebSocket that each of them dials.

use super::{Api, Table};
use crate::{
    Result,
    api::{Nothing, Workers},
};

pub(super) fn add_routes(table: &mut Table) {
    table
        .get("/v1/workers", workers)
        .named("list_workers", "List the workers that are connected or awaited");
    #[cfg(feature = "worker")]
    table.route("/v1/workers/connect", super::Access::Worker, axum::routing::get(socket::connect));
}

async fn workers(api: Api, (): (), _: Nothing) -> Result<Workers> {
    Ok(Workers { workers: api.runtime.workers() })
}

#[cfg(feature = "worker")]
mod socket {
    use std::future::ready;

    use axum::{
        extract::{
            State, WebSocketUpgrade,
            ws::{Message, WebSocket, rejection::WebSocketUpgradeRejection},
        },
        response::Response,
    };
    use futures::{SinkExt, StreamExt};

    use super::super::{Api, Refusal};
    use crate::worker::Connection;

    pub async fn connect(
        State(api): State<Api>,
        upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    ) -> Result<Response, Refusal> {
        let advice = |cause| format!("{cause}; a proxy in front must pass WebSockets on");
        let upgrade = upgrade.map_err(advice).map_err(Refusal::malformed)?;
        // A worker that is refused here goes on to its next coordinator.
        api.runtime.health().await?;
        let upgrade = upgrade
            .max_message_size(Connection::MESSAGE_BYTES)
            .max_frame_size(Connection::MESSAGE_BYTES);
        Ok(upgrade.on_upgrade(move |socket| {
            let serving = api.runtime.serve_worker(connection(socket));
            async {
                if let Err(error) = serving.await {
                    tracing::warn!(%error, "a worker is refused");
                }
            }
        }))
    }

    fn connection(socket: WebSocket) -> Connection {
        let (outgoing, incoming) = socket.split();
        let outgoing =
            outgoing.with(|text: String| ready(Ok::<_, axum::Error>(Message::text(text))));
        let texts =
            incoming.take_while(|frame| ready(frame.is_ok())).filter_map(|frame| match frame {
                Ok(Message::Text(text)) => ready(Some(text.as_str().to_owned())),
                _ => ready(None),
            });
        Connection::new(outgoing, texts)
    }
}
