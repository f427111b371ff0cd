//! Agents that misbehave. Each gives a clear error or a retry, and loses nothing.

use crate::rig::*;

/// Runs a request on an agent with this command, and returns why it failed and after how many tries.
fn failure(command: Value) -> (String, usize) {
    let project = Project::serving(
        "max_attempts = 2\nstart_timeout = '3s'",
        &format!("[agents.broken]\ncommand = {command}"),
    );
    let (thread, request) = project.begin(json!({"agent": "broken"}));
    let (status, cause) = project.outcome(&request);
    assert_eq!((&*status, &project.thread(&thread)["parked"]), ("failed", &json!(cause)));
    assert_eq!(project.get(&format!("/v1/items/{request}"))["text"], "begin");
    // Other agents still work.
    project.root().call("team_create", json!({"name": "crew"}));
    (cause, project.events("session-failed").len())
}

#[test]
fn a_missing_agent_fails_at_once_and_is_named() {
    let (cause, tries) = failure(json!("no-such-agent acp"));
    assert!(
        cause.starts_with("cannot run `no-such-agent`: ")
            && cause.contains("install it")
            && tries == 1,
        "{cause}"
    );
}

#[test]
fn an_agent_that_exits_at_once_is_quoted() {
    let (cause, tries) = failure(json!(["sh", "-c", "echo please log in >&2; exit 3"]));
    assert!(
        cause.starts_with("the agent ended (exit status: 3)")
            && cause.ends_with("printed:\nplease log in")
            && tries == 2,
        "{cause}"
    );
}

#[test]
fn an_agent_that_hangs_is_given_up() {
    assert_eq!(failure(json!("sleep 600")), ("the agent did not start within 3s".into(), 2));
}

#[test]
fn an_agent_that_prints_only_garbage_is_quoted() {
    let (cause, _) = failure(json!(["sh", "-c", r"printf 'Usage: \377\376 {\n'; sleep 1"]));
    assert!(cause.ends_with("printed:\nUsage: \u{fffd}\u{fffd} {"), "{cause}");
}

#[test]
fn an_agent_that_prints_one_endless_line_is_cut_off() {
    let project = Project::serving("", "");
    let turn = project.root();
    turn.write(&vec![b'x'; 33 << 20]);
    assert_eq!(project.agents.turn(&turn.thread).first(), turn.first());
    assert!(text(&project.events("turn-ended")[0]["cause"]).contains("a line of more than 32 MiB"));
}

#[test]
fn garbage_between_messages_is_passed_over() {
    let project =
        Project::serving("", "env = { BEFORE = 'echo Welcome; head -c 300000 /dev/zero >&2' }");
    let turn = project.root();
    turn.write(b"\xff\xfe\n\n{\"half\":\n[1]\n{\"not\":\"rpc\"}\r\n");
    turn.finish("still fine");
    assert_eq!(project.outcome(&turn.first()), ("completed".into(), "still fine".into()));
}

#[test]
fn a_flood_of_output_is_bounded() {
    let project = Project::serving("", "");
    let turn = project.root();
    for _ in 0..3000 {
        turn.say(&"word ".repeat(400));
    }
    turn.finish("");
    let (status, reply) = project.outcome(&turn.first());
    assert!(
        status == "completed"
            && reply.ends_with("[the reply was cut at 4 MiB]")
            && reply.len() < (4 << 20) + 100
    );
    assert!(
        project.events("progress").iter().all(|event| event.to_string().len() < (1 << 20) + 1000)
    );
}

#[test]
fn an_agent_that_dies_mid_turn_is_replaced_and_the_turn_retried() {
    let project = Project::serving("", "");
    let first = project.root();
    first.say("half an answer");
    first.die();
    let retry = project.agents.turn(&first.thread);
    assert_eq!(
        (retry.first(), &retry.envelope()["attempt"], is_alive(first.pid)),
        (first.first(), &json!(2), false)
    );
    assert_eq!(first.mcp("tools/list", json!({})).0, 401);
    retry.finish("a whole answer");
    assert_eq!(project.outcome(&first.first()), ("completed".into(), "a whole answer".into()));
}
