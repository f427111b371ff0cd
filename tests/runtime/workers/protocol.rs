//! A worker that knows only `docs/protocol.md`. That page is a promise, so what this sends never changes.

use futures::{StreamExt, channel::mpsc};
use serde_json::{Value, json};
use teamwake::worker::Connection;

use super::Fleet;
use crate::rig::*;

struct Plain {
    outgoing: mpsc::UnboundedSender<String>,
    incoming: mpsc::UnboundedReceiver<String>,
    received: u64,
}

impl Plain {
    fn dial(fleet: &Fleet) -> Self {
        let ((outgoing, from_worker), (to_worker, incoming)) =
            (mpsc::unbounded(), mpsc::unbounded());
        tokio::spawn(fleet.runtime.serve_worker(Connection::new(to_worker, from_worker)));
        Self { outgoing, incoming, received: 0 }
    }

    async fn hello(&mut self, version: u32, resume: Value) -> Value {
        let params = json!({"version": version, "name": "plain", "agents": ["far", "odd"], "sessions": 2, "resume": resume});
        self.greet(params).await
    }

    async fn greet(&mut self, params: Value) -> Value {
        let answer = self.call(0, "link/hello", params).await;
        self.received = 0;
        answer
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.outgoing.unbounded_send(message.to_string()).unwrap();
    }

    fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    async fn next(&mut self) -> Value {
        self.received += 1;
        serde_json::from_str(&self.incoming.next().await.unwrap()).unwrap()
    }

    async fn call(&mut self, id: u64, method: &str, params: Value) -> Value {
        self.send(json!({"id": id, "method": method, "params": params}));
        let answer = self.next().await;
        assert_eq!((&answer["jsonrpc"], &answer["id"]), (&json!("2.0"), &json!(id)));
        answer
    }

