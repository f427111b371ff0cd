//! `teamwake demo`.

use std::fs;

use serde_json::{Value, json};

use crate::rig::{stderr, stdout, teamwake};

#[test]
fn the_demo_counts_a_real_directory_and_has_no_stale_wake() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir_all(dir.path().join("a dir/built")).unwrap();
    for (name, content) in [
        ("one.rs", "// TODO one\r\n// TODO two TODO\r\n"),
        ("a dir/no line break", "last line"),
        ("a dir/empty", ""),
        ("binary", "TODO\n\0\n"),
        (".gitignore", "built/\n"),
        ("a dir/built/ignored", "TODO\n"),
    ] {
        fs::write(dir.path().join(name), content).unwrap();
    }
    for n in 0..150 {
        fs::write(dir.path().join(format!("{n}.txt")), "two\nlines\n").unwrap();
    }

    let output = teamwake().args(["demo", "--json"]).current_dir(&dir).output().unwrap();
    let report: Value = serde_json::from_str(&stdout(&output)).unwrap();
    let timeline = stderr(&output);
    assert!(!timeline.contains("task_"), "a line for each file would bury the rest: {timeline}");
    let turns = timeline.matches(" starts tn_").count();
    assert_eq!(
        report,
        json!({"files": 155, "lines": 304, "todos": 3, "unreadable": [], "turns": turns, "stale_wakes": 0})
    );
    for expected in ["they use no model", "the provider panicked", "(attempt 2)", "is archived"] {
        assert!(timeline.contains(expected), "{timeline}");
    }
}

#[test]
fn the_demo_surveys_an_empty_directory_twice_on_one_store() {
    let (dir, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for _ in 0..2 {
        let output =
            teamwake().arg("demo").arg(dir.path()).arg("--data").arg(data.path()).output().unwrap();
        assert!(stdout(&output).starts_with("files: 0, lines: 0, TODO markers: 0\n"));
    }
}

#[test]
fn the_demo_names_a_directory_that_is_missing() {
    let output = teamwake().args(["demo", "no/such/dir"]).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr(&output).starts_with("error: cannot survey no/such/dir: "));
}
