//! Looking at the agents of a running runtime, adding to them, and changing them.

use std::sync::Arc;

use super::Runtime;
use crate::{
    domain::{AgentInfo, Error, Result, Role, check_name, excerpt},
    executor::HostCode,
    provider::{Provider, Submission, hook},
};

impl Runtime {
    /// Every agent with its role and its backoff, in the order of their names.
    pub fn agents(&self) -> Vec<AgentInfo> {
        self.system().agents().names().iter().map(|name| self.system().agent(name)).collect()
    }

    /// Lifts an agent's backoff after a rate limit, so that its threads try again now.
    pub async fn resume_agent(&self, name: &str) -> Result<()> {
        let known = self.system().agents().names();
        if !known.contains(name) {
            return Err(Error::UnknownAgent { name: excerpt(name), known: Vec::from_iter(known) });
        }
        let resume = self.system().change_shared(|cx| {
            cx.resume_agent(name);
            Ok(())
        });
        resume.await
    }

    /// Adds an agent, or replaces its provider from each thread's next turn on.
    ///
    /// Code cannot be stored. So after a restart register it again, with the builder or while
    /// [turns are held](super::Builder::hold_turns). Threads whose agent is missing park.
    pub fn set_agent(&self, name: &str, provider: impl Provider) -> Result<()> {
        check_name(name, true)?;
        let mut code = HostCode::default();
        code.providers.insert(name.into(), Arc::new(provider));
        self.system().executor.add_code(code);
        self.system().agents().register(|registry| {
            registry.add_provider(name.into());
        });
        Ok(())
    }

    /// Sets an agent's [check function](super::Builder::check). Like a provider, it is not stored.
    pub fn set_check<Checking: Future<Output = Result<(), String>> + Send + 'static>(
        &self,
        agent: &str,
        check: impl Fn(Submission) -> Checking + Send + Sync + 'static,
    ) -> Result<()> {
        self.system().agents().registry().get(agent)?;
        let checks = [(agent.to_owned(), hook(check))].into();
        self.system().executor.add_code(HostCode { checks, ..HostCode::default() });
        self.system().agents().register(|registry| registry.add_check_function(agent.into()));
        Ok(())
    }

    /// Changes an agent's role from each thread's next turn on, or adds an agent that is
    /// [based on](Role::based_on) another.
    ///
    /// The change is stored, and replaces the last one. What it does not set is as the
    /// [builder](super::Builder::role) has it, so an empty role takes the change back.
    pub async fn set_role(&self, agent: &str, role: Role) -> Result<()> {
        self.system().change_shared(|cx| cx.set_role(agent, role)).await
    }
}
