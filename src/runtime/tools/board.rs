//! The tools of the task board.

use super::TurnTools;
use crate::{
    domain::{Error, LEAD, Member, Result, Status, Task, TaskStatus, prefix, tools::*},
    machine::{
        message::{
            Key,
            to_team::{AddTasks, AssignTask, EndTask, GetRoster, GetTask, ListTasks},
        },
        record::is_parked_by_failures,
    },
};

/// How much of a task's content, and of its result, a list shows.
const PREVIEW: usize = 300;

impl TurnTools {
    pub(super) async fn add_tasks(&self, add: TeamTasksAdd, key: Option<Key>) -> Result<Tasks> {
        let TeamTasksAdd { tasks, team } = add;
        let tasks = self.once(key, self.own_team(team.clone()), AddTasks(tasks)).await?;
        let note = self.note_on(&tasks, team).await;
        Ok(abridged(Tasks { tasks, next: None, note }))
    }

    pub(super) async fn list_tasks(&self, list: TeamTasksList) -> Result<Tasks> {
        let TeamTasksList { task_id, status, after, team } = list;
        Ok(match task_id {
            Some(task) => {
                Tasks { tasks: vec![self.team(team, GetTask(task)).await?], next: None, note: None }
            }
            None => abridged(self.team(team, ListTasks { status, after }).await?),
        })
    }

    pub(super) async fn cancel_task(
        &self,
        call: TeamTasksCancel,
        key: Option<Key>,
    ) -> Result<Ended> {
        let is_checked = self.task_to_check(call.task_id, call.team.clone(), key.as_ref()).await?;
        if is_checked.is_some_and(|task| task.assignee.is_some_and(|name| name != LEAD)) {
            let advice = "your tasks are checked, so only your lead can cancel one; if you cannot \
                          finish it, say why in your reply";
            return Err(Error::InvalidArgument(advice.into()));
        }
        let end = EndTask { task: call.task_id, status: TaskStatus::Cancelled, result: None };
        Ok(Ended { ready: self.once(key, self.own_team(call.team), end).await?, note: None })
    }

    pub(super) async fn update_task(
        &self,
        update: TeamTasksUpdate,
        key: Option<Key>,
    ) -> Result<Updated> {
        let TeamTasksUpdate { task_id, assignee, release } = update;
        if assignee.is_some() == release.unwrap_or(false) {
            return Err(Error::InvalidArgument("pass either `assignee` or release: true".into()));
        }
        let assign = AssignTask { task: task_id, assignee };
        let mut task = self.once(key, self.own_team(None), assign).await?;
        abridge(&mut task);
        let note = self.note_on(std::slice::from_ref(&task), None).await;
        Ok(Updated { task, note })
    }

    /// Says so if nobody is going to take these tasks. They are on the board either way, so
    /// failing to find out is no failure of the call.
    async fn note_on(&self, tasks: &[Task], team: Option<String>) -> Option<String> {
        let members = self.team(team, GetRoster).await.ok()?;
        let is_assignee = |member: &&Member| {
            tasks.iter().any(|task| task.assignee.as_ref() == Some(&member.name))
        };
        let is_parked_by_failures =
            |member: &&Member| is_parked_by_failures(member.status, member.at_work);
        if let Some(Member { name, .. }) =
            members.iter().filter(is_parked_by_failures).find(is_assignee)
        {
            return Some(format!(
                "{name} is parked after failing, and takes no task until {LEAD} sends it a message."
            ));
        }
        let is_active = |member: &Member| {
            member.at_work || matches!(member.status, Status::Starting | Status::Working)
        };
        // A member is at work from the moment that it is offered a task, before it says so itself.
        let wakes_member = |task: &Task| {
            task.status == TaskStatus::Pending
                && task.assignee.as_ref().is_some_and(|name| name != LEAD)
        };
        let is_orphaned = tasks.iter().any(|task| task.assignee.is_none())
            && !members.iter().any(is_active)
            && !tasks.iter().any(wakes_member);
        is_orphaned.then(|| {
            "Nobody is at work, and a task with no assignee wakes nobody. Assign it with \
             team_tasks_update, spawn a member, or tell the team with team_broadcast."
                .into()
        })
    }
}

fn abridged(mut page: Tasks) -> Tasks {
    for task in &mut page.tasks {
        abridge(task);
    }
    page
}

fn abridge(task: &mut Task) {
    for text in [Some(&mut task.content), task.result.as_mut()].into_iter().flatten() {
        if text.len() > PREVIEW {
            *text = format!(
                "{}… [team_tasks_list with its task_id returns the rest]",
                prefix(text, PREVIEW)
            );
        }
    }
}
