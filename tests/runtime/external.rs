//! Threads whose agent runs elsewhere, and hears of everything through its tool calls.

use serde_json::{Value, json};

use crate::rig::*;

/// An external lead, and the first turn of its member `alice`.
async fn crew(rig: &Rig) -> (External, HeldTurn) {
    let thread = rig.runtime.create_thread("mine").external().await.unwrap();
    let lead = rig.runtime.external(thread.id()).await.unwrap().default_agent("test");
    call(&lead, "team_create", json!({"name": "crew"})).await;
    let alice = spawn(rig, &lead, "alice").await;
    (lead, alice)
}

async fn spawn(rig: &Rig, lead: &External, name: &str) -> HeldTurn {
    let spawned = call(lead, "team_spawn", json!({"name": name, "prompt": "work"})).await;
    rig.turn(serde_json::from_value(spawned.result.unwrap()["thread"].clone()).unwrap()).await
}

async fn call(lead: &External, tool: &str, arguments: Value) -> ExternalAnswer {
    lead.call_json(tool, arguments).await.unwrap()
}

async fn news(lead: &External) -> Vec<String> {
    let news = call(lead, "team_status", json!({})).await.news;
    news.into_iter().flat_map(|news| news.items).map(|mail| mail.text).collect()
}

#[tokio::test(start_paused = true)]
async fn it_is_never_woken_and_hears_of_a_rest_once_with_what_is_left() {
    let rig = Rig::new().await;
    let (lead, alice) = crew(&rig).await;
    alice.reply("ready").await;
    rig.no_turn().await;
    assert_eq!(news(&lead).await, ["ready"]);

    let task = json!({"tasks": [{"content": "the lexer", "assignee": "alice"}]});
    call(&lead, "team_tasks_add", task).await;
    rig.agents.any_turn_within(HOUR).await.unwrap().reply("").await;
    let rig = rig.crash().await;
    rig.no_turn().await;
    let lead = rig.runtime.external(lead.thread().id()).await.unwrap();
    let rest = call(&lead, "team_status", json!({})).await.news.unwrap();
    assert_eq!((rest.items.len(), rest.team_at_rest, rest.left.len()), (1, true, 1));
    assert_eq!(news(&lead).await, [""; 0]);
    assert_eq!(lead.thread().status().await.unwrap(), Status::Idle);
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_dropped_at_any_point_or_taken_back_loses_nothing() {
    let rig = Rig::new().await;
    let (lead, alice) = crew(&rig).await;
    for tool in ["team_status", "team_results", "thread_wait"] {
        for steps in lags() {
            alice.say("lead", "the-word").await;
            let answer = tokio::select! {
                biased;
                () = lag(steps) => None,
                answer = call(&lead, tool, json!({})) => Some(answer),
            };
            if let Some(answer) = &answer {
                lead.take_back(answer).await.unwrap();
            }
            settle().await;
            let told = news(&lead).await.concat();
            assert_eq!(told.matches("the-word").count(), 1, "{tool} after {steps}: {told}");
            if answer.is_some() {
                break;
            }
        }
    }
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn it_takes_no_slot_and_no_budget_and_is_told_when_that_runs_out() {
    let rig = Rig::with(|builder| {
        let builder = builder.limit(Limit::ConcurrentTurns, 1).budget(Budget::unlimited().turns(1));
        builder.permissions("test", Permissions::Allow)
    })
    .await;
    let (lead, alice) = crew(&rig).await;
    assert_eq!(alice.permissions(), Permissions::Allow);
    call(&lead, "team_message", json!({"to": "alice", "text": "more"})).await.result.unwrap();
    alice.reply("done").await;
    rig.no_turn().await;

    let waited = call(&lead, "thread_wait", json!({})).await;
    assert!(waited.news.unwrap().items[0].text.contains("budget of 1 turn"));
    let waited = call(&lead, "thread_wait", json!({})).await.result.unwrap();
    assert_eq!(
        (&waited["timed_out"], &waited["waiting_for"][0]["status"]),
        (&json!(false), &json!("parked"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_all_outlasts_other_calls_and_the_first_reply() {
    let rig = Rig::with(|builder| builder.idle_timeout(SECOND)).await;
    let (lead, alice) = crew(&rig).await;
    let bob = spawn(&rig, &lead, "bob").await;
    let (waited, ()) = tokio::join!(call(&lead, "thread_wait", json!({"mode": "all"})), async {
        settle().await;
        assert_eq!(news(&lead).await, [""; 0]);
        alice.reply("hers").await;
        tokio::time::sleep(10 * SECOND).await;
        bob.reply("his").await;
    });
    let waited: Waited = serde_json::from_value(waited.result.unwrap()).unwrap();
    assert_eq!((waited.outcomes.len(), waited.timed_out), (2, false));
}

#[tokio::test(start_paused = true)]
async fn only_a_request_that_no_turn_has_had_is_withdrawn() {
    let rig = Rig::new().await;
    let (thread, first, turn) = rig.root().await;
    let second = thread.prompt("and this").await.unwrap();
    assert_eq!((first.withdraw().await, second.withdraw().await), (Ok(false), Ok(true)));
    assert_eq!(rig.ended(second.id()).await.0, OutcomeStatus::Interrupted);
    turn.reply("done").await;
    rig.no_turn().await;
}
