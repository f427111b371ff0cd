//! The invariants of a store, checked a page of rows at a time.

use std::collections::{BTreeSet, HashMap};

use super::{
    Store,
    backend::{Bytes, Pages, Range, Reader},
    format::{self, KEY_BYTES, Table, damaged, decode, number},
};
use crate::{
    domain::{
        Approval, Event, ItemId, Question, Result, TaskId, TeamId, ThreadId, Timer, Timestamp,
        TurnId,
    },
    machine::record::{BodyId, ThreadRecord, Write},
};

/// A store that has more is checked no further.
const MOST_PROBLEMS: usize = 1000;

impl Store {
    pub async fn check(&self) -> Result<Vec<String>> {
        problems(&mut *self.view().await?).await
    }
}

/// Decodes a row into the write that would store it, unless it is a counter or a row of events.
pub(super) fn parse(row: &(Bytes, Bytes)) -> Result<Option<Write>> {
    let key = &row.0;
    if key.len() > KEY_BYTES {
        return Err(damaged(&key[..KEY_BYTES], "its key is too long"));
    }
    let thread = || number(key, 0).map(ThreadId);
    let team = || number(key, 0).map(TeamId);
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
        Table::Transcripts => {
            Write::Transcript(thread()?.turn(number(key, 1)?), number(key, 2)?, decode(row)?)
        }
        Table::Journals => Write::Journal(thread()?, number(key, 1)?, Some(decode(row)?)),
        Table::Travels if number(key, 1)? == 0 => Write::Travel(thread()?, decode(row)?),
        Table::Travels => {
            Write::ParcelPart(thread()?, number(key, 1)?, number(key, 2)?, decode(row)?)
        }
        Table::Teams => Write::Team(decode(row)?),
        Table::TeamNames => Write::TeamName(thread()?, decode(row)?),
        Table::Members => Write::Member(team()?, decode(row)?),
        Table::Tasks => Write::Task(team()?, decode(row)?),
        Table::Children => Write::Child(thread()?, ThreadId(number(key, 1)?)),
        Table::Approvals => {
            let approval: Approval = decode(row)?;
            Write::Approval(approval.id, Some(approval))
        }
        Table::Questions => {
            let question: Box<Question> = decode(row)?;
            Write::Question(question.id, Some(question))
        }
        Table::Timers => {
            let timer: Box<Timer> = decode(row)?;
            Write::Timer(timer.id, Some(timer))
        }
        Table::Alarms => Write::Alarm(Timestamp(number(key, 0)?), ThreadId(number(key, 1)?), true),
        Table::Tenants => Write::Tenant(decode(row)?),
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
    let mut problems = Vec::new();
    let mut counters = Counters::default();
    let mut pages = Pages::of(Table::all());
    while let Some(rows) = pages.next(store).await? {
        let mut writes = Vec::new();
        for row in rows {
            match counters.read(&row) {
                Ok(write) => writes.extend(write),
                Err(problem) => problems.push(problem.to_string()),
            }
        }
        // The counter of ids is the store's first row, so it has been read unless it is missing.
        if let Some(last_id) = counters.last_id {
            let links =
                writes.iter().flat_map(|write| links_of(write, last_id, counters.is_migrated));
            let links: Vec<_> = links.collect();
            let targets = Targets::look_up(&links, store).await?;
            let broken = links.iter().filter(|link| !targets.satisfy(link));
            problems.extend(broken.map(|link| link.problem.to_string()));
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
            None => self.read_events(row)?,
        }
        Ok(write)
    }

    /// Each event must follow the one before it, and the row's key must be the last one's number.
    fn read_events(&mut self, row: &(Bytes, Bytes)) -> Result<()> {
        let mut has_gap = false;
        for event in decode::<Vec<Event>>(row)? {
            has_gap |= self.last_event.is_some_and(|last| last.checked_add(1) != Some(event.seq));
            self.last_event = Some(event.seq);
        }
        if has_gap || self.last_event.is_none_or(|last| row.0 != Table::Events.key(&[last])) {
            return Err(damaged(&row.0, "the events have a gap"));
        }
        Ok(())
    }
}

/// Something that a row needs of the rest of the store.
struct Link {
    /// All of these must be met.
    needs: Vec<Need>,
    /// The key of a mark that the row's thread or team is being purged. If the mark is there, the
    /// link may be broken.
    erased_mark: Option<Bytes>,
    /// What is reported if it is broken.
    problem: Problem,
}

trait Holds: Fn(&ThreadRecord) -> bool + Send + Sync + 'static {}
impl<F: Fn(&ThreadRecord) -> bool + Send + Sync + 'static> Holds for F {}

