//! Who may do what on the task board, and the checks on new tasks.

use std::collections::BTreeMap;

use super::{Actor, Team};
use crate::{
    domain::{
        Error, LEAD, Limit, NewTask, Priority, Result, TaskId, TaskStatus, Text, excerpt,
        tools::Claimed,
    },
    machine::{
        Answer, Cx, Made,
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
        by: Actor,
        tasks: Vec<NewTask>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        cx.policy.limits.check(Limit::TeamTasks, self.board.open_len() + tasks.len())?;
        let mut holders = Vec::new();
        for task in &tasks {
            cx.policy.limits.check_body(&task.content)?;
            holders.push(task.assignee.as_deref().map(|name| self.teammate(name)).transpose()?);
        }
        let dependencies = self.resolve(&tasks)?;
        check_acyclic(&tasks, &dependencies)?;

        let ids: Vec<_> = tasks.iter().map(|_| TaskId(cx.ids.next())).collect();
        let id_of = |dependency| match dependency {
            Dependency::OnBoard(id) => id,
            Dependency::InCall(index) => ids[index],
        };
        let records = tasks.into_iter().zip(holders).zip(dependencies).zip(&ids).map(
            |(((task, holder), dependencies), id)| TaskRecord {
                id: *id,
                content: self.board.store_content(*id, task.content.into(), cx),
                status: TaskStatus::Blocked,
                priority: task.priority.unwrap_or(Priority::Medium),
                depends_on: dependencies.into_iter().map(id_of).collect(),
                holder,
                result: None,
            },
        );
        let records = records.collect();
        Answer::now(Made::Tasks(self.board.add(records, by, cx)))
    }

    fn resolve(&self, tasks: &[NewTask]) -> Result<Vec<Vec<Dependency>>> {
        let mut keys = BTreeMap::new();
        for (index, key) in
            tasks.iter().enumerate().filter_map(|(index, task)| Some((index, task.key.as_ref()?)))
        {
            if keys.insert(key, index).is_some() {
                return Err(Error::InvalidArgument(format!(
                    "two tasks have the key {:?}",
                    excerpt(key)
                )));
            }
        }
        let find = |name: &String| {
            let on_board =
                || name.parse().ok().filter(|id| self.board.contains(*id)).map(Dependency::OnBoard);
            let found = keys.get(name).map(|index| Dependency::InCall(*index)).or_else(on_board);
            found.ok_or_else(|| Error::UnknownTask(excerpt(name)))
        };
        let resolve = |task: &NewTask| {
            let unique: Result<std::collections::BTreeSet<_>> =
                task.depends_on.iter().map(find).collect();
            Ok(unique?.into_iter().collect())
        };
        tasks.iter().map(resolve).collect()
    }

    /// The caller or, if the host calls, the member that it names.
    pub(super) fn claimant(&self, by: Actor, member: Option<&str>) -> Result<Holder> {
        self.teammate(self.name_of(by).as_deref().or(member).unwrap_or(LEAD))
    }

    pub(super) fn claim(
        &mut self,
        by: Actor,
        task: Option<TaskId>,
        member: Option<&str>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        let claimant = self.claimant(by, member)?;
        let task = task.or_else(|| self.board.next_for(claimant.thread));
        let task = task.map(|task| self.board.claim(task, claimant, cx)).transpose()?;
        let inputs = task.as_ref().and_then(|task| self.board.inputs(task.id));
        Answer::now(Claimed { task, inputs })
    }

    pub(super) fn assign(
        &mut self,
        by: Actor,
        task: TaskId,
        assignee: Option<&str>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        if !self.has_lead_rights(by) {
            return Err(Error::NotLead);
        }
        let status = self.board.get(task)?.status;
        if status.has_ended() {
            return Err(Error::TaskEnded { task, status });
        }
        let holder = assignee.map(|name| self.teammate(name)).transpose()?;
        self.board.assign(task, holder, Some(by), cx);
        Answer::now(self.board.view(self.board.get(task)?))
    }

    pub(super) fn end_task(
        &mut self,
        by: Actor,
        task: TaskId,
        status: TaskStatus,
        result: Option<Text>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        let result = result.filter(|result| !result.trim().is_empty());
        cx.policy
            .limits
            .check(Limit::BodyBytes, result.as_ref().map_or(0, |result| result.len()))?;
        let record = self.board.get(task)?;
        // A repeat changes nothing, so one with another result is refused below.
        if record.status == status && (result.is_none() || result == record.result) {
            return Answer::now(Vec::<TaskId>::new());
        }
        let holds = record.holder.as_ref().is_some_and(|holder| by == Actor::Thread(holder.thread));
        match record.status {
            TaskStatus::Completed | TaskStatus::Cancelled => {
                Err(Error::TaskEnded { task, status: record.status })
            }
            TaskStatus::Blocked if status == TaskStatus::Completed => {
                Err(self.board.blocked(record))
            }
            TaskStatus::InProgress if holds => {
                Answer::now(self.board.end(task, status, result, by, cx))
            }
            TaskStatus::Pending | TaskStatus::Blocked | TaskStatus::InProgress => {
                if !self.has_lead_rights(by) {
                    return Err(Error::NotClaimant(task));
                }
                Answer::now(self.board.end(task, status, result, by, cx))
            }
        }
    }
}

/// Tasks on the board cannot depend on new ones, so a cycle can only be among the new.
fn check_acyclic(tasks: &[NewTask], dependencies: &[Vec<Dependency>]) -> Result<()> {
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
            free.extend((waits_for[*dependent] == 0).then_some(*dependent));
        }
    }
    let stuck = tasks.iter().zip(waits_for).filter(|(_, waits)| *waits > 0);
    let keys: Vec<_> =
        stuck.filter_map(|(task, _)| task.key.as_deref().map(excerpt)).take(20).collect();
    if keys.is_empty() { Ok(()) } else { Err(Error::DependencyCycle { keys }) }
}
