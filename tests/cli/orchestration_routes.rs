//! The routes for questions, timers, tenants, roles, journals and schemas of replies.

use crate::{openapi::assert_fits, rig::*};

#[track_caller]
fn refuses(project: &Project, path: &str, body: Option<Value>, status: u16, code: &str) {
    let (got, answer) = project.call(path, body.map(|body| body.to_string()).as_deref());
    assert_eq!((got, &answer["error"]["code"]), (status, &json!(code)), "{path}: {answer}");
}

#[track_caller]
fn is_invalid(project: &Project, path: &str, body: Value) {
    let (status, answer) = project.call(path, Some(&body.to_string()));
    assert_eq!(status, 400, "{path} {body}: {answer}");
}

/// A `GET`, whose answer must fit the OpenAPI document.
fn read(project: &Project, route: &str, id: &str) -> Value {
    let document = project.get("/openapi.json");
    let content = &document["paths"][route]["get"]["responses"]["200"]["content"];
    let answer = project.get(&route.replace("{id}", id).replace("{name}", id));
    assert_fits(&document, &content["application/json"]["schema"], &answer);
    answer
}

#[test]
fn each_route_takes_good_input_and_refuses_bad() {
    let project = Project::serving("", "");
    questions(&project);
    timers(&project);
    tenants(&project);
    roles_and_schemas(&project);

    assert_eq!(read(&project, "/v1/threads/{id}/journal", "th_1"), json!({"entries": []}));
    refuses(&project, "/v1/threads/th_999/journal", None, 404, "unknown_thread");
    let document = project.get("/openapi.json");
    for line in project.output(&["events", "--json"]).lines() {
        let event = serde_json::from_str(line).unwrap();
        assert_fits(&document, &document["components"]["schemas"]["Event"], &event);
    }
}

fn questions(project: &Project) {
    let turn = project.root();
    let [first, second] = ["Which?", "When?"].map(|question| {
        format!(
            "/v1/questions/{}",
            text(&turn.call("host_ask", json!({"text": question}))["question"])
        )
    });
    assert_eq!(read(project, "/v1/questions", "")["questions"][1]["text"], "When?");
    let (answer, decline) = (format!("{first}/answer"), format!("{second}/decline"));
    is_invalid(project, &answer, json!({}));
    is_invalid(project, &answer, json!({"text": " "}));
    is_invalid(project, &decline, json!({"reason": 1}));
    is_invalid(project, "/v1/questions/th_1/answer", json!({"text": "this"}));
    project.post(&answer, json!({"text": "this"}));
    project.post(&decline, json!({}));
    refuses(project, &answer, Some(json!({"text": "again"})), 404, "unknown_question");
    refuses(project, &decline, Some(json!({})), 404, "unknown_question");
    turn.finish("asked");
    let wake = project.agents.turn(&turn.thread);
    assert_eq!(wake.kinds(), ["answer", "question-declined"]);
    wake.finish("done");
    project.outcome(&turn.first());
}

fn timers(project: &Project) {
    let path = "/v1/threads/th_1/timers";
    for bad in [
        json!({"text": "x"}),
        json!({"text": "x", "after_s": -1}),
        json!({"text": " ", "after_s": 1}),
        json!({"text": "x", "after_s": 1, "schedule": {"every_s": 60}}),
        json!({"text": "x", "schedule": {"every_s": 0}}),
        json!({"text": "x", "schedule": {"cron": "daily"}}),
        json!({"text": "x", "schedule": {"cron": "0 9 * * *", "time_zone": "Mars/Base"}}),
    ] {
        is_invalid(project, path, bad);
    }
    let reminder = json!({"text": "look", "after_s": 9000, "key": "once"});
    let set = project.post(path, reminder.clone());
    assert_eq!(project.post(path, reminder)["id"], set["id"]);
    let yearly = project.post(path, json!({"text": "report", "schedule": {"cron": "0 9 29 2 *"}}));
    assert_eq!(project.thread("th_1")["reminder_at"], set["due_at"]);
    assert_eq!(read(project, "/v1/timers", "")["items"], json!([set, yearly]));
    let after = text(&project.get("/v1/timers?limit=1")["next"]);
    assert_eq!(project.get(&format!("/v1/timers?after={after}"))["items"], json!([yearly]));
    assert_eq!(project.call("/v1/timers?after=th_1", None).0, 400);

    let cancel = format!("/v1/timers/{}/cancel", text(&set["id"]));
    project.post(&cancel, json!({}));
    refuses(project, &cancel, Some(json!({})), 404, "unknown_timer");
    assert_eq!(read(project, "/v1/threads/{id}/timers", "th_1")["timers"], json!([yearly]));
    refuses(project, "/v1/threads/th_999/timers", None, 404, "unknown_thread");
}

