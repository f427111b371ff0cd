//! Holds what the outside sees (events, replies and dispatched turns) against the guarantees. It
//! shares no logic with the machines.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use super::{disk::Disk, reply::Promise};
use crate::{
    domain::{
        Address, Envelope, EventKind, ItemId, ItemKind, ItemState, Provenance, Status, TaskStatus,
        TeamId, ThreadId, TurnId, TurnStatus,
    },
    machine::{
        message::{Control, Letter, ThreadInput, to_thread::ThreadCall},
        record::{Phase, Wake},
    },
};

/// How many of a failed run's last entries are printed.
const STORY: usize = 120;

enum Entry {
    Note(String),
    Posted(Letter),
    Called(Address, Box<dyn Debug>),
    Event(EventKind),
}

#[derive(Default)]
pub struct Checker {
    trace: Vec<Entry>,
    max_turns: Option<u64>,
    turns_of_tree: BTreeMap<ThreadId, u64>,
    roots: BTreeMap<ThreadId, ThreadId>,
    statuses: BTreeMap<ThreadId, Status>,
    running: BTreeMap<ThreadId, TurnId>,
    started: BTreeMap<TurnId, Vec<ItemId>>,
    ended: BTreeMap<TurnId, TurnStatus>,
    unsettled: BTreeSet<ItemId>,
    /// Items that a turn has started with.
    tried: BTreeSet<ItemId>,
    open: BTreeSet<ItemId>,
    outcomes: BTreeMap<ItemId, Provenance>,
    archived: BTreeSet<TeamId>,
    /// The paused threads that a host prompt has reached.
    prompted: BTreeSet<ThreadId>,
    resumes: usize,
}

impl Checker {
    pub fn new(max_turns: Option<u64>) -> Self {
        Self { max_turns, ..Self::default() }
    }

    pub fn turns(&self) -> usize {
        self.started.len()
    }

    pub fn archived(&self) -> usize {
        self.archived.len()
    }

    pub fn note(&mut self, note: String) {
        self.trace.push(Entry::Note(note));
    }

    pub fn host_resumed(&mut self) {
        self.resumes += 1;
    }

    pub fn lift_holds(&mut self) {
        self.max_turns = None;
    }

    pub fn posted(&mut self, letter: &Letter) {
        self.trace.push(Entry::Posted(letter.clone()));
    }

    pub fn called(&mut self, letter: &Letter, call: Box<dyn Debug>) {
        if let Letter::Thread(_, ThreadInput::Call(ThreadCall::ApplyControl(order, _))) = letter
            && order.0 == Control::Resume
        {
            self.host_resumed();
        }
        self.trace.push(Entry::Called(letter.address(), call));
    }

    pub fn story(&self) -> String {
        let lines =
            self.trace[self.trace.len().saturating_sub(STORY)..].iter().map(|entry| match entry {
                Entry::Note(note) => format!("-- {note}\n"),
                Entry::Posted(letter) => format!("-> {:.170}\n", format!("{letter:?}")),
                Entry::Called(to, call) => {
                    format!("-> {to} {:.170}\n", format!("{call:?}"))
                }
                Entry::Event(event) => format!("   {event:?}\n"),
            });
        lines.collect()
    }

    pub fn promised(&self, promise: Promise, disk: &Disk) {
        match promise {
            Promise::Stored(item) => {
                assert!(
                    disk.items.contains_key(&item),
                    "{item} was acknowledged and is not on disk"
                );
            }
            Promise::Archived(team) => {
                assert!(
                    self.archived.contains(&team),
                    "cleanup of {team} returned before it was archived"
                );
            }
            Promise::Covered(items) => {
                for id in items {
                    assert!(
                        matches!(disk.items[&id].state, ItemState::InTurn { .. }),
                        "{id} was read and is not covered"
                    );
                }
            }
        }
    }

