//! A real agent that the user is in leads a team through `teamwake mcp`.

use std::{fs, io::Write, process::Command};

use super::{
    agents,
    model::{Call, Model},
};
use crate::rig::*;

const JOB: &str = "Have the parser reviewed";

/// The server is installed for all of the user's sessions, so the member starts it too.
#[test]
#[ignore = "needs opencode"]
fn opencode_leads_through_mcp() {
    let (model, project) = (Model::start(), Project::new("", ""));
    let table = agents::table("opencode", "permissions = 'allow'", &model.url, project.dir.path());
    let mut config = fs::File::options().append(true).open(project.path("teamwake.toml")).unwrap();
    config.write_all(table.as_bytes()).unwrap();
    let command =
        json!([env!("CARGO_BIN_EXE_teamwake"), "mcp", "--config", project.path("teamwake.toml")]);
    fs::create_dir_all(project.path(".config/opencode")).unwrap();
    let installed = json!({"mcp": {"teamwake": {"type": "local", "command": command}}});
    fs::write(project.path(".config/opencode/opencode.json"), installed.to_string()).unwrap();

    let table: toml::Table = table.parse().unwrap();
    let env = table["agents"]["opencode"]["env"].as_table().unwrap();
    let mut opencode = Command::new("opencode");
    opencode.args(["run", JOB]).current_dir(project.path("work")).env_clear();
    opencode.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", project.dir.path());
    opencode.envs(env.iter().map(|(name, value)| (name, value.as_str().unwrap())));
    let opencode = Running(Some(opencode.stdin(std::process::Stdio::null()).spawn().unwrap()));
    let lead = || -> Call { eventually("the lead calls the model", || model.take(JOB)) };

    let first = lead();
    assert!(first.body.contains("Nothing can wake you"), "the lead lacks its instructions");
    first.tool("team_create", json!({"name": "crew"}));
    lead().tool("team_spawn", json!({"name": "alice", "prompt": "Review it", "agent": "opencode"}));
    lead().tool("thread_wait", json!({}));
    let review = model.next("alice");
    assert!(!review.body.contains("Nothing can wake you"), "the member got the lead's tools");
    review.tool("team_message", json!({"to": "lead", "text": "mind-the-tabs"}));
    let last_of_alice = model.next("alice");

    // A wait may time out first on a slow machine.
    let wait_for = |news: &str| loop {
        let call = lead();
        if call.body.contains(news) {
            break call;
        }
        call.tool("thread_wait", json!({}));
    };
    wait_for("mind-the-tabs").tool("thread_wait", json!({}));
    last_of_alice.say("parser-report");
    wait_for("parser-report").tool("team_status", json!({}));
    lead().tool("team_cleanup", json!({}));
    let last = lead();
    assert_eq!(
        ["mind-the-tabs", "parser-report"].map(|news| last.body.matches(news).count()),
        [1, 1]
    );
    assert!(last.body.contains("unread"), "the team was not cleaned up");
    last.say("The review is in.");
    assert!(opencode.wait().status.success());
}
