//! Permissions, approvals and plans.

use tokio::task::JoinHandle;

use crate::rig::*;

/// Has the turn ask for permission, and returns the approval and the call that waits for it.
async fn ask(rig: &Rig, turn: &HeldTurn, title: &str) -> (Approval, JoinHandle<Result<bool>>) {
    let (asker, action) = ((*turn).clone(), Action::new(title).detail("the detail"));
    let call = tokio::spawn(async move { asker.ask_permission(action).await });
    settle().await;
    (rig.runtime.approvals().await.unwrap().pop().unwrap(), call)
}

#[tokio::test(start_paused = true)]
async fn mail_for_a_blocked_parent_is_held_visible_and_delivered_in_order() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let (approval, call) = ask(&rig, &turn, "deploy").await;
    let sent = [work.say("lead", "one").await, work.say("lead", "two").await];
    work.reply("three").await;
    assert_eq!(
        (rig.status(lead).await, rig.state(sent[1]).await),
        (Status::Blocked, ItemState::Pending)
    );

    rig.runtime.approve(approval.id).await.unwrap();
    assert!(call.await.unwrap().unwrap());
    assert_eq!(rig.runtime.deny(approval.id).await, Err(Error::UnknownApproval(approval.id)));
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["one", "two", "three"]);
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_approval_frees_the_slot_is_quiet_for_the_parent_and_expires() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 1).await;
    let (lead, _, turn) = rig.lead().await;
    let beta = turn.ok(TeamSpawn::new("beta", "work")).await.thread;
    turn.reply("").await;
    let work = rig.turn(beta).await;
    let began = tokio::time::Instant::now();
    let (approval, call) = ask(&rig, &work, "rm -r build").await;
    assert_eq!(
        (approval.turn, &*approval.action.title, rig.status(beta).await),
        (work.id(), "rm -r build", Status::Blocked)
    );
    assert!(rig.agents.any_turn_within(HOUR / 2).await.is_none());
    let wake = rig.prompt(lead, "how is it going?").await;
    assert_eq!(wake.kinds(), [ItemKind::ChildNeedsAttention, ItemKind::Prompt]);

    assert!(!call.await.unwrap().unwrap());
    assert_eq!((began.elapsed(), rig.status(beta).await), (HOUR, Status::Working));
    assert!(
        rig.events().await.iter().any(|event| matches!(
            event,
            EventKind::ApprovalEnded { verdict: Verdict::Expired, .. }
        ))
    );

    let (_, call) = ask(&rig, &work, "again").await;
    assert_eq!(wake.ok(TeamShutdown::new("beta").force(true)).await.status, Status::Stopped);
    assert_eq!(
        (call.await.unwrap(), rig.runtime.approvals().await.unwrap()),
        (Err(Error::TurnOver), vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn the_notice_is_withdrawn_if_the_host_answers_first() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    let (approval, _) = ask(&rig, &work, "deploy").await;
    rig.runtime.deny(approval.id).await.unwrap();
    turn.reply("").await;
    rig.no_turn().await;
    assert_eq!(
        rig.state("it_1_2".parse().unwrap()).await,
        ItemState::Dropped { reason: DropReason::Withdrawn }
    );
}

#[tokio::test(start_paused = true)]
async fn an_approval_survives_a_crash_and_answers_only_the_same_request_once() {
    let rig = Rig::durable().await;
    let (thread, _, turn) = rig.root().await;
    let (approval, _) = ask(&rig, &turn, "deploy").await;
    let rig = rig.crash().await;
    assert!(rig.agents.any_turn_within(HOUR / 2).await.is_none());
    assert_eq!(
        (rig.status(thread.id()).await, rig.runtime.approvals().await.unwrap()),
        (Status::Blocked, vec![approval.clone()])
    );

    rig.runtime.approve(approval.id).await.unwrap();
    let retry = rig.turn(thread.id()).await;
    assert_eq!(ask(&rig, &retry, "deploy twice").await.0.action.title, "deploy twice");
    assert!(retry.ask_permission(approval.action).await.unwrap());
    assert_eq!(ask(&rig, &retry, "deploy").await.0.action.title, "deploy");
}

#[tokio::test(start_paused = true)]
async fn a_child_never_has_wider_permissions_than_its_parent() {
    let bold = ScriptedProvider::new();
    let shared = bold.clone();
    let rig = Rig::with(move |builder| {
        builder
            .agent("bold", shared.clone())
            .permissions("bold", Permissions::Allow)
            .permissions("test", Permissions::Deny)
    })
    .await;
    let alone = rig.runtime.create_thread("bold").await.unwrap();
    alone.prompt("work").await.unwrap();
    assert!(bold.turn(alone.id()).await.ask_permission(Action::new("edit")).await.unwrap());

    let (_, _, turn) = rig.root().await;
    let child = bold.turn(turn.ok(ThreadSpawn::new("work").agent("bold")).await.thread).await;
    let grandchild = bold.turn(child.ok(ThreadSpawn::new("work")).await.thread).await;
    assert!(!grandchild.ask_permission(Action::new("edit")).await.unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_member_changes_nothing_until_its_revised_plan_is_approved() {
    let rig = Rig::with(|builder| builder.permissions("test", Permissions::Allow)).await;
    let (lead, _, turn) = rig.lead().await;
    let (_, peer) = rig.member(&turn, "peer").await;
    let beta = turn.ok(TeamSpawn::new("beta", "work").plan_approval(true)).await.thread;
    let work = rig.turn(beta).await;
    assert!(work.needs_plan() && work.text().contains("reply with your plan"));
    assert!(work.ask_permission(Action::new("read").read_only()).await.unwrap());
    assert_eq!(
        rig.refusal(work.call(ThreadSpawn::new("edit it for me"))).await,
        Error::PlanNotApproved
    );
    assert_eq!(
        rig.refusal(peer.call(TeamMessage::new("beta", "go").approve(true))).await,
        Error::NotLead
    );
    work.reply("plan one").await;
    turn.ok(TeamMessage::new("beta", "see above").reject("too risky")).await;

    let rig = rig.crash().await;
    let revision = rig.turn(beta).await;
    assert!(revision.text().contains("rejected") && revision.text().contains("too risky"));
    assert!(!revision.ask_permission(Action::new("edit")).await.unwrap());
    revision.reply("plan two").await;
    let turn = rig.turn(lead).await;
    turn.ok(TeamMessage::new("beta", "go").approve(true)).await;
    let work = rig.turn(beta).await;
    assert!(!work.needs_plan() && work.ask_permission(Action::new("edit")).await.unwrap());
    assert_eq!(
        turn.call(TeamMessage::new("beta", "go").approve(true)).await,
        Err(Error::NoPlan(beta))
    );
}

#[tokio::test(start_paused = true)]
async fn a_pause_withdraws_an_approval_that_a_crash_left() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    ask(&rig, &turn, "deploy").await;
    let rig = rig.crash().await;
    let thread = rig.thread(thread.id()).await;
    thread.pause(Scope::Tree).await.unwrap();
    thread.resume(Scope::Tree).await.unwrap();
    assert_eq!(
        (rig.turn(thread.id()).await.texts(), rig.runtime.approvals().await.unwrap()),
        (vec!["begin"], vec![])
    );
}
