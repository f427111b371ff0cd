//! The back end of the coordinator that has the lease.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;
use tokio_postgres::types::Type;

use super::{
    Param,
    background::Background,
    fence::{Position, Term},
    lease::{self, Lease},
    link::Link,
    scan::{SCAN, Scan},
    server::Server,
    snapshot::Snapshot,
};
use crate::{
    domain::{Error, Result},
    store::{
        Halt, Purpose,
        backend::{Backend, Batch, Range, Reader, Rows},
    },
};

const COMMIT: &str = "
    written AS (
        INSERT INTO teamwake_rows (shard, key, value)
        SELECT shard, key, value FROM fence, unnest($5, $6) AS batch (key, value)
        ON CONFLICT (shard, key) DO UPDATE SET value = excluded.value
    ),
    deleted AS (
        -- Each key is looked up by itself. With `key = ANY`, and statistics from when the table
        -- was small, the planner reads the whole shard.
        DELETE FROM teamwake_rows WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM teamwake_rows WHERE shard = fence.shard AND key = gone)
            FROM fence, unnest($7) AS gone
        ))
    )";

const BEGIN_IMPORT: &str = "
    marked AS (UPDATE teamwake_store SET importing = true FROM fence),
    emptied AS (DELETE FROM teamwake_rows WHERE shard = (SELECT shard FROM fence))";

const FINISH_IMPORT: &str = "marked AS (UPDATE teamwake_store SET importing = false FROM fence)";

const UNDO_IMPORT: &str = "
    marked AS (UPDATE teamwake_store SET importing = false FROM fence),
    emptied AS (DELETE FROM teamwake_rows WHERE shard = (SELECT shard FROM fence))";

pub(super) struct Leader {
    session: Arc<Session>,
    server: Arc<Server>,
    purpose: Purpose,
    read_timeout: Duration,
    thread: Arc<Background>,
    /// Another thread, so that encoding a large commit does not delay a renewal.
    lease_thread: Background,
}

/// What the work on the thread needs.
struct Session {
    link: Mutex<Link>,
    term: Arc<Term>,
    halt: Arc<Halt>,
}

impl Leader {
    /// Waits for the lease, and returns the back end and the store's name.
    pub async fn elect(
        server: Arc<Server>,
        purpose: Purpose,
        lease: Duration,
        read_timeout: Duration,
        halt: Arc<Halt>,
    ) -> Result<(Self, String)> {
        let thread = Arc::new(Background::start("teamwake-store").await?);
        let lease_thread = Background::start("teamwake-lease").await?;
        let link = Link::new(server.clone(), None, lease::timeout(lease)..=Duration::MAX).into();

        let take = Lease::take(server.clone(), purpose, lease, halt.clone());
        let (lease, name) = lease_thread.run(take).await?;
        let session = Arc::new(Session { link, term: lease.term.clone(), halt });
        lease_thread.spawn(lease.keep());

        let leader = Self { session, server, purpose, read_timeout, thread, lease_thread };
        if purpose == Purpose::Import {
            leader.change(BEGIN_IMPORT).await?;
        }
        Ok((leader, name))
    }

    /// Runs `work` on the thread. It waits out an outage, but not past the end of the lease.
    async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let halt = &self.session.halt;
        tokio::select! {
            biased;
            cause = halt.wait() => Err(cause),
            done = self.thread.run(work) => done,
        }
    }

    async fn change(&self, change: &'static str) -> Result<()> {
        let session = self.session.clone();
        self.run(async move { session.change(change, &[]).await }).await
    }

    async fn resign(self) -> Result<()> {
        let Self { session, thread, lease_thread, .. } = self;
        drop(lease_thread);
        // The rest of a lease that could not be renewed is the time in which agents are ended.
        if let Err(Error::LeaseLost(_)) = session.halt.check() {
            return Ok(());
        }
        let holder = session.term.position().holder;
        thread
            .run(async move { lease::release(&mut *session.link.lock().await, holder).await })
            .await
    }
}

impl Session {
    async fn change(&self, change: &str, params: &[Param<'_>]) -> Result<()> {
        self.term.change(&mut *self.link.lock().await, change, params).await
    }

    async fn commit(&self, batch: Batch) -> Result<()> {
        let (mut keys, mut values, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for (key, value) in batch {
            match value {
                Some(value) => {
                    keys.push(key);
                    values.push(value);
                }
                None => deleted.push(key),
            }
        }
        let params: [Param<'_>; 3] = [
            (&keys, Type::BYTEA_ARRAY),
            (&values, Type::BYTEA_ARRAY),
            (&deleted, Type::BYTEA_ARRAY),
        ];
        self.change(COMMIT, &params).await
    }

    async fn scan(&self, ranges: Vec<Range>) -> Result<Vec<Rows>> {
        let (scan, own) = (Scan::new(ranges), self.term.position());
        let answer = self.link.lock().await.query(SCAN, &scan.params()).await?;
        if let Err(cause) = own.verify(Position::of(&answer)?) {
            self.halt.trigger(cause.clone());
            return Err(cause);
        }
        scan.rows(answer)
    }
}

impl Reader for Leader {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let session = self.session.clone();
        self.run(async move { session.scan(ranges).await }).boxed()
    }
}

impl Backend for Leader {
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>> {
        let session = self.session.clone();
        self.run(async move { session.commit(batch).await }).boxed()
    }

    /// It connects when it is first read, so that the writer does not wait for that.
    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>> {
        let halt = self.session.halt.clone();
        let view = Snapshot::new(self.thread.clone(), self.server.clone(), self.read_timeout, halt);
        std::future::ready(Ok(Box::new(view) as Box<dyn Reader>)).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        async move {
            if self.purpose == Purpose::Import {
                self.change(FINISH_IMPORT).await?;
            }
            self.resign().await
        }
        .boxed()
    }

    fn discard(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        async move {
            self.change(UNDO_IMPORT).await?;
            self.resign().await
        }
        .boxed()
    }
}
