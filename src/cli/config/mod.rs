//! The config file, and what stands in for it when there is none.

mod agent;
mod keys;
mod known;
mod parse;
mod rules;
mod schedule;
mod values;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use agent::Agent;
use anyhow::{Context, Result, anyhow, bail};
pub use schedule::Recurring;
use serde::Deserialize;
use teamwake::{
    Budget, Builder, Error, Limit, Permissions, Quota, Recovery, Runtime, WorktreeStart,
    server::{HttpApi, McpServer},
    worker::Worker,
};
use values::{Patterns, Script, Span};

use crate::{data, output};

const DEFAULT_FILE: &str = "teamwake.toml";
/// An embedded server learns of its one worker's end from stdin. So it can be patient with a program
/// that blocks its event loop, or stands in a debugger.
const EMBEDDED_LEASE: Duration = Duration::from_secs(10 * 60);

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
    /// The file that it was read from, as an absolute path.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    default_agent: Option<String>,
    batch_window: Option<Span>,
    shutdown_deadline: Option<Span>,
    idle_timeout: Option<Span>,
    start_timeout: Option<Span>,
    store_timeout: Option<Span>,
    lease: Option<Span>,
    stall_after: Option<Span>,
    turn_timeout: Option<Span>,
    approval_expiry: Option<Span>,
    question_expiry: Option<Span>,
    check_timeout: Option<Span>,
    max_refusals: Option<u32>,
    retention: Option<Span>,
    purge_after: Option<Span>,
    default_model: Option<String>,
    budget: Budget,
    max_attempts: Option<std::num::NonZeroU32>,
    recovery: Option<Recovery>,
    limits: BTreeMap<Limit, usize>,
    worktree: Worktree,
    agents: BTreeMap<String, Agent>,
    default_quota: Quota,
    tenants: BTreeMap<String, Quota>,
    pub schedules: BTreeMap<String, Recurring>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Worktree {
    start: Option<WorktreeStart>,
    copy: Patterns,
    setup: Script,
}

impl Config {
    pub fn load(arg: &ConfigArg) -> Result<Self> {
        Self::load_for(arg, Path::new(""))
    }

    /// Without `--config`, it looks for the file in `project`.
    pub fn load_for(arg: &ConfigArg, project: &Path) -> Result<Self> {
        let config = match &arg.config {
            Some(path) => Self::read(path, &[])?,
            None => Self::read_if_there(&project.join(DEFAULT_FILE))?,
        };
        if config.file.is_none()
            && let Some(above) = file_above(project)
        {
            let flag = data::flag("--config", Some(&above));
            output::note(format_args!(
                "There is no {DEFAULT_FILE} here. To use the one above, add{flag}"
            ));
        }
        config.complete()
    }

    /// For a server that a program embeds. It has the file after `--config` or else `settings`, and
    /// the program's own agents.
    pub fn embedded(
        arg: &ConfigArg,
        settings: &serde_json::Value,
        own_agents: &[String],
    ) -> Result<Self> {
        let mut config = match &arg.config {
            // A later command must not go by the file, which lacks the program's agents and checks.
            Some(path) => Self { file: None, ..Self::read(path, own_agents)? },
            None => parse::from_json(settings, own_agents)
                .map_err(|problem| anyhow!("in the config, {problem}"))?
                .resolve(&data::current_dir()?),
        };
        config.lease.get_or_insert(Span(EMBEDDED_LEASE));
        config.complete().context("the program has given no agents")
    }

    fn add_remote_agents(&mut self, names: &[String]) {
        for name in names {
            self.agents.entry(name.clone()).or_default().remote = true;
        }
    }

    fn complete(mut self) -> Result<Self> {
        if self.agents.is_empty() {
            self.use_installed_agents()?;
        }
        if self.bounds_cost() {
            self.warn_of_missing_prices();
        }
        Ok(self)
    }

    pub fn bounds_cost(&self) -> bool {
        let quotas = self.tenants.values().chain([&self.default_quota]);
        quotas.map(|quota| quota.budget).chain([self.budget]).any(|budget| budget.cost.is_some())
    }

    /// For a user who has set a bound on cost.
    pub fn warn_of_missing_prices(&self) {
        for (name, _) in self.agents.iter().filter(|(_, agent)| agent.lacks_prices()) {
            output::note(format_args!(
                "The agent {name} has no `prices`, so no budget of cost holds it back."
            ));
        }
    }

    /// Only what the file says, or the defaults if there is none.
    pub fn read_if_there(path: &Path) -> Result<Self> {
        if matches!(path.try_exists(), Ok(false)) {
            Ok(Self::default())
        } else {
            Self::read(path, &[])
        }
    }

