//! Sends that ask to reach a running turn.

use futures::StreamExt;

use crate::rig::*;

async fn four_pings(rig: &Rig, turn: &HeldTurn, work: &HeldTurn) {
    work.heartbeat();
    tokio::time::sleep(600 * SECOND).await;
    for _ in 0..4 {
        let sent = turn.ok(TeamMessage::new("beta", "ping")).await;
        assert_eq!(
            (sent.delivery.route, sent.delivery.silent_s, rig.state(sent.item).await),
            (Route::Queued, Some(600), ItemState::Pending)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn without_steering_pings_and_a_correction_are_queued_as_one_batch() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    four_pings(&rig, &turn, &work).await;
    assert_eq!(
        turn.ok(TeamMessage::new("beta", "correction").steer(true)).await.delivery.route,
        Route::Queued
    );
    work.reply("").await;
    let next = rig.turn(beta).await;
    assert_eq!(next.texts(), ["ping", "ping", "ping", "ping", "correction"]);
    assert!(next.envelope().items.iter().all(|item| !item.redelivered));
}

#[tokio::test(start_paused = true)]
async fn a_steered_correction_joins_the_turn_behind_the_pings_and_is_recorded() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let (mut offers, id) = (work.steering(), work.id());
    four_pings(&rig, &turn, &work).await;
    let (sent, ()) =
        tokio::join!(turn.ok(TeamMessage::new("beta", "correction").steer(true)), async {
            let offer = offers.next().await.unwrap();
            assert_eq!(texts(offer.mail()), ["ping", "ping", "ping", "ping", "correction"]);
            offer.accept();
        });
    assert_eq!(sent.delivery.route, Route::Steered);
    work.reply("corrected").await;
    rig.no_turn().await;
    assert_eq!(
        (rig.state(sent.item).await, rig.ended(sent.item).await.1),
        (ItemState::Delivered { turn: id }, "corrected".into())
    );
    assert_eq!(rig.runtime.turn(id).await.unwrap().end.unwrap().steered.last(), Some(&sent.item));
}

#[tokio::test(start_paused = true)]
async fn a_steered_item_returns_if_its_turn_fails_or_ends_without_answering() {
    for accepted in [true, false] {
        let rig = Rig::new().await;
        let (thread, _, turn) = rig.root().await;
        let (mut offers, request) = (turn.steering(), thread.prompt("correction").await.unwrap());
        tokio::join!(async { thread.steer(request.id()).await.unwrap() }, async {
            let offer = offers.next().await.unwrap();
            if accepted {
                offer.accept();
                turn.fail(down()).await;
            } else {
                turn.reply("").await;
            }
        });
        let again = rig.turn(thread.id()).await.mail().last().unwrap().item.clone();
        assert_eq!((again.id, again.redelivered), (request.id(), true));
    }
}
