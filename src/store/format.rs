//! The format: which key holds which record, and how a record becomes bytes.
//!
//! A key is one letter for its table, then big-endian numbers, then perhaps text. A value is the
//! format's version in one byte, then JSON.

use serde::{Serialize, de::DeserializeOwned};

use super::backend::{Bytes, Range};
use crate::{
    domain::{Error, Result, ThreadId},
    machine::record::{BodyId, ItemRange, Write},
};

pub(super) const VERSION: u8 = 2;
/// The oldest format that opens. Its records decode as they are; see [`super::migrate`].
pub(super) const OLDEST: u8 = 1;
/// No key is longer, and the back end on disk relies on that.
pub(super) const KEY_BYTES: usize = 512;

#[derive(Debug, Clone, Copy)]
#[repr(u8)]
pub(super) enum Table {
    /// The last thread, team or task id given out. Its presence marks a store as ours, and its
    /// version is the format of the store as a whole.
    Ids = b'#',
    /// By thread, then 0 for the profile and 1 for the record.
    Threads = b't',
    /// By thread: those that start-up loads.
    Busy = b'w',
    /// By thread and item.
    Items = b'i',
    /// By thread and item, or by team and task: the long texts.
    Bodies = b'd',
    /// By thread and request.
    Outcomes = b'o',
    /// By thread and turn, then 0 for the start and 1 for the end.
    Turns = b'u',
    /// By thread, turn and the place of the first: consecutive entries.
    Transcripts = b'v',
    /// By thread and entry.
    Journals = b'j',
    /// By member, then 0 and 0 for its record, or else by parcel and part.
    Travels = b'z',
    /// By team.
    Teams = b'm',
    /// By lead and team name.
    TeamNames = b'l',
    /// By lead and team.
    Led = b'n',
    /// By team and member name.
    Members = b'r',
    /// By team and task.
    Tasks = b'b',
    /// By team and task: those that have not ended.
    OpenTasks = b'q',
    /// By parent and child.
    Children = b'c',
    /// By thread and approval: those that wait.
    Approvals = b'p',
    /// By thread and question: those to a person that wait.
    Questions = b'h',
    /// By thread and timer.
    Timers = b'g',
    /// By time and thread: when each has to be loaded.
    Alarms = b'f',
    /// By tenant name.
    Tenants = b'y',
    /// By agent name.
    Agents = b'a',
    /// By thread or team: those whose rows are being deleted.
    Erased = b'x',
    /// By idempotency key.
    Keys = b'k',
    /// By the order of sending.
    Signals = b's',
    /// Consecutive events, by the number of the last one.
    Events = b'e',
}

impl Table {
    /// The table that a key is in.
    pub fn of(key: &[u8]) -> Option<Self> {
        use Table::*;
        let all = [
            Ids,
            Threads,
            Busy,
            Items,
            Outcomes,
            Turns,
            Teams,
            TeamNames,
            Members,
            Tasks,
            Children,
            Approvals,
            Agents,
            Erased,
            Keys,
            Signals,
            Events,
            Bodies,
            Led,
            OpenTasks,
            Transcripts,
            Journals,
            Questions,
            Timers,
            Alarms,
            Tenants,
            Travels,
        ];
        all.into_iter().find(|table| key.first() == Some(&(*table as u8)))
    }

    /// Whether a back end can store this key, and a scan of [all](Self::all) would find it.
    pub fn can_hold(key: &[u8]) -> bool {
        key.len() <= KEY_BYTES && Self::of(key).is_some()
    }

    /// The keys of every table. A back end may keep keys of its own above them.
    pub fn all() -> Range {
        Range::between(Vec::new(), vec![b'z' + 1])
    }

    pub fn key(self, numbers: &[u64]) -> Bytes {
        let mut key = Vec::with_capacity(1 + 8 * numbers.len());
        key.push(self as u8);
        for number in numbers {
            key.extend(number.to_be_bytes());
        }
        key
    }

    pub fn named(self, numbers: &[u64], name: &str) -> Bytes {
        let mut key = self.key(numbers);
        key.extend(name.as_bytes());
        key
    }

    /// Every key that starts with these numbers.
    pub fn under(self, numbers: &[u64]) -> Range {
        self.from(numbers, None)
    }

    /// Every key whose text starts with `prefix`.
    pub fn named_from(self, prefix: &str) -> Range {
        let first = self.named(&[], prefix);
        // Above any UTF-8.
        Range::between(first.clone(), [&first[..], &[u8::MAX]].concat())
    }

    /// The keys that start with these numbers, and whose next number is `next` or more.
    pub fn from(self, numbers: &[u64], next: Option<u64>) -> Range {
        let (mut first, mut last) = (self.key(numbers), self.key(numbers));
        if let Some(next) = next {
            first.extend(next.to_be_bytes());
        }
        // Above any two further numbers, and above any UTF-8.
        last.extend([u8::MAX; 25]);
        Range::between(first, last)
    }
}

/// The keys of some of a thread's items.
pub(super) fn items(thread: ThreadId, ItemRange { after, until }: ItemRange) -> Range {
    let key = |seq| Table::Items.key(&[thread.0, seq]);
    Range::between(key(after.saturating_add(1)), key(until.unwrap_or(u64::MAX)))
}

/// The `index`-th number of a key.
pub(super) fn number(key: &[u8], index: usize) -> Result<u64> {
    let bytes = key.get(1 + 8 * index..).and_then(|rest| rest.first_chunk());
    bytes
        .map(|bytes| u64::from_be_bytes(*bytes))
        .ok_or_else(|| damaged(key, "the key is too short"))
}

