//! Agents that are processes, spoken to over the [Agent Client Protocol](https://agentclientprotocol.com).
//!
//! ```no_run
//! use teamwake::{Runtime, provider::acp::AcpAgent, server::McpServer};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let tools = McpServer::start().await?;
//! let runtime = Runtime::builder()
//!     .data_dir("state")
//!     .agent("opencode", AcpAgent::new(["opencode", "acp"], tools.clone()))
//!     .agent("claude", AcpAgent::new(["claude-agent-acp"], tools))
//!     .start()
//!     .await?;
//! # Ok(()) }
//! ```
//!
//! Each thread has a process of its own, because some agents share one MCP connection, and so one
//! thread's token, between the sessions of a process. An agent's [models](crate::Builder::models) and
//! [permissions](crate::Builder::permissions) are set on the builder, as for any provider.

mod arguments;
mod cause;
mod classify;
mod directory;
mod environment;
mod gemini;
mod link;
mod listener;
mod messages;
mod mode;
mod opencode;
mod output;
mod permission;
mod process;
mod reply;
mod session;
mod settings;
mod tokens;
mod tools;
mod transcript;
mod tree;
mod wait;

use std::{collections::BTreeMap, ffi::OsString, fmt, path::PathBuf, sync::Arc};

use session::AcpSession;
use tools::Bridge;
pub(crate) use tools::{TOKEN_VARIABLE, URL_VARIABLE};

use super::{McpEndpoint, Provider, ProviderError, SessionContext, Tools, redact};
pub(crate) use crate::domain::mend_surrogates;
use crate::domain::tools::Definition;

/// The name of the MCP server, as agents know it.
const SERVER_NAME: &str = "teamwake";

/// Serves the tools to agent processes. [`McpServer`](crate::server::McpServer) is one.
pub trait ToolServer: Send + Sync + 'static {
    /// The URL of its streamable-HTTP MCP endpoint.
    fn url(&self) -> &str;

    /// Accepts a bearer token from now on. Calls with it go to `tools` or, between turns, are
    /// refused.
    fn grant(&self, token: &str, tools: Option<Tools>);

    /// Says which tools to list for a token that has been granted. A call of any other is refused
    /// by [`Tools`] itself.
    fn offer(&self, token: &str, tools: Vec<&'static Definition>) {
        let _ = (token, tools);
    }

    /// Stops accepting a token.
    fn revoke(&self, token: &str);

    /// Whether any request has come with this token. The host is warned of an agent that has sent
    /// none, so a server that does not keep track says yes.
    fn was_used(&self, token: &str) -> bool {
        let _ = token;
        true
    }
}

/// A provider that runs any ACP agent.
#[derive(Clone)]
#[must_use]
pub struct AcpAgent {
    command: Vec<OsString>,
    env: BTreeMap<String, String>,
    mode: Option<String>,
    tools: Arc<dyn ToolServer>,
    bridge: Option<Bridge>,
    mcp_servers: Vec<McpEndpoint>,
}

impl AcpAgent {
    /// An agent that is started with this program and these arguments. No shell reads them.
    pub fn new(
        command: impl IntoIterator<Item = impl Into<OsString>>,
        tools: impl ToolServer,
    ) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            env: BTreeMap::new(),
            mode: None,
            tools: Arc::new(tools),
            bridge: None,
            mcp_servers: Vec::new(),
        }
    }

    /// Adds a variable to the environment that the process inherits. Its value is never stored or
    /// logged, and is blanked out if the agent repeats it in an error.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Names the program that serves the tools over stdio, by its absolute path. An agent that
    /// cannot use an MCP server over HTTP starts it, and without one such an agent is refused.
    ///
    /// It can be the `teamwake` binary with the argument `mcp-bridge`, or your own program:
    ///
    /// ```no_run
    /// use teamwake::{provider::acp::AcpAgent, server};
    ///
    /// # async fn main_() -> std::io::Result<()> {
    /// if std::env::args().nth(1).as_deref() == Some("bridge") {
    ///     return server::bridge().await;
    /// }
    /// let agent = AcpAgent::new(["my-agent"], server::McpServer::start().await?)
    ///     .bridge(std::env::current_exe()?, ["bridge"]);
    /// # Ok(()) }
    /// ```
    pub fn bridge(
        mut self,
        program: impl Into<PathBuf>,
        arguments: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let arguments = arguments.into_iter().map(Into::into).collect();
        self.bridge = Some(Bridge { program: program.into(), arguments });
        self
    }

    /// Names a further MCP server to the agent, which connects to it by itself. A URL needs an agent
    /// that can use HTTP. Its secrets are blanked out like the values of [`env`](Self::env).
    pub fn mcp_server(mut self, endpoint: McpEndpoint) -> Self {
        self.mcp_servers.push(endpoint);
        self
    }

    /// Sets the mode for threads that name none.
    pub fn mode(mut self, mode: impl Into<String>) -> Self {
        self.mode = Some(mode.into());
        self
    }
}

impl Provider for AcpAgent {
    type Session = AcpSession;

    async fn reclaim(&self, store: &str) {
        tree::Tree::left_by(store).end().await;
    }

    async fn open(&self, context: SessionContext) -> Result<AcpSession, ProviderError> {
        McpEndpoint::check_all(&self.mcp_servers).map_err(ProviderError::fatal)?;
        AcpSession::open(self.clone(), &context).await
    }
}

impl fmt::Debug for AcpAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AcpAgent")
            .field("program", &self.command.first())
            .field("env", &self.env.keys())
            .field("mcp_servers", &self.mcp_servers)
            .finish_non_exhaustive()
    }
}
