//! Writing a running turn's transcript, within its bounds.
//!
//! The entries of one step share a row. An *open* entry, which is the latest text or a call that
//! still runs, has a row to itself, and that is written again when the entry changes. Nothing here
//! is stored with the thread: a crash ends the turn, and a reader closes what it left open.

use std::collections::BTreeMap;

use crate::{
    domain::{
        Timestamp, ToolStatus, ToolUse, TurnId, clip, cut_mark, suffix,
        transcript::{ENTRY_BYTES, TEXT_BYTES},
    },
    machine::{
        Cx,
        record::{EntryRecord, StoredEntry, Write, Written, place},
    },
};

/// Once a turn has written this much, it keeps only [`BRIEF_BYTES`] of each further text.
const WHOLE_BYTES: usize = 8 << 20;
const BRIEF_BYTES: usize = 1 << 10;
/// Once it has written this much, the rest is only counted.
const TURN_BYTES: usize = 16 << 20;
/// A text that has grown to this length goes on in a new entry, so that no more is written again.
const OPEN_TEXT_BYTES: usize = 16 << 10;
/// A row ends with the entry that takes it past this.
const ROW_BYTES: usize = 32 << 10;

#[derive(Debug)]
pub(super) struct Transcript {
    turn: TurnId,
    /// The place of its first entry.
    first: u64,
    written: Written,
    /// The entries that have changed in this step, by their places.
    changed: BTreeMap<u64, EntryRecord>,
    /// The first place that no earlier step has written.
    first_unwritten: u64,
    open_text: Option<(Spot, String)>,
    /// By the numbers of the calls, with the bytes that each has been counted for.
    open_calls: BTreeMap<u64, (Spot, usize)>,
    /// The entry that counts what is over the bound.
    cut: Option<Spot>,
    /// The end of all that the agent has said, with a line break for each entry in between.
    said: String,
    reply_is_said: bool,
    /// Whether a text has been shortened or left out because the turn has written so much.
    has_lost_text: bool,
}

#[derive(Debug, Clone, Copy)]
struct Spot {
    place: u64,
    at: Timestamp,
}

impl Transcript {
    /// For a turn that starts with this many items.
    pub fn new(turn: TurnId, items: usize) -> Self {
        let first = place::FIRST + items as u64;
        Self {
            turn,
            first,
            written: Written::default(),
            changed: BTreeMap::new(),
            first_unwritten: first,
            open_text: None,
            open_calls: BTreeMap::new(),
            cut: None,
            said: String::new(),
            reply_is_said: false,
            has_lost_text: false,
        }
    }

    pub fn is_full(&self) -> bool {
        self.written.bytes >= TURN_BYTES
    }

    /// Returns what is kept of the text, marks included.
    pub fn say(&mut self, mut text: String, now: Timestamp) -> String {
        if self.is_full() {
            self.has_lost_text = true;
            self.count_cut(1, text.len() as u64, now);
            return format!("\n{}", cut_mark(text.len()));
        }
        if self.written.bytes >= WHOLE_BYTES && text.len() > BRIEF_BYTES {
            self.has_lost_text = true;
            text = clip(text, BRIEF_BYTES);
        }
        self.said.push_str(&text);
        if self.said.len() > 4 * TEXT_BYTES {
            self.said = suffix(&self.said, 2 * TEXT_BYTES).to_owned();
        }

        let (spot, mut so_far) = match self.open_text.take() {
            Some(open) => open,
            None => (self.take_spot(now), String::new()),
        };
        so_far.push_str(&text);
        self.written.bytes += text.len();
        let is_open = so_far.len() < OPEN_TEXT_BYTES;
        self.open_text = is_open.then(|| (spot, so_far.clone()));
        self.put(spot, StoredEntry::Said(so_far), is_open);
        text
    }

    /// Records a call, or what has become of one that was running.
    pub fn call(&mut self, number: u64, mut call: ToolUse, now: Timestamp) {
        if self.written.bytes >= WHOLE_BYTES {
            call = call.clipped(BRIEF_BYTES);
        }
        let is_running = call.status == ToolStatus::Running;
        let (spot, counted) = match self.open_calls.remove(&number) {
            Some(open) => open,
            None if self.is_full() && is_running => return,
            None if self.is_full() => return self.count_cut(1, call.bytes() as u64, now),
            None => (self.interrupt_text(now), 0),
        };
        self.written.bytes += call.bytes().saturating_sub(counted);
        if is_running {
            self.open_calls.insert(number, (spot, counted.max(call.bytes())));
        }
        self.put(spot, StoredEntry::Tool(call), is_running);
    }

    /// Records an entry that will not change.
    pub fn add(&mut self, entry: StoredEntry, now: Timestamp) {
        let bytes = text_bytes(&entry);
        if self.is_full() {
            return self.count_cut(1, bytes as u64, now);
        }
        self.written.bytes += bytes;
        let spot = self.interrupt_text(now);
        self.put(spot, entry, false);
    }

