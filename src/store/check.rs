//! The invariants of a store, checked a page of rows at a time.

use std::collections::{BTreeSet, HashMap};

use super::{
    Store,
    backend::{Bytes, Pages, Range, Reader},
    format::{self, KEY_BYTES, Table, damaged, decode, number},
};
use crate::{
    domain::{Approval, Event, ItemId, Result, TaskId, TeamId, ThreadId},
    machine::record::{Body, BodyId, ThreadRecord, Write},
};

/// A store that has more is checked no further.
const MOST_PROBLEMS: usize = 1000;

impl Store {
    pub async fn check(&self) -> Result<Vec<String>> {
        problems(&mut *self.view().await?).await
    }
}

/// Decodes a row into the write that would store it, unless it is a counter or a run of events.
pub(super) fn parse(row: &(Bytes, Bytes)) -> Result<Option<Write>> {
    let key = &row.0;
    if key.len() > KEY_BYTES {
        return Err(damaged(&key[..KEY_BYTES], "its key is too long"));
    }
    let (thread, team) = (|| number(key, 0).map(ThreadId), || number(key, 0).map(TeamId));
    Ok(Some(match Table::of(key).ok_or_else(|| damaged(key, "it is in no table"))? {
        Table::Ids | Table::Events => return Ok(None),
        Table::Threads if number(key, 1)? == 0 => Write::Profile(decode(row)?),
        Table::Threads => Write::Thread(thread()?, decode(row)?),
        Table::Busy => Write::Busy(thread()?, true),
        Table::Items => Write::Item(decode(row)?),
        Table::Bodies => Write::Body(BodyId(number(key, 0)?, number(key, 1)?), decode(row)?),
        Table::Led => Write::Led(thread()?, TeamId(number(key, 1)?)),
        Table::OpenTasks => Write::OpenTask(team()?, TaskId(number(key, 1)?), true),
        Table::Outcomes => Write::Outcome(thread()?.item(number(key, 1)?), decode(row)?),
        Table::Turns if number(key, 2)? == 0 => Write::TurnStart(decode(row)?),
        Table::Turns => Write::TurnEnd(thread()?.turn(number(key, 1)?), decode(row)?),
        Table::Teams => Write::Team(decode(row)?),
        Table::TeamNames => Write::TeamName(thread()?, decode(row)?),
        Table::Members => Write::Member(team()?, decode(row)?),
        Table::Tasks => Write::Task(team()?, decode(row)?),
        Table::Children => Write::Child(thread()?, ThreadId(number(key, 1)?)),
        Table::Approvals => {
            decode(row).map(|approval: Approval| Write::Approval(approval.id, Some(approval)))?
        }
        Table::Agents => Write::Agent(decode(row)?),
        Table::Erased => Write::Erased(number(key, 0)?),
        Table::Keys => Write::Key(
            crate::machine::message::Key(String::from_utf8_lossy(&key[1..]).into()),
            decode(row)?,
        ),
        Table::Signals => Write::Signal(number(key, 0)?, Some(decode(row)?)),
    }))
}

