//! Reading what waits for a person or for a time. None of it loads an actor.

use super::{
    Store,
    backend::Range,
    format::{Table, number},
    read::all,
};
use crate::domain::{Approval, Question, Result, ThreadId, Timer, TimerId, Timestamp};

/// When a thread has to be loaded.
pub(crate) type Alarm = (Timestamp, ThreadId);

impl Store {
    pub async fn approvals(&self) -> Result<Vec<Approval>> {
        let [rows] = self.get([Table::Approvals.under(&[])]).await?;
        all(&rows)
    }

    pub async fn questions(&self) -> Result<Vec<Question>> {
        let [rows] = self.get([Table::Questions.under(&[])]).await?;
        all(&rows)
    }

    /// In the order of their ids.
    pub async fn timers(&self, after: Option<TimerId>, limit: usize) -> Result<Vec<Timer>> {
        let after = after.map(|id| [id.thread.0, id.seq]);
        let [rows] = self.get([following(Table::Timers, after).limit(limit)]).await?;
        all(&rows)
    }

    /// The earliest first.
    pub async fn alarms(&self, after: Option<Alarm>, limit: usize) -> Result<Vec<Alarm>> {
        let after = after.map(|(at, thread)| [at.0, thread.0]);
        let [rows] = self.get([following(Table::Alarms, after).keys_only().limit(limit)]).await?;
        let alarm = |key: &[u8]| Ok((Timestamp(number(key, 0)?), ThreadId(number(key, 1)?)));
        rows.iter().map(|(key, _)| alarm(key)).collect()
    }
}

/// The keys of a table with two numbers that come after these.
fn following(table: Table, after: Option<[u64; 2]>) -> Range {
    let first = after.map_or([0, 0], |[one, two]| [one, two.saturating_add(1)]);
    Range::between(table.key(&first), table.key(&[u64::MAX; 2]))
}
