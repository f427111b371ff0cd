//! A provider's journal, and tool calls that carry a key.

use crate::rig::*;

async fn entries(turn: &HeldTurn) -> Vec<String> {
    turn.journal().read().await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_journal_survives_a_crash_in_mid_turn_with_the_usage_before_it() {
    let rig = Rig::in_memory().await;
    let (thread, _, turn) = rig.root().await;
    assert_eq!(turn.resumes(), None);
    turn.journal().append(&"one").await.unwrap();
    turn.report(Progress::Usage(Usage::new(5, 0, 0.0)));
    turn.journal().append(&"two").await.unwrap();
    rig.memory().fail();

    let rig = rig.crash().await;
    let retry = rig.turn(thread.id()).await;
    assert_eq!(retry.resumes(), Some(turn.id()));
    assert_eq!(entries(&retry).await, ["one", "two"]);
    assert_eq!(rig.thread(thread.id()).await.spent().await.unwrap().usage.input_tokens, 5);
}

#[tokio::test(start_paused = true)]
async fn only_the_running_turn_writes_even_once_it_is_cancelled() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    turn.ignore_cancellation();
    thread.suspend(Scope::Thread).await.unwrap();
    turn.journal().append(&"the tool had run").await.unwrap();

    thread.resume(Scope::Thread).await.unwrap();
    let next = rig.turn(thread.id()).await;
    assert_eq!(turn.journal().append(&"late").await, Err(Error::TurnOver));
    assert_eq!(entries(&next).await, ["the tool had run"]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_is_bounded_can_be_replaced_and_goes_with_a_full_context() {
    let rig = Rig::limited(Limit::JournalBytes, 20).await;
    let (thread, _, turn) = rig.root().await;
    for entry in ["one", "two", "three"] {
        turn.journal().append(&entry).await.unwrap();
    }
    assert_eq!(rig.refusal(turn.journal().append(&"four")).await.code(), "limit_exceeded");
    turn.journal().replace(&["so far"]).await.unwrap();
    turn.journal().append(&"four").await.unwrap();
    assert_eq!(entries(&turn).await, ["so far", "four"]);

    turn.fail(ProviderError::context_full("full")).await;
    assert_eq!(entries(&rig.turn(thread.id()).await).await, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn a_journal_and_its_keys_are_exported_and_purged_with_the_thread() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    turn.journal().append(&"a secret").await.unwrap();
    turn.tools().keyed("secret key").call(ThreadRemind::new("a secret", 60)).await.unwrap();

    let backup = rig.runtime.export().await.unwrap();
    thread.force_stop().await.unwrap();
    thread.purge().await.unwrap();
    let left = String::from_utf8(rig.runtime.export().await.unwrap()).unwrap();
    for table in ["6a", "6b", "66", "67"] {
        assert!(!left.contains(&format!(r#"{{"key":"{table}"#)), "{left}");
        assert!(String::from_utf8_lossy(&backup).contains(&format!(r#"{{"key":"{table}"#)));
    }

    let copy = TestStore::new();
    copy.builder().import(&backup[..]).await.unwrap();
    let imported = copy.builder().inspect().await.unwrap();
    let journal: Vec<String> = imported.thread(thread.id()).await.unwrap().journal().await.unwrap();
    assert_eq!(journal, ["a secret"]);
}

/// A lead's whole turn. Each call has an effect, and a key.
async fn play(turn: &HeldTurn) -> Vec<serde_json::Value> {
    use serde_json::json;
    let mut results = Vec::new();
    let mut call = async |name: &str, arguments| {
        let tools = turn.tools().keyed(results.len().to_string());
        let mut result = tools.call_json(name, arguments).await.unwrap();
        // It says how things stand now.
        result.as_object_mut().unwrap().remove("note");
        results.push(result.clone());
        result
    };
    call("team_create", json!({"name": "crew"})).await;
    call("team_spawn", json!({"name": "alice", "prompt": "work"})).await;
    let tasks = json!([{"content": "a"}, {"content": "b"}, {"content": "c"}]);
    let added = call("team_tasks_add", json!({"tasks": tasks})).await["tasks"].clone();
    let claimed = call("team_claim", json!({})).await["task"]["id"].clone();
    call("team_tasks_complete", json!({"task_id": claimed})).await;
    call("team_tasks_update", json!({"task_id": added[1]["id"], "assignee": "alice"})).await;
    call("team_tasks_cancel", json!({"task_id": added[1]["id"]})).await;
    call("team_message", json!({"to": "alice", "text": "hello"})).await;
    call("team_broadcast", json!({"text": "hello"})).await;
    let child = call("thread_spawn", json!({"prompt": "work"})).await["thread"].clone();
    call("thread_send", json!({"thread": child, "text": "more"})).await;
    call("thread_stop", json!({"thread": child, "force": true})).await;
    let timer =
        call("thread_remind", json!({"text": "look", "after_s": 60})).await["timer"].clone();
    call("thread_remind_cancel", json!({"timer": timer})).await;
    call("host_ask", json!({"text": "Which?"})).await;
    call("team_shutdown", json!({"member": "alice", "force": true})).await;
    call("team_cleanup", json!({"force": true})).await;
    call("team_create", json!({"name": "second"})).await;
    results
}

#[tokio::test(start_paused = true)]
async fn a_replay_with_keys_returns_the_first_results_and_has_no_second_effect() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    let first = play(&turn).await;

    let rig = rig.crash().await;
    let retry = rig.turn(thread.id()).await;
    settle().await;
    let before = rig.runtime.last_event();
    assert_eq!(play(&retry).await, first);
    settle().await;
    assert_eq!(rig.events().await[before as usize..], []);
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_point_of_a_keyed_call_leaves_its_effect_once() {
    for steps in 0..40 {
        let rig = Rig::in_memory().await;
        let (lead, team, turn) = rig.lead().await;
        let (alice, work) = rig.member(&turn, "alice").await;
        let add = async |turn: &HeldTurn| {
            let tasks = ["a", "b", "c"].map(NewTask::new);
            turn.tools().keyed("plan").call(TeamTasksAdd::new(tasks)).await
        };
        let report = async |turn: &HeldTurn| {
            turn.tools().keyed("end").call(TeamMessage::new("lead", "done").report(true)).await
        };
        tokio::select! {
            biased;
            _ = async { tokio::join!(add(&turn), report(&work), std::future::pending::<()>()) } => {}
            () = lag(steps) => rig.memory().fail(),
        }

        let rig = rig.crash().await;
        add(&rig.turn(lead).await).await.unwrap();
        let retry = match rig.agents.turn_within(alice, HOUR).await {
            Some(retry) => retry,
            None => rig.prompt(alice, "go on").await,
        };
        report(&retry).await.unwrap();
        let team = rig.runtime.team(team.id()).await.unwrap();
        assert_eq!(team.tasks().await.unwrap().len(), 3, "after {steps} steps");
        let events = rig.events().await;
        let is_report = |event: &&EventKind| matches!(event, EventKind::ItemAdmitted { from, .. } if *from == Sender::Thread(alice));
        assert_eq!(events.iter().filter(is_report).count(), 1, "after {steps} steps");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_not_remembered_and_a_key_is_one_threads_own() {
    let rig = Rig::new().await;
    let ((_, _, one), (_, _, other)) = (rig.root().await, rig.root().await);
    let create = async |turn: &HeldTurn, name: &str| {
        turn.tools().keyed("k").call(TeamCreate::new(name)).await
    };
    assert_eq!(create(&one, "a b").await.unwrap_err().code(), "invalid_name");
    assert_ne!(create(&one, "crew").await.unwrap(), create(&other, "crew").await.unwrap());
    let too_long = one.tools().keyed("k".repeat(257)).call(ThreadSpawn::new("work")).await;
    assert!(too_long.unwrap_err().to_string().contains("1 to 256 bytes"));
}
