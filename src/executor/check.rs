//! Checking work that is said to be done: first the role's command, where the thread's directory
//! is, and then the host's function, which may be on a worker.

use std::{future::ready, pin::pin, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio_util::sync::CancellationToken;

use super::{
    Coordinator, Executor,
    remote::Remote,
    reserve::{Need, Reservation},
};
use crate::{
    domain::{AgentSpec, Error, Result, clip},
    machine::message::attempt::{CheckEnd, CheckSpec},
    protocol::turns::{CallCheck, RunCheck, millis},
    provider::{CheckFunction, Submission, without_own_secrets},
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
            if let Some(end) =
                self.check(&agent, work, &reserved, |cause| need.say_it_waits(cause)).await
            {
                return Ok(end);
            }
        }
    }

    /// None if the worker that has the thread has gone. Dropping this kills the command.
    ///
    /// `say_it_waits` is told why the function has to wait for a worker, and then that it no longer has to.
    pub(super) async fn check(
        &self,
        agent: &AgentSpec,
        work: Submission,
        reserved: &Reservation,
        say_it_waits: impl Fn(Option<String>),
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
        let (CheckEnd::Passed, Some(name)) = (&end, &agent.check_function) else {
            return Some(end);
        };
        let function = self.code.lock().checks.get(name).cloned();
        if let Some(function) = function {
            return self.in_time(check_by_function(&function, work).map(Ok)).await.ok();
        }
        let call = CallCheck { check: name.clone(), work };
        loop {
            let checker = self.find_checker(name, reserved, &say_it_waits).await;
            let calling = pin!(self.in_time(checker.link.request(&call)));
            match reserved.unless_worker_goes(calling).await? {
                Ok(end) => return Some(end),
                Err(_) if checker.link.has_ended() => {}
                Err(error) => return Some(CheckEnd::Broken(error.to_string())),
            }
        }
    }

    /// The thread's own worker goes first, since that has its files.
    async fn find_checker(
        &self,
        name: &str,
        reserved: &Reservation,
        say_it_waits: impl Fn(Option<String>),
    ) -> Arc<Remote> {
        let find = || {
            let own = reserved.worker().filter(|worker| worker.has_check(name)).cloned();
            own.or_else(|| self.workers.least_busy(|worker| worker.has_check(name)))
        };
        if let Some(checker) = find() {
            return checker;
        }
        say_it_waits(Some(format!("no worker that has the check of {name} is connected")));
        let _counted = self.awaiting_worker.token();
        reserved.lend();
        loop {
            let change = self.workers.next_change();
            if let Some(checker) = find() {
                reserved.retake();
                say_it_waits(None);
                return checker;
            }
            change.await;
        }
    }

    /// Bounds a function's time, and the length of what it says.
    async fn in_time(&self, checking: impl Future<Output = Result<CheckEnd>>) -> Result<CheckEnd> {
        let timeout = self.policy.check_timeout;
        Ok(match self.clock.timeout(timeout, checking).await.transpose()? {
            Some(CheckEnd::Passed) => CheckEnd::Passed,
            Some(CheckEnd::Refused(refusal)) => CheckEnd::Refused(clip(refusal, REFUSAL_BYTES)),
            Some(CheckEnd::Broken(cause)) => CheckEnd::Broken(clip(cause, REFUSAL_BYTES)),
            None => CheckEnd::Refused(too_slow(timeout)),
        })
    }
}

pub(crate) async fn check_by_function(function: &CheckFunction, work: Submission) -> CheckEnd {
    match catch_panic(async { function(work).await }).await {
        Ok(Ok(())) => CheckEnd::Passed,
        Ok(Err(refusal)) => CheckEnd::Refused(refusal),
        Err(panic) => CheckEnd::Broken(format!("it panicked: {panic}")),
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
