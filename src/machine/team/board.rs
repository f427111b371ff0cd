//! The task board, indexed so that a claim or a completion costs the same on a board of any size.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use super::Found;
use crate::{
    domain::{
        Error, EventKind, ItemKind, LISTED, Left, Priority, Result, Sender, Task, TaskId,
        TaskStatus, TeamId, Text, ThreadId, prefix, tools::Tasks,
    },
    machine::{
        Cx,
        message::{BATCH, CalledBy, Draft, ThreadSignal, to_team::ListTasks},
        record::{Body, BodyId, Holder, TaskRecord, Topic, Unseen, Write},
    },
};

#[derive(Debug)]
pub(super) struct Board {
    team: TeamId,
    lead: ThreadId,
    /// The open tasks and, until the end of a step, those that it has ended or that were preloaded.
    tasks: BTreeMap<TaskId, TaskRecord>,
    /// The ended ones among those.
    ended: Vec<TaskId>,
    /// The long contents that this step has at hand.
    contents: BTreeMap<TaskId, Text>,
    /// The tasks that have not ended.
    open: BTreeSet<TaskId>,
    /// The tasks that can be claimed, by assignee and then in the order of claiming.
    ready: BTreeSet<(Option<ThreadId>, Priority, TaskId)>,
    /// The tasks that have a holder and have not ended.
    held: BTreeSet<(ThreadId, TaskId)>,
    /// Pairs of a task that has not ended and one that depends on it.
    dependents: BTreeSet<(TaskId, TaskId)>,
    /// For each blocked task, how many tasks it still waits for.
    waits_for: BTreeMap<TaskId, usize>,
    /// The threads that have yet to be told of a change to their tasks, or to the lead's board.
    untold: BTreeSet<ThreadId>,
}

/// How many results of other tasks come with a task, and how many bytes they share.
const INPUTS: usize = 100;
const INPUT_BYTES: usize = 24 << 10;

const EVERY_TASK: (TaskId, TaskId) = (TaskId(0), TaskId(u64::MAX));

impl Board {
    pub fn load(team: TeamId, lead: ThreadId, tasks: Vec<TaskRecord>) -> Self {
        let mut board = Self {
            team,
            lead,
            tasks: BTreeMap::new(),
            ended: Vec::new(),
            contents: BTreeMap::new(),
            open: BTreeSet::new(),
            ready: BTreeSet::new(),
            held: BTreeSet::new(),
            dependents: BTreeSet::new(),
            waits_for: BTreeMap::new(),
            untold: BTreeSet::new(),
        };
        board.insert_all(tasks);
        board
    }

    pub fn preload(&mut self, Found { records, contents }: Found) {
        for record in records.into_iter().filter(|record| record.status.has_ended()) {
            self.insert(record);
        }
        self.contents.extend(contents);
    }

    /// Ends a step: forgets the ended tasks and long contents that were needed only for it.
    pub fn forget(&mut self) {
        self.contents.clear();
        for task in self.ended.drain(..) {
            self.tasks.remove(&task);
        }
    }

    /// The content of a new task, as its record is to hold it.
    pub fn store_content(&mut self, task: TaskId, content: Text, cx: &mut Cx<'_>) -> Body {
        self.contents.insert(task, content.clone());
        Body::store(BodyId(self.team.0, task.0), content, &mut cx.step.writes)
    }

    fn content<'a>(&'a self, record: &'a TaskRecord) -> &'a str {
        let content = record.content.whole().or(self.contents.get(&record.id));
        content.unwrap_or_else(|| panic!("the content of {} is missing", record.id))
    }

    pub fn view(&self, record: &TaskRecord) -> Task {
        record.view(self.content(record))
    }

    pub fn open_len(&self) -> usize {
        self.open.len()
    }

    pub fn contains(&self, task: TaskId) -> bool {
        self.tasks.contains_key(&task)
    }

    pub fn get(&self, task: TaskId) -> Result<&TaskRecord> {
        self.tasks.get(&task).ok_or_else(|| Error::UnknownTask(task.to_string()))
    }

    pub fn listed(&self, page: ListTasks) -> impl Iterator<Item = &TaskRecord> {
        let from = page.after.map_or(Bound::Unbounded, Bound::Excluded);
        let records = self.tasks.range((from, Bound::Unbounded)).map(|(_, record)| record);
        records.filter(move |record| page.lists(record)).take(ListTasks::LOOK_AT)
    }

