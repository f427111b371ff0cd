//! The closing report of a run, and its commands with no server.

use std::fs;

use crate::rig::*;

fn write(turn: &Turn, file: &str) {
    fs::write(format!("{}/{file}", text(&turn.setup["cwd"])), "her work\n").unwrap();
}

/// Runs the command that a report gives for this purpose.
fn follow(project: &Project, report: &str, purpose: &str) -> String {
    let start = format!("  To {purpose}: teamwake ");
    let line = report.lines().find_map(|line| line.strip_prefix(&start));
    let line = line.unwrap_or_else(|| panic!("no way to {purpose} in {report}"));
    let run = |command: &str| {
        let command = command.strip_suffix(" --data ../data").unwrap();
        project.output(&command.split(' ').collect::<Vec<_>>())
    };
    line.split(" && teamwake ").map(run).collect()
}

#[test]
fn the_report_has_merges_failures_and_cost_and_its_commands_finish_the_job() {
    let project = Project::new("max_attempts = 1", "");
    project.init_repository();
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| project.member(&lead, name));
    lead.call("team_tasks_add", json!({"tasks": [{"content": "write the parser"}]}));
    let task = alice.call("team_claim", json!({}))["task"]["id"].clone();
    write(&alice, "a.txt");
    write(&bob, "b.txt");
    assert!(project.refusal(&["merge", "bob"]).contains("first: teamwake stop th_4"));
    lead.refused("team_merge", json!({"member": "bob"}));
    alice.call("team_tasks_complete", json!({"task_id": task}));
    alice.finish("done");
    bob.update(
        json!({"sessionUpdate": "usage_update", "cost": {"amount": 1.25, "currency": "USD"}}),
    );
    bob.finish("done");
    carol.ask_permission(json!({"toolCallId": "1", "title": "Run make", "kind": "execute"}));
    carol.fail(json!({"code": -32603, "message": "the model is down"}));
    while lead.call("thread_wait", json!({}))["mail_waiting"] == true {}
    lead.call("team_merge", json!({"member": "alice"}));
    lead.call("team_results", json!({}));
    lead.finish("All done!");

    let output = run.wait();
    let report = stderr(&output);
    assert_eq!(output.status.code(), Some(4), "{report}");
    for part in [
        "alice      claims task_",
        "is refused team_merge",
        "has its changes to a.txt merged",
        "Merged from alice: a.txt.",
        r#"the model is down, and was denied "Run make"."#,
        "Left: bob's changes to b.txt are not merged.",
        "$1.2500",
    ] {
        assert!(report.contains(part), "no {part:?} in {report}");
    }
    let status = project.output(&["status"]);
    for part in ["completed   alice      write the parser", "Left: the changes of bob", "$1.2500."]
    {
        assert!(status.contains(part), "no {part:?} in {status}");
    }
    assert!(project.output(&["runs"]).contains("something left"));

    assert!(follow(&project, &report, "read why").contains("the model is down"));
    assert!(follow(&project, &report, "see them").contains("+her work"));
    assert_eq!(follow(&project, &report, "bring them in"), "Files changed: 1.\nb.txt\n");
    assert_eq!(fs::read_to_string(project.path("work/b.txt")).unwrap(), "her work\n");
    let again: Value =
        serde_json::from_str(&project.output(&["run", "--resume", "--json"])).unwrap();
    assert_eq!((&again["left"], &again["merged"][1]["member"]), (&json!([]), &json!("bob")));
    assert_eq!(project.agents.untaken_turns(), 0);
}

#[test]
fn after_a_kill_a_member_is_stopped_and_merged_and_no_agent_starts() {
    let project = Project::new("", "");
    project.init_repository();
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    write(&project.member(&lead, "alice"), "half.txt");
    project.member(&lead, "bob");
    run.signal("KILL");
    run.wait();

    assert!(project.output(&["status"]).contains("alice was cut off in its turn. `teamwake diff"));
    assert!(project.output(&["diff", "alice"]).contains("+her work"));
    assert_eq!(project.output(&["stop", "alice"]), "alice is stopped.\n");
    assert_eq!(project.output(&["merge", "crew", "alice"]), "Files changed: 1.\nhalf.txt\n");
    project.output(&["stop", "lead"]);
    let status = project.output(&["status"]);
    assert!(status.matches(" stopped ").count() == 3 && status.contains("archived"), "{status}");
    assert_eq!(project.agents.received("initialize").len(), 3);
}

#[test]
fn a_budget_that_is_raised_with_no_server_keeps_the_configs_other_bounds() {
    let project = Project::new("budget = { turns = 1, cost = 9.0 }", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.finish("first");
    run.wait();
    assert_eq!(project.spawn(&["run", "--resume", "lead", "more"]).wait().status.code(), Some(3));
    assert!(project.output(&["runs"]).contains("out of budget"));

    let budget = project.output(&["budget", "lead", "--max-turns", "5", "--json"]);
    let budget: Value = serde_json::from_str(&budget).unwrap();
    assert_eq!((&budget["turns"], &budget["cost"]), (&json!(5), &json!(9.0)));
    let run = project.spawn(&["run", "--resume"]);
    project.agents.turn("th_1").finish("second");
    assert_eq!(stdout(&run.wait()), "second\n");
}

#[test]
fn work_that_is_cut_off_is_in_the_report_however_the_run_ends() {
    for (end, verdict) in
        [("Ctrl-C", "Suspended."), ("failure", "the lead failed"), ("stop", "cannot be resumed")]
    {
        let project = Project::new("max_attempts = 1", "");
        project.init_repository();
        let run = project.spawn(&["run", "the job"]);
        let lead = project.agents.turn("th_1");
        lead.call("team_create", json!({"name": "crew"}));
        write(&project.member(&lead, "alice"), "half.txt");
        match end {
            "Ctrl-C" => run.signal("INT"),
            "failure" => lead.fail(json!({"code": -32603, "message": "no credit"})),
            _ => drop(project.spawn(&["stop", "lead", "--force"]).wait()),
        }
        let report = stderr(&run.wait());
        assert!(report.contains(verdict), "{report}");
        assert!(report.contains("Left: alice's changes to half.txt"), "{report}");
        let purpose = if end == "stop" { "bring them in" } else { "take them as they are" };
        follow(&project, &report, purpose);
        assert!(project.path("work/half.txt").exists());
    }
}

#[test]
fn a_member_whose_time_ran_out_is_in_the_report() {
    let project = Project::new("turn_timeout = '5s'", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    project.member(&lead, "alice");
    lead.finish("waiting");
    project.agents.turn("th_1").finish("All done!");
    let report = stderr(&run.wait());
    assert!(report.contains("alice failed: the turn ran for longer than its limit"), "{report}");
}

#[test]
fn a_run_below_the_projects_config_file_says_that_it_does_not_use_it() {
    let project = Project::new("", "");
    project.init_repository();
    fs::create_dir(project.path("work/src")).unwrap();
    fs::write(project.path("work/teamwake.toml"), "").unwrap();
    let mut run = teamwake();
    run.args(["run", "job"]).current_dir(project.path("work/src"));
    let notes = stderr(&run.env("PATH", "").env("HOME", project.dir.path()).output().unwrap());
    assert!(notes.contains("add --config ") && notes.contains("work/teamwake.toml"), "{notes}");
}
