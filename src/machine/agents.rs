//! What the threads of one agent share: its role, its backoff after a rate limit, and its pool of
//! models.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::{
    Cx, Registry, backoff,
    record::{AgentRecord, Write},
};
use crate::domain::{AgentInfo, AgentSpec, EventKind, Result, Role, Timestamp};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

/// No actor owns these records: every thread must be able to read them as it decides.
#[derive(Debug, Default)]
pub(crate) struct Agents {
    records: Mutex<BTreeMap<String, AgentRecord>>,
    registry: RwLock<Registry>,
}

impl Agents {
    pub fn load(mut registry: Registry, records: Vec<AgentRecord>) -> Self {
        for record in &records {
            if let Some(role) = &record.role {
                registry.change(record.name.clone(), (**role).clone());
            }
        }
        let records = records.into_iter().map(|record| (record.name.clone(), record));
        Self { records: Mutex::new(records.collect()), registry: RwLock::new(registry) }
    }

    pub fn registry(&self) -> RwLockReadGuard<'_, Registry> {
        self.registry.read()
    }

    /// Notes a provider or a check function that the host has added.
    pub fn register(&self, add: impl FnOnce(&mut Registry)) {
        add(&mut self.registry.write());
    }

    /// An agent that is not registered has the defaults, so that its threads can still be dealt with.
    pub fn spec(&self, agent: &str) -> Arc<AgentSpec> {
        self.registry().get(agent).unwrap_or_default()
    }

    pub fn record(&self, agent: &str) -> Option<AgentRecord> {
        self.records.lock().get(agent).cloned()
    }

    /// The time before which no turn of the agent starts.
    pub fn backoff_until(&self, agent: &str) -> Option<Timestamp> {
        self.records.lock().get(agent)?.backoff_until
    }

    pub fn info(&self, name: &str, now: Timestamp) -> AgentInfo {
        let rate_limited_until = self.backoff_until(name).filter(|until| *until > now);
        AgentInfo { name: name.to_owned(), rate_limited_until, role: self.spec(name).role.clone() }
    }

    /// The registered agents, and any others that have had a backoff or a pool.
    pub fn names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::from_iter(self.registry().names());
        let records = self.records.lock();
        let without_role = records.values().filter(|record| record.role.is_none());
        names.extend(without_role.map(|record| record.name.clone()));
        names
    }
}

impl Cx<'_> {
    fn change_agent<T>(
        &mut self,
        agent: &str,
        change: impl FnOnce(&mut AgentRecord, &mut Self) -> T,
    ) -> T {
        let mut records = self.agents.records.lock();
        let record = records
            .entry(agent.into())
            .or_insert_with(|| AgentRecord { name: agent.into(), ..AgentRecord::default() });
        let result = change(record, self);
        self.write(Write::Agent(record.clone()));
        result
    }

    /// Replaces the host's last change to a role.
    pub fn set_role(&mut self, agent: &str, role: Role) -> Result<()> {
        // Locked until the record is changed too, so that two changes cannot cross.
        let mut registry = self.agents.registry.write();
        let mut changed = registry.clone();
        changed.change(agent.to_owned(), role.clone());
        // An empty role only takes a change back, which may remove an agent that the change added.
        if role != Role::new() || registry.get(agent).is_err() {
            changed.validate_role(agent, &role)?;
        }
        *registry = changed;
        self.change_agent(agent, |record, _| record.role = Some(Box::new(role)));
        self.emit(EventKind::RoleChanged { agent: agent.into() });
        Ok(())
    }

    /// Differs after a restart and after any change to the agents, when a briefing is out of date.
    pub fn briefing_edition(&self) -> u64 {
        self.boot.wrapping_add(self.agents.registry().edition())
    }

    /// The model of a thread that has none of its own.
    pub fn model_of(&self, agent: &str) -> Option<String> {
        self.agents.spec(agent).models().first().or(self.policy.default_model.as_ref()).cloned()
    }

    /// Turns that hit the limit together start one backoff, not one each.
    pub fn rate_limited(&mut self, agent: &str, retry_after: Option<Duration>) {
        self.change_agent(agent, |record, cx| {
            let under_way = record.backoff_until.filter(|until| *until > cx.now);
            let until = under_way.unwrap_or_else(|| {
                record.limited = record.limited.saturating_add(1);
                cx.now + backoff(FIRST_PAUSE, LONGEST_PAUSE, record.limited, cx.rng)
            });
            let until = until.max(cx.now + retry_after.unwrap_or_default());
            if record.backoff_until.replace(until) != Some(until) {
                cx.emit(EventKind::RateLimited { agent: agent.into(), until });
            }
        });
    }

    /// A success after the backoff shows that the limit has lifted.
    pub fn agent_succeeded(&mut self, agent: &str) {
        if self.agents.backoff_until(agent).is_some_and(|until| until <= self.now) {
            self.end_backoff(agent);
        }
    }

    /// Lifts a backoff because the host says so.
    pub fn resume_agent(&mut self, agent: &str) {
        if self.agents.backoff_until(agent).is_some() {
            self.end_backoff(agent);
            self.emit(EventKind::AgentResumed { agent: agent.into() });
        }
    }

    /// A rate limit ends by the world's time, so a sleep counts towards it. But a clock that is set
    /// back must not make it longer.
    pub fn on_clock_jump(&mut self, millis: i64) {
        if millis >= 0 {
            return;
        }
        for agent in self.agents.names() {
            if let Some(until) = self.agents.backoff_until(&agent) {
                let until = Some(until.shifted(millis));
                self.change_agent(&agent, |record, _| record.backoff_until = until);
            }
        }
    }

    fn end_backoff(&mut self, agent: &str) {
        self.change_agent(agent, |record, _| {
            record.limited = 0;
            record.backoff_until = None;
        });
    }

    /// The model for a new thread, if the agent has a pool to rotate through.
    pub fn next_in_pool(&mut self, agent: &str) -> Option<String> {
        let spec = self.agents.spec(agent);
        let pool = Some(spec.models()).filter(|pool| pool.len() > 1)?;
        self.change_agent(agent, |record, _| {
            let index = record.rotation % pool.len();
            record.rotation = index + 1;
            pool.get(index).cloned()
        })
    }
}
