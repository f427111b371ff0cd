//! The task board, indexed so that a claim or a completion costs the same on a board of any size.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::Actor;
use crate::{
    domain::{
        Error, EventKind, ItemKind, Priority, Result, Sender, Task, TaskId, TaskStatus, TeamId,
        ThreadId, tools::Tasks,
    },
    machine::{
        Cx,
        record::{Holder, TaskRecord, Topic, Write},
        thread::{BATCH, Draft, Signal},
    },
};

#[derive(Debug)]
pub(super) struct Board {
    team: TeamId,
    tasks: BTreeMap<TaskId, TaskRecord>,
    /// The tasks that can be claimed, by assignee and then in the order of claiming.
    ready: BTreeSet<(Option<ThreadId>, Priority, TaskId)>,
    /// The tasks that have a holder and have not ended.
    held: BTreeSet<(ThreadId, TaskId)>,
    /// Pairs of a task that has not ended and one that depends on it.
    dependents: BTreeSet<(TaskId, TaskId)>,
    /// For each blocked task, how many tasks it still waits for.
    waits_for: BTreeMap<TaskId, usize>,
}

const EVERY_TASK: (TaskId, TaskId) = (TaskId(0), TaskId(u64::MAX));

impl Board {
    pub fn load(team: TeamId, tasks: Vec<TaskRecord>) -> Self {
        let mut board = Self {
            team,
            tasks: BTreeMap::new(),
            ready: BTreeSet::new(),
            held: BTreeSet::new(),
            dependents: BTreeSet::new(),
            waits_for: BTreeMap::new(),
        };
        board.insert_all(tasks);
        board
    }

    pub fn len(&self) -> usize {
        self.tasks.len()
    }

    pub fn contains(&self, task: TaskId) -> bool {
        self.tasks.contains_key(&task)
    }

    pub fn get(&self, task: TaskId) -> Result<&TaskRecord> {
        self.tasks.get(&task).ok_or_else(|| Error::UnknownTask(task.to_string()))
    }

    pub fn page(&self, status: Option<TaskStatus>, after: Option<TaskId>) -> Tasks {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        let records = self.tasks.range((from, Bound::Unbounded)).map(|(_, record)| record);
        let mut records =
            records.filter(|record| status.is_none_or(|status| record.status == status));
        let tasks: Vec<_> = records.by_ref().take(BATCH).map(view).collect();
        let next = records.next().and(tasks.last()).map(|task| task.id);
        Tasks { tasks, next }
    }

    /// The task that `thread` should take next: one assigned to it, or else one open to all.
    pub fn next_for(&self, thread: ThreadId) -> Option<TaskId> {
        [Some(thread), None].into_iter().find_map(|assignee| {
            let mine =
                (assignee, Priority::High, EVERY_TASK.0)..=(assignee, Priority::Low, EVERY_TASK.1);
            self.ready.range(mine).next().map(|(_, _, task)| *task)
        })
    }

    /// Adds tasks that arrive as `Blocked`, and makes ready those that wait for nothing.
    pub fn add(&mut self, records: Vec<TaskRecord>, by: Actor, cx: &mut Cx<'_>) -> Vec<Task> {
        let ids: Vec<_> = records.iter().map(|record| record.id).collect();
        self.insert_all(records);
        for id in &ids {
            if self.waits_for.contains_key(id) {
                self.change(*id, |_| {}, cx);
            } else {
                self.make_ready(*id, Some(by), cx);
            }
        }
        ids.iter().map(|id| view(&self.tasks[id])).collect()
    }

    pub fn claim(&mut self, task: TaskId, claimant: Holder, cx: &mut Cx<'_>) -> Result<Task> {
        let record = self.get(task)?;
        match (record.status, &record.holder) {
            (status @ (TaskStatus::Completed | TaskStatus::Cancelled), _) => {
                return Err(Error::TaskEnded { task, status });
            }
            (TaskStatus::Blocked, _) => return Err(self.blocked(record)),
            (_, Some(holder)) if holder.thread != claimant.thread => {
                return Err(Error::TaskTaken { task, by: holder.name.clone() });
            }
            (TaskStatus::InProgress, _) => {}
            (TaskStatus::Pending, _) => {
                self.change(
                    task,
                    |task| (task.status, task.holder) = (TaskStatus::InProgress, Some(claimant)),
                    cx,
                );
            }
        }
        Ok(view(&self.tasks[&task]))
    }

