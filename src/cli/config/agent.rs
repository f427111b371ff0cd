//! An `[agents.NAME]` table: what runs the agent, and its role.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use teamwake::{
    Builder, Permissions, Role,
    provider::{
        McpEndpoint,
        acp::AcpAgent,
        model::{Api, ModelAgent},
    },
    server::McpServer,
    worker::Worker,
};

use super::values::{CommandLine, Environment, Headers, Models, Names, Schema, Script, Span};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub(super) command: Option<CommandLine>,
    pub(super) env: Option<Environment>,
    mode: Option<String>,

    api: Option<Api>,
    base_url: Option<String>,
    key: Option<String>,
    key_variable: Option<String>,
    context_tokens: Option<u32>,
    max_output_tokens: Option<u32>,
    max_steps: Option<u32>,
    silence_timeout: Option<Span>,
    prices: Option<Prices>,

    mcp_servers: BTreeMap<String, Server>,

    pub(super) remote: bool,

    pub(super) based_on: Option<String>,
    model: Option<Models>,
    pub(super) permissions: Option<Permissions>,
    description: Option<String>,
    instructions: Option<String>,
    pub(super) deny_tools: Option<Names>,
    pub(super) may_spawn: Option<Names>,
    check: Option<Script>,
    pub(super) remote_check: bool,
    pub(super) reply_schema: Option<Schema>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct Prices {
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Server {
    command: Option<CommandLine>,
    env: Environment,
    url: Option<String>,
    headers: Headers,
}

/// What runs an agent.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Process,
    Model,
    Remote,
    Based,
}

impl Agent {
    pub fn with_command(command: CommandLine) -> Self {
        Self { command: Some(command), ..Self::default() }
    }

    /// Makes relative paths of programs start at the config file.
    pub fn resolve(&mut self, config_dir: &Path) {
        let servers = self.mcp_servers.values_mut().flat_map(|server| &mut server.command);
        for command in self.command.iter_mut().chain(servers) {
            command.resolve(config_dir);
        }
    }

    pub fn register(&self, name: &str, builder: Builder, tools: &McpServer) -> Builder {
        let builder = match (&self.command, self.kind()) {
            (Some(command), _) => builder.agent(name, self.process(command, tools)),
            (None, Some(Kind::Model)) => builder.agent(name, self.model_agent()),
            (None, Some(Kind::Remote)) => builder.remote_agent(name),
            (None, _) => builder,
        };
        let builder = if self.remote_check { builder.remote_check(name) } else { builder };
        builder.role(name, self.role())
    }

    /// Whether its table says how to run it.
    pub fn has_provider(&self) -> bool {
        matches!(self.kind(), Some(Kind::Process | Kind::Model))
    }

    pub fn offer(&self, name: &str, worker: Worker, tools: &McpServer) -> Worker {
        match &self.command {
            Some(command) => worker.agent(name, self.process(command, tools)),
            None => worker.agent(name, self.model_agent()),
        }
    }

    /// The key within the table, or none for the table itself, and what is wrong with it.
    pub fn flaw(&self) -> Option<(Option<String>, String)> {
        let Some(kind) = self.kind() else {
            let cause = "the key `command` is missing; for a model behind an API give `api` \
                         instead, for an agent on workers `remote = true`, and for another agent in \
                         a new role `based_on`";
            return Some((None, cause.into()));
        };
        if let Some((key, cause)) = self.stray_key(kind) {
            return Some((Some(key.into()), cause));
        }
        for (name, server) in &self.mcp_servers {
            if let Some(cause) = server.flaw(name) {
                return Some((Some(format!("mcp_servers.{name}")), cause));
            }
        }
        if kind != Kind::Model {
            return None;
        }
        if self.first_model().is_none() {
            return Some((None, "the key `model` is missing".into()));
        }
        if self.key.is_some() && self.key_variable.is_some() {
            return Some((Some("key".into()), "give `key` or `key_variable`, not both".into()));
        }
        self.model_agent().validate().err().map(|error| (None, super::cause(error)))
    }

    /// Whether it reports a cost of zero, whatever it uses.
    pub fn lacks_prices(&self) -> bool {
        self.kind() == Some(Kind::Model) && self.prices.is_none()
    }

    fn kind(&self) -> Option<Kind> {
        if self.command.is_some() {
            Some(Kind::Process)
        } else if self.remote {
            Some(Kind::Remote)
        } else if self.based_on.is_some() {
            Some(Kind::Based)
        } else {
            (self.api.is_some() || self.base_url.is_some()).then_some(Kind::Model)
        }
    }

