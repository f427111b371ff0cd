//! Who may do what on the task board, and the checks on new tasks.

use std::collections::BTreeMap;

use super::{Actor, Team};
use crate::{
    domain::{Error, LEAD, Limit, NewTask, Priority, Result, TaskId, TaskStatus, excerpt},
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
        cx.policy.limits.check(Limit::TeamTasks, self.board.len() + tasks.len())?;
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
                content: task.content.into(),
                status: TaskStatus::Blocked,
                priority: task.priority.unwrap_or(Priority::Medium),
                depends_on: dependencies.into_iter().map(id_of).collect(),
                holder,
            },
        );
        Answer::now(Made::Tasks(self.board.add(records.collect(), by, cx)))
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

    pub(super) fn claim(
        &mut self,
        by: Actor,
        task: Option<TaskId>,
        member: Option<&str>,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        let own_name = self.name_of(by);
        let claimant: Holder = self.teammate(own_name.as_deref().or(member).unwrap_or(LEAD))?;
        let task = task.or_else(|| self.board.next_for(claimant.thread));
        Answer::now(task.map(|task| self.board.claim(task, claimant, cx)).transpose()?)
    }

    pub(super) fn end_task(
        &mut self,
        by: Actor,
        task: TaskId,
        status: TaskStatus,
        cx: &mut Cx<'_>,
    ) -> Result<Answer> {
        self.check_active()?;
        let record = self.board.get(task)?;
        if record.status == status {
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
            TaskStatus::InProgress if holds => Answer::now(self.board.end(task, status, cx)),
            TaskStatus::Pending | TaskStatus::Blocked | TaskStatus::InProgress => {
                if !self.has_lead_rights(by) {
                    return Err(Error::NotClaimant(task));
                }
                Answer::now(self.board.end(task, status, cx))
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
