//! Purging and expiry.

use futures::{StreamExt, TryStreamExt};
use tokio::time::sleep;

use crate::rig::*;

async fn all_threads(rig: &Rig) -> Vec<ThreadId> {
    rig.runtime.threads(None).map_ok(|thread| thread.id).try_collect().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_archived_team_is_purged_with_its_members_and_mail_and_nothing_else() {
    let rig = Rig::durable().await;
    let (lead, team, turn) = rig.lead().await;
    let (child, _) = rig.child(&turn).await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let (below, _) = rig.child(&work).await;
    let mail = work.say("lead", "news").await;
    assert_eq!(rig.refusal(team.purge()).await, Error::NotArchived(team.id()));
    team.cleanup().force().await.unwrap();
    settle().await;

    let planned = team.purge().dry_run().await.unwrap();
    assert_eq!(
        (&planned.threads, &planned.teams, all_threads(&rig).await.len()),
        (&vec![beta, below], &vec![team.id()], 4)
    );
    assert_eq!(team.purge().await.unwrap(), planned);
    assert_eq!(team.members().await, Err(Error::UnknownTeam(team.id())));

    let rig = rig.crash().await;
    assert_eq!(all_threads(&rig).await, [lead, child]);
    for item in [mail, work.first()] {
        assert_eq!(rig.runtime.item(item).await, Err(Error::UnknownItem(item)));
    }
    assert_eq!(rig.turn(lead).await.texts(), ["begin"]);
}

#[tokio::test(start_paused = true)]
async fn only_a_stopped_tree_is_purged() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    turn.reply("").await;
    let root = team.lead();
    assert_eq!(rig.refusal(root.purge()).await, Error::NotStopped(lead));
    root.stop().await.unwrap();
    assert_eq!(rig.refusal(root.purge()).await, Error::NotStopped(beta));
    work.reply("").await;
    assert_eq!(root.purge().await.unwrap().threads, [lead, beta]);
    assert_eq!((all_threads(&rig).await, rig.runtime.teams(None).count().await), (vec![], 0));
    assert_eq!(root.prompt("anybody?").await.unwrap_err(), Error::UnknownThread(lead));
}

#[tokio::test(start_paused = true)]
async fn what_has_ended_expires_and_what_is_open_or_unread_does_not() {
    let rig = Rig::with(|builder| builder.retention(10 * HOUR)).await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let unread = work.say("lead", "never read").await;
    turn.ok(TeamCleanup::new().force(true)).await;
    let (old, old_turn) = (turn.first(), turn.id());
    turn.reply("done").await;
    let handle = rig.runtime.request(old).await.unwrap();
    let open = rig.thread(lead).await.prompt("waits for a child").key("k").await.unwrap();
    let turn = rig.turn(lead).await;
    let (_, slow) = rig.child(&turn).await;
    turn.reply("delegated").await;

    sleep(9 * HOUR).await;
    assert_eq!(handle.outcome().await.unwrap().text, "done");
    rig.runtime.create_thread("test").await.unwrap();
    sleep(3 * HOUR).await;
    assert_eq!(handle.outcome().await, Err(Error::UnknownItem(old)));
    assert_eq!(rig.runtime.turn(old_turn).await, Err(Error::UnknownTurn(old_turn)));
    assert!(matches!(rig.runtime.events(1).next().await, Some(Err(Error::EventsExpired { .. }))));
    assert_eq!(rig.runtime.events(0).next().await.unwrap().unwrap().seq, rig.runtime.last_event());
    assert_eq!(rig.runtime.item(unread).await.unwrap().mail.text, "never read");

    slow.reply("at last").await;
    rig.turn(lead).await.reply("finished").await;
    sleep(2 * HOUR).await;
    assert_eq!(open.outcome().await.unwrap().text, "finished");
    assert!(
        rig.thread(lead).await.prompt("the key is free").key("k").await.unwrap().id() > open.id()
    );
}

