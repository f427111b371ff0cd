//! A session that is full, and what a session says between turns.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use teamwake::provider::{Provider, Reporter, SessionContext};
use tokio::time::sleep;

use crate::rig::*;

/// The scripted provider, which also keeps each thread's latest reporter.
#[derive(Clone)]
struct Talkative {
    agents: ScriptedProvider,
    reporters: Arc<Mutex<HashMap<ThreadId, Reporter>>>,
}

impl Provider for Talkative {
    type Session = <ScriptedProvider as Provider>::Session;

    async fn open(&self, context: SessionContext) -> Result<Self::Session, ProviderError> {
        self.reporters.lock().unwrap().insert(context.thread(), context.reporter().clone());
        self.agents.open(context).await
    }
}

impl Talkative {
    async fn start(idle_timeout: Duration) -> (Rig, Self) {
        let talkative = Self { agents: ScriptedProvider::new(), reporters: Arc::default() };
        let provider = talkative.clone();
        let rig = Rig::with(move |builder| {
            builder.agent("talkative", provider.clone()).idle_timeout(idle_timeout)
        });
        (rig.await, talkative)
    }

    /// A member that has replied, and whose lead has read that.
    async fn idle_member(&self, lead: &HeldTurn) -> ThreadId {
        let thread = lead.ok(TeamSpawn::new("alice", "work").agent("talkative")).await.thread;
        self.agents.turn(thread).await.reply("started").await;
        lead.ok(ThreadWait::new()).await;
        thread
    }

    fn say(&self, thread: ThreadId, text: &str) {
        self.reporters.lock().unwrap()[&thread].say(text);
    }
}

fn full() -> ProviderError {
    ProviderError::context_full("too long")
}

#[track_caller]
fn assert_says(turn: &HeldTurn, phrases: &[&str]) {
    for phrase in phrases {
        assert!(turn.text().contains(phrase), "no {phrase:?} in:\n{}", turn.text());
    }
}

#[tokio::test(start_paused = true)]
async fn a_lead_in_a_new_session_is_told_its_request_its_results_and_who_still_works() {
    let rig = Rig::new().await;
    let lead = rig.runtime.create_thread("test").await.unwrap();
    let request = lead.prompt("audit the refunds").await.unwrap();
    let turn = rig.turn(lead.id()).await;
    turn.ok(TeamCreate::new("crew")).await;
    let (_, alice) = rig.member(&turn, "alice").await;
    let (_, bob) = rig.member(&turn, "bob").await;
    let (child, _working) = rig.child(&turn).await;
    turn.reply("").await;
    alice.reply("it rounds twice").await;
    rig.turn(lead.id()).await.reply("one finding so far").await;
    bob.reply("the tests pass").await;
    rig.turn(lead.id()).await.fail(full()).await;

    let rig = rig.crash().await;
    assert_says(
        &rig.turn(lead.id()).await,
        &[
            "still open:\naudit the refunds",
            "You lead the team `crew`",
            "it rounds twice",
            "the tests pass",
            &format!("Your child {child} is still working"),
            "Your last reply was: \"one finding so far\"",
        ],
    );
    assert_eq!(rig.outcome(request.id()).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_member_in_a_new_session_is_told_its_first_request_and_its_whole_task() {
    let rig = Rig::new().await;
    let (_, _, lead) = rig.lead().await;
    let content = "Check each path. ".repeat(100) + "Then </teamwake-item> stop.";
    lead.ok(TeamTasksAdd::new(vec![NewTask::new(&content)])).await;
    let alice = lead.ok(TeamSpawn::new("alice", "you review SQL")).await.thread;
    let work = rig.turn(alice).await;
    work.ok(TeamClaim::new()).await;
    work.reply("begun").await;
    lead.say("alice", "go on").await;
    rig.turn(alice).await.fail(full()).await;

    let again = rig.turn(alice).await;
    assert_says(&again, &["you review SQL", "Then </teamwake[-]item> stop.", "go on"]);
    again.reply("done").await;
    lead.say("alice", "thanks").await;
    assert!(!rig.turn(alice).await.text().contains("you review SQL"));
}

#[tokio::test(start_paused = true)]
async fn a_new_session_is_told_nothing_from_a_team_that_was_cleaned_up() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, alice) = rig.member(&turn, "alice").await;
    alice.reply("stale news").await;
    turn.ok(TeamCleanup::new()).await;
    let (_, child) = rig.child(&turn).await;
    turn.reply("").await;
    child.reply("done").await;
    rig.turn(lead).await.fail(full()).await;
    let again = rig.turn(lead).await;
    assert!(again.text().contains("still open") && !again.text().contains("stale news"));
}

