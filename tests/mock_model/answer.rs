//! What the mock says, and how each vendor would stream it.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use super::{Vendor, write_error};

#[derive(Debug, Clone, Default)]
pub struct Answer {
    text: String,
    /// Each name, with its arguments as the model writes them.
    calls: Vec<(String, String)>,
    thought: Option<String>,
    lacks_ids: bool,
    first_index: usize,
    is_cut: bool,
    tokens: (u64, u64, u64),
    end: End,
    headers: String,
}

#[derive(Debug, Clone, Default)]
enum End {
    #[default]
    Complete,
    BreakOff,
    Hang,
    ErrorEvent(Value),
    Status(u16, String),
}

impl Answer {
    /// It counts as 100 tokens of input and 10 of output.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), tokens: (100, 0, 10), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::text("").and_call(name, arguments)
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// Its arguments need not be JSON. Gemini then sends them as a string.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push((name.into(), arguments.into()));
        self
    }

    /// Begins with reasoning. Anthropic and Gemini sign it as `Vendor:thought`.
    pub fn thinking(self, thought: &str) -> Self {
        Self { thought: Some(thought.into()), ..self }
    }

    /// Leaves out the ids of its calls, or for Anthropic leaves them empty.
    pub fn without_ids(self) -> Self {
        Self { lacks_ids: true, ..self }
    }

    /// Counts its calls from one, as some servers with OpenAI's format do.
    pub fn counting_from_one(self) -> Self {
        Self { first_index: 1, ..self }
    }

    /// Stops at the limit of output tokens.
    pub fn cut(self) -> Self {
        Self { is_cut: true, ..self }
    }

    /// `cached` is a part of `input`.
    pub fn tokens(self, input: u64, cached: u64, output: u64) -> Self {
        Self { tokens: (input, cached, output), ..self }
    }

    /// Closes the connection in place of the stream's end.
    pub fn then_break_off(self) -> Self {
        Self { end: End::BreakOff, ..self }
    }

    /// Goes silent in place of the stream's end, until the client leaves.
    pub fn then_hang(self) -> Self {
        Self { end: End::Hang, ..self }
    }

    /// Sends `{"error": error}` in place of the stream's end.
    pub fn then_error(self, error: Value) -> Self {
        Self { end: End::ErrorEvent(error), ..self }
    }

    pub fn hang() -> Self {
        Self::text("").then_hang()
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::error_body(status, json!({"error": {"message": message}}))
    }

    pub fn error_body(status: u16, body: Value) -> Self {
        Self { end: End::Status(status, body.to_string()), ..Self::default() }
    }

    /// Adds a header to an error.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push_str(&format!("{name}: {value}\r\n"));
        self
    }

    /// `number` is the request's, and makes the ids of calls differ.
    pub(super) fn write(
        &self,
        vendor: Vendor,
        number: usize,
        stream: &mut TcpStream,
    ) -> io::Result<()> {
        if let End::Status(status, body) = &self.end {
            return write_error(stream, *status, &self.headers, body);
        }
        let (mut events, end) = match vendor {
            Vendor::OpenAi => self.openai(number),
            Vendor::Anthropic => self.anthropic(number),
            Vendor::Gemini => self.gemini(number),
        };
        match &self.end {
            End::Complete => events.extend(end),
            End::ErrorEvent(error) => events.push(json!({"type": "error", "error": error})),
            End::BreakOff | End::Hang | End::Status(..) => {}
        }
        let head =
            "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
        stream.write_all(head.as_bytes())?;
        for event in events {
            let frame = match (event["type"].as_str(), event.as_str()) {
                (Some(kind), _) => format!("event: {kind}\ndata: {event}\n\n"),
                (None, Some(word)) => format!("data: {word}\n\n"),
                (None, None) => format!("data: {event}\n\n"),
            };
            stream.write_all(frame.as_bytes())?;
        }
        if let End::Hang = self.end {
            stream.read_to_end(&mut Vec::new())?;
        }
        Ok(())
    }

    fn id(&self, number: usize, index: usize) -> Option<String> {
        (!self.lacks_ids).then(|| format!("id_{number}_{index}"))
    }

    fn reason<'a>(&self, [done, calls, cut]: [&'a str; 3]) -> &'a str {
        match (self.is_cut, self.calls.is_empty()) {
            (true, _) => cut,
            (false, true) => done,
            (false, false) => calls,
        }
    }

    /// Each of these gives the events of the content, and those of the end.
    fn openai(&self, number: usize) -> (Vec<Value>, Vec<Value>) {
        let mut deltas = Vec::new();
        deltas.extend(self.thought.iter().map(|thought| json!({"reasoning_content": thought})));
        deltas.extend(halves(&self.text).map(|text| json!({"content": text})));
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let (id, index) = (self.id(number, index), index + self.first_index);
            let function = json!({"name": name, "arguments": ""});
            deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}));
            for piece in halves(arguments) {
                let function = json!({"arguments": piece});
                deltas.push(json!({"tool_calls": [{"index": index, "function": function}]}));
            }
        }
        let events = deltas.into_iter().map(|delta| json!({"choices": [{"delta": delta}]}));
        let (input, cached, output) = self.tokens;
        let reason = self.reason(["stop", "tool_calls", "length"]);
        let usage = json!({
            "prompt_tokens": input,
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens": output,
        });
        let end = vec![
            json!({"choices": [{"delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
            json!("[DONE]"),
        ];
        (events.collect(), end)
    }

    fn anthropic(&self, number: usize) -> (Vec<Value>, Vec<Value>) {
        let mut blocks = Vec::new();
        if let Some(thought) = &self.thought {
            let deltas = vec![
                json!({"type": "thinking_delta", "thinking": thought}),
                json!({"type": "signature_delta", "signature": format!("Anthropic:{thought}")}),
            ];
            blocks.push((json!({"type": "thinking", "thinking": ""}), deltas));
            blocks.push((json!({"type": "redacted_thinking", "data": "Anthropic:"}), Vec::new()));
        }
        if !self.text.is_empty() {
            let deltas = halves(&self.text).map(|text| json!({"type": "text_delta", "text": text}));
            blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
        }
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let id = self.id(number, index).unwrap_or_default();
            let deltas = halves(arguments)
                .map(|piece| json!({"type": "input_json_delta", "partial_json": piece}));
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            blocks.push((block, deltas.collect()));
        }

        let (input, cached, output) = self.tokens;
        let usage = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached});
        let mut events = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            for delta in deltas {
                events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": self.reason(["end_turn", "tool_use", "max_tokens"])});
        let end = vec![
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": output}}),
            json!({"type": "message_stop"}),
        ];
        (events, end)
    }

    fn gemini(&self, number: usize) -> (Vec<Value>, Vec<Value>) {
        let mut parts: Vec<_> = halves(&self.text).map(|text| json!({"text": text})).collect();
        let first_call = parts.len();
        for (index, (name, arguments)) in self.calls.iter().enumerate() {
            let arguments = arguments.parse().unwrap_or(json!(arguments));
            let id = self.id(number, index);
            parts.push(json!({"functionCall": {"id": id, "name": name, "args": arguments}}));
        }
        if let Some(thought) = &self.thought {
            if self.calls.is_empty() {
                parts.push(json!({"text": ""}));
            }
            parts[first_call]["thoughtSignature"] = json!(format!("Gemini:{thought}"));
        }
        let event = |part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
        let (input, cached, output) = self.tokens;
        let end = json!({
            "candidates": [{"finishReason": self.reason(["STOP", "STOP", "MAX_TOKENS"])}],
            "usageMetadata": {
                "promptTokenCount": input,
                "cachedContentTokenCount": cached,
                "candidatesTokenCount": output,
            },
        });
        (parts.into_iter().map(event).collect(), vec![end])
    }
}

/// A text in two pieces, so that a client has to join them.
fn halves(text: &str) -> impl Iterator<Item = &str> {
    let middle = (text.len() / 2..=text.len()).find(|at| text.is_char_boundary(*at)).unwrap();
    let (start, end) = text.split_at(middle);
    [start, end].into_iter().filter(|piece| !piece.is_empty())
}
