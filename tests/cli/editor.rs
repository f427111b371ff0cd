//! `teamwake acp`: an editor talks to a lead.

use std::fs;

use crate::rig::*;

struct Editor {
    peer: Peer,
    session: String,
}

impl Editor {
    fn connect(mut peer: Peer) -> Self {
        let agent =
            peer.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}));
        assert_eq!(agent["agentCapabilities"]["loadSession"], true);
        Self { peer, session: String::new() }
    }

    fn start(project: &Project) -> Self {
        let mut editor = Self::connect(Peer::start(project, &["acp"]));
        editor.open(json!({"cwd": project.path("work"), "mcpServers": []}));
        editor
    }

    fn open(&mut self, setup: Value) {
        self.session = text(&self.peer.call("session/new", setup)["sessionId"]);
    }

    fn lead(&self) -> &str {
        self.session.split('-').next().unwrap()
    }

    fn prompt(&mut self, text: &str) -> Value {
        let prompt = json!([{"type": "text", "text": text}]);
        self.peer.begin("session/prompt", json!({"sessionId": self.session, "prompt": prompt}))
    }

    /// A job whose lead has spawned alice and ended its turn. Returns the prompt and her turn.
    fn crew(&mut self, project: &Project) -> (Value, Turn) {
        let job = self.prompt("do the job");
        let lead = project.agents.turn(self.lead());
        lead.call("team_create", json!({"name": "crew"}));
        let alice = project.member(&lead, "alice");
        lead.finish("Alice is on it.");
        (job, alice)
    }

    fn cancel(&mut self) {
        self.peer.notify("session/cancel", json!({"sessionId": self.session}));
    }

    #[track_caller]
    fn ends(&self, job: &Value, reason: &str) {
        assert_eq!(self.peer.result(job)["stopReason"], reason, "{}", self.said());
    }

    fn updates(&self, kind: &str) -> Vec<Value> {
        let all = self.peer.all("session/update").into_iter();
        let own = all.filter(|message| message["params"]["sessionId"] == self.session);
        let updates = own.map(|message| message["params"]["update"].clone());
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn chunks(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| text(&chunk["content"]["text"])).collect()
    }

    fn said(&self) -> String {
        self.chunks("agent_message_chunk")
    }

    #[track_caller]
    fn shows(&self, kind: &str, part: &str) -> Value {
        eventually(&format!("a {kind} has {part:?}"), || {
            self.updates(kind).into_iter().find(|update| update.to_string().contains(part))
        })
    }

    fn choose(&mut self, request: &Value, kind: &str) {
        let options = request["params"]["options"].as_array().unwrap();
        let option = options.iter().find(|option| option["kind"] == kind).unwrap();
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.peer.respond(request, json!({"outcome": outcome}));
    }
}

#[test]
fn a_job_streams_its_text_its_members_and_its_board_and_ends_with_a_report() {
    let project = Project::new("", "");
    let mut editor = Editor::start(&project);
    let (job, alice) = editor.crew(&project);
    alice.update(
        json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "Read the parser"}),
    );
    let progress = editor.shows("tool_call_update", "alice: Read the parser");
    alice.call("team_tasks_add", json!({"tasks": [{"content": "the lexer"}]}));
    assert_eq!(editor.shows("plan", "the lexer")["entries"][0]["status"], "pending");
    alice.finish("her result");

    let wake = project.agents.turn(editor.lead());
    wake.say("START ");
    editor.shows("agent_message_chunk", "START");
    let long = "é".repeat(40_000) + " END";
    wake.finish(&long);
    editor.ends(&job, "end_turn");
    let said = editor.said();
    let (text, report) = said.split_once("\n\n```").unwrap();
    assert!(text == format!("Alice is on it.\n\nSTART {long}"), "{text}");
    assert!(report.contains("Left: ") && report.contains("the lexer"), "{report}");
    let done = editor.shows("tool_call_update", "alice: turn completed");
    assert!(done.to_string().contains("her result"), "{done}");
    assert_eq!(
        (&done["toolCallId"], &done["status"]),
        (&progress["toolCallId"], &json!("completed"))
    );
}

#[test]
fn each_session_has_its_own_project_with_its_config_and_data() {
    let (one, two) = (Project::new("", ""), Project::new("", ""));
    let mut command = teamwake();
    let mut editor =
        Editor::connect(Peer::of(command.arg("acp").env("XDG_STATE_HOME", one.path("state"))));
    let mut jobs = Vec::new();
    for project in [&one, &two] {
        editor.open(json!({"cwd": project.dir.path(), "mcpServers": [{"name": "tracker"}]}));
        let job = editor.prompt("hello");
        jobs.push((editor.session.clone(), job, project.agents.turn(editor.lead())));
    }
    for (session, job, turn) in jobs {
        turn.finish(&format!("I am {session}"));
        editor.session = session;
        editor.ends(&job, "end_turn");
        let said = editor.said();
        assert!(said.ends_with(&format!("I am {}", editor.session)), "{said}");
        assert!(said.contains("tracker") && said.contains("not passed on"), "{said}");
    }
    assert_eq!(fs::read_dir(one.path("state/teamwake")).unwrap().count(), 2);
}

