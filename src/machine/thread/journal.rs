//! A thread's journal: what its provider stores of its conversation. Each entry is a row, which no
//! machine reads.

use crate::{
    domain::{Limit, Result, Text, ThreadId},
    machine::{
        Cx,
        record::{JournalRecord, Write},
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(super) struct Journal {
    thread: ThreadId,
    record: Tracked<JournalRecord>,
}

impl Journal {
    pub fn load(thread: ThreadId, record: JournalRecord) -> Self {
        Self { thread, record: Tracked::new(record) }
    }

    pub fn record(&self) -> JournalRecord {
        *self.record
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// Adds entries after those that it has or, if `replaces`, in their place.
    pub fn write(&mut self, entries: Vec<Text>, replaces: bool, cx: &mut Cx<'_>) -> Result<()> {
        let kept = if replaces { 0 } else { self.record.bytes };
        let bytes = kept + entries.iter().map(|entry| entry.len()).sum::<usize>();
        cx.policy.limits.check(Limit::JournalBytes, bytes)?;
        if replaces {
            self.clear(cx);
        }
        let record = self.record.edit();
        record.bytes = bytes;
        for entry in entries {
            record.entries += 1;
            cx.write(Write::Journal(self.thread, record.entries, Some(entry)));
        }
        Ok(())
    }

    pub fn clear(&mut self, cx: &mut Cx<'_>) {
        for number in 1..=std::mem::take(self.record.edit()).entries {
            cx.write(Write::Journal(self.thread, number, None));
        }
    }
}
