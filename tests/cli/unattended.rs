//! Approvals, plans, budgets, steering, worktrees and purging, through the command and real processes.

use std::{fs, thread::scope};

use crate::rig::*;

fn edit() -> Value {
    json!({"toolCallId": "1", "title": "Edit main.rs", "kind": "edit", "rawInput": {"path": "main.rs"}})
}

#[test]
fn by_default_a_request_for_permission_waits_for_a_person() {
    let project = Project::serving("", "");
    let turn = project.root();
    for (command, chosen) in [("approve", "yes"), ("deny", "no")] {
        scope(|scope| {
            let asked = scope.spawn(|| turn.ask_permission(edit()));
            project.reaches(&turn.thread, "blocked");
            assert!(project.output(&["why", &turn.thread]).contains("`teamwake approvals`"));
            let listed = project.output(&["approvals"]);
            assert!(listed.contains("  | Edit main.rs\n  | path: main.rs\n  In /"), "{listed}");
            project.output(&[command, listed.split(' ').next().unwrap()]);
            assert_eq!(asked.join().unwrap(), chosen);
        });
    }
}

#[test]
fn run_without_a_terminal_denies_and_says_how_to_allow() {
    for (flags, chosen) in [(&["run", "job"][..], "no"), (&["run", "job", "--allow"], "yes")] {
        let project = Project::new("", "");
        let run = project.spawn(flags);
        let turn = project.agents.turn("th_1");
        assert_eq!(turn.ask_permission(edit()), chosen);
        turn.finish("done");
        let output = run.wait();
        assert_eq!(stderr(&output).contains("pass --allow"), chosen == "no");
        assert_eq!(output.status.code(), Some(if chosen == "no" { 4 } else { 0 }));
    }
}

#[test]
fn run_stops_at_its_budget_and_goes_on_with_a_higher_one() {
    let project = Project::new("[budget]\nturns = 2", "");
    let run = project.spawn(&["run", "job"]);
    let lead = project.agents.turn("th_1");
    let child =
        project.agents.turn(&text(&lead.call("thread_spawn", json!({"prompt": "work"}))["thread"]));
    lead.finish("delegated");
    child.finish("the result");
    let output = run.wait();
    assert!(
        output.status.code() == Some(3) && stderr(&output).contains("budget of 2 turns"),
        "{}",
        stderr(&output)
    );

    let run = project.spawn(&["run", "--resume", "--max-turns", "3"]);
    project.agents.turn("th_1").finish("the summary");
    assert_eq!(stdout(&run.wait()), "the summary\n");
}

#[test]
fn the_budget_and_model_commands_set_a_parked_tree_going() {
    let project = Project::serving("", "model = ['a', 'b']");
    let (thread, _) = project.begin(json!({"budget": {"turns": 0}}));
    project.reaches(&thread, "parked");
    assert_eq!(
        (project.agents.received("initialize").len(), &project.thread(&thread)["model"]),
        (0, &json!("a"))
    );
    project.output(&["model", &thread, "c"]);
    assert_eq!(
        project.output(&["budget", &thread, "--max-turns", "1"]),
        "The budget is set. Parked threads resumed: 1.\n"
    );
    project.agents.turn(&thread);
    assert_eq!(project.agents.received("session/set_config_option")[0]["value"], "c");
}

#[test]
fn a_member_plans_in_its_agents_plan_mode_and_leaves_it_once_approved() {
    let project = Project::serving("", "permissions = 'allow'");
    project.agents.offer_modes(&["build", "plan"]);
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = text(
        &lead.call("team_spawn", json!({"name": "beta", "prompt": "work", "plan_approval": true}))
            ["thread"],
    );
    for answer in [
        json!({"to": "beta", "text": "too risky", "reject": true}),
        json!({"to": "beta", "text": "go", "approve": true}),
    ] {
        let planning = project.agents.turn(&beta);
        assert_eq!(planning.ask_permission(edit()), "no");
        planning.finish("the plan");
        lead.call("team_message", answer);
    }
    assert_eq!(project.agents.turn(&beta).ask_permission(edit()), "yes");
    let modes = project.agents.received("session/set_config_option");
    assert_eq!(modes.iter().map(|set| text(&set["value"])).collect::<Vec<_>>(), ["plan", "build"]);
}

#[test]
fn a_send_steers_an_agent_that_takes_it() {
    let project = Project::serving("", "");
    let turn = project.root();
    assert_eq!(
        project.output(&["send", &turn.thread, "use tabs", "--steer"]),
        "it_1_2 is steered.\n"
    );
    assert_eq!(project.agents.received("_session/steering")[0]["prompt"][0]["text"], "use tabs");
    assert_eq!(
        project.output(&["send", &turn.thread, "too late", "--steer"]),
        "it_1_3 is queued.\n"
    );
    turn.finish("with tabs");
    assert_eq!(project.outcome("it_1_2").1, "with tabs");
    assert_eq!(project.agents.turn(&turn.thread).text(), "too late");
}

#[test]
fn a_member_works_in_its_worktree_and_a_person_merges_and_purges() {
    let mut project = Project::serving(
        "",
        r#"env = { BEFORE = '[ -z "$TEAMWAKE_MEMBER" ] || echo $TEAMWAKE_TEAM $TEAMWAKE_MEMBER $TEAMWAKE_BRANCH > who' }"#,
    );
    project.init_repository();
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let spawned = lead.call("team_spawn", json!({"name": "beta", "prompt": "work"}));
    project.agents.turn("th_3");
    assert!(!project.path("work/who").exists());

    project.output(&["stop", "th_3", "--force"]);
    assert_eq!(project.output(&["merge", "tm_2", "beta"]), "Files changed: 1.\nwho\n");
    assert_eq!(
        fs::read_to_string(project.path("work/who")).unwrap(),
        format!("crew beta {}\n", text(&spawned["worktree"]["branch"]))
    );
    project.output(&["stop", "th_1", "--force"]);
    eventually("the team is archived", || {
        (project.get("/v1/teams/tm_2")["status"] == "archived").then_some(())
    });

    project.stop("TERM");
    assert!(project.refusal(&["send", "th_1", "more"]).contains("needs `teamwake serve`"));
    assert_eq!(project.output(&["purge", "th_1", "--dry-run"]), "Would delete: th_1, th_3, tm_2\n");
    assert_eq!(project.output(&["purge", "th_1"]), "Deleted: th_1, th_3, tm_2\n");
    assert!(!std::path::Path::new(&text(&spawned["worktree"]["path"])).exists());
}

#[test]
fn a_childs_configured_mode_cannot_widen_its_parents_permissions() {
    let mut project = Project::new("", "");
    let config = fs::read_to_string(project.path("teamwake.toml")).unwrap();
    let bold = format!(
        "[agents.bold]\ncommand = {}\nmode = 'yolo'\npermissions = 'allow'",
        project.agents.command()
    );
    fs::write(project.path("teamwake.toml"), config + &bold).unwrap();
    project.serve();
    project.agents.offer_modes(&["build", "default", "yolo"]);
    project.agents.turn(&project.begin(json!({"agent": "bold"})).0);
    let child = project.root().call("thread_spawn", json!({"prompt": "work", "agent": "bold"}));
    project.agents.turn(&text(&child["thread"]));
    let modes = project.agents.received("session/set_config_option");
    assert_eq!(
        modes.iter().map(|set| text(&set["value"])).collect::<Vec<_>>(),
        ["yolo", "default", "default"]
    );
}
