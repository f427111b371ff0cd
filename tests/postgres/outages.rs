//! A leader whose database goes away for a while, or comes back with less.

use crate::library::*;

async fn behind_proxy(lease: Duration) -> (Postgres, Proxy, Runtime) {
    let server = Postgres::start();
    let proxy = Proxy::to(server.port());
    let runtime = start(on(&Postgres::url_at(proxy.port())).lease(lease)).await;
    (server, proxy, runtime)
}

fn commits(server: &Postgres) -> u64 {
    server.sql("SELECT seq FROM teamwake_fence").parse().unwrap()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_reply_is_lost_is_applied_once() {
    let (server, proxy, runtime) = behind_proxy(LONG_LEASE).await;
    let before = commits(&server);
    create(&runtime, "answered").await.unwrap();
    let usual = commits(&server) - before;

    proxy.swallow_reply_to("unanswered");
    create(&runtime, "unanswered").await.unwrap();
    assert!(proxy.has_struck());
    assert_eq!(commits(&server), before + 2 * usual);
    create(&runtime, "next").await.unwrap();
    assert_eq!(stored_names(&server.url()).await, ["answered", "unanswered", "next"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_that_is_held_up_is_sent_again_and_its_late_copy_changes_nothing() {
    let (server, proxy, runtime) = behind_proxy(Duration::from_secs(10)).await;
    proxy.delay_request("delayed");
    create(&runtime, "delayed").await.unwrap();
    assert!(proxy.has_struck());
    // This rewrites rows that the late copy has too.
    create(&runtime, "next").await.unwrap();
    let (rows, made) = (runtime.export().await.unwrap(), commits(&server));

    proxy.heal();
    until(|| proxy.open_connections() == 2).await;
    assert_eq!(commits(&server), made);
    assert!(runtime.export().await.unwrap() == rows);
    assert_eq!(stored_names(&server.url()).await, ["delayed", "next"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_restart_or_a_crash_of_postgres_is_waited_out() {
    let server = Postgres::start();
    let runtime = start(on(&server.url()).lease(LONG_LEASE)).await;
    let standby = tokio::spawn(on(&server.url()).start());
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE '%WITH taken%' AND pid <> pg_backend_pid()";
    until(|| server.sql(sessions) == "1").await;

    for (name, end) in [("stopped", Postgres::stop as fn(&Postgres)), ("killed", Postgres::kill)] {
        end(&server);
        let (created, ()) = tokio::join!(create(&runtime, name), async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            server.resume();
        });
        created.unwrap();
    }
    assert!(!standby.is_finished());
    runtime.shutdown(Duration::ZERO).await.unwrap();
    assert_eq!(names(&soon(standby).await.unwrap().unwrap()).await, ["stopped", "killed"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn connections_that_stay_silent_are_replaced_and_the_lease_is_kept() {
    let lease = 2 * SHORT_LEASE;
    let (_server, proxy, runtime) = behind_proxy(lease).await;
    proxy.silence_open_connections();
    create(&runtime, "written").await.unwrap();
    tokio::time::sleep(lease).await;
    proxy.silence_open_connections();
    assert_eq!(names(&runtime).await, ["written"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_leader_halts_if_the_database_has_lost_a_commit_even_if_it_is_idle() {
    for is_idle in [false, true] {
        let (primary, lease) = (Postgres::start(), Duration::from_secs(20));
        let replica = primary.replica();
        let hosts = format!("127.0.0.1:{},127.0.0.1:{}", primary.port(), replica.port());
        let runtime =
            start(on(&format!("postgres://teamwake@{hosts}/postgres")).lease(lease)).await;
        let written = primary.sql("SELECT pg_current_wal_lsn()");
        until(|| replica.sql(&format!("SELECT pg_last_wal_replay_lsn() >= '{written}'")) == "t")
            .await;
        replica.stop();
        create(&runtime, "lost").await.unwrap();
        primary.kill();
        replica.resume();
        replica.promote();

        if !is_idle {
            assert_has(create(&runtime, "refused").await.unwrap_err(), "has lost commits");
        }
        assert_has(soon(runtime.halted()).await, "has lost commits");
        assert_eq!(stored_names(&replica.url()).await, [""; 0]);
    }
}
