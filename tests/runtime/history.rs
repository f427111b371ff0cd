//! Reading a thread's past from the newest backwards, and what a reader needs without events.

use futures::TryStreamExt;
use tokio::time::sleep;

use crate::rig::*;

#[tokio::test]
async fn items_turns_and_requests_come_newest_first_from_any_point() {
    let rig = Rig::with(|builder| builder.batch_window(std::time::Duration::ZERO)).await;
    let (thread, _, mut turn) = rig.root().await;
    let (mut items, mut turns) = (vec![turn.first()], vec![turn.id()]);
    // More than the store reads at once.
    for number in 2..=70 {
        turn.reply(format!("reply {}", number - 1)).await;
        turn = rig.prompt(thread.id(), &format!("job {number}")).await;
        items.insert(0, turn.first());
        turns.insert(0, turn.id());
    }

    let listed: Vec<_> = thread.latest_items(None).try_collect().await.unwrap();
    assert!(listed.iter().map(|info| &info.mail.item.id).eq(&items));
    assert_eq!(listed[0].state, ItemState::InTurn { turn: turn.id() });
    let listed: Vec<_> = thread.latest_items(Some(items[9])).try_collect().await.unwrap();
    assert!(listed.iter().map(|info| &info.mail.item.id).eq(&items[10..]));

    let listed: Vec<_> = thread.turns(None).try_collect().await.unwrap();
    assert!(listed.iter().map(|info| &info.envelope.turn).eq(&turns));
    assert_eq!((listed[0].end.is_some(), listed[1].end.is_some()), (false, true));
    let listed: Vec<_> = thread.turns(Some(turns[9])).try_collect().await.unwrap();
    assert!(listed.iter().map(|info| &info.envelope.turn).eq(&turns[10..]));

    let open = thread.requests(None).try_next().await.unwrap().unwrap();
    assert_eq!((&*open.text, open.earlier, open.outcome), ("job 70", 69, None));
    let ended = thread.requests(Some(open.id)).try_next().await.unwrap().unwrap();
    assert_eq!((&*ended.text, ended.earlier), ("job 69", 68));
    assert_eq!(ended.outcome.unwrap().text, "reply 69");
}

#[tokio::test(start_paused = true)]
async fn a_thread_is_stalled_until_it_speaks_again() {
    let rig = Rig::with(|builder| builder.stall_after(HOUR)).await;
    let (thread, _, turn) = rig.root().await;
    assert!(!thread.info().await.unwrap().stalled);
    sleep(2 * HOUR).await;
    assert!(thread.info().await.unwrap().stalled);
    turn.report(Progress::Tool("Read".into()));
    sleep(SECOND).await;
    assert!(!thread.info().await.unwrap().stalled);
}

#[tokio::test(start_paused = true)]
async fn raising_a_budget_resumes_those_that_ran_out_and_no_others() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let root = team.lead();
    let (broken, work) = rig.member(&turn, "broken").await;
    work.fail(ProviderError::fatal("no key")).await;
    let poor = rig.thread(rig.idle_member(&turn, "poor").await).await;
    let paused = rig.thread(rig.idle_member(&turn, "paused").await).await;
    root.set_budget(Budget::unlimited().turns(4)).await.unwrap();
    poor.prompt("more").await.unwrap();
    paused.prompt("more").await.unwrap();
    rig.no_turn().await;
    paused.suspend(Scope::Thread).await.unwrap();

    let too_little = root.raise_budget(Budget::unlimited().turns(3)).await.unwrap();
    assert_eq!((too_little.resumed, too_little.reached), (vec![], Some(BudgetBound::Turns(3))));
    let enough = root.raise_budget(Budget::unlimited()).await.unwrap();
    assert_eq!((enough.resumed, enough.reached), (vec![poor.id()], None));
    assert_eq!(rig.turn(poor.id()).await.texts(), ["more"]);
    assert_eq!(rig.status(broken).await, Status::Parked);
    let info = paused.info().await.unwrap();
    assert_eq!((info.status, info.has_work), (Status::Paused, true));
}

#[tokio::test(start_paused = true)]
async fn an_item_that_started_a_turn_and_was_then_covered_is_not_said_to_have_started_none() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let (first, (_, work)) = (turn.id(), rig.child(&turn).await);
    turn.reply("waiting").await;
    work.reply("the result").await;
    let wake = rig.turn(parent.id()).await;
    let item = wake.first();
    wake.fail(down()).await;
    assert_eq!(parent.cover(item, first).await.unwrap(), ItemState::Covered { turn: first });

    let (item, parent) = (rig.runtime.item(item).await.unwrap(), parent.info().await.unwrap());
    let explanation = api::Fate::of(&item, &parent).explanation;
    assert!(explanation.starts_with("A turn that did not complete may have"), "{explanation}");
}
