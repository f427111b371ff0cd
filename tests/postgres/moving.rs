//! Export and import between sled and PostgreSQL.

use std::{fs, io::Write, process::Stdio};

use crate::{library::*, rig::*};

const FORMAT_1: &[u8] = include_bytes!("../fixtures/format-1.jsonl");

/// A dump of the tables into which `format-2.jsonl` was imported. It is never made again.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_tables_of_format_2_open_whole_and_take_commits() {
    let server = Postgres::start();
    server.sql(include_str!("../fixtures/format-2.sql"));
    let export = on(&server.url()).inspect().await.unwrap().export().await.unwrap();
    assert!(export == include_bytes!("../fixtures/format-2.jsonl"));

    let runtime = start(on(&server.url()).hold_turns()).await;
    create(&runtime, "later").await.unwrap();
    assert_eq!(runtime.check().await.unwrap(), [""; 0]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_store_moves_to_postgres_and_back_unchanged_and_none_is_overwritten() {
    let (server, mut project) = (Postgres::start(), Project::serving("", ""));
    let url = server.url();
    let (thread, request) = project.begin(json!({}));
    project.agents.turn(&thread).finish(&"words".repeat(100_000));
    project.outcome(&request);
    project.stop("TERM");
    let backup = project.output(&["export"]);
    fs::write(project.path("work/backup"), &backup).unwrap();

    project.output(&["import", "backup", "--store", &url]);
    assert_has(project.refusal(&["import", "backup", "--store", &url]), "already a store");
    assert_has(project.output(&["check", "--store", &url]), "sound");
    assert!(project.output(&["export", "--store", &url]) == backup);

    project.flags = vec!["--store".into(), url.clone()];
    project.serve();
    project.leads();
    assert_eq!(project.outcome(&request).1.len(), 500_000);
    let added = text(&project.post("/v1/threads", json!({}))["id"]);
    assert_has(project.refusal(&["import", "backup", "--store", &url]), "already a store");

    let mut back = Project::new("", "");
    fs::write(back.path("work/backup"), back.output(&["export", "--store", &url])).unwrap();
    // A directory that is named goes before the variable.
    back.env.push(("TEAMWAKE_STORE".into(), url));
    back.output(&["import", "backup"]);
    assert_has(back.output(&["status"]), &added);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_import_that_fails_leaves_nothing_and_one_that_is_killed_does_not_open() {
    let (server, project) = (Postgres::start(), Project::new("", ""));
    let url = server.url();
    let half = &FORMAT_1[..FORMAT_1.len() / 2];
    assert_has(on(&url).import(half).await.unwrap_err(), "cut short");
    assert_has(on(&url).inspect().await.unwrap_err(), "there is no store");

    let mut import =
        project.command(&["import", "--store", &url]).stdin(Stdio::piped()).spawn().unwrap();
    // Enough for a commit, of rows that the next import must not keep.
    let mut input = import.stdin.take().unwrap();
    writeln!(input, r#"{{"teamwake_format": 2, "rows": 9}}"#).unwrap();
    for key in ["6b61", "6b62"] {
        writeln!(input, "{}", json!({"key": key, "record": "x".repeat(1 << 20)})).unwrap();
    }
    until(|| server.sql("SELECT count(*) FROM teamwake_rows") == "1").await;
    import.kill().unwrap();
    import.wait().unwrap();
    assert_has(refusal(on(&url)).await, "cut short");
    assert_has(on(&url).inspect().await.unwrap_err(), "cut short");

    server.sql("UPDATE teamwake_lease SET expires = now()");
    soon(on(&url).import(FORMAT_1)).await.unwrap();
    assert_eq!(start(on(&url).hold_turns()).await.check().await.unwrap(), [""; 0]);
}
