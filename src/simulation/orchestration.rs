//! Holds each step against what checks, timers, questions, tenants and journals promise. It shares
//! no logic with the machines.

use std::collections::{BTreeMap, BTreeSet};

use super::disk::Disk;
use crate::{
    domain::{EventKind, ItemId, OutcomeStatus, Provenance, QuestionId, ThreadId, TimerId},
    machine::{Policy, record::Life},
};

pub struct OrchestrationChecker {
    has_check: bool,
    most_refusals: u32,
    /// Of the tenant, until the host sets its quota.
    most_turns: Option<u64>,
    tenants_turns: u64,
    /// The refusals since each thread's work last passed or ended.
    refusals: BTreeMap<ThreadId, u32>,
    questions: BTreeSet<QuestionId>,
    /// The item that each timer last made.
    fired: BTreeMap<TimerId, ItemId>,
    ended: BTreeSet<ItemId>,
}

impl OrchestrationChecker {
    pub fn new(has_check: bool, policy: &Policy) -> Self {
        Self {
            has_check,
            most_refusals: policy.max_refusals,
            most_turns: policy.default_quota.budget.turns,
            tenants_turns: 0,
            refusals: BTreeMap::new(),
            questions: BTreeSet::new(),
            fired: BTreeMap::new(),
            ended: BTreeSet::new(),
        }
    }

    /// `disk` is as the step with these events has left it.
    pub fn step(&mut self, events: &[EventKind], disk: &Disk) {
        let mut has_passed = false;
        for event in events {
            match event {
                EventKind::WorkChecked { thread, task: None, refusal } => {
                    has_passed = refusal.is_none();
                    let refusals = self.refusals.entry(*thread).or_default();
                    *refusals += u32::from(!has_passed);
                    assert!(*refusals <= self.most_refusals + 1, "{thread} is sent back for ever");
                }
                EventKind::WorkChecked { thread, refusal: None, .. } => {
                    self.refusals.remove(thread);
                }
                EventKind::RequestsEnded { outcome } => {
                    self.refusals.remove(&outcome.thread);
                    self.ended.extend(&outcome.requests);
                    if outcome.status == OutcomeStatus::Completed {
                        self.completed(outcome, has_passed, disk);
                    }
                }
                EventKind::TimerFired { timer, item } => self.timer_fired(*timer, *item, disk),
                EventKind::QuestionAsked { question } => {
                    assert!(self.questions.insert(question.id))
                }
                EventKind::QuestionEnded { question, .. } => {
                    assert!(self.questions.remove(question), "{question} ended twice");
                }
                EventKind::TurnStarted { turn, .. } => self.turn_started(turn.thread, disk),
                _ => {}
            }
        }
    }

    fn completed(&self, outcome: &Provenance, has_passed: bool, disk: &Disk) {
        let (id, thread) = (outcome.thread, &disk.threads[&outcome.thread]);
        let needs_check = self.has_check && !thread.approvals.needs_plan;
        assert!(has_passed || !needs_check, "{id} has completed unchecked");

        let is_typed = outcome.requests.iter().any(|id| disk.items[id].item.reply_schema.is_some());
        let has_value = outcome.value.as_ref().is_some_and(|value| value.is_u64());
        assert_eq!(has_value, is_typed, "the value of {id} is not what was asked for");

        let has_reported_early = thread.turns.running.is_some();
        let waits = self.questions.iter().any(|question| question.thread == id)
            || disk.timers.values().any(|timer| timer.thread == id && timer.schedule.is_none());
        assert!(
            !waits || has_reported_early || thread.life != Life::Live,
            "{id} has completed while it waited for a person or a reminder"
        );
    }

    fn timer_fired(&mut self, timer: TimerId, item: ItemId, disk: &Disk) {
        let thread = &disk.threads[&timer.thread];
        assert!(thread.holds.paused.is_none(), "{timer} has fired during a pause");
        assert!(matches!(thread.life, Life::Spawned | Life::Live), "{timer} outlives its thread");
        if let Some(last) = self.fired.insert(timer, item) {
            assert!(self.ended.contains(&last), "{timer} has fired again while {last} is open");
        }
    }

    fn turn_started(&mut self, thread: ThreadId, disk: &Disk) {
        let Some(name) = &disk.profiles[&thread].tenant else { return };
        let tenant = &disk.tenants[name];
        self.tenants_turns += 1;
        assert!(!tenant.held, "{thread} runs while its tenant is held");
        assert_eq!(tenant.spent.turns, self.tenants_turns, "the tenant miscounts its turns");
        assert!(
            tenant.quota.is_some() || self.most_turns.is_none_or(|most| self.tenants_turns <= most),
            "{thread} runs over its tenant's budget"
        );
    }

    pub fn finish(&self, disk: &Disk) {
        assert!(
            self.questions.is_empty() && disk.timers.is_empty() && disk.alarms.is_empty(),
            "a question, a timer or an alarm is left in the store"
        );
        let entries = disk
            .threads
            .iter()
            .flat_map(|(id, thread)| (1..=thread.journal.entries).map(|number| (*id, number)));
        assert_eq!(disk.journals, entries.collect(), "a journal has lost or kept the wrong rows");
    }
}
