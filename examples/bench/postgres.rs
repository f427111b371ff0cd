//! Sends on PostgreSQL, in rounds that take turns with one connection that commits a row for each.

#[path = "../../tests/postgres_server/mod.rs"]
#[allow(clippy::unwrap_used, reason = "it is the tests' server")]
mod server;

use std::time::Instant;

use anyhow::Result;
use tokio_postgres::NoTls;

use crate::{
    crew::{self, body},
    measure::{Report, median, per_second},
    speed,
};

const ROUNDS: usize = 5;

pub async fn run(report: &mut Report) -> Result<()> {
    if !server::is_installed() {
        eprintln!("Not measured, for want of PostgreSQL's `initdb`.");
        return Ok(());
    }
    let server = server::Postgres::start();
    server.append("postgresql.conf", "fsync = on");
    server.restart();

    let (mut rows, mut sends) = (Vec::new(), Vec::new());
    for round in 0..ROUNDS {
        // So that no round pays for the files that the one before has left to write.
        server.sql("CHECKPOINT");
        rows.push(row_commits(&server.url(), 5000).await?);
        let builder = crew::settings().postgres(format!("{}?schema=round{round}", server.url()));
        sends.push(speed::throughput(builder, 100, 8, 150).await?.sent);
        server.sql(&format!("DROP SCHEMA round{round} CASCADE"));
    }
    report.set("postgres_row_commits_per_s", median(&rows));
    report.set("postgres_send_per_s", median(&sends));
    report.set("postgres_send_vs_row_commit", median(&sends) / median(&rows));
    Ok(())
}

/// Rows a second, each by a prepared statement that commits.
async fn row_commits(url: &str, count: usize) -> Result<f64> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    let create = "CREATE TABLE message (
        id bigserial PRIMARY KEY, team integer, sender text, recipient text, body text
    )";
    client.batch_execute(create).await?;
    let insert =
        "INSERT INTO message (team, sender, recipient, body) VALUES ($1, 'member', 'lead', $2)";
    let insert = client.prepare(insert).await?;
    let start = Instant::now();
    for team in (0..100_i32).cycle().take(count) {
        client.execute(&insert, &[&team, &body()]).await?;
    }
    let rate = per_second(count, start);
    client.batch_execute("DROP TABLE message").await?;
    Ok(rate)
}