enum Need {
    /// This key is stored.
    Row(Bytes),
    /// This key is stored if `is_set`, and otherwise is not.
    Mark { key: Bytes, is_set: bool },
    /// This thread has a record, of which this is true.
    Thread(ThreadId, Box<dyn Holds>),
    /// Something that is known without reading another row.
    Fact(bool),
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0} has no state, or an id that was never given out")]
    NoState(ThreadId),
    #[error("the parent of {0} is missing")]
    NoParent(ThreadId),
    #[error("{0} has no profile")]
    NoProfile(ThreadId),
    #[error("start-up is wrong about whether {0} has work")]
    WrongBusyMark(ThreadId),
    #[error("{0}, which {1} is working on, is missing")]
    NoItem(ItemId, ThreadId),
    #[error("no thread would ever load {0}")]
    NeverLoaded(ItemId),
    #[error("the text of {0} is missing")]
    NoItemText(ItemId),
    #[error("{0} has no lead, or an id that was never given out")]
    NoLead(TeamId),
    #[error("{0} is not listed under its lead")]
    NotListed(TeamId),
    #[error("the team of {0} is missing")]
    NoTeam(ThreadId),
    #[error("the team of {0}, or a task that it depends on, is missing")]
    NoTeamOrDependency(TaskId),
    #[error("the text of {0} is missing")]
    NoTaskText(TaskId),
    #[error("its team is wrong about whether {0} has ended")]
    WrongOpenMark(TaskId),
    #[error("no thread waits for {0}")]
    NotAwaited(String),
    #[error("{0} would not be woken when it is due")]
    WrongAlarm(ThreadId),
    #[error("a transcript has entries of {0}, which no thread has started")]
    NeverStarted(TurnId),
    #[error("the journal of {0} has a gap, or no thread")]
    BrokenJournal(ThreadId),
    #[error("the stored worktree of {0} lacks a part, or has no thread")]
    BrokenTravel(ThreadId),
}

impl Link {
    fn new(problem: Problem) -> Self {
        Self { needs: Vec::new(), erased_mark: None, problem }
    }

    fn needs(mut self, need: Need) -> Self {
        self.needs.push(need);
        self
    }

    fn needs_row(self, table: Table, numbers: &[u64]) -> Self {
        self.needs(Need::Row(table.key(numbers)))
    }

    /// A thread is two rows: its profile and its record.
    fn needs_thread(self, id: ThreadId) -> Self {
        self.needs_row(Table::Threads, &[id.0, 0]).needs_row(Table::Threads, &[id.0, 1])
    }

    fn needs_record(self, id: ThreadId, holds: impl Holds) -> Self {
        self.needs(Need::Thread(id, Box::new(holds)))
    }

    fn unless_erased(self, owner: u64) -> Self {
        Self { erased_mark: Some(Table::Erased.key(&[owner])), ..self }
    }
}

/// The link of a row that only repeats what its thread's record lists.
fn awaited(what: String, thread: ThreadId, is_listed: impl Holds) -> Link {
    Link::new(Problem::NotAwaited(what)).needs_record(thread, is_listed)
}

