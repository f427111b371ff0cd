//! The client's side of JSON-RPC on the stdio of `teamwake acp` or `teamwake mcp`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdin, Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
};

use super::{Project, Running, Value, eventually, json};

pub struct Peer {
    stdin: Option<ChildStdin>,
    pub process: Running,
    heard: Arc<Mutex<Vec<Value>>>,
    requests: u64,
}

impl Peer {
    pub fn start(project: &Project, args: &[&str]) -> Self {
        Self::of(project.command(args).args(["--config", "../teamwake.toml"]))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command
            .args(["--log", "error"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let heard = Arc::<Mutex<Vec<Value>>>::default();
        let shared = heard.clone();
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                let message = serde_json::from_str(&line).unwrap_or(line.into());
                shared.lock().unwrap().push(message);
            }
        });
        Self { stdin: child.stdin.take(), process: Running(Some(child)), heard, requests: 0 }
    }

    pub fn write(&mut self, line: &str) {
        self.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(&message.to_string());
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    /// Sends a request, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> Value {
        self.requests += 1;
        let id = json!(format!("c{}", self.requests));
        self.send(json!({"id": id, "method": method, "params": params}));
        id
    }

    pub fn respond(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    /// All that it has written, which must be nothing but the protocol.
    pub fn heard(&self) -> Vec<Value> {
        let heard = self.heard.lock().unwrap().clone();
        assert!(heard.iter().all(|message| message["jsonrpc"] == "2.0"), "{heard:?}");
        heard
    }

    #[track_caller]
    pub fn response(&self, id: &Value) -> Value {
        let is_it = |message: &Value| message["id"] == *id && message["method"].is_null();
        eventually(&format!("{id} is answered"), || self.heard().into_iter().find(is_it))
    }

    #[track_caller]
    pub fn result(&self, id: &Value) -> Value {
        let response = self.response(id);
        assert!(response["error"].is_null(), "{response}");
        response["result"].clone()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.result(&id)
    }

    /// The message of the error that a request gets.
    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> String {
        let id = self.begin(method, params);
        super::text(&self.response(&id)["error"]["message"])
    }

    pub fn all(&self, method: &str) -> Vec<Value> {
        self.heard().into_iter().filter(|message| message["method"] == method).collect()
    }

    /// Its request or notification number `n` of this method, from 0.
    #[track_caller]
    pub fn nth(&self, method: &str, n: usize) -> Value {
        eventually(&format!("it sends {method}"), || self.all(method).into_iter().nth(n))
    }

    /// Closes its stdin, and waits for it to exit.
    pub fn hang_up(mut self) -> ExitStatus {
        self.stdin = None;
        self.process.wait().status
    }

    pub fn end(self, signal: &str) -> ExitStatus {
        self.process.signal(signal);
        self.process.wait().status
    }

    pub fn kill(mut self) {
        self.process.0.as_mut().unwrap().kill().unwrap();
        self.process.wait();
    }
}