/// What is wrong with a store that does not change meanwhile.
pub(super) async fn problems(store: &mut dyn Reader) -> Result<Vec<String>> {
    let (mut problems, mut counters) = (Vec::new(), Counters::default());
    let mut pages = Pages::of(Table::all());
    while let Some(rows) = pages.next(store).await? {
        let mut writes = Vec::new();
        for row in rows {
            match counters.read(&row) {
                Ok(write) => writes.extend(write),
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        // The counter is the first row of all.
        if let Some(last_id) = counters.last_id {
            let links = Links::look_up(&writes, last_id, counters.is_migrated, store).await?;
            problems.extend(writes.iter().flat_map(|write| links.broken_by(write)));
        }
        if problems.len() > MOST_PROBLEMS {
            problems.truncate(MOST_PROBLEMS);
            problems.push(format!("the check has stopped after {MOST_PROBLEMS} problems"));
            break;
        }
    }
    if counters.last_id.is_none() {
        problems.push("the counter of ids is missing".into());
    }
    Ok(problems)
}

#[derive(Default)]
struct Counters {
    last_id: Option<u64>,
    last_event: Option<u64>,
    /// Whether the store has the marks that format 1 lacks.
    is_migrated: bool,
}

impl Counters {
    /// Checks the next row by itself. Returns its write, if it has one.
    fn read(&mut self, row: &(Bytes, Bytes)) -> Result<Option<Write>> {
        let write = parse(row)?;
        match &write {
            Some(write) if format::key(write) != row.0 => {
                return Err(damaged(&row.0, "it belongs under another key"));
            }
            Some(_) => {}
            None if row.0 == Table::Ids.key(&[]) => {
                self.last_id = Some(decode(row)?);
                self.is_migrated = row.1.first() == Some(&format::VERSION);
            }
            None => {
                let mut follow = true;
                for event in decode::<Vec<Event>>(row)? {
                    let last = self.last_event.replace(event.seq);
                    follow &= last.is_none() || last == event.seq.checked_sub(1);
                }
                if !follow || self.last_event.is_none_or(|last| row.0 != Table::Events.key(&[last]))
                {
                    return Err(damaged(&row.0, "the events have a gap"));
                }
            }
        }
        Ok(write)
    }
}

/// What the rest of the store says about the rows that one page refers to.
struct Links {
    last_id: u64,
    is_migrated: bool,
    present: BTreeSet<Bytes>,
    threads: HashMap<ThreadId, ThreadRecord>,
}

impl Links {
    async fn look_up(
        writes: &[Write],
        last_id: u64,
        is_migrated: bool,
        store: &mut dyn Reader,
    ) -> Result<Self> {
        let mut links =
            Self { last_id, is_migrated, present: BTreeSet::new(), threads: HashMap::new() };
        let keys: BTreeSet<_> = writes.iter().flat_map(refers_to).collect();
        let ranges = keys.into_iter().map(|key| Range::one(key).keys_only());
        let found = store.scan(ranges.collect()).await?;
        links.present.extend(found.into_iter().flatten().map(|(key, _)| key));

        let owner = |write: &Write| match write {
            Write::Item(record) => Some(record.item.id.thread.0),
            Write::Approval(id, _) => Some(id.thread.0),
            _ => None,
        };
        let owners: BTreeSet<_> = writes.iter().filter_map(owner).collect();
        let ranges = owners.into_iter().map(|id| Range::one(Table::Threads.key(&[id, 1])));
        for row in store.scan(ranges.collect()).await?.iter().flatten() {
            // One that is damaged is reported with its own page.
            if let Ok(record) = decode(row) {
                links.threads.insert(ThreadId(number(&row.0, 0)?), record);
            }
        }
        Ok(links)
    }

    fn has(&self, table: Table, numbers: &[u64]) -> bool {
        self.present.contains(&table.key(numbers))
    }

    fn is_thread(&self, id: ThreadId) -> bool {
        self.has(Table::Threads, &[id.0, 0]) && self.has(Table::Threads, &[id.0, 1])
    }

    fn has_body(&self, body: &Body, BodyId(owner, number): BodyId) -> bool {
        body.whole().is_some() || self.has(Table::Bodies, &[owner, number])
    }

    /// Every key that this asks for must be one that [`refers_to`] lists.
    fn broken_by(&self, write: &Write) -> Vec<String> {
        let is_erased = |id: u64| self.has(Table::Erased, &[id]);
        let mut problems = Vec::new();
        let mut require = |holds: bool, problem: std::fmt::Arguments<'_>| {
            problems.extend((!holds).then(|| problem.to_string()))
        };
        match write {
            Write::Profile(profile) => {
                let id = profile.id;
                require(
                    self.is_thread(id) && id.0 <= self.last_id,
                    format_args!("{id} has no state, or an id that was never given out"),
                );
                require(
                    profile.parent.is_none_or(|parent| self.is_thread(parent) && parent < id),
                    format_args!("the parent of {id} is missing"),
                );
            }
            Write::Thread(id, record) => {
                require(self.is_thread(*id), format_args!("{id} has no profile"));
                require(
                    record.needs_actor() == self.has(Table::Busy, &[id.0]),
                    format_args!("start-up is wrong about whether {id} has work"),
                );
                for item in worked_on(*id, record) {
                    require(
                        self.has(Table::Items, &[item.thread.0, item.seq]),
                        format_args!("{item}, which {id} is working on, is missing"),
                    );
                }
            }
            Write::Item(record) => {
                let id = record.item.id;
                let floor = self.threads.get(&id.thread).map(|thread| thread.floor);
                let reachable =
                    floor.is_some_and(|floor| record.settled_at.is_some() || id.seq >= floor);
                require(
                    reachable || is_erased(id.thread.0),
                    format_args!("no thread would ever load {id}"),
                );
                require(
                    self.has_body(&record.text, record.body_id()),
                    format_args!("the text of {id} is missing"),
                );
            }
            Write::Team(team) => {
                require(
                    self.is_thread(team.lead) && team.id.0 <= self.last_id,
                    format_args!("{} has no lead, or an id that was never given out", team.id),
                );
                require(
                    !self.is_migrated || self.has(Table::Led, &[team.lead.0, team.id.0]),
                    format_args!("{} is not listed under its lead", team.id),
                );
            }
            Write::Member(team, member) => {
                require(
                    self.has(Table::Teams, &[team.0]) || is_erased(team.0),
                    format_args!("the team of {} is missing", member.thread),
                );
            }
            Write::Task(team, task) => {
                let id = task.id;
                let whole = self.has(Table::Teams, &[team.0])
                    && task.depends_on.iter().all(|on| self.has(Table::Tasks, &[team.0, on.0]));
                require(
                    whole || is_erased(team.0),
                    format_args!("the team of {id}, or a task that it depends on, is missing"),
                );
                require(
                    self.has_body(&task.content, BodyId(team.0, id.0)),
                    format_args!("the text of {id} is missing"),
                );
                let is_marked = self.has(Table::OpenTasks, &[team.0, id.0]);
                require(
                    !self.is_migrated || is_marked != task.status.has_ended() || is_erased(team.0),
                    format_args!("its team is wrong about whether {id} has ended"),
                );
            }
            Write::Approval(id, _) => {
                let waits = self.threads.get(&id.thread).is_some_and(|thread| {
                    thread.approvals.open.iter().any(|approval| approval.id == *id)
                });
                require(waits, format_args!("no thread waits for {id}"));
            }
            _ => {}
        }
        problems
    }
}

/// The keys whose presence decides whether a row's links are whole.
fn refers_to(write: &Write) -> Vec<Bytes> {
    let thread = |id: ThreadId| [0, 1].map(|part| Table::Threads.key(&[id.0, part]));
    let team = |id: &TeamId| [Table::Teams, Table::Erased].map(|table| table.key(&[id.0]));
    let mut keys = Vec::new();
    match write {
        Write::Profile(profile) => {
            keys.extend(profile.parent.into_iter().chain([profile.id]).flat_map(thread));
        }
        Write::Thread(id, record) => {
            keys.extend(thread(*id));
            keys.push(Table::Busy.key(&[id.0]));
            let items = worked_on(*id, record);
            keys.extend(items.map(|item| Table::Items.key(&[item.thread.0, item.seq])));
        }
        Write::Item(record) => {
            let BodyId(owner, seq) = record.body_id();
            keys.push(Table::Erased.key(&[owner]));
            keys.extend(record.text.whole().is_none().then(|| Table::Bodies.key(&[owner, seq])));
        }
        Write::Team(record) => {
            keys.extend(thread(record.lead));
            keys.push(Table::Led.key(&[record.lead.0, record.id.0]));
        }
        Write::Member(id, _) => keys.extend(team(id)),
        Write::Task(id, task) => {
            keys.extend(team(id));
            keys.extend(
                [Table::Bodies, Table::OpenTasks].map(|table| table.key(&[id.0, task.id.0])),
            );
            keys.extend(task.depends_on.iter().map(|on| Table::Tasks.key(&[id.0, on.0])));
        }
        _ => {}
    }
    keys
}

/// The items of a thread's running turn, and the requests that it owes.
fn worked_on(id: ThreadId, record: &ThreadRecord) -> impl Iterator<Item = ItemId> {
    let running =
        record.turns.running.iter().flat_map(|turn| &turn.items).map(move |seq| id.item(*seq));
    running.chain(record.requests.owed.iter().map(|owed| owed.request))
}