    pub fn dispatched(&mut self, envelope: &Envelope) {
        let turn = envelope.turn;
        assert!(
            envelope.items.iter().map(|item| &item.id).eq(&self.started[&turn]),
            "{turn} is not the turn that was stored"
        );

        for item in &envelope.items {
            assert!(
                item.team.is_none_or(|team| !self.archived.contains(&team)),
                "{turn} is a stale wake, for {}",
                item.id
            );
            assert!(
                self.tried.insert(item.id) || item.redelivered,
                "{} comes again, unmarked",
                item.id
            );
            let is_outcome = matches!(
                item.kind,
                ItemKind::ChildCompleted | ItemKind::ChildFailed | ItemKind::ChildInterrupted
            );
            assert_eq!(is_outcome, item.outcome.is_some(), "{} has lost its provenance", item.id);
            for request in item.outcome.iter().flat_map(|outcome| &outcome.requests) {
                assert_eq!(
                    self.outcomes.get(request),
                    item.outcome.as_ref(),
                    "{} is not how {request} ended",
                    item.id
                );
            }
            assert!(
                !item.kind.is_request() || self.open.contains(&item.id),
                "{} runs after it has ended",
                item.id
            );
        }
        for covered in &envelope.covered {
            assert_eq!(
                self.ended[&covered.covered_by],
                TurnStatus::Completed,
                "the cover of {} outlived a failed turn",
                covered.item
            );
        }
    }

    pub fn event(&mut self, event: EventKind) {
        self.trace.push(Entry::Event(event.clone()));
        match event {
            EventKind::StatusChanged { thread, status } => {
                match (self.statuses.insert(thread, status), status) {
                    (Some(Status::Stopping), Status::Stopped) => {}
                    (Some(Status::Stopping | Status::Stopped), _) => {
                        panic!("{thread} came back from shutdown")
                    }
                    (Some(Status::Paused), Status::Stopping | Status::Stopped) => {}
                    (Some(Status::Paused), _) => assert!(
                        self.prompted.remove(&thread) || self.resumes > 0,
                        "the pause of {thread} did not hold"
                    ),
                    _ => {}
                }
            }
            EventKind::ThreadCreated { thread, parent, .. } => {
                self.roots.insert(thread, parent.map_or(thread, |parent| self.roots[&parent]));
            }
            EventKind::ItemAdmitted { item, kind, .. } => {
                assert!(self.unsettled.insert(item), "{item} was admitted twice");
                let lifts = kind == ItemKind::Prompt
                    && self.statuses.get(&item.thread) == Some(&Status::Paused);
                self.prompted.extend(lifts.then_some(item.thread));
                self.open.extend(kind.is_request().then_some(item));
            }
            EventKind::ItemsSettled { items, state } => {
                for item in &items {
                    assert!(self.unsettled.remove(item), "{item} was settled twice")
                }
                if let ItemState::Delivered { turn } | ItemState::Covered { turn } = state {
                    assert!(
                        self.ended.contains_key(&turn),
                        "{items:?} were consumed before {turn} ended"
                    );
                }
            }
            EventKind::TurnStarted { turn, items, .. } => {
                let status = self.statuses.get(&turn.thread);
                assert_eq!(
                    status,
                    Some(&Status::Starting),
                    "{turn} started in a thread that had no reason or right to"
                );
                assert_eq!(self.running.insert(turn.thread, turn), None, "{turn} overlaps another");
                assert!(
                    items.iter().all(|item| self.unsettled.contains(item)),
                    "{turn} has an item that was consumed"
                );
                self.started.insert(turn, items);
                let turns = self.turns_of_tree.entry(self.roots[&turn.thread]).or_default();
                *turns += 1;
                assert!(
                    self.max_turns.is_none_or(|max| *turns <= max),
                    "{turn} is over the budget"
                );
            }
            EventKind::TurnEnded { turn, status, .. } => {
                assert_eq!(
                    self.running.remove(&turn.thread),
                    Some(turn),
                    "{turn} ended without running"
                );
                self.ended.insert(turn, status);
            }
            EventKind::RequestsEnded { outcome } => {
                for request in &outcome.requests {
                    assert!(self.open.remove(request), "{request} ended twice");
                    self.outcomes.insert(*request, outcome.clone());
                }
            }
            EventKind::TeamArchived { team, .. } => {
                assert!(self.archived.insert(team), "{team} was archived twice")
            }
            _ => {}
        }
    }

