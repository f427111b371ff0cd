//! A further MCP server, whose tools an agent gets besides teamwake's.

use std::{collections::BTreeMap, fmt};

use super::redact::sounds_secret;
use crate::domain::Error;

const NAME_BYTES: usize = 32;

/// An MCP server for an agent: a program that is spoken to over stdio, or a streamable-HTTP URL.
///
/// Its variables, headers and URL are never stored or shown, and are blanked out of errors.
///
/// ```
/// use teamwake::provider::McpEndpoint;
///
/// let files = McpEndpoint::command("files", ["mcp-files", "--root", "."]).env("LEVEL", "info");
/// let wiki = McpEndpoint::url("wiki", "https://wiki.example/mcp").header("X-Token", "secret");
/// ```
#[derive(Clone)]
#[must_use]
pub struct McpEndpoint {
    pub(super) name: String,
    pub(super) transport: Transport,
    pub(super) env: BTreeMap<String, String>,
    pub(super) headers: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(super) enum Transport {
    Command { program: String, arguments: Vec<String> },
    Url(String),
}

impl McpEndpoint {
    /// A server that is started with this program and these arguments. No shell reads them.
    ///
    /// A name has 1 to 32 ASCII letters, digits, `-` and `_`, and is not `teamwake`.
    pub fn command(
        name: impl Into<String>,
        command: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let mut words = command.into_iter().map(Into::into);
        let program = words.next().unwrap_or_default();
        Self::new(name.into(), Transport::Command { program, arguments: words.collect() })
    }

    /// A server that already runs, at this URL. Its name is as for a [command](Self::command).
    pub fn url(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Transport::Url(url.into()))
    }

    fn new(name: String, transport: Transport) -> Self {
        Self { name, transport, env: BTreeMap::new(), headers: BTreeMap::new() }
    }

    /// Adds a variable to the environment of a [command](Self::command).
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Adds a header to each request to a [URL](Self::url).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Checks its name and its settings. An agent with one that does not pass fails each turn.
    pub fn validate(&self) -> Result<(), Error> {
        Self::check_all(std::slice::from_ref(self)).map_err(Error::InvalidArgument)
    }

    /// Checks the servers of one agent.
    pub(super) fn check_all(endpoints: &[Self]) -> Result<(), String> {
        for (at, endpoint) in endpoints.iter().enumerate() {
            let is_repeated = endpoints[..at].iter().any(|other| other.name == endpoint.name);
            let flaw = if is_repeated { Some("another has that name") } else { endpoint.flaw() };
            if let Some(flaw) = flaw {
                return Err(format!("the MCP server `{}` is refused: {flaw}", endpoint.name));
            }
        }
        Ok(())
    }

    fn flaw(&self) -> Option<&'static str> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=NAME_BYTES).contains(&self.name.len()) || !self.name.chars().all(is_plain) {
            return Some("a name has 1 to 32 ASCII letters, digits, `-` and `_`");
        }
        if self.name.eq_ignore_ascii_case("teamwake") {
            return Some("teamwake's own tools have that name");
        }
        match &self.transport {
            Transport::Command { program, .. } if program.is_empty() => {
                Some("its command is empty")
            }
            Transport::Command { .. } if !self.headers.is_empty() => {
                Some("a command takes variables, not headers")
            }
            Transport::Url(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                Some("its URL must begin with http:// or https://")
            }
            Transport::Url(_) if !self.env.is_empty() => Some("a URL takes headers, not variables"),
            Transport::Command { .. } | Transport::Url(_) => None,
        }
    }

    /// What is blanked out of errors: each value, after the name that stands in its place.
    pub(super) fn secrets(&self) -> Vec<(&str, &str)> {
        let mut secrets = self.credentials();
        secrets.extend(self.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        if let Transport::Url(url) = &self.transport {
            secrets.push(("URL", url));
        }
        secrets
    }

    /// What is blanked out of results too. Another variable, such as a path, may be part of one.
    pub(super) fn credentials(&self) -> Vec<(&str, &str)> {
        let mut credentials = Vec::new();
        for (name, value) in &self.headers {
            credentials.push((name.as_str(), value.as_str()));
            // A server may repeat the token of `Bearer token` alone.
            if let Some((_, token)) = value.split_once(' ') {
                credentials.push((name, token));
            }
        }
        for (name, value) in &self.env {
            if sounds_secret(name) {
                credentials.push((name, value));
            }
        }
        credentials
    }
}

impl fmt::Debug for McpEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("McpEndpoint");
        debug.field("name", &self.name);
        match &self.transport {
            Transport::Command { program, .. } => {
                debug.field("program", program).field("env", &self.env.keys())
            }
            Transport::Url(_) => debug.field("headers", &self.headers.keys()),
        };
        debug.finish_non_exhaustive()
    }
}
