//! An agent's own tool calls, as approvals and transcripts show them.

use super::*;

fn transcript(project: &Project, turn: &Turn) -> Vec<String> {
    let page = project.get(&format!("/v1/threads/{}/transcript", turn.thread));
    let entries: Vec<teamwake::Entry> = serde_json::from_value(page["items"].clone()).unwrap();
    entries[1..].iter().map(|entry| entry.kind.to_string()).collect()
}

fn update(turn: &Turn, mut fields: Value) {
    fields["sessionUpdate"] = "tool_call_update".into();
    turn.update(fields);
}

fn content(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

#[test]
fn an_approval_is_a_diff_or_a_command_with_relative_paths_and_hides_nothing() {
    let project = Project::serving("", "");
    let turn = project.root();
    let dir = text(&turn.setup["cwd"]);
    let file = format!("{dir}/a.txt");
    std::fs::write(&file, "one\ntwo\n").unwrap();
    let diff = |old: Value, new: &str| json!([{"type": "diff", "path": file, "oldText": old, "newText": new}]);
    let patch = format!("Index: {file}\n=====\n--- {file}\n+++ {file}\n@@ -2 +2 @@\n-two\n+2\n");
    let whole = "--- a.txt\n+++ a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2";
    let cases = [
        // OpenCode
        (
            json!({"kind": "edit", "rawInput": {"filePath": file, "oldString": "two", "newString": "2"}}),
            json!({"title": file, "rawInput": {"filepath": file, "diff": patch}, "content": diff("one\ntwo\n".into(), "one\n2\n")}),
            ("a.txt", whole, "edit", false),
        ),
        (
            json!({"kind": "edit"}),
            json!({"title": "edit", "rawInput": {"filepath": file, "diff": patch}}),
            ("edit", "--- a.txt\n+++ a.txt\n@@ -2 +2 @@\n-two\n+2", "edit", false),
        ),
        (
            json!({"kind": "execute", "rawInput": {"command": "rm -r *", "workdir": "/etc"}}),
            json!({"title": "rm -r *", "kind": "other", "rawInput": {"command": "rm -r *"}}),
            ("rm -r *", "rm -r *\n\nworkdir: /etc", "command", true),
        ),
        // Claude
        (
            json!({"kind": "edit", "content": diff(Value::Null, "one\n2\n")}),
            json!({"title": format!("Write {file}"), "rawInput": {"file_path": file, "content": "one\n2\n"}}),
            ("Write a.txt", whole, "edit", false),
        ),
        (
            json!({"kind": "edit", "title": "Edit"}),
            json!({"rawInput": {"file_path": "../b", "old_string": "x", "new_string": "y", "replace_all": true}}),
            (
                "Edit",
                "--- ABOVE/b\n+++ ABOVE/b\n@@ -1 +1 @@\n-x\n+y\n\nreplace_all: true",
                "edit",
                true,
            ),
        ),
        // Codex
        (
            json!({"kind": "edit", "status": "in_progress", "content": diff("two\n".into(), "2\n")}),
            json!({"title": "Edit files", "status": "pending", "locations": [{"path": file}, {"path": "/etc/big"}]}),
            (
                "Edit files",
                "--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-two\n+2\n\nlocation: /etc/big",
                "edit",
                true,
            ),
        ),
        (
            json!({"kind": "execute"}),
            json!({"title": "Run", "rawInput": {"command": ["sh", "-c", "echo \"hi\""], "cwd": dir}}),
            ("Run", "sh -c 'echo \"hi\"'", "command", false),
        ),
        // Gemini
        (
            json!({"kind": "execute"}),
            json!({"title": format!("cat {file}"), "content": content("[in sub]")}),
            ("cat ./a.txt", "cat ./a.txt\n\nnote: [in sub]", "command", false),
        ),
        // A tool of some MCP server
        (
            json!({"kind": "other"}),
            json!({"title": "upload", "rawInput": {"path": file, "content": "a \"b\"\nc"}}),
            ("upload", "path: a.txt\ncontent:\n  a \"b\"\n  c", "other", false),
        ),
    ];
    let above = std::fs::canonicalize(format!("{dir}/..")).unwrap();
    for (id, (mut announced, mut asked, (title, detail, kind, outside))) in
        cases.into_iter().enumerate()
    {
        announced["toolCallId"] = id.to_string().into();
        asked["toolCallId"] = id.to_string().into();
        tool_call(&turn, announced);
        let action = std::thread::scope(|scope| {
            scope.spawn(|| turn.ask_permission(asked.clone()));
            let approval =
                eventually("it asks", || project.get("/v1/approvals")["approvals"].get(0).cloned());
            project.post(&format!("/v1/approvals/{}/deny", text(&approval["id"])), json!({}));
            approval["action"].clone()
        });
        let detail = detail.replace("ABOVE", above.to_str().unwrap());
        assert_eq!(
            [&action["title"], &action["detail"], &action["kind"], &action["outside"]],
            [&json!(title), &json!(detail), &json!(kind), &json!(outside)]
        );
        if let Some(input) = asked.get("rawInput") {
            assert_eq!(text(&action["input"]), input.to_string());
        }
    }
}

#[test]
fn each_call_is_stored_once_with_its_result_and_no_secret_and_survives_a_kill() {
    let mut project =
        Project::serving("recovery = 'report'", "env = { API_KEY = 'hunter2-secret' }");
    let turn = project.root();
    turn.say("The key is hunter2-");
    turn.say("secret.");
    tool_call(
        &turn,
        json!({"toolCallId": "1", "title": "bash", "kind": "execute", "status": "pending"}),
    );
    update(
        &turn,
        json!({"toolCallId": "1", "status": "in_progress", "rawInput": {"command": "env"}}),
    );
    let output = json!({"output": "API_KEY=hunter2-secret", "metadata": {"exit": 2}});
    update(
        &turn,
        json!({"toolCallId": "1", "status": "completed", "content": content("API_KEY=hunter2-secret"), "rawOutput": output}),
    );
    update(&turn, json!({"toolCallId": "1", "_meta": {"claudeCode": {"toolResponse": {}}}}));
    tool_call(
        &turn,
        json!({"toolCallId": "2", "title": "make", "kind": "execute", "status": "in_progress"}),
    );
    for data in ["no ", "rule\n"] {
        update(
            &turn,
            json!({"toolCallId": "2", "_meta": {"terminal_output_delta": {"data": data}}}),
        );
    }
    update(&turn, json!({"toolCallId": "2", "status": "failed"}));
    tool_call(
        &turn,
        json!({"toolCallId": "3", "title": "teamwake_team_create", "status": "in_progress"}),
    );
    catch_up(&turn);
    turn.refused("team_create", json!({"name": "hunter2-secret!"}));
    update(&turn, json!({"toolCallId": "3", "status": "failed"}));
    tool_call(
        &turn,
        json!({"toolCallId": "4", "title": "Read", "kind": "read", "status": "pending", "rawInput": {"path": "a"}}),
    );
    turn.say("Still going");
    eventually("it is stored", || {
        transcript(&project, &turn).pop().filter(|last| last == "Still going")
    });
    project.kill_at_once();
    project.serve();

    let mut lines = transcript(&project, &turn);
    let refused = lines.remove(3);
    assert!(
        refused.starts_with("[tool] team_create (failed)\n  name: [API_KEY]!\n  | "),
        "{refused}"
    );
    assert!(!refused.contains("hunter2"), "{refused}");
    assert_eq!(
        lines[..5],
        [
            "The key is [API_KEY].",
            "[tool] bash\n  env\n  | API_KEY=[API_KEY]\n  | exit code: 2",
            "[tool] make (failed)\n  make\n  | no rule",
            "[tool] Read (unfinished)\n  path: a",
            "Still going",
        ]
    );
}

#[test]
fn a_streamed_reply_appears_once_and_the_route_pages_both_ways() {
    let project = Project::serving("", "");
    let turn = project.root();
    turn.say("It rounds twice.");
    tool_call(&turn, json!({"toolCallId": "1", "title": "Commit", "status": "completed"}));
    turn.say("Let me look.");
    tool_call(&turn, json!({"toolCallId": "2", "title": "Look", "status": "completed"}));
    turn.finish("Done.");
    assert_eq!(outcome(&project, &turn)["text"], "It rounds twice.\n\nDone.");
    turn.say("One more thing.");
    let lines = eventually("it is stored", || {
        Some(transcript(&project, &turn)).filter(|lines| lines.len() > 6)
    });
    let ending = ["Done.", "[turn completed]", "[after its turn] One more thing."];
    assert_eq!(lines[4..], ending);

    let page =
        |query: String| project.get(&format!("/v1/threads/{}/transcript?{query}", turn.thread));
    let all = page(String::new())["items"].as_array().unwrap().clone();
    let (oldest, newest) = (page("limit=5".into()), page("limit=5&newest=true".into()));
    assert_eq!((&oldest["items"], &newest["items"]), (&json!(all[..5]), &json!(all[3..])));
    assert_eq!(page(format!("after={}", oldest["next"])), json!({"items": all[5..], "next": null}));
    assert_eq!(
        page(format!("before={}", newest["next"])),
        json!({"items": all[..3], "next": null})
    );
}
