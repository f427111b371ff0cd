//! What is particular to one make of agent. A test's name begins with that.

use std::fs;

use super::{
    agents,
    team::{MEMBER, Team},
};
use crate::rig::*;

#[test]
#[ignore = "needs claude-agent-acp"]
fn claude_plans_and_works_once_the_lead_approves() {
    let mut team = Team::new("claude", "permissions = 'allow'");
    let notes = team.start(json!({"plan_approval": true})).join("notes.txt");
    team.call().own_tool(agents::write("claude", &notes, "too early"));
    team.call().own_tool(("ExitPlanMode", json!({"plan": "First the schema."})));

    let lead = team.wake_after("");
    assert!(lead.text().contains("First the schema."), "{}", lead.text());
    assert!(!notes.exists());
    lead.call("team_message", json!({"to": "bob", "text": "go-ahead", "approve": true}));
    lead.finish("");
    let approved = eventually("the member goes on", || team.model.take("go-ahead"));
    approved.own_tool(agents::write("claude", &notes, "as planned"));
    assert!(team.wake_after("It is done.").text().contains("It is done."));
    assert_eq!(fs::read_to_string(notes).unwrap(), "as planned\n");
}

#[test]
#[ignore = "needs claude-agent-acp"]
fn claude_is_steered_in_the_middle_of_a_turn() {
    let mut team = Team::new("claude", "");
    team.start(json!({}));
    let busy = team.call();
    team.project.prompt("th_1", "Correct bob");
    let lead = team.wake();
    let sent = lead.call("team_message", json!({"to": "bob", "text": "use-tabs", "steer": true}));
    assert_eq!(sent["delivery"], "steered");
    lead.finish("");
    busy.tool("team_status", json!({}));
    eventually("the model reads it", || team.model.take("use-tabs")).say("I used tabs.");

    assert!(team.wake().text().contains("I used tabs."));
    let turns = team.project.events("turn-started");
    assert_eq!(turns.iter().filter(|turn| text(&turn["turn"]).starts_with("tn_3_")).count(), 1);
}

#[test]
#[ignore = "needs claude-agent-acp"]
fn claude_runs_no_command_in_the_background() {
    let mut team = Team::new("claude", "permissions = 'allow'");
    team.start(json!({}));
    let first = team.call();
    assert!(
        !first.body.contains(r#""run_in_background":"#),
        "the model is offered background shells"
    );
    first.own_tool(agents::shell("claude", "echo suite-$((6 * 7))"));
    assert!(team.call().body.contains("suite-42"));
}

#[test]
#[ignore = "needs codex-acp"]
fn codex_needs_no_review_of_a_harmless_tool() {
    // In this mode Codex has a model review each call that it takes to be risky.
    let mut team = Team::new("codex", "permissions = 'allow'\nmode = 'agent'");
    team.start(json!({}));
    team.call().tool("team_message", json!({"to": "lead", "text": "unreviewed"}));
    assert!(team.wake().text().contains("unreviewed"));
}

#[test]
#[ignore = "needs codex-acp"]
fn codex_uses_no_proxy_when_every_host_is_exempt() {
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut team = Team::new("codex", "");
    let url = format!("http://{}", proxy.local_addr().unwrap());
    team.project.env = vec![("HTTP_PROXY".into(), url), ("NO_PROXY".into(), "*".into())];
    team.start(json!({}));
    team.call().tool("team_message", json!({"to": "lead", "text": "past-the-proxy"}));
    assert!(team.wake().text().contains("past-the-proxy"));
}

#[test]
#[ignore = "needs gemini"]
fn gemini_reads_the_board_while_it_plans() {
    let mut team = Team::new("gemini", "");
    let notes = team.start(json!({"plan_approval": true})).join("notes.txt");
    let first = team.call();
    team.project.post("/v1/teams/tm_2/tasks", json!({"tasks": [{"content": "mend-the-lexer"}]}));
    first.tool("team_tasks_list", json!({}));
    let informed = team.call();
    assert!(informed.body.contains("mend-the-lexer"));
    informed.say("First the schema.");

    let lead = team.wake();
    assert!(lead.text().contains("First the schema."), "{}", lead.text());
    lead.call("team_message", json!({"to": "bob", "text": "go-ahead", "approve": true}));
    team.call().own_tool(agents::write("gemini", &notes, "as planned"));
    team.approve();
    team.call().say("It is done.");
    assert_eq!(fs::read_to_string(notes).unwrap(), "as planned\n");
}

#[test]
#[ignore = "needs gemini"]
fn gemini_is_reported_to_the_host_in_a_project_that_it_does_not_trust() {
    let mut team = Team::new("gemini", "");
    fs::remove_file(team.project.path(".gemini/trustedFolders.json")).unwrap();
    team.start(json!({}));
    team.wake();
    assert!(team.warnings().contains("never reached the teamwake tools"), "{}", team.warnings());
}

#[test]
#[ignore = "needs opencode"]
fn opencode_starts_no_subagent_that_could_hang_or_go_uncounted() {
    let mut team = Team::new("opencode", "permissions = 'allow'");
    team.start(json!({}));
    let job = json!({"description": "Look", "prompt": "Look around", "subagent_type": "general"});
    team.call().own_tool(("task", job));
    // A subagent's call would not have the member's name, and would never be answered.
    team.call().say("I did it myself.");
    assert!(team.wake().text().contains("I did it myself."));
    // Two calls, each of 100 tokens at $3 a million and 10 at $15.
    let cost = team.project.thread(MEMBER)["usage"]["cost"].as_f64().unwrap();
    assert!((cost - 0.0009).abs() < 1e-9, "{cost}");
}

#[test]
#[ignore = "needs opencode"]
fn opencode_asks_the_host_before_it_reads_outside_its_worktree() {
    let mut team = Team::new("opencode", "");
    fs::write(team.project.path("outside.txt"), "from-outside").unwrap();
    team.start(json!({}));
    team.call().own_tool(("read", json!({"filePath": team.project.path("outside.txt")})));
    assert!(team.approve().contains("outside.txt"));
    assert!(team.call().body.contains("from-outside"));
}

#[test]
#[ignore = "needs opencode"]
fn opencode_keeps_the_users_own_rules_and_asks_for_the_rest() {
    let mut team = Team::new("opencode", "");
    let rules = r#"{"permission": {"bash": {"touch never*": "deny", "touch always*": "allow"}}}"#;
    team.commit("opencode.json", rules);
    let worktree = team.start(json!({}));
    for name in ["never", "always", "asked"] {
        team.call().own_tool(agents::shell("opencode", &format!("touch {name}")));
    }
    assert!(team.approve().contains("touch asked"));
    team.call().say("Done.");
    assert_eq!(
        ["never", "always", "asked"].map(|name| worktree.join(name).exists()),
        [false, true, true]
    );
}

#[test]
#[ignore = "needs opencode"]
fn opencode_runs_no_command_before_its_plan_is_approved() {
    let mut team = Team::new("opencode", "permissions = 'allow'");
    let worktree = team.start(json!({"plan_approval": true}));
    team.call().own_tool(agents::shell("opencode", "touch early.txt"));
    team.wake_after("My plan.");
    assert!(!worktree.join("early.txt").exists());
}