    /// Completes or cancels a task. Returns the tasks that this made ready.
    pub fn end(&mut self, task: TaskId, status: TaskStatus, cx: &mut Cx<'_>) -> Vec<TaskId> {
        self.change(task, |task| task.status = status, cx);
        self.waits_for.remove(&task);
        let pairs: Vec<_> =
            self.dependents.range((task, EVERY_TASK.0)..=(task, EVERY_TASK.1)).copied().collect();
        let mut ready = Vec::new();
        for pair @ (_, dependent) in pairs {
            self.dependents.remove(&pair);
            match self.waits_for.get_mut(&dependent) {
                Some(1) => {
                    self.waits_for.remove(&dependent);
                    self.make_ready(dependent, None, cx);
                    ready.push(dependent);
                }
                Some(count) => *count -= 1,
                None => {}
            }
        }
        ready
    }

    /// Opens a stopped member's tasks to everybody.
    pub fn release(&mut self, thread: ThreadId, cx: &mut Cx<'_>) {
        let held: Vec<_> =
            self.held.range((thread, EVERY_TASK.0)..=(thread, EVERY_TASK.1)).copied().collect();
        for (_, task) in held {
            let open = |task: &mut TaskRecord| {
                task.holder = None;
                if task.status == TaskStatus::InProgress {
                    task.status = TaskStatus::Pending;
                }
            };
            self.change(task, open, cx);
        }
    }

    pub fn blocked(&self, record: &TaskRecord) -> Error {
        let on = record.depends_on.iter().copied().filter(|other| self.is_open(*other));
        Error::TaskBlocked { task: record.id, on: on.take(20).collect() }
    }

    fn is_open(&self, task: TaskId) -> bool {
        self.tasks.get(&task).is_some_and(|record| !record.status.has_ended())
    }

    /// Wakes the assignee, unless it has just added the task itself.
    fn make_ready(&mut self, task: TaskId, added_by: Option<Actor>, cx: &mut Cx<'_>) {
        self.change(task, |task| task.status = TaskStatus::Pending, cx);
        let record = &self.tasks[&task];
        if let Some(holder) =
            record.holder.as_ref().filter(|holder| added_by != Some(Actor::Thread(holder.thread)))
        {
            let text =
                format!("{task} is ready for you. Take it with team_claim.\n\n{}", record.content);
            let draft = Draft::new(ItemKind::TaskReady, Sender::Runtime, text.into());
            let draft = Draft { team: Some(self.team), topic: Some(Topic::Task(task)), ..draft };
            cx.signal(holder.thread, Signal::Deliver(Box::new(draft)));
        }
    }

    fn insert_all(&mut self, records: Vec<TaskRecord>) {
        let blocked = records.iter().filter(|record| record.status == TaskStatus::Blocked);
        let edges: Vec<_> = blocked
            .flat_map(|record| record.depends_on.iter().map(|other| (*other, record.id)))
            .collect();
        records.into_iter().for_each(|record| self.insert(record));
        for edge @ (other, task) in edges {
            if self.is_open(other) {
                self.dependents.insert(edge);
                *self.waits_for.entry(task).or_default() += 1;
            }
        }
    }

    fn insert(&mut self, record: TaskRecord) {
        let holder = record.holder.as_ref().map(|holder| holder.thread);
        if record.status == TaskStatus::Pending {
            self.ready.insert((holder, record.priority, record.id));
        }
        if let Some(holder) = holder.filter(|_| !record.status.has_ended()) {
            self.held.insert((holder, record.id));
        }
        self.tasks.insert(record.id, record);
    }

    /// The one way in which a task changes: it keeps the indexes, the store and the assignee's
    /// inbox true.
    fn change(&mut self, task: TaskId, change: impl FnOnce(&mut TaskRecord), cx: &mut Cx<'_>) {
        let Some(mut record) = self.tasks.remove(&task) else { return };
        let holder = record.holder.as_ref().map(|holder| holder.thread);
        let was_ready = self.ready.remove(&(holder, record.priority, task));
        if let Some(holder) = holder {
            self.held.remove(&(holder, task));
            if was_ready {
                cx.signal(holder, Signal::Withdraw(Topic::Task(task)));
            }
        }
        change(&mut record);
        let assignee = record.holder.as_ref().map(|holder| holder.name.clone());
        cx.emit(EventKind::TaskChanged { team: self.team, task, status: record.status, assignee });
        cx.write(Write::Task(self.team, record.clone()));
        self.insert(record);
    }
}

fn view(record: &TaskRecord) -> Task {
    Task {
        id: record.id,
        content: record.content.to_string(),
        status: record.status,
        priority: record.priority,
        depends_on: record.depends_on.clone(),
        assignee: record.holder.as_ref().map(|holder| holder.name.clone()),
    }
}
