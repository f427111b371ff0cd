//! Shutdown is terminal.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_member_told_to_stop_never_returns_to_idle() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let pending = turn.say("beta", "one more thing").await;
    for _ in 0..3 {
        assert_eq!(turn.ok(TeamShutdown::new("beta")).await.status, Status::Stopping);
    }
    assert_eq!(
        rig.refusal(turn.call(TeamMessage::new("beta", "more"))).await,
        Error::Stopped(beta)
    );
    work.reply("last words").await;
    assert_eq!(turn.ok(TeamShutdown::new("beta")).await.status, Status::Stopped);
    assert_eq!(rig.state(pending).await, ItemState::Dropped { reason: DropReason::ThreadStopped });
    turn.reply("").await;

    let wake = rig.turn(lead).await;
    assert_eq!(wake.kinds(), [ItemKind::ChildCompleted, ItemKind::ChildInterrupted]);
    assert_eq!(wake.texts()[0], "last words");
    assert_eq!(wake.mail()[1].item.outcome.as_ref().unwrap().turn, None);
    wake.reply("").await;
    rig.no_turn().await;
    let statuses: Vec<_> = (rig.events().await.into_iter())
        .filter_map(|event| match event {
            EventKind::StatusChanged { thread, status, .. } if thread == beta => Some(status),
            _ => None,
        })
        .collect();
    assert_eq!(statuses, [Status::Starting, Status::Working, Status::Stopping, Status::Stopped]);
}

#[tokio::test(start_paused = true)]
async fn a_late_success_leaves_a_stopped_member_stopped() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let request = work.first();
    work.ignore_cancellation();
    turn.ok(TeamShutdown::new("beta").force(true)).await;

    assert_eq!(
        rig.refusal(work.call(TeamMessage::new("lead", "still here"))).await,
        Error::TurnOver
    );
    work.reply("too late").await;
    let member = rig.thread(beta).await;
    member.resume(Scope::Thread).await.unwrap();
    assert_eq!(rig.refusal(member.prompt("again")).await, Error::Stopped(beta));
    assert_eq!(rig.status(beta).await, Status::Stopped);
    assert_eq!(rig.ended(request).await.0, OutcomeStatus::Interrupted);
    // The lead forced this end, so it needs no wake to learn of it.
    turn.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_ignores_cancellation_is_abandoned_by_the_deadline() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 2).await;
    let (lead, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    work.ignore_cancellation();
    let queued = turn.ok(TeamSpawn::new("gamma", "work")).await.thread;
    let asked = Instant::now();
    turn.ok(TeamShutdown::new("beta")).await;
    sleep(Duration::from_secs(119)).await;
    // Asking again does not move the deadline.
    turn.ok(TeamShutdown::new("beta")).await;
    assert!(!work.cancellation().is_cancelled());

    let _has_the_slot = rig.turn(queued).await;
    assert_eq!(asked.elapsed().as_secs(), 125);
    assert_eq!(rig.status(beta).await, Status::Stopped);
    let end = rig.runtime.turn(work.id()).await.unwrap().end.unwrap();
    assert_eq!((end.status, end.confirmed), (TurnStatus::Cancelled, false));
    assert_eq!(rig.agents.open_sessions(), 2);
    // A passed deadline is not force, so the lead is told.
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.kinds(), [ItemKind::ChildInterrupted]);
}

#[tokio::test(start_paused = true)]
async fn a_stopping_member_whose_turn_fails_or_crashes_is_not_retried() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    turn.reply("").await;
    let mut requests = Vec::new();
    for name in ["fails", "crashes"] {
        let (member, request) = team.spawn(name, "work").await.unwrap();
        let work = rig.turn(member.id()).await;
        team.shutdown(name).await.unwrap();
        if name == "fails" {
            work.fail(down()).await;
        }
        requests.push(request.id());
    }
    let rig = rig.crash().await;
    rig.no_turn().await;
    for request in requests {
        assert_eq!(rig.status(request.thread()).await, Status::Stopped);
        assert_eq!(rig.ended(request).await.0, OutcomeStatus::Failed);
    }
}

#[tokio::test(start_paused = true)]
async fn stopping_a_thread_stops_its_descendants_and_archives_its_team() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.root().await;
    let (middle, sub) = rig.child(&turn).await;
    let team = sub.ok(TeamCreate::new("inner")).await.team;
    let (leaf, work) = rig.member(&sub, "leaf").await;
    sub.reply("delegated").await;

    assert_eq!(turn.ok(ThreadStop::new(middle)).await.status, Status::Stopped);
    settle().await;
    assert_eq!(rig.status(leaf).await, Status::Stopping);
    work.reply("too late for anybody").await;
    assert_eq!(rig.status(leaf).await, Status::Stopped);
    assert_eq!(
        rig.runtime.team(team).await.unwrap().info().await.unwrap().status,
        TeamStatus::Archived
    );
    let outcomes = turn.ok(ThreadWait::new()).await.outcomes;
    assert!(outcomes[0].text.ends_with("delegated"), "{outcomes:?}");
    turn.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_reused_name_gets_nothing_meant_for_its_last_holder() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (old, _work) = rig.member(&turn, "beta").await;
    turn.say("beta", "for the old one").await;
    assert_eq!(
        rig.refusal(turn.call(TeamSpawn::new("beta", "work"))).await,
        Error::NameTaken("beta".into())
    );
    turn.ok(TeamShutdown::new("beta").force(true)).await;

    let (new, work) = rig.member(&turn, "beta").await;
    assert_ne!(new, old);
    assert_eq!(work.texts(), ["work"]);
    work.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn force_reaches_the_child_of_a_stopped_member() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let (grandchild, below) = rig.child(&work).await;
    work.reply("").await;
    assert_eq!(team.shutdown("beta").await.unwrap(), Status::Stopped);
    rig.thread(lead).await.pause(Scope::Tree).await.unwrap();
    settle().await;
    let paused = below.cancellation().is_cancelled();
    team.cleanup().force().await.unwrap();
    rig.thread(lead).await.force_stop().await.unwrap();
    tokio::time::sleep(30 * SECOND).await;
    let stopped = below.cancellation().is_cancelled();
    assert!(paused && stopped, "{paused} {stopped} {:?}", rig.status(grandchild).await);
}
