//! A bounded buffer between a provider that reports progress and the actor that stores it.

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::domain::{Progress, Usage, prefix};

/// What is kept between two flushes.
const TEXT_BYTES: usize = 8 << 10;
const ENTRIES: usize = 64;
const TITLE_BYTES: usize = 200;

#[derive(Debug, Default)]
pub(crate) struct ProgressBuffer {
    held: Mutex<Held>,
    filled: Notify,
}

#[derive(Debug, Default)]
struct Held {
    entries: Vec<Progress>,
    text_bytes: usize,
    usage: Option<Usage>,
}

impl ProgressBuffer {
    pub fn push(&self, progress: Progress) {
        let held = &mut *self.held.lock();
        let is_full = held.entries.len() >= ENTRIES;
        match progress {
            Progress::Usage(usage) => *held.usage.get_or_insert_default() += usage,
            Progress::Tool(_) | Progress::Text(_) if is_full => {}
            Progress::Tool(title) => {
                held.entries.push(Progress::Tool(prefix(&title, TITLE_BYTES).into()))
            }
            Progress::Text(text) => {
                let kept = prefix(&text, TEXT_BYTES - held.text_bytes);
                held.text_bytes += kept.len();
                match held.entries.last_mut() {
                    Some(Progress::Text(so_far)) => so_far.push_str(kept),
                    _ if kept.is_empty() => {}
                    _ => held.entries.push(Progress::Text(kept.into())),
                }
            }
        }
        self.filled.notify_one();
    }

    /// Waits until something has been pushed.
    pub async fn filled(&self) {
        self.filled.notified().await;
    }

    pub fn take(&self) -> Vec<Progress> {
        let Held { mut entries, usage, .. } = std::mem::take(&mut *self.held.lock());
        entries.extend(usage.map(Progress::Usage));
        entries
    }
}
