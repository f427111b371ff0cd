//! Reading a thread's items and turns from the newest backwards.

use super::{
    Store,
    backend::{Pages, Range},
    format::{self, Table, number},
    read::all,
};
use crate::{
    domain::{ItemId, Result, ThreadId, TurnId},
    machine::record::{ItemRange, ItemRecord},
};

/// Most readers want only the latest few, and the rest of a page is read in vain.
const ROWS_AT_ONCE: usize = 64;

fn newest_of(range: Range) -> Range {
    Range { backwards: true, ..range.limit(ROWS_AT_ONCE).page() }
}

impl Store {
    /// The newest items whose numbers are below `before`, and at least one if there is any.
    pub async fn items_before(&self, thread: ThreadId, before: u64) -> Result<Vec<ItemRecord>> {
        let range = ItemRange { after: 0, until: Some(before.saturating_sub(1)) };
        self.items_in(thread, newest_of(format::items(thread, range))).await
    }

    /// The same for turns.
    pub async fn turns_before(&self, thread: ThreadId, before: u64) -> Result<Vec<TurnId>> {
        let key = |turn| Table::Turns.key(&[thread.0, turn]);
        let [rows] = self.get([newest_of(Range::between(key(0), key(before)).keys_only())]).await?;
        let turns = rows.iter().map(|(key, _)| Ok(thread.turn(number(key, 1)?)));
        let mut turns = turns.collect::<Result<Vec<_>>>()?;
        // A turn has a row for its start, and another for its end.
        turns.dedup();
        Ok(turns)
    }

    /// Every stored request to a thread, oldest first. It reads all the thread's items.
    pub async fn requests_to(&self, thread: ThreadId) -> Result<Vec<ItemId>> {
        let mut pages = Pages::of(format::items(thread, ItemRange::default()));
        let mut requests = Vec::new();
        while let Some(rows) = pages.next(&mut &*self).await? {
            let items = all::<ItemRecord>(&rows)?.into_iter().map(|record| record.item);
            requests.extend(items.filter(|item| item.kind.is_request()).map(|item| item.id));
        }
        Ok(requests)
    }
}
