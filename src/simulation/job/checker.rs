//! Holds a job against guarantee 11. It goes by events, turns, items and the board, and reads
//! nothing of what the machines note about work.

use std::{collections::BTreeSet, rc::Rc};

use super::{agents::WAITING, plan::Plan};
use crate::{
    domain::{
        EventKind, ItemId, ItemKind, ItemState, LeftKind, OutcomeStatus, Provenance, Sender,
        Status, ThreadId, TurnId, TurnStatus,
    },
    machine::{
        message::attempt::Dispatch,
        record::{ItemRecord, Wake},
    },
    simulation::disk::Disk,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    WithItsResult,
    WithSomethingLeft,
}

pub struct JobChecker {
    lead: ThreadId,
    plan: Rc<Plan>,
    request: Option<ItemId>,
    ending: Option<Ending>,
    /// The running turns that were woken for more than a question, whose asker is told of a failure.
    turns_with_work: BTreeSet<TurnId>,
    /// The members whose last turn failed, and that have neither run again nor said so.
    owe_a_retry: BTreeSet<ThreadId>,
    /// The threads that have parked after failures. Their work is nobody's to wait for.
    given_up: BTreeSet<ThreadId>,
    /// Whether the host has resumed one of those, and so has set work going itself.
    host_revived: bool,
    active_members: BTreeSet<ThreadId>,
    /// Whether a member has replied, changed anything or been revived since the team was last at rest.
    has_changed: bool,
    news: usize,
    /// Not counting those that run again what an earlier one had.
    lead_turns: usize,
    lead_was_cut_short: bool,
}

impl JobChecker {
    pub fn new(lead: ThreadId, plan: Rc<Plan>) -> Self {
        Self {
            lead,
            plan,
            request: None,
            ending: None,
            turns_with_work: BTreeSet::new(),
            owe_a_retry: BTreeSet::new(),
            given_up: BTreeSet::new(),
            host_revived: false,
            active_members: BTreeSet::new(),
            has_changed: false,
            news: 0,
            lead_turns: 0,
            lead_was_cut_short: false,
        }
    }

    pub fn needs_request(&self) -> bool {
        self.request.is_none() && self.ending.is_none()
    }

    pub fn dispatched(&mut self, dispatch: &Dispatch) {
        if dispatch.items.iter().any(|item| item.wake == Wake::Now && !item.item.asks) {
            self.turns_with_work.insert(dispatch.start.envelope.turn);
        }
        if dispatch.start.envelope.thread == self.lead && !self.lead_was_cut_short {
            self.lead_turns += 1;
            assert!(
                self.lead_turns <= self.news,
                "the lead has had more turns than there was news"
            );
        }
    }

    /// `disk` is as the step with these events has left it.
    pub fn step(&mut self, events: &[EventKind], disk: &Disk) {
        for event in events {
            self.count_news(event, disk);
            self.follow_retries(event, disk);
            match event {
                EventKind::ItemAdmitted { item, kind: ItemKind::Prompt, .. } => {
                    self.request = Some(*item)
                }
                EventKind::ItemAdmitted { item, kind: ItemKind::ChildCompleted, from, .. } => {
                    assert!(
                        disk.items[item].text.excerpt() != WAITING,
                        "{from} was said to have completed while it waited"
                    );
                }
                EventKind::RequestsEnded { outcome } if outcome.thread == self.lead => {
                    let request = self.request.take().unwrap();
                    if outcome.status == OutcomeStatus::Completed {
                        self.ending = Some(self.judge(outcome, &disk.replies[&request], disk));
                    }
                }
                _ => {}
            }
        }
        self.follow_parking(events, disk);
    }

    /// News is what is said to the lead, what ends a request of its own, trouble that it can do
    /// something about, and a rest after a change.
    fn count_news(&mut self, event: &EventKind, disk: &Disk) {
        match event {
            EventKind::ItemAdmitted { item, kind, .. } if item.thread == self.lead => {
                let ends_request = disk.items[item]
                    .item
                    .outcome
                    .iter()
                    .any(|outcome| !outcome.requests.is_empty());
                match kind {
                    ItemKind::ChildCompleted if !ends_request => self.has_changed = true,
                    ItemKind::Notice | ItemKind::ChildNeedsAttention => {}
                    _ => self.news += 1,
                }
            }
            EventKind::TurnStalled { turn } if turn.thread != self.lead => self.news += 1,
            EventKind::TaskChanged { .. } | EventKind::FilesChanged { .. } => {
                self.has_changed = true
            }
            EventKind::TurnEnded { turn, status, .. } if turn.thread == self.lead => {
                self.lead_was_cut_short = *status != TurnStatus::Completed;
            }
            EventKind::StatusChanged { thread, status } if disk.profiles[thread].team.is_some() => {
                if matches!(status, Status::Idle | Status::Parked | Status::Stopped) {
                    self.active_members.remove(thread);
                } else {
                    self.active_members.insert(*thread);
                }
            }
            _ => {}
        }
        // A member that is paused keeps that status when its work is over.
        let is_done = |member: &ThreadId| {
            disk.threads[member].presence.status == Status::Paused && !self.can_move(*member, disk)
        };
        if matches!(event, EventKind::StatusChanged { .. })
            && self.active_members.iter().all(is_done)
        {
            self.news += usize::from(std::mem::take(&mut self.has_changed));
        }
    }

