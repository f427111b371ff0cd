//! Deleting what has outlived the retention period.
//!
//! These rows are settled, so no actor will write them again.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::{
    Store,
    backend::{Bytes, Pages, Range},
    format::{Table, decode, number},
};
use crate::{
    domain::{Error, ItemId, Result, TeamId, ThreadId, Timestamp},
    machine::record::{ItemRecord, Phase, Write},
};

/// How many threads are read at once.
const PAGE: usize = 200;
/// Each page waits in the writer's queue. So on a busy store one page at a time would delete rows
/// more slowly than they are written.
const THREADS_AT_ONCE: usize = 32;

/// The one field of an event, a key or a turn's end that decides its fate.
#[derive(Deserialize)]
struct Dated {
    at: Timestamp,
}

/// What to do with a row.
pub(super) enum Fate {
    Keep,
    /// Delete these keys.
    Delete(Vec<Bytes>),
    /// Keep this row and all that follow.
    Stop,
}

impl Store {
    /// Goes through a range a page at a time.
    pub(super) async fn sweep<Judged: Future<Output = Result<Fate>>>(
        &self,
        range: Range,
        mut judge: impl FnMut((Bytes, Bytes)) -> Judged,
    ) -> Result<()> {
        let (mut pages, mut has_stopped) = (Pages::of(range), false);
        while !has_stopped && let Some(rows) = pages.next(&mut &*self).await? {
            let mut doomed = Vec::new();
            for row in rows {
                match judge(row).await? {
                    Fate::Keep => {}
                    Fate::Delete(keys) => doomed.extend(keys.into_iter().map(Write::Delete)),
                    Fate::Stop => {
                        has_stopped = true;
                        break;
                    }
                }
            }
            if !doomed.is_empty() {
                self.write(doomed);
            }
        }
        Ok(())
    }

    /// Deletes what ended before `cutoff`, and finishes any purge that a crash cut short.
    pub async fn expire(&self, cutoff: Timestamp) -> Result<()> {
        // The last run of events stays, because it says which number comes next.
        let last = *self.last_event.borrow();
        self.sweep(Table::Events.under(&[]), async |row| {
            let old = number(&row.0, 0)? < last
                && decode::<Vec<Dated>>(&row)?.last().is_none_or(|event| event.at < cutoff);
            Ok(if old { Fate::Delete(vec![row.0]) } else { Fate::Stop })
        })
        .await?;
        self.sweep(Table::Keys.under(&[]), async |row| {
            Ok(if decode::<Dated>(&row)?.at < cutoff {
                Fate::Delete(vec![row.0])
            } else {
                Fate::Keep
            })
        })
        .await?;
        self.sweep(Table::Erased.under(&[]), async |row| {
            self.finish_erasing(number(&row.0, 0)?).await.map(|()| Fate::Keep)
        })
        .await?;

        let mut after = 0;
        loop {
            let mut threads = self.threads(after, PAGE).await?;
            let Some((newest, _)) = threads.last() else { return Ok(()) };
            after = newest.id.0;
            threads.retain(|(profile, record)| profile.created_at < cutoff && record.floor > 1);
            stream::iter(threads)
                .map(Ok)
                .try_for_each_concurrent(THREADS_AT_ONCE, async |(profile, record)| {
                    self.expire_history(profile.id, record.floor, cutoff).await
                })
                .await?;
        }
    }

    async fn expire_history(&self, thread: ThreadId, floor: u64, cutoff: Timestamp) -> Result<()> {
        let unread = tokio::sync::Mutex::new(HashMap::<TeamId, HashSet<ItemId>>::new());
        self.sweep(Table::Items.under(&[thread.0]), async |row| {
            let record: ItemRecord = decode(&row)?;
            let ItemRecord { ref item, at, settled_at, .. } = record;
            // The record knows of all items below its floor, so their numbers are never reused.
            if at >= cutoff || item.id.seq >= floor {
                return Ok(Fate::Stop);
            }
            let ended_at = if item.kind.is_request() {
                self.outcome_record(item.id).await?.map(|outcome| outcome.at)
            } else {
                settled_at
            };
            if ended_at.is_none_or(|at| at >= cutoff) {
                return Ok(Fate::Keep);
            }
            if let Some(team) = item.team {
                let mut unread = unread.lock().await;
                if let Entry::Vacant(entry) = unread.entry(team) {
                    entry.insert(self.left_unread(team).await?);
                }
                if unread[&team].contains(&item.id) {
                    return Ok(Fate::Keep);
                }
            }
            Ok(Fate::Delete(item_keys(&record)))
        })
        .await?;

        self.sweep(Table::Turns.under(&[thread.0]), async |row| {
            let start = Table::Turns.key(&[thread.0, number(&row.0, 1)?, 0]);
            Ok(match row.0 == start {
                true => Fate::Keep,
                false if decode::<Dated>(&row)?.at < cutoff => Fate::Delete(vec![start, row.0]),
                false => Fate::Stop,
            })
        })
        .await
    }

    /// What a lead had not read at cleanup stays until its team is purged.
    async fn left_unread(&self, team: TeamId) -> Result<HashSet<ItemId>> {
        match self.team(team).await.map(|team| team.phase) {
            Ok(Phase::Archived { unread, .. }) => Ok(unread.into_iter().collect()),
            Ok(Phase::Active | Phase::Closing | Phase::Retiring) | Err(Error::UnknownTeam(_)) => {
                Ok(HashSet::new())
            }
            Err(error) => Err(error),
        }
    }
}

/// The rows of an item: its own, and its long text and its outcome if it has them.
pub(super) fn item_keys(record: &ItemRecord) -> Vec<Bytes> {
    let tables = [
        Some(Table::Items),
        record.text.whole().is_none().then_some(Table::Bodies),
        record.item.kind.is_request().then_some(Table::Outcomes),
    ];
    let id = record.item.id;
    tables.into_iter().flatten().map(|table| table.key(&[id.thread.0, id.seq])).collect()
}
