//! Real agents against a mock model. They must be on PATH: `.ci/real-agents` installs and runs them.

mod agents;
mod every_agent;
mod model;
mod one_agent;
mod own_agent;
mod team;

use std::{fs, io::Write};

use model::Model;

use crate::rig::*;

/// OpenCode leads two members through spawn, messages, reports, a kill, shutdown and cleanup. The
/// test answers every model call by hand, so any further call, as for a stale or a duplicate wake,
/// either derails the script or is left over.
fn opencode_leads(second_member: &str) {
    let (model, mut project) = (Model::start(), Project::new("", ""));
    let mut config = fs::File::options().append(true).open(project.path("teamwake.toml")).unwrap();
    for agent in std::collections::BTreeSet::from(["opencode", second_member]) {
        config
            .write_all(agents::table(agent, "", &model.url, project.dir.path()).as_bytes())
            .unwrap();
    }
    project.serve();
    let (lead, request) = project.begin(json!({"agent": "opencode", "name": "lead"}));
    let (alice, bob) = ("th_3", "th_4");
    let count = std::cell::Cell::new(0);
    let lead_call = || {
        count.set(count.get() + 1);
        model.next("lead")
    };

    // Turn 1: the members talk and report while the lead is busy.
    let first = lead_call();
    assert!(first.body.contains(r#""model":"m2""#), "the configured model was not used");
    first.tool("team_create", json!({"name": "crew"}));
    lead_call().tool("team_spawn", json!({"name": "alice", "prompt": "Review the parser"}));
    let review = model.next("alice");
    lead_call().tool(
        "team_spawn",
        json!({"name": "bob", "prompt": "Review the lexer", "agent": second_member}),
    );
    let busy = lead_call();
    let started = model.next("bob");
    review.tool("team_message", json!({"to": "bob", "text": "mind-the-tabs", "wake": false}));
    model.next("alice").say("parser-report");
    project.reaches(alice, "idle");
    started.tool("team_results", json!({}));
    let informed = model.next("bob");
    assert!(informed.body.contains("mind-the-tabs"), "{}", informed.body);
    informed.say("lexer-report");
    project.reaches(bob, "idle");
    busy.say("They are on it.");

    // Turn 2: one wake has both reports, once each. The server is killed in the middle of it.
    let wake = lead_call();
    assert_eq!(
        ["parser-report", "lexer-report"].map(|report| wake.body.matches(report).count()),
        [1, 1]
    );
    project.restart();
    drop(wake);
    let retry = lead_call();
    assert!(
        retry.body.contains("They are on it.")
            && retry.body.contains("An earlier turn was cut short")
    );
    model.forget("bob");
    retry.tool("team_message", json!({"to": "bob", "text": "Look again"}));
    let busy = lead_call();
    for n in 1..=3 {
        let call = model.next("bob");
        assert!(call.body.contains("mind-the-tabs"), "bob's session was not restored");
        call.tool("team_message", json!({"to": "lead", "text": format!("late-{n}")}));
    }
    let _never_answered = model.next("bob");
    busy.tool("team_shutdown", json!({"member": "alice"}));
    lead_call().tool("team_shutdown", json!({"member": "bob", "force": true}));
    lead_call().tool("team_cleanup", json!({}));
    let last = lead_call();
    assert!(["late-1", "late-2", "late-3"].iter().all(|late| last.body.contains(late)));
    last.say("Both reviews are in.");
    assert_eq!(project.outcome(&request), ("completed".into(), "Both reviews are in.".into()));

    // Turn 3: a stale wake would come before this prompt, or with it.
    let again = project.prompt(&lead, "Anything else?");
    lead_call().say("No.");
    assert_eq!(project.outcome(&again).1, "No.");
    let turns = project
        .events("turn-started")
        .into_iter()
        .filter(|turn| text(&turn["turn"]).starts_with("tn_1_"));
    let items: Vec<_> = turns.map(|turn| turn["items"].as_array().unwrap().len()).collect();
    assert_eq!((items, count.get(), model.unanswered()), (vec![1, 2, 2, 1], 11, 0));
    assert_eq!([alice, bob].map(|member| project.thread(member)["status"].clone()), ["stopped"; 2]);
    assert!(
        project
            .events("turn-ended")
            .iter()
            .all(|end| end["confirmed"] == true || end["status"] == "crashed")
    );
    assert!(project.thread(&lead)["usage"]["cost"].as_f64().unwrap() > 0.0);
    println!("{second_member} used {}", project.thread(bob)["usage"]);
}

#[test]
#[ignore = "needs opencode"]
fn opencode_leads_two_opencode_members() {
    opencode_leads("opencode");
}

#[test]
#[ignore = "needs opencode and claude-agent-acp"]
fn opencode_leads_a_claude_member() {
    opencode_leads("claude");
}

#[test]
#[ignore = "needs opencode and codex-acp"]
fn opencode_leads_a_codex_member() {
    opencode_leads("codex");
}

#[test]
#[ignore = "needs opencode and gemini"]
fn opencode_leads_a_gemini_member() {
    opencode_leads("gemini");
}
