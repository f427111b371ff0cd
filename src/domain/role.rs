//! Roles: what an agent is for, and what it may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Error, Permissions, Result, check_name, check_schema, excerpt, schema_of,
    tools::{Definition, TeamCreate, TeamSpawn, ThreadSpawn, Tool, definitions},
};

/// The most bytes in a role, as JSON.
const ROLE_BYTES: usize = 256 << 10;

/// What an agent is for, and what it may do. Each field that is not set has its default.
///
/// ```
/// let reviewer = teamwake::Role::new()
///     .description("Finds faults")
///     .instructions("Be strict.")
///     .deny_tools(["team_broadcast"])
///     .no_spawning();
/// assert!(!reviewer.tools().iter().any(|tool| tool.name == "thread_spawn"));
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Role {
    /// For an agent with no provider of its own: the agent whose provider it runs on, and whose
    /// role and check function are its defaults.
    pub based_on: Option<String>,
    /// What it is good for. Those who can spawn it are told.
    pub description: Option<String>,
    /// What it is told in its briefing.
    pub instructions: Option<String>,
    /// Those of teamwake's tools that it is neither shown nor allowed.
    pub deny_tools: Option<Vec<String>>,
    /// The agents that it may spawn. The default is all. The host can spawn any for it.
    pub may_spawn: Option<Vec<String>>,
    /// A program and its arguments, which no shell reads. It runs in the thread's directory, and
    /// must succeed before a request or a task counts as done. An empty list is no check.
    pub check: Option<Vec<String>>,
    /// The JSON Schema for the replies to those of its requests that bring none.
    pub reply_schema: Option<Value>,
    /// The answer when it asks before it acts. The default is `ask`.
    pub permissions: Option<Permissions>,
    /// Its model or, if there are several, the pool that its new threads take turns from.
    pub models: Option<Vec<String>>,
}

fn list(words: impl IntoIterator<Item = impl Into<String>>) -> Option<Vec<String>> {
    Some(words.into_iter().map(Into::into).collect())
}

impl Role {
    /// A role that sets nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets [`based_on`](#structfield.based_on).
    pub fn based_on(self, agent: impl Into<String>) -> Self {
        Self { based_on: Some(agent.into()), ..self }
    }

    /// Sets the [`description`](#structfield.description).
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Sets the [`instructions`](#structfield.instructions).
    pub fn instructions(self, text: impl Into<String>) -> Self {
        Self { instructions: Some(text.into()), ..self }
    }

    /// Sets [`deny_tools`](#structfield.deny_tools).
    pub fn deny_tools(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { deny_tools: list(tools), ..self }
    }

    /// Sets [`may_spawn`](#structfield.may_spawn).
    pub fn may_spawn(self, agents: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { may_spawn: list(agents), ..self }
    }

    /// Lets it spawn no agent, and so takes away the tools for that.
    pub fn no_spawning(self) -> Self {
        Self { may_spawn: Some(Vec::new()), ..self }
    }

    /// Sets the [`check`](#structfield.check).
    pub fn check(self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { check: list(command), ..self }
    }

    /// Sets the [`reply_schema`](#structfield.reply_schema).
    pub fn reply_schema(self, schema: Value) -> Self {
        Self { reply_schema: Some(schema), ..self }
    }

    /// Sets the [`reply_schema`](#structfield.reply_schema) to that of a type.
    pub fn reply_as<T: JsonSchema>(self) -> Self {
        self.reply_schema(schema_of::<T>())
    }

    /// Sets the [`permissions`](#structfield.permissions).
    pub fn permissions(self, permissions: Permissions) -> Self {
        Self { permissions: Some(permissions), ..self }
    }

    /// Sets the [`models`](#structfield.models).
    pub fn models(self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { models: list(models), ..self }
    }

    /// The tools that an agent in this role is shown.
    pub fn tools(&self) -> Vec<&'static Definition> {
        definitions().iter().filter(|tool| self.allows(tool.name)).collect()
    }

    pub(crate) fn allows(&self, tool: &str) -> bool {
        let is_for_spawning =
            [TeamCreate::NAME, TeamSpawn::NAME, ThreadSpawn::NAME].contains(&tool);
        if is_for_spawning && self.may_spawn.as_ref().is_some_and(Vec::is_empty) {
            return false;
        }
        !self.deny_tools.iter().flatten().any(|denied| denied == tool)
    }

    pub(crate) fn allows_spawning(&self, agent: &str) -> bool {
        self.may_spawn.as_ref().is_none_or(|agents| agents.iter().any(|name| name == agent))
    }

    /// Empty if it has none.
    pub(crate) fn check_command(&self) -> &[String] {
        self.check.as_deref().unwrap_or_default()
    }

    /// This role, with what it does not set taken from `defaults`.
    pub(crate) fn or(self, defaults: Self) -> Self {
        Self {
            based_on: self.based_on.or(defaults.based_on),
            description: self.description.or(defaults.description),
            instructions: self.instructions.or(defaults.instructions),
            deny_tools: self.deny_tools.or(defaults.deny_tools),
            may_spawn: self.may_spawn.or(defaults.may_spawn),
            check: self.check.or(defaults.check),
            reply_schema: self.reply_schema.or(defaults.reply_schema),
            permissions: self.permissions.or(defaults.permissions),
            models: self.models.or(defaults.models),
        }
    }

    /// Checks all that does not depend on the other agents.
    pub(crate) fn validate(&self, agent: &str) -> Result<()> {
        check_name(agent, true)?;
        if let Some(schema) = &self.reply_schema {
            check_schema(schema)?;
        }
        let is_tool = |name: &&String| definitions().iter().any(|tool| tool.name == *name);
        if let Some(name) = self.deny_tools.iter().flatten().find(|name| !is_tool(name)) {
            let known = definitions().iter().map(|tool| tool.name.to_owned()).collect();
            return Err(Error::UnknownTool { name: excerpt(name), known });
        }
        if serde_json::json!(self).to_string().len() > ROLE_BYTES {
            return Err(Error::InvalidArgument(format!(
                "the role of {agent:?} takes more than {ROLE_BYTES} bytes"
            )));
        }
        Ok(())
    }
}
