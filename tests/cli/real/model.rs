//! A mock model on loopback, in four vendors' dialects. The test answers each call itself.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering},
};

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use tokio::sync::oneshot;

use crate::rig::*;

pub struct Model {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    is_limited: Arc<AtomicBool>,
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
    /// A call to one of teamwake's tools.
    Tool(String, Value),
    /// A call to one of the agent's own.
    OwnTool(String, Value),
}

impl Call {
    pub fn say(self, text: &str) {
        let _ = self.answer.send(Answer::Text(text.into()));
    }

    /// Calls one of teamwake's tools.
    pub fn tool(self, name: &str, arguments: Value) {
        let _ = self.answer.send(Answer::Tool(name.into(), arguments));
    }

    /// Calls one of the agent's own tools.
    pub fn own_tool(self, (name, arguments): (&str, Value)) {
        let _ = self.answer.send(Answer::OwnTool(name.into(), arguments));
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
        let is_limited = Arc::<AtomicBool>::default();
        let (queue, refuses) = (calls.clone(), is_limited.clone());
        let handler = async move |uri: Uri, body: String| {
            if refuses.load(Ordering::Relaxed) {
                return rate_limit(uri.path());
            }
            // A call that offers no tools only names the session, or the like.
            let answer = if body.contains("team_view") && !uri.path().contains("ount") {
                let (answer, answered) = oneshot::channel();
                queue.lock().unwrap().push(Call { body, answer });
                answered.await.unwrap_or(Answer::Text(String::new()))
            } else {
                Answer::Text("A title".into())
            };
            respond(uri.path(), &answer).into_response()
        };
        server.spawn(
            axum::serve(
                listener,
                Router::new().fallback(handler).layer(DefaultBodyLimit::disable()),
            )
            .into_future(),
        );
        Self { url, calls, is_limited, _server: server }
    }

    /// While this is on, every call is refused with status 429.
    pub fn limit_rate(&self, on: bool) {
        self.is_limited.store(on, Ordering::Relaxed);
    }

    /// The next call of the agent with this name.
    #[track_caller]
    pub fn next(&self, name: &str) -> Call {
        eventually(&format!("{name} calls the model"), || self.take(&format!("called `{name}`")))
    }

    /// The oldest open call that has this text.
    pub fn take(&self, text: &str) -> Option<Call> {
        let mut calls = self.calls.lock().unwrap();
        calls.iter().position(|call| call.body.contains(text)).map(|at| calls.remove(at))
    }

    /// Forgets an agent's open calls. Claude makes one of its own after each turn.
    pub fn forget(&self, name: &str) {
        self.calls.lock().unwrap().retain(|call| !call.body.contains(&format!("called `{name}`")));
    }

    pub fn unanswered(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}

/// Each vendor's refusal. Its headers only keep an agent's own retries short.
fn rate_limit(path: &str) -> Response {
    let error = match path {
        "/v1/chat/completions" | "/v1/responses" => {
            json!({"message": "Rate limit reached for requests", "type": "requests", "code": "rate_limit_exceeded"})
        }
        "/v1/messages" => {
            json!({"type": "rate_limit_error", "message": "This request would exceed your account's rate limit."})
        }
        _ => {
            json!({"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "You have exhausted your capacity on this model."})
        }
    };
    let headers = [("retry-after-ms", "10"), ("x-should-retry", "false")];
    (StatusCode::TOO_MANY_REQUESTS, headers, Json(json!({"type": "error", "error": error})))
        .into_response()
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
            let own = Answer::OwnTool(format!("teamwake_{name}"), arguments.clone());
            return chat_completions(&own, id);
        }
        Answer::OwnTool(name, arguments) => {
            let function = json!({"name": name, "arguments": arguments.to_string()});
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
        Answer::Tool(name, arguments) => {
            let own = Answer::OwnTool(format!("mcp__teamwake__{name}"), arguments.clone());
            return messages(&own, id);
        }
        Answer::OwnTool(name, arguments) => (
            json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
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
        Answer::OwnTool(name, arguments) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()})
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
        Answer::OwnTool(name, arguments) => {
            json!({"functionCall": {"name": name, "args": arguments}})
        }
    };
    let usage =
        json!({"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110});
    json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}], "usageMetadata": usage})
}
