//! The settings of a model agent.

use std::{fmt, time::Duration};

use super::{Api, Tool, http, session::ModelSession, tool};
use crate::{
    domain::{Error, Result},
    provider::{McpEndpoint, Provider, ProviderError, SessionContext},
};

/// A provider that runs the tool loop itself, on a model behind an [`Api`].
#[derive(Clone)]
#[must_use]
pub struct ModelAgent {
    pub(super) model: String,
    pub(super) api: Option<Api>,
    pub(super) base_url: Option<String>,
    pub(super) key: Option<Key>,
    pub(super) context_tokens: u32,
    pub(super) max_output_tokens: Option<u32>,
    pub(super) max_steps: u32,
    pub(super) silence_timeout: Duration,
    pub(super) prices: Prices,
    pub(super) tools: Vec<Tool>,
    pub(super) mcp_servers: Vec<McpEndpoint>,
}

#[derive(Clone)]
pub(super) enum Key {
    Value(String),
    Variable(String),
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl ModelAgent {
    /// An agent on this model, for threads that name no other.
    ///
    /// A name that begins with `claude`, `gemini`, `gpt-` or like `o3` needs no more than a key in
    /// `ANTHROPIC_API_KEY`, `GEMINI_API_KEY` or `OPENAI_API_KEY`.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            model: model.into(),
            api: None,
            base_url: None,
            key: None,
            context_tokens: 128_000,
            max_output_tokens: None,
            max_steps: 200,
            silence_timeout: Duration::from_secs(300),
            prices: Prices::default(),
            tools: Vec::new(),
            mcp_servers: Vec::new(),
        }
    }

    /// Sets the API. By default it follows from the model's name, and is [`Api::OpenAi`] for an
    /// unknown name with a [base URL](Self::base_url).
    pub fn api(mut self, api: Api) -> Self {
        self.api = Some(api);
        self
    }

    /// Sets the server, with its version, as in `http://localhost:11434/v1`. It is not sent the key
    /// in the vendor's usual variable, so give it [one](Self::key) if it needs one.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Sets the key. It is never stored or logged, and is blanked out of errors and tool results.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(Key::Value(key.into()));
        self
    }

    /// Names the environment variable that holds the [key](Self::key).
    pub fn key_variable(mut self, name: impl Into<String>) -> Self {
        self.key = Some(Key::Variable(name.into()));
        self
    }

    /// Sets the most tokens in a request and its response together. Older messages are dropped to
    /// stay within it. The default is 128,000.
    pub fn context_tokens(mut self, tokens: u32) -> Self {
        self.context_tokens = tokens;
        self
    }

    /// Sets the most tokens in one response. By default that is left to the model.
    pub fn max_output_tokens(mut self, tokens: u32) -> Self {
        self.max_output_tokens = Some(tokens);
        self
    }

    /// Sets the most responses in one turn. A turn that needs more fails, and its thread parks. The
    /// default is 200.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.max_steps = steps;
        self
    }

    /// Sets how long the server may send nothing before the attempt fails. The default is five
    /// minutes.
    pub fn silence_timeout(mut self, timeout: Duration) -> Self {
        self.silence_timeout = timeout;
        self
    }

    /// Sets the US dollars for a million tokens, whichever model a thread uses. Without prices every
    /// turn costs zero, and only a budget of tokens binds.
    pub fn prices(mut self, input: f64, output: f64) -> Self {
        self.prices = Prices { input, output, ..self.prices };
        self
    }

    /// Sets the [prices](Self::prices) of input that is read from the vendor's cache, and written to
    /// it. By default both are that of other input.
    pub fn cache_prices(mut self, read: f64, write: f64) -> Self {
        self.prices = Prices { cache_read: Some(read), cache_write: Some(write), ..self.prices };
        self
    }

    /// Adds a tool of the host's.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Adds the tools of an MCP server, each as `server__tool`. Every session has its own
    /// connection, and starts a command in its thread's directory.
    pub fn mcp_server(mut self, endpoint: McpEndpoint) -> Self {
        self.mcp_servers.push(endpoint);
        self
    }

    /// Checks the settings and the names of the tools, but not the key. An agent that does not pass
    /// fails each of its turns with the same message.
    pub fn validate(&self) -> Result<()> {
        self.check().map_err(Error::InvalidArgument)
    }

    fn check(&self) -> Result<(), String> {
        self.api_for(&self.model)?;
        if let Some(url) = &self.base_url {
            http::base_url(url)?;
        }
        if self.max_steps == 0 || self.max_output_tokens == Some(0) {
            return Err("`max_steps` and `max_output_tokens` must be at least 1".into());
        }
        if self.context_tokens <= self.max_output_tokens.unwrap_or(0) {
            return Err("`context_tokens` must be above zero and `max_output_tokens`".into());
        }
        let Prices { input, output, cache_read, cache_write } = self.prices;
        let mut prices = [input, output].into_iter().chain(cache_read).chain(cache_write);
        if !prices.all(|price| price.is_finite() && price >= 0.0) {
            return Err("a price must be a number that is not negative".into());
        }
        McpEndpoint::check_all(&self.mcp_servers)?;
        tool::check_all(&self.tools)
    }

    pub(super) fn api_for(&self, model: &str) -> Result<Api, String> {
        match self.api.or(Api::of_model(model)) {
            Some(api) => Ok(api),
            None if self.base_url.is_some() => Ok(Api::OpenAi),
            None => Err(format!(
                "the name `{model}` does not say whose model it is: set the agent's `api` or `base_url`"
            )),
        }
    }
}

impl Provider for ModelAgent {
    type Session = ModelSession;

    async fn open(&self, context: SessionContext) -> Result<ModelSession, ProviderError> {
        self.check().map_err(ProviderError::fatal)?;
        ModelSession::open(self.clone(), &context).await
    }
}

impl fmt::Debug for ModelAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelAgent")
            .field("model", &self.model)
            .field("api", &self.api)
            .field("tools", &self.tools)
            .field("mcp_servers", &self.mcp_servers)
            .finish_non_exhaustive()
    }
}
