//! Who may do what on the task board, and the checks on new tasks.

use std::collections::{BTreeMap, BTreeSet};

use super::Team;
use crate::{
    domain::{
        Error, LEAD, Limit, NewTask, Priority, Result, Task, TaskId, TaskStatus, excerpt,
        tools::Claimed,
    },
    machine::{
        Cx,
        message::{
            CalledBy,
            to_team::{AssignTask, Claim, EndTask},
        },
        record::{Holder, TaskRecord},
    },
};

/// What a new task depends on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependency {
    OnBoard(TaskId),
    /// The task at this index of the same call.
    InCall(usize),
}

impl Team {
    pub(super) fn add_tasks(
        &mut self,
        by: CalledBy,
        tasks: Vec<NewTask>,
        cx: &mut Cx<'_>,
    ) -> Result<Vec<Task>> {
        self.check_active()?;
        cx.policy.limits.check(Limit::TeamTasks, self.board.open_len() + tasks.len())?;
        let mut holders = Vec::new();
        for task in &tasks {
            cx.policy.limits.check_body(&task.content)?;
            holders
                .push(task.assignee.as_deref().map(|name| self.roster.teammate(name)).transpose()?);
        }
        let dependencies = self.resolve(&tasks)?;
        check_acyclic(&tasks, &dependencies)?;

        let ids: Vec<_> = tasks.iter().map(|_| TaskId(cx.ids.next())).collect();
        let id_of = |dependency| match dependency {
            Dependency::OnBoard(id) => id,
            Dependency::InCall(index) => ids[index],
        };
        let mut records = Vec::new();
        for (index, (task, holder)) in tasks.into_iter().zip(holders).enumerate() {
            records.push(TaskRecord {
                id: ids[index],
                content: self.board.store_content(ids[index], task.content.into(), cx),
                status: TaskStatus::Blocked,
                priority: task.priority.unwrap_or(Priority::Medium),
                depends_on: dependencies[index].iter().copied().map(id_of).collect(),
                holder,
                result: None,
                ended_at: None,
            });
        }
        Ok(self.board.add(records, by, cx))
    }

    /// What each new task depends on. A name is the key of another new task, or else an id.
    fn resolve(&self, tasks: &[NewTask]) -> Result<Vec<BTreeSet<Dependency>>> {
        let mut keys = BTreeMap::new();
        for (index, task) in tasks.iter().enumerate() {
            if let Some(key) = &task.key
                && keys.insert(key, index).is_some()
            {
                return Err(Error::InvalidArgument(format!(
                    "two tasks have the key {:?}",
                    excerpt(key)
                )));
            }
        }
        let find = |name: &String| match (keys.get(name), name.parse()) {
            (Some(index), _) => Ok(Dependency::InCall(*index)),
            (None, Ok(id)) if self.board.contains(id) => Ok(Dependency::OnBoard(id)),
            (None, _) => Err(Error::UnknownTask(excerpt(name))),
        };
        tasks.iter().map(|task| task.depends_on.iter().map(find).collect()).collect()
    }

    /// The caller or, if the host calls, the member that it names.
    pub(super) fn claimant(&self, by: CalledBy, member: Option<&str>) -> Result<Holder> {
        self.roster.teammate(self.roster.name_of(by).as_deref().or(member).unwrap_or(LEAD))
    }

    pub(super) fn claim(&mut self, by: CalledBy, claim: Claim, cx: &mut Cx<'_>) -> Result<Claimed> {
        self.check_active()?;
        let claimant = self.claimant(by, claim.member.as_deref())?;
        let Some(id) = claim.task.or_else(|| self.board.next_for(claimant.thread)) else {
            return Ok(Claimed { task: None, inputs: None });
        };
        let task = self.board.claim(id, claimant, cx)?;
        Ok(Claimed { task: Some(task), inputs: self.board.inputs(id) })
    }

    pub(super) fn assign(
        &mut self,
        by: CalledBy,
        call: AssignTask,
        cx: &mut Cx<'_>,
    ) -> Result<Task> {
        let AssignTask { task, assignee } = call;
        self.check_active()?;
        if !self.has_lead_rights(by) {
            return Err(Error::NotLead);
        }
        let status = self.board.get(task)?.status;
        if status.has_ended() {
            return Err(Error::TaskEnded { task, status });
        }
        let holder = assignee.map(|name| self.roster.teammate(&name)).transpose()?;
        self.board.assign(task, holder, Some(by), cx);
        Ok(self.board.view(self.board.get(task)?))
    }

    pub(super) fn end_task(
        &mut self,
        by: CalledBy,
        call: EndTask,
        cx: &mut Cx<'_>,
    ) -> Result<Vec<TaskId>> {
        let EndTask { task, status, result } = call;
        self.check_active()?;
        let result = result.filter(|result| !result.trim().is_empty());
        cx.policy.limits.check(Limit::BodyBytes, result.as_deref().map_or(0, str::len))?;
        let record = self.board.get(task)?;
        // A repeated call succeeds and changes nothing. One with another result is no repeat.
        if record.status == status && (result.is_none() || result == record.result) {
            return Ok(Vec::new());
        }
        if record.status.has_ended() {
            return Err(Error::TaskEnded { task, status: record.status });
        }
        if record.status == TaskStatus::Blocked && status == TaskStatus::Completed {
            return Err(self.board.blocked(record));
        }
        let holds =
            record.holder.as_ref().is_some_and(|holder| by == CalledBy::Thread(holder.thread));
        let is_claimant = holds && record.status == TaskStatus::InProgress;
        if !is_claimant && !self.has_lead_rights(by) {
            return Err(Error::NotClaimant(task));
        }
        Ok(self.board.end(task, status, result, by, cx))
    }
}

/// Tasks on the board cannot depend on new ones, so a cycle can only be among the new.
fn check_acyclic(tasks: &[NewTask], dependencies: &[BTreeSet<Dependency>]) -> Result<()> {
    let mut dependents = vec![Vec::new(); tasks.len()];
    let mut waits_for = vec![0; tasks.len()];
    for (index, list) in dependencies.iter().enumerate() {
        for dependency in list {
            if let Dependency::InCall(other) = dependency {
                dependents[*other].push(index);
                waits_for[index] += 1;
            }
        }
    }
    let mut free: Vec<_> = (0..tasks.len()).filter(|index| waits_for[*index] == 0).collect();
    while let Some(index) = free.pop() {
        for dependent in &dependents[index] {
            waits_for[*dependent] -= 1;
            if waits_for[*dependent] == 0 {
                free.push(*dependent);
            }
        }
    }
    let stuck = tasks.iter().zip(waits_for).filter(|(_, waits)| *waits > 0);
    let keys: Vec<_> =
        stuck.filter_map(|(task, _)| task.key.as_deref().map(excerpt)).take(20).collect();
    if keys.is_empty() { Ok(()) } else { Err(Error::DependencyCycle { keys }) }
}