/// Every link of one row.
fn links_of(write: &Write, last_id: u64, is_migrated: bool) -> Vec<Link> {
    let mut links = Vec::new();
    match write {
        Write::Profile(profile) => {
            let id = profile.id;
            let is_given_out = Need::Fact(id.0 <= last_id);
            links.push(Link::new(Problem::NoState(id)).needs_thread(id).needs(is_given_out));
            if let Some(parent) = profile.parent {
                let is_older = Need::Fact(parent < id);
                links.push(Link::new(Problem::NoParent(id)).needs_thread(parent).needs(is_older));
            }
        }
        Write::Thread(id, record) => {
            links.push(Link::new(Problem::NoProfile(*id)).needs_thread(*id));
            let mark = Need::Mark { key: Table::Busy.key(&[id.0]), is_set: record.needs_actor() };
            links.push(Link::new(Problem::WrongBusyMark(*id)).needs(mark));
            if let Some(at) = record.alarm {
                links.push(
                    Link::new(Problem::WrongAlarm(*id)).needs_row(Table::Alarms, &[at.0, id.0]),
                );
            }
            for item in worked_on(*id, record) {
                let link = Link::new(Problem::NoItem(item, *id));
                links.push(link.needs_row(Table::Items, &[item.thread.0, item.seq]));
            }
        }
        Write::Item(record) => {
            let id = record.item.id;
            let is_settled = record.settled_at.is_some();
            let link = Link::new(Problem::NeverLoaded(id))
                .needs_record(id.thread, move |thread| is_settled || id.seq >= thread.floor);
            links.push(link.unless_erased(id.thread.0));
            if record.text.whole().is_none() {
                let BodyId(owner, seq) = record.body_id();
                links.push(
                    Link::new(Problem::NoItemText(id)).needs_row(Table::Bodies, &[owner, seq]),
                );
            }
        }
        Write::Team(team) => {
            let (id, lead) = (team.id, team.lead);
            let is_given_out = Need::Fact(id.0 <= last_id);
            links.push(Link::new(Problem::NoLead(id)).needs_thread(lead).needs(is_given_out));
            if is_migrated {
                links
                    .push(Link::new(Problem::NotListed(id)).needs_row(Table::Led, &[lead.0, id.0]));
            }
        }
        Write::Member(team, member) => {
            let link = Link::new(Problem::NoTeam(member.thread));
            links.push(link.needs_row(Table::Teams, &[team.0]).unless_erased(team.0));
        }
        Write::Task(team, task) => {
            let id = task.id;
            let mut link =
                Link::new(Problem::NoTeamOrDependency(id)).needs_row(Table::Teams, &[team.0]);
            for dependency in &task.depends_on {
                link = link.needs_row(Table::Tasks, &[team.0, dependency.0]);
            }
            links.push(link.unless_erased(team.0));
            if task.content.whole().is_none() {
                links.push(
                    Link::new(Problem::NoTaskText(id)).needs_row(Table::Bodies, &[team.0, id.0]),
                );
            }
            if is_migrated {
                let key = Table::OpenTasks.key(&[team.0, id.0]);
                let mark = Need::Mark { key, is_set: !task.status.has_ended() };
                links.push(Link::new(Problem::WrongOpenMark(id)).needs(mark).unless_erased(team.0));
            }
        }
        &Write::Transcript(turn, ..) => {
            let link = Link::new(Problem::NeverStarted(turn))
                .needs_record(turn.thread, move |thread| turn.seq <= thread.turns.count);
            links.push(link.unless_erased(turn.thread.0));
        }
        Write::Journal(thread, number, _) => {
            let mut link = Link::new(Problem::BrokenJournal(*thread)).needs_thread(*thread);
            if *number > 1 {
                link = link.needs_row(Table::Journals, &[thread.0, number - 1]);
            }
            links.push(link.unless_erased(thread.0));
        }
        Write::Travel(member, record) => {
            let mut link = Link::new(Problem::BrokenTravel(*member)).needs_thread(*member);
            for parcel in [record.bundle, record.lent].into_iter().flatten() {
                let last = parcel.parts.saturating_sub(1);
                link = link.needs_row(Table::Travels, &[member.0, parcel.id, last]);
            }
            links.push(link.unless_erased(member.0));
        }
        &Write::Approval(id, _) => links.push(awaited(id.to_string(), id.thread, move |thread| {
            thread.approvals.open.iter().any(|open| open.id == id)
        })),
        &Write::Question(id, _) => links.push(awaited(id.to_string(), id.thread, move |thread| {
            thread.host_questions.iter().any(|open| open.id == id)
        })),
        &Write::Timer(id, _) => links.push(awaited(id.to_string(), id.thread, move |thread| {
            thread.timers.iter().any(|timer| timer.id == id)
        })),
        &Write::Alarm(at, id, _) => {
            let link = Link::new(Problem::WrongAlarm(id));
            links.push(link.needs_record(id, move |thread| thread.alarm == Some(at)));
        }
        _ => {}
    }
    links
}

/// What the store has of the rows that one page links to.
struct Targets {
    present: BTreeSet<Bytes>,
    threads: HashMap<ThreadId, ThreadRecord>,
}

impl Targets {
    async fn look_up(links: &[Link], store: &mut dyn Reader) -> Result<Self> {
        let mut keys = BTreeSet::new();
        let mut thread_ids = BTreeSet::new();
        for link in links {
            keys.extend(&link.erased_mark);
            for need in &link.needs {
                match need {
                    Need::Row(key) | Need::Mark { key, .. } => keys.insert(key),
                    Need::Thread(id, _) => thread_ids.insert(*id),
                    Need::Fact(_) => continue,
                };
            }
        }

        let ranges = keys.into_iter().map(|key| Range::one(key.clone()).keys_only());
        let found = store.scan(ranges.collect()).await?;
        let present = found.into_iter().flatten().map(|(key, _)| key).collect();

        let mut threads = HashMap::new();
        let ranges = thread_ids.into_iter().map(|id| Range::one(Table::Threads.key(&[id.0, 1])));
        for row in store.scan(ranges.collect()).await?.iter().flatten() {
            // A damaged record is reported when the check reaches its own page.
            if let Ok(record) = decode(row) {
                threads.insert(ThreadId(number(&row.0, 0)?), record);
            }
        }
        Ok(Self { present, threads })
    }

    fn satisfy(&self, link: &Link) -> bool {
        let is_erased = link.erased_mark.as_ref().is_some_and(|mark| self.present.contains(mark));
        is_erased || link.needs.iter().all(|need| self.meet(need))
    }

    fn meet(&self, need: &Need) -> bool {
        match need {
            Need::Row(key) => self.present.contains(key),
            Need::Mark { key, is_set } => self.present.contains(key) == *is_set,
            Need::Thread(id, holds) => self.threads.get(id).is_some_and(holds),
            Need::Fact(holds) => *holds,
        }
    }
}

/// The items of a thread's running turn, and the requests that it owes.
fn worked_on(id: ThreadId, record: &ThreadRecord) -> impl Iterator<Item = ItemId> {
    let running =
        record.turns.running.iter().flat_map(|turn| &turn.items).map(move |seq| id.item(*seq));
    running.chain(record.requests.owed.iter().map(|owed| owed.request))
}
