//! Dialling coordinators over a WebSocket, with TLS if their URL asks for it.

use std::{
    future::ready,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use futures::{SinkExt, StreamExt};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_tungstenite::{
    Connector, connect_async_tls_with_config,
    tungstenite::{
        self, Message,
        client::IntoClientRequest,
        http::{HeaderValue, StatusCode, Uri, header::AUTHORIZATION},
        protocol::WebSocketConfig,
    },
};

use super::Connection;
use crate::{
    domain::{Error, Result, clip_title},
    support::tls_client,
};

const ROUTE: &str = "/v1/workers/connect";
/// How much of a refusal is repeated.
const REFUSAL_BYTES: usize = 300;

pub(super) struct Coordinators {
    routes: Vec<Uri>,
    authorization: HeaderValue,
    tls: Option<Connector>,
    /// The one to dial next. It stays at one that has answered.
    next: AtomicUsize,
}

impl Coordinators {
    pub fn new(urls: impl IntoIterator<Item = impl AsRef<str>>, token: &str) -> Result<Self> {
        let routes = urls.into_iter().map(|url| route(url.as_ref())).collect::<Result<Vec<_>>>()?;
        if routes.is_empty() {
            return Err(Error::InvalidArgument("a worker needs the URL of a coordinator".into()));
        }
        let mut authorization = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
            Error::InvalidArgument("the token has a character that no header can".into())
        })?;
        authorization.set_sensitive(true);
        let needs_tls = routes.iter().any(|route| route.scheme_str() == Some("wss"));
        let tls = needs_tls.then(tls).transpose();
        let tls =
            tls.map_err(|error| Error::InvalidArgument(format!("cannot set up TLS: {error}")))?;
        Ok(Self { routes, authorization, tls, next: AtomicUsize::new(0) })
    }

    pub async fn dial(&self) -> io::Result<Connection> {
        let at = self.next.fetch_add(1, Ordering::Relaxed) % self.routes.len();
        let route = &self.routes[at];
        let mut request = route.into_client_request().map_err(|error| explain(route, error))?;
        request.headers_mut().insert(AUTHORIZATION, self.authorization.clone());
        let most = Some(Connection::MESSAGE_BYTES);
        let limits = WebSocketConfig::default().max_message_size(most).max_frame_size(most);
        let connecting =
            connect_async_tls_with_config(request, Some(limits), true, self.tls.clone());
        let (socket, _) = connecting.await.map_err(|error| explain(route, error))?;
        self.next.store(at, Ordering::Relaxed);

        let (outgoing, incoming) = socket.split();
        let outgoing =
            outgoing.with(|text: String| ready(Ok::<_, tungstenite::Error>(Message::text(text))));
        let texts =
            incoming.take_while(|frame| ready(frame.is_ok())).filter_map(|frame| match frame {
                Ok(Message::Text(text)) => ready(Some(text.as_str().to_owned())),
                _ => ready(None),
            });
        Ok(Connection::new(outgoing, texts))
    }
}

/// No error repeats the URL, since one that is wrong may have a secret in it.
fn route(url: &str) -> Result<Uri> {
    let invalid = |cause: &str| Error::InvalidArgument(format!("a coordinator's URL {cause}"));
    let (scheme, rest) = match url.trim().split_once("://") {
        Some(("http" | "ws", rest)) => ("ws", rest),
        Some(("https" | "wss", rest)) => ("wss", rest),
        _ => return Err(invalid("must begin with http:// or https://")),
    };
    if rest.contains(['@', '?', '#']) {
        return Err(invalid("has only a host, a port and a path; the token is given apart"));
    }
    let route = format!("{scheme}://{}{ROUTE}", rest.trim_end_matches('/').trim_end_matches(ROUTE));
    route.parse().map_err(|error| invalid(&format!("is malformed: {error}")))
}

/// It trusts what the system does.
fn tls() -> Result<Connector, rustls::Error> {
    Ok(Connector::Rustls(Arc::new(tls_client()?.with_platform_verifier()?.with_no_client_auth())))
}

fn explain(route: &Uri, error: tungstenite::Error) -> io::Error {
    let host = route.authority().map_or("", |host| host.as_str());
    let tungstenite::Error::Http(response) = error else {
        return io::Error::other(format!("cannot reach {host}: {error}{}", advice(&error)));
    };
    let body: Option<serde_json::Value> =
        response.body().as_deref().and_then(|body| serde_json::from_slice(body).ok());
    let said = body.as_ref().and_then(|body| body["error"]["message"].as_str());
    let said = match (response.status(), said) {
        (StatusCode::NOT_FOUND, _) => ": give the URL at which its dashboard is".to_owned(),
        (_, Some(said)) => format!(": {}", clip_title(said.to_owned(), REFUSAL_BYTES)),
        (_, None) => String::new(),
    };
    let kind = match response.status() {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    io::Error::new(kind, format!("{host} answers {}{said}", response.status()))
}

fn advice(error: &tungstenite::Error) -> &'static str {
    use tungstenite::Error::{HttpFormat, Io, Protocol};

    match error {
        Protocol(_) | HttpFormat(_) => "; if it speaks TLS, use https://",
        Io(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "; to trust your own authority, set SSL_CERT_FILE to its certificate"
            }
            Some(rustls::Error::InvalidMessage(_)) => "; if it speaks no TLS, use http://",
            _ => "",
        },
        _ => "",
    }
}
