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
    domain::{Error, ItemId, Result, TeamId, ThreadId, Timer, Timestamp},
    machine::{
        message::{Admitted, Made},
        record::{ItemRecord, KeyRecord, Life, Phase, Write},
    },
};

/// How many threads are read at once.
const PAGE: usize = 200;
/// Each page waits in the writer's queue. So on a busy store one page at a time would delete rows
/// more slowly than they are written.
const THREADS_AT_ONCE: usize = 32;
/// The same holds for rows whose fate takes a read of its own, such as of a request's outcome.
const ROWS_AT_ONCE: usize = 8;

/// The one field of an event or a turn's end that says whether it has expired.
#[derive(Deserialize)]
struct Dated {
    at: Timestamp,
}

/// What to do with a row.
pub(super) enum Decision {
    Keep,
    /// Delete these keys.
    Delete(Vec<Bytes>),
    /// Keep this row and all that follow.
    Stop,
}

impl Store {
    /// Goes through a range a page at a time, and deletes what `decide` says. That may be
    /// asked about a few rows past the one at which it stops.
    pub(super) async fn sweep<Decided: Future<Output = Result<Decision>>>(
        &self,
        range: Range,
        mut decide: impl FnMut((Bytes, Bytes)) -> Decided,
    ) -> Result<()> {
        let mut pages = Pages::of(range);
        let mut has_stopped = false;
        while !has_stopped && let Some(rows) = pages.next(&mut &*self).await? {
            let mut deletes = Vec::new();
            let mut decisions = stream::iter(rows).map(&mut decide).buffered(ROWS_AT_ONCE);
            while let Some(decision) = decisions.try_next().await? {
                match decision {
                    Decision::Keep => {}
                    Decision::Delete(keys) => deletes.extend(keys.into_iter().map(Write::Delete)),
                    Decision::Stop => {
                        has_stopped = true;
                        break;
                    }
                }
            }
            if !deletes.is_empty() {
                self.write(deletes);
            }
        }
        Ok(())
    }

