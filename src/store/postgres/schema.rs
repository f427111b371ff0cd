//! The tables, and whether what they hold can be opened.

use tokio_postgres::{Row, error::SqlState, types::Type};

use super::{
    link::column,
    server::{Connection, classify},
};
use crate::{
    domain::{Error, Result},
    store::Purpose,
};

/// The version of the tables. That of the records in them is [`crate::store::format::VERSION`].
const VERSION: i32 = 1;

/// It is sent whole and is one transaction, so a process that dies or freezes cannot keep the lock.
///
/// The lease has a row apart from the fence, which a commit keeps locked for as long as it runs.
const CREATE: &str = "
    SELECT pg_advisory_xact_lock(hashtext('teamwake'), hashtext(current_schema()));
    CREATE TABLE IF NOT EXISTS teamwake_store (
        one boolean PRIMARY KEY DEFAULT true CHECK (one),
        version integer NOT NULL,
        id uuid NOT NULL DEFAULT gen_random_uuid(),
        importing boolean NOT NULL DEFAULT false
    );
    CREATE TABLE IF NOT EXISTS teamwake_lease (
        shard integer PRIMARY KEY,
        holder bigint,
        expires timestamptz NOT NULL DEFAULT '-infinity'
    );
    CREATE TABLE IF NOT EXISTS teamwake_fence (
        shard integer PRIMARY KEY,
        holder bigint NOT NULL DEFAULT 0,
        epoch bigint NOT NULL DEFAULT 0,
        seq bigint NOT NULL DEFAULT 0
    );
    CREATE TABLE IF NOT EXISTS teamwake_rows (
        shard integer,
        key bytea,
        value bytea NOT NULL,
        PRIMARY KEY (shard, key)
    -- Most rows are written twice, which costs least if the page has room for the new version.
    -- And a row that fits a page is cheaper to store as it is than to compress.
    ) WITH (fillfactor = 80, toast_tuple_target = 8160);
    INSERT INTO teamwake_store (version) VALUES (1) ON CONFLICT DO NOTHING;
    INSERT INTO teamwake_lease (shard) VALUES (0) ON CONFLICT DO NOTHING;
    INSERT INTO teamwake_fence (shard) VALUES (0) ON CONFLICT DO NOTHING";

const FIND: &str = "
    SELECT to_regclass('teamwake_store') IS NOT NULL AS has_tables,
        current_schema() IS NOT NULL AS has_schema,
        format('CREATE SCHEMA IF NOT EXISTS %I', coalesce($1, '')) AS create_schema";

/// A copy of the database has the same id. Its name or its table's number then tells it apart.
pub(super) const STATE: &str = "
    SELECT version, importing, EXISTS (SELECT FROM teamwake_rows) AS has_rows,
        concat_ws(':', 'postgres', current_database(), tableoid, id) AS name
    FROM teamwake_store";

/// Makes the tables if there are none and the purpose allows it, and refuses newer ones.
pub(super) async fn prepare(
    connection: &Connection,
    schema: Option<&str>,
    purpose: Purpose,
) -> Result<()> {
    let found = connection.query(FIND, &[(&schema, Type::TEXT)]).await?;
    if column(&found, "has_tables")? {
        // By itself, since all else may be different in a newer version.
        return check_version(&connection.query("SELECT version FROM teamwake_store", &[]).await?);
    }
    if purpose == Purpose::Inspect {
        return Err(no_store());
    }
    if !column::<bool>(&found, "has_schema")? {
        if schema.is_none() {
            let advice =
                "no schema of the search path exists; create it, or add `schema=NAME` to the URL";
            return Err(Error::Storage(advice.into()));
        }
        let created = connection.client.batch_execute(column(&found, "create_schema")?).await;
        // Another process may be creating it too.
        let lost_race = [Some(&SqlState::UNIQUE_VIOLATION), Some(&SqlState::DUPLICATE_SCHEMA)];
        if let Err(error) = created
            && !lost_race.contains(&error.code())
        {
            return Err(classify(error));
        }
    }
    connection.client.batch_execute(CREATE).await.map_err(classify)
}

/// Takes the answer to [`STATE`], and returns the store's name if it can be opened for this purpose.
pub(super) fn admit(state: &[Row], purpose: Purpose) -> Result<String> {
    check_version(state)?;
    match (purpose, column(state, "importing")?, column(state, "has_rows")?) {
        (Purpose::Import, false, true) => Err(Error::InvalidArgument(
            "there is already a store here; import into another database or schema".into(),
        )),
        (Purpose::Run | Purpose::Inspect, true, _) => Err(Error::Storage(
            "an import into this store is running or was cut short; wait for it, or import the backup again".into(),
        )),
        (Purpose::Inspect, false, false) => Err(no_store()),
        _ => column(state, "name"),
    }
}

fn check_version(state: &[Row]) -> Result<()> {
    match column(state, "version")? {
        VERSION => Ok(()),
        version => Err(Error::Storage(format!(
            "the tables in PostgreSQL have version {version}, and this teamwake knows version {VERSION}; upgrade it"
        ))),
    }
}

fn no_store() -> Error {
    Error::Storage("there is no store in this database and schema".into())
}
