//! Who may call.

use axum::{
    extract::{Request, State},
    http::{
        HeaderName, HeaderValue, StatusCode,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
    middleware::Next,
    response::Response,
};
use futures::FutureExt;
use subtle::ConstantTimeEq;

use super::{Api, Refusal};
use crate::{Error, server::bearer};

/// Tells the dashboard that its token can only read.
const ACCESS: HeaderName = HeaderName::from_static("teamwake-access");

/// What a token gives, and what a route needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// The whole API.
    Host,
    /// The routes that change nothing, but for the export.
    Read,
    /// The routes of workers. No other token opens them, not even the host's.
    Worker,
}

impl Access {
    fn refusal(self, needed: Self) -> Option<&'static str> {
        match (self, needed) {
            (Self::Host, Self::Host | Self::Read)
            | (Self::Read, Self::Read)
            | (Self::Worker, Self::Worker) => None,
            (Self::Read, Self::Host) => Some("this token can only look; that needs the host's"),
            (Self::Worker, _) => Some("a worker's token opens no route of the API"),
            (_, Self::Worker) => Some("this route takes only the token of workers"),
        }
    }
}

pub(super) async fn check_access(
    State((api, needed)): State<(Api, Access)>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let sent = bearer(request.headers()).unwrap_or_default();
    let is_sent = |token: &str| !sent.is_empty() && sent.as_bytes().ct_eq(token.as_bytes()).into();
    let Some(&(access, _)) = api.tokens.iter().find(|(_, token)| is_sent(token)) else {
        let advice = match needed {
            Access::Host | Access::Read => "send the host's token as `Authorization: Bearer TOKEN`",
            Access::Worker => {
                "that is not this server's worker token, or it has none; see `serve --worker-token-file`"
            }
        };
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", advice));
    };
    if let Some(cause) = access.refusal(needed) {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "forbidden", cause));
    }
    // Some routes answer from memory, which is stale once another coordinator may lead.
    if let Some(cause @ Error::LeaseLost(_)) = api.runtime.halted().now_or_never() {
        return Err(cause.into());
    }
    let mut response = next.run(request).await;
    if access == Access::Read {
        response.headers_mut().insert(ACCESS, HeaderValue::from_static("read"));
    }
    Ok(response)
}

/// Keeps other sites' pages out, whether they name this server or a domain rebound to it.
pub(super) async fn check_origin(
    State(api): State<Api>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let header =
        request.headers().get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_ours =
        |host: &Authority| api.hosts.iter().any(|name| name.eq_ignore_ascii_case(host.host()));
    let Some(host) = header.or_else(|| request.uri().authority().cloned()).filter(is_ours) else {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "foreign_host",
            "this server does not answer to that `Host`; name it with `serve --allow-host`",
        ));
    };
    let is_same = |origin: &str| origin.split_once("://").is_some_and(|(_, origin)| host == origin);
    if request.headers().get_all(ORIGIN).iter().any(|origin| !origin.to_str().is_ok_and(is_same)) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "foreign_origin",
            "pages of other origins may not call this server",
        ));
    }
    Ok(next.run(request).await)
}
