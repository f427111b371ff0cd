//! What the mock model says in each of the service's roles. It goes by the conversation alone.

use serde_json::{Value, json};

use crate::mock_model::{Answer, Request};

pub const GREETING: &str = "Ahoy";
/// The gate: no file of a coder's has a bug.
pub const TEST: &str = "! grep -r BUG --include='*.txt' .";

pub fn decide(request: &Request) -> Answer {
    let has = |tool: &str| request.tools.iter().any(|name| name == tool);
    match (has("comment"), has("write")) {
        (true, _) => plan(request),
        (_, true) => code(request),
        _ => review(request),
    }
}

/// Issues that say so are sent back by the reviewer once.
pub fn is_hard(issue: &str) -> bool {
    issue.contains("hard")
}

fn plan(request: &Request) -> Answer {
    let spawn = |name| json!({"name": name, "agent": "coder", "prompt": "Take a task."});
    let tasks = |files: &[&str]| {
        let task = |file| json!({"content": format!("{file} says {GREETING}")});
        json!({"tasks": Vec::from_iter(files.iter().map(task))})
    };
    // Each call waits until the planner has been told all that stands before it.
    let script: [(&[&str], _, _); 15] = [
        (&[], "host_ask", json!({"text": "Which greeting?"})),
        (&[GREETING], "team_create", json!({"name": "first"})),
        (&[], "team_tasks_add", tasks(&["a.txt", "b.txt"])),
        (&[], "team_spawn", spawn("ann")),
        (&[], "team_spawn", spawn("bob")),
        (&["Wrote a.txt", "Wrote b.txt"], "team_merge", json!({"member": "ann"})),
        (&[], "team_merge", json!({"member": "bob"})),
        (&[], "team_cleanup", json!({"force": true})),
        (&[], "comment", json!({"text": "first round"})),
        (&["Add c.txt"], "team_create", json!({"name": "second"})),
        (&[], "team_tasks_add", tasks(&["c.txt"])),
        (&[], "team_spawn", spawn("cy")),
        (&["Wrote c.txt"], "team_merge", json!({"member": "cy"})),
        (&[], "team_cleanup", json!({"force": true})),
        (&[], "comment", json!({"text": "second round"})),
    ];
    let (calls, told) = (request.calls(), request.prompts());
    match script.get(calls.len()) {
        Some((needs, tool, arguments)) if needs.iter().all(|text| told.contains(text)) => {
            Answer::call(tool, arguments.clone())
        }
        _ if calls.last() == Some(&"comment") => Answer::text("It greets."),
        _ => Answer::text("I wait."),
    }
}

/// Its first try has a bug, which only the gate tells it of.
fn code(request: &Request) -> Answer {
    let results = request.results();
    let Some(claimed) = results.first() else { return Answer::call("team_claim", json!({})) };
    let task = &serde_json::from_str::<Value>(claimed).unwrap()["task"];
    let (file, greeting) = task["content"].as_str().unwrap().split_once(" says ").unwrap();
    let write = |content| Answer::call("write", json!({"path": file, "content": content}));
    match *request.calls().last().unwrap() {
        "team_claim" => write("BUG"),
        "write" => Answer::call("team_tasks_complete", json!({"task_id": task["id"]})),
        _ if results.last().unwrap().contains("BUG") => write(greeting),
        _ => Answer::text(format!("Wrote {file}")),
    }
}

/// Its first verdict is prose.
fn review(request: &Request) -> Answer {
    let told = request.prompts();
    if request.calls().len() < told.matches("Is this fixed").count() {
        return Answer::call("read", json!({"path": "."}));
    }
    if !told.contains("check-failed") {
        return Answer::text("I have a view on this.");
    }
    let approved = !is_hard(&told) || request.results().last().unwrap().contains("c.txt");
    Answer::text(json!({"approved": approved, "notes": "Add c.txt"}).to_string())
}
