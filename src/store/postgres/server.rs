//! Connecting to the primary, and telling an outage from a refusal.

use std::{error::Error as _, io, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio_postgres::{Client, Config, Row, config::Host, error::SqlState, types::Type};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::{Param, url::Settings};
use crate::domain::{Error, Result};

/// How long a host has to let us in, unless the URL has a `connect_timeout`.
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
/// Each host is tried this long after the one before it, so that a silent one holds up no other.
const STAGGER: Duration = Duration::from_millis(100);

/// What every session needs, whatever the server's defaults are.
const SESSION: &str = "
    SELECT
        -- One schema alone, or a new store would find the tables of another further down the path.
        set_config('search_path', coalesce(quote_ident(coalesce($1, current_schema())), ''), false),
        -- The fence relies on a statement seeing the row that it has waited for.
        set_config('default_transaction_isolation', 'read committed', false),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', false)
        END,
        -- The planner cannot see a scan's limit, and would sort a whole range to find one row.
        set_config('enable_sort', 'off', false),
        set_config('jit', 'off', false),
        -- So that the sessions of a machine that has vanished end, and hold nothing.
        set_config('tcp_keepalives_idle', '10', false),
        set_config('tcp_keepalives_interval', '5', false),
        set_config('tcp_keepalives_count', '3', false)";

/// The hosts of one database.
pub(super) struct Server {
    hosts: Vec<Config>,
    tls: MakeRustlsConnect,
    /// The schema that the URL names.
    pub schema: Option<String>,
}

/// Its calls fail with [`Error::StoreUnreachable`] if another try may succeed. Dropping it closes
/// the socket, even if the server is silent.
pub(super) struct Connection {
    pub client: Client,
    _socket: AbortOnDropHandle<Result<(), tokio_postgres::Error>>,
}

impl Server {
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self { tls: settings.tls.connector()?, hosts: settings.hosts, schema: settings.schema })
    }

    /// Connects to the first host that takes writes. It is a refusal only if every host refuses.
    pub async fn connect(&self) -> Result<Connection> {
        let mut attempts = FuturesUnordered::new();
        for (host, place) in self.hosts.iter().zip(0..) {
            attempts.push(async move {
                tokio::time::sleep(STAGGER * place).await;
                let timeout = host.get_connect_timeout().copied().unwrap_or(CONNECT_WITHIN);
                (host, within(timeout, self.connect_to(host)).await)
            });
        }
        let mut causes = Vec::new();
        let mut is_any_down = false;
        while let Some((host, attempt)) = attempts.next().await {
            let cause = match attempt {
                Ok(connection) => return Ok(connection),
                Err(Error::StoreUnreachable(cause)) => {
                    is_any_down = true;
                    cause
                }
                Err(Error::Storage(cause)) => cause,
                Err(other) => return Err(other),
            };
            causes.push(format!("{}: {cause}", address(host)));
        }
        let causes = causes.join("; ");
        Err(if is_any_down { Error::StoreUnreachable(causes) } else { Error::Storage(causes) })
    }

    async fn connect_to(&self, host: &Config) -> Result<Connection> {
        let (client, socket) = host.connect(self.tls.clone()).await.map_err(classify)?;
        let connection =
            Connection { client, _socket: AbortOnDropHandle::new(tokio::spawn(socket)) };
        connection.query(SESSION, &[(&self.schema, Type::TEXT)]).await?;
        Ok(connection)
    }
}

impl Connection {
    /// One statement, in one round trip.
    pub async fn query(&self, statement: &str, params: &[Param<'_>]) -> Result<Vec<Row>> {
        self.client.query_typed(statement, params).await.map_err(classify)
    }
}

/// Takes silence for an outage.
pub(super) async fn within<T>(
    timeout: Duration,
    call: impl Future<Output = Result<T>>,
) -> Result<T> {
    let silent = |_| Err(Error::StoreUnreachable(format!("no answer within {timeout:?}")));
    tokio::time::timeout(timeout, call).await.unwrap_or_else(silent)
}

pub(super) fn classify(error: tokio_postgres::Error) -> Error {
    let io = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
    let may_pass = match (error.code(), io) {
        (Some(code), _) => {
            // A broken connection, a rolled-back transaction, or a server that starts or stops.
            matches!(code.code().get(..2), Some("08" | "40" | "57"))
                || *code == SqlState::TOO_MANY_CONNECTIONS
                || *code == SqlState::READ_ONLY_SQL_TRANSACTION
                || *code == SqlState::LOCK_NOT_AVAILABLE
        }
        // That is how rustls reports a certificate that it does not trust.
        (None, Some(io)) => io.kind() != io::ErrorKind::InvalidData,
        (None, None) => error.is_closed(),
    };
    if may_pass {
        Error::StoreUnreachable(explain(&error))
    } else {
        Error::Storage(format!("PostgreSQL: {}", explain(&error)))
    }
}

/// The error's own message only names its kind. A server's details are left out: they quote rows.
pub(super) fn explain(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

fn address(host: &Config) -> String {
    let name = match host.get_hosts().first() {
        Some(Host::Tcp(name)) => name.clone(),
        #[cfg(unix)]
        Some(Host::Unix(dir)) => dir.display().to_string(),
        None => host.get_hostaddrs().first().map(ToString::to_string).unwrap_or_default(),
    };
    format!("{name}:{}", host.get_ports().first().unwrap_or(&5432))
}
