//! The deadlines for starting, for silence and for a whole turn.

use std::time::Duration;

use tokio::time::sleep;

use crate::rig::*;

const MINUTE: Duration = Duration::from_secs(60);

async fn watched() -> Rig {
    Rig::with(|builder| builder.stall_after(2 * MINUTE).turn_timeout(30 * MINUTE)).await
}

#[tokio::test(start_paused = true)]
async fn a_slow_starter_lives_and_one_that_hangs_is_reported_once_then_ended() {
    let rig = watched().await;
    let (parent, _, turn) = rig.root().await;
    let gate = rig.agents.hold_sessions();
    let slow = turn.ok(ThreadSpawn::new("work")).await.thread;
    let hung = turn.ok(ThreadSpawn::new("work")).await.thread;
    turn.reply("").await;
    sleep(3 * MINUTE).await;
    drop(gate);
    let (slow, hung) = (rig.turn(slow).await, rig.turn(hung).await);
    assert_eq!(slow.envelope().attempt, 1);

    let mut wakes = Vec::new();
    for minute in 0..29 {
        slow.heartbeat();
        if let Some(wake) = rig.agents.turn_within(parent.id(), MINUTE).await {
            wakes.push((minute > 0, wake.kinds(), wake.envelope().items[0].from));
            wake.reply("").await;
        }
    }
    assert_eq!(
        wakes,
        [(true, vec![ItemKind::ChildNeedsAttention], Sender::Thread(hung.id().thread()))]
    );
    slow.reply("in time").await;
    hung.cancellation().cancelled().await;
    settle().await;
    assert_eq!(
        rig.ended(hung.first()).await,
        (OutcomeStatus::Failed, "the turn ran for longer than its limit of 1800s".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_stall_that_has_passed_wakes_nobody() {
    let rig = watched().await;
    let (_, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    sleep(3 * MINUTE).await;
    work.report(Progress::Text("back".into()));
    turn.reply("").await;
    assert!(rig.agents.any_turn_within(20 * MINUTE).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn time_spent_blocked_or_waiting_does_not_count() {
    let rig = Rig::with(|builder| builder.stall_after(20 * SECOND).turn_timeout(30 * SECOND)).await;
    let (_, _, turn) = rig.root().await;
    let _held = rig.agents.hold_sessions();
    turn.ok(ThreadSpawn::new("work")).await;
    sleep(10 * SECOND).await;
    assert!(turn.ok(ThreadWait::new()).await.timed_out);
    assert!(!turn.ask_permission(Action::new("expires after an hour")).await.unwrap());
    assert!(!rig.events().await.iter().any(|event| matches!(event, EventKind::TurnStalled { .. })));

    let freed = tokio::time::Instant::now();
    turn.cancellation().cancelled().await;
    assert_eq!(freed.elapsed().as_secs_f64().round(), 20.0);
}