    fn follow_retries(&mut self, event: &EventKind, disk: &Disk) {
        match event {
            EventKind::TurnEnded { turn, status, .. } => {
                let had_work = self.turns_with_work.remove(turn);
                let is_member = disk.profiles[&turn.thread].team.is_some();
                if had_work && is_member && *status != TurnStatus::Completed {
                    self.owe_a_retry.insert(turn.thread);
                }
            }
            EventKind::TurnStarted { turn, .. } => {
                self.owe_a_retry.remove(&turn.thread);
            }
            EventKind::StatusChanged { thread, status: Status::Stopped }
            | EventKind::ItemAdmitted {
                kind: ItemKind::ChildFailed | ItemKind::ChildInterrupted,
                from: Sender::Thread(thread),
                ..
            } => {
                self.owe_a_retry.remove(thread);
            }
            _ => {}
        }
    }

    fn follow_parking(&mut self, events: &[EventKind], disk: &Disk) {
        let is_parked_by_failures = |id: &ThreadId| {
            disk.threads[id].holds.parked.is_some() && !disk.threads[id].holds.out_of_budget
        };
        let given_up: BTreeSet<_> =
            disk.threads.keys().copied().filter(is_parked_by_failures).collect();
        let was_asked = events.iter().any(
            |event| matches!(event, EventKind::ItemAdmitted { kind, .. } if kind.is_request()),
        );
        let is_live = |id: &ThreadId| disk.threads[id].presence.status != Status::Stopped;
        let is_revived = self.given_up.difference(&given_up).any(is_live);
        self.host_revived |= !was_asked && is_revived;
        self.has_changed |= is_revived;
        self.given_up = given_up;
    }

    /// Checks that a request which has completed did not end early, and that its `left` is true.
    fn judge(&self, outcome: &Provenance, reply: &str, disk: &Disk) -> Ending {
        let (mut tasks, mut unmerged) = (BTreeSet::new(), BTreeSet::new());
        for left in &outcome.left {
            match &left.kind {
                LeftKind::Task { task, .. } => {
                    tasks.insert(*task);
                }
                LeftKind::Unmerged { thread, changes, .. } => {
                    assert!(
                        changes.doubt.is_some()
                            || self.host_revived
                            || changes.files == self.plan.changes(*thread).files,
                        "{left:?} is not true"
                    );
                    unmerged.insert(*thread);
                }
                LeftKind::Denied { .. } => panic!("the lead was denied nothing"),
            }
        }
        if !self.host_revived {
            for thread in disk.threads.keys().filter(|thread| **thread != self.lead) {
                assert!(!self.can_move(*thread, disk), "the request ended while {thread} had work");
            }
            let open = disk.tasks.values().filter(|task| !task.status.has_ended());
            assert_eq!(tasks, open.map(|task| task.id).collect(), "these are not the open tasks");
            let files = self.plan.files.borrow();
            assert!(
                files.keys().all(|member| unmerged.contains(member)),
                "unmerged work is not listed"
            );
        }

        if outcome.left.is_empty() {
            assert_eq!(
                reply,
                self.plan.result().to_string(),
                "nothing is left, and the result is wrong"
            );
            return Ending::WithItsResult;
        }
        assert!(
            self.plan.forgetful_lead,
            "a lead that follows its briefing did not get the job done"
        );
        Ending::WithSomethingLeft
    }

    fn can_move(&self, thread: ThreadId, disk: &Disk) -> bool {
        let mut line = std::iter::successors(Some(thread), |id| disk.profiles[id].parent);
        let is_written_off = line.any(|id| {
            self.given_up.contains(&id) || disk.threads[&id].presence.status == Status::Stopped
        });
        let is_due = |item: &ItemRecord| item.state == ItemState::Pending && item.wake == Wake::Now;
        !is_written_off
            && (disk.threads[&thread].turns.running.is_some() || disk.items_of(thread).any(is_due))
    }

    pub fn finish(&self) -> Ending {
        assert_eq!(self.owe_a_retry, BTreeSet::new(), "these never ran again, and nobody was told");
        self.ending.expect("the job never ended")
    }
}
