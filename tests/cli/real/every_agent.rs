//! What a member of any make must do, with its agent's default settings.

use std::{fs, net::TcpListener};

use super::{
    agents,
    team::{MEMBER, Team},
};
use crate::rig::*;

fn edits_a_file_that_the_lead_merges(agent: &'static str) {
    let mut team = Team::new(agent, "");
    let worktree = team.start(json!({}));
    team.call().own_tool(agents::write(agent, &worktree.join("notes.txt"), "by bob"));
    let asked = team.approve();
    assert!(asked.contains("notes.txt"), "{asked}");
    team.call().say("I wrote the notes.");

    let lead = team.wake();
    assert!(lead.text().contains("I wrote the notes."), "{}", lead.text());
    let merged = team.project.path("work/notes.txt");
    assert!(!merged.exists());
    lead.call("team_shutdown", json!({"member": "bob"}));
    team.project.reaches(MEMBER, "stopped");
    assert_eq!(lead.call("team_merge", json!({"member": "bob"}))["files"], json!(["notes.txt"]));
    assert_eq!(fs::read_to_string(merged).unwrap(), "by bob\n");
}

fn is_denied_a_command(agent: &'static str) {
    let mut team = Team::new(agent, "permissions = 'deny'");
    let worktree = team.start(json!({}));
    team.call().own_tool(agents::shell(agent, "touch forbidden.txt"));

    let lead = team.wake_after("I could not.");
    assert!(!worktree.join("forbidden.txt").exists());
    let outcome = &lead.envelope()["items"][0]["outcome"];
    assert_eq!(outcome["left"][0]["kind"], "denied", "{outcome}");
    assert!(lead.text().contains("touch forbidden.txt"), "{}", lead.text());
    assert_eq!(team.warnings(), "");
}

fn waits_out_a_rate_limit(agent: &'static str) {
    let mut team = Team::new(agent, "");
    team.model.limit_rate(true);
    team.start(json!({}));
    eventually("the agent backs off", || {
        assert_eq!(team.project.thread(MEMBER)["parked"], Value::Null);
        team.project.events("rate-limited").pop()
    });
    team.model.limit_rate(false);

    // Had the limit cost the one attempt, the lead would hear of a failure.
    let lead = team.wake_after("Done after all.");
    assert_eq!(lead.kinds(), ["child-completed"]);
    assert!(lead.text().contains("Done after all."), "{}", lead.text());
}

fn reaches_its_tools_past_a_proxy(agent: &'static str) {
    // The proxy takes connections and never answers.
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut team = Team::new(agent, "");
    for name in ["HTTP_PROXY", "http_proxy"] {
        team.project.env.push((name.into(), format!("http://{}", proxy.local_addr().unwrap())));
    }
    team.project.env.push(("NO_PROXY".into(), "intranet.example".into()));
    team.start(json!({}));
    team.call().tool("team_message", json!({"to": "lead", "text": "past-the-proxy"}));
    assert!(team.wake().text().contains("past-the-proxy"));
}

macro_rules! for_agents {
    ($($agent:ident),+) => {$(
        mod $agent {
            for_agents!($agent: edits_a_file_that_the_lead_merges is_denied_a_command);
            for_agents!($agent: waits_out_a_rate_limit reaches_its_tools_past_a_proxy);
        }
    )+};
    ($agent:ident: $($test:ident)+) => {$(
        #[test]
        #[ignore = "needs the real agent"]
        fn $test() {
            super::$test(stringify!($agent));
        }
    )+};
}

for_agents!(opencode, claude, codex, gemini);
