//! No stale wake.

use crate::rig::*;

async fn three_reports_then_cleanup(rig: Rig) {
    let (lead, team, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let mut reports = Vec::new();
    for n in 0..3 {
        reports.push(work.say("lead", &format!("result-{n}")).await);
        assert_eq!(turn.ok(TeamShutdown::new("beta")).await.status, Status::Stopping);
    }
    assert_eq!(turn.ok(TeamShutdown::new("beta").force(true)).await.status, Status::Stopped);
    let unread = turn.ok(TeamCleanup::new()).await.unread;
    assert_eq!(texts(&unread)[..3], ["result-0", "result-1", "result-2"]);
    assert_eq!(team.info().await.unwrap().status, TeamStatus::Archived);
    let caller = turn.id();
    turn.reply("done").await;
    rig.no_turn().await;

    let rig = rig.crash().await;
    rig.no_turn().await;
    assert_eq!(rig.status(beta).await, Status::Stopped);
    for report in reports {
        assert_eq!(rig.state(report).await, ItemState::Covered { turn: caller });
    }
    let later = rig.prompt(lead, "something else").await;
    assert_eq!(later.kinds(), [ItemKind::Prompt]);
    assert_eq!(later.ok(TeamResults::new().team("crew")).await.items, unread);
}

#[tokio::test(start_paused = true)]
async fn reports_behind_a_busy_lead_never_wake_it_after_cleanup() {
    three_reports_then_cleanup(Rig::new().await).await;
}

#[tokio::test(start_paused = true)]
async fn reports_never_wake_the_lead_after_cleanup_on_sled() {
    three_reports_then_cleanup(Rig::on_sled().await).await;
}

#[tokio::test(start_paused = true)]
async fn a_message_that_races_cleanup_is_refused_or_returned() {
    for by_host in [false, true] {
        race_a_message_against_cleanup(by_host).await;
    }
}

async fn race_a_message_against_cleanup(by_host: bool) {
    let (mut refused, mut returned) = (0, 0);
    let mut race = Race::new();
    while !race.is_over() {
        let rig = Rig::new().await;
        let (_, team, turn) = rig.lead().await;
        let (_, work) = rig.member(&turn, "beta").await;
        let message = work.call(TeamMessage::new("lead", "last words"));
        let cleanup = async {
            if by_host {
                team.cleanup().force().await.unwrap().unread
            } else {
                turn.ok(TeamCleanup::new().force(true)).await.unread
            }
        };
        match race.round(message, cleanup).await {
            (Ok(sent), unread) => {
                assert!(unread.iter().any(|mail| mail.item.id == sent.item));
                returned += 1;
            }
            (Err(refusal), unread) => {
                assert!(matches!(refusal, Error::TeamArchived(_) | Error::TurnOver), "{refusal}");
                assert!(!texts(&unread).contains(&"last words"));
                refused += 1;
            }
        }
        turn.reply("done").await;
        rig.no_turn().await;
    }
    assert!(refused > 0 && returned > 0, "the race had one winner: {refused}, {returned}");
}

#[tokio::test(start_paused = true)]
async fn a_failed_turn_does_not_undo_its_cleanup() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    work.say("lead", "late news").await;
    turn.ok(TeamCleanup::new().force(true)).await;
    turn.fail(down()).await;

    let retry = rig.turn(lead).await;
    assert_eq!(retry.kinds(), [ItemKind::Prompt]);
    assert!(retry.text().contains(r#"call `team_results` with team: "crew""#), "{}", retry.text());
    assert_eq!(retry.ok(TeamResults::new().team("crew")).await.items[0].text, "late news");
}

#[tokio::test(start_paused = true)]
async fn a_wake_that_cleans_up_and_fails_is_retried_without_the_teams_items() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (request, (_, work)) = (turn.first(), rig.member(&turn, "beta").await);
    turn.reply("delegated").await;
    work.reply("the result").await;
    let wake = rig.turn(lead).await;
    let (outcome, failed) = (wake.first(), wake.id());
    wake.ok(TeamCleanup::new()).await;
    wake.fail(down()).await;

    let retry = rig.turn(lead).await;
    assert_eq!(retry.kinds(), [ItemKind::Notice]);
    assert_eq!(rig.state(outcome).await, ItemState::Delivered { turn: failed });
    retry.reply("the summary").await;
    assert_eq!(rig.ended(request).await, (OutcomeStatus::Completed, "the summary".into()));
}

#[tokio::test(start_paused = true)]
async fn forced_cleanup_ends_a_waiting_leads_request_with_its_last_reply() {
    let rig = Rig::with(|builder| builder.batch_window(std::time::Duration::ZERO)).await;
    let (lead, team, turn) = rig.lead().await;
    let request = turn.first();
    let (_, _first) = rig.member(&turn, "alpha").await;
    // The second member stops five seconds after the first, whose outcome must wake nobody.
    let (_, second) = rig.member(&turn, "beta").await;
    second.ignore_cancellation();
    turn.reply("they are on it").await;
    assert_eq!(rig.status(lead).await, Status::Waiting);

    let unread = team.cleanup().force().await.unwrap().unread;
    assert_eq!(rig.ended(request).await, (OutcomeStatus::Completed, "they are on it".into()));
    assert_eq!(
        unread.iter().map(|mail| mail.item.kind).collect::<Vec<_>>(),
        [ItemKind::ChildInterrupted; 2]
    );
    assert_eq!(
        rig.state(unread[0].item.id).await,
        ItemState::Dropped { reason: DropReason::TeamArchived }
    );
    assert_eq!(team.cleanup().await.unwrap().unread, unread);
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn cleanup_while_the_leads_session_opens_leaves_no_turn() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let team = lead.create_team("crew").await.unwrap();
    let (beta, _) = team.spawn("beta", "work").await.unwrap();
    let work = rig.turn(beta.id()).await;
    let gate = rig.agents.hold_sessions();
    work.say("lead", "news").await;
    tokio::time::sleep(SECOND).await;
    assert_eq!(lead.status().await.unwrap(), Status::Starting);

    team.cleanup().force().await.unwrap();
    drop(gate);
    rig.no_turn().await;
    assert_eq!(lead.status().await.unwrap(), Status::Idle);
}

#[tokio::test(start_paused = true)]
async fn cleanup_without_force_names_the_members_at_work() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let idle = rig.idle_member(&turn, "idle").await;
    let (_, work) = rig.member(&turn, "working").await;
    let refusal = rig.refusal(turn.call(TeamCleanup::new())).await;
    assert!(
        matches!(&refusal, Error::TeamBusy { members, .. } if *members == ["working"]),
        "{refusal}"
    );

    work.reply("finished").await;
    assert_eq!(texts(&turn.ok(TeamCleanup::new()).await.unread), ["finished"]);
    assert_eq!(rig.status(idle).await, Status::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_restart_finishes_a_cleanup() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    work.ignore_cancellation();
    turn.reply("delegated").await;
    work.say("lead", "news").await;
    assert!(tokio::time::timeout(SECOND, team.cleanup().force()).await.is_err());
    assert_eq!(team.info().await.unwrap().status, TeamStatus::Closing);

    let rig = rig.crash().await;
    rig.no_turn().await;
    let team = rig.runtime.team(team.id()).await.unwrap();
    assert_eq!(team.info().await.unwrap().status, TeamStatus::Archived);
    assert_eq!(rig.status(beta).await, Status::Stopped);
    assert_eq!(team.cleanup().await.unwrap().unread[0].text, "news");
}

#[tokio::test(start_paused = true)]
async fn a_new_team_of_the_same_name_inherits_nothing() {
    let rig = Rig::new().await;
    let (lead, old, turn) = rig.lead().await;
    rig.member(&turn, "beta").await.1.say("lead", "old news").await;
    turn.ok(TeamCleanup::new().force(true)).await;
    turn.ok(TeamCreate::new("crew")).await;
    rig.member(&turn, "beta").await.1.say("lead", "new news").await;
    assert_eq!(
        turn.ok(TeamResults::new().team(old.id().to_string())).await.items[0].text,
        "old news"
    );
    assert_eq!(rig.refusal(old.spawn("gamma", "work")).await, Error::TeamArchived(old.id()));
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["new news"]);
}

