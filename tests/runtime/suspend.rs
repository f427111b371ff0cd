//! Holding work back without losing it: suspend, retry, a budget and a rate limit.

use crate::{jobs::Crew, rig::*};

#[tokio::test(start_paused = true)]
async fn a_suspended_tree_ends_no_request_and_spends_no_attempt() {
    let (mut crew, turn) = Crew::on(Rig::with(|builder| builder.max_attempts(1)).await).await;
    turn.ok(TeamTasksAdd::new([NewTask::new("it").assignee("alpha")])).await;
    let (mut lead, mut work) = (turn, crew.rig.turn(crew.alpha).await);
    work.ok(TeamClaim::new()).await;
    for _ in 0..3 {
        crew.rig.thread(crew.lead).await.suspend(Scope::Tree).await.unwrap();
        settle().await;
        assert!(lead.cancellation().is_cancelled() && work.cancellation().is_cancelled());
        crew.rig = crew.rig.crash().await;
        crew.goes_on().await;

        crew.rig.thread(crew.lead).await.resume(Scope::Tree).await.unwrap();
        lead = crew.rig.turn(crew.lead).await;
        work = crew.rig.turn(crew.alpha).await;
        assert_eq!((lead.first(), lead.envelope().attempt), (crew.job, 1));
        assert_eq!((work.kinds(), work.envelope().attempt), (vec![ItemKind::TaskReady], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_suspended_member_is_still_at_work() {
    let (crew, turn) = Crew::new().await;
    let _work = crew.one_task(turn).await;
    crew.rig.thread(crew.alpha).await.suspend(Scope::Thread).await.unwrap();
    crew.goes_on().await;
    let waits_for = crew.rig.thread(crew.lead).await.info().await.unwrap().waits_for;
    assert_eq!(waits_for, [crew.alpha]);
}

#[tokio::test(start_paused = true)]
async fn interrupting_a_tree_ends_the_job_and_wakes_nobody() {
    let (crew, turn) = Crew::new().await;
    turn.say("beta", "a request").await;
    let (_child, _) = crew.rig.child(&turn).await;
    let (task, _work) = crew.one_task(turn).await;
    let _other = crew.rig.turn(crew.beta).await;
    crew.rig.thread(crew.lead).await.interrupt(Scope::Tree).await.unwrap();
    crew.rig.no_turn().await;
    let outcome = crew.rig.outcome(crew.job).await.unwrap();
    assert_eq!(
        (outcome.provenance.status, crate::jobs::tasks_in(outcome.left())),
        (OutcomeStatus::Interrupted, vec![(task, TaskStatus::InProgress)])
    );
}

#[tokio::test(start_paused = true)]
async fn a_failed_request_is_retried_as_a_new_one_and_no_other_is() {
    let rig = Rig::new().await;
    let (thread, first, turn) = rig.root().await;
    assert!(matches!(rig.refusal(first.retry()).await, Error::InvalidArgument(_)));
    turn.fail(ProviderError::fatal("no credit")).await;

    let second = first.retry().key("once").await.unwrap();
    assert_eq!(first.retry().key("once").await.unwrap().id(), second.id());
    let turn = rig.turn(thread.id()).await;
    assert_eq!((turn.texts(), turn.first()), (vec!["begin"], second.id()));
    turn.reply("done").await;
    assert_eq!(rig.ended(first.id()).await.0, OutcomeStatus::Failed);
    assert_eq!(rig.ended(second.id()).await.1, "done");
    assert!(matches!(rig.refusal(second.retry()).await, Error::InvalidArgument(_)));
}

#[tokio::test(start_paused = true)]
async fn a_budget_stops_every_running_turn_of_the_tree_until_it_is_raised() {
    let (crew, turn) = Crew::new().await;
    let root = crew.rig.thread(crew.lead).await;
    root.set_budget(Budget::unlimited().cost(1.0)).await.unwrap();
    turn.say("alpha", "work").await;
    let work = crew.rig.turn(crew.alpha).await;
    let mut reports = 0;
    while !work.cancellation().is_cancelled() {
        work.report(Progress::Usage(Usage::new(0, 0, 0.5)));
        reports += 1;
        tokio::time::sleep(2 * SECOND).await;
    }
    assert_eq!((reports, turn.cancellation().is_cancelled()), (2, true));
    crew.goes_on().await;

    root.set_budget(Budget::unlimited().cost(5.0)).await.unwrap();
    root.resume(Scope::Tree).await.unwrap();
    let work = crew.rig.turn(crew.alpha).await;
    assert_eq!((work.texts(), work.envelope().attempt), (vec!["work"], 1));
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_comes_with_the_usage_that_passes_the_budget_is_kept() {
    let rig = Rig::with(|builder| builder.budget(Budget::unlimited().tokens(10))).await;
    let (_, request, turn) = rig.root().await;
    turn.report(Progress::Usage(Usage::new(50, 50, 0.0)));
    settle().await;
    turn.reply("done").await;
    assert_eq!(rig.ended(request.id()).await, (OutcomeStatus::Completed, "done".into()));
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_is_shown_and_can_be_lifted_for_good() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    turn.fail(ProviderError::rate_limited("try again in 20 hours", Some(20 * HOUR))).await;
    rig.no_turn().await;
    let until = rig.runtime.agents()[0].rate_limited_until;
    assert!(until.is_some() && thread.info().await.unwrap().rate_limited_until == until);

    assert_eq!(rig.runtime.resume_agent("tset").await.unwrap_err().code(), "unknown_agent");
    rig.runtime.resume_agent("test").await.unwrap();
    let _turn = rig.turn(thread.id()).await;
    let rig = rig.crash().await;
    assert_eq!(rig.runtime.agents()[0].rate_limited_until, None);
    assert_eq!(rig.turn(thread.id()).await.texts(), ["begin"]);
}
