//! Faults stay local.
//!
//! The product has no fault switch. An actor traces each decision just before it commits it, so a
//! subscriber that panics there kills the actor at the worst moment: its state has changed, and
//! nothing is stored.

use std::{cell::RefCell, fmt::Debug, sync::Once};

use tracing::field::Field;
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use crate::rig::*;

thread_local! {
    /// The actor to kill on this test's thread, how many letters to spare first, and how often.
    static SABOTAGE: RefCell<(String, usize, usize)> = RefCell::default();
}

struct Saboteur;

impl<S: tracing::Subscriber> Layer<S> for Saboteur {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut fields = Vec::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.push(format!("{field}={value:?}"))
        });
        let strike = SABOTAGE.with_borrow_mut(|(actor, spare, times)| {
            let aimed = fields.contains(&format!("actor={actor}"))
                && fields.contains(&"letter=true".into());
            let strike = aimed && *spare == 0 && *times > 0;
            *spare = spare.saturating_sub(usize::from(aimed));
            *times -= usize::from(strike);
            strike
        });
        if strike {
            std::panic::resume_unwind(Box::new("sabotage"));
        }
    }
}

fn sabotage(actor: impl ToString, spare: usize, times: usize) {
    static INSTALL: Once = Once::new();
    let actors = Targets::new().with_target("teamwake::actors::driver", tracing::Level::TRACE);
    INSTALL.call_once(|| tracing_subscriber::registry().with(Saboteur.with_filter(actors)).init());
    SABOTAGE.set((actor.to_string(), spare, times));
}

async fn restarts(rig: &Rig) -> usize {
    let events = rig.events().await;
    let count =
        events.iter().filter(|event| matches!(event, EventKind::ActorRestarted { .. })).count();
    let sabotaged: Address = SABOTAGE.with_borrow(|(actor, ..)| actor.parse().unwrap());
    assert!(count == 0 || events.iter().any(|event| event.address() == Some(sabotaged)));
    assert_eq!(crate::metrics::figure(rig, "actor_restarts_total"), count as f64);
    count
}

#[tokio::test(start_paused = true)]
async fn a_team_actor_that_panics_loses_no_message_and_disturbs_no_turn() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    settle().await;
    sabotage(team.id(), 0, 2);
    tokio::join!(
        work.say("lead", "one"),
        work.say("lead", "two"),
        work.ok(TeamTasksAdd::new([NewTask::new("task")]))
    );

    assert_eq!((restarts(&rig).await, team.tasks().await.unwrap().len()), (2, 1));
    assert!(!turn.cancellation().is_cancelled() && !work.cancellation().is_cancelled());
    turn.reply("").await;
    assert_eq!(rig.turn(lead).await.texts(), ["one", "two"]);
}

#[tokio::test(start_paused = true)]
async fn a_member_actor_that_panics_reruns_its_own_turn_and_no_other() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (beta, work) = rig.member(&turn, "beta").await;
    let (_, sibling) = rig.member(&turn, "gamma").await;
    let handle = rig.thread(beta).await;
    sabotage(beta, 0, 1);
    turn.say("beta", "more").await;

    let retry = rig.turn(beta).await;
    assert_eq!((retry.texts(), restarts(&rig).await), (vec!["work", "more"], 1));
    assert_eq!(work.call(TeamRoster::new()).await.unwrap_err(), Error::TurnOver);
    assert!(!turn.cancellation().is_cancelled() && !sibling.cancellation().is_cancelled());
    assert_eq!((rig.agents.open_sessions(), handle.stop().await.unwrap()), (3, Status::Stopping));
}

