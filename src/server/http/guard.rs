//! Who may call.

use axum::{
    extract::{Request, State},
    http::{
        StatusCode,
        header::{HOST, ORIGIN},
        uri::Authority,
    },
    middleware::Next,
    response::Response,
};
use subtle::ConstantTimeEq;

use super::{Api, Refusal};
use crate::server::bearer;

pub(super) async fn check_token(
    State(api): State<Api>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let token = bearer(request.headers()).unwrap_or_default();
    let is_the_hosts: bool = token.as_bytes().ct_eq(api.token.as_bytes()).into();
    if token.is_empty() || !is_the_hosts {
        let advice = "send the host's token as `Authorization: Bearer TOKEN`";
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", advice));
    }
    Ok(next.run(request).await)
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
            "this server does not answer to that `Host`",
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