    /// Deletes what ended before `cutoff`, and finishes any purge that a crash cut short.
    pub async fn expire(&self, cutoff: Timestamp) -> Result<()> {
        // The last row of events stays, because it says which number comes next.
        let last = *self.last_event.borrow();
        self.sweep(Table::Events.under(&[]), async |row| {
            let old = number(&row.0, 0)? < last
                && decode::<Vec<Dated>>(&row)?.last().is_none_or(|event| event.at < cutoff);
            Ok(if old { Decision::Delete(vec![row.0]) } else { Decision::Stop })
        })
        .await?;
        self.sweep(Table::Keys.under(&[]), async |row| {
            let KeyRecord { made, at } = decode(&row)?;
            let has_expired = at < cutoff && !self.is_open(&made).await?;
            Ok(if has_expired { Decision::Delete(vec![row.0]) } else { Decision::Keep })
        })
        .await?;
        self.sweep(Table::Erased.under(&[]), async |row| {
            // This deletes the mark itself, after all other rows.
            self.finish_erasing(number(&row.0, 0)?).await?;
            Ok(Decision::Keep)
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
                    self.expire_history(profile.id, record.floor, cutoff).await?;
                    self.expire_transcript(profile.id, record.turns.count).await
                })
                .await?;
        }
    }

    /// Whether what a call made has yet to end. Without its key, a host that repeats its calls after a
    /// restart would make it a second time.
    async fn is_open(&self, made: &Made) -> Result<bool> {
        let is_open = match made {
            Made::Thread(id) => self.thread(*id).await.map(|(_, it)| it.life != Life::Stopped),
            Made::Team(id) => self.team(*id).await.map(|team| matches!(team.phase, Phase::Active)),
            Made::Item(Admitted { item, is_request: true, .. }) => {
                self.outcome(*item).await.map(|outcome| outcome.is_none())
            }
            Made::Timer(Timer { id, .. }) => {
                let row = self.one::<Timer>(Table::Timers.key(&[id.thread.0, id.seq])).await;
                row.map(|timer| timer.is_some())
            }
            _ => Ok(false),
        };
        match is_open {
            Err(Error::UnknownThread(_) | Error::UnknownTeam(_) | Error::UnknownItem(_)) => {
                Ok(false)
            }
            other => other,
        }
    }

    async fn expire_history(&self, thread: ThreadId, floor: u64, cutoff: Timestamp) -> Result<()> {
        let unread = tokio::sync::Mutex::new(HashMap::<TeamId, HashSet<ItemId>>::new());
        self.sweep(Table::Items.under(&[thread.0]), async |row| {
            let record: ItemRecord = decode(&row)?;
            let ItemRecord { ref item, at, settled_at, .. } = record;
            // Delete only below the floor. The thread's stored record already counts those items, so
            // their numbers are not given out again after a restart.
            if at >= cutoff || item.id.seq >= floor {
                return Ok(Decision::Stop);
            }
            let ended_at = if item.kind.is_request() {
                self.outcome_record(item.id).await?.map(|outcome| outcome.at)
            } else {
                settled_at
            };
            if ended_at.is_none_or(|at| at >= cutoff) {
                return Ok(Decision::Keep);
            }
            if let Some(team) = item.team {
                let mut unread = unread.lock().await;
                if let Entry::Vacant(entry) = unread.entry(team) {
                    entry.insert(self.left_unread(team).await?);
                }
                if unread[&team].contains(&item.id) {
                    return Ok(Decision::Keep);
                }
            }
            Ok(Decision::Delete(item_keys(&record)))
        })
        .await?;

        self.sweep(Table::Turns.under(&[thread.0]), async |row| {
            let start = Table::Turns.key(&[thread.0, number(&row.0, 1)?, 0]);
            // A turn's start is deleted together with its end, which is the next row.
            if row.0 == start {
                return Ok(Decision::Keep);
            }
            let has_expired = decode::<Dated>(&row)?.at < cutoff;
            Ok(if has_expired { Decision::Delete(vec![start, row.0]) } else { Decision::Stop })
        })
        .await
    }

    /// Deletes the entries of turns that have expired. `turns` is how many the thread had started
    /// before this call: a later one has rows that must stay.
    async fn expire_transcript(&self, thread: ThreadId, turns: u64) -> Result<()> {
        let oldest = self.oldest_turn(thread).await?.unwrap_or(turns + 1);
        let key = |turn| Table::Transcripts.key(&[thread.0, turn]);
        let expired = Range::between(key(0), key(oldest)).keys_only();
        self.sweep(expired, async |row| Ok(Decision::Delete(vec![row.0]))).await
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
    let id = record.item.id;
    let key = |table: Table| table.key(&[id.thread.0, id.seq]);
    let mut keys = vec![key(Table::Items)];
    if record.text.whole().is_none() {
        keys.push(key(Table::Bodies));
    }
    if record.item.kind.is_request() {
        keys.push(key(Table::Outcomes));
    }
    keys
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::store::{Location, MemoryStore, Purpose};

    #[tokio::test(start_paused = true)]
    async fn a_sweep_waits_for_several_decisions_at_once_and_follows_them_in_order() {
        const READ: Duration = Duration::from_secs(1);
        let location = Location::Memory(MemoryStore::new());
        let store = Store::open(location, Purpose::Run, Duration::from_secs(60)).await.unwrap();
        store.write(Vec::from_iter((1..=100).map(Write::Erased)));

        let start = Instant::now();
        let decide = async |(key, _): (Bytes, Bytes)| {
            let is_last = number(&key, 0)? == 81;
            sleep(if is_last { 2 * READ } else { READ }).await;
            Ok(if is_last { Decision::Stop } else { Decision::Delete(vec![key]) })
        };
        store.sweep(Table::Erased.under(&[]), decide).await.unwrap();

        assert_eq!(start.elapsed(), 12 * READ);
        let left = store.scan(vec![Table::Erased.under(&[])]).await.unwrap().concat();
        assert!(left.iter().map(|(key, _)| number(key, 0).unwrap()).eq(81..=100));
    }
}
