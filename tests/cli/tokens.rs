//! Tokens from files, and what each of them opens.

use std::fs;

use teamwake::{Runtime, server::HttpApi, testing::MemoryStore};

use crate::rig::*;

const HOST: &str = "host-0123456789abcdef";
pub const READ: &str = "read-0123456789abcdef";
const WORKER: &str = "worker-0123456789abcdef";

pub fn serving_with_tokens() -> Project {
    let mut project = Project::new("", "");
    for (flag, token) in
        [("--token-file", HOST), ("--read-token-file", READ), ("--worker-token-file", WORKER)]
    {
        let file = &token[..4];
        fs::write(project.path("work").join(file), format!("\u{feff}{token}\r\n")).unwrap();
        project.flags.extend([flag.into(), file.into()]);
    }
    project.serve();
    project
}

#[test]
fn on_every_route_the_read_token_only_looks_and_the_workers_does_nothing() {
    let project = serving_with_tokens();
    let is_forbidden = |token: &str, path: &str, body| {
        let authorization = format!("Bearer {token}");
        let (status, answer) =
            request(&project.url(path), &[("Authorization", &authorization)], body);
        assert_ne!(status, 401, "{path}");
        status == 403 && answer["error"]["code"] == "forbidden"
    };
    let document = project.get("/openapi.json");
    let mut routes = 0;
    for (route, methods) in document["paths"].as_object().unwrap() {
        let query = if route == "/v1/events" { "?follow=false" } else { "" };
        let path = route.replace(['{', '}'], "") + query;
        for method in methods.as_object().unwrap().keys().filter(|_| route != "/health") {
            let body = (method == "post").then_some("{}");
            let needs_host = body.is_some() || route == "/v1/export";
            assert!(is_forbidden(WORKER, &path, body), "{method} {route}");
            assert_eq!(is_forbidden(READ, &path, body), needs_host, "{method} {route}");
            assert!(!is_forbidden(HOST, &path, body), "{method} {route}");
            routes += 1;
        }
    }
    assert!(routes > 50);
}

#[test]
fn a_token_from_a_file_is_not_printed_and_the_commands_still_work() {
    let mut project = serving_with_tokens();
    let turn = project.root();
    assert!(project.output(&["status"]).contains(&turn.thread));
    assert_eq!(project.authorization(), format!("Bearer {HOST}"));
    project.stop("TERM");
    let log = project.log();
    assert!(log.contains("Dashboard: http") && !log.contains("0123456789abcdef"), "{log}");
}

#[test]
fn a_missing_short_or_shared_token_is_refused_before_anything_starts() {
    let project = Project::new("", "");
    fs::write(project.path("work/short"), "secret\n").unwrap();
    fs::write(project.path("work/good"), HOST).unwrap();
    for (flags, cause) in [
        (&["--token-file", HOST][..], "cannot read the file that --token-file names"),
        (&["--read-token-file", "short"], "at least 16 characters"),
        (&["--token-file", "good", "--worker-token-file", "good"], "have the same token"),
    ] {
        let refusal = project.refusal(&[&["serve"], flags].concat());
        assert!(refusal.contains(cause) && !refusal.contains(HOST), "{refusal}");
    }
    assert!(!project.path("data").exists());
}

#[test]
fn a_stores_url_in_the_wrong_place_is_not_quoted() {
    let project = Project::new("", "");
    let url = "postgres://me:s3cret@localhost/jobs?schema=a";
    for command in [
        &["serve", url][..],
        &["serve", "--data", url, "--config", "../teamwake.toml"],
        &["serve", &format!("--config={url}")],
        &["check", "--data", url],
        &["import", url],
    ] {
        let output = teamwake().args(command).current_dir(project.path("work")).output().unwrap();
        let said = stderr(&output);
        assert!(said.contains("after --store") && !said.contains("s3cret"), "{said}");
        assert!(!output.status.success());
    }
}

#[tokio::test]
async fn the_library_refuses_an_empty_or_shared_token_too() {
    let runtime = Runtime::builder().memory_store(MemoryStore::new()).start().await.unwrap();
    let api = || HttpApi::new(runtime.clone(), HOST).read_token(READ).unwrap();
    assert!(api().worker_token(WORKER).is_ok());
    for token in ["", HOST, READ] {
        assert!(api().worker_token(token).is_err(), "{token:?}");
    }
}
