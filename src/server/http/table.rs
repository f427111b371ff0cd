//! The table of routes. The router and the OpenAPI document both come from the handlers' types,
//! so they cannot disagree.

use axum::{
    Json, Router,
    body::Bytes,
    extract::{
        Path, Query, State,
        rejection::{BytesRejection, PathRejection, QueryRejection},
    },
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    response::IntoResponse,
    routing::{MethodRouter, get, post},
};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Api, Refusal,
    guard::{self, Access},
    openapi::{Document, JSON, Operation},
};
use crate::{Result, api::Nothing};

/// A route's work: from the values in its path and its input to its output.
pub(super) trait Handler<P, I, O>: Clone + Send + Sync + 'static {
    fn call(&self, api: Api, path: P, input: I) -> impl Future<Output = Result<O>> + Send;
}

impl<F, Work, P, I, O> Handler<P, I, O> for F
where
    F: Fn(Api, P, I) -> Work + Clone + Send + Sync + 'static,
    Work: Future<Output = Result<O>> + Send,
{
    fn call(&self, api: Api, path: P, input: I) -> impl Future<Output = Result<O>> + Send {
        self(api, path, input)
    }
}

pub(super) trait Input: DeserializeOwned + JsonSchema + Send + 'static {}
impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for T {}

pub(super) trait Output: Serialize + JsonSchema + 'static {}
impl<T: Serialize + JsonSchema + 'static> Output for T {}

/// Each method adds a route, and returns its operation, which the caller must name. Unless it takes
/// an [`Access`], a `GET` is open to the read token and a `POST` to the host's alone.
pub(super) struct Table {
    api: Api,
    router: Router<Api>,
    document: Document,
}

impl Table {
    pub fn new(api: Api) -> Self {
        Self { api, router: Router::new(), document: Document::default() }
    }

    /// Adds a route whose input is its query string.
    pub fn get<P: Input, I: Input, O: Output>(
        &mut self,
        path: &str,
        handler: impl Handler<P, I, O>,
    ) -> Operation<'_> {
        let route = get(
            move |State(api),
                  values: Result<Path<P>, PathRejection>,
                  query: Result<Query<I>, QueryRejection>| async move {
                let Path(values) = values.map_err(Refusal::malformed)?;
                let Query(query) = query.map_err(Refusal::malformed)?;
                Ok::<_, Refusal>(Json(handler.call(api, values, query).await?))
            },
        );
        self.route(path, Access::Read, route);
        self.document.get::<P, I, O>(path, JSON)
    }

    /// Adds a route that takes no input, and whose output is text of this media type.
    pub fn get_text<Work, Text>(
        &mut self,
        path: &str,
        access: Access,
        media: &'static str,
        handler: fn(Api) -> Work,
    ) -> Operation<'_>
    where
        Work: Future<Output = Result<Text>> + Send + 'static,
        Text: IntoResponse + 'static,
    {
        let route = get(move |State(api)| async move {
            Ok::<_, Refusal>(([(CONTENT_TYPE, media)], handler(api).await?))
        });
        self.route(path, access, route);
        self.document.get::<(), Nothing, String>(path, media)
    }

    /// Adds a route that takes the query `I`, and streams the runtime's events.
    pub fn get_events<I: Input>(&mut self, path: &str, route: MethodRouter<Api>) -> Operation<'_> {
        self.route(path, Access::Read, route);
        self.document.get_events::<I>(path)
    }

    /// Describes a route that takes no input and needs no token, and so is added to the router later.
    pub fn describe_public<O: Output>(&mut self, path: &str) -> Operation<'_> {
        self.document.get::<(), Nothing, O>(path, JSON).without_token()
    }

    /// Adds a route whose input is its body, in JSON. No body stands for `{}`.
    pub fn post<P: Input, I: Input, O: Output>(
        &mut self,
        path: &str,
        handler: impl Handler<P, I, O>,
    ) -> Operation<'_> {
        let route = post(
            move |State(api),
                  values: Result<Path<P>, PathRejection>,
                  body: Result<Bytes, BytesRejection>| async move {
                let Path(values) = values.map_err(Refusal::malformed)?;
                Ok::<_, Refusal>(Json(handler.call(api, values, parse(body)?).await?))
            },
        );
        self.route(path, Access::Host, route);
        self.document.post::<P, I, O>(path)
    }

    /// Adds a route behind the guard, and leaves it out of the document.
    pub fn route(&mut self, path: &str, access: Access, route: MethodRouter<Api>) {
        let guard = middleware::from_fn_with_state((self.api.clone(), access), guard::check_access);
        self.router = std::mem::take(&mut self.router).route(path, route.route_layer(guard));
    }

    /// The router, and the OpenAPI document that describes it.
    pub fn finish(self) -> (Router<Api>, Value) {
        (self.router, self.document.finish())
    }
}

fn parse<I: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<I, Refusal> {
    let body = body.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            Refusal::new(status, "request_too_large", "a request may have at most 8 MiB")
        }
        _ => Refusal::malformed(rejection),
    })?;
    let mut json =
        serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { &body });
    let input = serde_path_to_error::deserialize(&mut json).map_err(Refusal::malformed)?;
    json.end().map_err(Refusal::malformed)?;
    Ok(input)
}