#[tokio::test(start_paused = true)]
async fn a_runtime_that_works_for_months_stays_the_same_size() {
    let rig = Rig::with(|builder| builder.retention(48 * HOUR)).await;
    let (lead, _, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    turn.reply("").await;
    let mut sizes = Vec::new();
    for day in 0..90 {
        rig.thread(lead).await.prompt("today's job").key(day.to_string()).await.unwrap();
        let turn = rig.turn(lead).await;
        turn.say("beta", "do it").await;
        turn.reply("").await;
        rig.turn(beta).await.reply("done").await;
        rig.turn(lead).await.reply("done").await;
        sleep(24 * HOUR).await;
        sizes.push(
            rig.runtime.export().await.unwrap().iter().filter(|byte| **byte == b'\n').count(),
        );
    }
    assert!(sizes[45..].iter().max() <= sizes[..45].iter().max(), "{sizes:?}");
}

#[tokio::test(start_paused = true)]
async fn a_key_is_free_again_once_what_it_made_is_purged() {
    let rig = Rig::new().await;
    let make = async || rig.runtime.create_thread("test").key("job").await.unwrap();
    let old = make().await;
    let make_team = async || old.create_team("crew").key("team").await.unwrap();
    let team = make_team().await;
    team.cleanup().await.unwrap();
    team.purge().await.unwrap();
    assert_eq!(make_team().await.info().await.unwrap().status, TeamStatus::Active);

    old.force_stop().await.unwrap();
    old.purge().await.unwrap();
    assert_eq!(make().await.status().await.unwrap(), Status::Idle);
}

#[tokio::test(start_paused = true)]
async fn a_key_outlives_the_retention_period_until_what_it_made_has_ended() {
    let rig = Rig::with(|builder| builder.retention(10 * HOUR)).await;
    let make = async || {
        let thread = rig.runtime.create_thread("test").key("k").await.unwrap();
        let team = thread.create_team("crew").key("k").await.unwrap();
        let request = thread.prompt("job").key("k").await.unwrap();
        let timer = thread.remind("later", 100 * HOUR).key("k").await.unwrap();
        (thread.id(), team.id(), request.id(), timer.id)
    };
    let first = make().await;
    rig.turn(first.0).await.reply("waiting").await;
    sleep(30 * HOUR).await;
    assert_eq!(make().await, first);

    rig.thread(first.0).await.force_stop().await.unwrap();
    sleep(2 * HOUR).await;
    assert_ne!(make().await.0, first.0);
}

/// A lead with a running turn, a member with one, and the member's child with one.
async fn running_tree(rig: &Rig) -> (Thread, [HeldTurn; 3]) {
    let (_, team, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let (_, below) = rig.child(&work).await;
    work.say("lead", "news").await;
    (team.lead(), [turn, work, below])
}

#[tokio::test(start_paused = true)]
async fn a_tree_can_be_purged_as_soon_as_a_forced_stop_returns() {
    let rig = Rig::new().await;
    let (root, turns) = running_tree(&rig).await;
    turns[2].ignore_cancellation();
    root.force_stop().await.unwrap();
    assert_eq!(root.purge().await.unwrap().threads.len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_purge_that_is_cut_short_at_any_step_can_be_repeated() {
    for (steps, crashes) in lags().flat_map(|steps| [(steps, false), (steps, true)]) {
        let mut rig = Rig::new().await;
        let (root, _) = running_tree(&rig).await;
        root.force_stop().await.unwrap();
        let was_whole = tokio::select! {
            biased;
            purged = root.purge().into_future() => purged.is_ok(),
            () = lag(steps) => false,
        };
        if crashes {
            rig = rig.crash().await;
        }
        settle().await;
        if let Ok(root) = rig.runtime.thread(root.id()).await {
            root.purge().await.unwrap();
        }
        assert_eq!((all_threads(&rig).await, rig.runtime.teams(None).count().await), (vec![], 0));
        assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
        let backup = String::from_utf8(rig.runtime.export().await.unwrap()).unwrap();
        assert!(!backup.contains("\"news\""), "after {steps} steps: {backup}");
        if was_whole {
            return assert!(steps > 10, "it took only {steps} steps");
        }
    }
}
