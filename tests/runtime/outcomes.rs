//! Provenance reaches the provider, and each request ends in one outcome.

use crate::rig::*;

async fn a_batch_of_three(rig: Rig, crash: bool) {
    let (parent, _, turn) = rig.root().await;
    let mut expected = Vec::new();
    for n in 0..3 {
        let (child, work) = rig.child(&turn).await;
        expected.push((child, vec![work.first()], Some(work.id())));
        work.reply(format!("output-{n}")).await;
    }
    turn.reply("delegated").await;
    let rig = if crash { rig.crash().await } else { rig };

    let wake = rig.turn(parent.id()).await;
    assert_eq!(wake.envelope().initiator, Initiator::System);
    assert_eq!(wake.kinds(), [ItemKind::ChildCompleted; 3]);
    assert_eq!(wake.texts(), ["output-0", "output-1", "output-2"]);
    for (item, (child, requests, turn)) in wake.envelope().items.iter().zip(expected) {
        let outcome = item.outcome.clone().unwrap();
        let named =
            format!(r#"from="{child}" requests="{}" turn="{}""#, requests[0], turn.unwrap());
        assert!(wake.text().contains(&named), "{}", wake.text());
        assert_eq!(
            (item.from, outcome.thread, outcome.requests, outcome.turn),
            (Sender::Thread(child), child, requests, turn)
        );
    }
    assert_eq!(&rig.runtime.turn(wake.id()).await.unwrap().envelope, wake.envelope());
    wake.reply("summary").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn three_children_that_end_behind_a_busy_parent_make_one_turn() {
    a_batch_of_three(Rig::new().await, false).await;
}

#[tokio::test(start_paused = true)]
async fn a_batch_keeps_its_provenance_across_a_restart_on_sled() {
    a_batch_of_three(Rig::on_sled().await, true).await;
}

#[tokio::test(start_paused = true)]
async fn each_request_gets_the_answer_of_the_turn_that_delivered_it() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.root().await;
    let (child, work) = rig.child(&turn).await;
    let first = work.first();
    let second = turn.ok(ThreadSend::new(child, "and this")).await.request;
    let third = turn.ok(ThreadSend::new(child, "and that")).await.request;
    work.reply("first answer").await;
    assert_eq!(rig.ended(first).await.1, "first answer");

    rig.turn(child).await.reply("second answer").await;
    assert_eq!([rig.ended(second).await.1, rig.ended(third).await.1], ["second answer"; 2]);
    let outcomes = turn.ok(ThreadWait::new()).await.outcomes;
    let requests: Vec<_> =
        outcomes.into_iter().map(|outcome| outcome.provenance.requests).collect();
    assert_eq!(requests, [vec![first], vec![second, third]]);
}

#[tokio::test(start_paused = true)]
async fn a_request_stays_open_until_the_work_below_it_is_done() {
    let rig = Rig::new().await;
    let (root, request, turn) = rig.root().await;
    let (middle, sub) = rig.child(&turn).await;
    let (_, leaf) = rig.child(&sub).await;
    turn.reply("delegated").await;
    sub.reply("delegated further").await;
    rig.no_turn().await;
    assert_eq!([rig.status(root.id()).await, rig.status(middle).await], [Status::Waiting; 2]);
    assert_eq!(request.try_outcome().await.unwrap(), None);

    leaf.reply("leaf").await;
    rig.turn(middle).await.reply("middle").await;
    let wake = rig.turn(root.id()).await;
    assert_eq!(wake.texts(), ["middle"]);
    wake.reply("root").await;
    assert_eq!(request.outcome().await.unwrap().text, "root");
    assert_eq!(rig.status(root.id()).await, Status::Idle);
}

#[tokio::test(start_paused = true)]
async fn a_group_wakes_once_unless_one_of_it_fails() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let mut works = Vec::new();
    for _ in 0..4 {
        works.push(rig.turn(turn.ok(ThreadSpawn::new("work").group("g")).await.thread).await);
    }
    turn.reply("").await;
    works.pop().unwrap().fail(ProviderError::fatal("broken")).await;
    let wake = rig.turn(parent.id()).await;
    assert_eq!(wake.kinds(), [ItemKind::ChildFailed]);
    wake.reply("").await;

    for work in works {
        rig.no_turn().await;
        work.reply("done").await;
    }
    assert_eq!(rig.turn(parent.id()).await.kinds(), [ItemKind::ChildCompleted; 3]);
}

#[tokio::test(start_paused = true)]
async fn an_early_report_is_the_only_notice() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    turn.reply("").await;
    let report = work.ok(TeamMessage::new("lead", "the answer").report(true)).await.item;
    let wake = rig.turn(lead).await;
    assert_eq!(
        (wake.first(), wake.kinds(), wake.texts()),
        (report, vec![ItemKind::ChildCompleted], vec!["the answer"])
    );
    wake.reply("").await;

    let request = work.first();
    work.ok(TeamMessage::new("lead", "a correction").report(true)).await;
    work.reply("I have reported").await;
    rig.no_turn().await;
    assert_eq!(rig.ended(request).await.1, "the answer");
    assert_eq!(rig.prompt(lead, "next").await.texts(), ["a correction", "next"]);
}

#[tokio::test(start_paused = true)]
async fn a_reported_request_is_not_run_again() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let (request, failed) = (work.first(), work.id());
    work.ok(TeamMessage::new("lead", "the answer").report(true)).await;
    work.fail(down()).await;
    rig.no_turn().await;
    assert_eq!(rig.state(request).await, ItemState::Delivered { turn: failed });
    assert_eq!(turn.ok(ThreadWait::new()).await.outcomes.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn the_outcome_of_the_hosts_own_request_wakes_no_parent() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    let (alice, request) = team.spawn("alice", "work").await.unwrap();
    rig.turn(alice.id()).await.reply("for the host").await;
    assert_eq!(request.outcome().await.unwrap().text, "for the host");
    rig.no_turn().await;
    assert_eq!(
        rig.prompt(lead.id(), "news?").await.kinds(),
        [ItemKind::ChildCompleted, ItemKind::Prompt]
    );
}

#[tokio::test(start_paused = true)]
async fn a_later_report_in_a_later_turn_is_quiet() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let (_, below) = rig.child(&work).await;
    work.ok(TeamMessage::new("lead", "report").report(true)).await;
    work.reply("").await;
    turn.ok(ThreadWait::new()).await;
    turn.reply("done").await;
    below.reply("late").await;
    let again = rig.turn(beta).await;
    again.ok(TeamMessage::new("lead", "report").report(true)).await;
    assert!(rig.agents.turn_within(lead, HOUR).await.is_none(), "the repeat woke the lead");
}
