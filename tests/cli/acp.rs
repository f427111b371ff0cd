//! The ACP provider: sessions, settings, progress, permissions and errors.

use std::{fs, path::Path};

use crate::rig::*;

#[test]
fn an_idle_process_is_ended_and_its_session_resumed_or_replaced() {
    let project = Project::serving("idle_timeout = '50ms'", "");
    project.agents.offer_resume();
    let mut turn = project.root();
    for lost in [false, true] {
        turn.finish("done");
        eventually("the idle agent has ended", || (!is_alive(turn.pid)).then_some(()));
        if lost {
            project.agents.forget_sessions();
        }
        project.prompt(&turn.thread, "again");
        turn = project.agents.turn(&turn.thread);
        assert_eq!(turn.params["sessionId"], if lost { "session-2" } else { "session-1" });
        assert_eq!(turn.text().contains("could not be restored"), lost);
        assert_eq!(project.events("session-lost").len(), usize::from(lost));
        assert_eq!(project.agents.received("session/load").len(), usize::from(lost));
    }
}

#[test]
fn the_model_and_mode_come_from_the_agent_the_spawn_or_the_host() {
    let project = Project::serving("", "mode = 'plan'");
    let parent = project.root();
    let child = project.agents.turn(&text(
        &parent.call("thread_spawn", json!({"prompt": "work", "model": "small"}))["thread"],
    ));
    child.finish("");
    project.post(&format!("/v1/threads/{}/model", child.thread), json!({"value": null}));
    project.prompt(&child.thread, "again");
    project.agents.turn(&child.thread);
    let set = project.agents.received("session/set_config_option");
    let set: Vec<_> = set
        .iter()
        .map(|set| ["sessionId", "configId", "value"].map(|key| text(&set[key])).join(" "))
        .collect();
    assert_eq!(
        set,
        [
            "session-1 mode plan",
            "session-2 model small",
            "session-2 mode plan",
            "session-2 model standard"
        ]
    );

    let (status, cause) = project.outcome(&project.begin(json!({"model": "imaginary"})).1);
    assert_eq!(
        (&*status, &*cause),
        ("failed", r#"the agent refused the model "imaginary": no such value"#)
    );
}

#[test]
fn text_tools_and_usage_become_progress_and_the_last_text_is_the_reply() {
    let project = Project::serving("", "");
    let mut turn = project.root();
    for total in [0.25, 0.75] {
        let request = turn.first();
        turn.say("Let me look. ");
        turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "cat parser.rs", "kind": "execute"}));
        turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "2", "title": "teamwake_team_status"}));
        turn.update(json!({"sessionUpdate": "from_a_later_protocol"}));
        turn.update(json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": total, "currency": "USD"}}));
        turn.say("It is ");
        turn.say("fine.");
        turn.end(json!({"stopReason": "end_turn", "usage": {"inputTokens": 100, "cachedReadTokens": 5, "outputTokens": 10}}));
        turn.say("Too late to be part of any turn.");
        assert_eq!(project.outcome(&request).1, "It is fine.");
        project.prompt(&turn.thread, "again");
        turn = project.agents.turn(&turn.thread);
    }
    assert_eq!(
        project.thread(&turn.thread)["usage"],
        json!({"input_tokens": 210, "output_tokens": 20, "cost": 0.75})
    );
    let progress = project.events("progress");
    let all = |kind: &str| {
        progress.iter().filter_map(|event| event["progress"][kind].as_str()).collect::<String>()
    };
    assert_eq!(
        (all("text"), all("tool")),
        ("Let me look. It is fine.".repeat(2), "cat parser.rs".repeat(2))
    );
}

#[test]
fn our_tools_are_always_allowed_and_others_follow_the_policy() {
    for (policy, answer) in [("permissions = 'deny'", "no"), ("permissions = 'allow'", "yes")] {
        let project = Project::serving("", policy);
        let turn = project.root();
        assert_eq!(
            turn.ask_permission(
                json!({"toolCallId": "1", "title": "rm -r build", "kind": "execute"})
            ),
            answer
        );
        assert_eq!(
            turn.ask_permission(json!({"toolCallId": "2", "title": "mcp__teamwake__team_spawn"})),
            "yes"
        );
        // Codex asks without a title.
        let meta = json!({"is_mcp_tool_call": true});
        turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "3", "rawInput": {"server": "teamwake"}, "kind": "execute", "_meta": meta}));
        assert_eq!(turn.ask_permission(json!({"toolCallId": "3"})), "yes");
        assert_eq!(
            turn.ask("fs/read_text_file", json!({"path": "notes"}))["error"]["code"],
            -32601
        );
    }
}

