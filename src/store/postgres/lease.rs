//! The lease: waiting for it, renewing it, and giving it back.
//!
//! It lapses by the database's clock, a whole lease after the last renewal arrived. Its holder stops
//! by its own, three quarters of a lease after it sent that renewal. The rest is for ending agents.

use std::{
    convert::Infallible,
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use tokio_postgres::types::Type;

use super::{
    Param, SHARD,
    fence::{Position, Term, taken_over},
    link::{Link, column},
    schema,
    server::{Server, within},
};
use crate::{
    domain::Result,
    store::{Halt, Purpose, halt::Deadline},
};

/// How often a standby asks for the lease.
const ASK_EVERY: Duration = Duration::from_millis(100);
const RENEWALS_PER_LEASE: u32 = 10;
/// How long finding or making the tables may take.
const PREPARE_WITHIN: Duration = Duration::from_secs(30);

/// It waits for a commit of the last leader that is still running, and fences all later ones. If
/// it is repeated, the epoch stays.
const TAKE: &str = "
    WITH taken AS (
        UPDATE teamwake_lease SET holder = $2, expires = clock_timestamp() + $3 * interval '1 s'
        WHERE shard = $1 AND (holder = $2 OR expires < clock_timestamp())
        RETURNING shard
    )
    UPDATE teamwake_fence SET holder = $2, epoch = epoch + (holder <> $2)::integer
    WHERE shard IN (SELECT shard FROM taken)
    RETURNING holder, epoch, seq";

const RENEW: &str = "
    WITH renewed AS (
        UPDATE teamwake_lease SET expires = clock_timestamp() + $3 * interval '1 s'
        WHERE shard = $1 AND holder = $2
        RETURNING shard
    )
    SELECT holder, epoch, seq, EXISTS (SELECT FROM renewed) AS is_renewed
    FROM teamwake_fence WHERE shard = $1";

const RELEASE: &str = "
    UPDATE teamwake_lease SET holder = NULL, expires = '-infinity' WHERE shard = $1 AND holder = $2";

pub(super) struct Lease {
    link: Link,
    length: Duration,
    halt: Arc<Halt>,
    pub term: Arc<Term>,
}

impl Lease {
    /// Waits as a standby, and returns the lease and the store's name. Only the first connection
    /// must succeed: from then on an outage is waited out.
    pub async fn take(
        server: Arc<Server>,
        purpose: Purpose,
        length: Duration,
        halt: Arc<Halt>,
    ) -> Result<(Self, String)> {
        let connection = server.connect().await?;
        let prepare = schema::prepare(&connection, server.schema.as_deref(), purpose);
        within(PREPARE_WITHIN, prepare).await?;
        let mut link = Link::new(server, Some(connection), timeout(length)..=length);

        // Seeded by the system. fastrand's seed is the time, which two machines could share.
        let holder = RandomState::new().hash_one(std::process::id()).cast_signed();
        let seconds = length.as_secs_f64();
        let (start, deadline, name) = loop {
            schema::admit(&link.query(schema::STATE, &[]).await?, purpose)?;
            let deadline = Deadline::after(own_share(length));
            let taken = link.attempt(TAKE, &params(&holder, &seconds)).await?.unwrap_or_default();
            if taken.is_empty() {
                tokio::time::sleep(ASK_EVERY).await;
                continue;
            }
            // The last holder may have changed the store since the look above.
            match schema::admit(&link.query(schema::STATE, &[]).await?, purpose) {
                // If all this was slow, take it again, so as to begin with time in hand.
                Ok(_) if deadline.is_within(length / 2) => {}
                Ok(name) => break (Position::of(&taken)?, deadline, name),
                Err(refusal) => {
                    release(&mut link, holder).await?;
                    return Err(refusal);
                }
            }
        };
        tracing::info!(epoch = start.epoch, "this coordinator leads");
        halt.stop_at(deadline);
        let link = link.with_timeout(timeout(length));
        Ok((Self { link, length, halt, term: Arc::new(Term::new(start)) }, name))
    }

    /// Renews the lease until the store halts, and halts it if the lease is lost.
    pub async fn keep(mut self) {
        let (halt, length) = (self.halt.clone(), self.length);
        // Every check of the halt looks at the clock. This one is for a runtime that is idle.
        let watch_clock = async {
            while halt.check().is_ok() {
                tokio::time::sleep(ASK_EVERY.min(length / 50)).await;
            }
        };
        tokio::select! {
            Err(cause) = self.renew() => halt.trigger(cause),
            () = watch_clock => {}
        }
    }

    async fn renew(&mut self) -> Result<Infallible> {
        let seconds = self.length.as_secs_f64();
        loop {
            let own = self.term.position();
            let deadline = Deadline::after(own_share(self.length));
            let Some(rows) = self.link.attempt(RENEW, &params(&own.holder, &seconds)).await? else {
                continue;
            };
            own.verify(Position::of(&rows)?)?;
            if !column::<bool>(&rows, "is_renewed")? {
                return Err(taken_over());
            }
            self.halt.stop_at(deadline);
            tokio::time::sleep(self.length / RENEWALS_PER_LEASE).await;
        }
    }
}

/// Lets a standby take over at once. It is tried only once, since the lease lapses anyway.
pub(super) async fn release(link: &mut Link, holder: i64) -> Result<()> {
    link.attempt(RELEASE, &[(&SHARD, Type::INT4), (&holder, Type::INT8)]).await?;
    Ok(())
}

/// How long a connection may be silent. There is then still time to renew over another.
pub(super) fn timeout(lease: Duration) -> Duration {
    lease / 5
}

/// The part of a lease for which its holder relies on it.
fn own_share(lease: Duration) -> Duration {
    lease / 4 * 3
}

fn params<'a>(holder: &'a i64, seconds: &'a f64) -> [Param<'a>; 3] {
    [(&SHARD, Type::INT4), (holder, Type::INT8), (seconds, Type::FLOAT8)]
}
