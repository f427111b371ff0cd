//! A mock model on loopback, in four vendors' dialects. The test answers each call itself.

use std::sync::{Arc, Mutex};

use axum::{Router, extract::DefaultBodyLimit, http::Uri};
use tokio::sync::oneshot;

use crate::rig::*;

pub struct Model {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    _server: tokio::runtime::Runtime,
}

/// One request to the model, open until it is answered.
pub struct Call {
    /// The whole request.
    pub body: String,
    answer: oneshot::Sender<Answer>,
}

enum Answer {
    Text(String),
    Tool(String, Value),
}

impl Call {
    pub fn say(self, text: &str) {
        let _ = self.answer.send(Answer::Text(text.into()));
    }

    /// Calls one of teamwake's tools.
    pub fn tool(self, name: &str, arguments: Value) {
        let _ = self.answer.send(Answer::Tool(name.into(), arguments));
    }
}

impl Model {
    pub fn start() -> Self {
        let server = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = server.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let (url, calls) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Arc::<Mutex<Vec<Call>>>::default(),
        );
        let queue = calls.clone();
        let handler = async move |uri: Uri, body: String| {
            // A call that offers no tools only names the session, or the like.
            let answer = if body.contains("team_tasks_cancel") && !uri.path().contains("ount") {
                let (answer, answered) = oneshot::channel();
                queue.lock().unwrap().push(Call { body, answer });
                answered.await.unwrap_or(Answer::Text(String::new()))
            } else {
                Answer::Text("A title".into())
            };
            respond(uri.path(), &answer)
        };
        server.spawn(
            axum::serve(
                listener,
                Router::new().fallback(handler).layer(DefaultBodyLimit::disable()),
            )
            .into_future(),
        );
        Self { url, calls, _server: server }
    }

    /// The next call of the agent with this name.
    #[track_caller]
    pub fn next(&self, name: &str) -> Call {
        eventually(&format!("{name} calls the model"), || {
            let mut calls = self.calls.lock().unwrap();
            calls
                .iter()
                .position(|call| call.body.contains(&format!("called `{name}`")))
                .map(|at| calls.remove(at))
        })
    }

    /// Forgets an agent's open calls. Claude makes one of its own after each turn.
    pub fn forget(&self, name: &str) {
        self.calls.lock().unwrap().retain(|call| !call.body.contains(&format!("called `{name}`")));
    }

    pub fn unanswered(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}

fn respond(path: &str, answer: &Answer) -> ([(&'static str, &'static str); 1], String) {
    let id = format!("call_{}", fastrand::u64(..));
    let events = match path {
        "/v1/chat/completions" => chat_completions(answer, &id),
        "/v1/messages" => messages(answer, &id),
        "/v1/responses" => responses(answer, &id),
        _ if path.ends_with(":streamGenerateContent") => vec![generate_content(answer)],
        _ if path.ends_with(":generateContent") => {
            return ([("content-type", "application/json")], generate_content(answer).to_string());
        }
        _ => {
            return (
                [("content-type", "application/json")],
                json!({"input_tokens": 1, "totalTokens": 1}).to_string(),
            );
        }
    };
    let frame = |event: &Value| {
        format!(
            "{}data: {event}\n\n",
            event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
        )
    };
    ([("content-type", "text/event-stream")], events.iter().map(frame).collect())
}

fn chat_completions(answer: &Answer, id: &str) -> Vec<Value> {
    let (delta, reason) = match answer {
        Answer::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Answer::Tool(name, arguments) => {
            let function =
                json!({"name": format!("teamwake_{name}"), "arguments": arguments.to_string()});
            (
                json!({"role": "assistant", "tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}),
                "tool_calls",
            )
        }
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
    vec![
        json!({"id": id, "choices": [{"index": 0, "delta": delta}]}),
        json!({"id": id, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}),
    ]
}

fn messages(answer: &Answer, id: &str) -> Vec<Value> {
    let (block, delta, reason) = match answer {
        Answer::Text(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Answer::Tool(name, arguments) => (
            json!({"type": "tool_use", "id": id, "name": format!("mcp__teamwake__{name}"), "input": {}}),
            json!({"type": "input_json_delta", "partial_json": arguments.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(answer: &Answer, id: &str) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
    let item = match answer {
        Answer::Text(text) => {
            let message = |text: &str| json!({"type": "message", "id": id, "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            events.push(json!({"type": "response.output_item.added", "item": message("")}));
            events
                .push(json!({"type": "response.output_text.delta", "item_id": id, "delta": text}));
            message(text)
        }
        Answer::Tool(name, arguments) => {
            json!({"type": "function_call", "call_id": id, "namespace": "mcp__teamwake", "name": name, "arguments": arguments.to_string()})
        }
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events.push(json!({"type": "response.completed", "response": {"id": id, "usage": usage}}));
    events
}

fn generate_content(answer: &Answer) -> Value {
    let part = match answer {
        Answer::Text(text) => json!({"text": text}),
        Answer::Tool(name, arguments) => {
            json!({"functionCall": {"name": format!("mcp_teamwake_{name}"), "args": arguments}})
        }
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110});
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage})
}
