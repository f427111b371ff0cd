//! The guarantees from outside: the host over HTTP, agents over ACP and MCP, and real kills.
//!
//! To show that nothing woke a thread, a test prompts it and finds only that prompt in its turn.

use crate::rig::*;

#[test]
fn cleanup_leaves_no_wake_even_after_a_kill() {
    let mut project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    for n in 0..3 {
        beta.call("team_message", json!({"to": "lead", "text": format!("result-{n}")}));
        assert_eq!(lead.call("team_shutdown", json!({"member": "beta"}))["status"], "stopping");
    }
    lead.call("team_shutdown", json!({"member": "beta", "force": true}));
    let unread = lead.call("team_cleanup", json!({}))["unread"].clone();
    assert_eq!([0, 1, 2].map(|n| text(&unread[n]["text"])), ["result-0", "result-1", "result-2"]);
    lead.finish("done");
    project.reaches(&lead.thread, "idle");

    project.restart();
    project.prompt(&lead.thread, "something else");
    let later = project.agents.turn(&lead.thread);
    assert_eq!((later.kinds(), project.agents.untaken_turns()), (vec!["prompt".into()], 0));
    assert_eq!(later.call("team_results", json!({"team": "crew"}))["items"], unread);
    assert_eq!(project.thread(&beta.thread)["status"], "stopped");
}

#[test]
fn the_hosts_cleanup_drops_mail_behind_a_busy_lead() {
    let project = Project::serving("", "");
    let lead = project.root();
    let team = text(&lead.call("team_create", json!({"name": "crew"}))["team"]);
    let item = text(
        &project.member(&lead, "beta").call("team_message", json!({"to": "lead", "text": "late"}))
            ["item"],
    );
    assert_eq!(
        project.post(&format!("/v1/teams/{team}/cleanup"), json!({"force": true}))["unread"][0]["text"],
        "late"
    );
    let item = project.get(&format!("/v1/items/{item}"));
    assert_eq!([&item["state"], &item["reason"]], ["dropped", "team-archived"]);

    lead.fail(json!({"code": -32603, "message": "the model is down"}));
    assert_eq!(project.agents.turn(&lead.thread).kinds(), ["prompt"]);
}

#[test]
fn a_wake_names_each_child_and_what_was_covered() {
    let project = Project::serving("", "");
    let parent = project.root();
    let children = [0, 1, 2].map(|n| {
        let child = project
            .agents
            .turn(&text(&parent.call("thread_spawn", json!({"prompt": "work"}))["thread"]));
        child.finish(&format!("output-{n}"));
        project.reaches(&child.thread, "idle");
        child
    });
    let waited = parent.call("thread_wait", json!({"threads": [children[0].thread]}));
    assert_eq!(waited["outcomes"][0]["text"], "output-0");
    parent.finish("");

    let wake = project.agents.turn(&parent.thread);
    let outcome = |child: &Turn| json!({"thread": child.thread, "name": null, "requests": [child.first()], "turn": child.envelope()["turn"], "status": "completed", "left": []});
    let item = |id, child: &Turn| json!({"id": id, "kind": "child-completed", "from": child.thread, "team": null, "redelivered": false, "outcome": outcome(child)});
    let expected = json!({
        "version": 1, "thread": "th_1", "turn": "tn_1_2", "attempt": 1, "initiator": "system",
        "items": [item("it_1_3", &children[1]), item("it_1_4", &children[2])],
        "covered": [{"item": "it_1_2", "outcome": outcome(&children[0]), "covered_by": "tn_1_1"}],
        "left": [],
    });
    assert_eq!(wake.envelope(), &expected);
    assert!(wake.text().contains("output-2") && !wake.text().contains("output-0"));
}

#[test]
fn a_killed_server_restores_the_session_with_a_fresh_token() {
    let mut project = Project::serving("", "");
    let first = project.root();
    let second = project.prompt(&first.thread, "do not lose me");
    project.restart();

    let retry = project.agents.turn(&first.thread);
    let items = &retry.envelope()["items"];
    assert_eq!([&items[0]["id"], &items[1]["id"]], [&first.first(), &second]);
    assert_eq!([&items[0]["redelivered"], &items[1]["redelivered"]], [true, false]);
    assert!(retry.text().contains("An earlier turn was cut short"));
    assert_eq!(retry.params["sessionId"], first.params["sessionId"]);
    assert_ne!(retry.authorization(), first.authorization());
    // What the load replayed is no part of the reply.
    retry.finish("survived");
    assert_eq!(project.outcome(&second), ("completed".into(), "survived".into()));
}

#[test]
fn shutdown_needs_no_cooperation() {
    let project = Project::serving("shutdown_deadline = '100ms'", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    beta.ignore_cancellation();
    lead.call("team_shutdown", json!({"member": "beta"}));
    project.reaches(&beta.thread, "stopped");
    assert_eq!(project.agents.received("session/cancel").len(), 1);
    eventually("the agent has ended", || (!is_alive(beta.pid)).then_some(()));
    assert_eq!(beta.mcp("tools/list", json!({})).0, 401);
}

#[test]
fn authority_comes_from_the_token() {
    let project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    assert_ne!(beta.pid, lead.pid);
    assert!(beta.refused("team_cleanup", json!({"force": true})).contains("only the lead"));
    assert!(
        lead.refused("team_message", json!({"to": "bta", "text": "hi"})).contains("lead, beta")
    );
    assert!(lead.refused("team_status", json!({"verbose": true})).contains("unknown field"));

    let prompt = project.url(&format!("/v1/threads/{}/prompt", lead.thread));
    assert_eq!(request(&prompt, &[("Authorization", &beta.authorization())], Some("{}")).0, 401);
    assert_eq!(
        request(&beta.mcp_url(), &[("Authorization", &project.authorization())], Some("{}")).0,
        401
    );
    beta.finish("done");
    project.reaches(&beta.thread, "idle");
    assert!(
        beta.refused("team_message", json!({"to": "lead", "text": "psst"}))
            .contains("turn is over")
    );
}

#[test]
fn a_wait_whose_client_hangs_up_covers_nothing() {
    use std::io::Write;
    // With one slot, the child can start only when the parent's wait has given that slot up.
    // So the child's turn shows that the wait has begun.
    let project = Project::serving("[limits]\nconcurrent_turns = 1", "");
    let parent = project.root();
    let child = text(&parent.call("thread_spawn", json!({"prompt": "work"}))["thread"]);
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "thread_wait"}}).to_string();
    let address = parent.mcp_url().replace("http://", "").replace("/mcp", "");
    let mut socket = std::net::TcpStream::connect(&address).unwrap();
    let head = format!(
        "POST /mcp HTTP/1.1\r\nHost: {address}\r\nAuthorization: {}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n",
        parent.authorization(),
        body.len()
    );
    socket.write_all((head + &body).as_bytes()).unwrap();
    let work = project.agents.turn(&child);
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    std::io::copy(&mut socket, &mut std::io::sink()).unwrap();

    work.finish("precious");
    project.reaches(&child, "idle");
    parent.finish("");
    assert!(project.agents.turn(&parent.thread).text().contains("precious"));
}
