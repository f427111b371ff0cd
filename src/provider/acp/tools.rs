//! How a session's agent reaches the team's tools, and its further MCP servers.

use std::{path::PathBuf, sync::Arc};

use agent_client_protocol::v1::schema::{
    EnvVariable, HttpHeader, McpServer, McpServerHttp, McpServerStdio,
};
use serde_json::Value;

use super::{AcpAgent, SERVER_NAME, ToolServer};
use crate::{
    domain::Role,
    provider::{McpEndpoint, ProviderError, Tools, mcp_endpoint::Transport},
};

/// Where the bridge finds the tool server, and its token.
pub(crate) const URL_VARIABLE: &str = "TEAMWAKE_MCP_URL";
pub(crate) const TOKEN_VARIABLE: &str = "TEAMWAKE_MCP_TOKEN";

/// The program that serves the tools over stdio.
#[derive(Clone)]
pub(super) struct Bridge {
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

/// A token that the tool server accepts until this is dropped.
pub(super) struct Grant {
    server: Arc<dyn ToolServer>,
    bridge: Option<Bridge>,
    token: String,
}

impl Grant {
    /// The agent can list the tools at once. Its calls are refused until a turn begins.
    pub fn new(agent: &AcpAgent, role: &Role) -> Self {
        let token = uuid::Uuid::new_v4().simple().to_string();
        agent.tools.grant(&token, None);
        agent.tools.offer(&token, role.tools());
        Self { server: agent.tools.clone(), bridge: agent.bridge.clone(), token }
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// The MCP servers to name to an agent that has these `agentCapabilities`.
    pub fn servers(&self, capabilities: &Value) -> Result<Vec<McpServer>, ProviderError> {
        let url = self.server.url();
        if can_use_http(capabilities) {
            let authorization = HttpHeader::new("Authorization", format!("Bearer {}", self.token));
            let http = McpServerHttp::new(SERVER_NAME, url).headers(vec![authorization]);
            return Ok(vec![McpServer::Http(http)]);
        }
        let Some(Bridge { program, arguments }) = self.bridge.clone() else {
            return Err(ProviderError::fatal(
                "the agent cannot use an MCP server over HTTP, and so has no team tools; \
                 name a program that serves them over stdio with `AcpAgent::bridge`",
            ));
        };
        // Not as arguments, which every user of the machine can read.
        let env = vec![
            EnvVariable::new(URL_VARIABLE, url),
            EnvVariable::new(TOKEN_VARIABLE, &self.token),
        ];
        Ok(vec![McpServer::Stdio(
            McpServerStdio::new(SERVER_NAME, program).args(arguments).env(env),
        )])
    }

    pub fn begin_turn(&self, tools: Tools) {
        self.server.grant(&self.token, Some(tools));
    }

    pub fn end_turn(&self) {
        self.server.grant(&self.token, None);
    }

    /// Whether the agent has ever sent the tool server a request, even one that called no tool.
    pub fn was_used(&self) -> bool {
        self.server.was_used(&self.token)
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.server.revoke(&self.token);
    }
}

/// One of the host's servers, as it is named to an agent that has these `agentCapabilities`.
pub(super) fn further_server(
    endpoint: &McpEndpoint,
    capabilities: &Value,
) -> Result<McpServer, ProviderError> {
    let McpEndpoint { name, transport, env, headers } = endpoint;
    match transport {
        Transport::Command { program, arguments } => {
            let env = env.iter().map(|(name, value)| EnvVariable::new(name, value)).collect();
            Ok(McpServer::Stdio(
                McpServerStdio::new(name, program).args(arguments.clone()).env(env),
            ))
        }
        Transport::Url(url) if can_use_http(capabilities) => {
            let headers = headers.iter().map(|(name, value)| HttpHeader::new(name, value));
            Ok(McpServer::Http(McpServerHttp::new(name, url).headers(headers.collect())))
        }
        Transport::Url(_) => Err(ProviderError::fatal(format!(
            "the agent cannot use an MCP server over HTTP, and `{name}` is one; give it as a command"
        ))),
    }
}

fn can_use_http(capabilities: &Value) -> bool {
    capabilities["mcpCapabilities"]["http"] == true
}
