//! What an agent says during one prompt: its reply, its progress and its usage.

use std::{collections::HashMap, sync::Arc};

use agent_client_protocol::v1::schema::RequestPermissionRequest;
use parking_lot::Mutex;
use serde_json::Value;

use super::{permission::ToolCall, redact::Redactor};
use crate::{
    domain::{Progress, Usage, prefix},
    provider::Turn,
};

const REPLY_BYTES: usize = 4 << 20;
/// How many tool calls are remembered at once.
const OPEN_CALLS: usize = 1024;
/// How much text may wait for its word to end before it is reported anyway.
const WORD_BYTES: usize = 4096;

pub(super) struct Transcript {
    turn: Turn,
    redactor: Arc<Redactor>,
    /// The latest run of text. What came before a tool call was narration, not the reply.
    reply: String,
    /// Whether a tool call has come since. The next text then starts a new reply.
    reply_is_closed: bool,
    reply_was_cut: bool,
    /// Text that is not yet reported, because a secret could be split across chunks.
    unreported: String,
    calls: HashMap<String, ToolCall>,
    /// The session's cost so far. Agents report a running total.
    pub cost: f64,
    /// The mode that the agent has switched to by itself.
    pub mode: Option<String>,
    /// The title of the last request that was refused.
    pub denied: Arc<Mutex<Option<String>>>,
    /// Codex ends a turn as a success even when its model failed, and says so only in an update.
    pub system_error: bool,
}

impl Transcript {
    pub fn new(turn: Turn, redactor: Arc<Redactor>, cost: f64) -> Self {
        Self {
            turn,
            redactor,
            reply: String::new(),
            reply_is_closed: false,
            reply_was_cut: false,
            unreported: String::new(),
            calls: HashMap::new(),
            cost,
            mode: None,
            denied: Arc::default(),
            system_error: false,
        }
    }

    pub fn record(&mut self, update: &Value) {
        self.turn.heartbeat();
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => {
                self.say(update["content"]["text"].as_str().unwrap_or_default())
            }
            Some(kind @ ("tool_call" | "tool_call_update")) => {
                self.on_tool(update, kind == "tool_call")
            }
            Some("current_mode_update") => {
                self.mode = update["currentModeId"].as_str().map(str::to_owned)
            }
            Some("usage_update") => self.on_cost(&update["cost"]),
            Some("session_info_update") => {
                self.system_error |=
                    update["_meta"]["codex"]["threadStatus"]["type"] == "systemError";
            }
            _ => {}
        }
    }

    fn say(&mut self, text: &str) {
        if self.reply_is_closed && !text.trim().is_empty() {
            self.reply_is_closed = false;
            self.reply_was_cut = false;
            self.reply.clear();
        }
        let kept = prefix(text, REPLY_BYTES - self.reply.len());
        self.reply_was_cut |= kept.len() < text.len();
        self.reply.push_str(kept);

        self.unreported.push_str(text);
        let whole_words = self.unreported.trim_end_matches(|c: char| !c.is_whitespace()).len();
        let all = self.unreported.len();
        self.report_text(if all - whole_words > WORD_BYTES { all } else { whole_words });
    }

    fn report_text(&mut self, bytes: usize) {
        if bytes > 0 {
            let text = self.redactor.speech(self.unreported.drain(..bytes).as_str());
            self.turn.report(Progress::Text(text));
        }
    }

    fn on_tool(&mut self, update: &Value, is_new: bool) {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        let mut call = self.calls.remove(id).unwrap_or_default();
        call.merge(update);
        if is_new {
            self.reply_is_closed = true;
            self.report_text(self.unreported.len());
        }
        // A pending call has not run yet, and Gemini says whose tool it is only when it does.
        let has_begun =
            matches!(update["status"].as_str(), None | Some("in_progress" | "completed"));
        // Calls to our own tools are left out, because the runtime records those itself.
        if has_begun
            && !call.reported
            && !call.is_ours()
            && let Some(title) = &call.title
        {
            call.reported = true;
            self.turn.report(Progress::Tool(self.redactor.speech(title)));
        }
        let is_over = matches!(update["status"].as_str(), Some("completed" | "failed"));
        if !is_over && self.calls.len() < OPEN_CALLS {
            self.calls.insert(id.to_owned(), call);
        }
    }

    fn on_cost(&mut self, cost: &Value) {
        if cost["currency"] != "USD" {
            return;
        }
        let Some(total) = cost["amount"].as_f64() else { return };
        // A new process may count from zero again, and then its total is below the stored one.
        let spent = if total >= self.cost { total - self.cost } else { total };
        self.cost = total;
        if spent > 0.0 {
            self.turn.report(Progress::Usage(Usage::new(0, 0, spent)));
        }
    }

    /// Whether to allow a request, or none if the turn is being cancelled.
    pub fn decide(
        &mut self,
        request: &RequestPermissionRequest,
    ) -> impl Future<Output = Option<bool>> + use<> {
        let mut unknown = ToolCall::default();
        let call = self.calls.get_mut(&*request.tool_call.tool_call_id.0).unwrap_or(&mut unknown);
        call.merge(&serde_json::to_value(&request.tool_call).unwrap_or_default());
        // Our own tools need no permission.
        let action = if call.is_ours() { None } else { Some(call.action(&self.redactor)) };
        let (turn, denied) = (self.turn.clone(), self.denied.clone());
        async move {
            let Some(action) = action else { return Some(true) };
            let title = action.title.clone();
            let allowed = turn.ask_permission(action).await.ok()?;
            if !allowed {
                *denied.lock() = Some(title);
            }
            Some(allowed)
        }
    }

    /// Reports what is left, with the tokens in the prompt's result, and returns the reply.
    pub fn finish(&mut self, result: Option<&Value>) -> String {
        self.report_text(self.unreported.len());
        if let Some(usage) = result.and_then(|result| result.get("usage")) {
            let sum = |names: &[&str]| {
                names.iter().filter_map(|name| usage[name].as_u64()).fold(0, u64::saturating_add)
            };
            let input = sum(&["inputTokens", "cachedReadTokens", "cachedWriteTokens"]);
            self.turn.report(Progress::Usage(Usage::new(input, sum(&["outputTokens"]), 0.0)));
        }
        let mut reply = self.redactor.speech(self.reply.trim());
        if self.reply_was_cut {
            reply.push_str(&format!("\n[the reply was cut at {} MiB]", REPLY_BYTES >> 20));
        }
        reply
    }
}
