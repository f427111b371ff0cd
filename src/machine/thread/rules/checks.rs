//! Checks: a command, a host function or a schema can refuse work that is said to be done.
//!
//! A request is checked once its work is over, so its parent hears nothing meanwhile. A task is
//! checked inside the call that completes it. Both count towards the same bound on refusals.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    domain::{
        Error, EventKind, ItemKind, OutcomeStatus, Result, Status, TaskId, check_schema, clip,
        read_reply,
    },
    machine::{
        Cx,
        message::{
            Draft,
            attempt::{CheckEnd, CheckSpec},
        },
        record::{CancelReason, Owed, Topic},
        thread::{Thread, requests},
    },
};

/// How much of a refusal an event has.
const EVENT_BYTES: usize = 2000;

/// What follows from a check that has not passed.
enum Refusal {
    /// The agent is told this, and tries again.
    SendBack(String),
    /// The work fails, for this cause.
    Fail(String),
}

impl Thread {
    /// Checks the schema that a request brings, or else gives it that of the thread's role.
    pub(super) fn settle_schema(&self, request: &mut Draft, cx: &Cx<'_>) -> Result<()> {
        let default = cx.agents.spec(&self.profile.agent).role.reply_schema.clone();
        if request.reply_schema.is_none() && default.is_none() {
            return Ok(());
        }
        let mut open = requests::open_among(self.inbox.pending_after(0).chain(self.inbox.taken()));
        open.extend_from_slice(self.requests.owed());
        let typed = open.iter().find(|owed| owed.reply_schema.is_some());
        let needs_plan = self.approvals.needs_plan() && request.approves != Some(true);
        match (&request.reply_schema, typed) {
            (Some(_), Some(Owed { request, .. })) => return Err(Error::SchemaPending(*request)),
            (Some(_), None) if needs_plan => return Err(plan_has_no_schema()),
            (Some(schema), None) => check_schema(schema)?,
            (None, None) if !needs_plan => request.reply_schema = default.map(Arc::new),
            (None, _) => {}
        }
        Ok(())
    }

    /// The last reply as the owed requests' schema has it, or why it does not fit.
    pub(super) fn reply_value(&self) -> Result<Option<Arc<Value>>, String> {
        let schema = self.requests.owed().iter().find_map(|owed| owed.reply_schema.as_ref());
        let Some(schema) = schema else { return Ok(None) };
        match read_reply(schema, &self.requests.reply()) {
            Ok(value) => Ok(Some(Arc::new(value))),
            Err(cause) => Err(format!(
                "The reply does not fit its schema: {cause}\nIt must be only JSON, and fit: {schema}"
            )),
        }
    }

    /// Whether its requests need a command or a function to pass them. A plan does not.
    pub(super) fn has_check(&self, cx: &Cx<'_>) -> bool {
        let has_one = match cx.agents.registry().get(&self.profile.agent) {
            Ok(agent) => agent.has_check(),
            // Work that was being checked must not pass because its agent has gone. And a host
            // that holds turns, such as a command with no server, may not know of the agent's check.
            Err(_) => cx.holds_turns || self.published.presence().status == Status::Checking,
        };
        has_one && !self.approvals.needs_plan() && !self.profile.external
    }

    /// For a thread that has no time for a check, and no turn left to mend its reply.
    pub(super) fn passes_at_once(&self, cx: &Cx<'_>) -> bool {
        !self.requests.owes_any() || !self.has_check(cx) && self.reply_value().is_ok()
    }

    /// Whether work that is over may end. If not, this has begun its check or sent it back.
    pub(super) fn passes_checks(&mut self, cx: &mut Cx<'_>) -> bool {
        if !self.requests.owes_any() || self.checks.has_passed() || self.profile.external {
            return true;
        }
        let is_held = self.holds.is_paused() || self.holds.is_parked();
        if self.checks.is_running() && !is_held {
            return false;
        }
        let value = match self.reply_value() {
            Ok(value) => value,
            Err(cause) => {
                self.on_requests_checked(CheckEnd::Refused(cause), cx);
                return false;
            }
        };
        if !self.has_check(cx) {
            return true;
        }
        let agent = cx.agents.registry().get(&self.profile.agent);
        match agent {
            _ if is_held || cx.holds_turns => self.checks.hold(cx),
            Ok(agent) => {
                let (profile, reply) = (self.profile.clone(), self.requests.reply());
                let share = cx.share_of(&profile);
                self.checks.start(CheckSpec { share, profile, agent, reply, value }, cx);
            }
            Err(unknown) => self.on_requests_checked(CheckEnd::Broken(unknown.to_string()), cx),
        }
        false
    }

    pub(super) fn on_requests_checked(&mut self, end: CheckEnd, cx: &mut Cx<'_>) {
        let refusal = self.count_check(None, end, cx);
        self.checks.on_ended(refusal.is_none());
        match refusal {
            None => {}
            Some(Refusal::SendBack(text)) => {
                let notice = Draft::notice(format!("Your work is not accepted yet. {text}"));
                let topic = Some(Topic::FollowUp);
                self.deliver(Draft { kind: ItemKind::CheckFailed, topic, ..notice }, cx);
            }
            Some(Refusal::Fail(cause)) => {
                self.end_unfinished(None, OutcomeStatus::Failed, &cause, None, cx);
            }
        }
    }

    /// Fails with what the agent is to be told, unless the task has passed.
    pub(super) fn on_task_checked(
        &mut self,
        task: TaskId,
        end: CheckEnd,
        cx: &mut Cx<'_>,
    ) -> Result<()> {
        let text = match self.count_check(Some(task), end, cx) {
            None => {
                self.checks.reset(cx);
                return Ok(());
            }
            Some(Refusal::SendBack(text)) => text,
            Some(Refusal::Fail(cause)) => {
                self.checks.set_failure(format!("{task} is not done: {cause}"));
                self.turns.cancel(CancelReason::Refused, cx);
                cause
            }
        };
        Err(Error::CheckFailed(format!("{task} is not completed. {text}")))
    }

    /// None if the check has passed.
    fn count_check(
        &mut self,
        task: Option<TaskId>,
        end: CheckEnd,
        cx: &mut Cx<'_>,
    ) -> Option<Refusal> {
        let refusal = match &end {
            CheckEnd::Passed => None,
            CheckEnd::Refused(text) | CheckEnd::Broken(text) => {
                Some(clip(text.clone(), EVENT_BYTES))
            }
        };
        cx.emit(EventKind::WorkChecked { thread: self.id(), task, refusal });
        Some(match end {
            CheckEnd::Passed => return None,
            CheckEnd::Broken(cause) => Refusal::Fail(format!("the check could not run: {cause}")),
            CheckEnd::Refused(output) => match self.checks.count_refusal(cx.policy.max_refusals) {
                Some(more) => Refusal::SendBack(format!(
                    "Put right what the check says, and finish again. Tries left: {}.\n\n{output}",
                    u64::from(more) + 1
                )),
                None => Refusal::Fail(format!("the check kept refusing the work.\n\n{output}")),
            },
        })
    }
}

pub(super) fn plan_has_no_schema() -> Error {
    Error::InvalidArgument("the next reply is a plan, so it can have no `reply_schema`".into())
}