    /// Once all is at rest, nothing may be left undone, and every count must be true.
    pub fn finish(&self, disk: &Disk) {
        assert_eq!(self.open, BTreeSet::new(), "these requests never ended");
        assert!(
            disk.signals.is_empty() && disk.busy.is_empty() && disk.approvals.is_empty(),
            "work is left in the store"
        );
        let is_stopped = |thread: &ThreadId| self.statuses.get(thread) == Some(&Status::Stopped);
        for item in &self.unsettled {
            let record = &disk.items[item];
            assert!(
                record.wake == Wake::Never && record.state == ItemState::Pending,
                "the wake for {item} was lost"
            );
            let retired = record.item.team.is_some_and(|team| self.archived.contains(&team));
            assert!(!retired && !is_stopped(&item.thread), "{item} is pending for ever");
        }
        for record in disk.items.values().filter(|record| {
            record.item.team.is_none()
                && !record.must_not_return
                && !is_stopped(&record.item.id.thread)
        }) {
            if let ItemState::Covered { turn } = record.state
                && !record.item.kind.is_request()
            {
                assert_eq!(
                    self.ended[&turn],
                    TurnStatus::Completed,
                    "the cover of {} outlived a failed turn",
                    record.item.id
                );
            }
        }
        for (id, record) in &disk.threads {
            let (status, parent) = (record.presence.status, disk.profiles[id].parent);
            assert!(matches!(status, Status::Idle | Status::Stopped), "{id} is still {status}");
            assert_eq!(record.session.waits_for_worker, None, "{id} waits for no turn");
            assert!(
                is_stopped(id) || record.waits_for().next().is_none() && !record.presence.at_work,
                "{id} is idle and still has work"
            );
            assert!(
                is_stopped(id) || !parent.as_ref().is_some_and(is_stopped),
                "{id} outlives its parent"
            );
            let live = disk
                .profiles
                .values()
                .filter(|other| other.root == *id && other.id != *id && !is_stopped(&other.id));
            assert_eq!(record.root.descendants, live.count(), "{id} miscounts its tree");
            let told: BTreeSet<_> = (parent
                .into_iter()
                .flat_map(|parent| disk.items.range(parent.item(0)..=parent.item(u64::MAX))))
            .flat_map(|(_, record)| {
                record.item.outcome.iter().flat_map(|outcome| &outcome.requests)
            })
            .collect();
            let mut own = self.outcomes.keys().filter(|request| request.thread == *id);
            assert!(
                parent.is_none() || own.all(|request| told.contains(request)),
                "an outcome of {id} never reached its parent"
            );
        }
        for (id, team) in &disk.teams {
            assert!(
                self.archived.contains(id)
                    || team.phase == Phase::Active && !is_stopped(&team.lead),
                "the cleanup of {id} never ended"
            );
        }
        for (id, team) in disk.teams.iter().filter(|(_, team)| team.phase == Phase::Active) {
            let open = disk
                .tasks
                .iter()
                .filter(|((team, _), task)| team == id && !task.status.has_ended());
            let known = disk.threads[&team.lead].loose_ends.tasks.get(id);
            assert_eq!(
                known.map_or(0, |tasks| tasks.len()),
                open.count(),
                "the lead of {id} is wrong about its board"
            );
        }
        for member in disk.members.values() {
            assert_eq!(
                member.presence, disk.threads[&member.thread].presence,
                "the team is wrong about {}",
                member.thread
            );
        }
        for task in disk
            .tasks
            .values()
            .filter(|task| !matches!(task.status, TaskStatus::Completed | TaskStatus::Cancelled))
        {
            assert!(
                task.holder
                    .as_ref()
                    .is_none_or(|holder| holder.name == "lead" || !is_stopped(&holder.thread)),
                "{} is held by a stopped member",
                task.id
            );
        }
    }
}
