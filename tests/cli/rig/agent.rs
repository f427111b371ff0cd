//! A scripted ACP agent. Its process only joins its stdio to a socket, where the test is the agent.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread::JoinHandle,
};

use serde_json::{Value, json};

use super::{eventually, request, text};

#[derive(Default)]
struct Shared {
    turns: Vec<Turn>,
    /// Every message that any process has received.
    received: Vec<Value>,
    sessions: usize,
    /// Whether `initialize` offers `session/resume`.
    can_resume: bool,
    lacks_http: bool,
    /// Whether it refuses to restore any session.
    forgets: bool,
    /// The processes that do not answer `session/cancel`.
    ignore_cancellation: Vec<u32>,
    modes: Vec<&'static str>,
    /// What it calls itself in `initialize`.
    name: Option<&'static str>,
    /// What a new session offers in place of the usual config options.
    offer: Option<Value>,
}

pub struct Agents {
    port: u16,
    shared: Arc<Mutex<Shared>>,
}

/// One `session/prompt`, open until the test ends it.
#[derive(Clone)]
pub struct Turn {
    pub pid: u32,
    pub thread: String,
    pub params: Value,
    /// The parameters that its session was opened with.
    pub setup: Value,
    id: Value,
    socket: Arc<TcpStream>,
    shared: Arc<Mutex<Shared>>,
}

impl Agents {
    pub fn listen() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let agents = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = agents.shared.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || serve(socket.into(), &shared));
            }
        });
        agents
    }

    /// The agent's command, as TOML. The script in `BEFORE` runs first.
    pub fn command(&self) -> String {
        let relay = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}; echo $$ >&3; cat <&0 >&3 & exec cat <&3",
            self.port
        );
        json!(["bash", "-c", format!("eval \"$BEFORE\"\n{relay}")]).to_string()
    }

    #[track_caller]
    pub fn turn(&self, thread: &str) -> Turn {
        eventually(&format!("a turn of {thread} starts"), || {
            let turns = &mut self.shared.lock().unwrap().turns;
            let at = turns.iter().position(|turn| turn.thread == thread)?;
            Some(turns.remove(at))
        })
    }

    pub fn untaken_turns(&self) -> usize {
        self.shared.lock().unwrap().turns.len()
    }

    /// The parameters of each call of this method so far.
    pub fn received(&self, method: &str) -> Vec<Value> {
        let received = &self.shared.lock().unwrap().received;
        received
            .iter()
            .filter(|message| message["method"] == method)
            .map(|message| message["params"].clone())
            .collect()
    }

    pub fn offer_no_http(&self) {
        self.shared.lock().unwrap().lacks_http = true;
    }

    pub fn offer_resume(&self) {
        self.shared.lock().unwrap().can_resume = true;
    }

    pub fn offer_modes(&self, modes: &[&'static str]) {
        self.shared.lock().unwrap().modes = modes.into();
    }

    pub fn call_itself(&self, name: &'static str) {
        self.shared.lock().unwrap().name = Some(name);
    }

    pub fn offer(&self, settings: Value) {
        self.shared.lock().unwrap().offer = Some(settings);
    }

    pub fn forget_sessions(&self) {
        self.shared.lock().unwrap().forgets = true;
    }
}

fn send(mut socket: &TcpStream, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    // The runtime may have ended this agent, which several tests expect.
    let _ = socket.write_all(format!("{message}\n").as_bytes());
}

fn serve(socket: Arc<TcpStream>, shared: &Arc<Mutex<Shared>>) {
    let mut lines = BufReader::new(&*socket).lines().map_while(Result::ok);
    let Some(pid) = lines.next().map(|pid| pid.parse().unwrap()) else { return };
    let mut setup = Value::Null;
    let mut prompt = Value::Null;
    for message in lines.map_while(|line| serde_json::from_str::<Value>(&line).ok()) {
        let id = &message["id"];
        let params = &message["params"];
        let mut state = shared.lock().unwrap();
        let reply = |result: Value| send(&socket, json!({"id": id, "result": result}));
        let refuse = |message: &str| {
            send(&socket, json!({"id": id, "error": {"code": -32602, "message": message}}))
        };
        let modes: Vec<_> = state.modes.iter().map(|mode| json!({"value": mode})).collect();
        let options = json!([{"id": "model", "currentValue": "standard"}, {"id": "mode", "currentValue": "build", "options": modes}]);
        state.received.push(message.clone());
        match message["method"].as_str().unwrap_or_default() {
            "initialize" => {
                let sessions = if state.can_resume { json!({"resume": {}}) } else { json!({}) };
                let capabilities = json!({"loadSession": true, "mcpCapabilities": {"http": !state.lacks_http}, "sessionCapabilities": sessions});
                reply(
                    json!({"protocolVersion": 1, "agentInfo": {"name": state.name}, "agentCapabilities": capabilities, "_meta": {"steering": {"supported": true}}}),
                );
            }
            "session/new" => {
                setup = params.clone();
                state.sessions += 1;
                let mut result = state.offer.clone().unwrap_or(json!({"configOptions": options}));
                result["sessionId"] = format!("session-{}", state.sessions).into();
                reply(result);
            }
            "session/load" | "session/resume" if state.forgets => refuse("no such session"),
            "session/load" | "session/resume" => {
                setup = params.clone();
                send(&socket, update(&params["sessionId"], chunk("replayed history")));
                reply(json!({"configOptions": options}));
            }
            "session/set_config_option" if params["value"] == "imaginary" => {
                refuse("no such value")
            }
            "session/set_config_option" => reply(json!({"configOptions": options})),
            "session/set_mode" => {
                // As Gemini does.
                let news = format!("[MODE_UPDATE] {}", text(&params["modeId"]));
                send(&socket, update(&params["sessionId"], chunk(&news)));
                reply(json!({}));
            }
            "_session/steering" if params["prompt"][0]["text"] == "too late" => {
                reply(json!({"outcome": "promptRequired"}))
            }
            "_session/steering" => reply(json!({"outcome": "injected"})),
            "session/prompt" => {
                prompt = id.clone();
                state.turns.push(Turn {
                    pid,
                    thread: text(&params["_meta"]["teamwake"]["thread"]),
                    params: params.clone(),
                    setup: setup.clone(),
                    id: id.clone(),
                    socket: socket.clone(),
                    shared: shared.clone(),
                });
            }
            "session/cancel" if !state.ignore_cancellation.contains(&pid) => {
                send(&socket, json!({"id": prompt, "result": {"stopReason": "cancelled"}}));
            }
            _ => {}
        }
    }
}

