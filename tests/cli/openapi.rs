//! The OpenAPI document: what generators of clients need of it, and that the answers fit it.

use std::{collections::BTreeSet, fs};

use teamwake::{Address, ApprovalId, ItemId, QuestionId, TaskId, TimerId, TurnId};

use crate::rig::*;

fn document() -> Value {
    Project::serving("", "").get("/openapi.json")
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn resolve<'a>(document: &'a Value, reference: &Value) -> &'a Value {
    document.pointer(text(reference).trim_start_matches('#')).unwrap()
}

fn is_id(text: &str) -> bool {
    text.parse::<Address>().is_ok()
        || text.parse::<ItemId>().is_ok()
        || text.parse::<TurnId>().is_ok()
        || text.parse::<TaskId>().is_ok()
        || text.parse::<ApprovalId>().is_ok()
        || text.parse::<QuestionId>().is_ok()
        || text.parse::<TimerId>().is_ok()
}

/// Reads a value as a generated client would. Every field must be declared, every required one
/// present, every word listed, and every id must have a pattern for its prefix.
pub fn assert_fits(document: &Value, schema: &Value, value: &Value) {
    if schema["$ref"].is_string() {
        return assert_fits(document, resolve(document, &schema["$ref"]), value);
    }
    if let [present, _null] = list(&schema["anyOf"]) {
        if !value.is_null() {
            assert_fits(document, present, value);
        }
        return;
    }
    if let Some(tag) = schema["discriminator"]["propertyName"].as_str() {
        let variant = &schema["discriminator"]["mapping"][text(&value[tag])];
        return assert_fits(document, resolve(document, variant), value);
    }
    for name in list(&schema["required"]) {
        assert!(value.get(text(name)).is_some(), "{value} lacks {name}");
    }
    for (name, field) in entries(value) {
        assert!(schema["properties"][name].is_object(), "{name} of {value} is not declared");
        assert_fits(document, &schema["properties"][name], field);
    }
    for element in list(value) {
        assert_fits(document, &schema["items"], element);
    }
    if schema["enum"].is_array() {
        assert!(list(&schema["enum"]).contains(value), "{value} is not in {schema}");
    }
    if let Some(id) = value.as_str().filter(|text| is_id(text)) {
        let prefix = id.split('_').next().unwrap();
        assert!(text(&schema["pattern"]).contains(prefix), "{id} does not fit {schema}");
    }
}

#[test]
fn words_are_an_enum_that_says_what_each_means() {
    let document = document();
    let schemas = &document["components"]["schemas"];
    assert_eq!(
        schemas["Priority"],
        json!({
            "type": "string",
            "enum": ["high", "medium", "low"],
            "description": "Which ready task is claimed first.\n\n\
                - `high`: Before the others.\n- `medium`: The default.\n- `low`: After the others.",
        })
    );
    let states = text(&schemas["ItemInfo"]["properties"]["state"]["description"]);
    assert!(states.contains("- `dropped`: No turn will get it."), "{states}");
}

#[test]
fn every_union_is_only_a_choice_of_named_schemas() {
    for (name, schema) in entries(&document()["components"]["schemas"]) {
        for variant in list(&schema["oneOf"]) {
            assert!(variant["$ref"].is_string() && schema["properties"].is_null(), "{name}");
        }
    }
}

#[test]
fn each_event_is_a_named_schema() {
    let document = document();
    let event = &document["components"]["schemas"]["Event"];
    let stream = &document["paths"]["/v1/events"]["get"]["responses"]["200"]["content"];
    assert_eq!(&stream["text/event-stream"]["schema"], event);

    let mapping = &event["discriminator"]["mapping"];
    assert_eq!(mapping["turn-ended"], "#/components/schemas/TurnEndedEvent");
    assert_eq!(entries(mapping).count(), list(&event["oneOf"]).len());
    for (word, reference) in entries(mapping) {
        let schema = resolve(&document, reference);
        assert_eq!(&schema["properties"]["type"]["const"], word);
        assert!(schema["description"].is_string() && schema["properties"]["seq"].is_object());
    }
}

