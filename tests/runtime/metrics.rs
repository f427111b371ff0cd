//! The figures for Prometheus.

use prometheus_client::{
    encoding::{prometheus_text, text},
    metrics::counter::Counter,
    registry::Registry,
};

use crate::rig::*;

pub fn figure(rig: &Rig, name: &str) -> f64 {
    let (page, name) = (rig.runtime.metrics(), format!("teamwake_{name} "));
    page.lines().find_map(|line| line.strip_prefix(&name)).expect(&name).parse().unwrap()
}

#[tokio::test(start_paused = true)]
async fn turns_suppressed_wakes_usage_and_inbox_depth_are_counted() {
    let rig = Rig::new().await;
    let (_, team, lead) = rig.lead().await;
    rig.idle_member(&lead, "alpha").await;
    let (_, beta) = rig.member(&lead, "beta").await;
    beta.say("lead", "one").await;
    beta.say("lead", "two").await;
    beta.ok(TeamMessage::new("lead", "quiet").wake(false)).await;
    beta.report(Progress::Usage(Usage::new(100, 20, 0.5)));
    team.message("alpha", "quiet").quiet().await.unwrap();
    settle().await;
    assert_eq!((figure(&rig, "inbox_items"), figure(&rig, "inbox_items_max")), (4.0, 3.0));

    team.cleanup().force().await.unwrap();
    lead.reply("done").await;
    for (name, expected) in [
        (r#"turns_started_total{initiator="host"}"#, 1.0),
        (r#"turns_started_total{initiator="agent"}"#, 2.0),
        (r#"turns_started_total{initiator="system"}"#, 0.0),
        (r#"turns_ended_total{status="completed"}"#, 2.0),
        (r#"turns_ended_total{status="cancelled"}"#, 1.0),
        (r#"items_total{kind="message"}"#, 4.0),
        (r#"wakes_suppressed_total{reason="covered"}"#, 1.0),
        // Two messages and beta's outcome. The quiet ones would have woken nobody.
        (r#"wakes_suppressed_total{reason="team-archived"}"#, 3.0),
        (r#"wakes_suppressed_total{reason="thread-stopped"}"#, 0.0),
        (r#"tokens_total{direction="input"}"#, 100.0),
        ("cost_dollars_total", 0.5),
        ("inbox_items", 0.0),
    ] {
        assert_eq!(figure(&rig, name), expected, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_commit_falls_in_the_right_bucket() {
    agents_in_process();
    let rig = Rig::in_memory().await;
    rig.runtime.create_thread("test").await.unwrap();
    rig.memory().stall();
    let (created, ()) = tokio::join!(rig.runtime.create_thread("test").into_future(), async {
        tokio::time::sleep(SECOND).await;
        rig.memory().repair();
    });
    created.unwrap();
    let names =
        [r#"_bucket{le="0.5"}"#, r#"_bucket{le="2.5"}"#, r#"_bucket{le="+Inf"}"#, "_count", "_sum"];
    assert_eq!(
        names.map(|name| figure(&rig, &format!("commit_seconds{name}"))),
        [1.0, 2.0, 2.0, 2.0, 1.0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_new_runtime_has_every_series_that_scrapers_know_also_after_it_has_ended() {
    agents_in_process();
    let rig = Rig::new().await;
    assert_eq!(rig.runtime.metrics(), include_str!("metrics.txt"));
    rig.runtime.shutdown(SECOND).await.unwrap();
    assert_eq!(figure(&rig, "actor_restarts_total"), 0.0);
}

fn scrape(registry: &Registry) -> String {
    let mut page = String::new();
    prometheus_text::encode(&mut page, registry).unwrap();
    page
}

#[tokio::test(start_paused = true)]
async fn a_hosts_registry_has_the_present_figures_beside_its_own() {
    let rig = Rig::new().await;
    let mut registry = Registry::default();
    registry.register("orders", "Orders", Counter::<u64>::default());
    let own = scrape(&registry);
    rig.runtime.register_metrics(&mut registry);

    rig.root().await;
    assert_eq!(figure(&rig, r#"turns_started_total{initiator="host"}"#), 1.0);
    assert_eq!(scrape(&registry), own + &rig.runtime.metrics());
}

#[tokio::test(start_paused = true)]
async fn two_runtimes_in_one_registry_share_each_family_and_differ_by_a_label() {
    let busy = Rig::new().await;
    let idle = Rig::new().await;
    let mut registry = Registry::default();
    Runtime::register_metrics_of([("busy", &busy.runtime), ("idle", &idle.runtime)], &mut registry);
    busy.root().await;

    let mut page = String::new();
    text::encode(&mut page, &registry).unwrap();
    for line in [
        "# TYPE teamwake_turns_started counter",
        r#"teamwake_turns_started_total{runtime="busy",initiator="host"} 1"#,
        r#"teamwake_turns_started_total{runtime="idle",initiator="host"} 0"#,
    ] {
        assert_eq!(page.matches(line).count(), 1, "{line} in {page}");
    }
    let mut series = page.lines().filter(|line| !line.starts_with('#'));
    assert!(series.all(|line| line.contains("runtime=")), "{page}");

    busy.runtime.shutdown(SECOND).await.unwrap();
    let page = scrape(&registry);
    assert!(!page.contains("busy") && page.contains("idle"), "{page}");
}

#[tokio::test(start_paused = true)]
async fn a_registry_keeps_no_runtime_alive_and_takes_its_successor() {
    let rig = Rig::durable().await;
    let mut registry = Registry::default();
    rig.runtime.register_metrics(&mut registry);
    let _old_handle = rig.runtime.create_thread("test").await.unwrap();

    // The next runtime could not start if the store were still locked.
    let rig = rig.crash().await;
    assert_eq!(scrape(&registry), "");
    rig.runtime.register_metrics(&mut registry);
    assert_eq!(scrape(&registry), rig.runtime.metrics());
}

#[tokio::test(start_paused = true)]
async fn a_registry_does_not_hold_on_to_the_providers_of_a_dropped_runtime() {
    let held_by_provider = std::sync::Arc::new(());
    let watched = std::sync::Arc::downgrade(&held_by_provider);
    let provider = move |_: provider::Turn| {
        let _held = held_by_provider.clone();
        async { Ok(String::new()) }
    };
    let builder = TestStore::new().builder();
    let runtime = builder.agent("test", provider).start().await.unwrap();
    let mut registry = Registry::default();
    runtime.register_metrics(&mut registry);

    drop(runtime);
    settle().await;
    assert_eq!(watched.strong_count(), 0);
}
