//! The variables that an agent's process starts with.

use std::{collections::HashMap, fs, os::unix::fs::PermissionsExt, process::Command};

use crate::rig::*;

/// A project whose agent writes its environment down as it starts. `own` goes in its `env`.
fn project(inherited: &[(&str, &str)], own: &str) -> Project {
    let mut project =
        Project::new("", &format!("[agents.main.env]\nBEFORE = 'env > ~/env-$$'\n{own}"));
    project.env = inherited.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    project
}

fn environment(project: &Project, turn: &Turn) -> HashMap<String, String> {
    let all = fs::read_to_string(project.path(&format!("env-{}", turn.pid))).unwrap();
    all.lines()
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect()
}

fn first_environment(inherited: &[(&str, &str)], own: &str) -> HashMap<String, String> {
    let mut project = project(inherited, own);
    project.serve();
    environment(&project, &project.root())
}

#[test]
fn loopback_is_exempt_from_proxies_beside_the_users_own_hosts() {
    for (inherited, own, upper, lower) in [
        (&[][..], "", "", ""),
        (&[("no_proxy", "a.example"), ("NO_PROXY", "")], "", "a.example,", "a.example,"),
        (
            &[("NO_PROXY", "a.example"), ("no_proxy", "b.example")],
            "NO_PROXY = 'c.example,'",
            "c.example,",
            "b.example,",
        ),
        (&[], "NO_PROXY = '127.0.0.1'", "", ""),
    ] {
        let variables = first_environment(inherited, own);
        assert_eq!(variables["NO_PROXY"], format!("{upper}127.0.0.1,localhost,::1"));
        assert_eq!(variables["no_proxy"], format!("{lower}127.0.0.1,localhost,::1"));
    }
    let all = first_environment(&[("NO_PROXY", "*"), ("HTTP_PROXY", "http://proxy.invalid")], "");
    assert_eq!((&*all["NO_PROXY"], &*all["no_proxy"], all.get("HTTP_PROXY")), ("*", "*", None));
}

#[test]
fn background_shells_and_subagents_are_off_unless_the_user_says_otherwise() {
    let names = ["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "OPENCODE_PERMISSION"];
    let plain = first_environment(&[(names[1], r#"{"edit":"deny"}"#)], "");
    assert_eq!(names.map(|name| &plain[name]), ["1", r#"{"edit":"deny","task":"deny"}"#]);
    let own =
        first_environment(&[(names[1], r#"{"task":"allow"}"#)], &format!("{} = '0'", names[0]));
    assert_eq!(names.map(|name| &own[name]), ["0", r#"{"task":"allow"}"#]);
}

#[test]
fn a_worktree_is_trusted_only_as_far_as_its_project_is() {
    const TRUST: &str = "GEMINI_CLI_TRUST_WORKSPACE";
    for (rules, own, expected) in [
        (r#"{"~/work": "TRUST_FOLDER"} // A comment"#, "", Some("true")),
        (r#"{"~/other": "TRUST_PARENT"}"#, "", Some("true")),
        (r#"{"~/work": "TRUST_FOLDER"}"#, &*format!("{TRUST} = 'false'"), Some("false")),
        (r#"{"~/wo": "TRUST_FOLDER", "": "TRUST_FOLDER"}"#, "", None),
        (r#"{"~": "TRUST_FOLDER", "~/work": "DO_NOT_TRUST"}"#, "", None),
        (r#"{"~/work": "TRUST_FOLDER", "~/data": "DO_NOT_TRUST"}"#, "", None),
        ("{broken", "", None),
    ] {
        let mut project = project(&[], own);
        fs::create_dir(project.path(".gemini")).unwrap();
        let file = rules.replace('~', project.dir.path().to_str().unwrap());
        fs::write(project.path(".gemini/trustedFolders.json"), file).unwrap();
        let commit = "git init && git -c user.name=t -c user.email=t@example.invalid commit --allow-empty -m one";
        stdout(
            &Command::new("sh")
                .args(["-c", commit])
                .current_dir(project.path("work"))
                .output()
                .unwrap(),
        );
        project.serve();
        let lead = project.root();
        lead.call("team_create", json!({"name": "crew"}));
        let member = project.member(&lead, "ann");
        let child = member.call("thread_spawn", json!({"prompt": "help"}));
        for turn in [member, project.agents.turn(&text(&child["thread"]))] {
            assert_eq!(
                environment(&project, &turn).get(TRUST).map(String::as_str),
                expected,
                "{rules}"
            );
        }
    }
}

#[test]
fn opencode_is_made_to_ask_or_else_the_host_is_warned() {
    for (debug_config, asks) in
        [(r#"echo '{"permission": {"bash": {"rm *": "deny"}}}'"#, true), ("false", false)]
    {
        let mut project = project(&[("OPENCODE_CONFIG_CONTENT", r#"{"model": "m",}"#)], "");
        let program = project.path("opencode");
        let script =
            format!("#!/bin/sh\n[ \"$1\" = debug ] && exec {debug_config}\nshift; exec \"$@\"\n");
        fs::write(&program, script).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let config = fs::read_to_string(project.path("teamwake.toml")).unwrap();
        let config =
            config.replace("command = [", &format!("command = [{}, 'acp', ", json!(program)));
        fs::write(project.path("teamwake.toml"), config).unwrap();
        project.serve();

        let turn = project.root();
        turn.call("team_create", json!({"name": "crew"}));
        turn.finish("done");
        project.outcome(&turn.first());
        let config = &environment(&project, &turn)["OPENCODE_CONFIG_CONTENT"];
        assert!(config.contains(r#""model""#));
        assert_eq!(config.contains(r#""bas?":{"*":"ask","rm *":"deny"}"#), asks, "{config}");
        assert_eq!(project.events("session-warning").is_empty(), asks);
    }
}

#[test]
fn an_agent_does_not_inherit_the_url_of_the_store() {
    // An empty one stands for no store, so the server needs no database.
    let variables = first_environment(&[("TEAMWAKE_STORE", ""), ("OTHER", "")], "");
    assert!(variables.contains_key("OTHER") && !variables.contains_key("TEAMWAKE_STORE"));
}
