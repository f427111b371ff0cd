//! How a session's agent reaches the team's tools.

use std::sync::Arc;

use agent_client_protocol::v1::schema::{HttpHeader, McpServer, McpServerHttp};
use serde_json::Value;

use super::{AcpAgent, SERVER_NAME, ToolServer};
use crate::provider::{ProviderError, Tools};

/// A token that the tool server accepts until this is dropped.
pub(super) struct Grant {
    server: Arc<dyn ToolServer>,
    token: String,
}

impl Grant {
    /// The agent can list the tools at once. Its calls are refused until a turn begins.
    pub fn new(agent: &AcpAgent) -> Self {
        let token = uuid::Uuid::new_v4().simple().to_string();
        agent.tools.grant(&token, None);
        Self { server: agent.tools.clone(), token }
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// The MCP servers to name to an agent that has these `agentCapabilities`.
    pub fn servers(&self, capabilities: &Value) -> Result<Vec<McpServer>, ProviderError> {
        if capabilities["mcpCapabilities"]["http"] != true {
            return Err(ProviderError::fatal(
                "the agent cannot use an MCP server over HTTP, and so has no team tools",
            ));
        }
        let authorization = HttpHeader::new("Authorization", format!("Bearer {}", self.token));
        let http = McpServerHttp::new(SERVER_NAME, self.server.url()).headers(vec![authorization]);
        Ok(vec![McpServer::Http(http)])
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
