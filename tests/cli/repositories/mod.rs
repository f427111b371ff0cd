//! Worktrees with real processes: the config file, a lost directory, and `kill -9`.

mod random;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::rig::*;

/// Returns whether git succeeded.
fn git(dir: &Path, args: &str) -> bool {
    let identity =
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgSign=false"];
    let mut git = Command::new("git");
    git.arg("-C").arg(dir).args(identity).args(args.split(' ')).env("HOME", dir);
    git.output().unwrap().status.success()
}

/// A server whose directory is a repository with these files, and a team that the host leads.
fn team_in_repository(tables: &str, files: &[(&str, &str)]) -> (Project, String) {
    let project = Project::serving("", tables);
    let work = project.path("work");
    for (name, content) in files {
        fs::write(work.join(name), content).unwrap();
    }
    for args in ["init --initial-branch main", "add --all", "commit -m start"] {
        assert!(git(&work, args));
    }
    let lead = text(&project.post("/v1/threads", json!({"cwd": work}))["id"]);
    let team = project.post(&format!("/v1/threads/{lead}/teams"), json!({"name": "crew"}));
    (project, format!("/v1/teams/{}", text(&team["id"])))
}

/// Returns the member's thread and its directory.
fn spawn(project: &Project, team: &str, name: &str) -> (String, PathBuf) {
    let spawned = project.post(&format!("{team}/members"), json!({"name": name, "prompt": "work"}));
    (text(&spawned["thread"]), text(&spawned["worktree"]["path"]).into())
}

#[test]
fn the_config_prepares_a_worktree_and_a_lost_one_gets_a_new_process() {
    let table = "[worktree]\ncopy = '.env'\nsetup = 'cp .env installed'\nstart = 'head'";
    let (project, team) = team_in_repository(table, &[(".gitignore", ".env\ninstalled\n")]);
    for file in [".env", "untracked"] {
        fs::write(project.path("work").join(file), "PORT=1").unwrap();
    }
    let (member, dir) = spawn(&project, &team, "alpha");
    for processes in 1..=2 {
        let turn = project.agents.turn(&member);
        assert_eq!(fs::read_to_string(dir.join("installed")).unwrap(), "PORT=1");
        assert!(!dir.join("untracked").exists());
        assert_eq!(project.agents.received("initialize").len(), processes);
        turn.finish("done");
        project.reaches(&member, "idle");
        fs::remove_dir_all(&dir).unwrap();
        project.prompt(&member, "more");
    }
}

#[test]
fn a_setup_that_a_kill_cut_short_runs_again_in_a_clean_worktree() {
    let setup = r#"test ! -e half && touch half && test -e "$TEAMWAKE_LEAD_DIR/.git/go" && touch whole && exit
        until test -e "$TEAMWAKE_LEAD_DIR/.git/go"; do sleep 0.05; done; exit 1"#;
    let table = format!("[worktree]\nsetup = ['sh', '-c', {}]", json!(setup));
    let (mut project, team) = team_in_repository(&table, &[("file", "text")]);
    let (member, dir) = spawn(&project, &team, "alpha");
    eventually("the setup runs", || dir.join("half").exists().then_some(()));
    project.stop("KILL");
    fs::write(project.path("work/.git/go"), "").unwrap();
    project.serve();
    project.agents.turn(&member).finish("done");
    assert!(dir.join("whole").exists());
    project.reaches(&member, "idle");
    assert_eq!(project.post(&format!("{team}/cleanup"), json!({}))["kept"], json!([]));
}

#[test]
fn a_file_that_changes_after_the_turn_is_left_once_the_member_speaks() {
    let (project, _) = team_in_repository("", &[("file", "text")]);
    let (lead, request) = project.begin(json!({"cwd": project.path("work")}));
    let turn = project.agents.turn(&lead);
    turn.call("team_create", json!({"name": "late"}));
    let work = project.member(&turn, "alpha");
    work.finish("It runs in the background.");
    turn.call("thread_wait", json!({}));
    fs::write(text(&project.thread(&work.thread)["cwd"]) + "/result", "late").unwrap();
    work.say("It has ended.");
    eventually("it is heard", || project.events("said-after-turn").pop());
    turn.finish("Waiting.");
    project.agents.turn(&lead).finish("All done.");
    let outcome = &project.get(&format!("/v1/requests/{request}?wait_s=55"))["outcome"];
    assert_eq!(outcome["left"][0]["files"], json!(["result"]), "{outcome}");
}

#[test]
fn a_setup_that_needs_a_shell_is_refused_with_its_line() {
    let project = Project::new("", "[worktree]\nsetup = 'npm ci && npm run build'");
    let problem = stderr(&project.command(&["serve"]).output().unwrap());
    assert!(problem.contains("line 7: no shell runs the setup"), "{problem}");
}
