//! Whether a thread's work is to run again, and when.

use std::time::Duration;

use crate::{
    domain::{ProviderErrorKind, TaskId},
    machine::{
        Cx, backoff,
        record::{Retry, WorkRecord},
        tracked::Tracked,
    },
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Retries(Tracked<State>);

/// The last two fields are explained where they are stored, in [`WorkRecord`].
#[derive(Debug)]
struct State {
    scheduled: Option<Retry>,
    cut_short: bool,
    ended_task: Option<TaskId>,
}

impl Retries {
    pub fn load(scheduled: Option<Retry>, work: &WorkRecord) -> Self {
        Self(Tracked::new(State {
            scheduled,
            cut_short: work.cut_short,
            ended_task: work.ended_task,
        }))
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    /// The retry after the last failure. It is kept while that retry runs.
    pub fn scheduled(&self) -> Option<Retry> {
        self.0.scheduled
    }

    /// The number of the present attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.failures() + 1
    }

    fn failures(&self) -> u32 {
        self.0.scheduled.map_or(0, |retry| retry.failures)
    }

    /// Counts a failure and sets the time of the retry. Returns false if there is to be none.
    pub fn schedule(&mut self, kind: ProviderErrorKind, agent: &str, cx: &mut Cx<'_>) -> bool {
        let retry = match kind {
            ProviderErrorKind::Retryable if self.attempt() < cx.policy.max_attempts => {
                let failures = self.failures() + 1;
                Retry {
                    failures,
                    at: cx.now + backoff(FIRST_PAUSE, LONGEST_PAUSE, failures, cx.rng),
                }
            }
            // It spends no attempt, and it is the agent's backoff that delays the retry.
            ProviderErrorKind::RateLimited { retry_after } => {
                cx.rate_limited(agent, retry_after);
                Retry { failures: self.failures(), at: cx.now }
            }
            // Nor does this, since the retry has a new session.
            ProviderErrorKind::ContextFull => Retry { failures: self.failures(), at: cx.now },
            ProviderErrorKind::Retryable | ProviderErrorKind::Fatal => return false,
        };
        self.0.edit().scheduled = Some(retry);
        true
    }

    /// The work has got further, so the failures before that no longer count.
    pub fn on_progress(&mut self) {
        if self.failures() > 0
            && let Some(retry) = &mut self.0.edit().scheduled
        {
            retry.failures = 0;
        }
    }

    /// The next work starts at its first attempt.
    pub fn forget_failures(&mut self) {
        self.0.edit().scheduled = None;
    }

    pub fn was_cut_short(&self) -> bool {
        self.0.cut_short
    }

    pub fn set_cut_short(&mut self, cut_short: bool) {
        self.0.edit().cut_short = cut_short;
    }

    pub fn ended_task(&self) -> Option<TaskId> {
        self.0.ended_task
    }

    pub fn set_ended_task(&mut self, task: Option<TaskId>) {
        self.0.edit().ended_task = task;
    }

    pub fn clear(&mut self) {
        *self.0.edit() = State { scheduled: None, cut_short: false, ended_task: None };
    }

    pub fn shift(&mut self, millis: i64) {
        if let Some(retry) = &mut self.0.edit().scheduled {
            retry.at = retry.at.shifted(millis);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_rig::Rig;

    #[test]
    fn only_a_retryable_failure_spends_an_attempt_and_the_last_one_is_not_retried() {
        use ProviderErrorKind::{Fatal, RateLimited, Retryable};
        let (mut rig, mut retries) = (Rig::new(), Retries::load(None, &WorkRecord::default()));
        rig.policy.max_attempts = 2;
        for (kind, is_retried, attempt) in [
            (Fatal, false, 1),
            (RateLimited { retry_after: None }, true, 1),
            (Retryable, true, 2),
            (Retryable, false, 2),
        ] {
            let scheduled = rig.run(|cx| retries.schedule(kind, "agent", cx));
            assert_eq!((scheduled, retries.attempt()), (is_retried, attempt), "{kind:?}");
        }
    }
}
