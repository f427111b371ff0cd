//! The lease and the fence.

use futures::{StreamExt, TryStreamExt};

use crate::library::*;

/// Lets the lease lapse by the database's clock alone, as if that had jumped.
const LAPSE: &str = "UPDATE teamwake_lease SET expires = '-infinity'";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_standby_waits_and_takes_over_at_a_shutdown_with_the_work_and_the_events() {
    let (server, agents) = (Postgres::start(), ScriptedProvider::new());
    let builder = || on(&server.url()).lease(LONG_LEASE).agent("test", agents.clone());
    let leader = start(builder()).await;
    let thread = leader.create_thread("test").await.unwrap();
    let request = thread.prompt("begin").await.unwrap();
    let _cut_off = agents.turn(thread.id()).await;

    // One that gives up leaves no trace.
    assert!(tokio::time::timeout(Duration::from_secs(1), builder().start()).await.is_err());
    let standby = tokio::spawn(builder().start());
    leader.shutdown(Duration::ZERO).await.unwrap();
    let successor = soon(standby).await.unwrap().unwrap();
    assert_eq!(server.sql("SELECT epoch FROM teamwake_fence"), "2");

    agents.turn(thread.id()).await.reply("done").await;
    let outcome = soon(successor.request(request.id()).await.unwrap().outcome()).await;
    assert_eq!(outcome.unwrap().text, "done");
    let (seen, last) = (leader.last_event(), successor.last_event());
    let rest = successor.events(seen).take((last - seen) as usize).map_ok(|event| event.seq);
    assert!(last > seen);
    assert_eq!(rest.try_collect::<Vec<_>>().await.unwrap(), Vec::from_iter(seen + 1..=last));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_leader_that_is_cut_off_stops_by_its_own_clock_before_a_standby_leads() {
    let (server, agents) = (Postgres::start(), ScriptedProvider::new());
    let proxy = Proxy::to(server.port());
    let builder = on(&Postgres::url_at(proxy.port())).agent("test", agents.clone());
    let leader = start(builder.lease(SHORT_LEASE)).await;
    let thread = leader.create_thread("test").await.unwrap();
    thread.prompt("begin").await.unwrap();
    let turn = agents.turn(thread.id()).await;

    proxy.silence();
    let _successor = start(on(&server.url())).await;
    // Nothing has called the old leader, so it has noticed by itself.
    assert!(turn.cancellation().is_cancelled());
    assert_eq!(agents.open_sessions(), 0);
    assert!(matches!(soon(leader.halted()).await, Error::LeaseLost(_)));
    assert!(matches!(thread.info().await, Err(Error::LeaseLost(_))));
    assert!(matches!(thread.prompt("more").await, Err(Error::LeaseLost(_))));
    assert!(matches!(soon(leader.shutdown(Duration::ZERO)).await, Err(Error::LeaseLost(_))));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_fence_refuses_a_commit_that_arrives_after_a_takeover() {
    let server = Postgres::start();
    let proxy = Proxy::to(server.port());
    let deposed = start(on(&Postgres::url_at(proxy.port())).lease(LONG_LEASE)).await;
    create(&deposed, "first").await.unwrap();

    proxy.delay_request("split-brain");
    let (refused, _successor) = tokio::join!(create(&deposed, "split-brain"), async {
        until(|| proxy.has_struck()).await;
        server.sql(LAPSE);
        let successor = start(on(&server.url())).await;
        proxy.heal();
        successor
    });
    assert!(matches!(refused, Err(Error::LeaseLost(_))), "{refused:?}");
    assert_eq!(stored_names(&server.url()).await, ["first"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deposed_leader_answers_no_read_though_its_own_clock_says_that_it_leads() {
    let server = Postgres::start();
    let deposed = start(on(&server.url()).lease(LONG_LEASE)).await;
    let thread = deposed.create_thread("idle").await.unwrap();
    let mut export = deposed.export_stream().await.unwrap().skip(1);
    server.sql(LAPSE);
    let _successor = start(on(&server.url())).await;
    assert!(matches!(deposed.thread(thread.id()).await, Err(Error::LeaseLost(_))));
    assert!(matches!(export.next().await, Some(Err(Error::LeaseLost(_)))));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn neither_a_long_commit_nor_a_blocked_tokio_costs_the_lease() {
    let server = Postgres::start();
    let leader = start(on(&server.url()).lease(SHORT_LEASE)).await;
    let standby = tokio::spawn(on(&server.url()).start());
    server.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(4); RETURN NULL; END';
        CREATE TRIGGER slow AFTER UPDATE ON teamwake_rows
            FOR EACH ROW WHEN (NEW.key = '#') EXECUTE FUNCTION dawdle()",
    );
    create(&leader, "slow").await.unwrap();
    std::thread::sleep(SHORT_LEASE);
    assert_eq!(names(&leader).await, ["slow"]);
    assert!(!standby.is_finished());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_view_keeps_its_moment_and_holds_up_neither_a_commit_nor_a_takeover() {
    let server = Postgres::start();
    let leader = start(on(&server.url()).lease(LONG_LEASE)).await;
    let stopped = leader.create_thread("idle").await.unwrap();
    stopped.force_stop().await.unwrap();
    let before = leader.export().await.unwrap();
    let export = leader.export_stream().await.unwrap();
    let reader = on(&server.url()).inspect().await.unwrap();

    create(&leader, "second").await.unwrap();
    assert!(export.try_concat().await.unwrap() == before);
    leader.shutdown(Duration::ZERO).await.unwrap();
    create(&start(on(&server.url())).await, "third").await.unwrap();

    assert!(reader.export().await.unwrap() == before);
    let purge = reader.thread(stopped.id()).await.unwrap().purge().await;
    assert_eq!(purge.unwrap_err(), Error::ReadOnly);
}