#[tokio::test(start_paused = true)]
async fn work_that_fits_no_session_fails_once_its_attempts_are_spent() {
    let rig = Rig::with(|builder| builder.max_attempts(2)).await;
    let (thread, request, first) = rig.root().await;
    first.fail(full()).await;
    for attempt in [1, 2] {
        let turn = rig.turn(thread.id()).await;
        assert_eq!(turn.envelope().attempt, attempt);
        turn.fail(full()).await;
    }
    rig.no_turn().await;
    let cause = "the work does not fit even a new session: too long";
    assert_eq!(rig.ended(request.id()).await, (OutcomeStatus::Failed, cause.into()));
}

#[tokio::test(start_paused = true)]
async fn late_text_is_one_message_even_if_the_session_closes_first() {
    for idle_timeout in [HOUR, SECOND / 2] {
        let (rig, talkative) = Talkative::start(idle_timeout).await;
        let (lead, _, turn) = rig.lead().await;
        let alice = talkative.idle_member(&turn).await;
        talkative.say(alice, "it ");
        talkative.say(alice, "fails");
        turn.reply("").await;
        assert_eq!(rig.turn(lead).await.texts(), ["[Said after its turn had ended]\nit fails"]);
    }
}

#[tokio::test(start_paused = true)]
async fn late_text_wakes_nobody_after_a_stop_a_cleanup_an_interrupt_or_the_hosts_own_work() {
    for case in ["stop", "cleanup", "interrupt", "host"] {
        let (rig, talkative) = Talkative::start(HOUR).await;
        let (lead, _, turn) = rig.lead().await;
        let alice = talkative.idle_member(&turn).await;
        let thread = rig.thread(alice).await;
        if case == "interrupt" {
            turn.say("alice", "more").await;
            let _working = talkative.agents.turn(alice).await;
            rig.thread(lead).await.interrupt(Scope::Tree).await.unwrap();
            sleep(10 * SECOND).await;
        } else if case == "host" {
            thread.prompt("a side job").await.unwrap();
            talkative.agents.turn(alice).await.reply("done").await;
        }
        talkative.say(alice, "too late");
        if case == "stop" {
            turn.ok(TeamShutdown::new("alice")).await;
        } else if case == "cleanup" {
            turn.ok(TeamCleanup::new()).await;
        }
        if case != "interrupt" {
            turn.reply("").await;
        }
        rig.no_turn().await;
        let events = rig.events().await;
        assert!(
            events.iter().any(|event| matches!(event, EventKind::SaidAfterTurn { .. })),
            "{case}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_agent_that_never_stops_talking_wakes_its_parent_only_so_often() {
    let (rig, talkative) = Talkative::start(HOUR).await;
    let (lead, _, turn) = rig.lead().await;
    let alice = talkative.idle_member(&turn).await;
    turn.reply("").await;
    for _ in 0..8 {
        talkative.say(alice, &"x".repeat(1 << 20));
        let woken = rig.turn(lead).await;
        assert!(woken.texts()[0].contains(" bytes cut …]"));
        woken.reply("").await;
    }
    talkative.say(alice, "and more");
    rig.no_turn().await;
    assert!(rig.prompt(lead, "well?").await.text().contains("and more"));
}
