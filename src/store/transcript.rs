//! Reading a thread's transcript, from the rows of its turns and from the transcript's own.

use serde_json::json;

use super::{
    Store,
    backend::{Range, Rows},
    format::{Table, decode, number},
    read::first,
};
use crate::{
    domain::{
        Entry, EntryKind, Error, Item, ItemId, Mail, Result, ThreadId, Timestamp, ToolStatus,
        ToolUse, TurnId, TurnStatus, clip, readable,
        tools::{AnyOutput, Sent, TeamMessage, Tool},
        transcript::{TEXT_BYTES, TOOL_BYTES},
    },
    machine::record::{
        EntryRecord, StoredEntry, TurnEndRecord, TurnStart,
        place::{self, PER_TURN},
    },
};

/// What stands for the text of an item that has expired, or was purged with its team.
const DELETED: &str = "[… this text has been deleted …]";

/// Which way to read, and from which `seq`. That entry itself is left out.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Cursor {
    After(u64),
    Before(u64),
}

impl Cursor {
    pub fn moved_to(self, seq: u64) -> Self {
        match self {
            Self::After(_) => Self::After(seq),
            Self::Before(_) => Self::Before(seq),
        }
    }

    fn has_ahead(self, seq: u64) -> bool {
        match self {
            Self::After(after) => seq > after,
            Self::Before(before) => seq < before,
        }
    }
}

/// An entry, but for the text of any item that it names. Those can be long, so
/// [`Store::entry`] reads them one at a time.
#[derive(Debug)]
pub(crate) struct Found {
    pub seq: u64,
    turn: TurnId,
    at: Timestamp,
    open: bool,
    content: Content,
}

#[derive(Debug)]
enum Content {
    Whole(EntryKind),
    Received { item: Item, steered: bool },
    Sent { to: String, sent: Sent },
}

impl Found {
    fn new(turn: TurnId, place: u64, at: Timestamp, content: Content) -> Self {
        Self { seq: turn.seq * PER_TURN + place, turn, at, open: false, content }
    }
}

impl Store {
    /// The next entries in the cursor's direction, and at least one if there is any.
    pub async fn transcript_page(&self, thread: ThreadId, cursor: Cursor) -> Result<Vec<Found>> {
        let (profile, record) = self.thread(thread).await?;
        let newest = record.turns.count;
        let oldest = self.oldest_turn(thread).await?.unwrap_or(newest + 1);
        let expired = (oldest > 1).then(|| {
            let content = Content::Whole(EntryKind::Expired { turns: oldest - 1 });
            let mark = Found::new(thread.turn(oldest), place::EXPIRED, profile.created_at, content);
            Found { turn: thread.turn(oldest - 1), ..mark }
        });
        let expired = Vec::from_iter(expired.filter(|mark| cursor.has_ahead(mark.seq)));

        let mut turns = match cursor {
            Cursor::After(_) if !expired.is_empty() => return Ok(expired),
            Cursor::After(seq) => oldest.max(seq / PER_TURN)..=newest,
            Cursor::Before(seq) => oldest..=newest.min(seq / PER_TURN),
        };
        while let Some(turn) = match cursor {
            Cursor::After(_) => turns.next(),
            Cursor::Before(_) => turns.next_back(),
        } {
            let page = self.page_of_turn(thread.turn(turn), cursor).await?;
            if !page.is_empty() {
                return Ok(page);
            }
        }
        Ok(expired)
    }

    pub(super) async fn oldest_turn(&self, thread: ThreadId) -> Result<Option<u64>> {
        let [rows] = self.get([Table::Turns.under(&[thread.0]).keys_only().limit(1)]).await?;
        rows.first().map(|(key, _)| number(key, 1)).transpose()
    }

