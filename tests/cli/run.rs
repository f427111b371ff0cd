//! `teamwake run`.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::rig::*;

#[test]
fn run_prints_progress_on_stderr_and_only_the_answer_on_stdout() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "add validation"]);
    let lead = project.agents.turn("th_1");
    assert!(lead.text().ends_with("\n\nadd validation"));
    assert_eq!(
        text(&lead.setup["cwd"]),
        project.path("work").canonicalize().unwrap().to_str().unwrap()
    );
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    lead.finish("delegated");
    assert!(project.output(&["status"]).starts_with("A runtime is running."));
    beta.finish("validated");
    project.agents.turn("th_1").finish("All endpoints validate.");

    let output = run.wait();
    assert_eq!(stdout(&output), "All endpoints validate.\n");
    assert!(
        stderr(&output).contains("starts tn_1_2 with child-completed from beta")
            && !stderr(&output).contains('\u{1b}')
    );
    assert!(!is_alive(lead.pid) && !is_alive(beta.pid));
    assert_eq!(project.output(&["run", "--resume"]), "All endpoints validate.\n");
}

#[test]
fn ctrl_c_suspends_the_tree_and_resume_loses_no_work() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    let child =
        project.agents.turn(&text(&lead.call("thread_spawn", json!({"prompt": "work"}))["thread"]));
    run.signal("INT");
    let output = run.wait();
    assert_eq!((output.status.code(), output.stdout.len()), (Some(130), 0));
    assert!(stderr(&output).ends_with(
        "To go on: teamwake run --resume th_1 --config ../teamwake.toml --data ../data\n"
    ));
    assert_eq!(project.output(&["status"]).matches(" paused ").count(), 2);
    assert!(!is_alive(child.pid));

    assert_eq!(project.command(&["run", ""]).output().unwrap().status.code(), Some(1));
    let run = project.spawn(&["run", "--resume", "--json"]);
    let again = project.agents.turn("th_1");
    assert_eq!(
        (again.kinds(), &again.params["sessionId"]),
        (vec!["prompt".into()], &lead.params["sessionId"])
    );
    assert_eq!(again.first(), lead.first());
    again.finish("waiting");
    let work = project.agents.turn(&child.thread);
    assert_eq!((work.first(), &work.envelope()["attempt"]), (child.first(), &json!(1)));
    work.finish("output");
    project.agents.turn("th_1").finish("finished");
    let result: Value = serde_json::from_str(&stdout(&run.wait())).unwrap();
    assert_eq!([&result["status"], &result["text"]], ["completed", "finished"]);
}

#[test]
fn a_killed_run_does_not_go_on_behind_the_next_one() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the old job"]);
    project.agents.turn("th_1");
    run.signal("KILL");
    run.wait();

    let run = project.spawn(&["run", "the new job"]);
    project.agents.turn("th_2").finish("done");
    assert_eq!(stdout(&run.wait()), "done\n");
    assert!(
        project.agents.untaken_turns() == 0
            && project.output(&["status"]).contains("th_1 lead                paused")
    );
}

#[test]
fn a_failed_run_exits_with_one_and_the_cause() {
    let project = Project::new("", "[agents.other]\ncommand = 'no-such-agent'");
    for (agent, cause) in [
        ("other", "the lead failed: cannot run `no-such-agent`"),
        ("gpt", "the agents are: main, other"),
    ] {
        let output = project.command(&["run", "job", "--agent", agent]).output().unwrap();
        assert!(
            output.status.code() == Some(1) && stderr(&output).contains(cause),
            "{}",
            stderr(&output)
        );
    }
}

#[test]
fn without_a_config_run_finds_an_agent_on_path_or_says_how_to_get_one() {
    let project = Project::new("", "");
    let run = || {
        let mut command = teamwake();
        command.args(["run", "job"]).current_dir(project.path("work")).env_clear();
        stderr(
            &command
                .env("PATH", project.dir.path())
                .env("HOME", project.dir.path())
                .output()
                .unwrap(),
        )
    };
    let advice = run();
    assert!(
        advice.contains("npm install -g opencode-ai") && advice.contains("teamwake demo"),
        "{advice}"
    );

    let refusal =
        r#"{"jsonrpc":"2.0","id":%s,"error":{"code":-32000,"message":"gemini was run with %s"}}\n"#;
    let script = format!(
        "#!/bin/sh\nread -r line; id=${{line#*'\"id\":'}}; printf '{refusal}' \"${{id%%,*}}\" \"$1\"; read -r line\n"
    );
    fs::write(project.path("gemini"), script).unwrap();
    fs::set_permissions(project.path("gemini"), fs::Permissions::from_mode(0o755)).unwrap();
    let failure = run();
    assert!(failure.contains("the lead failed: gemini was run with --acp"), "{failure}");
    assert!(
        project.path(".local/state/teamwake").is_dir()
            && fs::read_dir(project.path("work")).unwrap().count() == 0
    );
}
