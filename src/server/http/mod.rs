//! The host API over HTTP.

/// Calls a setter for each field of a body that is given. `set_options!(call, body: model, key)`
/// is `call`, with `.model(..)` if `body.model` is some, and with `.key(..)` if `body.key` is.
/// A trailing `; metadata` also calls `.metadata(key, value)` for each label.
macro_rules! set_options {
    ($call:expr, $body:ident: $($option:ident),+ $(; $labels:ident)?) => {{
        let mut call = $call;
        $(if let Some(value) = $body.$option {
            call = call.$option(value);
        })+
        $(for (key, value) in $body.$labels {
            call = call.$labels(key, value);
        })?
        call
    }};
}

mod backup;
mod error;
mod events;
mod guard;
mod history;
mod lookups;
mod openapi;
mod operations;
mod pages;
mod sharing;
mod standby;
mod table;
mod teams;
mod telemetry;
mod threads;
mod transcript;
mod waiting;
mod workers;

use std::{fmt, path::PathBuf, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    routing::get,
};
use error::Refusal;
use guard::Access;
pub use standby::standby_router;
use table::Table;

use super::REQUEST_BYTES;
use crate::{Error, Result, Runtime, api::Defaults, calls::Change};

const SHORTEST_TOKEN: usize = 16;
const LONGEST_TOKEN: usize = 4096;

/// An [axum](https://docs.rs/axum/0.8) router with the host API, the dashboard at `/`, `/metrics`
/// and `/health`. `/openapi.json` describes the API, and [`api`](crate::api) has its types.
///
/// It works under any path. The dashboard's link is that path and `#token=TOKEN`.
///
/// ```no_run
/// # async fn example(runtime: teamwake::Runtime) -> std::io::Result<()> {
/// let api = teamwake::server::HttpApi::new(runtime, "a long random token");
/// let app = axum::Router::new().nest("/agents", api.into_router());
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:7400").await?;
/// match teamwake::server::serve(listener, app).await {}
/// # }
/// ```
#[must_use]
pub struct HttpApi {
    runtime: Runtime,
    tokens: Vec<(Access, String)>,
    default_agent: Option<String>,
    default_cwd: Option<PathBuf>,
    hosts: Vec<String>,
}

type Api = Arc<HttpApi>;

impl HttpApi {
    /// An API whose callers must send `Authorization: Bearer` with this token.
    pub fn new(runtime: Runtime, token: impl Into<String>) -> Self {
        let hosts = ["localhost", "127.0.0.1", "[::1]"].map(Into::into).into();
        let tokens = vec![(Access::Host, token.into())];
        Self { runtime, tokens, default_agent: None, default_cwd: None, hosts }
    }

    /// Accepts a token that can only look: it opens every `GET` but `/v1/export`.
    ///
    /// It fails if the token is [unfit](Self::check_token), or already gives other access.
    pub fn read_token(self, token: impl Into<String>) -> Result<Self> {
        self.add_token(Access::Read, token.into())
    }

    /// Accepts a token with which workers connect. It opens no route of the API.
    ///
    /// It fails if the token is [unfit](Self::check_token), or already gives other access.
    pub fn worker_token(self, token: impl Into<String>) -> Result<Self> {
        self.add_token(Access::Worker, token.into())
    }

    /// Refuses a token unless it has 16 to 4,096 characters of visible ASCII. The error does not
    /// quote it.
    pub fn check_token(token: &str) -> Result<()> {
        let rule = if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            "be one word of visible ASCII".into()
        } else if token.len() < SHORTEST_TOKEN {
            format!("have at least {SHORTEST_TOKEN} characters")
        } else if token.len() > LONGEST_TOKEN {
            format!("have at most {LONGEST_TOKEN} characters")
        } else {
            return Ok(());
        };
        Err(Error::InvalidArgument(format!("a token must {rule}")))
    }

    fn add_token(mut self, access: Access, token: String) -> Result<Self> {
        Self::check_token(&token)?;
        if self.tokens.iter().any(|(other, known)| *other != access && *known == token) {
            let rule = "the host, readers and workers must each have a token of their own";
            return Err(Error::InvalidArgument(rule.into()));
        }
        self.tokens.push((access, token));
        Ok(self)
    }

    /// Sets the agent for new threads that name none.
    pub fn default_agent(mut self, agent: impl Into<String>) -> Self {
        self.default_agent = Some(agent.into());
        self
    }

    /// Sets the directory for new threads that name none.
    pub fn default_cwd(mut self, dir: impl Into<PathBuf>) -> Self {
        self.default_cwd = Some(dir.into());
        self
    }

    /// The agent and the directory for new threads that name none.
    fn defaults(&self) -> Defaults {
        Defaults { agent: self.default_agent.clone(), cwd: self.default_cwd.clone() }
    }

    /// Accepts one more name, without a port, in the `Host` header. The loopback names are always
    /// accepted, and any other is refused so that no web page can reach the API by DNS rebinding.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    fn change(&self, key: Option<String>) -> Change {
        match key {
            Some(key) => self.runtime.change().key(key),
            None => self.runtime.change(),
        }
    }

    /// The router, to serve or to nest in the host's own.
    pub fn into_router(self) -> Router {
        let api = Arc::new(self);
        let mut table = Table::new(api.clone());
        threads::add_routes(&mut table);
        teams::add_routes(&mut table);
        transcript::add_routes(&mut table);
        history::add_routes(&mut table);
        lookups::add_routes(&mut table);
        operations::add_routes(&mut table);
        waiting::add_routes(&mut table);
        sharing::add_routes(&mut table);
        workers::add_routes(&mut table);
        backup::add_routes(&mut table);
        events::add_routes(&mut table);
        telemetry::add_routes(&mut table);
        let (routes, document) = table.finish();

        // `axum::serve` clones every handler for each connection. `Bytes` makes that cheap.
        let document = ([(CONTENT_TYPE, "application/json")], Bytes::from(document.to_string()));

        routes
            .route("/openapi.json", get(document))
            .merge(super::dashboard::routes())
            .fallback(async || {
                Refusal::new(
                    StatusCode::NOT_FOUND,
                    "unknown_route",
                    "there is no such route; see /openapi.json",
                )
            })
            .method_not_allowed_fallback(async || {
                Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "wrong_method",
                    "this route takes another method",
                )
            })
            .layer(DefaultBodyLimit::max(REQUEST_BYTES))
            .layer(middleware::from_fn_with_state(api.clone(), guard::check_origin))
            // Added after the check of `Host`, because a probe may use any address of the machine.
            .route("/health", get(telemetry::health))
            .with_state(api)
    }
}

impl fmt::Debug for HttpApi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpApi").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}
