//! The server on a bad machine, and under floods of connections and mail.

use std::{fs, io::Write, net::TcpStream, process::Stdio, thread::sleep, time::Duration};

use crate::{bad_machine, rig::*};

/// A server with one fault. `value` is a number, or else names a file in the project.
fn serving_with(settings: &str, fault: &str, value: &str) -> Project {
    let mut project = Project::new(settings, "");
    let shim = bad_machine::build(project.dir.path()).display().to_string();
    let file = project.path(value).display().to_string();
    let value = if fault.ends_with("_FILE") { file } else { value.into() };
    project.env = vec![("LD_PRELOAD".into(), shim), (fault.into(), value)];
    project.serve();
    project
}

fn peak_mib(project: &Project) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", project.server().pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() >> 10
}

fn connect(url: &str, count: usize) -> Vec<TcpStream> {
    let address = url.split('/').nth(2).unwrap();
    (0..count).map(|_| TcpStream::connect(address).unwrap()).collect()
}

#[test]
fn a_store_that_hangs_ends_the_server_with_the_cause_and_loses_nothing() {
    let mut project = serving_with("store_timeout = '3s'", "HANG_FILE", "hang");
    let thread = text(&project.post("/v1/threads", json!({}))["id"]);
    fs::write(project.path("hang"), "").unwrap();
    // The server may end before it has answered.
    let call = client().post(project.url("/v1/threads"));
    let answer = call.header("Authorization", project.authorization()).send_empty();
    assert!(!answer.is_ok_and(|answer| answer.status() == 200));
    eventually("the server has ended", || (!is_alive(project.server().pid())).then_some(()));
    assert_eq!(project.stop("TERM").status.code(), Some(1));
    assert!(project.log().contains("error: storage failed: the store has not answered for 3s"));

    fs::remove_file(project.path("hang")).unwrap();
    project.serve();
    assert_eq!(project.thread(&thread)["status"], "idle");
}

#[test]
fn a_second_signal_ends_a_server_whose_store_hangs() {
    let mut project = serving_with("store_timeout = '1h'", "HANG_FILE", "hang");
    fs::write(project.path("hang"), "").unwrap();
    project.server().signal("TERM");
    eventually("it shuts down", || project.log().contains("Shutting down").then_some(()));
    assert_eq!(project.stop("TERM").status.code(), Some(1));
    assert!(project.log().contains("the shutdown is given up"));
}

#[test]
fn a_connection_that_sends_half_a_header_is_closed() {
    let project = Project::serving("", "");
    let mut stream = connect(&project.url("/"), 1).remove(0);
    stream.write_all(b"GET /health HTTP/1.1\r\nHost: loc").unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(stream.peek(&mut [0]).unwrap(), 0);
}

#[test]
fn silent_connections_to_either_server_shut_nobody_out() {
    let project = serving_with("", "DESCRIPTORS", "128");
    let turn = project.root();
    let tools = text(&turn.setup["mcpServers"][0]["url"]);
    let _silent = (connect(&project.url("/"), 140), connect(&tools, 140));
    turn.call("team_create", json!({"name": "crew"}));
    project.member(&turn, "alpha");
    assert_eq!(project.get("/v1/teams")["items"][0]["name"], "crew");
}

#[test]
fn idle_agents_give_way_without_using_up_the_descriptors() {
    let project = serving_with("[limits]\nopen_sessions = 8", "DESCRIPTORS", "72");
    let jobs: Vec<_> = (0..32).map(|_| project.begin(json!({}))).collect();
    for (thread, request) in &jobs {
        project.agents.turn(thread).finish("done");
        assert_eq!(project.outcome(request).0, "completed");
    }
    assert_eq!(project.events("session-failed"), Vec::<Value>::new());
}

#[test]
fn when_every_connection_is_busy_the_next_is_told_so() {
    let project = serving_with("", "DESCRIPTORS", "128");
    let mut streams = connect(&project.url("/"), 32);
    let head = format!(
        "GET /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: {}\r\n\r\n",
        project.authorization()
    );
    for stream in &mut streams {
        stream.write_all(head.as_bytes()).unwrap();
        stream.peek(&mut [0]).unwrap();
    }
    let (status, refusal) = project.call("/v1/threads", None);
    assert_eq!((status, &refusal["error"]["code"]), (503, &json!("too_many_connections")));
    drop(streams);
    eventually("there is room", || (project.call("/v1/threads", None).0 == 200).then_some(()));
}

#[test]
fn a_backlog_is_loaded_and_exported_without_its_texts_in_memory() {
    let mut project = Project::serving("", "");
    let lead = text(&project.post("/v1/threads", json!({}))["id"]);
    let team =
        text(&project.post(&format!("/v1/threads/{lead}/teams"), json!({"name": "a"}))["id"]);
    let before = peak_mib(&project);
    let message = json!({"to": "lead", "text": "x".repeat(1 << 20), "wake": false}).to_string();
    for _ in 0..64 {
        assert_eq!(project.call(&format!("/v1/teams/{team}/messages"), Some(&message)).0, 200);
    }
    project.stop("TERM");
    project.serve();
    project.get(&format!("/v1/threads/{lead}/activity"));
    assert!(project.output(&["export"]).len() > 64 << 20);
    assert!(peak_mib(&project) < before + 48, "{} MiB after {before}", peak_mib(&project));
}

#[test]
fn an_import_that_is_killed_says_so_and_can_be_repeated() {
    let project = Project::new("", "");
    let backup = "tests/fixtures/format-1.jsonl";
    let mut import = project.command(&["import"]).stdin(Stdio::piped()).spawn().unwrap();
    import.stdin.as_mut().unwrap().write_all(&fs::read(backup).unwrap()).unwrap();
    eventually("it has begun", || project.path("data/store/journal").exists().then_some(()));
    import.kill().unwrap();
    import.wait().unwrap();
    assert!(stderr(&project.command(&["check"]).output().unwrap()).contains("was cut short"));
    project.output(&["import", fs::canonicalize(backup).unwrap().to_str().unwrap()]);
    assert_eq!(project.output(&["check"]), "The store is sound.\n");
}

#[test]
fn a_reply_that_came_while_the_server_was_stopped_is_in_time() {
    let project = Project::serving("turn_timeout = '4s'", "");
    let (thread, request) = project.begin(json!({}));
    let turn = project.agents.turn(&thread);
    project.server().signal("STOP");
    turn.finish("in time");
    sleep(Duration::from_secs(6));
    project.server().signal("CONT");
    assert_eq!(project.outcome(&request), ("completed".into(), "in time".into()));
}

#[test]
fn records_follow_the_clock_both_ways_and_no_turn_is_timed_out_by_it() {
    let project = serving_with("", "AHEAD_FILE", "ahead");
    let (thread, request) = project.begin(json!({}));
    let turn = project.agents.turn(&thread);
    let stamp = || {
        project.thread(&text(&project.post("/v1/threads", json!({}))["id"]))["created_at"]
            .as_i64()
            .unwrap()
    };
    let start = stamp();
    for hours in [9, 5] {
        fs::write(project.path("ahead"), vec![0; hours]).unwrap();
        assert_eq!((stamp() - start + 60_000) / 3_600_000, hours as i64);
        turn.call("thread_wait", json!({}));
    }
    turn.finish("done");
    assert_eq!(project.outcome(&request), ("completed".into(), "done".into()));
}
