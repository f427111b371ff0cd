//! Serving HTTP with a bound on connections, and on the time for a request's header.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    http::{Request, StatusCode},
    response::IntoResponse,
};
use http_body_util::BodyExt;
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::connections::{Connections, Registration};
use crate::api::ApiError;

const MOST_CONNECTIONS: u64 = 2048;
const HEADER_WITHIN: Duration = Duration::from_secs(15);
const HEADER_BYTES: usize = 64 << 10;
/// How long every connection may be busy before new ones are refused.
const ROOM_WITHIN: Duration = Duration::from_secs(5);
/// From then on each new one waits only this long, which is enough for an idle one to be closed.
const ROOM_WITHIN_WHEN_FULL: Duration = Duration::from_millis(25);
/// How long a refused client has to send its request and take the answer.
const REFUSAL_WITHIN: Duration = Duration::from_millis(250);
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// Serves a router over HTTP/1 until this future is dropped. Unlike `axum::serve`, it does not let
/// clients use up the process:
///
/// - It keeps at most 2,048 connections, and at most a quarter of the process's file descriptors.
///   The longest idle is closed to make room. If all stay busy, a new one gets status 503.
/// - A connection is closed if 15 seconds pass without a request's whole header.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    let most = most_connections();
    let connections = Connections::new(most);
    let stop = CancellationToken::new();
    let _close_all_on_drop = stop.clone().drop_guard();
    let mut number = 0;
    let mut full_since = None;
    loop {
        let socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                connections.close_one();
                tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
                continue;
            }
        };
        let deadline = *full_since.get_or_insert_with(Instant::now) + ROOM_WITHIN;
        let deadline = deadline.max(Instant::now() + ROOM_WITHIN_WHEN_FULL);
        if timeout_at(deadline, connections.make_room()).await.is_err() {
            refuse(socket, most).await;
            continue;
        }
        full_since = None;
        number += 1;
        let close = stop.child_token();
        let registration = connections.add(number, close.clone());
        let serving = serve_connection(socket, router.clone(), registration);
        tokio::spawn(close.run_until_cancelled_owned(serving));
    }
}

async fn serve_connection(socket: TcpStream, router: Router, registration: Arc<Registration>) {
    // An answer that is streamed must not wait for its client's delayed acknowledgements.
    let _ = socket.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let answer = service_fn(|request: Request<Incoming>| {
        let busy = registration.begin_request();
        let response = router.call(request);
        async move {
            // The connection is busy until the body has been sent, which for a stream of events
            // takes long. This closure changes nothing: it only makes the body own `busy`.
            let keep_busy = move |error| {
                let _busy = &busy;
                error
            };
            Ok::<_, Infallible>(response.await?.map(|body| body.map_err(keep_busy)))
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_WITHIN).max_buf_size(HEADER_BYTES);
    if let Err(error) = http.serve_connection(TokioIo::new(socket), answer).with_upgrades().await {
        tracing::debug!(%error, "a connection ended");
    }
}

async fn refuse(socket: TcpStream, most: usize) {
    let message = format!("all {most} connections of this server are busy; try again later");
    tracing::warn!(most, "a connection is refused, because all are busy");
    let error = ApiError::new("too_many_connections", message);
    let refusal = service_fn(|_| {
        let response = (StatusCode::SERVICE_UNAVAILABLE, Json(&error)).into_response();
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let mut http = http1::Builder::new();
    let answering = http.keep_alive(false).serve_connection(TokioIo::new(socket), refusal);
    let _ = timeout(REFUSAL_WITHIN, answering).await;
}

/// The host's server and the agents' each take a quarter, which leaves half for agents' pipes and git.
fn most_connections() -> usize {
    #[cfg(unix)]
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let descriptors = None::<u64>;
    (descriptors.unwrap_or(u64::MAX) / 4).clamp(1, MOST_CONNECTIONS) as usize
}