fn tenants(project: &Project) {
    is_invalid(project, "/v1/threads", json!({"tenant": "no spaces"}));
    is_invalid(project, "/v1/tenants/acme/quota", json!({"concurrent_turns": 0}));
    is_invalid(project, "/v1/tenants/acme/quota", json!({"turns": 1}));
    for action in ["hold", "resume", "quota", "quota/reset"] {
        is_invalid(project, &format!("/v1/tenants/no%20spaces/{action}"), json!({}));
    }
    assert_eq!(project.call("/v1/tenants/no%20spaces", None).0, 400);

    assert_eq!(project.post("/v1/tenants/acme/hold", json!({}))["hold"], "host");
    let (thread, request) = project.begin(json!({"tenant": "acme"}));
    let info = read(project, "/v1/threads/{id}", &thread);
    assert_eq!([&info["tenant"], &info["tenant_hold"]], ["acme", "host"]);
    project.post("/v1/tenants/acme/quota", json!({"budget": {"turns": 1}}));
    project.post("/v1/tenants/acme/resume", json!({}));
    project.agents.turn(&thread).finish("done");
    project.outcome(&request);
    assert_eq!(read(project, "/v1/tenants/{name}", "acme")["hold"], "budget");
    assert_eq!(project.post("/v1/tenants/acme/quota/reset", json!({}))["hold"], Value::Null);
    assert_eq!(read(project, "/v1/tenants", "")["tenants"][0]["spent"]["turns"], 1);
}

fn roles_and_schemas(project: &Project) {
    let path = "/v1/agents/critic/role";
    is_invalid(project, path, json!({"description": "It has no base"}));
    is_invalid(project, path, json!({"based_on": "main", "colour": "red"}));
    is_invalid(project, path, json!({"based_on": "main", "reply_schema": {"type": "colour"}}));
    project.post(path, json!({"based_on": "main", "description": "Finds faults"}));
    let agents = read(project, "/v1/agents", "");
    assert_eq!(agents["agents"][0]["role"]["description"], "Finds faults");

    let team = text(&project.post("/v1/threads/th_1/teams", json!({"name": "crew"}))["id"]);
    let critic = text(&project.post("/v1/threads", json!({"agent": "critic"}))["id"]);
    for (path, mut body) in [
        (format!("/v1/threads/{critic}/prompt"), json!({"text": "count"})),
        (format!("/v1/threads/{critic}/children"), json!({"prompt": "count"})),
        (format!("/v1/teams/{team}/members"), json!({"name": "alice", "prompt": "count"})),
    ] {
        body["reply_schema"] = json!({"type": "colour"});
        is_invalid(project, &path, body.clone());
        body["reply_schema"] = json!({"type": "integer"});
        let asked = project.post(&path, body);
        let thread = asked["thread"].as_str().unwrap_or(&critic);
        project.agents.turn(thread).finish("many");
        let again = project.agents.turn(thread);
        assert_eq!(again.kinds(), ["check-failed"]);
        again.finish("3");
        let request = text(&asked["request"]);
        project.outcome(&request);
        assert_eq!(read(project, "/v1/requests/{id}", &request)["outcome"]["value"], 3);
    }
}
