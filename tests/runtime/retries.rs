//! Failed turns: retries, parking, and what a superseded turn can no longer do.

use tokio::time::Instant;

use teamwake::provider::ProviderErrorKind;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_provider_that_always_fails_parks_after_five_attempts() {
    let rig = Rig::new().await;
    let (thread, request, mut turn) = rig.root().await;
    for attempt in 2..=5 {
        let failed = Instant::now();
        turn.fail(down()).await;
        turn = rig.turn(thread.id()).await;
        assert_eq!((turn.envelope().attempt, turn.first()), (attempt, request.id()));
        assert!(attempt > 2 || failed.elapsed() < SECOND);
    }
    let last = turn.id();
    turn.fail(down()).await;
    rig.no_turn().await;
    let info = thread.info().await.unwrap();
    assert_eq!((info.status, info.parked.as_deref()), (Status::Parked, Some("the model is down")));
    assert_eq!(
        (info.park_reason, down().kind()),
        (Some(ParkReason::Failures), ProviderErrorKind::Retryable)
    );
    assert_eq!(rig.ended(request.id()).await, (OutcomeStatus::Failed, "the model is down".into()));
    assert_eq!(rig.state(request.id()).await, ItemState::Delivered { turn: last });

    let fresh = rig.prompt(thread.id(), "try again").await;
    assert_eq!((fresh.texts(), fresh.envelope().attempt), (vec!["try again"], 1));
}

#[tokio::test(start_paused = true)]
async fn resume_gives_a_parked_thread_its_news_again() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    turn.reply("").await;
    work.reply("precious").await;
    rig.turn(parent.id()).await.fail(ProviderError::fatal("no key")).await;
    rig.no_turn().await;
    parent.resume(Scope::Thread).await.unwrap();
    assert_eq!(rig.turn(parent.id()).await.texts(), ["precious"]);
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_dies_under_three_children_gives_one_outcome_each() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let mut children = Vec::new();
    for _ in 0..3 {
        children.push(rig.child(&turn).await);
    }
    let ids: Vec<_> = children.iter().map(|(id, _)| Sender::Thread(*id)).collect();
    for (child, work) in children {
        work.panic().await;
        for _ in 2..=5 {
            rig.turn(child).await.fail(down()).await;
        }
    }
    turn.reply("").await;
    let wake = rig.turn(parent.id()).await;
    assert_eq!(
        (wake.kinds(), wake.texts()),
        (vec![ItemKind::ChildFailed; 3], vec!["the model is down"; 3])
    );
    assert!(wake.envelope().items.iter().map(|item| item.from).eq(ids));
    wake.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn an_old_turns_error_does_not_touch_the_new_turn() {
    let rig = Rig::new().await;
    let (thread, _, old) = rig.root().await;
    old.ignore_cancellation();
    thread.interrupt(Scope::Thread).await.unwrap();
    let new = rig.prompt(thread.id(), "something else").await;
    assert_eq!(rig.agents.open_sessions(), 1, "the old session outlived its turn");

    assert_eq!(rig.refusal(old.call(ThreadSpawn::new("work"))).await, Error::TurnOver);
    old.fail(ProviderError::fatal("late")).await;
    assert_eq!(thread.status().await.unwrap(), Status::Working);
    let request = new.first();
    new.reply("fine").await;
    assert_eq!(rig.ended(request).await, (OutcomeStatus::Completed, "fine".into()));
}

#[tokio::test(start_paused = true)]
async fn a_session_that_will_not_open_fails_the_request_with_the_cause() {
    let rig = Rig::new().await;
    let thread = rig.runtime.create_thread("test").await.unwrap();
    for _ in 0..5 {
        rig.agents.fail_next_open(ProviderError::retryable("no such program"));
    }
    let outcome = thread.prompt("begin").await.unwrap().outcome().await.unwrap();
    assert_eq!((outcome.provenance.status, outcome.provenance.turn), (OutcomeStatus::Failed, None));
    assert_eq!(outcome.text, failure_to_open("no such program"));

    for _ in 0..3 {
        rig.agents.fail_next_open(down());
    }
    assert_eq!(rig.prompt(thread.id(), "again").await.texts(), ["again"]);
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_waited_out_and_spends_no_attempt() {
    let rig = Rig::new().await;
    let (thread, _, mut turn) = rig.root().await;
    for _ in 0..8 {
        let limited = Instant::now();
        turn.fail(ProviderError::rate_limited("429", Some(40 * SECOND))).await;
        turn = rig.agents.turn_within(thread.id(), HOUR).await.unwrap();
        assert!(limited.elapsed() >= 40 * SECOND);
        assert_eq!(turn.envelope().attempt, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_no_turn_has_tried_is_not_failed_with_the_others() {
    let rig = Rig::new().await;
    let (thread, first, turn) = rig.root().await;
    thread.prompt("second").await.unwrap();
    turn.fail(ProviderError::fatal("too long")).await;
    assert_eq!(rig.ended(first.id()).await.0, OutcomeStatus::Failed);
    assert_eq!(rig.turn(thread.id()).await.texts(), ["second"]);
}

#[tokio::test(start_paused = true)]
async fn attempts_spent_on_retired_items_are_not_charged_to_new_work() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    turn.reply("").await;
    team.broadcast("news").await.unwrap();
    for _ in 0..4 {
        rig.turn(lead).await.fail(down()).await;
    }
    team.cleanup().await.unwrap();
    rig.no_turn().await;
    let turn = rig.prompt(lead, "new work").await;
    let attempt = turn.envelope().attempt;
    turn.fail(down()).await;
    assert_eq!((attempt, rig.status(lead).await), (1, Status::Starting));
}

#[tokio::test(start_paused = true)]
async fn a_request_behind_a_full_batch_that_keeps_failing_fails_too() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    for _ in 0..100 {
        team.broadcast("news").await.unwrap();
    }
    let request = team.lead().prompt("go").await.unwrap();
    turn.reply("").await;
    rig.turn(lead).await.fail(ProviderError::fatal("too long")).await;
    rig.no_turn().await;
    assert_eq!(rig.ended(request.id()).await, (OutcomeStatus::Failed, "too long".into()));
}