#[tokio::test(start_paused = true)]
async fn cleanup_refuses_after_an_acknowledged_broadcast() {
    let rig = Rig::durable().await;
    let (_, team, turn) = rig.lead().await;
    rig.idle_member(&turn, "beta").await;
    turn.reply("").await;
    rig.no_turn().await;
    team.broadcast("one more thing").await.unwrap();
    let result = team.cleanup().await;
    assert!(matches!(result, Err(Error::TeamBusy { .. })), "{result:?}");
}

#[tokio::test(start_paused = true)]
async fn a_message_that_races_a_gentle_cleanup_is_refused_or_refuses_it() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    rig.idle_member(&turn, "beta").await;
    let (sent, cleaned) = tokio::join!(team.message("beta", "more").into_future(), team.cleanup());
    assert!(sent.is_ok() != cleaned.is_ok(), "{sent:?} {cleaned:?}");
}

#[tokio::test(start_paused = true)]
async fn cleanup_returns_the_unread_mail_of_a_lead_that_stops_meanwhile() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    work.ignore_cancellation();
    work.say("lead", "findings").await;
    let stop = async {
        tokio::time::sleep(SECOND).await;
        rig.thread(lead).await.force_stop().await.unwrap();
    };
    let (unread, ()) = tokio::join!(team.cleanup().force(), stop);
    let unread = unread.unwrap().unread;
    assert!(texts(&unread).contains(&"findings"), "{unread:?}");
}
