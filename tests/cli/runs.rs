//! Several runs in one directory: after each other, and side by side.

use std::fs;

use crate::rig::*;

fn runs(project: &Project) -> Vec<String> {
    let runs: Value = serde_json::from_str(&project.output(&["runs", "--json"])).unwrap();
    let line = |run: &Value| [&run["id"], &run["state"], &run["prompt"]].map(text).join(" ");
    runs["runs"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn any_run_can_be_resumed_and_one_that_never_started_hides_no_other() {
    let project = Project::new("", "[agents.missing]\ncommand = 'no-such-agent'");
    for (lead, job) in [("th_1", "first job"), ("th_2", "second job")] {
        let run = project.spawn(&["run", job]);
        project.agents.turn(lead);
        run.signal("INT");
        run.wait();
    }
    project.refusal(&["run", "third job", "--agent", "missing"]);
    project.refusal(&["run", " "]);
    assert_eq!(
        runs(&project),
        ["th_1 suspended first job", "th_2 suspended second job", "th_3 failed third job"]
    );

    for (args, lead) in [
        (&["run", "--resume"][..], "th_2"),
        (&["run", "--resume", "th_1"], "th_1"),
        (&["run", "--resume", "th_2", "more"], "th_2"),
        (&["run", "--resume", "the one that was active last"], "th_2"),
    ] {
        let run = project.spawn(args);
        project.agents.turn(lead).finish("done");
        assert_eq!(stdout(&run.wait()), "done\n");
    }
    assert!(project.refusal(&["run", "--resume", "th_9"]).contains("`teamwake runs` lists them"));
}

#[test]
fn two_runs_share_a_directory_and_neither_disturbs_the_other() {
    let project = Project::new("", "");
    project.init_repository();
    let mut sides = Vec::new();
    for (lead, file) in [("th_1", "one.txt"), ("th_1000001", "two.txt")] {
        let run = project.spawn(&["run", file]);
        let lead = project.agents.turn(lead);
        lead.call("team_create", json!({"name": "crew"}));
        let alice = project.member(&lead, "alice");
        fs::write(format!("{}/{file}", text(&alice.setup["cwd"])), file).unwrap();
        lead.finish("delegated");
        sides.push((run, lead, alice));
    }
    assert_eq!(runs(&project), ["th_1 running one.txt", "th_1000001 running two.txt"]);
    assert_eq!(project.output(&["status"]).matches(" alice ").count(), 2);
    let ambiguous = project.refusal(&["stop", "alice"]);
    assert!(ambiguous.contains("th_3 under th_1, th_1000003 under th_1000001"), "{ambiguous}");
    assert!(project.refusal(&["run", "--resume"]).contains("th_1000001 is running"));

    // The first ends while the second's member is in the middle of its turn.
    for (run, lead, alice) in sides {
        alice.finish("written");
        project.agents.turn(&lead.thread).finish("done");
        let report = stderr(&run.wait());
        assert!(report.contains(&format!("teamwake merge {}", alice.thread)), "{report}");
        project.output(&["merge", &alice.thread]);
    }
    assert!(["one.txt", "two.txt"].iter().all(|file| project.path("work").join(file).exists()));
    assert_eq!(runs(&project), ["th_1 finished one.txt", "th_1000001 finished two.txt"]);

    let run = project.spawn(&["run", "--resume", "more"]);
    project.agents.turn("th_1000001").finish("done");
    run.wait();
    let export = project.command(&["export"]).output().unwrap();
    assert!(stderr(&export).contains("add --data ../data/stores/1"));
}

#[test]
fn a_run_is_found_from_a_subdirectory_but_not_from_another_checkout() {
    let project = Project::new("", "");
    fs::rename(project.path("teamwake.toml"), project.path("work/teamwake.toml")).unwrap();
    for dir in ["work/src/deep", "work/vendored/.git"] {
        fs::create_dir_all(project.path(dir)).unwrap();
    }
    let in_dir = |dir: &str, args: &[&str]| {
        let mut command = teamwake();
        command.args(args).current_dir(project.path(dir)).env_remove("XDG_STATE_HOME");
        command.env("HOME", project.dir.path()).stdin(std::process::Stdio::null());
        command.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
        Running(Some(command.spawn().unwrap()))
    };
    for (dir, args) in [("work", &["run", "job"][..]), ("work/src", &["run", "--resume", "more"])] {
        let run = in_dir(dir, args);
        project.agents.turn("th_1").finish("done");
        assert_eq!(stdout(&run.wait()), "done\n");
    }
    assert!(stdout(&in_dir("work/src/deep", &["status"]).wait()).contains("Total: 2 turns."));
    assert!(stderr(&in_dir("work/vendored", &["status"]).wait()).contains("there is no store"));
}
