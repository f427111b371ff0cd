//! Lets the jobs of a store end, and holds its events against guarantee 11.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use teamwake::*;

use super::{
    JOBS,
    agents::{KINDS, RESULT, WAITING},
    run_job, start,
};

#[derive(Debug, Default)]
pub struct Tally {
    with_their_result: usize,
    with_something_left: usize,
    pub crashed_turns: usize,
    lead_turns: usize,
    news: usize,
}

#[tokio::main(worker_threads = 2)]
pub async fn audit(dir: &Path, tally: &mut Tally) {
    let runtime = start(dir.into()).await;
    let jobs = futures::future::try_join_all((0..JOBS).map(|job| run_job(&runtime, job)));
    let outcomes = tokio::time::timeout(Duration::from_secs(300), jobs).await;
    let outcomes = outcomes.expect("a job is stranded").unwrap();
    let events = runtime.events(0).take(runtime.last_event() as usize);
    let events: Vec<_> = events.map_ok(|event| event.kind).try_collect().await.unwrap();

    for (outcome, kind) in outcomes.iter().zip(KINDS.iter().cycle()) {
        let mut job = Job::new(outcome.provenance.thread);
        for event in &events {
            job.follow(event, &runtime).await;
        }
        assert!(job.lead_turns <= job.news, "a lead had more turns than news: {job:?}");
        let left = outcome.left().iter().map(|left| match left.kind {
            LeftKind::Task { task, .. } => task,
            _ => panic!("{left:?} is not true"),
        });
        assert_eq!(left.collect::<HashSet<_>>(), job.open_tasks, "{outcome:?}");
        if job.open_tasks.is_empty() {
            assert_eq!(outcome.text, RESULT);
            tally.with_their_result += 1;
        } else {
            // A member that forgets the same task twice, in silence, does not wake its lead again.
            assert!(kind.contains("forgetful"), "{outcome:?}");
            tally.with_something_left += 1;
        }
        tally.crashed_turns += job.crashed_turns;
        tally.lead_turns += job.lead_turns;
        tally.news += job.news;
    }
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
    runtime.shutdown(Duration::ZERO).await.unwrap();
}

/// What the events say of one job.
#[derive(Debug)]
struct Job {
    lead: ThreadId,
    team: Option<TeamId>,
    parents: HashMap<ThreadId, ThreadId>,
    statuses: HashMap<ThreadId, Status>,
    open_tasks: HashSet<TaskId>,
    /// Whether a member has replied or the board has changed since the team was last at rest.
    has_changed: bool,
    news: usize,
    /// Not counting those that run again what an earlier one had.
    lead_turns: usize,
    lead_was_cut_short: bool,
    crashed_turns: usize,
}

impl Job {
    fn new(lead: ThreadId) -> Self {
        Self {
            lead,
            team: None,
            parents: HashMap::new(),
            statuses: HashMap::new(),
            open_tasks: HashSet::new(),
            has_changed: false,
            news: 0,
            lead_turns: 0,
            lead_was_cut_short: false,
            crashed_turns: 0,
        }
    }

    fn has(&self, thread: ThreadId) -> bool {
        thread == self.lead || self.parents.contains_key(&thread)
    }

    fn is_at_rest(&self) -> bool {
        let members = self.statuses.iter().filter(|(id, _)| self.parents[id] == self.lead);
        members
            .map(|(_, status)| status)
            .all(|status| matches!(status, Status::Idle | Status::Parked | Status::Stopped))
    }

    async fn follow(&mut self, event: &EventKind, runtime: &Runtime) {
        match *event {
            EventKind::ThreadCreated { thread, parent: Some(parent), .. } if self.has(parent) => {
                self.parents.insert(thread, parent);
            }
            EventKind::TeamCreated { team, lead, .. } if lead == self.lead => {
                self.team = Some(team)
            }
            EventKind::TaskChanged { team, task, status, .. } if self.team == Some(team) => {
                self.has_changed = true;
                self.open_tasks.insert(task);
                if status == TaskStatus::Completed {
                    self.open_tasks.remove(&task);
                }
            }
            EventKind::StatusChanged { thread, status, .. }
                if self.parents.contains_key(&thread) =>
            {
                self.statuses.insert(thread, status);
                if self.is_at_rest() {
                    self.news += usize::from(std::mem::take(&mut self.has_changed));
                }
            }
            EventKind::ItemAdmitted { item, kind, .. } if item.thread() == self.lead => {
                self.count_item(kind, runtime.item(item).await.unwrap().mail);
            }
            EventKind::TurnStarted { turn, .. } if turn.thread() == self.lead => {
                self.lead_turns += usize::from(!self.lead_was_cut_short);
            }
            EventKind::TurnEnded { turn, status, .. } if self.has(turn.thread()) => {
                self.crashed_turns += usize::from(status == TurnStatus::Crashed);
                if turn.thread() == self.lead {
                    self.lead_was_cut_short = status != TurnStatus::Completed;
                }
            }
            EventKind::RequestsEnded { ref outcome, .. }
                if outcome.thread == self.lead && outcome.status == OutcomeStatus::Completed =>
            {
                assert!(self.is_at_rest(), "a request ended early: {self:?}");
            }
            _ => {}
        }
    }

    fn count_item(&mut self, kind: ItemKind, mail: Mail) {
        let ends_request = mail.item.outcome.is_some_and(|outcome| !outcome.requests.is_empty());
        if kind == ItemKind::ChildCompleted {
            assert_ne!(mail.text, WAITING, "a member was said to have completed while it waited");
        }
        match kind {
            ItemKind::ChildCompleted if !ends_request => self.has_changed = true,
            ItemKind::Notice => {}
            _ => self.news += 1,
        }
    }
}
