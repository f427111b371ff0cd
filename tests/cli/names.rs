//! Names in the place of ids.

use std::{fs, thread};

use crate::rig::*;

#[test]
fn every_command_takes_a_name() {
    let project = Project::serving("max_attempts = 1", "");
    let (boss, _) = project.begin(json!({"name": "boss"}));
    let lead = project.agents.turn(&boss);
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");

    let asker = alice.clone();
    let call = json!({"toolCallId": "1", "title": "Run", "kind": "execute", "rawInput": {"command": "ls"}});
    let answer = thread::spawn(move || asker.ask_permission(call));
    project.reaches(&alice.thread, "blocked");
    assert!(project.output(&["approvals"]).contains("alice of the team crew asks"));
    project.output(&["approve", "alice"]);
    assert_eq!(answer.join().unwrap(), "yes");

    project.output(&["model", "crew/alice", "large"]);
    project.output(&["budget", "boss", "--max-turns", "9"]);
    project.output(&["suspend", "alice"]);
    project.reaches(&alice.thread, "paused");
    project.output(&["resume", "alice"]);
    project.agents.turn(&alice.thread).fail(json!({"code": -32603, "message": "broken"}));
    project.reaches(&alice.thread, "parked");
    assert!(project.output(&["why", "alice"]).starts_with("alice (th_3) started tn_3_2"));
    project.output(&["retry", "alice"]);
    project.agents.turn(&alice.thread).finish("mended");
    assert_eq!(project.thread(&alice.thread)["model"], "large");
    assert_eq!(project.thread(&boss)["budget"]["turns"], 9);

    assert!(project.refusal(&["log", "alcie"]).contains("the names are: alice, boss"));
    project.output(&["stop", "boss", "--force"]);
    eventually("the team is archived", || project.events("team-archived").pop());
    assert_eq!(project.output(&["purge", "crew"]), "Deleted: th_3, tm_2\n");
}

#[test]
fn a_name_that_was_used_again_means_its_living_holder_and_an_id_reaches_the_earlier_one() {
    let project = Project::serving("", "");
    project.init_repository();
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let first = project.member(&lead, "alice");
    fs::write(format!("{}/first.txt", text(&first.setup["cwd"])), "first\n").unwrap();
    project.output(&["stop", "alice", "--force"]);
    eventually("the name is free", || {
        (lead.call("team_status", json!({}))["members"][0]["status"] == "stopped").then_some(())
    });
    project.member(&lead, "alice");

    assert_eq!(project.output(&["diff", "alice"]), "");
    assert!(project.output(&["diff", &first.thread]).contains("+first"));
    assert_eq!(project.output(&["merge", &first.thread]), "Files changed: 1.\nfirst.txt\n");
    assert!(project.refusal(&["purge", "alice"]).contains("give the id"));
}
