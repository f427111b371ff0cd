//! The config file, and what stands in for it when there is none.

mod known;
mod parse;
mod values;

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use teamwake::{
    Budget, Builder, Limit, Permissions, Recovery, Runtime,
    provider::{Provider, acp::AcpAgent},
    server::McpServer,
};
use toml::Spanned;
use values::{CommandLine, Environment, Models, Span};

const DEFAULT_FILE: &str = "teamwake.toml";

#[derive(Debug, clap::Args)]
pub struct ConfigArg {
    /// The config file [default: teamwake.toml, or else the agents that are on PATH]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ConfigArg {
    /// The flag as the user would have to repeat it.
    pub fn flag(&self) -> String {
        crate::data::flag("--config", self.config.as_deref())
    }
}

/// It has no `Debug`, because it holds secrets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    default_agent: Option<Spanned<String>>,
    batch_window: Option<Span>,
    shutdown_deadline: Option<Span>,
    idle_timeout: Option<Span>,
    start_timeout: Option<Span>,
    store_timeout: Option<Span>,
    stall_after: Option<Span>,
    turn_timeout: Option<Span>,
    approval_expiry: Option<Span>,
    retention: Option<Span>,
    default_model: Option<String>,
    budget: Budget,
    max_attempts: Option<std::num::NonZeroU32>,
    recovery: Option<Recovery>,
    limits: BTreeMap<Limit, usize>,
    agents: BTreeMap<String, Agent>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Agent {
    command: CommandLine,
    #[serde(default)]
    env: Environment,
    #[serde(default)]
    model: Models,
    mode: Option<String>,
    permissions: Option<Permissions>,
}

impl Config {
    pub fn load(arg: &ConfigArg) -> Result<Self> {
        let path = arg.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE));
        let mut config = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && arg.config.is_none() => {
                Self::default()
            }
            bytes => {
                let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
                parse::parse(&bytes).map_err(|problem| anyhow!("{}, {problem}", path.display()))?
            }
        };
        let dir = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        config.agents.values_mut().for_each(|agent| agent.command.resolve(&dir));
        if config.agents.is_empty() {
            config.use_installed_agents()?;
        }
        Ok(config)
    }

    fn use_installed_agents(&mut self) -> Result<()> {
        for (name, command) in known::installed()? {
            self.default_agent.get_or_insert_with(|| Spanned::new(0..0, name.into()));
            self.agents.insert(name.into(), Agent { command, ..Agent::default() });
        }
        Ok(())
    }

    pub fn default_agent(&self) -> Option<&str> {
        let only = self.agents.keys().next().filter(|_| self.agents.len() == 1);
        self.default_agent.as_ref().map(Spanned::get_ref).or(only).map(String::as_str)
    }

    /// The agent of this name, or else the default one.
    pub fn choose<'a>(&'a self, name: Option<&'a str>) -> Result<&'a str> {
        let names = self.agents.keys().cloned().collect::<Vec<_>>().join(", ");
        match name.or(self.default_agent()) {
            Some(name) if self.agents.contains_key(name) => Ok(name),
            Some(name) => {
                bail!("there is no agent {name:?}; the agents are: {names}{}", known::hint(name))
            }
            None => {
                bail!("pick an agent with --agent, or set `default_agent`; the agents are: {names}")
            }
        }
    }

    pub fn set_permissions(&mut self, permissions: Permissions) {
        self.agents.values_mut().for_each(|agent| agent.permissions = Some(permissions));
    }

    /// A builder with every setting, and every agent passed through `wrap`.
    pub fn builder<P: Provider>(&self, tools: &McpServer, wrap: impl Fn(AcpAgent) -> P) -> Builder {
        let builder = self
            .limits
            .iter()
            .fold(Runtime::builder(), |builder, (limit, max)| builder.limit(*limit, *max));
        let mut builder =
            self.default_model.iter().fold(builder.budget(self.budget), Builder::default_model);
        macro_rules! set {
            ($($setting:ident),+) => {$(
                if let Some(value) = self.$setting {
                    builder = builder.$setting(value.into());
                }
            )+};
        }
        set!(batch_window, shutdown_deadline, idle_timeout, start_timeout, max_attempts, recovery);
        set!(store_timeout, stall_after, turn_timeout, approval_expiry, retention);
        self.agents.iter().fold(builder, |builder, (name, agent)| {
            let builder =
                builder.agent(name, wrap(agent.provider(tools))).models(name, &agent.model.0);
            agent
                .permissions
                .into_iter()
                .fold(builder, |builder, permissions| builder.permissions(name, permissions))
        })
    }
}

impl Agent {
    fn provider(&self, tools: &McpServer) -> AcpAgent {
        let agent = AcpAgent::new(&self.command.0, tools.clone());
        let agent = self.env.0.iter().fold(agent, |agent, (name, value)| agent.env(name, value));
        self.mode.iter().fold(agent, AcpAgent::mode)
    }
}