fn update(session: &Value, update: Value) -> Value {
    json!({"method": "session/update", "params": {"sessionId": session, "update": update}})
}

fn chunk(text: &str) -> Value {
    json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
}

impl Turn {
    pub fn envelope(&self) -> &Value {
        &self.params["_meta"]["teamwake"]
    }

    pub fn kinds(&self) -> Vec<String> {
        self.envelope()["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| text(&item["kind"]))
            .collect()
    }

    /// The id of the item that it started with first.
    pub fn first(&self) -> String {
        text(&self.envelope()["items"][0]["id"])
    }

    pub fn text(&self) -> String {
        text(&self.params["prompt"][0]["text"])
    }

    pub fn mcp_url(&self) -> String {
        text(&self.setup["mcpServers"][0]["url"])
    }

    pub fn authorization(&self) -> String {
        text(&self.setup["mcpServers"][0]["headers"][0]["value"])
    }

    pub fn mcp(&self, method: &str, params: Value) -> (u16, Value) {
        let headers = [
            ("Authorization", &*self.authorization()),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
            ("MCP-Protocol-Version", "2025-06-18"),
        ];
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        request(&self.mcp_url(), &headers, Some(&call.to_string()))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Value {
        let result =
            &self.mcp("tools/call", json!({"name": tool, "arguments": arguments})).1["result"];
        assert_eq!(result["isError"], false, "{tool}: {result}");
        result["structuredContent"].clone()
    }

    #[track_caller]
    pub fn refused(&self, tool: &str, arguments: Value) -> String {
        let result =
            &self.mcp("tools/call", json!({"name": tool, "arguments": arguments})).1["result"];
        assert_eq!(result["isError"], true, "{tool}: {result}");
        text(&result["content"][0]["text"])
    }

    pub fn write(&self, bytes: &[u8]) {
        let _ = (&*self.socket).write_all(bytes);
    }

    pub fn update(&self, change: Value) {
        send(&self.socket, update(&self.params["sessionId"], change));
    }

    pub fn say(&self, text: &str) {
        self.update(chunk(text));
    }

    /// Sends a request to the client, and waits for the response.
    pub fn ask(&self, method: &str, mut params: Value) -> Value {
        let id = format!("{}-{}", self.pid, self.shared.lock().unwrap().received.len());
        if params["sessionId"].is_null() {
            params["sessionId"] = self.params["sessionId"].clone();
        }
        send(&self.socket, json!({"id": id, "method": method, "params": params}));
        eventually("the client responds", || {
            self.shared.lock().unwrap().received.iter().find(|message| message["id"] == id).cloned()
        })
    }

    /// Asks for permission, and returns the id of the option that is chosen.
    pub fn ask_permission(&self, call: Value) -> Value {
        let option = |id, kind| json!({"optionId": id, "name": id, "kind": kind});
        let options = [
            option("always", "allow_always"),
            option("no", "reject_once"),
            option("yes", "allow_once"),
        ];
        self.ask("session/request_permission", json!({"toolCall": call, "options": options}))["result"]["outcome"]["optionId"].clone()
    }

    /// Asks for permission, and lets the test go on meanwhile.
    pub fn begin_asking(&self, call: Value) -> JoinHandle<Value> {
        let turn = self.clone();
        std::thread::spawn(move || turn.ask_permission(call))
    }

    pub fn ignore_cancellation(&self) {
        self.shared.lock().unwrap().ignore_cancellation.push(self.pid);
    }

    pub fn end(&self, result: Value) {
        send(&self.socket, json!({"id": self.id, "result": result}));
    }

    pub fn finish(&self, reply: &str) {
        self.say(reply);
        self.end(json!({"stopReason": "end_turn"}));
    }

    pub fn fail(&self, error: Value) {
        send(&self.socket, json!({"id": self.id, "error": error}));
    }

    /// Makes the process exit.
    pub fn die(&self) {
        self.socket.shutdown(std::net::Shutdown::Both).unwrap();
    }
}

/// A tool call that runs a command.
pub fn command_call(line: &str) -> Value {
    json!({"toolCallId": line, "title": "Run", "kind": "execute", "rawInput": {"command": line}})
}
