//! Limits are waited out, a full context is replaced, and what nothing can mend parks at once.

use std::time::{SystemTime, UNIX_EPOCH};

use super::*;

const HOUR: u64 = 3600;

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn internal(message: &str, data: Value) -> Value {
    json!({"code": -32603, "message": message, "data": data})
}

fn codex_says(turn: &Turn, meta: Value) {
    turn.update(json!({"sessionUpdate": "session_info_update", "_meta": {"codex": meta}}));
}

fn codex_fails(turn: &Turn, notice: &str) {
    codex_says(turn, json!({"threadStatus": {"type": "systemError"}}));
    turn.finish(notice);
}

/// Checks that the failure holds the agent and spends no attempt. Returns until when it is held.
fn held_until(project: &Project, fail: impl FnOnce(&Turn)) -> u64 {
    let earlier = project.events("rate-limited").len();
    let turn = project.root();
    fail(&turn);
    let event =
        eventually("the agent is held", || project.events("rate-limited").get(earlier).cloned());
    project.post("/v1/agents/main/resume", json!({}));
    let retry = project.agents.turn(&turn.thread);
    assert_eq!((retry.first(), &retry.envelope()["attempt"]), (turn.first(), &json!(1)));
    event["until"].as_u64().unwrap() / 1000
}

#[test]
fn a_usage_limit_is_waited_out_until_the_time_that_it_states() {
    let project = Project::serving("max_attempts = 1", "env = { TZ = 'XYZ-5' }");
    let end = (now() + 3 * HOUR) / 60 * 60;

    let (hour, minute) = ((end / HOUR + 5) % 24, end / 60 % 60);
    let half = if hour < 12 { "AM" } else { "PM" };
    let message = format!("Try again at {}:{minute:02} {half}.", (hour + 11) % 12 + 1);
    let data = json!({"message": message, "codexErrorInfo": "usageLimitExceeded"});
    let until = held_until(&project, |turn| turn.fail(internal("Internal error", data)));
    assert!(until.abs_diff(end) < 60, "{until} for {message}");

    let until = held_until(&project, |turn| {
        let limit = json!({"_claude/rateLimit": {"status": "rejected", "resetsAt": end}});
        turn.update(json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "_meta": limit}));
        turn.fail(internal("Internal error", json!({"errorKind": "rate_limit"})));
    });
    assert!(until.abs_diff(end) < 60, "{until}");
}

#[test]
fn an_overload_is_waited_out_in_each_agents_form() {
    let project = Project::serving("max_attempts = 1", "");
    for error in [
        internal("Invalid API key", json!({"errorKind": "overloaded"})),
        internal("Overloaded", json!({"errorName": "APIError"})),
        internal("Internal error", json!({"errorName": "provider.go-limit"})),
        json!({"code": 503, "message": "Try later"}),
    ] {
        held_until(&project, |turn| turn.fail(error));
    }
    held_until(&project, |turn| codex_fails(turn, "Selected model is at capacity.\n\n"));
    held_until(&project, |turn| {
        let info = json!({"responseStreamDisconnected": {"httpStatusCode": 429}});
        codex_says(turn, json!({"error": {"codexErrorInfo": info, "willRetry": true}}));
        codex_fails(turn, "stream disconnected\n\n");
    });
}

#[test]
fn what_no_retry_can_mend_parks_at_once() {
    let project = Project::serving("", "");
    let kinds = ["model_not_found", "account_on_hold", "verification_required"];
    for kind in kinds {
        let turn = project.root();
        turn.fail(internal("See the rate limit page", json!({"errorKind": kind})));
        assert_eq!(project.outcome(&turn.first()).0, "failed", "{kind}");
    }
    assert_eq!(project.events("turn-started").len(), kinds.len());
}

#[test]
fn what_the_model_wrote_before_a_failure_classifies_nothing() {
    let project = Project::serving("", "");
    for topic in ["invalid api key", "rate limit", "prompt is too long"] {
        for notice in ["", "stream disconnected\n\n"] {
            let turn = project.root();
            turn.say(&format!("The handler now says: {topic}.\n\n"));
            codex_fails(&turn, notice);
            let retry = project.agents.turn(&turn.thread);
            assert_eq!(
                (&retry.envelope()["attempt"], &retry.params["sessionId"]),
                (&json!(2), &turn.params["sessionId"])
            );
            retry.finish("done");
        }
    }
}

#[test]
fn a_full_context_is_replaced_in_each_agents_form() {
    let project = Project::serving("max_attempts = 1", "");
    let ways: [fn(&Turn); 5] = [
        |turn| turn.fail(internal("API Error: 400", json!({"errorKind": "invalid_request"}))),
        |turn| turn.fail(internal("Internal error", json!({"errorName": "ContextOverflowError"}))),
        |turn| turn.fail(json!({"code": 400, "message": "The input token count is too high"})),
        |turn| turn.end(json!({"stopReason": "max_tokens"})),
        |turn| codex_fails(turn, "Codex ran out of room in the model's context window.\n\n"),
    ];
    for fill in ways {
        let turn = project.root();
        fill(&turn);
        let again = project.agents.turn(&turn.thread);
        assert_ne!(again.params["sessionId"], turn.params["sessionId"]);
        assert!(!is_alive(turn.pid));
        again.finish("done");
        assert_eq!(project.outcome(&turn.first()), ("completed".into(), "done".into()));
    }
    assert_eq!(project.events("session-lost").len(), ways.len());
}

#[test]
fn max_tokens_after_text_is_a_full_context_only_from_gemini() {
    let project = Project::serving("", "");
    let stop = || {
        let turn = project.root();
        turn.say("Half");
        turn.end(json!({"stopReason": "max_tokens"}));
        turn
    };
    let reply = project.outcome(&stop().first()).1;
    assert_eq!(reply, "Half\n[the agent stopped at its limit of tokens]");
    project.agents.call_itself("gemini-cli");
    assert!(project.agents.turn(&stop().thread).text().contains("had grown too long"));
}

#[test]
fn a_full_session_is_not_restored_after_a_restart() {
    let mut project = Project::serving("", "");
    let turn = project.root();
    turn.fail(internal("Prompt is too long", Value::Null));
    project.agents.turn(&turn.thread);
    project.restart();
    let again = project.agents.turn(&turn.thread);
    assert_ne!(again.params["sessionId"], turn.params["sessionId"]);
    assert!(again.text().contains("had grown too long"));
}

#[test]
fn a_response_that_is_no_json_rpc_fails_the_turn() {
    let project = Project::serving("max_attempts = 1", "");
    for error in
        [json!("it broke"), json!({"code": "E1", "message": "it broke"}), json!({"code": 1})]
    {
        let turn = project.root();
        turn.fail(error.clone());
        let (status, cause) = project.outcome(&turn.first());
        assert!(status == "failed" && cause.contains("cannot be read"), "{error}: {cause}");
    }
}

#[test]
fn a_result_that_cannot_be_read_fails_the_turn_with_the_cause() {
    let project = Project::serving("max_attempts = 1", "");
    for (result, cause) in [
        (Value::Null, "without a stop reason: null"),
        (json!({"stopReason": 7}), r#"without a stop reason: {"stopReason":7}"#),
        (json!({"stopReason": "error"}), r#"unknown stop reason "error""#),
    ] {
        let turn = project.root();
        turn.end(result);
        let (status, text) = project.outcome(&turn.first());
        assert!(status == "failed" && text.contains(cause), "{text}");
    }
}
