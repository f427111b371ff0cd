//! `teamwake mcp`: the user's own agent leads.

use std::fs;

use crate::rig::*;

/// The user's agent, as an MCP client.
struct Own {
    peer: Peer,
}

impl Own {
    fn start(project: &Project) -> Self {
        Self::with(project, json!({}))
    }

    fn with(project: &Project, capabilities: Value) -> Self {
        let mut peer = Peer::start(project, &["mcp"]);
        let client = json!({"name": "own", "version": "1"});
        peer.call(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client}),
        );
        peer.notify("notifications/initialized", json!({}));
        Self { peer }
    }

    fn begin(&mut self, tool: &str, arguments: Value) -> Value {
        self.peer.begin("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// The structured result, which the text must say too.
    #[track_caller]
    fn result(&self, id: &Value) -> Value {
        let result = self.peer.result(id);
        assert_eq!(result["isError"], false, "{result}");
        let as_text: Value = serde_json::from_str(&text(&result["content"][0]["text"])).unwrap();
        assert_eq!(as_text, result["structuredContent"]);
        as_text
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.result(&id)
    }

    #[track_caller]
    fn refused(&mut self, tool: &str, arguments: Value) -> String {
        let id = self.begin(tool, arguments);
        let result = self.peer.result(&id);
        assert_eq!(result["isError"], true, "{result}");
        text(&result["content"][0]["text"])
    }

    #[track_caller]
    fn wait(&mut self) -> Value {
        let waited = self.call("thread_wait", json!({}));
        assert_eq!(waited["timed_out"], false, "{waited}");
        waited
    }

    /// What it would be told now.
    fn look(&mut self) -> String {
        self.call("thread_wait", json!({"timeout_s": 0})).to_string()
    }

    fn member(&mut self, project: &Project, name: &str) -> Turn {
        let spawned = self.call("team_spawn", json!({"name": name, "prompt": "work"}));
        project.agents.turn(&text(&spawned["thread"]))
    }

    fn crew(project: &Project, capabilities: Value) -> (Self, Turn) {
        let mut own = Self::with(project, capabilities);
        own.call("team_create", json!({"name": "crew"}));
        let alice = own.member(project, "alice");
        (own, alice)
    }
}

#[test]
fn each_piece_of_news_comes_once_with_whatever_is_called_next() {
    let project = Project::new("max_attempts = 1", "");
    let (mut own, alice) = Own::crew(&project, json!({}));
    let bob = own.member(&project, "bob");

    alice.call("team_message", json!({"to": "lead", "text": "first-word"}));
    assert_eq!(own.call("team_status", json!({}))["news"]["items"][0]["text"], "first-word");
    alice.call("team_message", json!({"to": "lead", "text": "second-word"}));
    let refusal = own.refused("team_merge", json!({"member": "nobody"}));
    assert!(refusal.contains("nobody") && refusal.contains("second-word"), "{refusal}");

    // A wait holds up no other call, and ends with the first reply.
    let waiting = own.begin("thread_wait", json!({}));
    own.call("team_tasks_add", json!(r#"{"tasks": {"content": "the rest"}}"#));
    alice.finish("her result");
    let waited = own.result(&waiting);
    assert_eq!(waited["outcomes"][0]["text"], "her result");
    assert_eq!(waited["waiting_for"][0]["name"], "bob");

    bob.fail(json!({"code": -32603, "message": "no credit"}));
    let waited = own.wait();
    assert_eq!(waited["outcomes"][0]["status"], "failed");
    assert_eq!(waited["left"][0]["kind"], "task");
    let again = own.look();
    assert!(!["-word", "her result", "no credit"].iter().any(|old| again.contains(old)), "{again}");
}

#[test]
fn a_question_stays_open_until_the_lead_answers_it() {
    let project = Project::new("", "");
    let (mut own, alice) = Own::crew(&project, json!({}));
    alice.call("team_message", json!({"to": "lead", "text": "which port?", "ask": true}));
    alice.finish("");
    let question = own.wait()["news"]["items"][0].clone();
    assert_eq!(question["text"], "which port?");

    let waited = own.wait();
    assert_eq!(waited["waiting_for"][0]["needs_your_answer_to"][0], question["id"]);
    assert!(text(&waited["advice"]).contains("team_message") && waited["news"].is_null());
    own.call("team_message", json!({"to": "alice", "text": "8080"}));
    let answer = project.agents.turn(&alice.thread).envelope()["items"][0].clone();
    assert_eq!((&answer["answers"], &answer["kind"]), (&question["id"], &json!("request")));
}

#[test]
fn the_team_and_what_it_was_not_told_survive_any_end() {
    let project = Project::new("", "");
    let (mut own, mut alice) = Own::crew(&project, json!({}));
    for end in ["stdin", "TERM", "HUP", "KILL"] {
        alice.call("team_message", json!({"to": "lead", "text": "was-told"}));
        assert!(own.look().contains("was-told"));
        alice.call("team_message", json!({"to": "lead", "text": "not-told"}));
        match end {
            "stdin" => assert!(own.peer.hang_up().success()),
            "KILL" => own.peer.kill(),
            signal => assert!(own.peer.end(signal).success()),
        }
        assert!(end == "KILL" || !is_alive(alice.pid), "{end} left the agent running");

        own = Own::start(&project);
        let news = own.look();
        assert_eq!([news.matches("was-told").count(), news.matches("not-told").count()], [0, 1]);
        alice = project.agents.turn(&alice.thread);
    }
    alice.finish("her result");
    assert_eq!(own.wait()["outcomes"][0]["text"], "her result");
}

#[test]
fn a_cancelled_call_loses_nothing() {
    let project = Project::new("", "");
    let (mut own, alice) = Own::crew(&project, json!({}));
    let waiting = own.begin("thread_wait", json!({}));
    own.call("team_status", json!({}));
    own.peer.notify("notifications/cancelled", json!({"requestId": waiting}));
    own.call("team_status", json!({}));
    alice.call("team_message", json!({"to": "lead", "text": "one-word"}));
    assert!(own.look().contains("one-word"));

    // A client may cancel a call that it has had the result of. One whose time ran out has not.
    for (reason, times) in [("AbortError: The operation was aborted.", 0), ("Request timed out", 1)]
    {
        alice.call("team_message", json!({"to": "lead", "text": "two-words"}));
        let call = own.begin("team_status", json!({}));
        own.result(&call);
        own.peer.notify("notifications/cancelled", json!({"requestId": call, "reason": reason}));
        let told = if times == 0 { own.look() + &own.look() } else { own.wait().to_string() };
        assert_eq!(told.matches("two-words").count(), times, "{reason}");
    }
}

#[test]
fn nothing_is_made_before_the_first_call_and_a_bad_config_is_told_to_the_model() {
    let project = Project::new("", "");
    let mut own = Own::start(&project);
    let tools = own.peer.call("tools/list", json!({}));
    assert_eq!(tools["tools"].as_array().unwrap().len(), teamwake::External::role().tools().len());
    assert!(!project.path("data").exists());
    let told = format!("{tools}{}", own.peer.heard()[0]).to_lowercase();
    for untrue in ["end your turn", "you are woken", "wake you later", "wakes you", "is your own"] {
        assert!(!told.contains(untrue), "the lead is told {untrue:?}");
    }

    let config = fs::read_to_string(project.path("teamwake.toml")).unwrap();
    fs::write(project.path("teamwake.toml"), format!("max_atempts = 2\n{config}")).unwrap();
    assert!(own.refused("team_create", json!({"name": "crew"})).contains("max_atempts"));
    fs::write(project.path("teamwake.toml"), config).unwrap();
    own.call("team_create", json!({"name": "crew"}));
    assert!(own.refused("thread_wait", json!({"timeout_s": 99})).contains("call again"));
}

#[test]
fn under_a_member_it_offers_no_tools() {
    let mut project = Project::new("", "");
    project.env.push(("TEAMWAKE_PROCESS".into(), "agent@store".into()));
    let mut own = Own::start(&project);
    assert_eq!(own.peer.call("tools/list", json!({}))["tools"], json!([]));
    assert!(own.refused("team_create", json!({"name": "crew"})).contains("no tools"));
    assert!(!project.path("data").exists());
}

#[test]
fn without_elicitation_the_lead_is_told_once_what_the_user_has_to_type() {
    let project = Project::new("", "");
    let (mut own, alice) = Own::crew(&project, json!({}));
    let asking = alice.begin_asking(command_call("make"));
    let news = own.wait()["news"]["items"].clone();
    assert_eq!(news.as_array().unwrap().len(), 1, "{news}");
    let notice = text(&news[0]["text"]);
    let command = notice.split('`').find(|part| part.starts_with("teamwake approve ")).unwrap();
    assert!(!own.look().contains("teamwake approve"));
    project.output(&["approve", command.split(' ').nth(2).unwrap()]);
    assert_eq!(asking.join().unwrap(), "yes");
}

#[test]
fn with_elicitation_the_user_is_asked() {
    let project = Project::new("", "");
    let (mut own, alice) = Own::crew(&project, json!({"elicitation": {}}));
    let choose = |answer| json!({"action": "accept", "content": {"answer": answer}});
    for (n, (response, verdict)) in
        [(choose("deny"), "no"), (choose("allow"), "yes"), (choose("always"), "yes")]
            .into_iter()
            .enumerate()
    {
        let asking = alice.begin_asking(command_call("make"));
        let form = own.peer.nth("elicitation/create", n);
        let message = text(&form["params"]["message"]);
        assert!(["alice", "crew", "make"].iter().all(|part| message.contains(part)), "{message}");
        own.peer.respond(&form, response);
        assert_eq!(asking.join().unwrap(), verdict);
    }
    assert_eq!(alice.begin_asking(command_call("make")).join().unwrap(), "yes");

    // One that is dismissed goes to the lead.
    let edit = json!({"toolCallId": "e", "title": "Edit", "kind": "edit"});
    let asking = alice.begin_asking(edit);
    let form = own.peer.nth("elicitation/create", 3);
    own.peer.respond(&form, json!({"action": "cancel"}));
    let notice = text(&own.wait()["news"]["items"][0]["text"]);
    project
        .output(&["deny", notice.split([' ', '`']).find(|word| word.starts_with("ap_")).unwrap()]);
    assert_eq!(asking.join().unwrap(), "no");
}

#[test]
fn a_stateless_client_is_asked_in_place_of_a_result() {
    let project = Project::new("", "");
    let mut peer = Peer::start(&project, &["mcp"]);
    let call = |name: &str, arguments: Value| {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "own", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        });
        json!({"name": name, "arguments": arguments, "_meta": meta})
    };
    let spawned = peer.call("tools/call", call("thread_spawn", json!({"prompt": "work"})));
    let child = project.agents.turn(&text(&spawned["structuredContent"]["thread"]));
    let mut wait = call("thread_wait", json!({}));
    let waiting = peer.begin("tools/call", wait.clone());
    let asking = child.begin_asking(command_call("make"));
    let questions = peer.result(&waiting)["inputRequests"].clone();
    let id = questions.as_object().unwrap().keys().next().unwrap();
    wait["inputResponses"] = json!({id: {"action": "accept", "content": {"answer": "allow"}}});
    let waiting = peer.begin("tools/call", wait);
    assert_eq!(asking.join().unwrap(), "yes");
    child.finish("made");
    assert_eq!(peer.result(&waiting)["structuredContent"]["outcomes"][0]["text"], "made");
}

#[test]
fn a_second_sessions_team_is_taken_over_by_the_next_session() {
    let project = Project::new("", "");
    let mut idle = Own::start(&project);
    idle.look();
    let (busy, alice) = Own::crew(&project, json!({}));
    assert!(idle.peer.hang_up().success() && busy.peer.hang_up().success());
    assert_eq!(project.output(&["runs"]).lines().count(), 1);
    assert!(project.refusal(&["run", "--resume", "th_1000001"]).contains("your own agent"));

    let mut next = Own::start(&project);
    assert!(next.look().contains("has left you the work of alice"));
    assert!(!next.look().contains("has left you"));
    project.agents.turn(&alice.thread).finish("her result");
    assert_eq!(next.wait()["outcomes"][0]["text"], "her result");
}

#[test]
fn a_question_is_put_in_a_form_and_if_that_is_dismissed_it_ends_the_leads_wait() {
    let project = Project::new("", "");
    let (mut own, alice) = Own::crew(&project, json!({"elicitation": {}}));
    alice.call("host_ask", json!({"text": "Which database?", "options": ["sled", "SQLite"]}));
    alice.finish("asked");
    let form = own.peer.nth("elicitation/create", 0);
    assert!(text(&form["params"]["message"]).contains("alice of the team crew asks you"));
    own.peer.respond(&form, json!({"action": "accept", "content": {"answer": "1"}}));
    let turn = project.agents.turn(&alice.thread);
    assert!(turn.kinds() == ["answer"] && turn.text().contains("sled"), "{}", turn.text());

    let asked = text(&turn.call("host_ask", json!({"text": "Which cache?"}))["question"]);
    turn.finish("asked");
    let form = own.peer.nth("elicitation/create", 1);
    own.look();
    let wait = own.begin("thread_wait", json!({}));
    own.peer.respond(&form, json!({"action": "cancel"}));
    let advice = text(&own.result(&wait)["advice"]);
    assert!(advice.contains(&format!("teamwake answer {asked} ANSWER")), "{advice}");
    assert!(own.look().contains("Which cache?"));
    project.output(&["answer", &asked, "none"]);
    let turn = project.agents.turn(&alice.thread);
    turn.call("thread_remind", json!({"text": "look", "after_s": 9000}));
    turn.finish("later");
    eventually("alice is awaited, with no question", || {
        let seen = own.look();
        (seen.contains("for a reminder, is not done") && !seen.contains("teamwake answer"))
            .then_some(())
    });
}

#[test]
fn the_lead_is_told_what_each_agent_is_for() {
    let project = Project::new("", "description = 'Writes code'");
    let tools = Own::start(&project).peer.call("tools/list", json!({})).to_string();
    assert!(tools.contains("Which agent runs it: main (Writes code)."), "{tools}");
    assert!(!project.path("data").exists());
}
