//! What one session shows in the editor.

use agent_client_protocol::{Client, UntypedMessage, v1::ConnectionTo};
use anyhow::Result;
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

/// The most bytes of a text in a tool call. An editor gets all of it again with each update.
const SHOWN_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Editor {
    pub session: String,
    pub connection: ConnectionTo<Client>,
}

impl Editor {
    /// `kind` is the `sessionUpdate`, and `fields` the rest of it.
    pub fn update(&self, kind: &str, mut fields: Value) -> Result<()> {
        fields["sessionUpdate"] = kind.into();
        let params = json!({"sessionId": self.session, "update": fields});
        Ok(self.connection.send_notification(UntypedMessage::new("session/update", params)?)?)
    }

    pub fn say(&self, text: &str) -> Result<()> {
        self.update("agent_message_chunk", json!({"content": {"type": "text", "text": text}}))
    }

    /// Says something of teamwake's own, apart from the lead's text.
    pub fn note(&self, text: &str) -> Result<()> {
        self.say(&format!("\n\n**teamwake:** {text}\n\n"))
    }

    /// Shows something that has happened on the way. As text it would land amid the lead's.
    pub fn alert(&self, title: &str) -> Result<()> {
        let id = uuid::Uuid::new_v4().to_string();
        self.call(true, json!({"toolCallId": id, "title": title, "status": "failed"}))
    }

    /// The same for what is no trouble.
    pub fn inform(&self, title: &str) -> Result<()> {
        let id = uuid::Uuid::new_v4().to_string();
        self.call(true, json!({"toolCallId": id, "title": title, "status": "completed"}))
    }

    /// Sends a request for permission. The future gives the id of the option that is chosen, if one
    /// is, and dropping it cancels the request.
    pub fn choose(
        &self,
        call: Value,
        options: &[Value],
    ) -> Result<BoxFuture<'static, Option<String>>> {
        let params = json!({"sessionId": self.session, "toolCall": call, "options": options});
        let request = UntypedMessage::new("session/request_permission", params)?;
        let response = self.connection.send_request(request).block_task();
        let chosen = |response: Value| response["outcome"]["optionId"].as_str().map(Into::into);
        Ok(response.map(move |response| response.ok().and_then(chosen)).boxed())
    }

    pub fn repeat_prompt(&self, text: &str) -> Result<()> {
        self.update("user_message_chunk", json!({"content": {"type": "text", "text": text}}))
    }

    /// Shows a tool call or, unless it `is_new`, changes it.
    pub fn call(&self, is_new: bool, call: Value) -> Result<()> {
        self.update(if is_new { "tool_call" } else { "tool_call_update" }, call)
    }
}

/// The content of a tool call, with a block for each text that is not empty.
pub fn content(texts: impl IntoIterator<Item = String>) -> Value {
    let texts = texts.into_iter().filter(|text| !text.is_empty());
    texts
        .map(|text| json!({"type": "content", "content": {"type": "text", "text": text}}))
        .collect()
}

/// The start of a text, with a mark if there is more.
pub fn shortened(text: &str) -> String {
    let end = (0..=SHOWN_BYTES.min(text.len())).rfind(|at| text.is_char_boundary(*at));
    match text.split_at(end.unwrap_or(0)) {
        (whole, "") => whole.into(),
        (start, rest) => {
            format!("{start}\n[… {} bytes cut: `teamwake log` has them …]", rest.len())
        }
    }
}

/// A block of Markdown that nothing in the text can end.
pub fn fenced(language: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", text.strip_suffix('\n').unwrap_or(text))
}
