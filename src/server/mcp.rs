//! The tools over MCP: streamable HTTP on loopback, with one bearer token for each session.

use std::{collections::HashMap, fmt, io, net::Ipv4Addr, sync::Arc};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, Request, State},
    http::{StatusCode, header::CONTENT_LENGTH, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use parking_lot::Mutex;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
        ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{REQUEST_BYTES, bearer, serve};
use crate::{
    Error,
    provider::{
        Tools,
        acp::{ToolServer, mend_surrogates},
    },
    tools::{Definition, Effect, definitions, result_text},
};

const INSTRUCTIONS: &str = "These tools let you hand work to other agents and talk to your team. \
    Other agents work in the background. When you have nothing to do but wait for them, end your \
    turn: you are woken with their results. Never poll.";

/// By token.
type Grants = Arc<Mutex<HashMap<String, Grant>>>;

#[derive(Clone, Default)]
struct Grant {
    /// The tools of the session's running turn.
    tools: Option<Tools>,
    /// What its role has. None for all.
    offered: Option<Vec<&'static Definition>>,
    was_used: bool,
}

/// The MCP server through which [ACP agents](crate::provider::acp) reach their tools.
///
/// Clones share it, and it stops with the last of them. It can serve several runtimes.
#[derive(Clone)]
pub struct McpServer {
    url: Arc<str>,
    grants: Grants,
    _stop: Arc<DropGuard>,
}

impl McpServer {
    /// Listens on a free port of the loopback interface.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/mcp", listener.local_addr()?).into();
        let grants = Grants::default();
        let stop = CancellationToken::new();

        // Stateless, as Claude's protocol version always is. rmcp itself refuses a foreign `Host`.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .enforce_origin_validation()
            .with_max_request_body_bytes(REQUEST_BYTES)
            .with_cancellation_token(stop.child_token());
        let service = StreamableHttpService::new(
            || Ok(Handler),
            Arc::new(NeverSessionManager::default()),
            config,
        );
        let router = Router::new()
            .route_service("/mcp", service)
            .route_layer(middleware::from_fn_with_state(grants.clone(), identify))
            .layer(DefaultBodyLimit::max(REQUEST_BYTES));
        tokio::spawn(stop.clone().run_until_cancelled_owned(serve(listener, router)));
        Ok(Self { url, grants, _stop: Arc::new(stop.drop_guard()) })
    }

    /// A tool as this server lists it.
    #[doc(hidden)]
    pub fn describe(tool: &Definition) -> Value {
        serde_json::json!(describe(tool))
    }
}

impl ToolServer for McpServer {
    fn url(&self) -> &str {
        &self.url
    }

    fn grant(&self, token: &str, tools: Option<Tools>) {
        self.grants.lock().entry(token.into()).or_default().tools = tools;
    }

    fn offer(&self, token: &str, tools: Vec<&'static Definition>) {
        if let Some(grant) = self.grants.lock().get_mut(token) {
            grant.offered = Some(tools);
        }
    }

    fn revoke(&self, token: &str) {
        self.grants.lock().remove(token);
    }

    fn was_used(&self, token: &str) -> bool {
        self.grants.lock().get(token).is_some_and(|grant| grant.was_used)
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("url", &self.url).finish_non_exhaustive()
    }
}

#[derive(Clone)]
struct Caller {
    tools: Option<Tools>,
    offered: Option<Vec<&'static Definition>>,
    /// Those of a tool call, as they were sent.
    arguments: Arc<Mutex<Value>>,
    /// Cancelled when the client hangs up. rmcp runs a handler in a task of its own. Left running,
    /// the tool would mark items as read although its result reaches nobody.
    gone: CancellationToken,
}

impl Caller {
    fn of(context: &RequestContext<RoleServer>) -> Option<&Self> {
        context.extensions.get::<Parts>()?.extensions.get()
    }
}

async fn identify(State(grants): State<Grants>, request: Request, next: Next) -> Response {
    let grant = bearer(request.headers()).and_then(|token| {
        let mut grants = grants.lock();
        let grant = grants.get_mut(token)?;
        grant.was_used = true;
        Some(grant.clone())
    });
    let Some(Grant { tools, offered, .. }) = grant else {
        return (StatusCode::UNAUTHORIZED, "this token is unknown or has been revoked")
            .into_response();
    };
    let (mut parts, body) = request.into_parts();
    let (body, arguments) =
        match Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await {
            Ok(body) => take_arguments(body),
            Err(refusal) => return refusal.into_response(),
        };
    let gone = CancellationToken::new();
    parts.headers.remove(CONTENT_LENGTH);
    parts.extensions.insert(Caller {
        tools,
        offered,
        arguments: Arc::new(arguments.into()),
        gone: gone.clone(),
    });
    let cancel_if_dropped = gone.drop_guard();
    let response = next.run(Request::from_parts(parts, body)).await;
    cancel_if_dropped.disarm();
    response
}

/// Parts a tool call's arguments from its request. rmcp would refuse the request for arguments that
/// are not an object, or for half an emoji in them, and in words that the model never sees.
fn take_arguments(body: Bytes) -> (Body, Value) {
    let text = String::from_utf8_lossy(&body);
    let Ok(mut message) = serde_json::from_str::<Value>(&mend_surrogates(&text)) else {
        return (body.into(), Value::Null);
    };
    let is_call = message["method"] == "tools/call";
    let arguments = match message.get_mut("params") {
        Some(Value::Object(params)) if is_call => params.remove("arguments"),
        Some(_) | None => None,
    };
    (message.to_string().into(), arguments.unwrap_or_default())
}

/// Without these hints a tool counts as destructive and as reaching the outside world. Codex then
/// has each call reviewed, and Gemini hides the tool while it plans.
fn describe(tool: &Definition) -> Tool {
    let hints = ToolAnnotations::new()
        .read_only(tool.effect == Effect::Reads)
        .destructive(tool.effect == Effect::Destroys)
        .open_world(false);
    Tool::new(tool.name, tool.description.clone(), tool.input_schema.clone()).annotate(hints)
}

struct Handler;

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("teamwake", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offered = Caller::of(&context).and_then(|caller| caller.offered.clone());
        let tools = offered.unwrap_or_else(|| definitions().iter().collect());
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match Caller::of(&context) {
            Some(Caller { tools: Some(tools), arguments, gone, .. }) => {
                let arguments = arguments.lock().take();
                let call = tools.call_json(&request.name, arguments);
                gone.run_until_cancelled(call).await.unwrap_or(Err(Error::TurnOver))
            }
            Some(_) | None => Err(Error::TurnOver),
        };
        // A refusal is a result, not a protocol error, so that the model gets to read it.
        Ok(CallToolResponse::from(match result {
            Ok(value) => {
                let mut result =
                    CallToolResult::success(vec![ContentBlock::text(result_text(&value))]);
                result.structured_content = Some(value);
                result
            }
            Err(refusal) => CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]),
        }))
    }
}
