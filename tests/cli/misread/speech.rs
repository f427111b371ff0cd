//! Nothing that an agent says is lost, in its turn or after it.

use super::*;

#[test]
fn a_report_survives_closing_calls_under_each_agents_name() {
    let project = Project::serving("", "");
    let sign_off = "I have closed the task and told the others. ".repeat(8) + "Bye.";
    for call in [
        json!({"title": "mcp__teamwake__team_tasks_complete"}),
        json!({"title": "teamwake_team_message"}),
        json!({"title": "team_tasks_complete (teamwake MCP Server)"}),
        json!({"title": "mcp.teamwake.team_message", "kind": "execute"}),
        json!({"title": "execute", "rawInput": {"code": "await tools.teamwake.team_claim()"}}),
        json!({"title": "todowrite"}),
        json!({"sessionUpdate": "plan", "entries": []}),
    ] {
        let turn = project.root();
        turn.say("Let me look.");
        tool_call(&turn, json!({"toolCallId": "1", "title": "cat refund.rs", "kind": "read"}));
        turn.say("It rounds twice.");
        let mut update = json!({"sessionUpdate": "tool_call", "toolCallId": "2"});
        update.as_object_mut().unwrap().extend(call.as_object().unwrap().clone());
        turn.update(update);
        turn.finish(&sign_off);
        let reply = project.outcome(&turn.first()).1;
        assert_eq!(reply, format!("It rounds twice.\n\n{sign_off}"), "{call}");
    }
}

#[test]
fn a_report_survives_a_failure_before_the_sign_off_and_answers_no_later_request() {
    let project = Project::serving("", "");
    for (code, expected) in [(-32603, "It rounds twice.\n\nSee above."), (-32000, "See above.")] {
        let turn = project.root();
        turn.say("It rounds twice.");
        tool_call(&turn, json!({"toolCallId": "1", "title": "teamwake_team_tasks_complete"}));
        turn.fail(json!({"code": code, "message": "it broke"}));
        if code == -32000 {
            project.outcome(&turn.first());
            project.prompt(&turn.thread, "something else");
        }
        let next = project.agents.turn(&turn.thread);
        next.finish("See above.");
        assert_eq!(project.outcome(&next.first()).1, expected);
    }
}

#[test]
fn a_restarted_stream_replaces_its_text_and_a_subagents_is_no_reply() {
    let project = Project::serving("", "");
    let turn = project.root();
    let chunk = |content: Value, meta: Value| {
        turn.update(
            json!({"sessionUpdate": "agent_message_chunk", "content": content, "_meta": meta}),
        );
    };
    let words = |text: &str| json!({"type": "text", "text": text});
    turn.say("It rounds twice.");
    tool_call(&turn, json!({"toolCallId": "1", "title": "git commit", "kind": "execute"}));
    turn.say("The chart is in the wr");
    chunk(words("The chart: "), json!({"retry": true, "reset": true}));
    chunk(words("I am a subagent."), json!({"claudeCode": {"parentToolUseId": "1"}}));
    chunk(json!({"type": "resource_link", "name": "chart", "uri": "file:///c.png"}), Value::Null);
    turn.finish("");
    assert_eq!(
        project.outcome(&turn.first()).1,
        "It rounds twice.\n\nThe chart: [link: file:///c.png]"
    );
}

#[test]
fn codexs_own_warning_is_no_reply_and_a_models_is() {
    let project = Project::serving("", "");
    project.agents.call_itself("@agentclientprotocol/codex-acp");
    let turn = project.root();
    turn.say("Warning: Model metadata not found.\n\n");
    let content = json!({"type": "text", "text": "Warning: it drops a table."});
    turn.update(
        json!({"sessionUpdate": "agent_message_chunk", "content": content, "messageId": "1"}),
    );
    turn.finish("");
    assert_eq!(project.outcome(&turn.first()).1, "Warning: it drops a table.");
}

#[test]
fn text_after_the_turn_wakes_the_parent_whole_and_without_secrets() {
    let project = Project::serving("", "env = { API_KEY = 'hunter2-secret' }");
    let parent = project.root();
    let child = spawn(&project, &parent, "thread_spawn", json!({"prompt": "work"}));
    child.finish("The suite runs in the background.");
    parent.call("thread_wait", json!({}));
    parent.finish("Started.");
    project.outcome(&parent.first());

    child.say("test_refund fails with hunter2");
    child.say("-secret.");
    let woken = project.agents.turn(&parent.thread);
    assert_eq!(woken.kinds(), ["message"]);
    assert_eq!(woken.envelope()["items"][0]["from"], *child.thread);
    assert!(woken.text().contains("test_refund fails with [API_KEY]."), "{}", woken.text());
}

#[test]
fn a_roots_late_text_reaches_the_host_and_replayed_history_does_not() {
    let mut project = Project::serving("", "");
    let mut turn = project.root();
    for (said, restarts) in [("Before a prompt.", false), ("Before a shutdown.", true)] {
        turn.finish("done");
        project.outcome(&turn.first());
        turn.say(said);
        catch_up(&turn);
        if restarts {
            project.stop("TERM");
            project.serve();
        }
        turn = next_turn(&project, &turn);
    }
    turn.finish("done");
    assert_eq!(project.outcome(&turn.first()).1, "done");
    assert_eq!(project.agents.received("session/load").len(), 1);
    let said = project.events("said-after-turn");
    let said: Vec<_> = said.iter().map(|event| text(&event["text"])).collect();
    assert_eq!(said, ["Before a prompt.", "Before a shutdown."]);
}
