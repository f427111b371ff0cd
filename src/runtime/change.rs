//! The changes that make nothing new, but would fail or act again if they were repeated.

use std::sync::Arc;

use super::{Runtime, Team, Thread};
use crate::{
    actors::{CallGuard, System},
    domain::{
        Address, ApprovalId, QuestionId, Result, Scope, Task, TaskId, TaskStatus, Text, TimerId,
        tools::Claimed,
    },
    machine::message::{
        Acting, Control, Key, Operation, Remembered,
        act::CancelTimer,
        to_team::{AssignTask, Claim, EndTask},
        to_thread::{AnswerApproval, AnswerQuestion, ApplyControl, GetChildren},
    },
};

/// The same calls as on the handles, with an idempotency key. It is for a host that may have to
/// repeat one because it has lost the reply.
///
/// ```
/// # async fn example(runtime: teamwake::Runtime, id: teamwake::QuestionId) -> teamwake::Result<()> {
/// runtime.change().key("click-7").answer(id, "Yes").await?;
/// // Without the key this would fail, since the question has ended.
/// runtime.change().key("click-7").answer(id, "Yes").await
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Change {
    system: Arc<System>,
    key: Option<String>,
}

impl Runtime {
    /// Begins an answer, an interrupt or a change to a board that takes an idempotency key.
    pub fn change(&self) -> Change {
        Change::new(self.system())
    }
}

impl Change {
    pub(super) fn new(system: &Arc<System>) -> Self {
        Self { system: system.clone(), key: None }
    }

    /// Sets the [idempotency key](super::calls).
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Does what [`Thread::pause`] does.
    pub async fn pause(self, thread: &Thread, scope: Scope) -> Result<()> {
        self.control(thread, "pause", Control::Pause, scope).await
    }

    /// Does what [`Thread::suspend`] does.
    pub async fn suspend(self, thread: &Thread, scope: Scope) -> Result<()> {
        self.control(thread, "suspend", Control::Suspend, scope).await
    }

    /// Does what [`Thread::resume`] does.
    pub async fn resume(self, thread: &Thread, scope: Scope) -> Result<()> {
        self.control(thread, "resume", Control::Resume, scope).await
    }

    /// Does what [`Thread::interrupt`] does.
    pub async fn interrupt(self, thread: &Thread, scope: Scope) -> Result<()> {
        self.control(thread, "interrupt", Control::Interrupt, scope).await
    }

    async fn control(
        self,
        thread: &Thread,
        what: &str,
        control: Control,
        scope: Scope,
    ) -> Result<()> {
        let guard = self.guard(Address::Thread(thread.id()), what)?;
        let order = ApplyControl(control, scope);
        let mut below = self.system.call_with(thread.id(), order, guard).await?;
        // Each thread has passed the order on to its children by the time that it replies. So a
        // call to a child comes behind the order, and its reply proves that the order has arrived.
        while scope == Scope::Tree && !below.is_empty() {
            let ask = |id| self.system.call(id, GetChildren);
            below = futures::future::try_join_all(below.into_iter().map(ask)).await?.concat();
        }
        Ok(())
    }

    /// Does what [`Runtime::approve`] does.
    pub async fn approve(self, id: ApprovalId) -> Result<()> {
        let guard = self.guard(Address::Thread(id.thread()), &format!("approve {id}"))?;
        self.system.call_with(id.thread(), AnswerApproval { id, allow: true }, guard).await
    }

    /// Does what [`Runtime::deny`] does.
    pub async fn deny(self, id: ApprovalId) -> Result<()> {
        let guard = self.guard(Address::Thread(id.thread()), &format!("deny {id}"))?;
        self.system.call_with(id.thread(), AnswerApproval { id, allow: false }, guard).await
    }

    /// Does what [`Runtime::answer`] does.
    pub async fn answer(self, id: QuestionId, text: impl Into<String>) -> Result<()> {
        let guard = self.guard(Address::Thread(id.thread()), &format!("answer {id}"))?;
        let answer = AnswerQuestion { id, text: text.into().into(), declines: false };
        self.system.call_with(id.thread(), answer, guard).await
    }

    /// Does what [`Runtime::decline`] does.
    pub async fn decline(self, id: QuestionId, reason: impl Into<String>) -> Result<()> {
        let guard = self.guard(Address::Thread(id.thread()), &format!("decline {id}"))?;
        let reason = Some(reason.into()).filter(|reason| !reason.trim().is_empty());
        let text = reason.unwrap_or_else(|| "The person will not answer this.".into()).into();
        self.system.call_with(id.thread(), AnswerQuestion { id, text, declines: true }, guard).await
    }

    /// Does what [`Runtime::cancel_timer`] does.
    pub async fn cancel_timer(self, id: TimerId) -> Result<()> {
        let guard = self.guard(Address::Thread(id.thread()), &format!("cancel {id}"))?;
        self.system.call_with(Acting::for_host(id.thread()), CancelTimer(id), guard).await?;
        Ok(())
    }

    /// Does what [`Team::claim`] does.
    pub async fn claim(
        self,
        team: &Team,
        member: &str,
        task: Option<TaskId>,
    ) -> Result<Option<Task>> {
        let guard = self.guard(Address::Team(team.id()), "claim")?;
        let claim = Claim { task, member: Some(member.into()) };
        let Claimed { task, .. } = self.system.call_with(team.id(), claim, guard).await?;
        Ok(task)
    }

    /// Does what [`Team::assign_task`] does.
    pub async fn assign_task(self, team: &Team, task: TaskId, member: &str) -> Result<Task> {
        self.assign(team, AssignTask { task, assignee: Some(member.into()) }).await
    }

    /// Does what [`Team::release_task`] does.
    pub async fn release_task(self, team: &Team, task: TaskId) -> Result<Task> {
        self.assign(team, AssignTask { task, assignee: None }).await
    }

    async fn assign(self, team: &Team, assign: AssignTask) -> Result<Task> {
        let guard = self.guard(Address::Team(team.id()), &format!("assign {}", assign.task))?;
        self.system.call_with(team.id(), assign, guard).await
    }

    /// Does what [`Team::complete_task`] does.
    pub async fn complete_task(self, team: &Team, task: TaskId) -> Result<Vec<TaskId>> {
        self.end_task(team, task, TaskStatus::Completed, None).await
    }

    /// Does what [`Team::complete_task_with`] does.
    pub async fn complete_task_with(
        self,
        team: &Team,
        task: TaskId,
        result: &str,
    ) -> Result<Vec<TaskId>> {
        self.end_task(team, task, TaskStatus::Completed, Some(result.into())).await
    }

    /// Does what [`Team::cancel_task`] does.
    pub async fn cancel_task(self, team: &Team, task: TaskId) -> Result<Vec<TaskId>> {
        self.end_task(team, task, TaskStatus::Cancelled, None).await
    }

    async fn end_task(
        self,
        team: &Team,
        task: TaskId,
        status: TaskStatus,
        result: Option<Text>,
    ) -> Result<Vec<TaskId>> {
        let guard = self.guard(Address::Team(team.id()), &format!("{status} {task}"))?;
        self.system.call_with(team.id(), EndTask { task, status, result }, guard).await
    }

    /// `what` is stored with the key, so that one key can serve for several different changes.
    fn guard<T: Remembered>(&self, target: Address, what: &str) -> Result<CallGuard<T>> {
        let Some(own) = &self.key else { return Ok(CallGuard::NOTHING) };
        Key::check_own(own)?;
        let key = Key::new(Operation::CHANGE, Some(target), &format!("{what}/{own}"));
        Ok(CallGuard::key(Some(key)))
    }
}
