//! A bounded buffer between a provider that reports progress and the actor that stores it.

use std::{
    collections::HashMap,
    fmt,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::domain::{
    Clipper, Progress, ToolStatus, ToolUse, Usage, clip_title,
    transcript::{Note, TEXT_BYTES, TITLE_BYTES, TOOL_BYTES},
};

/// What is kept between two flushes, apart from the latest text.
const HELD_BYTES: usize = 8 << 20;

type Redact = Box<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Default)]
pub(crate) struct ProgressBuffer {
    held: Mutex<Held>,
    reported: Notify,
    noted: Notify,
    next_call: AtomicU64,
    redact: OnceLock<Redact>,
}

#[derive(Default)]
struct Held {
    notes: Vec<Note>,
    bytes: usize,
    /// Where in `notes` each running call is.
    running: HashMap<u64, usize>,
    /// What has been said since the last of the notes.
    text: Clipper<TEXT_BYTES>,
    cut_reports: u64,
    cut_bytes: u64,
    usage: Option<Usage>,
}

impl ProgressBuffer {
    pub fn report(&self, progress: Progress) {
        match progress {
            Progress::Usage(usage) => *self.held.lock().usage.get_or_insert_default() += usage,
            Progress::Text(text) => self.held.lock().text.push(&text),
            Progress::Tool(title) => {
                let title = clip_title(title, TITLE_BYTES);
                self.held.lock().push(Note::Progress(Progress::Tool(title)));
            }
        }
        self.reported.notify_one();
    }

    /// For what goes only into the transcript.
    pub fn push(&self, note: Note) {
        self.held.lock().push(note);
        self.noted.notify_one();
    }

    /// The number for the notes of a call.
    pub fn new_call(&self) -> u64 {
        self.next_call.fetch_add(1, Ordering::Relaxed)
    }

    /// Sets what blanks the secrets in calls of tools.
    #[cfg(feature = "acp")]
    pub fn redact_with(&self, redact: impl Fn(&str) -> String + Send + Sync + 'static) {
        self.redact.get_or_init(|| Box::new(redact));
    }

    pub fn has_secret(&self, text: &str) -> bool {
        self.redact.get().is_some_and(|redact| redact(text) != text)
    }

    /// Waits for a call of [`report`](Self::report).
    pub async fn reported(&self) {
        self.reported.notified().await;
    }

    /// Waits for a call of [`push`](Self::push).
    pub async fn noted(&self) {
        self.noted.notified().await;
    }

    /// Hands over all that it holds. It stays locked meanwhile, so no flush overtakes another.
    pub fn flush(&self, deliver: impl FnOnce(Vec<Note>)) {
        let mut locked = self.held.lock();
        let mut held = std::mem::take(&mut *locked);
        let text = held.take_text();
        let Held { mut notes, cut_reports: reports, cut_bytes: bytes, usage, .. } = held;
        if reports > 0 {
            notes.push(Note::Cut { reports, bytes });
        }
        notes.extend(text);
        notes.extend(usage.map(|usage| Note::Progress(Progress::Usage(usage))));
        deliver(notes);
    }
}

impl Held {
    fn push(&mut self, note: Note) {
        if let Some(earlier) = self.earlier_state(&note) {
            self.bytes = self.bytes + note.bytes() - self.notes[earlier].bytes();
            self.notes[earlier] = note;
            return;
        }
        if let Some(text) = self.take_text() {
            self.add(text);
        }
        self.add(note);
    }

    fn take_text(&mut self) -> Option<Note> {
        let text = std::mem::take(&mut self.text).finish();
        (!text.is_empty()).then_some(Note::Progress(Progress::Text(text)))
    }

    /// The place of the note that this one outdates, if there is room to replace it.
    fn earlier_state(&self, note: &Note) -> Option<usize> {
        let Note::Call(number, _) = note else { return None };
        self.running.get(number).copied().filter(|_| self.bytes < HELD_BYTES)
    }

    fn add(&mut self, note: Note) {
        if self.bytes >= HELD_BYTES {
            self.cut_reports += 1;
            self.cut_bytes += note.bytes() as u64;
            return;
        }
        if let Note::Call(number, ToolUse { status: ToolStatus::Running, .. }) = note {
            self.running.insert(number, self.notes.len());
        }
        self.bytes += note.bytes();
        self.notes.push(note);
    }
}

impl fmt::Debug for ProgressBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgressBuffer").finish_non_exhaustive()
    }
}

/// A call of one of the agent's own tools, which its transcript shows as running. If this is
/// dropped, the call is [unfinished](ToolStatus::Unfinished).
///
/// ```
/// # async fn example(turn: teamwake::provider::Turn) {
/// let call = turn.begin_tool("Read", "Cargo.toml");
/// match std::fs::read_to_string("Cargo.toml") {
///     Ok(text) => call.complete(text),
///     Err(error) => call.fail(error.to_string()),
/// }
/// # }
/// ```
#[derive(Debug)]
#[must_use = "a call that is dropped counts as unfinished"]
pub struct RunningTool {
    progress: Arc<ProgressBuffer>,
    number: u64,
    call: ToolUse,
}

impl RunningTool {
    pub(crate) fn begin(progress: &Arc<ProgressBuffer>, call: ToolUse) -> Self {
        let number = progress.new_call();
        let call = fit_to_store(call, progress);
        progress.push(Note::Call(number, call.clone()));
        Self { progress: progress.clone(), number, call }
    }

    /// Records a call that is over.
    pub(crate) fn record(progress: &Arc<ProgressBuffer>, call: ToolUse) {
        drop(Self::begin(progress, call));
    }

    /// Ends the call with its result.
    pub fn complete(mut self, result: impl Into<String>) {
        self.end(ToolStatus::Completed, result.into());
    }

    /// Ends the call with the cause of its failure.
    pub fn fail(mut self, cause: impl Into<String>) {
        self.end(ToolStatus::Failed, cause.into());
    }

    /// Ends a call of one of teamwake's own tools, and tells the host of the refusal.
    pub(crate) fn refuse(mut self, cause: String) {
        self.end(ToolStatus::Failed, cause);
        let [tool, cause] =
            [&self.call.title, &self.call.result].map(|text| clip_title(text.clone(), TITLE_BYTES));
        self.progress.push(Note::Refused { tool, cause });
    }

    fn end(&mut self, status: ToolStatus, result: String) {
        let blank = ToolUse::new(String::new(), String::new(), status);
        self.call.result = fit_to_store(ToolUse { result, ..blank }, &self.progress).result;
        self.call.status = status;
        self.report();
    }

    /// Replaces all that is known of the call.
    #[cfg(feature = "acp")]
    pub(crate) fn update(&mut self, call: ToolUse) {
        let call = fit_to_store(call, &self.progress);
        if call != self.call {
            self.call = call;
            self.report();
        }
    }

    fn report(&self) {
        self.progress.push(Note::Call(self.number, self.call.clone()));
    }
}

impl Drop for RunningTool {
    fn drop(&mut self) {
        if self.call.status == ToolStatus::Running {
            self.call.status = ToolStatus::Unfinished;
            self.report();
        }
    }
}

/// Secrets go first, since a cut could leave half of one.
fn fit_to_store(mut call: ToolUse, progress: &ProgressBuffer) -> ToolUse {
    if let Some(redact) = progress.redact.get() {
        for text in [&mut call.title, &mut call.arguments, &mut call.result] {
            *text = redact(text);
        }
    }
    call.clipped(TOOL_BYTES)
}
