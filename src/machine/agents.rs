//! What the threads of one agent share: its backoff after a rate limit, and its pool of models.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;

use super::{
    Cx, backoff,
    record::{AgentRecord, Write},
};
use crate::domain::{AgentInfo, EventKind, Timestamp};

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

/// No actor owns these records: every thread must be able to read them as it decides.
#[derive(Debug, Default)]
pub(crate) struct Agents(Mutex<BTreeMap<String, AgentRecord>>);

impl Agents {
    pub fn load(records: Vec<AgentRecord>) -> Self {
        Self(Mutex::new(records.into_iter().map(|record| (record.name.clone(), record)).collect()))
    }

    /// The time before which no turn of the agent starts.
    pub fn backoff_until(&self, agent: &str) -> Option<Timestamp> {
        self.0.lock().get(agent)?.backoff_until
    }

    pub fn info(&self, name: &str, now: Timestamp) -> AgentInfo {
        let rate_limited_until = self.backoff_until(name).filter(|until| *until > now);
        AgentInfo { name: name.to_owned(), rate_limited_until }
    }

    /// The agents that have a record, whether or not they are still registered.
    pub fn names(&self) -> Vec<String> {
        self.0.lock().keys().cloned().collect()
    }
}

impl Cx<'_> {
    fn change_agent<T>(
        &mut self,
        agent: &str,
        change: impl FnOnce(&mut AgentRecord, &mut Self) -> T,
    ) -> T {
        let mut records = self.agents.0.lock();
        let record = records
            .entry(agent.into())
            .or_insert_with(|| AgentRecord { name: agent.into(), ..AgentRecord::default() });
        let result = change(record, self);
        self.write(Write::Agent(record.clone()));
        result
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
        let pool = self.policy.models.get(agent).filter(|pool| pool.len() > 1)?;
        self.change_agent(agent, |record, _| {
            let index = record.rotation % pool.len();
            record.rotation = index + 1;
            pool.get(index).cloned()
        })
    }
}