    pub fn page(&self, page: ListTasks) -> Tasks {
        let mut records = self.listed(page);
        let tasks: Vec<_> = records.by_ref().take(BATCH).map(|record| self.view(record)).collect();
        let has_more = records.next().is_some();
        let next = if has_more { tasks.last().map(|task| task.id) } else { None };
        Tasks { tasks, next, note: None }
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
    pub fn add(&mut self, records: Vec<TaskRecord>, by: CalledBy, cx: &mut Cx<'_>) -> Vec<Task> {
        let ids: Vec<_> = records.iter().map(|record| record.id).collect();
        self.insert_all(records);
        for id in &ids {
            cx.write(Write::OpenTask(self.team, *id, true));
            if self.waits_for.contains_key(id) {
                // It stays blocked. This stores and announces it.
                self.change(*id, |_| {}, cx);
            } else {
                self.make_ready(*id, Some(by), cx);
            }
        }
        ids.iter().map(|id| self.view(&self.tasks[id])).collect()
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
            (TaskStatus::Pending, holder) => {
                if holder.is_some() {
                    cx.signal(claimant.thread, ThreadSignal::TaskClaimed(task));
                }
                self.change(
                    task,
                    |task| {
                        task.status = TaskStatus::InProgress;
                        task.holder = Some(claimant);
                    },
                    cx,
                );
            }
        }
        Ok(self.view(&self.tasks[&task]))
    }