#[test]
fn resources_reach_the_lead_and_what_cannot_be_done_is_refused_with_its_cause() {
    let project = Project::new("", "");
    let mut editor = Editor::start(&project);
    let session = editor.session.clone();
    let prompt = |blocks: Value| json!({"sessionId": session, "prompt": blocks});
    let image = json!([{"type": "image", "data": "", "mimeType": "image/png"}]);
    let unknown = json!({"sessionId": "th_1-0", "cwd": project.path("work"), "prompt": []});
    editor.peer.write("not json");
    for (method, params, cause) in [
        ("session/prompt", prompt(image), "an image"),
        ("session/prompt", prompt(json!([])), "empty"),
        ("session/prompt", prompt(json!(7)), "prompt: "),
        ("session/prompt", unknown.clone(), "no session"),
        ("session/load", unknown, "no session"),
        ("session/new", json!({"cwd": "."}), "absolute"),
        ("session/fly", json!({}), "not found"),
    ] {
        let refusal = editor.peer.refused(method, params);
        assert!(refusal.contains(cause), "{refusal}");
    }

    let blocks = json!([
        {"type": "text", "text": "compare "},
        {"type": "resource_link", "name": "a.rs", "uri": "file:///a.rs"},
        {"type": "resource", "resource": {"uri": "file:///b.md", "text": "```unsaved"}},
    ]);
    editor.peer.begin("session/prompt", prompt(blocks.clone()));
    let told = project.agents.turn(editor.lead()).text();
    assert!(
        told.contains("compare [a.rs](file:///a.rs)") && told.ends_with("````\n```unsaved\n````"),
        "{told}"
    );
    assert!(editor.peer.refused("session/prompt", prompt(blocks)).contains("still running"));
}

#[test]
fn a_members_approval_is_a_request_for_permission() {
    const ASK: &str = "session/request_permission";
    let project = Project::new("", "");
    let mut editor = Editor::start(&project);
    let (_, alice) = editor.crew(&project);

    // One that is answered elsewhere is taken back.
    let asking = alice.begin_asking(command_call("make"));
    let request = editor.peer.nth(ASK, 0);
    let call = &request["params"]["toolCall"];
    assert!(text(&call["title"]).contains("alice") && call["content"].to_string().contains("make"));
    project.output(&["approve", &text(&call["toolCallId"])]);
    assert_eq!(asking.join().unwrap(), "yes");
    assert_eq!(editor.peer.nth("$/cancel_request", 0)["params"]["requestId"], request["id"]);
    assert_eq!(editor.shows("tool_call_update", &text(&call["toolCallId"]))["status"], "completed");

    for (n, kind, verdict) in
        [(1, "reject_once", "no"), (2, "allow_once", "yes"), (3, "allow_always", "yes")]
    {
        let asking = alice.begin_asking(command_call("make"));
        let request = editor.peer.nth(ASK, n);
        editor.choose(&request, kind);
        assert_eq!(asking.join().unwrap(), verdict);
    }
    assert_eq!(alice.begin_asking(command_call("make")).join().unwrap(), "yes");
    assert_eq!(editor.peer.all(ASK).len(), 4);
}

#[test]
fn cancel_ends_the_work_of_the_whole_tree_and_the_next_prompt_is_told_so() {
    let project = Project::new("", "");
    let mut editor = Editor::start(&project);
    let (job, alice) = editor.crew(&project);
    editor.shows("agent_message_chunk", "Alice is on it.");
    editor.cancel();
    editor.ends(&job, "cancelled");
    eventually("alice is cancelled", || {
        let cancelled = project.agents.received("session/cancel");
        cancelled
            .iter()
            .any(|params| params["sessionId"] == alice.params["sessionId"])
            .then_some(())
    });

    let job = editor.prompt("never mind");
    let next = project.agents.turn(editor.lead());
    assert!(next.text().contains("child-interrupted"), "{}", next.text());
    next.finish("Fine.");
    editor.ends(&job, "end_turn");
    assert_eq!(project.agents.untaken_turns(), 0);
}

#[test]
fn a_prompt_that_is_cancelled_while_the_agent_starts_never_runs() {
    let mut project = Project::new("", "");
    project.env.push(("BEFORE".into(), "touch began; until [ -e go ]; do sleep 0.02; done".into()));
    let mut editor = Editor::start(&project);
    let job = editor.prompt("delete everything");
    eventually("the agent starts", || project.path("work/began").exists().then_some(()));
    editor.cancel();
    editor.ends(&job, "cancelled");
    fs::write(project.path("work/go"), "").unwrap();
    editor.prompt("hello");
    assert!(!project.agents.turn(editor.lead()).text().contains("delete everything"));
}

