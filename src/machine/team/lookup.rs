//! What must be read from the store for a team before it can handle an input.
//!
//! A board keeps only its open tasks in memory, and of those no long content. A machine cannot read,
//! so its driver asks it what it lacks, reads that, and preloads it for one step.

use std::collections::BTreeSet;

use super::{Team, board::Board};
use crate::{
    domain::{TaskId, TaskStatus, TeamId, Text},
    machine::{
        message::{
            TeamInput,
            to_team::{
                AddMember, AddTasks, AssignTask, Claim, EndTask, GetTask, ListTasks, TeamCall,
            },
        },
        record::TaskRecord,
    },
};

/// What to read. Whatever of it is not stored is left out.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub team: TeamId,
    pub records: BTreeSet<TaskId>,
    /// The tasks whose long contents are wanted.
    pub contents: BTreeSet<TaskId>,
    /// The first tasks of this page are wanted, with their contents.
    pub page: Option<ListTasks>,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub records: Vec<TaskRecord>,
    pub contents: Vec<(TaskId, Text)>,
}

impl Team {
    /// None if it has all that it needs.
    pub fn lookup(&self, input: &TeamInput) -> Option<Lookup> {
        let TeamInput::Call(by, call) = input else { return None };
        let board = &self.board;
        let mut wanted = Lookup {
            team: self.record.id,
            records: BTreeSet::new(),
            contents: BTreeSet::new(),
            page: None,
        };
        match call {
            TeamCall::AddMember(AddMember(new), _) => wanted.brief(new.claim?, board),
            TeamCall::AddTasks(AddTasks(tasks), _) => {
                let names = tasks.iter().flat_map(|task| &task.depends_on);
                for other in names.filter_map(|name| name.parse().ok()) {
                    wanted.record(other, board);
                }
            }
            TeamCall::ListTasks(page, _) if page.status.is_none_or(TaskStatus::has_ended) => {
                wanted.page = Some(*page);
            }
            TeamCall::ListTasks(page, _) => {
                for task in board.listed(*page) {
                    wanted.whole(task.id, board);
                }
            }
            TeamCall::GetTask(GetTask(task), _) => wanted.whole(*task, board),
            TeamCall::Claim(Claim { task, member }, _) => {
                let claimant = self.claimant(*by, member.as_deref()).ok()?;
                wanted.brief(task.or_else(|| board.next_for(claimant.thread))?, board);
            }
            TeamCall::EndTask(EndTask { task, .. }, _) => {
                wanted.record(*task, board);
                for dependent in board.offered_after(*task) {
                    wanted.brief(dependent, board);
                }
            }
            TeamCall::AssignTask(AssignTask { task, .. }, _) => wanted.brief(*task, board),
            TeamCall::Message(..)
            | TeamCall::Broadcast(..)
            | TeamCall::GetRoster(..)
            | TeamCall::FindMember(..)
            | TeamCall::Shutdown(..)
            | TeamCall::Cleanup(..)
            | TeamCall::Resume(..) => {}
        }
        let lacks = !wanted.records.is_empty() || !wanted.contents.is_empty();
        (lacks || wanted.page.is_some()).then_some(wanted)
    }

    /// It is forgotten once the next input is handled.
    pub fn preload(&mut self, found: Found) {
        self.board.preload(found);
    }
}

impl Lookup {
    fn record(&mut self, task: TaskId, board: &Board) {
        if !board.contains(task) {
            self.records.insert(task);
        }
    }

    /// A task with its content.
    fn whole(&mut self, task: TaskId, board: &Board) {
        self.record(task, board);
        if !board.get(task).is_ok_and(|record| record.content.whole().is_some()) {
            self.contents.insert(task);
        }
    }

    /// A task, and those whose results come with it.
    fn brief(&mut self, task: TaskId, board: &Board) {
        self.whole(task, board);
        for other in board.get(task).iter().flat_map(|record| &record.depends_on) {
            self.record(*other, board);
        }
    }
}
