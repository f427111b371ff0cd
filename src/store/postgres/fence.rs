//! The fence: every change is one statement, which does nothing unless it comes from the current
//! leader and follows that leader's last change.

use std::sync::atomic::{AtomicI64, Ordering};

use tokio_postgres::{Row, types::Type};

use super::{
    Param, SHARD,
    link::{Link, column},
};
use crate::domain::{Error, Result};

/// The start of every change. `fence` has a row only if the change may be made.
const FENCE: &str = "
    WITH fence AS (
        UPDATE teamwake_fence SET seq = $4 + 1
        WHERE shard = $1 AND holder = $2 AND epoch = $3 AND seq = $4
        RETURNING shard
    )";

/// A write, so that it waits for a change that is still running. A read would not see that one.
const SETTLE: &str =
    "UPDATE teamwake_fence SET seq = seq WHERE shard = $1 RETURNING holder, epoch, seq";

/// The fence's row.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    /// A random number. If the database loses a takeover, two leaders get the same epoch.
    pub holder: i64,
    pub epoch: i64,
    /// The number of changes so far.
    pub seq: i64,
}

impl Position {
    pub fn of(rows: &[Row]) -> Result<Self> {
        let (holder, epoch) = (column(rows, "holder")?, column(rows, "epoch")?);
        Ok(Self { holder, epoch, seq: column(rows, "seq")? })
    }

    /// Fails unless the database, which is at `found`, is still this leader's and has all it wrote.
    pub fn verify(self, found: Self) -> Result<()> {
        if found.epoch < self.epoch || found.seq < self.seq {
            return Err(Error::Storage(format!(
                "PostgreSQL has lost commits that it had acknowledged: it has gone back from epoch {}, commit {} to epoch {}, commit {}",
                self.epoch, self.seq, found.epoch, found.seq
            )));
        }
        if (found.holder, found.epoch) != (self.holder, self.epoch) {
            return Err(taken_over());
        }
        Ok(())
    }
}

pub(super) fn taken_over() -> Error {
    Error::LeaseLost("another coordinator has taken it".into())
}

/// One leader's time in office.
#[derive(Debug)]
pub(super) struct Term {
    start: Position,
    seq: AtomicI64,
}

impl Term {
    pub fn new(start: Position) -> Self {
        Self { start, seq: start.seq.into() }
    }

    /// Where the fence was after the last change that was acknowledged.
    pub fn position(&self) -> Position {
        Position { seq: self.seq.load(Ordering::SeqCst), ..self.start }
    }

    /// Makes a change exactly once, however often the connection breaks. `change` is one or more
    /// `WITH` queries that join `fence`, and its parameters are numbered from `$5`.
    ///
    /// If this is dropped, the change may still be made, so no other may follow it.
    pub async fn change(&self, link: &mut Link, change: &str, params: &[Param<'_>]) -> Result<()> {
        let own = self.position();
        let statement = format!("{FENCE}, {change} SELECT shard FROM fence");
        let fence: [Param<'_>; 4] = [
            (&SHARD, Type::INT4),
            (&own.holder, Type::INT8),
            (&own.epoch, Type::INT8),
            (&own.seq, Type::INT8),
        ];
        let params = [&fence, params].concat();
        loop {
            let answer = link.attempt(&statement, &params).await?;
            let has_passed = answer.is_some_and(|rows| !rows.is_empty());
            if has_passed || was_applied(link, own).await? {
                self.seq.store(own.seq + 1, Ordering::SeqCst);
                return Ok(());
            }
        }
    }
}

/// Settles a change that got no answer, or was refused because an earlier try had arrived late.
async fn was_applied(link: &mut Link, before: Position) -> Result<bool> {
    let found = Position::of(&link.query(SETTLE, &[(&SHARD, Type::INT4)]).await?)?;
    before.verify(found)?;
    Ok(found.seq > before.seq)
}
