//! No lost wake, and no turn without news.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn going_idle_wakes_nobody() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let mut members = Vec::new();
    for n in 0..8 {
        members.push(rig.idle_member(&turn, &format!("m{n}")).await);
    }
    turn.ok(TeamTasksAdd::new([NewTask::new("a task")])).await;
    turn.ok(TeamBroadcast::new("there is a task")).await;
    turn.say("m7", "nothing to do for you").await;
    turn.reply("").await;
    for member in members {
        rig.turn(member).await.reply("").await;
    }
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_notice_that_gets_an_empty_reply_is_delivered() {
    let rig = Rig::new().await;
    let (parent, request, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    turn.reply("delegated").await;
    work.reply("output").await;
    let wake = rig.turn(parent.id()).await;
    let (notice, reader) = (wake.first(), wake.id());
    wake.reply("").await;
    rig.no_turn().await;
    assert_eq!(rig.state(notice).await, ItemState::Delivered { turn: reader });
    assert_eq!(rig.ended(request.id()).await.1, "delegated");
}

#[tokio::test(start_paused = true)]
async fn replies_to_a_broadcast_wake_the_lead_together_once_all_rest() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (alpha, beta) =
        (rig.idle_member(&turn, "alpha").await, rig.idle_member(&turn, "beta").await);
    assert_eq!(turn.ok(TeamBroadcast::new("status?")).await.recipients, ["alpha", "beta"]);
    turn.reply("").await;
    let slow = rig.turn(beta).await;
    rig.turn(alpha).await.reply("alpha is fine").await;
    rig.no_turn().await;
    slow.reply("beta is fine").await;
    assert_eq!(rig.turn(lead).await.texts(), ["alpha is fine", "beta is fine"]);
}

#[tokio::test(start_paused = true)]
async fn the_batch_window_is_fixed_from_the_first_item_and_a_prompt_skips_it() {
    let rig = Rig::with(|builder| builder.batch_window(10 * SECOND)).await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    turn.reply("").await;
    let first = Instant::now();
    work.say("lead", "one").await;
    sleep(9 * SECOND).await;
    work.say("lead", "two").await;
    let wake = rig.turn(lead).await;
    assert_eq!((wake.texts(), first.elapsed()), (vec!["one", "two"], 10 * SECOND));
    assert_eq!(wake.envelope().initiator, Initiator::Agent);
    wake.reply("").await;

    work.say("lead", "three").await;
    let asked = Instant::now();
    let wake = rig.prompt(lead, "now").await;
    assert_eq!((wake.texts(), asked.elapsed()), (vec!["three", "now"], Duration::ZERO));
    assert_eq!(wake.envelope().initiator, Initiator::Host);
}

#[tokio::test(start_paused = true)]
async fn a_turn_takes_a_hundred_items_in_order_and_the_rest_follow_unprompted() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let mut sent = Vec::new();
    for _ in 0..230 {
        sent.push(work.say("lead", "the same text").await);
    }
    turn.reply("").await;
    for batch in sent.chunks(100) {
        let wake = rig.turn(lead).await;
        assert!(wake.envelope().items.iter().map(|item| &item.id).eq(batch));
        wake.reply("").await;
    }
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_quiet_message_rides_along_with_the_next_turn() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    turn.ok(TeamMessage::new("beta", "for later").wake(false)).await;
    rig.no_turn().await;
    turn.say("beta", "for now").await;
    assert_eq!(rig.turn(beta).await.kinds(), [ItemKind::Message, ItemKind::Request]);
}

#[tokio::test(start_paused = true)]
async fn a_hundred_children_run_one_after_another_in_two_slots() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 2).await;
    let (_, _, turn) = rig.root().await;
    for n in 0..100 {
        rig.child(&turn).await.1.reply(n.to_string()).await;
        assert_eq!(turn.ok(ThreadWait::new()).await.outcomes[0].text, n.to_string());
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_turn_lends_its_slot_and_retakes_it_at_once() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 1).await;
    let (_, _, turn) = rig.root().await;
    let first = turn.ok(ThreadSpawn::new("work")).await.thread;
    rig.no_turn().await;
    let second = turn.ok(ThreadSpawn::new("work")).await.thread;

    let (waited, work) = tokio::join!(turn.ok(ThreadWait::new().timeout_s(5)), rig.turn(first));
    assert!(waited.timed_out);
    // Two turns now run in one slot, so both must end before a third starts.
    work.reply("").await;
    rig.no_turn().await;
    turn.reply("").await;
    assert_eq!(rig.turn(second).await.texts(), ["work"]);
}

#[tokio::test(start_paused = true)]
async fn a_wake_runs_with_the_threads_current_model_and_mode() {
    let rig = Rig::new().await;
    let parent = rig.runtime.create_thread("test").model("old").mode("plan").await.unwrap();
    let turn = rig.prompt(parent.id(), "begin").await;
    rig.child(&turn).await.1.reply("output").await;
    parent.set_model(Some("new")).await.unwrap();
    assert_eq!(turn.model(), Some("old"));
    turn.reply("").await;
    let wake = rig.turn(parent.id()).await;
    assert_eq!((wake.model(), wake.mode()), (Some("new"), Some("plan")));
}

#[tokio::test(start_paused = true)]
async fn a_held_reply_wakes_after_the_turn_that_had_it_failed() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    let gamma = rig.idle_member(&turn, "gamma").await;
    turn.ok(TeamBroadcast::new("status?")).await;
    turn.reply("").await;
    let (b, g) = (rig.turn(beta).await, rig.turn(gamma).await);
    b.reply("answer").await;
    let task = team.add_tasks([NewTask::new("t").assignee("lead")]).await.unwrap()[0].id;
    let wake = rig.turn(lead).await;
    assert_eq!(wake.texts().len(), 2);
    g.reply("").await;
    wake.fail(down()).await;
    team.cancel_task(task).await.unwrap();
    assert!(rig.agents.turn_within(lead, HOUR).await.is_some(), "the reply never woke the lead");
}

#[tokio::test(start_paused = true)]
async fn quiet_items_never_crowd_out_the_one_that_wakes() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    for n in 0..120 {
        team.message("lead", n.to_string()).quiet().await.unwrap();
    }
    let turn = rig.prompt(lead.id(), "go").await;
    assert_eq!(turn.texts()[97..], ["97", "98", "go"]);
    turn.reply("").await;
    rig.no_turn().await;
}
