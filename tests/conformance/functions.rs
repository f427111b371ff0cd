//! What a function is given, and what comes of how it ends.

use serde_json::{Value, json};

use crate::{Setup, Subject};

/// Has the check that runs for this thread do something, and returns the work that it was given.
#[track_caller]
pub fn check(subject: &Subject, thread: &Value, op: &str, text: &str) -> Value {
    let work = subject.functions().notice("check", |work| work["thread"]["id"] == *thread);
    subject.functions().send(op, json!({"in_turn": thread, "text": text}));
    work
}

pub fn a_failure_is_typed_and_an_exception_has_its_trace(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, first) = subject.begin("plain");
    first.send("throw", json!({"text": "a bug"}));
    let second = subject.turn(&thread);
    assert_eq!(second.given["envelope"]["attempt"], 2);
    assert_eq!((second.mail("redelivered"), &second.given["resumes"]), (json!([true]), first.id()));

    second.send("rate_limited", json!({"text": "too fast"}));
    let third = subject.turn(&thread);
    assert_eq!(third.given["envelope"]["attempt"], 2, "a rate limit spends no attempt");
    third.send("fatal", json!({"text": "no key"}));
    let (status, cause) = subject.outcome(&request);
    assert!(status == "failed" && cause.contains("no key"), "{status}: {cause}");
    subject.reaches(&thread, "parked");

    let turns = subject.does("turns", json!({"thread": thread}));
    let thrown = turns[2]["end"]["text"].as_str().unwrap();
    assert!(thrown.lines().next().unwrap().contains("a bug"), "{thrown}");
    // A panic in Rust has no trace to pass on.
    assert!(setup == Setup::Rust || thrown.contains("puppet."), "{thrown}");
}

pub fn an_interrupt_cancels_the_function(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("plain");
    turn.send("ask_permission", json!({"text": "Deploy"}));
    subject.reaches(&thread, "blocked");
    subject.does("interrupt", json!({"thread": thread}));
    turn.is_cancelled();
    assert_eq!(subject.outcome(&request).0, "interrupted");
    assert_eq!(subject.does("approvals", json!({})), json!([]));

    let request = subject.prompt(&thread, "again");
    subject.turn(&thread).reply("Done");
    subject.completes(&request, "Done");
    let end = &subject.does("turns", json!({"thread": thread}))[1]["end"];
    assert_eq!((&end["status"], &end["confirmed"]), (&json!("cancelled"), &json!(true)));
}

pub fn a_function_checks_replies_and_tasks(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("checked");
    turn.reply("bad");
    assert_eq!(check(&subject, &thread, "refuse", "2 tests fail")["text"], "bad");
    let again = subject.turn(&thread);
    assert_eq!(again.mail("kind"), json!(["check-failed"]));
    assert!(again.given["text"].as_str().unwrap().contains("2 tests fail"));
    again.reply("good");
    check(&subject, &thread, "pass", "");
    subject.completes(&request, "good");

    let request = subject.prompt(&thread, "more");
    subject.turn(&thread).reply("more");
    check(&subject, &thread, "throw", "a bug in the check");
    let (status, cause) = subject.outcome(&request);
    assert!(status == "failed" && cause.contains("a bug in the check"), "{status}: {cause}");

    let (_, _, leading) = subject.begin("plain");
    leading.tool("team_create", json!({"name": "crew"}));
    let task = leading.tool("team_tasks_add", json!({"tasks": [{"content": "Parse"}]}));
    let task = &task["tasks"][0]["id"];
    let spawn = json!({"name": "cody", "prompt": "Work", "agent": "checked", "claim_task": task});
    let cody = &leading.tool("team_spawn", spawn)["thread"];
    let working = subject.turn(cody);
    for (op, answer) in [("refuse", Err("check_failed".into())), ("pass", Ok(()))] {
        let arguments = json!({"task_id": task, "result": "Parsed"});
        let call =
            working.send("tool", json!({"name": "team_tasks_complete", "arguments": arguments}));
        let work = check(&subject, cody, op, "not yet");
        assert_eq!((&work["task"]["id"], &work["text"]), (task, &json!("Parsed")));
        assert_eq!(working.puppet.answer(call).map(drop), answer);
    }
}