    /// Completes or cancels a task. Returns the tasks that this made ready.
    pub fn end(
        &mut self,
        task: TaskId,
        status: TaskStatus,
        result: Option<Text>,
        by: CalledBy,
        cx: &mut Cx<'_>,
    ) -> Vec<TaskId> {
        match self.offered_to(task) {
            Some(holder) if by == CalledBy::Thread(holder) => {
                cx.signal(holder, ThreadSignal::TaskEnded(task))
            }
            Some(holder) => cx.signal(holder, ThreadSignal::Withdraw(Topic::Task(task))),
            None => {}
        }
        let now = cx.now;
        self.change(
            task,
            |task| {
                task.status = status;
                task.result = result;
                task.ended_at = Some(now);
            },
            cx,
        );
        cx.write(Write::OpenTask(self.team, task, false));
        self.waits_for.remove(&task);
        let mut ready = Vec::new();
        for dependent in self.dependents_of(task).collect::<Vec<_>>() {
            self.dependents.remove(&(task, dependent));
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

    /// The tasks that are offered to their assignees if this one ends.
    pub fn offered_after(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        self.dependents_of(task).filter(|dependent| {
            self.waits_for.get(dependent) == Some(&1) && self.tasks[dependent].holder.is_some()
        })
    }

    /// Gives a task that has not ended to `holder`, who must claim it anew, or opens it to all.
    pub fn assign(
        &mut self,
        task: TaskId,
        holder: Option<Holder>,
        by: Option<CalledBy>,
        cx: &mut Cx<'_>,
    ) {
        if let Some(previous) = self.offered_to(task) {
            cx.signal(previous, ThreadSignal::Withdraw(Topic::Task(task)));
        }
        if self.tasks[&task].status == TaskStatus::Blocked {
            self.change(task, |task| task.holder = holder, cx);
        } else {
            self.change(
                task,
                |task| {
                    task.status = TaskStatus::Pending;
                    task.holder = holder;
                },
                cx,
            );
            self.offer(task, by, cx);
        }
    }

    /// Opens a stopped member's tasks to everybody.
    pub fn release_all(&mut self, thread: ThreadId, cx: &mut Cx<'_>) {
        for task in self.held_by(thread).collect::<Vec<_>>() {
            self.assign(task, None, None, cx);
        }
    }

    /// A task's content, followed by its inputs.
    pub fn brief(&self, task: TaskId) -> String {
        let content = self.content(&self.tasks[&task]);
        match self.inputs(task) {
            Some(inputs) => format!("{content}\n\n{inputs}"),
            None => content.to_owned(),
        }
    }

    /// The results of the tasks that this one depends on, and word of those that were cancelled.
    pub fn inputs(&self, task: TaskId) -> Option<String> {
        let others = self.tasks[&task].depends_on.iter().map(|other| &self.tasks[other]);
        let others: Vec<_> = others
            .filter(|other| other.result.is_some() || other.status == TaskStatus::Cancelled)
            .collect();
        if others.is_empty() {
            return None;
        }
        let share = INPUT_BYTES / others.len().min(INPUTS);
        let describe = |other: &&TaskRecord| match (other.id, other.result.as_deref()) {
            (id, None) => format!("{id} was cancelled."),
            (id, Some(result)) if result.len() <= share => format!("The result of {id}:\n{result}"),
            (id, Some(result)) => format!(
                "The result of {id}:\n{}\n[cut: call team_tasks_list with task_id \"{id}\"]",
                prefix(result, share)
            ),
        };
        let mut parts: Vec<_> = others.iter().take(INPUTS).map(describe).collect();
        if others.len() > INPUTS {
            parts.push(format!("[{} more: call team_tasks_list]", others.len() - INPUTS));
        }
        Some(parts.join("\n\n"))
    }

    /// Has everybody told of their tasks, as if all had changed.
    pub fn touch_all(&mut self) {
        self.untold.insert(self.lead);
        self.untold.extend(self.held.iter().map(|(holder, _)| *holder));
    }

    /// Tells the lead and each holder whose tasks have changed what is open now. `unseen` is what
    /// the change means to the lead, unless it knows of it.
    pub fn tell_changes(&mut self, unseen: Option<Unseen>, cx: &mut Cx<'_>) {
        for thread in std::mem::take(&mut self.untold) {
            let tasks = if thread == self.lead {
                self.left(self.open.iter().copied(), self.open.len())
            } else {
                self.left(self.held_by(thread), self.held_by(thread).count())
            };
            cx.signal(thread, ThreadSignal::OpenTasks { team: self.team, tasks: tasks.into() });
            if let Some(unseen) = unseen
                && thread == self.lead
            {
                cx.signal(thread, ThreadSignal::Unseen(unseen));
            }
        }
    }

    /// The first of `count` tasks. The last entry says how many are not listed.
    fn left(&self, tasks: impl Iterator<Item = TaskId>, count: usize) -> Vec<Left> {
        let entry = |(index, task)| {
            let TaskRecord { status, holder, content, .. } = &self.tasks[&task];
            let more = if index + 1 == LISTED { count - LISTED } else { 0 };
            let assignee = holder.as_ref().map(|holder| holder.name.as_str());
            Left::task(self.team, task, *status, assignee, &content.excerpt(), more)
        };
        tasks.take(LISTED).enumerate().map(entry).collect()
    }

    pub fn blocked(&self, record: &TaskRecord) -> Error {
        let on = record.depends_on.iter().copied().filter(|other| self.is_open(*other));
        Error::TaskBlocked { task: record.id, on: on.take(20).collect() }
    }

    fn is_open(&self, task: TaskId) -> bool {
        self.open.contains(&task)
    }

    fn dependents_of(&self, task: TaskId) -> impl Iterator<Item = TaskId> {
        let pairs = self.dependents.range((task, EVERY_TASK.0)..=(task, EVERY_TASK.1));
        pairs.map(|(_, dependent)| *dependent)
    }

    fn held_by(&self, thread: ThreadId) -> impl Iterator<Item = TaskId> + Clone {
        self.held.range((thread, EVERY_TASK.0)..=(thread, EVERY_TASK.1)).map(|(_, task)| *task)
    }

    /// The holder of a task, if it may have an item that offers it the task.
    fn offered_to(&self, task: TaskId) -> Option<ThreadId> {
        let record = &self.tasks[&task];
        match &record.holder {
            Some(holder) if record.status != TaskStatus::Blocked => Some(holder.thread),
            Some(_) | None => None,
        }
    }

    fn make_ready(&mut self, task: TaskId, by: Option<CalledBy>, cx: &mut Cx<'_>) {
        self.change(task, |task| task.status = TaskStatus::Pending, cx);
        self.offer(task, by, cx);
    }

    /// Wakes the assignee, unless it has just given itself the task.
    fn offer(&self, task: TaskId, by: Option<CalledBy>, cx: &mut Cx<'_>) {
        let record = &self.tasks[&task];
        if let Some(holder) = &record.holder
            && by != Some(CalledBy::Thread(holder.thread))
        {
            let text = format!(
                "{task} is ready for you. Take it with team_claim.\n\n{}",
                self.brief(task)
            );
            let draft = Draft::new(ItemKind::TaskReady, Sender::Runtime, text.into());
            let draft = Draft { team: Some(self.team), topic: Some(Topic::Task(task)), ..draft };
            cx.signal(holder.thread, ThreadSignal::Deliver(Box::new(draft)));
        }
    }

    fn insert_all(&mut self, records: Vec<TaskRecord>) {
        let blocked = records.iter().filter(|record| record.status == TaskStatus::Blocked);
        let edges: Vec<_> = blocked
            .flat_map(|record| record.depends_on.iter().map(|other| (*other, record.id)))
            .collect();
        for record in records {
            self.insert(record);
        }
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
        if record.status.has_ended() {
            self.ended.push(record.id);
        } else {
            self.open.insert(record.id);
            self.held.extend(holder.map(|holder| (holder, record.id)));
        }
        self.tasks.insert(record.id, record);
    }

    /// The one way in which a task changes: it keeps the indexes and the store true.
    fn change(&mut self, task: TaskId, change: impl FnOnce(&mut TaskRecord), cx: &mut Cx<'_>) {
        let Some(mut record) = self.tasks.remove(&task) else { return };
        let holder = record.holder.as_ref().map(|holder| holder.thread);
        self.ready.remove(&(holder, record.priority, task));
        self.open.remove(&task);
        if let Some(holder) = holder {
            self.held.remove(&(holder, task));
        }
        change(&mut record);
        let next_holder = record.holder.as_ref().map(|holder| holder.thread);
        self.untold.extend([Some(self.lead), holder, next_holder].into_iter().flatten());
        let assignee = record.holder.as_ref().map(|holder| holder.name.clone());
        cx.emit(EventKind::TaskChanged { team: self.team, task, status: record.status, assignee });
        cx.write(Write::Task(self.team, record.clone()));
        self.insert(record);
    }
}
