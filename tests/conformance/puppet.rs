//! A puppet's process, as a scenario sees it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use serde_json::{Value, json};

use crate::patience::eventually;

/// It is killed when this is dropped.
pub struct Puppet {
    process: Mutex<Child>,
    /// What it has printed, and nobody has taken.
    lines: Arc<Mutex<Vec<Value>>>,
    last_order: AtomicU64,
}

impl Puppet {
    pub fn spawn(mut command: Command) -> Arc<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        let lines = Arc::<Mutex<Vec<_>>>::default();
        let shared = lines.clone();
        std::thread::spawn(move || {
            // A kill can cut the last line short.
            for line in output.lines().map_while(|line| line.ok()?.parse().ok()) {
                shared.lock().unwrap().push(line);
            }
        });
        Arc::new(Self { process: Mutex::new(process), lines, last_order: AtomicU64::new(0) })
    }

    pub fn kill(&self) {
        let mut process = self.process.lock().unwrap();
        let _ = process.kill();
        process.wait().unwrap();
    }

    /// Returns the number of the order, which its answer has too.
    pub fn send(&self, op: &str, mut order: Value) -> u64 {
        let id = self.last_order.fetch_add(1, Ordering::Relaxed);
        (order["op"], order["order"]) = (json!(op), json!(id));
        let mut process = self.process.lock().unwrap();
        // Some versions of Node take that character for the end of a line.
        let line = format!("{order}\n").replace('\u{2028}', "\\u2028");
        process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        id
    }

    /// The result, or else the error's code.
    #[track_caller]
    pub fn answer(&self, order: u64) -> Result<Value, String> {
        let mut answer = self.take("an order is answered", |line| line["order"] == order);
        match answer["code"].as_str() {
            Some(code) => Err(code.into()),
            None => Ok(answer["result"].take()),
        }
    }

    /// What it has said by itself, such as that a turn has begun.
    #[track_caller]
    pub fn notice(&self, kind: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let is_it = |line: &Value| line.get(kind).is_some_and(&is_wanted);
        self.take(&format!("the notice `{kind}` comes"), is_it)[kind].take()
    }

    /// All of this kind that have come by now.
    pub fn notices(&self, kind: &str) -> Vec<Value> {
        let mut lines = self.lines.lock().unwrap();
        let found = lines.extract_if(.., |line| line.get(kind).is_some());
        found.map(|mut line| line[kind].take()).collect()
    }

    #[track_caller]
    fn take(&self, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || {
            let mut lines = self.lines.lock().unwrap();
            let at = lines.iter().position(&is_it)?;
            Some(lines.remove(at))
        })
    }
}

impl Drop for Puppet {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A call of an agent's function, which waits for orders.
pub struct Turn {
    pub puppet: Arc<Puppet>,
    /// Its `envelope`, `thread`, `text`, `mail`, `resumes`, and the names of its `tools`.
    pub given: Value,
}

impl Turn {
    pub fn id(&self) -> &Value {
        &self.given["envelope"]["turn"]
    }

    /// This field of each of its items.
    pub fn mail(&self, field: &str) -> Value {
        self.given["mail"].as_array().unwrap().iter().map(|mail| mail[field].clone()).collect()
    }

    pub fn send(&self, op: &str, mut order: Value) -> u64 {
        order["in_turn"] = self.id().clone();
        self.puppet.send(op, order)
    }

    #[track_caller]
    pub fn try_to(&self, op: &str, order: Value) -> Result<Value, String> {
        self.puppet.answer(self.send(op, order))
    }

    #[track_caller]
    pub fn does(&self, op: &str, order: Value) -> Value {
        self.try_to(op, order).unwrap()
    }

    #[track_caller]
    pub fn tool(&self, name: &str, arguments: Value) -> Value {
        self.does("tool", json!({"name": name, "arguments": arguments}))
    }

    pub fn reply(&self, text: &str) {
        self.send("reply", json!({"text": text}));
    }

    #[track_caller]
    pub fn is_cancelled(&self) {
        self.puppet.notice("cancelled", |turn| turn == self.id());
    }
}
