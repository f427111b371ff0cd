//! Past a limit: a typed error that names it, and nothing stored.

use crate::rig::*;

#[track_caller]
fn assert_names(refusal: &Error, wanted: Limit) {
    assert!(matches!(refusal, Error::LimitExceeded { limit, .. } if *limit == wanted), "{refusal}");
    assert!(refusal.to_string().contains(&wanted.to_string()));
}

#[tokio::test(start_paused = true)]
async fn every_body_is_bounded() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let (most, over) = ("x".repeat(1 << 20), &"x".repeat((1 << 20) + 1));
    work.say("lead", &most).await;
    for refusal in [
        rig.refusal(rig.thread(lead).await.prompt(over)).await,
        rig.refusal(team.spawn("gamma", over)).await,
        rig.refusal(team.broadcast(over)).await,
        rig.refusal(team.add_tasks([NewTask::new(over)])).await,
        rig.refusal(turn.call(ThreadSend::new(beta, over))).await,
        rig.refusal(work.call(TeamMessage::new("lead", over))).await,
        rig.refusal(work.call(TeamMessage::new("lead", over).report(true))).await,
    ] {
        assert_names(&refusal, Limit::BodyBytes);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_inbox_refuses_messages_and_still_admits_outcomes() {
    let rig = Rig::limited(Limit::PendingItems, 2).await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    work.say("lead", "one").await;
    work.say("lead", "two").await;
    assert_names(
        &rig.refusal(work.call(TeamMessage::new("lead", "three"))).await,
        Limit::PendingItems,
    );
    assert_names(&rig.refusal(work.call(TeamBroadcast::new("three"))).await, Limit::PendingItems);
    work.reply("outcome").await;
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["one", "two", "outcome"]);
}

#[tokio::test(start_paused = true)]
async fn a_team_bounds_its_live_members_and_its_tasks() {
    let rig = Rig::with(|builder| {
        builder.limit(Limit::TeamMembers, 1).limit(Limit::TeamTasks, 2).limit(Limit::TreeThreads, 3)
    })
    .await;
    let (_, team, turn) = rig.lead().await;
    rig.idle_member(&turn, "alpha").await;
    // A refused spawn must give its place in the tree back.
    for _ in 0..3 {
        assert_names(&rig.refusal(team.spawn("beta", "work")).await, Limit::TeamMembers);
    }
    team.shutdown("alpha").await.unwrap();
    rig.idle_member(&turn, "beta").await;
    assert_names(
        &rig.refusal(team.add_tasks(vec![NewTask::new("task"); 3])).await,
        Limit::TeamTasks,
    );
}

#[tokio::test(start_paused = true)]
async fn a_tree_is_four_generations_deep() {
    let rig = Rig::new().await;
    let (_, _, mut turn) = rig.root().await;
    for _ in 0..4 {
        turn = rig.child(&turn).await.1;
    }
    assert_names(&rig.refusal(turn.call(ThreadSpawn::new("work"))).await, Limit::TreeDepth);
}

#[tokio::test(start_paused = true)]
async fn racing_spawns_never_overfill_a_tree() {
    let rig = Rig::limited(Limit::TreeThreads, 5).await;
    let (_, _, turn) = rig.root().await;
    let (child, sub) = rig.child(&turn).await;
    sub.ok(TeamCreate::new("crew")).await;
    let spawns = (0..8).map(|n| sub.call(TeamSpawn::new(format!("m{n}"), "work")));
    let results = futures::future::join_all(spawns).await;
    assert_eq!(results.iter().flatten().count(), 3);
    assert_names(&turn.call(ThreadSpawn::new("work")).await.unwrap_err(), Limit::TreeThreads);

    turn.ok(ThreadStop::new(child).force(true)).await;
    settle().await;
    for _ in 0..4 {
        turn.ok(ThreadSpawn::new("work")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn an_exchange_of_thanks_stops_and_real_work_still_runs() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    let (mut turn, mut messages) = (turn, 0);
    let refusal = loop {
        if let Err(refusal) = turn.call(TeamMessage::new("beta", "thanks")).await {
            break refusal;
        }
        turn.reply("").await;
        rig.turn(beta).await.reply("thank you").await;
        turn = rig.turn(lead).await;
        messages += 2;
        assert!(messages <= 20);
    };
    assert_names(&refusal, Limit::BackAndForth);
    turn.reply("").await;
    rig.no_turn().await;

    rig.prompt(lead, "assign the parser").await.say("beta", "fix the parser").await;
    assert_eq!(rig.turn(beta).await.texts(), ["fix the parser"]);
}

#[tokio::test(start_paused = true)]
async fn other_work_by_either_side_resets_the_count_and_one_way_traffic_has_none() {
    let rig = Rig::limited(Limit::BackAndForth, 2).await;
    let (_, _, turn) = rig.lead().await;
    let (_, alpha) = rig.member(&turn, "alpha").await;
    let (_, beta) = rig.member(&turn, "beta").await;
    for _ in 0..30 {
        alpha.say("beta", "one way").await;
    }
    beta.say("alpha", "second").await;
    assert_names(
        &rig.refusal(alpha.call(TeamMessage::new("beta", "third"))).await,
        Limit::BackAndForth,
    );
    beta.report(Progress::Tool("edit parser.rs".into()));
    settle().await;
    alpha.say("beta", "first again").await;
}

#[tokio::test(start_paused = true)]
async fn quiet_outcomes_do_not_lock_the_host_out() {
    let rig = Rig::limited(Limit::PendingItems, 3).await;
    let parent = rig.runtime.create_thread("test").await.unwrap();
    for _ in 0..3 {
        let (child, _) = parent.spawn("work").await.unwrap();
        rig.turn(child.id()).await.reply("done").await;
    }
    parent.resume(Scope::Thread).await.unwrap();
    rig.no_turn().await;
    assert_eq!(rig.prompt(parent.id(), "hello").await.texts(), ["done", "done", "done", "hello"]);
}

#[tokio::test(start_paused = true)]
async fn quiet_outcomes_make_room_for_newer_ones_and_never_fail_a_send() {
    let rig = Rig::limited(Limit::PendingItems, 5).await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    let (member, _) = team.spawn("beta", "work").await.unwrap();
    rig.turn(member.id()).await.reply("0").await;
    for n in 1..40 {
        rig.prompt(member.id(), "more").await.reply(n.to_string()).await;
    }
    team.message("lead", "for later").quiet().await.unwrap();
    rig.no_turn().await;
    assert_eq!(
        rig.state("it_1_1".parse().unwrap()).await,
        ItemState::Dropped { reason: DropReason::InboxFull }
    );
    let turn = rig.prompt(lead.id(), "sum up").await;
    assert_eq!(turn.texts(), ["36", "37", "38", "39", "for later", "sum up"]);
}

#[tokio::test(start_paused = true)]
async fn ended_tasks_do_not_count_towards_the_limit() {
    let rig = Rig::limited(Limit::TeamTasks, 1).await;
    let (_, team, _turn) = rig.lead().await;
    for _ in 0..3 {
        let task = team.add_tasks([NewTask::new("one")]).await.unwrap()[0].id;
        let refusal = rig.refusal(team.add_tasks([NewTask::new("two")])).await;
        assert!(matches!(refusal, Error::LimitExceeded { .. }));
        team.complete_task(task).await.unwrap();
    }
}
