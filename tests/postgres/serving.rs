//! `serve --store`, with agents that are real processes.

use std::fs;

use crate::{browser::Browser, library::*, rig::*};

fn coordinator(url: &str, lease: Duration) -> Project {
    let mut project = Project::new(&format!("lease = '{}s'", lease.as_secs()), "");
    project.flags = vec!["--store".into(), url.into()];
    project.serve();
    project
}

/// A leader and its standby.
fn pair(server: &Postgres, lease: Duration) -> (Project, Project) {
    let leader = coordinator(&server.url(), lease);
    leader.leads();
    (leader, coordinator(&server.url(), lease))
}

fn stands_by(project: &Project) -> bool {
    let (status, answer) = project.call("/health", None);
    status == 503 && answer["error"]["code"] == "standby"
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_says_what_it_is_and_ends_at_a_signal() {
    let server = Postgres::start();
    let (_leader, mut standby) = pair(&server, LONG_LEASE);
    assert!(stands_by(&standby));
    let (status, answer) = standby.call("/v1/threads", Some("{}"));
    assert_eq!((status, text(&answer["error"]["code"])), (503, "standby".into()));
    assert_eq!(standby.call("/", None).0, 200);
    for command in ["status", "runs", "events", "export"] {
        assert_has(standby.refusal(&[command]), "is a standby");
    }
    assert!(standby.stop("TERM").status.success());
    assert!(!standby.path("data/server.json").exists());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_from_a_killed_leader_and_ends_only_that_ones_agents() {
    let server = Postgres::start();
    let (mut leader, standby) = pair(&server, SHORT_LEASE);
    let other = coordinator(&format!("{}?schema=other", server.url()), LONG_LEASE);
    other.leads();
    let bystander = other.root();
    let (thread, request) = leader.begin(json!({}));
    let orphan = leader.agents.turn(&thread);
    // Or it would end by itself, when its input closes.
    rustix::process::kill_process(pid(orphan.pid), rustix::process::Signal::STOP).unwrap();
    leader.kill_at_once();

    standby.leads();
    standby.agents.turn(&thread).finish("done");
    assert_eq!(standby.outcome(&request).1, "done");
    assert!(!is_alive(orphan.pid) && is_alive(bystander.pid));
}

fn pid(pid: u32) -> rustix::process::Pid {
    rustix::process::Pid::from_raw(pid.cast_signed()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_leader_that_was_frozen_answers_nothing_and_becomes_a_standby_on_its_port() {
    let server = Postgres::start();
    let (frozen, mut successor) = pair(&server, SHORT_LEASE);
    let thread = text(&frozen.post("/v1/threads", json!({}))["id"]);
    frozen.server().signal("STOP");
    successor.leads();

    // These wait in its socket, so they are the first things that it does.
    let authorization = frozen.authorization();
    let prompt = (format!("/v1/threads/{thread}/prompt"), Some(r#"{"text": "split brain"}"#));
    let calls =
        [prompt, ("/v1/agents".into(), None), ("/health".into(), None)].map(|(path, body)| {
            let (url, authorization) = (frozen.url(&path), authorization.clone());
            std::thread::spawn(move || request(&url, &[("Authorization", &authorization)], body).0)
        });
    std::thread::sleep(Duration::from_millis(200));
    frozen.server().signal("CONT");
    assert_eq!(calls.map(|call| call.join().unwrap()), [503; 3]);
    eventually("it stands by", || stands_by(&frozen).then_some(()));

    successor.stop("TERM");
    frozen.leads();
    assert_eq!(frozen.events("item-admitted"), [Value::Null; 0]);
    frozen.prompt(&thread, "leading again");
    assert!(frozen.agents.turn(&thread).text().ends_with("leading again"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn in_a_long_outage_a_server_ends_its_agents_and_afterwards_leads_again() {
    let server = Postgres::start();
    let project = coordinator(&server.url(), SHORT_LEASE);
    project.leads();
    let (thread, request) = project.begin(json!({}));
    let turn = project.agents.turn(&thread);
    server.kill();
    eventually("it stands by", || (stands_by(&project) && !is_alive(turn.pid)).then_some(()));

    server.resume();
    project.leads();
    project.agents.turn(&thread).finish("done");
    assert_eq!(project.outcome(&request).1, "done");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_that_comes_back_to_an_older_store_exits() {
    let primary = Postgres::start();
    let replica = primary.replica();
    replica.stop();
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", primary.port(), replica.port());
    let project = coordinator(&format!("postgres://teamwake@{hosts}/postgres"), SHORT_LEASE);
    project.leads();
    project.post("/v1/threads", json!({}));
    primary.kill();
    eventually("it stands by", || stands_by(&project).then_some(()));
    replica.resume();
    replica.promote();
    eventually("it exits", || (!is_alive(project.server().pid())).then_some(()));
    assert_has(project.log(), "error: PostgreSQL has lost commits");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_url_and_the_password_can_come_from_the_environment_and_are_not_logged() {
    let (server, mut project) = (Postgres::start(), Project::new("", ""));
    server.sql("ALTER ROLE teamwake PASSWORD 's3cret'");
    server.write("pg_hba.conf", "host all all 127.0.0.1/32 scram-sha-256");
    server.restart();
    project.env.push(("TEAMWAKE_STORE".into(), server.url()));
    assert_has(project.refusal(&["serve"]), "password missing");

    project.env.push(("PGPASSWORD".into(), "s3cret".into()));
    project.serve();
    project.leads();
    project.stop("TERM");
    assert_has(project.output(&["check"]), "sound");
    assert!(!project.log().contains("s3cret"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_directory_that_went_with_postgres_is_not_taken_for_a_store() {
    let (server, mut project) = (Postgres::start(), Project::serving("", ""));
    project.stop("TERM");
    let mistyped = format!("{}-missing", server.url());
    assert_has(project.refusal(&["serve", "--store", &mistyped]), "does not exist");
    project.output(&["status"]);

    project.flags = vec!["--store".into(), server.url()];
    project.serve();
    project.leads();
    assert_has(project.log(), "is left as it is, and not used");
    project.output(&["status"]);
    assert_has(project.refusal(&["run", "a job"]), "is on PostgreSQL");
    project.stop("TERM");
    for command in [&["status"][..], &["serve"], &["run", "a job"], &["export"], &["import"]] {
        assert_has(project.refusal(command), "is on PostgreSQL");
    }
    assert_has(project.refusal(&["export"]), "store-is-on-postgres");
    fs::remove_file(project.path("data/store-is-on-postgres")).unwrap();
    project.output(&["status"]);
}

#[test]
#[ignore = "needs PostgreSQL, chromium and chromedriver"]
fn the_dashboard_loads_from_a_standby_and_goes_live_when_that_leads() {
    let server = Postgres::start();
    let (mut leader, standby) = pair(&server, LONG_LEASE);
    let thread = text(&leader.post("/v1/threads", json!({"name": "survivor"}))["id"]);
    let token = standby.authorization().replace("Bearer ", "");
    let browser = Browser::open(&standby.url(&format!("/#token={token}")));
    browser.shows(".offline", "This server is a standby");

    leader.stop("TERM");
    browser.shows(&format!("#{thread}"), "survivor");
    browser.shows("#link", "Live");
    browser.counts(".offline", 0);
}
