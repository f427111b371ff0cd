//! A request in any vendor's format, as one view, and the rules that the real APIs hold it to.

use std::collections::{HashMap, HashSet, VecDeque};

use serde_json::Value;

use super::Vendor;

#[derive(Debug, Clone)]
pub struct Request {
    pub vendor: Vendor,
    pub model: String,
    pub key: String,
    pub system: String,
    pub messages: Vec<Message>,
    /// The names of the tools that the model is offered.
    pub tools: Vec<String>,
    /// As it was sent.
    pub body: Value,
}

/// One part of the conversation. An id is empty if Gemini's format has none.
#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    User(String),
    Model(String),
    Call { id: String, name: String, arguments: Value },
    Result { id: String, text: String },
}

impl Request {
    /// All that the user has said.
    pub fn prompts(&self) -> String {
        let texts = self.messages.iter().filter_map(|message| match message {
            Message::User(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n\n")
    }

    /// The text of each tool result, oldest first.
    pub fn results(&self) -> Vec<&str> {
        let texts = self.messages.iter().filter_map(|message| match message {
            Message::Result { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The name of each tool that the model has called, oldest first.
    pub fn calls(&self) -> Vec<&str> {
        let names = self.messages.iter().filter_map(|message| match message {
            Message::Call { name, .. } => Some(name.as_str()),
            _ => None,
        });
        names.collect()
    }

    /// The prompt or the result that the model is to answer.
    pub fn last(&self) -> &str {
        match self.messages.last() {
            Some(Message::User(text) | Message::Result { text, .. }) => text,
            _ => unreachable!("such a request is refused"),
        }
    }

    pub(super) fn parse(
        path: &str,
        headers: &HashMap<String, String>,
        body: &[u8],
    ) -> Result<Self, String> {
        let body: Value = serde_json::from_slice(body).map_err(|error| error.to_string())?;
        let gemini_model = path
            .strip_prefix("/v1/models/")
            .and_then(|rest| rest.strip_suffix(":streamGenerateContent?alt=sse"));
        let (vendor, key_header) = match path {
            "/v1/chat/completions" => (Vendor::OpenAi, "authorization"),
            "/v1/messages" => (Vendor::Anthropic, "x-api-key"),
            _ if gemini_model.is_some() => (Vendor::Gemini, "x-goog-api-key"),
            _ => return Err(format!("there is no route {path}")),
        };
        let key = headers.get(key_header).map_or("", |key| key.trim_start_matches("Bearer "));
        let mut request = Self {
            vendor,
            model: gemini_model.map_or_else(|| text(&body["model"]), str::to_owned),
            key: key.to_owned(),
            system: String::new(),
            messages: Vec::new(),
            tools: Vec::new(),
            body: Value::Null,
        };
        match vendor {
            Vendor::OpenAi => request.read_openai(&body)?,
            Vendor::Anthropic => request.read_anthropic(&body)?,
            Vendor::Gemini => request.read_gemini(&body)?,
        }
        request.check()?;
        Ok(Self { body, ..request })
    }

    fn read_openai(&mut self, body: &Value) -> Result<(), String> {
        self.tools = list(&body["tools"]).map(|tool| text(&tool["function"]["name"])).collect();
        for message in list(&body["messages"]) {
            let content = text(&message["content"]);
            match message["role"].as_str() {
                Some("system") => self.system = content,
                Some("user") => self.messages.push(Message::User(content)),
                Some("tool") => self.add_result(&message["tool_call_id"], content),
                Some("assistant") => {
                    if !content.is_empty() || message["tool_calls"].is_null() {
                        self.messages.push(Message::Model(content));
                    }
                    for call in list(&message["tool_calls"]) {
                        let function = &call["function"];
                        let arguments = text(&function["arguments"]).parse().unwrap_or_default();
                        self.add_call(&call["id"], &function["name"], &arguments);
                    }
                }
                role => return Err(format!("there is no role {role:?}")),
            }
        }
        Ok(())
    }

    fn read_anthropic(&mut self, body: &Value) -> Result<(), String> {
        self.tools = list(&body["tools"]).map(|tool| text(&tool["name"])).collect();
        self.system = text(&body["system"]);
        for message in list(&body["messages"]) {
            let is_user = message["role"] == "user";
            let content = &message["content"];
            if list(content).next().is_none() {
                self.add_text(is_user, content);
            }
            for block in list(content) {
                match block["type"].as_str() {
                    Some("text") => self.add_text(is_user, &block["text"]),
                    Some("tool_use") => {
                        self.add_call(&block["id"], &block["name"], &block["input"])
                    }
                    Some("tool_result") => {
                        self.add_result(&block["tool_use_id"], text(&block["content"]));
                    }
                    Some("thinking") => check_signature(&block["signature"], self.vendor)?,
                    Some("redacted_thinking") => check_signature(&block["data"], self.vendor)?,
                    kind => return Err(format!("there is no block {kind:?}")),
                }
            }
        }
        Ok(())
    }

    fn read_gemini(&mut self, body: &Value) -> Result<(), String> {
        let tools = list(&body["tools"][0]["functionDeclarations"]);
        self.tools = tools.map(|tool| text(&tool["name"])).collect();
        self.system = text(&body["systemInstruction"]["parts"]);
        for message in list(&body["contents"]) {
            if list(&message["parts"]).next().is_none() {
                return Err("a message has no parts".into());
            }
            for part in list(&message["parts"]) {
                if let Some(signature) = part.get("thoughtSignature") {
                    check_signature(signature, self.vendor)?;
                }
                if let Some(call) = part.get("functionCall") {
                    self.add_call(&call["id"], &call["name"], &call["args"]);
                } else if let Some(result) = part.get("functionResponse") {
                    self.add_result(&result["id"], text(&result["response"]["content"]));
                } else {
                    self.add_text(message["role"] == "user", &part["text"]);
                }
            }
        }
        Ok(())
    }

    fn add_text(&mut self, is_user: bool, said: &Value) {
        let said = text(said);
        self.messages.push(if is_user { Message::User(said) } else { Message::Model(said) });
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let arguments = arguments.clone();
        self.messages.push(Message::Call { id: text(id), name: text(name), arguments });
    }

    fn add_result(&mut self, id: &Value, result: String) {
        self.messages.push(Message::Result { id: text(id), text: result });
    }

    fn check(&self) -> Result<(), String> {
        let require = |holds: bool, flaw: &str| if holds { Ok(()) } else { Err(flaw.to_owned()) };
        let mut names = HashSet::new();
        for name in &self.tools {
            require(is_name(name) && names.insert(name), "a tool's name is malformed or repeated")?;
        }
        let (first, last) = (self.messages.first(), self.messages.last());
        require(matches!(first, Some(Message::User(_))), "the first message is not the user's")?;
        require(!matches!(last, Some(Message::Model(_))), "the last message is the model's")?;

        let (mut ids, mut unanswered) = (HashSet::new(), VecDeque::new());
        for message in &self.messages {
            match message {
                Message::User(text) | Message::Model(text) => {
                    require(!text.trim().is_empty(), "a message is empty")?;
                    require(unanswered.is_empty(), "a call is not followed by its result")?;
                }
                Message::Call { id, name, arguments } => {
                    let needs_none = self.vendor == Vendor::Gemini && id.is_empty();
                    let is_valid = needs_none || (is_name(id) && ids.insert(id));
                    require(is_valid, "a call's id is malformed or repeated")?;
                    require(is_name(name), "a call's name is malformed")?;
                    require(arguments.is_object(), "a call's arguments are no object")?;
                    unanswered.push_back(id);
                }
                Message::Result { id, text } => {
                    require(unanswered.pop_front() == Some(id), "a result has no call")?;
                    require(!text.is_empty(), "a result is empty")?;
                }
            }
        }
        require(unanswered.is_empty(), "a call has no result")
    }
}

fn check_signature(signature: &Value, vendor: Vendor) -> Result<(), String> {
    if text(signature).starts_with(&format!("{vendor:?}:")) {
        Ok(())
    } else {
        Err(format!("the signature {signature} is not this vendor's"))
    }
}

fn is_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    (1..=64).contains(&name.len()) && name.chars().all(is_plain)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A string, or the text of a list of blocks.
fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => list(other).map(|block| text(&block["text"])).collect(),
    }
}
