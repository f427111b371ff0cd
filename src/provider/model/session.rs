//! One thread's session. The conversation is in the journal, so this holds only its tools.

use std::fmt;

use futures::future::{join_all, try_join_all};

use super::{
    ModelAgent, client::Client, mcp::Connection, tool, turn_loop::TurnLoop, window::Window,
};
use crate::provider::{ProviderError, Session, SessionContext, Turn};

/// The session of a [`ModelAgent`].
pub struct ModelSession {
    /// With the tools of its MCP servers added.
    agent: ModelAgent,
    connections: Vec<Connection>,
    window: Window,
}

impl ModelSession {
    pub(super) async fn open(
        mut agent: ModelAgent,
        context: &SessionContext,
    ) -> Result<Self, ProviderError> {
        let opening = agent.mcp_servers.iter().map(|it| Connection::open(it, context.cwd()));
        let mut connections = Vec::new();
        for (connection, tools) in try_join_all(opening).await? {
            connections.push(connection);
            agent.tools.extend(tools);
        }
        tool::check_all(&agent.tools).map_err(ProviderError::fatal)?;
        let window = Window::new(&agent, &agent.model);
        Ok(Self { agent, connections, window })
    }
}

impl Session for ModelSession {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        let model = turn.model().unwrap_or(&self.agent.model);
        if self.window.model != model {
            self.window = Window::new(&self.agent, model);
        }
        let client = Client::new(&self.agent, model, &turn).map_err(ProviderError::fatal)?;
        TurnLoop::load(&self.agent, client, &mut self.window, &turn).await?.run().await
    }

    fn is_usable(&self) -> bool {
        self.connections.iter().all(Connection::is_open)
    }

    async fn close(self) {
        join_all(self.connections.into_iter().map(Connection::close)).await;
    }
}

impl fmt::Debug for ModelSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelSession").field("agent", &self.agent).finish_non_exhaustive()
    }
}