#[tokio::test(start_paused = true)]
async fn a_thread_actor_that_panics_on_an_outcome_still_gets_it_once() {
    let rig = Rig::new().await;
    let (parent, request, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    let (_, sibling) = rig.child(&turn).await;
    turn.reply("").await;
    sabotage(parent.id(), 0, 3);
    work.reply("output").await;

    let wake = rig.turn(parent.id()).await;
    assert_eq!((wake.texts(), restarts(&rig).await), (vec!["output"], 3));
    wake.reply("").await;
    sibling.reply("undisturbed").await;
    rig.turn(parent.id()).await.reply("done").await;
    assert_eq!(request.outcome().await.unwrap().text, "done");
}

#[tokio::test(start_paused = true)]
async fn cleanup_survives_a_panic_at_each_of_its_steps() {
    let mut struck = 0;
    for (victim, step) in (0..3).flat_map(|victim| (0..6).map(move |step| (victim, step))) {
        let rig = Rig::new().await;
        let (lead, team, turn) = rig.lead().await;
        let (beta, work) = rig.member(&turn, "beta").await;
        turn.reply("").await;
        work.say("lead", "news").await;
        sabotage(&[team.id().to_string(), lead.to_string(), beta.to_string()][victim], step, 1);

        assert_eq!(team.cleanup().force().await.unwrap().unread[0].text, "news");
        assert_eq!(rig.status(beta).await, Status::Stopped);
        rig.no_turn().await;
        struck += restarts(&rig).await;
        sabotage("", 0, 0);
    }
    assert!(struck >= 9, "only {struck} panics landed");
}

#[tokio::test(start_paused = true)]
async fn an_actor_past_its_budget_is_parked_and_can_still_be_cleaned_up() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let (beta, _work) = rig.member(&turn, "beta").await;
    let (_, sibling) = rig.member(&turn, "gamma").await;
    sabotage(beta, 0, 6);
    assert!(matches!(
        turn.call(TeamMessage::new("beta", "poison")).await,
        Err(Error::ActorFailed(_))
    ));

    let outcomes = turn.ok(ThreadWait::new().threads([beta])).await.outcomes;
    assert_eq!(
        (outcomes[0].provenance.status, rig.status(beta).await),
        (OutcomeStatus::Failed, Status::Parked)
    );
    assert!(outcomes[0].text.contains("sabotage") && !sibling.cancellation().is_cancelled());
    team.cleanup().force().await.unwrap();
    assert_eq!(rig.status(beta).await, Status::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_team_past_its_budget_tells_its_lead() {
    let rig = Rig::new().await;
    let (lead, team, turn) = rig.lead().await;
    turn.reply("").await;
    sabotage(team.id(), 0, 6);
    assert!(matches!(team.members().await, Err(Error::ActorFailed(_))));
    assert_eq!(rig.turn(lead).await.kinds(), [ItemKind::Notice]);
    team.cleanup().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_parent_parked_on_an_outcome_still_ends_later_requests() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    turn.reply("").await;
    sabotage(parent.id(), 0, 6);
    work.reply("output").await;
    tokio::time::sleep(HOUR).await;
    let request = parent.prompt("again").await.unwrap();
    let turn = rig.turn(parent.id()).await;
    assert_eq!(turn.texts(), ["output", "again"]);
    turn.reply("done").await;
    assert!(request.try_outcome().await.unwrap().is_some());
}

#[tokio::test(start_paused = true)]
async fn cleanup_returns_when_a_member_runs_out_of_restarts_on_its_stop() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    sabotage(beta, 0, 6);
    tokio::time::timeout(HOUR, team.cleanup()).await.unwrap().unwrap();
    assert_eq!(rig.status(beta).await, Status::Stopped);
}

#[tokio::test(start_paused = true)]
async fn a_child_parked_on_its_adoption_can_run_again() {
    let rig = Rig::new().await;
    let parent = rig.runtime.create_thread("test").await.unwrap();
    sabotage("th_2", 0, 6);
    let (child, _) = parent.spawn("work").await.unwrap();
    tokio::time::sleep(HOUR).await;
    assert_eq!(child.status().await.unwrap(), Status::Parked);
    child.prompt("again").await.unwrap();
    let turn = rig.agents.turn_within(child.id(), HOUR).await;
    assert!(turn.is_some(), "{:?}", child.status().await);
}

#[tokio::test(start_paused = true)]
async fn signals_keep_their_order_while_their_actor_is_set_aside() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let works = [rig.child(&turn).await.1, rig.child(&turn).await.1];
    turn.reply("").await;
    sabotage(parent.id(), 0, 6);
    for (work, output) in works.into_iter().zip(["first", "second"]) {
        work.reply(output).await;
        rig.no_turn().await;
    }
    assert_eq!(parent.status().await.unwrap(), Status::Parked);
    parent.resume(Scope::Thread).await.unwrap();
    assert_eq!(rig.turn(parent.id()).await.texts(), ["first", "second"]);
}

#[tokio::test(start_paused = true)]
async fn a_team_that_keeps_failing_tells_its_lead_once_and_waits_for_the_host() {
    let (crew, turn) = crate::jobs::Crew::new().await;
    let (task, work) = crew.one_task(turn).await;
    work.ok(TeamTasksComplete::new(task)).await;
    settle().await;
    let (rig, team) = (&crew.rig, &crew.team);
    sabotage(team.id(), 0, usize::MAX);
    work.reply("did it").await;
    let wake = rig.turn(crew.lead).await;
    assert!(wake.kinds().contains(&ItemKind::Notice) && wake.text().contains("sabotage"));
    wake.reply("").await;
    rig.no_turn().await;
    assert!(team.info().await.unwrap().set_aside.unwrap().contains("sabotage"));

    assert!(matches!(team.resume().await, Err(Error::ActorFailed(_))));
    rig.no_turn().await;
    let before = restarts(rig).await;
    rig.no_turn().await;
    assert_eq!(restarts(rig).await, before);

    sabotage("", 0, 0);
    team.resume().await.unwrap();
    assert_eq!(team.info().await.unwrap().set_aside, None);
    if let Some(wake) = rig.agents.turn_within(crew.lead, HOUR).await {
        wake.reply("done").await;
    }
    assert_eq!(rig.ended(crew.job).await.0, OutcomeStatus::Completed);
}
