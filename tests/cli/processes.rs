//! No process of an agent outlives it, and no other process is touched.

use std::{fs, process::Command};

use crate::rig::*;

/// Children that are hard to end: all ignore SIGTERM, and have groups of their own. One is an
/// orphan, and one has no environment.
const STUBBORN_CHILDREN: &str = r#"env = { BEFORE = """
    set -m
    stubborn='trap "" TERM; echo $$ >> ../children; exec sleep 600'
    sh -c "$stubborn" <&- >&- 2>&- &
    (sh -c "$stubborn" <&- >&- 2>&- &)
    sh -c 'env -i PATH="$PATH" sh -c "$0"; :' "$stubborn" <&- >&- 2>&- &
    set +m
""" }"#;

/// The pids of an agent that has begun a turn, and of its children.
fn process_tree(project: &Project) -> (Turn, Vec<u32>) {
    let turn = project.root();
    let mut pids = eventually("the children have started", || {
        let pids: Vec<u32> = fs::read_to_string(project.path("children"))
            .ok()?
            .lines()
            .map(|pid| pid.parse().unwrap())
            .collect();
        (pids.len() == 3).then_some(pids)
    });
    fs::remove_file(project.path("children")).unwrap();
    pids.push(turn.pid);
    assert!(pids.iter().copied().all(is_alive));
    (turn, pids)
}

#[test]
fn a_forced_stop_ends_the_whole_tree_and_no_other() {
    let project = Project::serving("", STUBBORN_CHILDREN);
    let bystander = Running(Some(Command::new("sleep").arg("600").spawn().unwrap()));
    let (turn, stopped) = process_tree(&project);
    let (_, sibling) = process_tree(&project);
    project.post(&format!("/v1/threads/{}/stop", turn.thread), json!({"force": true}));
    eventually("the tree has ended", || (!stopped.iter().copied().any(is_alive)).then_some(()));
    assert!(sibling.into_iter().chain([bystander.pid()]).all(is_alive));
}

#[test]
fn sigterm_ends_every_agent_and_spends_no_attempt() {
    let mut project = Project::serving("", STUBBORN_CHILDREN);
    let (turn, pids) = process_tree(&project);
    assert!(project.stop("TERM").status.success());
    assert!(!pids.into_iter().any(is_alive) && !project.path("data/server.json").exists());
    project.serve();
    assert_eq!(project.agents.turn(&turn.thread).envelope()["attempt"], 1);
}

#[test]
fn the_start_after_a_kill_ends_what_is_left_of_its_own_agents_only() {
    let mut project = Project::serving("recovery = 'report'", STUBBORN_CHILDREN);
    let neighbour = Project::serving("", STUBBORN_CHILDREN);
    let (_, left) = process_tree(&project);
    let (_, others) = process_tree(&neighbour);
    project.stop("KILL");
    assert!(left[..3].iter().copied().all(is_alive));
    project.serve();
    assert!(!left.into_iter().any(is_alive) && others.into_iter().all(is_alive));
}
