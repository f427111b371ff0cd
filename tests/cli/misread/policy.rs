//! The host's policy binds, or the host is told that it cannot. No request for permission hangs.

use super::*;

fn modes(ids: &[&str]) -> Value {
    let offered: Vec<_> = ids.iter().map(|id| json!({"id": id})).collect();
    json!({"modes": {"currentModeId": ids[0], "availableModes": offered}})
}

/// The mode that was set last, by either method.
fn mode_set(project: &Project, method: &str) -> Value {
    let last = project.agents.received(method).pop().unwrap_or_default();
    last.get("value").unwrap_or(&last["modeId"]).clone()
}

fn warnings(project: &Project, about: &str) -> usize {
    let warnings = project.events("session-warning");
    warnings.iter().filter(|event| text(&event["cause"]).contains(about)).count()
}

#[test]
fn the_asking_mode_is_found_however_it_is_offered() {
    let project = Project::serving("", "permissions = 'deny'");
    let groups = json!([{"group": "a", "options": [{"value": "agent"}, {"value": "read-only"}]}]);
    let option =
        json!({"id": "sandbox", "category": "mode", "currentValue": "agent", "options": groups});
    project.agents.offer(json!({"configOptions": [option]}));
    project.root();
    let set = &project.agents.received("session/set_config_option")[0];
    assert_eq!((&set["configId"], &set["value"]), (&json!("sandbox"), &json!("read-only")));

    for asking in ["approve", "Ask", "https://example.com/modes#ask", "acp://modes/approve"] {
        project.agents.offer(modes(&["auto", "smart_approve", asking]));
        let turn = project.root();
        assert_eq!(mode_set(&project, "session/set_mode"), asking);
        turn.finish("done");
        assert_eq!(project.outcome(&turn.first()).1, "done");
    }
    assert_eq!(warnings(&project, "asking mode"), 0);
}

#[test]
fn a_mode_that_the_agent_leaves_between_turns_is_set_again() {
    let project = Project::serving("", "");
    project.agents.offer_modes(&["build", "default"]);
    let turn = project.root();
    turn.finish("");
    let options = json!([{"id": "mode", "currentValue": "build"}]);
    turn.update(json!({"sessionUpdate": "config_option_update", "configOptions": options}));
    catch_up(&turn);
    next_turn(&project, &turn);
    assert_eq!(project.agents.received("session/set_config_option").len(), 2);
}

#[test]
fn the_host_is_warned_once_a_session_of_a_policy_that_cannot_bind() {
    for (settings, offered, expected) in [
        ("", &["auto"][..], 1),
        ("permissions = 'deny'\nmode = 'auto'", &["auto", "ask"], 1),
        ("permissions = 'allow'", &["auto"], 0),
    ] {
        let project = Project::serving("", settings);
        project.agents.offer(modes(offered));
        let first = project.root();
        first.finish("one");
        let second = next_turn(&project, &first);
        second.finish("two");
        assert_eq!(project.outcome(&second.first()), ("completed".into(), "two".into()));
        assert_eq!(warnings(&project, "no asking mode"), expected, "{settings}");
        let log = project.log();
        let logged = log.lines().filter(|line| line.contains("WARN") && line.contains("asking"));
        assert_eq!(logged.count(), expected);
    }
}

#[test]
fn the_host_is_warned_of_an_agent_that_never_reaches_the_tools() {
    let project = Project::serving("", "");
    for (lists_tools, expected) in [(true, 0), (false, 1)] {
        let turn = project.root();
        if lists_tools {
            turn.mcp("tools/list", json!({}));
        }
        turn.finish("done");
        project.outcome(&turn.first());
        assert_eq!(warnings(&project, "never reached the teamwake tools"), expected);
    }
}

#[test]
fn run_prints_a_warning_once() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the job"]);
    project.agents.turn("th_1").finish("done");
    assert_eq!(stderr(&run.wait()).matches("offers no asking mode").count(), 1);
}

#[test]
fn claudes_plan_reaches_the_lead_and_once_it_is_approved_the_member_works() {
    let project = Project::serving("", "");
    project.agents.offer_modes(&["build", "default", "plan"]);
    let lead = lead(&project);
    let member = json!({"name": "beta", "prompt": "work", "plan_approval": true});
    let planning = spawn(&project, &lead, "team_spawn", member);
    assert_eq!(mode_set(&project, "session/set_config_option"), "plan");
    lead.finish("");

    let input = json!({"plan": "First the schema."});
    let exit =
        json!({"toolCallId": "1", "title": "Ready?", "kind": "switch_mode", "rawInput": input});
    assert_eq!(planning.ask_permission(exit.clone()), "no");
    planning.end(json!({"stopReason": "cancelled"}));
    let plan = outcome(&project, &planning);
    assert_eq!((&plan["text"], &plan["left"]), (&json!("First the schema."), &json!([])));

    let lead = project.agents.turn(&lead.thread);
    assert!(lead.text().contains("First the schema."));
    lead.call("team_message", json!({"to": "beta", "text": "go", "approve": true}));
    let working = project.agents.turn(&planning.thread);
    assert_eq!(mode_set(&project, "session/set_config_option"), "default");
    // The lead has answered this, so the host is not asked again.
    assert_eq!(working.ask_permission(exit), "yes");
    working.finish("Built.");
    assert_eq!(project.outcome(&working.first()).1, "Built.");
}

