//! A worker's link breaks, lapses and drains.

use futures::FutureExt;
use tokio::time::Instant;

use super::{Fleet, LEASE, pass};
use crate::{
    far::{Machine, Network},
    rig::*,
};

#[tokio::test(start_paused = true)]
async fn a_turn_outlives_a_broken_connection_and_a_repeated_call_runs_once() {
    let fleet = Fleet::new().await;
    let far = fleet.start(&Machine::new("a")).await;
    let (thread, request, turn) = fleet.far_root().await;

    // One call loses its answer, and the other never arrives.
    far.set(Network::SilentToWorker);
    let mut answer_lost = Box::pin(turn.ok(ThreadSpawn::new("one").agent("test")));
    assert!((&mut answer_lost).now_or_never().is_none());
    settle().await;
    far.set(Network::Cut);
    let mut never_arrived = Box::pin(turn.ok(ThreadSpawn::new("two").agent("test")));
    assert!((&mut never_arrived).now_or_never().is_none());
    pass(LEASE / 2).await;
    assert_eq!(fleet.statuses(), [WorkerStatus::Reconnecting]);

    far.set(Network::Working);
    let children = [answer_lost.await.thread, never_arrived.await.thread];
    for child in children {
        fleet.turn(child).await.reply("done").await;
    }
    turn.ok(ThreadWait::new()).await;
    turn.reply("both").await;
    assert_eq!(request.outcome().await.unwrap().text, "both");
    assert_eq!(thread.info().await.unwrap().turns, 1);
    fleet.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_cover_lapses_if_its_result_never_reached_the_agent() {
    let fleet = Fleet::new().await;
    let far = fleet.start(&Machine::new("a")).await;
    let (thread, _, turn) = fleet.far_root().await;
    let child = turn.ok(ThreadSpawn::new("count").agent("test")).await.thread;
    fleet.turn(child).await.reply("42").await;

    far.set(Network::SilentToWorker);
    assert!(tokio::time::timeout(SECOND, turn.call(ThreadWait::new())).await.is_err());
    turn.reply("I heard nothing").await;
    far.set(Network::Working);

    assert_eq!(fleet.turn(thread.id()).await.texts(), ["42"]);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_was_held_up_on_its_way_does_not_start_stale() {
    let fleet = Fleet::with(|builder| builder.lease(HOUR)).await;
    let far = fleet.start(&Machine::new("a")).await;
    let (_, team, lead) = fleet.lead().await;
    let gate = fleet.agents.hold_sessions();
    let member = lead.ok(TeamSpawn::new("alice", "work").agent("far")).await.thread;
    pass(SECOND).await;
    far.set(Network::SilentToWorker);
    drop(gate);
    settle().await;
    assert_eq!(fleet.status(member).await, Status::Working);

    let cleanup = tokio::spawn(team.cleanup().force().into_future());
    pass(7 * SECOND).await;
    assert_eq!(fleet.status(member).await, Status::Stopped);
    // The turn arrives a second ahead of its cancellation.
    far.set(Network::Slow);
    pass(4 * SECOND).await;
    far.set(Network::Working);
    cleanup.await.unwrap().unwrap();

    assert_eq!(fleet.statuses(), [WorkerStatus::Connected]);
    fleet.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_cut_off_ends_its_agents_before_its_threads_are_given_away() {
    let fleet = Fleet::new().await;
    let first = fleet.start(&Machine::new("a")).await;
    let (thread, request, turn) = fleet.far_root().await;
    let _second = fleet.start(&Machine::new("b")).await;
    turn.ignore_cancellation();

    let cut_at = Instant::now();
    first.set(Network::Silent);
    turn.cancellation().cancelled().await;
    settle().await;
    assert_eq!(
        (fleet.agents.open_sessions(), fleet.status(thread.id()).await),
        (0, Status::Working)
    );

    let again = fleet.turn(thread.id()).await;
    assert!((LEASE * 19 / 10..=LEASE * 2).contains(&cut_at.elapsed()), "{:?}", cut_at.elapsed());
    assert_eq!(fleet.worker_of(thread.id()).await, "b");
    assert!(again.mail()[0].item.redelivered);
    let end = fleet.runtime.turn(turn.id()).await.unwrap().end.unwrap();
    assert_eq!(
        (end.status, end.text.as_str()),
        (TurnStatus::Crashed, "its worker was lost during the turn")
    );

    first.set(Network::Working);
    pass(LEASE).await;
    assert_eq!(fleet.statuses(), [WorkerStatus::Connected; 2]);
    fleet.refusal(turn.call(ThreadSpawn::new("too late"))).await;
    turn.reply("too late").await;
    again.reply("in time").await;
    assert_eq!(request.outcome().await.unwrap().text, "in time");
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_restarted_keeps_its_threads() {
    let (fleet, machine) = (Fleet::new().await, Machine::new("a"));
    let first = fleet.start(&machine).await;
    let (thread, ..) = fleet.far_root().await;
    let _second = fleet.start(&Machine::new("b")).await;

    drop(first);
    pass(LEASE * 3 / 2).await;
    assert_eq!(fleet.statuses(), [WorkerStatus::Lost, WorkerStatus::Connected]);
    let waits = fleet.info(thread.id()).await.waits_for_worker.unwrap();
    assert_eq!(waits, "the worker a is not connected, and may come back");
    let _first = fleet.start(&machine).await;

    assert_eq!(fleet.turn(thread.id()).await.envelope().attempt, 2);
    assert_eq!(fleet.worker_of(thread.id()).await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_is_lost_before_a_turn_starts_costs_no_attempt() {
    let fleet = Fleet::with(|builder| builder.max_attempts(1)).await;
    let first = fleet.start(&Machine::new("a")).await;
    let gate = fleet.agents.hold_sessions();
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    thread.prompt("begin").await.unwrap();
    settle().await;

    drop((first, gate));
    let _second = fleet.start(&Machine::new("b")).await;
    assert_eq!(fleet.turn(thread.id()).await.envelope().attempt, 1);
}

#[tokio::test(start_paused = true)]
async fn workers_join_the_next_coordinator_and_their_threads_wait_for_them() {
    let fleet = Fleet::new().await;
    let first = fleet.start(&Machine::new("a")).await;
    let (thread, request, turn) = fleet.far_root().await;
    let _second = fleet.start(&Machine::new("b")).await;

    first.set(Network::Cut);
    let fleet = fleet.crash().await;
    pass(LEASE / 2).await;
    assert_eq!(fleet.statuses(), [WorkerStatus::Connected]);
    first.set(Network::Working);

    let again = fleet.turn(thread.id()).await;
    assert!(turn.cancellation().is_cancelled());
    assert_eq!(fleet.worker_of(thread.id()).await, "a");
    again.reply("done").await;
    assert_eq!(fleet.ended(request.id()).await.1, "done");
}

#[tokio::test(start_paused = true)]
async fn a_drain_lets_turns_finish_and_spends_no_attempt_on_those_that_it_cuts_off() {
    let fleet = Fleet::with(|builder| builder.max_attempts(1)).await;
    let first = fleet.start(&Machine::new("a")).await;
    let (quick, request, quick_turn) = fleet.far_root().await;
    let (slow, _, slow_turn) = fleet.far_root().await;
    let _second = fleet.start(&Machine::new("b")).await;

    first.drainer.drain(HOUR);
    quick_turn.reply("finished").await;
    assert_eq!(request.outcome().await.unwrap().text, "finished");
    assert_eq!(fleet.statuses(), [WorkerStatus::Draining, WorkerStatus::Connected]);
    let asked_at = Instant::now();
    let _next = fleet.prompt(quick.id(), "more").await;
    assert!(asked_at.elapsed() < SECOND && !slow_turn.cancellation().is_cancelled());
    assert_eq!(fleet.worker_of(quick.id()).await, "b");

    first.drainer.drain(SECOND);
    first.task.await.unwrap().unwrap();
    let again = fleet.turn(slow.id()).await;
    assert!(asked_at.elapsed() < 2 * SECOND);
    assert_eq!((again.envelope().attempt, again.resumes()), (1, Some(slow_turn.id())));
    assert_eq!(fleet.statuses(), [WorkerStatus::Connected]);
}

#[tokio::test(start_paused = true)]
async fn a_second_worker_of_one_name_waits_until_the_first_has_gone() {
    let fleet = Fleet::new().await;
    let first = fleet.start(&Machine::new("a")).await;
    let (thread, _, turn) = fleet.far_root().await;
    let twin = fleet.start(&Machine::new("a")).await;
    pass(3 * LEASE).await;
    assert!(!turn.cancellation().is_cancelled() && !twin.task.is_finished());

    drop(first);
    assert_eq!(fleet.turn(thread.id()).await.envelope().attempt, 2);
}

#[tokio::test(start_paused = true)]
async fn a_worker_with_bad_settings_says_what_is_wrong() {
    let (fleet, machine) = (Fleet::new().await, Machine::new("a"));
    let _first = fleet.start(&machine).await;
    let far = || Machine::without_disk("b").worker().agent("far", fleet.agents.clone());
    for (worker, cause) in [
        (far().data_dir(machine.dir()), "another worker has it"),
        (far().name("a b"), "is not a valid name"),
        (far().max_sessions(0), "room for a session"),
        (far().agent("far", fleet.agents.clone()), "registered twice"),
        (Machine::without_disk("b").worker(), "needs an agent"),
    ] {
        let refusal = fleet.connect(worker).await.task.await.unwrap().unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