    async fn page_of_turn(&self, turn: TurnId, cursor: Cursor) -> Result<Vec<Found>> {
        let part = |part| Range::one(Table::Turns.key(&[turn.thread.0, turn.seq, part]));
        let key = |place| Table::Transcripts.key(&[turn.thread.0, turn.seq, place]);
        let (Cursor::After(seq) | Cursor::Before(seq)) = cursor;
        let here = seq.saturating_sub(turn.seq * PER_TURN).min(PER_TURN);
        // The cursor may be in the middle of a row.
        let around = Range::between(key(0), key(here)).last_only();
        let further = match cursor {
            Cursor::After(_) => Range::between(key(here + 1), key(u64::MAX)),
            Cursor::Before(_) => Range::between(key(0), key(here.saturating_sub(1))).backwards(),
        };
        let [start, end, around, further] =
            self.get([part(0), part(1), around, further.page()]).await?;
        // The turn may have expired just now.
        let Some(start) = first::<TurnStart>(&start)? else { return Ok(Vec::new()) };
        let end: Option<TurnEndRecord> = first(&end)?;

        let rows = match cursor {
            Cursor::After(_) => [around, further].concat(),
            Cursor::Before(_) => further,
        };
        let mut found = entries_in(&rows, turn, end.is_none())?;
        found.retain(|entry| cursor.has_ahead(entry.seq));
        let seqs = found.iter().map(|entry| entry.seq);
        let farthest = match cursor {
            Cursor::After(_) => seqs.max(),
            Cursor::Before(_) => seqs.min(),
        };
        // More rows may lie beyond the farthest, so what comes after that is for the next page.
        let is_beyond = |seq| farthest.is_some_and(|far| cursor.moved_to(far).has_ahead(seq));
        let edges = start_and_end(start, end).into_iter();
        found.extend(edges.filter(|entry| cursor.has_ahead(entry.seq) && !is_beyond(entry.seq)));
        found.sort_by_key(|entry| entry.seq);
        if matches!(cursor, Cursor::Before(_)) {
            found.reverse();
        }
        Ok(found)
    }

    pub async fn entry(&self, found: Found) -> Result<Entry> {
        let Found { seq, turn, at, open, content } = found;
        let kind = match content {
            Content::Whole(kind) => kind,
            Content::Received { item, steered } => {
                let text = clip(self.text_of(item.id).await?, TEXT_BYTES);
                EntryKind::Received { mail: Mail { item, text }, steered }
            }
            Content::Sent { to, sent } => {
                let arguments = json!({"to": to, "text": self.text_of(sent.item).await?});
                let call = ToolUse {
                    title: TeamMessage::NAME.into(),
                    arguments: readable(&arguments),
                    result: readable(&sent.to_json()),
                    status: ToolStatus::Completed,
                };
                EntryKind::Tool { call: call.clipped(TOOL_BYTES) }
            }
        };
        Ok(Entry { seq, turn, at, open, kind })
    }

    async fn text_of(&self, item: ItemId) -> Result<String> {
        let read = async {
            match self.item_records(&[item]).await?.first() {
                Some(record) => self.mail(record).await,
                None => Err(Error::UnknownItem(item)),
            }
        };
        match read.await {
            Ok(mail) => Ok(mail.text),
            Err(Error::UnknownItem(_)) => Ok(DELETED.into()),
            Err(error) => Err(error),
        }
    }
}

fn entries_in(rows: &Rows, turn: TurnId, turn_runs: bool) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for row in rows {
        let places = number(&row.0, 2)?..PER_TURN;
        for (place, EntryRecord { at, open, is }) in places.zip(decode::<Vec<_>>(row)?) {
            let entry = Found::new(turn, place, at, content_of(is, turn_runs));
            found.push(Found { open: open && turn_runs, ..entry });
        }
    }
    Ok(found)
}

fn content_of(entry: StoredEntry, turn_runs: bool) -> Content {
    Content::Whole(match entry {
        StoredEntry::Steered(item) => return Content::Received { item: *item, steered: true },
        StoredEntry::Sent { to, sent } => return Content::Sent { to, sent },
        StoredEntry::Said(text) => EntryKind::Said { text },
        StoredEntry::Tool(mut call) => {
            if call.status == ToolStatus::Running && !turn_runs {
                call.status = ToolStatus::Unfinished;
            }
            EntryKind::Tool { call }
        }
        StoredEntry::Denied { title, cause } => EntryKind::Denied { title, cause },
        StoredEntry::SaidAfterTurn(text) => EntryKind::SaidAfterTurn { text },
        StoredEntry::Cut { reports, bytes } => EntryKind::Cut { reports, bytes },
    })
}

/// The entries that a turn's own rows hold.
fn start_and_end(start: TurnStart, end: Option<TurnEndRecord>) -> Vec<Found> {
    let turn = start.envelope.turn;
    let mut found = Vec::new();
    for (place, item) in (place::FIRST..).zip(start.envelope.items) {
        found.push(Found::new(turn, place, start.at, Content::Received { item, steered: false }));
    }
    let Some(TurnEndRecord { end, reply_is_said }) = end else { return found };
    let mut add = |place, kind| found.push(Found::new(turn, place, end.at, Content::Whole(kind)));
    let (status, text) = (end.status, clip(end.text, TEXT_BYTES));
    if status == TurnStatus::Completed {
        if !reply_is_said && !text.trim().is_empty() {
            add(place::REPLY, EntryKind::Said { text });
        }
        add(place::END, EntryKind::TurnEnded { status, cause: None });
    } else {
        add(place::END, EntryKind::TurnEnded { status, cause: Some(text) });
    }
    found
}
