//! The store as typed maps.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    domain::{
        Address, ApprovalId, ItemId, QuestionId, TaskId, TeamId, Text, ThreadId, Timer, TimerId,
        Timestamp,
    },
    machine::{
        Machine,
        message::{Signal, to_team::ListTasks},
        record::{
            AgentRecord, BodyId, ItemRecord, MemberRecord, OutcomeRecord, Profile, StoredOutcome,
            TaskRecord, TeamRecord, TenantRecord, ThreadRecord, Write,
        },
        team::{Found, Lookup, Team},
        thread::Thread,
    },
};

#[derive(Clone, Default)]
pub struct Disk {
    pub profiles: BTreeMap<ThreadId, Profile>,
    pub threads: BTreeMap<ThreadId, ThreadRecord>,
    pub busy: BTreeSet<ThreadId>,
    pub items: BTreeMap<ItemId, ItemRecord>,
    pub bodies: BTreeMap<BodyId, Text>,
    /// The text of each outcome, under the last of its requests.
    pub replies: BTreeMap<ItemId, String>,
    pub teams: BTreeMap<TeamId, TeamRecord>,
    pub members: BTreeMap<(TeamId, String), MemberRecord>,
    pub tasks: BTreeMap<(TeamId, TaskId), TaskRecord>,
    pub open_tasks: BTreeSet<(TeamId, TaskId)>,
    pub approvals: BTreeSet<ApprovalId>,
    pub questions: BTreeSet<QuestionId>,
    pub timers: BTreeMap<TimerId, Timer>,
    pub alarms: BTreeSet<(Timestamp, ThreadId)>,
    pub journals: BTreeSet<(ThreadId, u64)>,
    pub agents: BTreeMap<String, AgentRecord>,
    pub tenants: BTreeMap<String, TenantRecord>,
    pub signals: BTreeMap<u64, Signal>,
}

fn mark<T: Ord>(set: &mut BTreeSet<T>, value: T, is_in: bool) {
    if is_in {
        set.insert(value);
    } else {
        set.remove(&value);
    }
}

impl Disk {
    pub fn apply(&mut self, write: Write) {
        match write {
            Write::Profile(profile) => {
                self.profiles.insert(profile.id, (*profile).clone());
            }
            Write::Thread(id, record) => {
                self.threads.insert(id, *record);
            }
            Write::Busy(id, is_busy) => mark(&mut self.busy, id, is_busy),
            Write::Item(record) => {
                self.items.insert(record.item.id, (*record).clone());
            }
            Write::Body(id, text) => {
                self.bodies.insert(id, text);
            }
            Write::OpenTask(team, task, is_open) => {
                mark(&mut self.open_tasks, (team, task), is_open)
            }
            Write::Team(record) => {
                self.teams.insert(record.id, *record);
            }
            Write::Member(team, record) => {
                self.members.insert((team, record.name.clone()), record);
            }
            Write::Task(team, record) => {
                self.tasks.insert((team, record.id), record);
            }
            Write::Approval(id, open) => mark(&mut self.approvals, id, open.is_some()),
            Write::Question(id, open) => mark(&mut self.questions, id, open.is_some()),
            Write::Alarm(at, thread, is_set) => mark(&mut self.alarms, (at, thread), is_set),
            Write::Journal(thread, number, entry) => {
                mark(&mut self.journals, (thread, number), entry.is_some())
            }
            Write::Timer(id, Some(timer)) => {
                self.timers.insert(id, *timer);
            }
            Write::Timer(id, None) => {
                self.timers.remove(&id);
            }
            Write::Tenant(record) => {
                self.tenants.insert(record.name.clone(), *record);
            }
            Write::Agent(record) => {
                self.agents.insert(record.name.clone(), record);
            }
            Write::Signal(number, Some(signal)) => {
                self.signals.insert(number, *signal);
            }
            Write::Signal(number, None) => {
                self.signals.remove(&number);
            }
            Write::Outcome(id, OutcomeRecord { outcome: StoredOutcome::Is(outcome), .. }) => {
                self.replies.insert(id, outcome.text);
            }
            // No machine reads these back.
            Write::Outcome(..)
            | Write::TurnStart(_)
            | Write::TurnEnd(..)
            | Write::Transcript(..)
            | Write::TeamName(..)
            | Write::Led(..)
            | Write::Travel(..)
            | Write::ParcelPart(..)
            | Write::Key(..) => {}
            Write::Child(..) | Write::LastId(_) | Write::Erased(_) | Write::Delete(_) => {}
        }
    }

    /// Fails if a part of the thread has changed without its record being written.
    pub fn assert_stored(&self, thread: &Thread) {
        let stored = &self.threads[&thread.id()];
        let mut known = thread.record();
        // These may wait for the next write.
        known.admitted = stored.admitted;
        known.exchanges = stored.exchanges.clone();
        known.turns.last_active = stored.turns.last_active;
        assert_eq!(format!("{known:?}"), format!("{stored:?}"), "{} is not stored", thread.id());
    }

    pub fn items_of(&self, thread: ThreadId) -> impl DoubleEndedIterator<Item = &ItemRecord> {
        self.items.range(thread.item(0)..=thread.item(u64::MAX)).map(|(_, item)| item)
    }

    pub fn look_up(&self, Lookup { team, mut records, mut contents, page }: Lookup) -> Found {
        let board = self.tasks.iter().filter(|((own, _), _)| *own == team).map(|(_, task)| task);
        if let Some(page) = page {
            for task in board.clone().filter(|task| page.lists(task)).take(ListTasks::LOOK_AT) {
                records.insert(task.id);
                contents.insert(task.id);
            }
        }
        let content = |id: TaskId| Some((id, self.bodies.get(&BodyId(team.0, id.0))?.clone()));
        Found {
            records: board.filter(|task| records.contains(&task.id)).cloned().collect(),
            contents: contents.into_iter().filter_map(content).collect(),
        }
    }

    pub fn load(&self, address: Address) -> Machine {
        match address {
            Address::Thread(id) => {
                let record = self.threads[&id].clone();
                let items = self
                    .items
                    .range(id.item(record.floor)..=id.item(u64::MAX))
                    .map(|(_, item)| item.clone())
                    .collect();
                Machine::Thread(Box::new(Thread::load(self.profiles[&id].clone(), record, items)))
            }
            Address::Team(id) => {
                let members = self
                    .members
                    .iter()
                    .filter(|((team, _), _)| *team == id)
                    .map(|(_, member)| member.clone());
                let tasks = self
                    .open_tasks
                    .iter()
                    .filter(|(team, _)| *team == id)
                    .map(|key| self.tasks[key].clone());
                Machine::Team(Box::new(Team::load(
                    self.teams[&id].clone(),
                    members.collect(),
                    tasks.collect(),
                )))
            }
        }
    }
}
