//! A connection that is made again when it breaks or goes silent.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_postgres::Row;

use super::{
    Param,
    server::{Connection, Server, within},
};
use crate::domain::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_millis(50);

pub(super) struct Link {
    server: Arc<Server>,
    connection: Option<Connection>,
    /// A slow statement looks like a dead connection. So the timeout doubles, within these bounds,
    /// each time that it runs out.
    timeouts: RangeInclusive<Duration>,
    timeout: Duration,
    is_down: bool,
}

impl Link {
    /// Without a connection, it makes one when it is first used.
    pub fn new(
        server: Arc<Server>,
        connection: Option<Connection>,
        timeouts: RangeInclusive<Duration>,
    ) -> Self {
        Self { server, connection, timeout: *timeouts.start(), timeouts, is_down: false }
    }

    /// The same connection with a timeout that does not grow.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self::new(self.server, self.connection, timeout..=timeout)
    }

    /// Repeats a statement until it is answered. It must do no harm if it runs twice.
    pub async fn query(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        loop {
            if let Some(rows) = self.attempt(statement, params).await? {
                return Ok(rows);
            }
        }
    }

    /// Sends a statement once. None means no answer: it may have run, or may still run.
    pub async fn attempt(
        &mut self,
        statement: &str,
        params: &[Param<'_>],
    ) -> Result<Option<Vec<Row>>> {
        let began = Instant::now();
        match self.send(statement, params).await {
            Ok(rows) => {
                if std::mem::take(&mut self.is_down) {
                    tracing::info!("PostgreSQL answers again");
                }
                self.timeout = *self.timeouts.start();
                Ok(Some(rows))
            }
            Err(Error::StoreUnreachable(cause)) => {
                if !std::mem::replace(&mut self.is_down, true) {
                    tracing::warn!(cause, "PostgreSQL does not answer, and is tried again");
                }
                if began.elapsed() >= self.timeout {
                    self.timeout = self.timeout.saturating_mul(2).min(*self.timeouts.end());
                }
                tokio::time::sleep(RETRY_AFTER).await;
                Ok(None)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// The connection is kept only if it answers.
    async fn send(&mut self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => within(self.timeout, self.server.connect()).await?,
        };
        let rows = within(self.timeout, connection.query(statement, params)).await?;
        self.connection = Some(connection);
        Ok(rows)
    }
}

/// A column of an answer's first row.
pub(super) fn column<'a, T: tokio_postgres::types::FromSql<'a>>(
    rows: &'a [Row],
    name: &str,
) -> Result<T> {
    let missing = || Error::Storage("a row is missing from teamwake's tables in PostgreSQL".into());
    rows.first().ok_or_else(missing)?.try_get(name).map_err(super::server::classify)
}
