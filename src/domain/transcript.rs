//! Transcripts: what each thread received, said and did.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Mail, Progress, Timestamp, TurnId, TurnStatus, Usage, clip, clip_title, tools::Sent};

/// The most bytes that a transcript keeps of one text, of a call's arguments or its result, and of
/// a title.
pub(crate) const TEXT_BYTES: usize = 1 << 20;
pub(crate) const TOOL_BYTES: usize = 128 << 10;
pub(crate) const TITLE_BYTES: usize = 1 << 10;
/// What an entry counts for beside its texts, so that a bound on bytes also bounds entries.
pub(crate) const ENTRY_BYTES: usize = 128;

/// One entry of a thread's transcript. Where a text was too long to keep, a mark such as
/// `[… 1234 bytes cut …]` stands between its start and its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    /// Its place in the thread's transcript. The numbers rise, with gaps.
    pub seq: u64,
    /// The turn that it belongs to.
    pub turn: TurnId,
    /// When it began.
    pub at: Timestamp,
    /// Whether it may still change: a text may grow, and a call may end. To follow a transcript,
    /// read on after the last entry that comes before every open one.
    pub open: bool,
    /// What it says.
    #[serde(flatten)]
    pub kind: EntryKind,
}

/// What an entry of a transcript says. It displays as text for a person.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant documents its fields")]
pub enum EntryKind {
    /// The turn started with this mail or, if `steered`, took it while it ran.
    #[non_exhaustive]
    Received { mail: Mail, steered: bool },
    /// The agent said this. A long text goes on in the next entry, with nothing between the two.
    #[non_exhaustive]
    Said { text: String },
    /// The agent called a tool: one of its own, or one of teamwake's.
    #[non_exhaustive]
    Tool { call: ToolUse },
    /// The agent was refused permission for the action with this title.
    #[non_exhaustive]
    Denied { title: String, cause: String },
    /// The turn ended. `cause` says why, unless it completed.
    #[non_exhaustive]
    TurnEnded { status: TurnStatus, cause: Option<String> },
    /// The agent said this when its turn had ended.
    #[non_exhaustive]
    SaidAfterTurn { text: String },
    /// This many reports, of this many bytes, were over the turn's bounds and are not stored.
    #[non_exhaustive]
    Cut { reports: u64, bytes: u64 },
    /// The thread's first `turns` turns have outlived the retention period. `at` is when the
    /// thread was created.
    #[non_exhaustive]
    Expired { turns: u64 },
}

/// One call of a tool, with what came of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ToolUse {
    /// The agent's title for it, or the name of teamwake's tool.
    pub title: String,
    /// What it was given, as text for a person: a diff, a command, or `key: value` lines.
    pub arguments: String,
    /// What it returned, or why it failed.
    pub result: String,
    /// How far it has got.
    pub status: ToolStatus,
}

words! {
    /// How far a call of a tool has got.
    ToolStatus {
        /// It has begun, and its turn still runs.
        Running = "running",
        /// It returned its result.
        Completed = "completed",
        /// It failed, or was refused.
        Failed = "failed",
        /// It was given up, or its turn ended first.
        Unfinished = "unfinished",
        /// The provider gave its title, and says nothing of how it went.
        Reported = "reported",
    }
}

impl ToolUse {
    pub(crate) fn new(title: String, arguments: String, status: ToolStatus) -> Self {
        Self { title, arguments, result: String::new(), status }
    }

    /// With at most `bytes` of its arguments, and as many of its result.
    pub(crate) fn clipped(self, bytes: usize) -> Self {
        Self {
            title: clip_title(self.title, TITLE_BYTES),
            arguments: clip(self.arguments, bytes),
            result: clip(self.result, bytes),
            status: self.status,
        }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.title.len() + self.arguments.len() + self.result.len()
    }
}

impl fmt::Display for ToolUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[tool] {}", self.title)?;
        if !matches!(self.status, ToolStatus::Completed | ToolStatus::Reported) {
            write!(f, " ({})", self.status)?;
        }
        for line in self.arguments.lines() {
            write!(f, "\n  {line}")?;
        }
        for line in self.result.lines() {
            write!(f, "\n  | {line}")?;
        }
        Ok(())
    }
}

impl fmt::Display for EntryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Received { mail: Mail { item, text }, .. } => {
                let from = item.from_name.clone().unwrap_or_else(|| item.from.to_string());
                write!(f, "[{} from {from}] {text}", item.kind)
            }
            Self::Said { text } => f.write_str(text),
            Self::Tool { call } => call.fmt(f),
            Self::Denied { title, cause } => write!(f, "[denied, because {cause}] {title}"),
            Self::TurnEnded { status, cause: None } => write!(f, "[turn {status}]"),
            Self::TurnEnded { status, cause: Some(cause) } => write!(f, "[turn {status}] {cause}"),
            Self::SaidAfterTurn { text } => write!(f, "[after its turn] {text}"),
            Self::Cut { reports, bytes } => write!(f, "[… {reports} reports, {bytes} bytes cut …]"),
            Self::Expired { turns } => {
                write!(f, "[… its turns up to number {turns} have expired …]")
            }
        }
    }
}

/// Something that a running turn has to say, on its way to the thread's machine.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    /// It becomes an event. Only text goes into the transcript too.
    Progress(Progress),
    /// A call as it is now. A later note with the same number replaces it.
    Call(u64, ToolUse),
    /// A plain `team_message` that has been sent. Its text is stored already, as the item's.
    Sent { to: String, sent: Sent },
    /// A call of one of teamwake's tools was refused. It becomes an event.
    Refused { tool: String, cause: String },
    /// The turn's reply has nothing that its text has not had.
    ReplyIsSaid,
    /// These found no room on the way.
    Cut { reports: u64, bytes: u64 },
}

impl Note {
    /// For one from a worker. The bounds are twice the usual, so that no text is cut a second time.
    pub(crate) fn clipped(self) -> Self {
        let title = |text| clip_title(text, 2 * TITLE_BYTES);
        match self {
            Self::Progress(Progress::Text(text)) => {
                Self::Progress(Progress::Text(clip(text, 2 * TEXT_BYTES)))
            }
            Self::Progress(Progress::Tool(tool)) => Self::Progress(Progress::Tool(title(tool))),
            Self::Progress(Progress::Usage(Usage { input_tokens, output_tokens, cost })) => {
                Self::Progress(Progress::Usage(Usage::new(input_tokens, output_tokens, cost)))
            }
            Self::Call(number, call) => {
                let [arguments, result] =
                    [call.arguments, call.result].map(|text| clip(text, 2 * TOOL_BYTES));
                Self::Call(number, ToolUse { title: title(call.title), arguments, result, ..call })
            }
            Self::Refused { tool, cause } => {
                Self::Refused { tool: title(tool), cause: title(cause) }
            }
            Self::Cut { reports, bytes } => {
                let [reports, bytes] = [reports, bytes].map(|count| count.min(u32::MAX.into()));
                Self::Cut { reports, bytes }
            }
            Self::Sent { to, sent } => Self::Sent { to: title(to), sent },
            Self::ReplyIsSaid => self,
        }
    }

    /// What it counts for towards a bound.
    pub fn bytes(&self) -> usize {
        ENTRY_BYTES
            + match self {
                Self::Progress(Progress::Text(text) | Progress::Tool(text)) => text.len(),
                Self::Call(_, call) => call.bytes(),
                Self::Refused { tool, cause } => tool.len() + cause.len(),
                Self::Progress(_) | Self::Sent { .. } | Self::ReplyIsSaid | Self::Cut { .. } => 0,
            }
    }
}
