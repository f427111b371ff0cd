//! Which agents there are, and the role that each has once all its defaults are filled in.

use std::{collections::BTreeMap, sync::Arc};

use crate::domain::{AgentSpec, Error, Result, Role, excerpt};

#[derive(Debug, Clone, Default)]
pub(crate) struct Registry {
    /// The agents that have a provider.
    providers: BTreeMap<String, Registered>,
    check_functions: Vec<String>,
    /// The builder's roles.
    configured: BTreeMap<String, Role>,
    /// The host's later changes, which are stored.
    changed: BTreeMap<String, Role>,
    /// What follows from all of those.
    specs: BTreeMap<String, Arc<AgentSpec>>,
    /// Rises with each change.
    edition: u64,
}

#[derive(Debug, Clone, Copy)]
struct Registered {
    /// The edition that registered it.
    edition: u64,
    is_remote: bool,
}

impl Registry {
    /// Returns whether the name is new.
    pub fn add_provider(&mut self, agent: String) -> bool {
        self.add(agent, false)
    }

    /// The same for an agent whose provider is on workers.
    pub fn add_remote(&mut self, agent: String) -> bool {
        self.add(agent, true)
    }

    fn add(&mut self, agent: String, is_remote: bool) -> bool {
        let earlier = self.providers.insert(agent, Registered { edition: self.edition, is_remote });
        self.resolve();
        earlier.is_none()
    }

    pub fn add_check_function(&mut self, agent: String) {
        if !self.check_functions.contains(&agent) {
            self.check_functions.push(agent);
        }
        self.resolve();
    }

    /// Adds to what the builder has said of this agent.
    pub fn configure(&mut self, agent: String, role: Role) {
        let earlier = self.configured.remove(&agent).unwrap_or_default();
        self.configured.insert(agent, role.or(earlier));
        self.resolve();
    }

    /// Replaces the host's last change.
    pub fn change(&mut self, agent: String, role: Role) {
        self.changed.insert(agent, role);
        self.resolve();
    }

    pub fn edition(&self) -> u64 {
        self.edition
    }

    pub fn get(&self, agent: &str) -> Result<Arc<AgentSpec>> {
        let unknown = || Error::UnknownAgent { name: excerpt(agent), known: self.names() };
        self.specs.get(agent).cloned().ok_or_else(unknown)
    }

    pub fn names(&self) -> Vec<String> {
        self.specs.keys().cloned().collect()
    }

    /// The agents that one in this role may spawn, each with its description.
    pub fn spawnable_by(&self, role: &Role) -> Vec<(String, Option<String>)> {
        let allowed = self.specs.iter().filter(|(name, _)| role.allows_spawning(name));
        allowed.map(|(name, spec)| (name.clone(), spec.role.description.clone())).collect()
    }

    /// Checks all that the builder has said.
    pub fn validate(&self) -> Result<()> {
        for (agent, role) in &self.configured {
            self.validate_role(agent, role)?;
        }
        for agent in &self.check_functions {
            self.get(agent)?;
        }
        Ok(())
    }

    /// Checks a role that has been added.
    pub fn validate_role(&self, agent: &str, role: &Role) -> Result<()> {
        role.validate(agent)?;
        if let Some(base) = &role.based_on {
            self.get(base)?;
            if self.providers.contains_key(agent) || !self.providers.contains_key(base) {
                return Err(Error::InvalidArgument(format!(
                    "{agent:?} cannot be based on {base:?}: only an agent with no provider of its \
                     own can have a base, and that must have one"
                )));
            }
        }
        self.get(agent)?;
        for name in role.may_spawn.iter().flatten() {
            self.get(name)?;
        }
        Ok(())
    }

    fn resolve(&mut self) {
        self.edition += 1;
        let names = self.providers.keys().chain(self.configured.keys()).chain(self.changed.keys());
        let specs = names.filter_map(|name| Some((name.clone(), Arc::new(self.spec_of(name)?))));
        self.specs = specs.collect();
    }

    /// None if no provider would run it.
    fn spec_of(&self, agent: &str) -> Option<AgentSpec> {
        let own = self.own_role(agent);
        let (provider, role) = if self.providers.contains_key(agent) {
            (agent.to_owned(), Role { based_on: None, ..own })
        } else {
            let base = own.based_on.clone()?;
            let role = own.or(self.own_role(&base));
            (base, role)
        };
        let has_function = |name: &&str| self.check_functions.iter().any(|other| other == name);
        let check_function = [agent, &provider].into_iter().find(has_function).map(str::to_owned);
        let Registered { edition, is_remote } = *self.providers.get(&provider)?;
        Some(AgentSpec { role, provider, provider_number: edition, is_remote, check_function })
    }

    fn own_role(&self, agent: &str) -> Role {
        let of = |roles: &BTreeMap<String, Role>| roles.get(agent).cloned().unwrap_or_default();
        of(&self.changed).or(of(&self.configured))
    }
}