    fn read(path: &Path, remote: &[String]) -> Result<Self> {
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let config = parse::parse_with(&bytes, remote)
            .map_err(|problem| anyhow!("{}, {problem}", path.display()))?;
        let file = std::path::absolute(path)?;
        let dir = file.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { file: Some(file), ..config.resolve(&dir) })
    }

    /// Makes relative paths start at `dir`.
    fn resolve(mut self, dir: &Path) -> Self {
        for agent in self.agents.values_mut() {
            agent.resolve(dir);
        }
        for cwd in self.schedules.values_mut().flat_map(|job| &mut job.cwd) {
            *cwd = values::from_config_dir(cwd, dir);
        }
        self
    }

    fn use_installed_agents(&mut self) -> Result<()> {
        for (name, command) in known::installed()? {
            self.default_agent.get_or_insert_with(|| name.into());
            self.agents.insert(name.into(), Agent::with_command(command));
        }
        Ok(())
    }

    pub fn agent_names(&self) -> Vec<&str> {
        self.agents.keys().map(String::as_str).collect()
    }

    pub fn default_agent(&self) -> Option<&str> {
        match &self.default_agent {
            Some(name) => Some(name),
            None if self.agents.len() == 1 => self.agents.keys().next().map(String::as_str),
            None => None,
        }
    }

    /// The agent of this name, or else the default one.
    pub fn choose<'a>(&'a self, name: Option<&'a str>) -> Result<&'a str> {
        let names = self.agent_names().join(", ");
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
        for agent in self.agents.values_mut() {
            agent.permissions = Some(permissions);
        }
    }

    pub fn configure(&self, api: HttpApi) -> HttpApi {
        match self.default_agent() {
            Some(agent) => api.default_agent(agent),
            None => api,
        }
    }

    /// For a host that no worker can reach.
    pub fn warn_of_remote_agents(&self, cause: &str) {
        for (name, agent) in &self.agents {
            let what = match (agent.remote, agent.remote_check) {
                (true, _) => "is remote",
                (false, true) => "has a remote check",
                (false, false) => continue,
            };
            output::note(format_args!(
                "The agent {name} {what}, and its threads will only wait: {cause}."
            ));
        }
    }

    /// A worker with every agent that this config can run, and their names. Roles and all other
    /// settings are the coordinator's.
    pub fn worker(&self, tools: &McpServer) -> (Worker, Vec<&str>) {
        let (mut worker, mut names) = (Worker::new(), Vec::new());
        for (name, agent) in self.agents.iter().filter(|(_, agent)| agent.has_provider()) {
            worker = agent.offer(name, worker, tools);
            names.push(name.as_str());
        }
        (worker, names)
    }

    /// A builder with every setting and every agent.
    pub fn builder(&self, tools: &McpServer) -> Builder {
        let mut builder = Runtime::builder().budget(self.budget).default_quota(self.default_quota);
        for (tenant, quota) in &self.tenants {
            builder = builder.quota(tenant, *quota);
        }
        for (limit, max) in &self.limits {
            builder = builder.limit(*limit, *max);
        }
        if let Some(model) = &self.default_model {
            builder = builder.default_model(model);
        }
        let Worktree { start, copy, setup } = &self.worktree;
        builder = builder.worktree_copy(&copy.0).worktree_setup(&setup.0.0);
        if let Some(start) = start {
            builder = builder.worktree_start(*start);
        }
        macro_rules! set {
            ($($setting:ident),+) => {$(
                if let Some(value) = self.$setting {
                    builder = builder.$setting(value.into());
                }
            )+};
        }
        set!(batch_window, shutdown_deadline, idle_timeout, start_timeout, max_attempts, recovery);
        set!(store_timeout, stall_after, turn_timeout, approval_expiry, retention);
        set!(question_expiry, check_timeout, max_refusals, purge_after, lease);
        for (name, agent) in &self.agents {
            builder = agent.register(name, builder, tools);
        }
        builder
    }
}

/// Why the library refuses a setting, without words that the key makes needless.
fn cause(error: Error) -> String {
    match error {
        Error::InvalidArgument(cause) => cause,
        other => other.to_string(),
    }
}

/// The nearest config file above a directory, within its git checkout.
fn file_above(project: &Path) -> Option<PathBuf> {
    let project = std::path::absolute(project.join(".")).ok()?;
    let top = project.ancestors().find(|dir| dir.join(".git").exists())?;
    let within = project.ancestors().take_while(|dir| dir.starts_with(top));
    within.map(|dir| dir.join(DEFAULT_FILE)).find(|file| file.is_file())
}
