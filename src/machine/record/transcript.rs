//! A transcript, as stored.
//!
//! What a turn started with and how it ended are read from the turn's own two rows. So a turn that
//! only replies writes nothing here, and a turn of format 1 has a transcript too.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::domain::{Item, Timestamp, ToolUse, TurnEnd, tools::Sent};

/// How a turn's entries are numbered. An entry's `seq` is the turn's number times
/// [`PER_TURN`](place::PER_TURN), plus its place.
pub(crate) mod place {
    pub const PER_TURN: u64 = 1_000_000;
    /// The mark that the turns before this one have expired.
    pub const EXPIRED: u64 = 0;
    /// The first of the items that it started with. What it said and did follows them.
    pub const FIRST: u64 = 1;
    pub const REPLY: u64 = 500_000;
    /// What was said after the turn follows this.
    pub const END: u64 = REPLY + 1;
}

/// One entry. A row is a list of these with consecutive places, under the place of the first.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct EntryRecord {
    pub at: Timestamp,
    /// Whether its row, which it has to itself, may be written again while the turn runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open: bool,
    pub is: StoredEntry,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredEntry {
    Steered(Box<Item>),
    Said(String),
    Tool(ToolUse),
    /// A plain `team_message`, whose text is its item's.
    Sent {
        to: String,
        sent: Sent,
    },
    Denied {
        title: String,
        cause: String,
    },
    SaidAfterTurn(String),
    Cut {
        reports: u64,
        bytes: u64,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnEndRecord {
    #[serde(flatten)]
    pub end: TurnEnd,
    /// Whether the transcript has the reply already, because the agent streamed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reply_is_said: bool,
}

/// How much of a transcript has been written, in a turn or after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Written {
    pub entries: u64,
    pub bytes: usize,
    /// What there was no more room for.
    pub cut_reports: u64,
    pub cut_bytes: u64,
}
