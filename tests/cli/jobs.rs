//! What is left of a job, and the commands that hold one or get it going again.

use crate::rig::*;

#[test]
fn run_exits_with_four_until_nothing_is_left() {
    let project = Project::new("", "");
    let run = project.spawn(&["run", "the job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    lead.call("team_tasks_add", json!({"tasks": [{"content": "write \u{1b}[31m the docs"}]}));
    lead.finish("all done");
    let output = run.wait();
    let said = stderr(&output);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(4), &b"all done\n"[..]));
    assert!(
        said.contains("Left: task_3 is pending, unassigned") && !said.contains('\u{1b}'),
        "{said}"
    );
    assert!(project.output(&["why", "it_1_1"]).contains("Left: task_3"));

    let run = project.spawn(&["run", "--resume", "--json", "finish what is left"]);
    let lead = project.agents.turn("th_1");
    assert!(lead.text().contains("this is left:\n- task_3"), "{}", lead.text());
    lead.call("team_tasks_complete", json!({"task_id": "task_3"}));
    lead.finish("now it is");
    let outcome: Value = serde_json::from_str(&stdout(&run.wait())).unwrap();
    assert_eq!(outcome["left"], json!([]));
}

#[test]
fn status_and_why_name_a_rate_limit_and_resume_lifts_it() {
    let project = Project::serving("", "");
    let turn = project.root();
    turn.fail(json!({"code": -32603, "message": "429 rate limit; try again in 20 hours"}));
    eventually("the backoff", || project.events("rate-limited").pop());
    for args in [&["status"][..], &["why", "th_1"], &["why", "it_1_1"]] {
        let said = project.output(args);
        assert!(said.contains("resume --agent main"), "{args:?}: {said}");
    }
    project.output(&["resume", "--agent", "main"]);
    assert_eq!(project.agents.turn("th_1").first(), turn.first());
    assert_eq!(project.get("/v1/agents")["agents"][0]["rate_limited_until"], Value::Null);
}

#[test]
fn a_job_is_suspended_resumed_and_retried() {
    let project = Project::serving("max_attempts = 1", "");
    let request = project.root().first();
    project.output(&["suspend", "th_1"]);
    project.reaches("th_1", "paused");
    assert!(project.output(&["why", "th_1"]).contains("`teamwake resume th_1`"));
    project.output(&["resume", "th_1"]);
    let again = project.agents.turn("th_1");
    assert_eq!(again.first(), request);
    again.fail(json!({"code": -32603, "message": "broken"}));
    assert_eq!(project.outcome(&request).0, "failed");

    assert_eq!(project.output(&["retry", &request]), "it_1_2 asks again.\n");
    project.agents.turn("th_1").finish("done");
    assert_eq!(project.outcome("it_1_2"), ("completed".into(), "done".into()));
}

#[test]
fn the_host_reassigns_a_task_and_completes_it_with_a_result() {
    let project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    project.member(&lead, "beta");
    lead.call("team_tasks_add", json!({"tasks": [{"content": "one"}]}));
    let path = |verb: &str| format!("/v1/teams/tm_2/tasks/task_4/{verb}");
    assert_eq!(project.call(&path("update"), Some("{}")).0, 400);
    assert_eq!(project.post(&path("update"), json!({"assignee": "beta"}))["assignee"], "beta");
    project.post(&path("complete"), json!({"result": "by hand"}));
    assert_eq!(lead.call("team_tasks_list", json!({}))["tasks"][0]["result"], "by hand");
}
