//! A session's connection to one further MCP server.

use std::{collections::HashMap, io::ErrorKind, path::Path, process::Stdio, time::Duration};

use reqwest::{
    Url,
    header::{HeaderName, HeaderValue},
};
use rmcp::{
    Peer, RoleClient, ServiceError, ServiceExt,
    model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents},
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr, Command},
    time::timeout,
};

use super::{
    Call, Tool, http,
    redact::Redactor,
    tool::{NAME_BYTES, is_name_char},
};
use crate::{
    domain::{Clipper, clip, prefix},
    provider::{McpEndpoint, ProviderError, mcp_endpoint::Transport},
};

const MESSAGE_BYTES: usize = 16 << 20;
const CAUSE_BYTES: usize = 2000;
/// How much of a command's stderr is held, so that secrets are blanked before it is cut.
const STDERR_BYTES: usize = 64 << 10;
/// How long a server has to end by itself.
const END_WITHIN: Duration = Duration::from_secs(2);

type Service = RunningService<RoleClient, ()>;

/// Dropping it kills the server's process.
pub(super) struct Connection {
    service: Service,
    child: Option<Child>,
}

impl Connection {
    /// Connects, and lists the server's tools.
    pub async fn open(
        endpoint: &McpEndpoint,
        cwd: Option<&Path>,
    ) -> Result<(Self, Vec<Tool>), ProviderError> {
        let secrets = Redactor::new(endpoint.secrets());
        let explain = |error: ProviderError| {
            let cause = clip(secrets.diagnostic(&error.message), CAUSE_BYTES);
            let message = format!("the MCP server `{}` is of no use: {cause}", endpoint.name);
            ProviderError { message, ..error }
        };
        let connected = match &endpoint.transport {
            Transport::Command { program, arguments } => {
                let mut command = Command::new(program);
                command
                    .args(arguments)
                    .env_remove(crate::domain::STORE_VARIABLE)
                    .envs(&endpoint.env);
                if let Some(cwd) = cwd {
                    command.current_dir(cwd);
                }
                Self::start(command).await
            }
            Transport::Url(url) => Self::connect(url, endpoint).await,
        };
        let connection = connected.map_err(explain)?;
        let listed = connection.service.list_all_tools().await;
        let listed = listed.map_err(ProviderError::retryable).map_err(explain)?;
        let tools = listed.into_iter().map(|listed| connection.tool(endpoint, listed)).collect();
        Ok((connection, tools))
    }

    async fn start(mut command: Command) -> Result<Self, ProviderError> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A Ctrl-C at the terminal is for the host, which then closes its sessions.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command.kill_on_drop(true).spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            let cause = format!("`{program}` cannot be started: {error}");
            match error.kind() {
                ErrorKind::NotFound | ErrorKind::PermissionDenied => ProviderError::fatal(cause),
                _ => ProviderError::retryable(cause),
            }
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(ProviderError::retryable("its process has no pipes"));
        };
        let complaints = tokio::spawn(read_to_end(stderr));
        let transport =
            AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MESSAGE_BYTES);
        match ().serve(transport).await {
            Ok(service) => Ok(Self { service, child: Some(child) }),
            Err(error) => {
                let said = timeout(END_WITHIN, complaints).await.ok().and_then(Result::ok);
                let cause = format!("{error}\n{}", said.unwrap_or_default());
                Err(ProviderError::retryable(cause.trim_end()))
            }
        }
    }

    async fn connect(url: &str, endpoint: &McpEndpoint) -> Result<Self, ProviderError> {
        let parsed = Url::parse(url).map_err(ProviderError::fatal)?;
        let client = http::client(&parsed).map_err(ProviderError::fatal)?;
        let mut headers = HashMap::new();
        for (name, value) in &endpoint.headers {
            let (Ok(header), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(ProviderError::fatal(format!("its header `{name}` is malformed")));
            };
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers);
        let service = ().serve(StreamableHttpClientTransport::with_client(client, config)).await;
        Ok(Self { service: service.map_err(ProviderError::retryable)?, child: None })
    }

    fn tool(&self, endpoint: &McpEndpoint, listed: rmcp::model::Tool) -> Tool {
        let name = tool_name(&endpoint.name, &listed.name);
        let peer = self.service.peer().clone();
        let in_errors = Redactor::new(endpoint.secrets());
        let in_results = Redactor::new(endpoint.credentials());
        let remote = listed.name.into_owned();
        let run = async move |arguments: Map<String, Value>, _: Call| match call(
            &peer, remote, arguments,
        )
        .await
        {
            Ok(text) => Ok(in_results.diagnostic(&text)),
            Err(cause) => Err(in_errors.diagnostic(&cause)),
        };
        let tool = Tool::new(name, listed.description.unwrap_or_default(), run)
            .with_schema(listed.input_schema.as_ref().clone());
        let hint = listed.annotations.and_then(|annotations| annotations.read_only_hint);
        if hint == Some(true) { tool.read_only() } else { tool }
    }

    pub fn is_open(&self) -> bool {
        !self.service.is_transport_closed()
    }

    pub async fn close(mut self) {
        // Whatever fails here, the process is killed as `self` is dropped.
        let _ = self.service.close_with_timeout(END_WITHIN).await;
        if let Some(child) = &mut self.child {
            let _ = timeout(END_WITHIN, child.wait()).await;
        }
    }
}

/// A server that cannot write to its stderr blocks, so all of it is read.
async fn read_to_end(mut stderr: ChildStderr) -> String {
    let mut said = Clipper::<STDERR_BYTES>::default();
    let mut buffer = vec![0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut buffer).await {
        said.push(&String::from_utf8_lossy(&buffer[..length]));
    }
    said.finish()
}

/// `server__tool`, made into a name that every API accepts.
fn tool_name(server: &str, tool: &str) -> String {
    let start = if server.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
    let name = format!("{start}{server}__{tool}").replace(|c| !is_name_char(c), "_");
    if name.len() <= NAME_BYTES {
        return name;
    }
    format!("{}_{:08x}", prefix(&name, NAME_BYTES - 9), crc32fast::hash(tool.as_bytes()))
}

async fn call(
    peer: &Peer<RoleClient>,
    name: String,
    arguments: Map<String, Value>,
) -> Result<String, String> {
    match peer.call_tool(CallToolRequestParams::new(name).with_arguments(arguments)).await {
        Ok(result) if result.is_error == Some(true) => Err(result_text(result)),
        Ok(result) => Ok(result_text(result)),
        Err(ServiceError::McpError(refusal)) => Err(refusal.message.into_owned()),
        Err(error) => Err(format!(
            "the MCP server gave no result, so the call may or may not have taken effect: {error}"
        )),
    }
}

fn result_text(result: CallToolResult) -> String {
    if result.content.is_empty() {
        return result.structured_content.map(|json| json.to_string()).unwrap_or_default();
    }
    let not_text = || "[content that is not text is left out]".to_owned();
    let blocks = result.content.into_iter().map(|block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => not_text(),
        },
        _ => not_text(),
    });
    blocks.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::{super::tool::is_tool_name, *};

    #[test]
    fn any_listed_name_becomes_a_valid_one() {
        assert_eq!(tool_name("files", "read.all"), "files__read_all");
        assert_eq!(tool_name("7z", "é"), "_7z___");
        let [a, b] = ["a", "b"].map(|end| tool_name("files", &("x".repeat(99) + end)));
        assert!(a != b && is_tool_name(&a) && is_tool_name(&b));
    }
}