pub(super) fn key(write: &Write) -> Bytes {
    match write {
        Write::Profile(profile) => Table::Threads.key(&[profile.id.0, 0]),
        Write::Thread(id, _) => Table::Threads.key(&[id.0, 1]),
        Write::Busy(id, _) => Table::Busy.key(&[id.0]),
        Write::Item(record) => Table::Items.key(&[record.item.id.thread.0, record.item.id.seq]),
        Write::Body(BodyId(owner, number), _) => Table::Bodies.key(&[*owner, *number]),
        Write::Led(lead, team) => Table::Led.key(&[lead.0, team.0]),
        Write::OpenTask(team, task, _) => Table::OpenTasks.key(&[team.0, task.0]),
        Write::Outcome(id, _) => Table::Outcomes.key(&[id.thread.0, id.seq]),
        Write::TurnStart(start) => {
            Table::Turns.key(&[start.envelope.thread.0, start.envelope.turn.seq, 0])
        }
        Write::TurnEnd(id, _) => Table::Turns.key(&[id.thread.0, id.seq, 1]),
        Write::Transcript(id, place, _) => Table::Transcripts.key(&[id.thread.0, id.seq, *place]),
        Write::Journal(thread, number, _) => Table::Journals.key(&[thread.0, *number]),
        Write::Travel(member, _) => Table::Travels.key(&[member.0, 0, 0]),
        Write::ParcelPart(member, parcel, part, _) => {
            Table::Travels.key(&[member.0, *parcel, *part])
        }
        Write::Team(team) => Table::Teams.key(&[team.id.0]),
        Write::TeamName(lead, team) => Table::TeamNames.named(&[lead.0], &team.name),
        Write::Member(team, member) => Table::Members.named(&[team.0], &member.name),
        Write::Task(team, task) => Table::Tasks.key(&[team.0, task.id.0]),
        Write::Key(key, _) => Table::Keys.named(&[], &key.0),
        Write::Child(parent, child) => Table::Children.key(&[parent.0, child.0]),
        Write::Approval(id, _) => Table::Approvals.key(&[id.thread.0, id.seq]),
        Write::Question(id, _) => Table::Questions.key(&[id.thread.0, id.seq]),
        Write::Timer(id, _) => Table::Timers.key(&[id.thread.0, id.seq]),
        Write::Alarm(at, thread, _) => Table::Alarms.key(&[at.0, thread.0]),
        Write::Tenant(tenant) => Table::Tenants.named(&[], &tenant.name),
        Write::Agent(agent) => Table::Agents.named(&[], &agent.name),
        Write::Erased(id) => Table::Erased.key(&[*id]),
        Write::LastId(_) => Table::Ids.key(&[]),
        Write::Delete(key) => key.clone(),
        Write::Signal(number, _) => Table::Signals.key(&[*number]),
    }
}

/// The bytes to store, or none if the write deletes its key.
pub(super) fn value(write: &Write) -> Result<Option<Bytes>> {
    Ok(Some(match write {
        Write::Busy(_, false)
        | Write::OpenTask(_, _, false)
        | Write::Signal(_, None)
        | Write::Approval(_, None)
        | Write::Journal(_, _, None)
        | Write::Question(_, None)
        | Write::Timer(_, None)
        | Write::Alarm(_, _, false)
        | Write::Delete(_) => return Ok(None),
        Write::Busy(_, true)
        | Write::OpenTask(_, _, true)
        | Write::Alarm(_, _, true)
        | Write::Child(..)
        | Write::Led(..)
        | Write::Erased(_) => encode(&true),
        Write::Body(_, text) | Write::Journal(_, _, Some(text)) | Write::ParcelPart(.., text) => {
            encode(text)
        }
        Write::Approval(_, Some(record)) => encode(record),
        Write::Question(_, Some(record)) => encode(record),
        Write::Timer(_, Some(record)) => encode(record),
        Write::Tenant(record) => encode(record),
        Write::LastId(id) => encode(id),
        Write::Agent(record) => encode(record),
        Write::Profile(record) => encode(record),
        Write::Thread(_, record) => encode(record),
        Write::Item(record) => encode(record),
        Write::Outcome(_, record) => encode(record),
        Write::TurnStart(record) => encode(record),
        Write::TurnEnd(_, record) => encode(record),
        Write::Transcript(_, _, entries) => encode(entries),
        Write::Travel(_, record) => encode(record),
        Write::Team(record) => encode(record),
        Write::TeamName(_, record) => encode(record),
        Write::Member(_, record) => encode(record),
        Write::Task(_, record) => encode(record),
        Write::Key(_, record) => encode(record),
        Write::Signal(_, Some(record)) => encode(record),
    }?))
}

pub(super) fn encode(record: &impl Serialize) -> Result<Bytes> {
    let mut bytes = Vec::with_capacity(640);
    bytes.push(VERSION);
    serde_json::to_writer(&mut bytes, record)
        .map_err(|error| Error::Storage(format!("cannot encode a record: {error}")))?;
    Ok(bytes)
}

pub(super) fn decode<T: DeserializeOwned>((key, value): &(Bytes, Bytes)) -> Result<T> {
    match value.split_first() {
        Some((OLDEST..=VERSION, json)) => {
            serde_json::from_slice(json).map_err(|error| damaged(key, error))
        }
        Some((&version, _)) if version > VERSION => Err(Error::Storage(format!(
            "the store has format {version} and this version of teamwake reads format {VERSION}; upgrade teamwake"
        ))),
        Some(_) | None => Err(damaged(key, "it has no format version")),
    }
}

/// Whether a store or a backup that names this format can be opened.
pub(super) fn is_known(version: u64) -> bool {
    (OLDEST.into()..=VERSION.into()).contains(&version)
}

pub(super) fn damaged(key: &[u8], cause: impl std::fmt::Display) -> Error {
    Error::Storage(format!("the record at `{}` is damaged: {cause}", key.escape_ascii()))
}