#[test]
fn a_plan_binds_under_allow_by_the_asking_mode_and_reading_goes_on() {
    let project = Project::serving("", "permissions = 'allow'");
    project.agents.offer(modes(&["auto", "approve"]));
    let member = json!({"name": "beta", "prompt": "work", "plan_approval": true});
    let planning = spawn(&project, &lead(&project), "team_spawn", member);
    assert_eq!(mode_set(&project, "session/set_mode"), "approve");
    let ask = |kind| planning.ask_permission(json!({"toolCallId": kind, "kind": kind}));
    assert_eq!([ask("edit"), ask("read")], ["no", "yes"]);

    planning.update(json!({"sessionUpdate": "plan", "entries": [{"content": "Add the index"}]}));
    planning.finish("That is my plan.");
    assert_eq!(project.outcome(&planning.first()).1, "That is my plan.\n\n- Add the index");
}

#[test]
fn always_is_chosen_only_where_the_policy_would_always_answer_so() {
    for (policy, chosen) in [("allow", json!("yes")), ("deny", json!("no")), ("ask", Value::Null)] {
        let project = Project::serving("", &format!("permissions = '{policy}'"));
        let options = json!([
            {"optionId": "yes", "kind": "allow_always"},
            {"optionId": "no", "kind": "reject_always"},
        ]);
        let request = json!({"toolCall": {"toolCallId": "1", "title": "rm"}, "options": options});
        let turn = project.root();
        let answer = turn.ask("session/request_permission", request);
        assert_eq!(answer["result"]["outcome"]["optionId"], chosen, "{policy}");
        turn.finish("");
        project.outcome(&turn.first());
        assert_eq!(warnings(&project, "just once"), usize::from(policy == "ask"));
    }
}

#[test]
fn a_request_that_is_a_subagents_or_malformed_or_late_is_answered() {
    let project = Project::serving("", "permissions = 'allow'");
    let turn = project.root();
    let ask =
        |request| turn.ask("session/request_permission", request)["result"]["outcome"].clone();
    let options = json!([{"optionId": "yes", "kind": "allow_once"}, {"kind": "from_the_future"}]);
    let from_subagent = json!({"sessionId": "other", "toolCall": {"kind": 7}, "options": options});
    assert_eq!(ask(from_subagent)["optionId"], "yes");
    assert_eq!(ask(json!({"toolCall": "rm", "options": "yes or no"}))["outcome"], "cancelled");

    turn.finish("done");
    assert_eq!(turn.ask_permission(json!({"toolCallId": "1", "title": "rm"})), "no");
    let ours = json!({"toolCallId": "2", "title": "mcp__teamwake__team_status"});
    assert_eq!(turn.ask_permission(ours), "yes");
    project.outcome(&turn.first());
    assert!(turn.refused("team_status", json!({})).contains("say it in plain text"));
}

#[test]
fn a_denial_that_ends_the_turn_as_a_success_is_told() {
    let project = Project::serving("", "permissions = 'deny'");
    for goes_on in [false, true] {
        let turn = project.root();
        turn.say("It needs a clean build.");
        tool_call(&turn, json!({"toolCallId": "1", "title": "bash", "status": "pending"}));
        tool_call(&turn, json!({"toolCallId": "2", "title": "read", "status": "pending"}));
        turn.ask_permission(json!({"toolCallId": "1", "title": "rm -r build"}));
        // The model made both calls at once.
        for (id, status) in [("1", "in_progress"), ("1", "failed"), ("2", "completed")] {
            turn.update(
                json!({"sessionUpdate": "tool_call_update", "toolCallId": id, "status": status}),
            );
        }
        turn.finish(if goes_on { "I did without." } else { "" });

        let outcome = outcome(&project, &turn);
        let note = "[the agent stopped because it was denied: rm -r build]";
        assert_eq!(text(&outcome["text"]).ends_with(note), !goes_on, "{outcome}");
        assert_eq!(outcome["left"][0]["kind"] == "denied", !goes_on, "{outcome}");
    }
}