    /// Takes a request, and returns its id and its params.
    async fn expect(&mut self, method: &str) -> (Value, Value) {
        let mut request = self.next().await;
        assert_eq!(request["method"], method);
        (request["id"].take(), request["params"].take())
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_written_from_the_page_runs_a_turn() {
    let fleet = Fleet::with(|builder| builder.permissions("far", Permissions::Allow)).await;
    let mut plain = Plain::dial(&fleet);
    let welcome = plain.hello(1, Value::Null).await["result"].take();
    assert_eq!(
        (&welcome["lease_ms"], &welcome["unused_agents"]),
        (&json!(20_000), &json!(["odd"]))
    );
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    let request = thread.prompt("count").await.unwrap();

    let (id, open) = plain.expect("session/open").await;
    assert_eq!((&open["provider"], &open["thread"]["id"]), (&json!("far"), &json!(thread.id())));
    plain.send(json!({"id": id, "result": {"state": "one"}}));
    let (run_id, run) = plain.expect("turn/run").await;
    let (turn, session) = (&run["turn"], &run["session"]);
    assert!(run["text"].as_str().unwrap().ends_with("count"));
    assert_eq!(
        (&run["mail"][0]["text"], &run["envelope"]["attempt"]),
        (&json!("count"), &json!(1))
    );

    assert_eq!(plain.call(1, "turn/begin", json!({"turn": turn})).await["result"], true);
    plain.notify("turn/began", json!({"turn": turn}));
    let usage = json!({"input_tokens": 3, "output_tokens": 4, "cost": 0.5});
    let call = json!({"title": "Read", "arguments": "a.txt", "result": "A", "status": "completed"});
    let notes = json!([{"progress": {"text": "Hm."}}, {"progress": {"tool": "Read"}}, {"call": [0, call]}, {"progress": {"usage": usage}}]);
    plain.notify("turn/progress", json!({"turn": turn, "notes": notes}));
    plain.notify("session/news", json!({"session": session, "news": {"warning": "It is plain"}}));
    let refused = plain
        .call(2, "turn/tool", json!({"turn": turn, "name": "team_status", "arguments": {}}))
        .await;
    assert_eq!(refused["error"]["data"]["code"], "no_team");
    let action = json!({"title": "Write", "detail": "", "read_only": false});
    assert_eq!(
        plain.call(3, "turn/permission", json!({"turn": turn, "action": action})).await["result"],
        true
    );
    assert_eq!(
        plain.call(4, "turn/budget", json!({"turn": turn})).await.get("result"),
        Some(&Value::Null)
    );
    plain.call(5, "turn/journal", json!({"turn": turn, "entries": ["[1]"]})).await;

    // The answer to this one is lost with its connection, and comes again on the next.
    plain.send(json!({"id": 6, "method": "session/journal", "params": {"session": session}}));
    settle().await;
    let resume = json!({"link": welcome["link"], "received": plain.received});
    let mut plain = Plain::dial(&fleet);
    assert_eq!(plain.hello(1, resume).await["result"]["received"], 10);
    assert_eq!(plain.next().await["result"], json!(["[1]"]));
    plain.notify("link/ping", json!({"at_ms": 7, "received": 8}));
    assert_eq!(plain.expect("link/pong").await.1, json!({"at_ms": 7, "received": 10}));

    plain.send(json!({"id": run_id, "result": {"reply": "42", "state": "two"}}));
    assert_eq!(request.outcome().await.unwrap().text, "42");
    assert_eq!(thread.info().await.unwrap().usage, Usage::new(3, 4, 0.5));

    let request = thread.prompt("again").await.unwrap();
    let (id, _) = plain.expect("session/usable").await;
    plain.send(json!({"id": id, "result": true}));
    let (id, _) = plain.expect("turn/run").await;
    plain.send(json!({"id": id, "result": {"error": {"kind": "fatal", "message": "no key"}}}));
    assert_eq!(request.outcome().await.unwrap().provenance.status, OutcomeStatus::Failed);

    plain.notify("worker/drain", json!({"grace_ms": 0}));
    let (id, _) = plain.expect("session/close").await;
    plain.send(json!({"id": id, "result": null}));
    assert_eq!(plain.expect("link/end").await.1["cause"], "it has drained");
}

#[tokio::test(start_paused = true)]
async fn a_thin_worker_is_given_the_tools_and_can_have_a_check() {
    let fleet = Fleet::with(|builder| builder.remote_check("far")).await;
    let mut plain = Plain::dial(&fleet);
    let hello = json!({"version": 1, "name": "thin", "agents": ["far"], "checks": ["far", "test"], "sessions": 1, "thin": true});
    assert_eq!(plain.greet(hello).await["result"]["unused_checks"], json!(["test"]));
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    let request = thread.prompt("count").await.unwrap();

    let (id, open) = plain.expect("session/open").await;
    assert_eq!(open["tools"], json!(teamwake::tools::definitions()));
    plain.send(json!({"id": id, "result": {}}));
    let (id, run) = plain.expect("turn/run").await;
    let create = json!({"turn": run["turn"], "name": "team_create", "arguments": {"name": "crew"}});
    plain.call(1, "turn/tool", create).await;
    for _ in 0..1000 {
        let notes = json!([{"progress": {"text": "."}}]);
        plain.notify("turn/progress", json!({"turn": run["turn"], "notes": notes}));
    }
    plain.send(json!({"id": id, "result": {"reply": "42"}}));

    let (id, call) = plain.expect("check/call").await;
    assert_eq!((&call["check"], &call["work"]["text"]), (&json!("far"), &json!("42")));
    plain.send(json!({"id": id, "result": {"end": "passed"}}));
    assert_eq!(request.outcome().await.unwrap().text, "42");
    let transcript = thread.transcript(None).map(|entry| entry.unwrap().kind.to_string());
    assert!(transcript.collect::<Vec<_>>().await[1].starts_with("[tool] team_create"));
    let events = fleet.events().await;
    let reports = events.iter().filter(|event| matches!(event, EventKind::Progress { .. }));
    assert!(reports.count() <= 2, "its notes are not paced");
}

#[tokio::test(start_paused = true)]
async fn a_worker_can_act_only_for_the_turns_that_it_runs() {
    let fleet = Fleet::new().await;
    let (_, _, local) = fleet.root().await;
    let mut plain = Plain::dial(&fleet);
    plain.hello(1, Value::Null).await;

    let create = json!({"turn": local.id(), "name": "team_create", "arguments": {"name": "crew"}});
    for (method, params, code) in [
        ("turn/tool", create, "turn_over"),
        ("session/journal", json!({"session": 1}), "turn_over"),
        ("turn/tool", json!({"turn": 7}), "invalid_argument"),
        ("threads/list", json!({}), "invalid_argument"),
    ] {
        assert_eq!(plain.call(1, method, params).await["error"]["data"]["code"], code, "{method}");
    }
    assert_eq!(local.call(TeamRoster::new()).await, Err(Error::NoTeam));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_does_not_keep_to_the_protocol_is_told_why_it_is_turned_away() {
    let fleet = Fleet::new().await;
    let refusal = Plain::dial(&fleet).hello(2, Value::Null).await;
    assert!(refusal["error"]["message"].as_str().unwrap().contains("version 2"), "{refusal}");
    let unknown_link = Plain::dial(&fleet).hello(1, json!({"link": "old", "received": 0})).await;
    assert_eq!(unknown_link["result"]["link"], Value::Null);

    let overcount =
        json!({"method": "link/ping", "params": {"at_ms": 0, "received": 5}}).to_string();
    for (frame, cause) in [("{".into(), "malformed"), (overcount, "more messages were counted")] {
        let mut plain = Plain::dial(&fleet);
        plain.hello(1, Value::Null).await;
        plain.outgoing.unbounded_send(frame).unwrap();
        let last = plain.incoming.collect::<Vec<_>>().await.pop().unwrap();
        assert!(last.contains("link/end") && last.contains(cause), "{last}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_cannot_point_its_transcript_to_the_mail_of_others() {
    let fleet = Fleet::new().await;
    let (_, others, _local) = fleet.root().await;
    let mut plain = Plain::dial(&fleet);
    plain.hello(1, Value::Null).await;
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    let request = thread.prompt("work").await.unwrap();
    let (id, _) = plain.expect("session/open").await;
    plain.send(json!({"id": id, "result": {}}));
    let (id, run) = plain.expect("turn/run").await;

    let sent = json!({"to": "lead", "sent": {"item": others.id(), "delivery": "queued"}});
    let notes = json!([{"sent": sent}, {"progress": {"text": "Hm."}}]);
    plain.notify("turn/progress", json!({"turn": run["turn"], "notes": notes}));
    plain.send(json!({"id": id, "result": {}}));
    request.outcome().await.unwrap();
    let transcript = thread.transcript(None).map(|entry| entry.unwrap().kind.to_string());
    assert_eq!(transcript.collect::<Vec<_>>().await[1..], ["Hm.", "[turn completed]"]);
}