#[test]
fn a_turn_that_ends_because_it_was_denied_is_not_retried() {
    let project = Project::serving("", "permissions = 'deny'");
    let turn = project.root();
    turn.ask_permission(json!({"toolCallId": "1", "title": "rm -r build"}));
    turn.end(json!({"stopReason": "cancelled"}));
    assert_eq!(
        project.outcome(&turn.first()).1,
        "[the agent stopped because it was denied: rm -r build]"
    );
}

#[test]
fn errors_are_retried_waited_out_or_fatal() {
    let project = Project::serving("", "");
    let first = project.root();
    first.update(json!({"sessionUpdate": "session_info_update", "_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}));
    first.finish("stream disconnected");
    let second = project.agents.turn(&first.thread);
    second.fail(
        json!({"code": -32603, "message": "Internal error", "data": {"errorKind": "rate_limit"}}),
    );
    let third = project.agents.turn(&first.thread);
    assert_eq!([&second, &third].map(|turn| turn.envelope()["attempt"].clone()), [2, 2]);
    assert_eq!(third.pid, first.pid);
    third.fail(json!({"code": -32000, "message": "Authentication required"}));
    assert_eq!(
        project.outcome(&first.first()),
        ("failed".into(), "Authentication required".into())
    );
    assert_eq!(project.events("turn-ended")[0]["cause"], "the model failed: stream disconnected");
}

#[test]
fn secrets_are_never_stored_or_logged() {
    fn holds(path: &Path, secret: &[u8]) -> bool {
        match fs::read_dir(path) {
            Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), secret)),
            Err(_) => fs::read(path).unwrap().windows(secret.len()).any(|bytes| bytes == secret),
        }
    }
    let mut project = Project::serving(
        "",
        r#"env = { API_KEY = "hunter2-secret", BEFORE = "echo using $API_KEY >&2" }"#,
    );
    let first = project.root();
    first.die();
    let second = project.agents.turn(&first.thread);
    second.fail(json!({"code": -32603, "message": format!("bad key hunter2-secret, {}", second.authorization())}));
    let third = project.agents.turn(&first.thread);
    third.say("The key is hunter2");
    third.finish("-secret indeed");
    assert_eq!(project.outcome(&first.first()).1, "The key is [API_KEY] indeed");
    assert!(text(&project.events("turn-ended")[0]["cause"]).ends_with("using [API_KEY]"));

    project.stop("TERM");
    assert!(holds(&project.path("data"), b"[API_KEY]") && project.log().contains("[API_KEY]"));
    for (place, secret) in ["data", "server.log"]
        .into_iter()
        .flat_map(|place| [(place, "hunter2".into()), (place, second.authorization())])
    {
        assert!(!holds(&project.path(place), secret.as_bytes()), "{place} holds {secret}");
    }
}

#[test]
fn the_mcp_server_offers_the_same_tools_as_the_library() {
    let project = Project::serving("", "");
    let turn = project.root();
    let mut listed = turn.mcp("tools/list", json!({})).1["result"]["tools"].clone();
    for tool in listed.as_array_mut().unwrap() {
        // Their values have a test of their own.
        assert!(tool.as_object_mut().unwrap().remove("annotations").is_some());
    }
    let tools = teamwake::tools::definitions().iter();
    let tools = tools.map(|tool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}));
    assert_eq!(listed, tools.collect::<Value>());
    let foreign = [("Authorization", &*turn.authorization()), ("Origin", "http://example.com")];
    assert_eq!(request(&turn.mcp_url(), &foreign, Some("{}")).0, 403);
}

#[test]
fn an_agent_that_would_decide_for_itself_is_put_in_a_mode_that_asks() {
    for (policy, expected) in [("", vec!["default"; 2]), ("permissions = 'allow'", vec!["build"])] {
        let project = Project::serving("", policy);
        project.agents.offer_modes(&["build", "default"]);
        let turn = project.root();
        turn.update(json!({"sessionUpdate": "current_mode_update", "currentModeId": "yolo"}));
        turn.finish("");
        project.prompt(&turn.thread, "again");
        project.agents.turn(&turn.thread);
        let set = project.agents.received("session/set_config_option");
        assert_eq!(set.iter().map(|set| text(&set["value"])).collect::<Vec<_>>(), expected);
    }
}
