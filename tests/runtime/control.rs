//! A pause holds, and an interrupt ends only what it names.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_notice_for_a_paused_parent_joins_the_hosts_next_prompt() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    turn.reply("").await;
    parent.pause(Scope::Thread).await.unwrap();
    work.reply("output").await;
    rig.no_turn().await;

    let rig = rig.crash().await;
    rig.no_turn().await;
    assert_eq!(rig.status(parent.id()).await, Status::Paused);
    assert_eq!(rig.prompt(parent.id(), "go on").await.texts(), ["output", "go on"]);
}

#[tokio::test(start_paused = true)]
async fn an_agents_request_does_not_lift_a_pause() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let beta = rig.thread(rig.idle_member(&turn, "beta").await).await;
    beta.pause(Scope::Thread).await.unwrap();
    turn.say("beta", "wake up").await;
    rig.no_turn().await;
    beta.resume(Scope::Thread).await.unwrap();
    assert_eq!(rig.turn(beta.id()).await.texts(), ["wake up"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_leaves_children_running_and_other_items_quiet() {
    let rig = Rig::new().await;
    let (parent, request, turn) = rig.root().await;
    let (finished, done) = rig.child(&turn).await;
    let (_, work) = rig.child(&turn).await;
    done.reply("read, then interrupted").await;
    turn.ok(ThreadWait::new().threads([finished])).await;

    parent.interrupt(Scope::Thread).await.unwrap();
    assert_eq!(request.outcome().await.unwrap().provenance.status, OutcomeStatus::Interrupted);
    assert!(turn.cancellation().is_cancelled() && !work.cancellation().is_cancelled());
    rig.no_turn().await;
    work.reply("output").await;
    assert_eq!(rig.turn(parent.id()).await.texts(), ["read, then interrupted", "output"]);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_between_attempts_ends_the_retrying() {
    let rig = Rig::new().await;
    let (thread, request, turn) = rig.root().await;
    turn.fail(down()).await;
    thread.interrupt(Scope::Thread).await.unwrap();
    assert_eq!(rig.ended(request.id()).await.0, OutcomeStatus::Interrupted);
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_paused_tree_holds_a_spawn_that_races_it() {
    let (mut spawned, mut refused) = (0, 0);
    let mut race = Race::new();
    while !race.is_over() {
        let rig = Rig::new().await;
        let (root, _, turn) = rig.root().await;
        let (middle, sub) = rig.child(&turn).await;
        sub.ok(TeamCreate::new("crew")).await;
        let spawn = sub.call(TeamSpawn::new("racer", "work"));
        let (racer, paused) = race.round(spawn, root.pause(Scope::Tree)).await;
        paused.unwrap();
        rig.no_turn().await;
        assert_eq!(rig.status(middle).await, Status::Paused);
        match racer {
            Ok(racer) => {
                assert_eq!(rig.status(racer.thread).await, Status::Paused);
                root.resume(Scope::Tree).await.unwrap();
                assert_eq!(rig.turn(racer.thread).await.texts(), ["work"]);
                spawned += 1;
            }
            Err(refusal) => {
                assert_eq!(refusal, Error::TurnOver);
                refused += 1;
            }
        }
    }
    assert!(spawned > 0 && refused > 0, "the race had one winner: {spawned}, {refused}");
}

#[tokio::test(start_paused = true)]
async fn a_thread_spawned_into_a_paused_tree_is_paused() {
    let rig = Rig::new().await;
    let root = rig.runtime.create_thread("test").await.unwrap();
    root.pause(Scope::Tree).await.unwrap();
    let (child, _) = root.spawn("work").await.unwrap();
    let (grandchild, _) = child.spawn("work").await.unwrap();
    rig.no_turn().await;
    assert_eq!(grandchild.status().await.unwrap(), Status::Paused);
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_ends_a_request_whose_session_keeps_failing() {
    let rig = Rig::new().await;
    let thread = rig.runtime.create_thread("test").await.unwrap();
    rig.agents.fail_next_open(ProviderError::rate_limited("later", Some(HOUR)));
    let request = thread.prompt("go").await.unwrap();
    tokio::time::sleep(SECOND).await;
    thread.interrupt(Scope::Thread).await.unwrap();
    let started = rig.agents.any_turn_within(SECOND).await.is_some();
    let ended = request.try_outcome().await.unwrap().is_some();
    assert!(ended && !started, "ended: {ended}, turn started at once: {started}");
}
