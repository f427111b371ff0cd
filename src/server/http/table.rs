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
    response::IntoResponse,
    routing::{MethodRouter, get, post},
};
use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Api, ApiError, Nothing};
use crate::Result;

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

pub(super) trait Input: DeserializeOwned + Send + 'static {}
impl<T: DeserializeOwned + Send + 'static> Input for T {}

pub(super) struct Table {
    router: Router<Api>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Default for Table {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }
}

impl Table {
    /// Adds a route whose input is its query string.
    pub fn get<P: Input, I: Input + JsonSchema, O: Serialize + JsonSchema + 'static>(
        &mut self,
        path: &str,
        summary: &str,
        handler: impl Handler<P, I, O>,
    ) {
        let route = get(
            move |State(api),
                  values: Result<Path<P>, PathRejection>,
                  query: Result<Query<I>, QueryRejection>| async move {
                let (Path(values), Query(query)) =
                    (values.map_err(ApiError::malformed)?, query.map_err(ApiError::malformed)?);
                Ok::<_, ApiError>(Json(handler.call(api, values, query).await?))
            },
        );
        self.get_raw::<I, O>(path, summary, "application/json", route);
    }

    /// Adds a route that takes no input, and whose output is text of this media type.
    pub fn get_text<Work, Text>(
        &mut self,
        path: &str,
        summary: &str,
        media: &'static str,
        handler: fn(Api) -> Work,
    ) where
        Work: Future<Output = Result<Text>> + Send + 'static,
        Text: IntoResponse + 'static,
    {
        let route = get(move |State(api)| async move {
            Ok::<_, ApiError>(([(CONTENT_TYPE, media)], handler(api).await?))
        });
        self.get_raw::<Nothing, String>(path, summary, media, route);
    }

    /// Adds a `GET` route that builds its own response, out of values of type `O`.
    pub fn get_raw<I: JsonSchema, O: JsonSchema>(
        &mut self,
        path: &str,
        summary: &str,
        media: &str,
        route: MethodRouter<Api>,
    ) {
        let query = I::json_schema(&mut self.schemas).to_value();
        let fields = query["properties"].as_object().into_iter().flatten();
        let parameters =
            fields.map(|(name, schema)| json!({"name": name, "in": "query", "schema": schema}));
        self.add::<O>("get", path, summary, media, parameters.collect(), route);
    }

    /// Adds a route whose input is its body, in JSON. No body stands for `{}`.
    pub fn post<P: Input, I: Input + JsonSchema, O: Serialize + JsonSchema + 'static>(
        &mut self,
        path: &str,
        summary: &str,
        handler: impl Handler<P, I, O>,
    ) {
        let route = post(
            move |State(api),
                  values: Result<Path<P>, PathRejection>,
                  body: Result<Bytes, BytesRejection>| async move {
                let Path(values) = values.map_err(ApiError::malformed)?;
                Ok::<_, ApiError>(Json(handler.call(api, values, parse(body)?).await?))
            },
        );
        let body = self.schemas.subschema_for::<I>();
        self.add::<O>("post", path, summary, "application/json", Vec::new(), route)["requestBody"] =
            json!({"content": {"application/json": {"schema": body}}});
    }

    fn add<O: JsonSchema>(
        &mut self,
        method: &str,
        path: &str,
        summary: &str,
        media: &str,
        mut parameters: Vec<Value>,
        route: MethodRouter<Api>,
    ) -> &mut Value {
        self.router = std::mem::take(&mut self.router).route(path, route);
        let names =
            path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
        parameters.extend(names.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}})));
        let id: Vec<_> = [method]
            .into_iter()
            .chain(path.split(['/', '{', '}']).skip(2).filter(|word| !word.is_empty()))
            .collect();
        let (output, error) =
            (self.schemas.subschema_for::<O>(), self.schemas.subschema_for::<ApiError>());
        self.paths[path][method] = json!({
            "operationId": id.join("_"),
            "summary": summary,
            "parameters": parameters,
            "responses": {
                "200": {"description": "Success", "content": {media: {"schema": output}}},
                "default": {"description": "An error", "content": {"application/json": {"schema": error}}},
            },
        });
        &mut self.paths[path][method]
    }

    pub fn finish(mut self) -> (Router<Api>, Value) {
        let document = json!({
            "openapi": "3.1.0",
            "info": {"title": "teamwake", "version": env!("CARGO_PKG_VERSION")},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.schemas.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        });
        (self.router, document)
    }
}

fn parse<I: DeserializeOwned>(body: Result<Bytes, BytesRejection>) -> Result<I, ApiError> {
    let body = body.map_err(|rejection| match rejection.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => {
            ApiError::new(status, "request_too_large", "a request may have at most 8 MiB")
        }
        _ => ApiError::malformed(rejection),
    })?;
    let mut json =
        serde_json::Deserializer::from_slice(if body.is_empty() { b"{}" } else { &body });
    let input = serde_path_to_error::deserialize(&mut json).map_err(ApiError::malformed)?;
    json.end().map(|()| input).map_err(ApiError::malformed)
}