    /// Records that these reports found no room on their way here.
    pub fn on_cut(&mut self, reports: u64, bytes: u64, now: Timestamp) {
        self.has_lost_text = true;
        if self.is_full() {
            self.count_cut(reports, bytes, now);
        } else {
            self.add(StoredEntry::Cut { reports, bytes }, now);
        }
    }

    /// Counts something that is stored outside the transcript, such as an event.
    pub fn count(&mut self, bytes: usize) {
        self.written.bytes += bytes;
    }

    pub fn on_reply_is_said(&mut self) {
        self.reply_is_said = true;
    }

    /// Whether the transcript has this reply already.
    pub fn has_said(&self, reply: &str) -> bool {
        if self.has_lost_text || self.said.is_empty() {
            return false;
        }
        self.reply_is_said
            || ends_with_passage(&self.said, reply)
            || ends_with_passage(&self.said, &clip(reply.to_owned(), TEXT_BYTES))
    }

    /// Writes what has changed since this was last called.
    pub fn write(&mut self, cx: &mut Cx<'_>) {
        let mut changed = std::mem::take(&mut self.changed).into_iter().peekable();
        while let Some((first, entry)) = changed.next() {
            let mut bytes = text_bytes(&entry.is) + ENTRY_BYTES;
            let mut row = vec![entry];
            // An entry that an earlier step has written must keep its key.
            while bytes < ROW_BYTES
                && let Some((_, entry)) = changed.next_if(|(place, entry)| {
                    let follows = *place == first + row.len() as u64;
                    follows && *place >= self.first_unwritten && !entry.open && !row[0].open
                })
            {
                bytes += text_bytes(&entry.is) + ENTRY_BYTES;
                row.push(entry);
            }
            cx.write(Write::Transcript(self.turn, first, row));
        }
        self.first_unwritten = self.first + self.written.entries;
    }

    fn count_cut(&mut self, reports: u64, bytes: u64, now: Timestamp) {
        let spot = match self.cut {
            Some(spot) => spot,
            None => self.interrupt_text(now),
        };
        self.cut = Some(spot);
        let entry = self.written.count_cut(reports, bytes);
        self.put(spot, entry, true);
    }

    /// Closes the open text, and returns the spot for the entry that comes after it.
    fn interrupt_text(&mut self, now: Timestamp) -> Spot {
        if let Some((spot, text)) = self.open_text.take() {
            self.put(spot, StoredEntry::Said(text), false);
        }
        if !self.said.is_empty() && !self.said.ends_with('\n') {
            self.said.push('\n');
        }
        self.take_spot(now)
    }

    fn take_spot(&mut self, at: Timestamp) -> Spot {
        let place = self.first + self.written.entries;
        self.written.entries += 1;
        self.written.bytes += ENTRY_BYTES;
        Spot { place, at }
    }

    fn put(&mut self, Spot { place, at }: Spot, is: StoredEntry, open: bool) {
        self.changed.insert(place, EntryRecord { at, open, is });
    }
}

impl Written {
    /// Returns the entry that says how much is cut by now.
    fn count_cut(&mut self, reports: u64, bytes: u64) -> StoredEntry {
        self.cut_reports += reports;
        self.cut_bytes += bytes;
        StoredEntry::Cut { reports: self.cut_reports, bytes: self.cut_bytes }
    }
}

/// Writes what an agent has said after `turn`. That has a bound of its own, as large as the turn's.
pub(super) fn write_after_turn(turn: TurnId, text: String, written: &mut Written, cx: &mut Cx<'_>) {
    let place = place::END + 1 + written.entries;
    let is = if written.bytes >= TURN_BYTES {
        written.count_cut(1, text.len() as u64)
    } else {
        written.entries += 1;
        written.bytes += text.len() + ENTRY_BYTES;
        StoredEntry::SaidAfterTurn(text)
    };
    cx.write(Write::Transcript(turn, place, vec![EntryRecord { at: cx.now, open: false, is }]));
}

fn text_bytes(entry: &StoredEntry) -> usize {
    match entry {
        StoredEntry::Said(text) | StoredEntry::SaidAfterTurn(text) => text.len(),
        StoredEntry::Tool(call) => call.bytes(),
        StoredEntry::Denied { title, .. } => title.len(),
        StoredEntry::Steered(_) | StoredEntry::Sent { .. } | StoredEntry::Cut { .. } => 0,
    }
}

/// Whether `said` ends with `passage`, whatever their spacing. The passage must begin a line or a
/// sentence: whoever has said "not done" has not said "done".
fn ends_with_passage(said: &str, passage: &str) -> bool {
    let mut rest = said;
    for word in passage.split_whitespace().rev() {
        match rest.trim_end().strip_suffix(word) {
            Some(before) => rest = before,
            None => return false,
        }
    }
    !rest.trim_end_matches(' ').ends_with(char::is_alphanumeric)
}
