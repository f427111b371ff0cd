//! The store at one moment: a read-only transaction on a connection of its own. It locks no row, so
//! it holds up neither a commit nor a takeover.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::OnceCell;

use super::{
    background::Background,
    scan::{SCAN, Scan},
    schema,
    server::{Connection, Server, within},
};
use crate::{
    domain::{Error, Result},
    store::{
        Halt, Purpose,
        backend::{Backend, Batch, Range, Reader, Rows},
    },
};

/// Clones share the moment, which is that of the first read. If the connection breaks, the moment
/// is lost, and all further reads fail.
#[derive(Clone)]
pub(super) struct Snapshot {
    thread: Arc<Background>,
    transaction: Arc<Transaction>,
    halt: Arc<Halt>,
}

struct Transaction {
    server: Arc<Server>,
    timeout: Duration,
    connection: OnceCell<Connection>,
}

impl Snapshot {
    pub fn new(
        thread: Arc<Background>,
        server: Arc<Server>,
        timeout: Duration,
        halt: Arc<Halt>,
    ) -> Self {
        Self {
            thread,
            transaction: Arc::new(Transaction { server, timeout, connection: OnceCell::new() }),
            halt,
        }
    }

    /// A back end that only reads and needs no lease, and the store's name.
    pub async fn of_store(
        server: Arc<Server>,
        timeout: Duration,
        halt: Arc<Halt>,
    ) -> Result<(Self, String)> {
        let thread = Background::start("teamwake-store").await?;
        let snapshot = Self::new(thread.into(), server, timeout, halt);
        let transaction = snapshot.transaction.clone();
        let admit = async move {
            let connection = transaction.connection().await?;
            schema::prepare(connection, None, Purpose::Inspect).await?;
            schema::admit(&connection.query(schema::STATE, &[]).await?, Purpose::Inspect)
        };
        let name = snapshot.thread.run(within(timeout, admit)).await?;
        Ok((snapshot, name))
    }
}

impl Transaction {
    async fn connection(&self) -> Result<&Connection> {
        let begin = || async {
            let connection = self.server.connect().await?;
            connection.query("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[]).await?;
            Ok(connection)
        };
        self.connection.get_or_try_init(begin).await
    }
}

impl Reader for Snapshot {
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>> {
        let transaction = self.transaction.clone();
        let read = async move {
            let scan = Scan::new(ranges);
            scan.rows(transaction.connection().await?.query(SCAN, &scan.params()).await?)
        };
        async {
            let rows = self.thread.run(within(self.transaction.timeout, read)).await;
            self.halt.check().and(rows)
        }
        .boxed()
    }
}

impl Backend for Snapshot {
    fn commit(&mut self, _: Batch) -> BoxFuture<'_, Result<()>> {
        std::future::ready(Err(Error::ReadOnly)).boxed()
    }

    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>> {
        let view: Box<dyn Reader> = Box::new(self.clone());
        std::future::ready(Ok(view)).boxed()
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        std::future::ready(Ok(())).boxed()
    }

    fn discard(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        self.close()
    }
}
