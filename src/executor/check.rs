//! Checking work that is said to be done: first the role's command, where the thread's directory
//! is, and then the host's function.

use std::{future::ready, sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    Coordinator, Executor,
    reserve::{Need, Reservation},
};
use crate::{
    domain::{AgentSpec, Error, Result, clip},
    machine::message::attempt::{CheckEnd, CheckSpec},
    protocol::turns::{RunCheck, millis},
    provider::{Submission, without_own_secrets},
    support::{Clock, Tasks, catch_panic},
    workspace::CheckCommand,
};

/// The most bytes of a function's refusal.
const REFUSAL_BYTES: usize = 16 << 10;

impl Executor {
    /// Checks the work on a thread's requests. That can be as heavy as a turn, so it takes a slot.
    pub(super) async fn check_requests(
        &self,
        ticket: u64,
        work: CheckSpec,
        coordinator: &dyn Coordinator,
    ) -> Result<CheckEnd> {
        let CheckSpec { share, profile, agent, reply, value } = work;
        let (text, value) = (reply.to_string(), value.map(Arc::unwrap_or_clone));
        // No command runs for a reply that a crash could still take back.
        coordinator.sync().await?;
        let need = Need {
            coordinator,
            ticket,
            profile: &profile,
            agent: Some(&agent),
            share: &share,
            berth: None,
        };
        loop {
            let reserved = self.reserve(&need, ready(Ok::<_, Error>(()))).await?;
            if reserved.worker().is_some() {
                need.say_it_waits(None);
            }
            let thread = self.directories(coordinator).describe(&profile).await?;
            let work = Submission { thread, task: None, text: text.clone(), value: value.clone() };
            if let Some(end) = self.check(&agent, work, &reserved).await {
                return Ok(end);
            }
        }
    }

    /// None if the worker that was to run the command has gone. Dropping this kills the command.
    pub(super) async fn check(
        &self,
        agent: &AgentSpec,
        work: Submission,
        reserved: &Reservation,
    ) -> Option<CheckEnd> {
        let (words, timeout) = (agent.role.check_command(), self.policy.check_timeout);
        let end = match reserved.worker().filter(|worker| worker.worktrees.is_some()) {
            Some(worker) if !words.is_empty() => {
                let check = RunCheck {
                    command: words.into(),
                    work: work.clone(),
                    timeout_ms: millis(timeout),
                };
                let ended = reserved.unless_worker_goes(worker.link.request(&check)).await?;
                ended.unwrap_or_else(|error| CheckEnd::Broken(error.to_string()))
            }
            _ => check_by_command(words, &work, timeout, &self.clock, &self.tasks).await,
        };
        Some(if end == CheckEnd::Passed { self.check_by_function(agent, work).await } else { end })
    }

    async fn check_by_function(&self, agent: &AgentSpec, work: Submission) -> CheckEnd {
        let name = agent.check_function.as_ref();
        let function = name.and_then(|name| self.code.lock().checks.get(name).cloned());
        let Some(function) = function else { return CheckEnd::Passed };
        let checking = catch_panic(async { function(work).await });
        match self.clock.timeout(self.policy.check_timeout, checking).await {
            Some(Ok(Ok(()))) => CheckEnd::Passed,
            Some(Ok(Err(refusal))) => CheckEnd::Refused(clip(refusal, REFUSAL_BYTES)),
            Some(Err(panic)) => CheckEnd::Broken(format!("it panicked: {panic}")),
            None => CheckEnd::Refused(too_slow(self.policy.check_timeout)),
        }
    }
}

/// Runs the command on this machine. Dropping this kills it.
pub(crate) async fn check_by_command(
    words: &[String],
    work: &Submission,
    timeout: Duration,
    clock: &Clock,
    tasks: &Tasks,
) -> CheckEnd {
    let [program, ..] = words else { return CheckEnd::Passed };
    let unwanted = CancellationToken::new();
    let kill = unwanted.clone().drop_guard();
    let (words, work) = (words.to_vec(), work.clone());
    let mut running = tasks.spawn_blocking(move || {
        let Submission { thread, task, text, .. } = &work;
        let task = task.as_ref().map(|task| task.id.to_string()).unwrap_or_default();
        let env = [("TEAMWAKE_THREAD", thread.id.to_string()), ("TEAMWAKE_TASK", task)];
        let command = CheckCommand { words: &words, cwd: thread.cwd.as_deref(), env: &env, text };
        command.run(&|| !unwanted.is_cancelled())
    });
    let (ended, preface) = match clock.timeout(timeout, &mut running).await {
        Some(ended) => (ended, String::new()),
        None => {
            drop(kill);
            (running.await, format!("{} ", too_slow(timeout)))
        }
    };
    match ended.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(None) => CheckEnd::Passed,
        Ok(Some(output)) => CheckEnd::Refused(preface + &without_own_secrets(&output)),
        Err(error) => CheckEnd::Broken(format!("`{program}`: {error}")),
    }
}

fn too_slow(timeout: Duration) -> String {
    format!("The check was stopped after {timeout:?}.")
}