pub fn progress_and_calls_reach_the_transcript_in_order(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, request, turn) = subject.begin("plain");
    let usage = json!({"input_tokens": 3, "output_tokens": 4, "cost": 0.25});
    // Longer than a reader's usual limit on a line, and with what some take for a line's end.
    let long = "é\u{2028}🦀".repeat(30_000);
    subject.host().send("follow", json!({"after": 0}));
    turn.does("report", json!({"text": long, "usage": usage}));
    turn.does("own_tool", json!({"text": "A"}));
    turn.tool("team_create", json!({"name": "crew"}));
    assert!(turn.try_to("tool", json!({"name": "team_view", "arguments": {}})).is_err());
    turn.does("report", json!({"text": "Done", "usage": usage}));
    turn.reply("Done");
    subject.completes(&request, "Done");

    let used = subject.does("info", json!({"thread": thread}))["usage"].take();
    assert_eq!(used, json!({"input_tokens": 6, "output_tokens": 8, "cost": 0.5}));
    subject.host().notice("event", |event| event["progress"]["text"] == long);
    let entries = subject.does("transcript", json!({"thread": thread}));
    let entries = entries.as_array().unwrap();
    let said: String = entries.iter().filter_map(|entry| entry["text"].as_str()).collect();
    assert!(said == format!("{long}Done"));
    let mut steps = Vec::from_iter(entries.iter().map(|entry| match entry.get("call") {
        Some(call) => json!([call["title"], call["status"]]),
        None => entry["type"].clone(),
    }));
    steps.dedup();
    let (read, created) = (json!(["Read", "completed"]), json!(["team_create", "completed"]));
    assert_eq!(
        json!(steps),
        json!(["received", "said", read, created, ["team_view", "failed"], "said", "turn-ended"])
    );
}

pub fn a_running_turn_can_be_steered(setup: Setup) {
    let subject = Subject::new(setup);
    let (thread, first, turn) = subject.begin("plain");
    let taking = turn.send("take_steering", json!({}));
    turn.puppet.notice("listening", |_| true);
    let second = subject.does("prompt", json!({"thread": thread, "text": "Tabs", "steer": true}));
    assert_eq!(turn.puppet.answer(taking).unwrap()[0]["text"], "Tabs");

    // It listens no more, so this one has to wait.
    let third = subject.does("prompt", json!({"thread": thread, "text": "Also", "steer": true}));
    turn.reply("With tabs");
    let next = subject.turn(&thread);
    assert_eq!(next.mail("id"), json!([third]));
    let turns = subject.does("turns", json!({"thread": thread}));
    assert_eq!(turns[1]["end"]["steered"], json!([second]));
    next.reply("All");
    assert_eq!([subject.outcome(&first).0, subject.outcome(&second).0], ["completed"; 2]);
}

pub fn errors_keep_their_codes(setup: Setup) {
    let subject = Subject::new(setup);
    let refusal = |op, order| subject.try_to(op, order).unwrap_err();
    assert_eq!(refusal("create_thread", json!({"agent": "nobody"})), "unknown_agent");
    assert_eq!(refusal("info", json!({"thread": "th_99"})), "unknown_thread");

    let (thread, _, turn) = subject.begin("checked");
    let long = json!({"thread": thread, "text": "x".repeat(2 << 20), "steer": false});
    assert_eq!(refusal("prompt", long), "limit_exceeded");
    let tools = turn.given["tools"].as_array().unwrap();
    assert!(tools.contains(&json!("host_ask")) && !tools.contains(&json!("thread_spawn")));
    for (name, arguments, code) in [
        ("thread_spawn", json!({"prompt": "Help"}), "tool_denied"),
        ("team_status", json!({}), "no_team"),
        ("host_ask", json!({"txet": "Why?"}), "invalid_argument"),
        ("rm", json!({}), "unknown_tool"),
    ] {
        let refused = turn.try_to("tool", json!({"name": name, "arguments": arguments}));
        assert_eq!(refused, Err(code.into()));
    }
}
