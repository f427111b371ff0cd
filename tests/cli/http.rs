//! `teamwake serve`.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
};

use proptest::{
    collection::vec,
    option,
    prelude::any,
    sample::{Index, select},
};

use crate::{property::for_all, rig::*};

#[test]
fn only_the_host_gets_in() {
    let project = Project::serving("", "");
    let url = project.url("/v1/threads");
    let token = project.authorization();
    let own = project.url("");
    for (headers, status, code) in [
        (vec![], 401, json!("unauthorized")),
        (vec![("Authorization", "Bearer wrong")], 401, json!("unauthorized")),
        (vec![("Authorization", &token), ("Host", "example.com")], 403, json!("foreign_host")),
        (
            vec![("Authorization", &token), ("Origin", "http://example.com")],
            403,
            json!("foreign_origin"),
        ),
        (
            vec![("Authorization", &token), ("Origin", "http://127.0.0.1:1")],
            403,
            json!("foreign_origin"),
        ),
        (vec![("Authorization", &token), ("Origin", "null")], 403, json!("foreign_origin")),
        (vec![("Authorization", &token), ("Origin", &own)], 200, Value::Null),
    ] {
        let (found, answer) = request(&url, &headers, None);
        assert_eq!((found, &answer["error"]["code"]), (status, &code), "{headers:?}");
    }
    assert_eq!(
        project.path("data/server.json").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn bad_requests_get_json_errors_that_name_the_cause() {
    let project = Project::serving("", "");
    project.post("/v1/threads", json!({}));
    let sized = |bytes| json!({"text": "x".repeat(bytes)}).to_string();
    for (path, body, status, code, cause) in [
        ("/v1/nothing", None, 404, "unknown_route", "openapi"),
        ("/v1/threads/th_1", Some("{}"), 405, "wrong_method", "method"),
        ("/v1/threads/th_9", None, 404, "unknown_thread", "th_9"),
        ("/v1/threads/bob", None, 400, "invalid_argument", "not a thread id"),
        ("/v1/threads?limit=many", None, 400, "invalid_argument", "limit"),
        ("/v1/threads", Some("{"), 400, "invalid_argument", "EOF"),
        (
            "/v1/threads",
            Some(r#"{"agnet": "main"}"#),
            400,
            "invalid_argument",
            "unknown field `agnet`",
        ),
        ("/v1/threads", Some(r#"{"agent": "gpt"}"#), 400, "unknown_agent", "the agents are: main"),
        ("/v1/threads", Some(r#"{"cwd": "nowhere"}"#), 400, "invalid_argument", "not a directory"),
        (
            "/v1/threads/th_1/prompt",
            Some(&*"[".repeat(100_000)),
            400,
            "invalid_argument",
            "invalid type",
        ),
        ("/v1/threads/th_1/prompt", Some(&sized(2 << 20)), 413, "limit_exceeded", "body_bytes"),
        ("/v1/threads/th_1/prompt", Some(&sized(8 << 20)), 413, "request_too_large", "8 MiB"),
    ] {
        let (found, answer) = project.call(path, body);
        assert!(
            found == status
                && answer["error"]["code"] == code
                && text(&answer["error"]["message"]).contains(cause),
            "{path}: {answer}"
        );
    }
}

#[test]
fn a_host_in_any_language_can_run_a_team() {
    let project = Project::serving("", "");
    let options = json!({"metadata": {"job": "7"}, "key": "k"});
    let lead = text(&project.post("/v1/threads", options.clone())["id"]);
    assert_eq!(project.post("/v1/threads", options)["id"], lead);
    let team = format!(
        "/v1/teams/{}",
        text(&project.post(&format!("/v1/threads/{lead}/teams"), json!({"name": "crew"}))["id"])
    );
    let post = |path: &str, body| project.post(&format!("{team}/{path}"), body);
    let tasks = post(
        "tasks",
        json!({"tasks": [{"content": "a", "key": "a"}, {"content": "b", "depends_on": ["a"]}]}),
    );
    let [a, b] = [0, 1].map(|n| text(&tasks["tasks"][n]["id"]));

    let alice = post("members", json!({"name": "alice", "prompt": "work", "claim_task": a}));
    project.agents.turn(&text(&alice["thread"])).finish("done");
    assert_eq!(project.outcome(&text(&alice["request"])).1, "done");
    assert_eq!(post(&format!("tasks/{a}/complete"), json!({}))["ready"], json!([b]));
    assert_eq!(post("claim", json!({"member": "alice"}))["task"]["id"], b);
    assert_eq!(
        post("broadcast", json!({"text": "fyi", "wake": false}))["recipients"],
        json!(["lead", "alice"])
    );
    assert_eq!(
        post("messages", json!({"to": "lead", "text": "psst", "wake": false}))["request"],
        Value::Null
    );

    let page = project.get(&format!("{team}/messages?limit=2"));
    let rest = project.get(&format!("{team}/messages?after={}", text(&page["next"])));
    assert_eq!(
        [&page["items"][1]["text"], &rest["items"][0]["text"], &rest["next"]],
        [&json!("fyi"), &json!("psst"), &Value::Null]
    );
    assert_eq!(project.get("/v1/threads?metadata=job=7")["items"].as_array().unwrap().len(), 1);
    project.post(&format!("/v1/threads/{lead}/pause"), json!({"tree": true}));
    assert_eq!(project.get(&format!("{team}/members"))["members"][0]["status"], "paused");
    assert_eq!(post("members/alice/shutdown", json!({}))["status"], "stopped");
    assert_eq!(post("cleanup", json!({}))["unread"].as_array().unwrap().len(), 3);
    assert_eq!(project.get(&team)["status"], "archived");
}

#[test]
fn events_stream_live_and_resume_from_the_last_id() {
    let project = Project::serving("", "");
    project.post("/v1/threads", json!({}));
    let events = client()
        .get(project.url("/v1/events?after=0"))
        .header("Authorization", project.authorization());
    let stream = events.header("Last-Event-ID", "1").call().unwrap().into_body().into_reader();
    project.post("/v1/threads", json!({"name": "second"}));
    let lines: Vec<_> = BufReader::new(stream).lines().take(2).map(Result::unwrap).collect();
    let event: Value = serde_json::from_str(lines[1].strip_prefix("data: ").unwrap()).unwrap();
    assert_eq!(
        (&*lines[0], &event["type"], &event["name"]),
        ("id: 2", &json!("thread-created"), &json!("second"))
    );
}

#[test]
fn every_route_in_the_openapi_document_is_served_and_guarded() {
    let project = Project::serving("", "");
    let (_, document) = request(&project.url("/openapi.json"), &[], None);
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.len() >= 25);
    for (path, methods) in paths.iter().filter(|(path, _)| *path != "/health") {
        for method in methods.as_object().unwrap().keys() {
            let url = project.url(&path.replace(['{', '}'], ""));
            assert_eq!(
                request(&url, &[], (method == "post").then_some("{}")).0,
                401,
                "{method} {path}"
            );
        }
    }
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        let pointer = reference.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is missing");
    }
    assert_eq!(document["components"]["schemas"]["Prompt"]["required"], json!(["text"]));
}

#[test]
fn a_second_server_is_told_who_holds_the_directory() {
    let project = Project::serving("", "");
    let second = project.command(&["serve"]).output().unwrap();
    let holder: Value =
        serde_json::from_slice(&std::fs::read(project.path("data/server.json")).unwrap()).unwrap();
    let expected = format!(
        "error: ../data is in use by process {}, which listens on {}\n",
        holder["pid"],
        project.url("")
    );
    assert_eq!((second.status.code(), stderr(&second)), (Some(1), expected));
}

#[test]
fn any_body_on_any_route_gets_a_result_or_a_refusal() {
    let project = Project::serving("[budget]\nturns = 0", "");
    project.post("/v1/threads", json!({}));
    project.post("/v1/threads/th_1/teams", json!({"name": "crew"}));
    let document = project.get("/openapi.json");
    let routes: Vec<_> = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, methods)| methods["post"].is_object())
        .collect();
    let values = vec![
        json!("lead"),
        json!("th_1"),
        json!("it_1_1"),
        json!("é\0<"),
        json!(""),
        json!(true),
        json!(-1),
        json!(1e308),
        json!([{}]),
        json!({"turns": 1e99}),
    ];
    // A value or none for each field of the body, and sometimes a character in front of it all.
    let most_fields = 16;
    let fields = vec(option::of(select(values)), most_fields);
    let calls = (any::<Index>(), fields, option::weighted(0.1, any::<char>()));
    for_all(600, calls, |(route, values, garbage)| {
        let (path, methods) = route.get(&routes);
        let schema =
            text(&methods["post"]["requestBody"]["content"]["application/json"]["schema"]["$ref"]);
        let names = document.pointer(&schema[1..]).unwrap()["properties"].as_object();
        let names: Vec<_> = names.into_iter().flat_map(|fields| fields.keys().cloned()).collect();
        assert!(names.len() <= most_fields);
        let fields = names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?)));
        let mut body = Value::Object(fields.collect()).to_string();
        if let Some(garbage) = garbage {
            body.insert(0, garbage);
        }
        let path = path
            .replace("threads/{id}", "threads/th_1")
            .replace("teams/{id}", "teams/tm_2")
            .replace("{id}", "ap_1_1");
        let (status, answer) =
            project.call(&path.replace("{name}", "lead").replace("{task}", "task_3"), Some(&body));
        assert!(
            status == 200 || status < 500 && answer["error"]["message"].is_string(),
            "{path} {body}: {status} {answer}"
        );
    });
    assert_eq!(
        (project.events("actor-restarted"), &project.get("/v1/check")["problems"]),
        (vec![], &json!([]))
    );
}
