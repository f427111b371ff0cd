//! An outcome is consumed once.

use std::time::Duration;

use tokio::time::timeout;

use crate::rig::*;

async fn a_covered_outcome(rig: Rig) {
    let (parent, _, turn) = rig.root().await;
    let (child, work) = rig.child(&turn).await;
    let (waited, ()) =
        tokio::join!(turn.ok(ThreadWait::new().threads([child])), work.reply("first"));
    assert_eq!(waited.outcomes[0].text, "first");
    let reader = turn.id();
    turn.reply("summary").await;
    rig.no_turn().await;

    let rig = rig.crash().await;
    rig.no_turn().await;
    let later = rig.prompt(parent.id(), "again").await;
    assert_eq!(later.kinds(), [ItemKind::Prompt]);
    let [covered] = &later.envelope().covered[..] else { panic!("{:?}", later.envelope()) };
    assert_eq!((covered.outcome.thread, covered.covered_by), (child, reader));
    assert_eq!(rig.state(covered.item).await, ItemState::Covered { turn: reader });

    later.ok(ThreadSend::new(child, "more")).await;
    later.reply("").await;
    rig.turn(child).await.reply("second").await;
    let wake = rig.turn(parent.id()).await;
    assert_eq!((wake.texts(), wake.envelope().covered.len()), (vec!["second"], 0));
}

#[tokio::test(start_paused = true)]
async fn a_covered_outcome_starts_no_turn_and_the_next_still_does() {
    a_covered_outcome(Rig::new().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_cover_and_its_link_survive_a_restart_on_sled() {
    a_covered_outcome(Rig::on_sled().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_fails_or_crashes_covers_nothing() {
    for crash in [false, true] {
        let mut rig = Rig::new().await;
        let (parent, _, turn) = rig.root().await;
        rig.child(&turn).await.1.reply("precious").await;
        turn.ok(ThreadWait::new()).await;
        if crash {
            rig = rig.crash().await
        } else {
            turn.fail(down()).await
        }

        let retry = rig.turn(parent.id()).await;
        assert_eq!((retry.texts(), retry.envelope().attempt), (vec!["begin", "precious"], 2));
        assert!(retry.envelope().items.iter().all(|item| item.redelivered));
        assert_eq!(retry.envelope().covered, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_caller_has_gone_covers_nothing() {
    for answered in [false, true] {
        let rig = Rig::new().await;
        let (parent, _, turn) = rig.root().await;
        let (_, work) = rig.child(&turn).await;
        let mut wait = Box::pin(turn.call(ThreadWait::new()));
        assert!(timeout(SECOND, &mut wait).await.is_err());
        // The result may be on its way to a caller that never looks at it.
        let wait = answered.then_some(wait);
        work.reply("precious").await;
        drop(wait);
        turn.reply("").await;
        assert_eq!(rig.turn(parent.id()).await.texts(), ["precious"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_ends_on_any_one_on_a_question_or_on_time() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (_, alpha) = rig.member(&turn, "alpha").await;
    let (_, beta) = rig.member(&turn, "beta").await;

    let (waited, ()) =
        tokio::join!(turn.ok(ThreadWait::new().mode(WaitMode::Any)), alpha.reply("one"));
    assert_eq!((waited.outcomes.len(), waited.timed_out, waited.mail_waiting), (1, false, false));

    let (waited, question) =
        tokio::join!(turn.ok(ThreadWait::new()), beta.say("lead", "which file?"));
    assert_eq!((waited.outcomes.len(), waited.timed_out, waited.mail_waiting), (0, false, true));
    assert_eq!(rig.state(question).await, ItemState::Pending);

    let started = tokio::time::Instant::now();
    assert!(turn.ok(ThreadWait::new().timeout_s(7)).await.timed_out);
    assert_eq!(started.elapsed(), Duration::from_secs(7));
}

#[tokio::test(start_paused = true)]
async fn mail_that_was_read_starts_no_turn() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, alpha) = rig.member(&turn, "alpha").await;
    let (_, beta) = rig.member(&turn, "beta").await;
    let read = alpha.say("lead", "read").await;
    beta.say("lead", "unread").await;
    assert_eq!(texts(&turn.ok(TeamResults::new().from("alpha")).await.items), ["read"]);
    assert_eq!(rig.state(read).await, ItemState::InTurn { turn: turn.id() });
    assert_eq!(turn.ok(TeamResults::new().from("alpha")).await.items, []);
    assert_eq!(texts(&turn.ok(TeamResults::new().from("alpha").all(true)).await.items), ["read"]);
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["unread"]);
}

#[tokio::test(start_paused = true)]
async fn a_member_never_gets_or_consumes_the_leads_mail() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, alpha) = rig.member(&turn, "alpha").await;
    let (_, beta) = rig.member(&turn, "beta").await;
    let secret = alpha.say("lead", "for the lead").await;
    alpha.say("beta", "for beta").await;

    assert_eq!(texts(&beta.ok(TeamResults::new()).await.items), ["for beta"]);
    assert_eq!(texts(&beta.ok(TeamResults::new().all(true)).await.items), ["work", "for beta"]);
    assert_eq!(rig.refusal(beta.call(ItemRead::new(secret))).await, Error::NotRecipient(secret));
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["for the lead"]);
}

#[tokio::test(start_paused = true)]
async fn the_host_covers_an_outcome_for_a_running_or_a_completed_turn() {
    use futures::TryStreamExt;
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    for _ in 0..2 {
        rig.child(&turn).await.1.reply("output").await;
    }
    let items: Vec<_> =
        parent.items(None).map_ok(|info| info.mail.item.id).try_collect().await.unwrap();
    let id = turn.id();
    assert_eq!(parent.cover(items[1], id).await.unwrap(), ItemState::InTurn { turn: id });
    turn.reply("summary").await;
    for item in [items[1], items[2], items[2]] {
        assert_eq!(parent.cover(item, id).await.unwrap(), ItemState::Covered { turn: id });
    }
    rig.no_turn().await;
    assert_eq!(rig.ended(items[0]).await.1, "summary");
    assert_eq!(rig.prompt(parent.id(), "next").await.envelope().covered.len(), 2);
}
