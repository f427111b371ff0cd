//! Completing a task, which the agent's check may have to pass first.

use tokio::sync::oneshot;

use super::{LONGEST_WAIT, TurnTools};
use crate::{
    actors::CallGuard,
    domain::{
        Error, ItemKind, LEAD, Result, Task, TaskId, TaskStatus,
        tools::{Ended, TeamTasksComplete},
    },
    machine::{
        message::{
            Draft, Key, OwnTeam,
            act::{CheckTurn, GetTeams, NoteTaskCheck},
            to_team::{EndTask, GetTask},
            to_thread::Admit,
        },
        record::Topic,
    },
};

const STILL_RUNNING: &str = "Its check is still running, so change no file, and end your turn. If \
    the check passes, the task is completed. If not, you are woken with its output.";

/// A call to complete a task, before its check.
struct Completion {
    team: OwnTeam,
    end: EndTask,
    key: Option<Key>,
}

impl TurnTools {
    pub(super) async fn complete_task(
        &self,
        call: TeamTasksComplete,
        key: Option<Key>,
    ) -> Result<Ended> {
        let TeamTasksComplete { task_id, result, team } = call;
        let result = result.map(Into::into);
        let end = EndTask { task: task_id, status: TaskStatus::Completed, result };
        self.secure_files().await?;
        match self.task_to_check(task_id, team.clone(), key.as_ref()).await? {
            Some(task) => {
                self.await_check(task, Completion { team: self.own_team(team), end, key }).await
            }
            None => {
                Ok(Ended { ready: self.once(key, self.own_team(team), end).await?, note: None })
            }
        }
    }

    /// None unless the caller has a check, and the task is its own. A lead that completes another's
    /// task vouches for it.
    pub(super) async fn task_to_check(
        &self,
        id: TaskId,
        team: Option<String>,
        key: Option<&Key>,
    ) -> Result<Option<Task>> {
        if !self.agent.has_check() || self.recall::<Vec<TaskId>>(key).await?.is_some() {
            return Ok(None);
        }
        let task = self.team(team.clone(), GetTask(id)).await?;
        let teams = self.act(GetTeams).await?;
        let is_member = Some(teams.pick(team.as_deref())?) == teams.member_of.as_ref();
        let is_own = if is_member {
            let name = self.system.store.thread(self.thread()).await?.0.name;
            task.status == TaskStatus::InProgress && task.assignee == name
        } else {
            let is_open = matches!(task.status, TaskStatus::Pending | TaskStatus::InProgress);
            is_open && task.assignee.as_deref().is_none_or(|name| name == LEAD)
        };
        Ok(is_own.then_some(task))
    }

    /// A check can outlast an agent's patience with a call. So it is a task of its own, which the
    /// turn's end waits for, and a refusal that nobody waits for becomes an item.
    async fn await_check(&self, task: Task, completion: Completion) -> Result<Ended> {
        let (reply, mut replied) = oneshot::channel();
        let (call, tools) = (self.scope.begin_call()?, self.clone());
        self.system.tasks.spawn(async move {
            let _call = call;
            if let Err(Err(refusal)) = reply.send(tools.check_and_end(task, completion).await) {
                tools.tell_later(&refusal).await;
            }
        });
        let ended = match tokio::time::timeout(LONGEST_WAIT, &mut replied).await {
            Ok(ended) => ended.ok(),
            Err(_) => {
                replied.close();
                replied.try_recv().ok()
            }
        };
        Ok(match ended {
            Some(ready) => Ended { ready: ready?, note: None },
            None => Ended { ready: Vec::new(), note: Some(STILL_RUNNING.into()) },
        })
    }

    /// The provider may have returned by now, so these calls do not go through the turn's scope.
    async fn check_and_end(&self, task: Task, completion: Completion) -> Result<Vec<TaskId>> {
        let Completion { team, end, key } = completion;
        let result = end.result.as_deref().unwrap_or_default().to_owned();
        let checked = self.scope.check_task(task, result).await?;
        self.system.call(self.acting(), NoteTaskCheck(end.task, checked)).await?;
        self.system.call_with(team, end, CallGuard::key(key)).await
    }

    async fn tell_later(&self, refusal: &Error) {
        // A turn that has been cancelled runs again or has ended the work, and needs no wake.
        if self.system.call(self.acting(), CheckTurn).await.is_err() {
            return;
        }
        let notice = Draft::notice(refusal.to_string());
        let notice = Draft { kind: ItemKind::CheckFailed, topic: Some(Topic::FollowUp), ..notice };
        // If even this is refused, the task is still open, and the outcome says that it is left.
        let _ = self.system.call(self.thread(), Admit(Box::new(notice))).await;
    }
}