#[test]
fn each_operation_has_a_name_of_its_own_in_plain_words() {
    let document = document();
    let mut names = BTreeSet::new();
    for (path, methods) in entries(&document["paths"]) {
        for (_, operation) in entries(methods) {
            let name = text(&operation["operationId"]);
            let is_snake_case = name.chars().all(|c| c.is_ascii_lowercase() || c == '_');
            let words: Vec<_> = name.split('_').collect();
            assert!(is_snake_case && !words.contains(&"id") && words[0] != "post", "{name}");
            assert!(operation["summary"].is_string(), "{path}");
            assert!(names.insert(name), "{path} repeats a name");
        }
    }
    assert!(names.contains("prompt_thread") && names.contains("list_threads"));
}

#[test]
fn each_id_in_a_path_has_the_pattern_of_its_kind() {
    let document = document();
    let patterns = |path: &str| -> Vec<Value> {
        let parameters = list(&document["paths"][path]["post"]["parameters"]);
        parameters.iter().map(|parameter| parameter["schema"]["pattern"].clone()).collect()
    };
    assert_eq!(patterns("/v1/requests/{id}/retry"), ["^it_[1-9][0-9]*_[1-9][0-9]*$"]);
    assert_eq!(
        patterns("/v1/teams/{id}/tasks/{task}/cancel"),
        ["^tm_[1-9][0-9]*$", "^task_[1-9][0-9]*$"]
    );
    assert_eq!(
        patterns("/v1/teams/{id}/members/{name}/merge"),
        [json!("^tm_[1-9][0-9]*$"), Value::Null]
    );
}

#[test]
fn the_answers_and_events_of_a_job_fit_the_document() {
    let project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    project.member(&lead, "beta").finish("the result");
    lead.call("team_tasks_add", json!({"tasks": [{"content": "never done"}]}));
    lead.call("thread_wait", json!({}));
    lead.finish("done");
    project.outcome("it_1_1");

    let document = project.get("/openapi.json");
    for (route, id) in [
        ("/v1/threads", ""),
        ("/v1/threads/{id}/items", "th_1"),
        ("/v1/threads/{id}/items/latest", "th_1"),
        ("/v1/threads/{id}/turns", "th_1"),
        ("/v1/threads/{id}/requests", "th_1"),
        ("/v1/defaults", ""),
        ("/health", ""),
        ("/v1/teams", ""),
        ("/v1/teams/{id}/members", "tm_2"),
        ("/v1/teams/{id}/tasks", "tm_2"),
        ("/v1/items/{id}/fate", "it_1_2"),
        ("/v1/turns/{id}", "tn_1_1"),
        ("/v1/requests/{id}", "it_1_1"),
    ] {
        let content = &document["paths"][route]["get"]["responses"]["200"]["content"];
        let answer = project.get(&route.replace("{id}", id));
        assert_fits(&document, &content["application/json"]["schema"], &answer);
    }

    project.post("/v1/teams/tm_2/cleanup", json!({}));
    project.output(&["purge", "tm_2"]);
    let mut types = BTreeSet::new();
    for line in project.output(&["events", "--json"]).lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        assert_fits(&document, &document["components"]["schemas"]["Event"], &event);
        types.insert(text(&event["type"]));
    }
    assert!(types.len() >= 12, "{types:?}");
}

#[test]
fn an_approval_that_was_stored_without_its_thread_is_served_with_it() {
    let backup = fs::canonicalize("tests/fixtures/format-1.jsonl").unwrap();
    let project = Project::new("", "");
    project.output(&["import", backup.to_str().unwrap()]);

    let listed: Value = serde_json::from_str(&project.output(&["approvals", "--json"])).unwrap();
    let requested = &project.events("approval-requested")[0]["approval"];
    let document = document();
    for approval in [&listed["approvals"][0], requested] {
        let id: ApprovalId = text(&approval["id"]).parse().unwrap();
        assert_eq!(approval["thread"], id.thread().to_string());
        assert_fits(&document, &document["components"]["schemas"]["Approval"], approval);
    }
}

#[test]
fn the_tool_schemas_have_nothing_that_is_only_for_generated_clients() {
    let tools = serde_json::to_string(teamwake::tools::definitions()).unwrap();
    assert!(!tools.contains(r#""pattern""#) && !tools.contains("- `high`"), "{tools}");
    assert!(tools.contains(r#""enum":["high","medium","low"]"#), "{tools}");
}
