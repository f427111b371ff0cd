//! What a job is, and the part of the world that no crash takes back.

use std::{cell::RefCell, collections::BTreeMap};

use fastrand::Rng;

use crate::domain::{Changes, ThreadId};

/// Each task's result is its own number plus the results that it depends on. The job's is the sum.
pub struct Plan {
    pub members: Vec<&'static str>,
    pub tasks: Vec<Step>,
    /// Whether the tasks have assignees, or are announced by a broadcast.
    pub assigns: bool,
    pub forgetful_lead: bool,
    pub forgetful_members: bool,
    /// The files that each member has changed, and that are not merged.
    pub files: RefCell<BTreeMap<ThreadId, Vec<String>>>,
}

pub struct Step {
    pub depends_on: Vec<usize>,
    pub source: Source,
}

/// How a member comes by a task's own number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Itself,
    /// Itself, after asking for permission.
    Approval,
    Peer,
    Lead,
    Child,
    Person,
    /// Itself, after waiting for a reminder.
    Reminder,
}

impl Plan {
    pub fn new(rng: &mut Rng) -> Self {
        use Source::*;
        let step = |index: usize| Step {
            depends_on: (0..index)
                .filter(|other| other + 1 == index || rng.u32(0..4) == 0)
                .skip(usize::from(index == 2))
                .collect(),
            source: rng
                .choice([Itself, Itself, Itself, Approval, Peer, Lead, Child, Person, Reminder])
                .unwrap(),
        };
        let mut tasks: Vec<_> = (0..6).map(step).collect();
        tasks.truncate(rng.usize(1..=6));
        Self {
            members: ["a", "b", "c"][..rng.usize(2..=3)].into(),
            tasks,
            assigns: rng.bool(),
            forgetful_lead: rng.u32(0..3) == 0,
            forgetful_members: rng.u32(0..3) == 0,
            files: RefCell::default(),
        }
    }

    pub fn number(task: usize) -> u64 {
        10u64.pow(task as u32)
    }

    pub fn result(&self) -> u64 {
        let mut results: Vec<u64> = Vec::new();
        for (index, step) in self.tasks.iter().enumerate() {
            results.push(
                Self::number(index)
                    + step.depends_on.iter().map(|other| results[*other]).sum::<u64>(),
            );
        }
        results.iter().sum()
    }

    pub fn changes(&self, member: ThreadId) -> Changes {
        Changes::of(self.files.borrow().get(&member).cloned().unwrap_or_default(), None)
    }
}