#[test]
fn a_failure_and_a_spent_budget_end_the_prompt_with_their_cause() {
    let project = Project::new("max_attempts = 1\nbudget = { turns = 3 }", "");
    let mut editor = Editor::start(&project);
    let job = editor.prompt("do the job");
    project.agents.turn(editor.lead()).fail(json!({"code": -32603, "message": "no credit"}));
    editor.ends(&job, "end_turn");
    assert!(editor.said().contains("no credit"));

    let (job, alice) = editor.crew(&project);
    alice.finish("her result");
    editor.ends(&job, "max_turn_requests");
    assert!(editor.said().contains(&format!("teamwake budget {} --max-turns", editor.lead())));
    project.output(&["budget", editor.lead(), "--max-turns", "9"]);
    editor.prompt("go on");
    assert!(project.agents.turn(editor.lead()).text().contains("her result"));
}

#[test]
fn load_replays_a_session_after_any_end_and_its_work_goes_on() {
    for is_killed in [false, true] {
        let project = Project::new("", "");
        let mut editor = Editor::start(&project);
        let (_, alice) = editor.crew(&project);
        eventually("the lead waits", || {
            let ended = project.events("turn-ended");
            (!ended.is_empty()).then_some(())
        });
        let Editor { peer, session } = editor;
        if is_killed {
            peer.kill();
        } else {
            assert!(peer.hang_up().success() && !is_alive(alice.pid));
        }

        // Another session opens the store, and nothing of the first runs.
        let mut editor = Editor::start(&project);
        let job = editor.prompt("hello");
        project.agents.turn(editor.lead()).finish("Hello.");
        editor.ends(&job, "end_turn");
        assert_eq!(project.agents.untaken_turns(), 0);

        editor.session = session;
        let setup =
            json!({"sessionId": editor.session, "cwd": project.path("work"), "mcpServers": []});
        editor.peer.call("session/load", setup);
        assert_eq!(editor.chunks("user_message_chunk"), "do the job");
        assert!(
            editor.said().starts_with("Alice is on it.") && editor.said().contains("not finished")
        );

        let job = editor.prompt("go on");
        project.agents.turn(editor.lead()).finish("Waiting.");
        project.agents.turn(&alice.thread).finish("her result");
        project.agents.turn(editor.lead()).finish("the answer");
        editor.ends(&job, "end_turn");
        assert_eq!(
            ["Alice is on it.", "the answer"].map(|part| editor.said().matches(part).count()),
            [1, 1]
        );
    }
}

#[test]
fn a_question_is_answered_with_an_option_or_the_next_prompt_and_a_reminder_keeps_the_job_open() {
    let project = Project::new("", "");
    let mut editor = Editor::start(&project);
    let (job, alice) = editor.crew(&project);
    let choose = |editor: &mut Editor, n: usize, name: &str| {
        let request = editor.peer.nth("session/request_permission", n);
        let options = request["params"]["options"].as_array().unwrap();
        let id = &options.iter().find(|option| option["name"] == name).unwrap()["optionId"];
        editor.peer.respond(&request, json!({"outcome": {"outcome": "selected", "optionId": id}}));
    };
    let ask = |turn: Turn, question: &str| {
        turn.call("host_ask", json!({"text": question, "options": ["sled", "SQLite"]}));
        turn.finish("asked");
        eventually("alice is blocked", || {
            project.output(&["status"]).contains("blocked").then_some(())
        });
    };
    let next = |kind: &str, said: &str| {
        let turn = project.agents.turn(&alice.thread);
        assert!(turn.kinds() == [kind] && turn.text().contains(said), "{}", turn.text());
        turn
    };
    ask(alice.clone(), "Which database?");
    editor.shows("tool_call", "alice asks you: Which database?");
    choose(&mut editor, 0, "SQLite");
    ask(next("answer", "SQLite"), "May I?");
    choose(&mut editor, 1, "Decline to answer");
    ask(next("question-declined", "May I?"), "Which cache?");
    choose(&mut editor, 2, "Write an answer");
    editor.ends(&job, "end_turn");
    assert!(editor.said().contains("The job is not finished."), "{}", editor.said());

    let job = editor.prompt("none at all");
    let turn = next("answer", "none at all");
    let timer = turn.call("thread_remind", json!({"text": "look", "after_s": 9000}));
    turn.finish("her result");
    editor.shows("tool_call", "alice waits for a reminder at");
    project.output(&["cancel-timer", &text(&timer["timer"])]);
    let lead = project.agents.turn(editor.lead());
    assert_eq!(lead.kinds(), ["child-completed"]);
    lead.finish("All done.");
    editor.ends(&job, "end_turn");
    assert!(editor.said().contains("All done."));
}
