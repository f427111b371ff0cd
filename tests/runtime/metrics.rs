//! The figures for Prometheus.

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
    let rig = Rig::new().await;
    rig.runtime.create_thread("test").await.unwrap();
    rig.memory.stall();
    let (created, ()) = tokio::join!(rig.runtime.create_thread("test").into_future(), async {
        tokio::time::sleep(SECOND).await;
        rig.memory.repair();
    });
    created.unwrap();
    let names =
        [r#"_bucket{le="0.5"}"#, r#"_bucket{le="2.5"}"#, r#"_bucket{le="+Inf"}"#, "_count", "_sum"];
    assert_eq!(
        names.map(|name| figure(&rig, &format!("commit_seconds{name}"))),
        [1.0, 2.0, 2.0, 2.0, 1.0]
    );
}
