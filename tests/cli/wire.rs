//! What agents really put on the wire: half characters, broken messages and loose arguments.

use crate::rig::*;

/// `message`, with `HALF` and `REST` replaced by the halves of an emoji.
fn with_halves(message: Value) -> String {
    message.to_string().replace("HALF", r"\ud83d").replace("REST", r"\ude00")
}

fn say(turn: &Turn, text: &str) {
    let update =
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}});
    let params = json!({"sessionId": turn.params["sessionId"], "update": update});
    let line = with_halves(json!({"jsonrpc": "2.0", "method": "session/update", "params": params}));
    turn.write(format!("{line}\n").as_bytes());
}

#[test]
fn half_a_character_loses_no_text() {
    let project = Project::serving("", "");
    let turn = project.root();
    for text in ["Joined HALF", "REST, alone HALF", " and last HALF"] {
        say(&turn, text);
    }
    turn.end(json!({"stopReason": "end_turn"}));
    assert_eq!(project.outcome(&turn.first()).1, "Joined 😀, alone \u{fffd} and last \u{fffd}");
}

#[test]
fn half_a_character_loses_no_request_for_permission() {
    let project = Project::serving("", "");
    let turn = project.root();
    let call = json!({"toolCallId": "c", "title": "Edit HALF"});
    let params = json!({"sessionId": turn.params["sessionId"], "toolCall": call, "options": [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "session/request_permission", "params": params});
    turn.write(format!("{}\n", with_halves(request)).as_bytes());
    project.reaches(&turn.thread, "blocked");
    assert!(project.output(&["approvals"]).contains("Edit \u{fffd}"));
}

#[test]
fn half_a_character_loses_no_tool_call() {
    let project = Project::serving("", "");
    let turn = project.root();
    let params = json!({"name": "thread_spawn", "arguments": {"prompt": "Look at HALF"}});
    let call =
        with_halves(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    let headers = [
        ("Authorization", &*turn.authorization()),
        ("Content-Type", "application/json"),
        ("Accept", "application/json, text/event-stream"),
    ];
    let (_, answer) = request(&turn.mcp_url(), &headers, Some(&call));
    let child = text(&answer["result"]["structuredContent"]["thread"]);
    assert!(project.agents.turn(&child).text().contains("Look at \u{fffd}"));
}

#[test]
fn a_message_that_cannot_be_read_fails_the_turn_with_the_cause() {
    let project = Project::serving("max_attempts = 1", "");
    let deep =
        format!(r#"{{"jsonrpc":"2.0","id":1,"result":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for (line, cause) in [
        (r#"{"jsonrpc":"2.0","id":1,"result":{"stopRea"#, "EOF while parsing"),
        (r#"Loading {"jsonrpc":"2.0","method":"session/update"}"#, "It last printed:\nLoading"),
        (r#"{"jsonrpc":"2.0","id":1,"error":"no key"}"#, "no key"),
        (&deep, "recursion limit exceeded"),
    ] {
        let turn = project.root();
        turn.write(format!("{line}\n").as_bytes());
        let (status, why) = project.outcome(&turn.first());
        assert!(
            status == "failed" && why.contains("cannot be read") && why.contains(cause),
            "{why}"
        );
    }
}

#[test]
fn arguments_that_come_as_one_string_are_understood_or_refused_to_the_model() {
    let project = Project::serving("", "");
    let turn = project.root();
    turn.call("team_create", json!(r#"{"name": "crew"}"#));
    let added =
        turn.call("team_tasks_add", json!({"tasks": r#"[{"content": "job", "assignee": ""}]"#}));
    assert_eq!(added["tasks"][0]["content"], "job");
    assert!(
        turn.refused("team_status", json!("{broken")).contains("bad arguments for team_status")
    );
}

#[test]
fn every_tool_says_what_it_can_do() {
    let project = Project::serving("", "");
    let (_, listed) = project.root().mcp("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let with = |hint: &str, value: bool| {
        let tools = tools.iter().filter(|tool| tool["annotations"][hint] == value);
        tools.map(|tool| text(&tool["name"])).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        with("readOnlyHint", true),
        "team_results team_status team_view team_tasks_list thread_wait item_read"
    );
    assert_eq!(
        with("destructiveHint", true),
        "team_tasks_cancel team_tasks_update team_shutdown team_merge team_cleanup thread_stop"
    );
    assert_eq!(with("openWorldHint", false).split(' ').count(), tools.len());
}
