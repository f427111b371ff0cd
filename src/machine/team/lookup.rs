//! What a team must be lent before it can handle an input.
//!
//! A board keeps only its open tasks in memory, and of those no long content. A machine cannot read,
//! so its driver asks it what it lacks, reads that, and lends it for one step.

use std::collections::BTreeSet;

use super::{Call, Input, Team, board::Board};
use crate::{
    domain::{TaskId, TaskStatus, TeamId, Text},
    machine::{
        record::TaskRecord,
        thread::{BATCH, Role},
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
    pub page: Option<TaskPage>,
}

#[derive(Debug)]
pub(crate) struct Found {
    pub records: Vec<TaskRecord>,
    pub contents: Vec<(TaskId, Text)>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct TaskPage {
    pub status: Option<TaskStatus>,
    pub after: Option<TaskId>,
}

impl TaskPage {
    /// One task more than a page has, which shows whether there is a next.
    pub const LOOK_AT: usize = BATCH + 1;

    pub fn lists(&self, task: &TaskRecord) -> bool {
        Some(task.id) > self.after && self.status.is_none_or(|status| task.status == status)
    }
}

impl Team {
    /// None if it has all that it needs.
    pub fn lookup(&self, input: &Input) -> Option<Lookup> {
        let Input::Call(by, call, _) = input else { return None };
        let board = &self.board;
        let (records, contents) = (BTreeSet::new(), BTreeSet::new());
        let mut wanted = Lookup { team: self.record.id, records, contents, page: None };
        match call {
            Call::Enrol(birth) => {
                if let Role::Member { claim: Some(task), .. } = birth.role {
                    wanted.brief(task, board);
                }
            }
            Call::AddTasks(tasks) => {
                let names = tasks.iter().flat_map(|task| &task.depends_on);
                for other in names.filter_map(|name| name.parse().ok()) {
                    wanted.record(other, board);
                }
            }
            Call::ListTasks { status, after } => {
                let page = TaskPage { status: *status, after: *after };
                if status.is_none_or(TaskStatus::has_ended) {
                    wanted.page = Some(page);
                } else {
                    for task in board.listed(page) {
                        wanted.whole(task.id, board);
                    }
                }
            }
            Call::GetTask(task) => wanted.whole(*task, board),
            Call::Claim { task, member } => {
                let claimant = self.claimant(*by, member.as_deref()).ok()?;
                wanted.brief(task.or_else(|| board.next_for(claimant.thread))?, board);
            }
            Call::EndTask { task, .. } => {
                wanted.record(*task, board);
                for dependent in board.offered_after(*task) {
                    wanted.brief(dependent, board);
                }
            }
            Call::AssignTask { task, .. } => wanted.brief(*task, board),
            Call::Message { .. }
            | Call::Broadcast(_)
            | Call::Roster
            | Call::Find { .. }
            | Call::View { .. }
            | Call::Shutdown { .. }
            | Call::Cleanup { .. }
            | Call::Resume => {}
        }
        let lacks = !wanted.records.is_empty() || !wanted.contents.is_empty();
        (lacks || wanted.page.is_some()).then_some(wanted)
    }

    /// It is forgotten once the next input is handled.
    pub fn lend(&mut self, found: Found) {
        self.board.lend(found);
    }
}

impl Lookup {
    fn record(&mut self, task: TaskId, board: &Board) {
        if !board.contains(task) {
            self.records.insert(task);
        }
    }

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
