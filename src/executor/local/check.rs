//! Checking work that is said to be done: first the role's command, then the host's function.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::LocalExecutor;
use crate::{
    domain::{AgentSpec, Result, clip},
    executor::{Coordinator, ensure_worktree},
    machine::message::attempt::{CheckEnd, CheckSpec},
    provider::{Submission, without_own_secrets},
    support::catch_panic,
    workspace::CheckCommand,
};

/// The most bytes of a function's refusal.
const REFUSAL_BYTES: usize = 16 << 10;

impl LocalExecutor {
    /// Checks the work on a thread's requests. That can be as heavy as a turn, so it takes a slot.
    pub(super) async fn check_requests(
        &self,
        work: CheckSpec,
        coordinator: &dyn Coordinator,
    ) -> Result<CheckEnd> {
        let CheckSpec { share, profile, agent, reply, value } = work;
        // No command runs for a reply that a crash could still take back.
        coordinator.sync().await?;
        ensure_worktree(&profile, &self.git, coordinator).await?;
        let thread = coordinator.describe(&profile).await?;
        let _slot = self.slots.take(share).await;
        let value = value.map(Arc::unwrap_or_clone);
        Ok(self
            .check(&agent, Submission { thread, task: None, text: reply.to_string(), value })
            .await)
    }

    /// Dropping this kills the command.
    pub(super) async fn check(&self, agent: &AgentSpec, work: Submission) -> CheckEnd {
        match self.check_by_command(agent.role.check_command(), &work).await {
            CheckEnd::Passed => self.check_by_function(agent, work).await,
            refusal => refusal,
        }
    }

    async fn check_by_command(&self, words: &[String], work: &Submission) -> CheckEnd {
        let [program, ..] = words else { return CheckEnd::Passed };
        let unwanted = CancellationToken::new();
        let kill = unwanted.clone().drop_guard();
        let (words, work) = (words.to_vec(), work.clone());
        let mut running = self.tasks.spawn_blocking(move || {
            let Submission { thread, task, text, .. } = &work;
            let task = task.as_ref().map(|task| task.id.to_string()).unwrap_or_default();
            let env = [("TEAMWAKE_THREAD", thread.id.to_string()), ("TEAMWAKE_TASK", task)];
            let command =
                CheckCommand { words: &words, cwd: thread.cwd.as_deref(), env: &env, text };
            command.run(&|| !unwanted.is_cancelled())
        });
        let (ended, preface) = match self.clock.timeout(self.check_timeout, &mut running).await {
            Some(ended) => (ended, String::new()),
            None => {
                drop(kill);
                (running.await, format!("{} ", self.too_slow()))
            }
        };
        match ended.unwrap_or_else(|panic| Err(panic.into())) {
            Ok(None) => CheckEnd::Passed,
            Ok(Some(output)) => CheckEnd::Refused(preface + &without_own_secrets(&output)),
            Err(error) => CheckEnd::Broken(format!("`{program}`: {error}")),
        }
    }

    async fn check_by_function(&self, agent: &AgentSpec, work: Submission) -> CheckEnd {
        let name = agent.check_function.as_ref();
        let function = name.and_then(|name| self.code.lock().checks.get(name).cloned());
        let Some(function) = function else { return CheckEnd::Passed };
        let checking = catch_panic(async { function(work).await });
        match self.clock.timeout(self.check_timeout, checking).await {
            Some(Ok(Ok(()))) => CheckEnd::Passed,
            Some(Ok(Err(refusal))) => CheckEnd::Refused(clip(refusal, REFUSAL_BYTES)),
            Some(Err(panic)) => CheckEnd::Broken(format!("it panicked: {panic}")),
            None => CheckEnd::Refused(self.too_slow()),
        }
    }

    fn too_slow(&self) -> String {
        format!("The check was stopped after {:?}.", self.check_timeout)
    }
}
