//! What a call costs must not depend on how much is stored.

use teamwake::provider::Turn;

use crate::library::*;

const FILLER: u64 = 20_000;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_statement_reads_the_whole_table_even_if_its_statistics_are_stale() {
    let server = Postgres::start();
    let builder = || on(&server.url()).agent("quick", async |_: Turn| Ok("done".to_owned()));
    start(builder()).await.shutdown(Duration::ZERO).await.unwrap();
    server.sql(&format!(
        "ALTER TABLE teamwake_rows SET (autovacuum_enabled = off);
        ANALYZE teamwake_rows;
        INSERT INTO teamwake_rows SELECT 0, ('z' || n)::bytea, '' FROM generate_series(1, {FILLER}) n"
    ));

    let runtime = start(builder()).await;
    let thread = runtime.create_thread("quick").await.unwrap();
    soon(thread.prompt("work").await.unwrap().outcome()).await.unwrap();
    runtime.shutdown(Duration::ZERO).await.unwrap();

    // A session reports its counts as it ends.
    let count = |what: &str| -> u64 {
        let from = "FROM pg_stat_user_tables WHERE relname = 'teamwake_rows'";
        server.sql(&format!("SELECT {what} {from}")).parse().unwrap()
    };
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'teamwake'";
    until(|| server.sql(sessions) == "0" && count("n_tup_del") > 0).await;
    let rows_read = count("seq_tup_read + idx_tup_fetch");
    assert!(rows_read < FILLER, "{rows_read} rows were read");
}
