//! The back end on PostgreSQL. One coordinator leads, and the others wait for its lease.
//!
//! ```text
//!   standby --takes the lease, raises the epoch--> leader --cannot renew, or is fenced--> halted
//! ```
//!
//! Two things keep leaders apart. The [`fence`] lets the database refuse a deposed leader's commits,
//! whatever any clock says. The [`lease`] makes that leader stop by its own clock, so that it gives
//! no answers and runs no agents either.

mod background;
mod fence;
mod leader;
mod lease;
mod link;
mod scan;
mod schema;
mod server;
mod snapshot;
mod tls;
mod url;

use std::{sync::Arc, time::Duration};

use leader::Leader;
use server::Server;
use snapshot::Snapshot;
use tokio_postgres::types::{ToSql, Type};
pub(crate) use url::Url;

use super::{MemoryStore, Purpose, backend::Backend, watchdog::Watchdog};
use crate::domain::Result;

/// Every row is in this shard. The column is there so that trees can be split among leaders.
const SHARD: i32 = 0;

/// A statement's parameter.
type Param<'a> = (&'a (dyn ToSql + Sync), Type);

/// A store on PostgreSQL that has yet to be opened.
#[derive(Debug, Clone)]
pub(crate) struct Postgres {
    pub url: Url,
    pub lease: Duration,
    /// What keeps the time instead of the system, in a test on a paused clock.
    pub clock: Option<MemoryStore>,
}

impl Postgres {
    /// The back end, and the store's name. Unless it is only inspected, this waits for the lease.
    pub(super) async fn open(
        self,
        purpose: Purpose,
        watchdog: &Watchdog,
    ) -> Result<(Box<dyn Backend>, String)> {
        let server = Arc::new(Server::new(self.url.parse()?)?);
        // A reader gives up before the watchdog would, so that it does not take the runtime along.
        let read_timeout = watchdog.timeout / 2;
        let halt = watchdog.halt.clone();
        if purpose == Purpose::Inspect {
            let (snapshot, name) = Snapshot::of_store(server, read_timeout, halt).await?;
            return Ok((Box::new(snapshot), name));
        }
        let (leader, name) = Leader::elect(server, purpose, self.lease, read_timeout, halt).await?;
        Ok((Box::new(leader), name))
    }
}