    /// A key that would do nothing for this kind of agent.
    fn stray_key(&self, kind: Kind) -> Option<(&'static str, String)> {
        macro_rules! first_set {
            ($($key:ident),+) => { None$(.or(self.$key.is_some().then_some(stringify!($key))))+ };
        }
        let of_process = first_set!(env, mode);
        let of_model = first_set!(api, base_url, key, key_variable, prices, silence_timeout)
            .or(first_set!(context_tokens, max_output_tokens, max_steps));
        let of_either = (!self.mcp_servers.is_empty()).then_some("mcp_servers");
        let (key, reason) = match kind {
            Kind::Process => (
                of_model.or(first_set!(based_on)).or(self.remote.then_some("remote"))?,
                "has a `command`",
            ),
            Kind::Remote => (
                of_process.or(of_model).or(of_either).or(first_set!(based_on))?,
                "runs as the config of each worker says",
            ),
            Kind::Model => (of_process?, "is a model behind an API"),
            Kind::Based => (of_process.or(of_model).or(of_either)?, "runs as its base does"),
        };
        Some((key, format!("the key is not for this agent, which {reason}")))
    }

    pub fn role(&self) -> Role {
        let names = |names: &Names| names.0.clone();
        let mut role = Role::new();
        role.based_on = self.based_on.clone();
        role.description = self.description.clone();
        role.instructions = self.instructions.clone();
        role.deny_tools = self.deny_tools.as_ref().map(names);
        role.may_spawn = self.may_spawn.as_ref().map(names);
        role.check = self.check.as_ref().map(|script| script.0.words());
        role.reply_schema = self.reply_schema.as_ref().map(|schema| schema.0.clone());
        role.permissions = self.permissions;
        role.models = self.model.as_ref().map(|models| models.0.clone());
        role
    }

    fn first_model(&self) -> Option<&str> {
        self.model.as_ref()?.0.first().map(String::as_str)
    }

    fn endpoints(&self) -> impl Iterator<Item = McpEndpoint> {
        self.mcp_servers.iter().filter_map(|(name, server)| server.endpoint(name))
    }

    fn process(&self, command: &CommandLine, tools: &McpServer) -> AcpAgent {
        let mut agent = AcpAgent::new(&command.0, tools.clone());
        // If this program cannot find itself, only an agent that needs the bridge is refused.
        if let Ok(program) = std::env::current_exe() {
            agent = agent.bridge(program, ["mcp-bridge"]);
        }
        for (name, value) in self.env.iter().flat_map(|env| &env.0) {
            agent = agent.env(name, value);
        }
        if let Some(mode) = &self.mode {
            agent = agent.mode(mode);
        }
        self.endpoints().fold(agent, AcpAgent::mcp_server)
    }

    fn model_agent(&self) -> ModelAgent {
        let mut agent = ModelAgent::new(self.first_model().unwrap_or_default());
        macro_rules! set {
            ($($setting:ident),+) => {$(
                if let Some(value) = self.$setting.clone() {
                    agent = agent.$setting(value);
                }
            )+};
        }
        set!(api, base_url, key, key_variable, context_tokens, max_output_tokens, max_steps);
        if let Some(timeout) = self.silence_timeout {
            agent = agent.silence_timeout(timeout.into());
        }
        if let Some(Prices { input, output, cache_read, cache_write }) = self.prices {
            let (read, write) = (cache_read.unwrap_or(input), cache_write.unwrap_or(input));
            agent = agent.prices(input, output).cache_prices(read, write);
        }
        self.endpoints().fold(agent, ModelAgent::mcp_server)
    }
}

impl Server {
    fn flaw(&self, name: &str) -> Option<String> {
        match self.endpoint(name) {
            Some(endpoint) => endpoint.validate().err().map(super::cause),
            None => Some("give either `command` or `url`".into()),
        }
    }

    fn endpoint(&self, name: &str) -> Option<McpEndpoint> {
        let mut endpoint = match (&self.command, &self.url) {
            (Some(command), None) => McpEndpoint::command(name, command.words()),
            (None, Some(url)) => McpEndpoint::url(name, url),
            _ => return None,
        };
        for (name, value) in &self.env.0 {
            endpoint = endpoint.env(name, value);
        }
        for (name, value) in &self.headers.0 {
            endpoint = endpoint.header(name, value);
        }
        Some(endpoint)
    }
}
