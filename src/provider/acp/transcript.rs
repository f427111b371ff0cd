//! What an agent says during one prompt: its reply and its progress, and how the turn then ends.

use std::sync::Arc;

use serde_json::Value;

use super::{
    classify::{Classifier, Signs},
    directory::Directory,
    link::Failure,
    permission::ToolCall,
    redact::Redactor,
    reply::{Reply, text_of},
    tokens,
};
use crate::{
    domain::{Progress, ToolStatus, ToolUse, excerpt, transcript::Note},
    provider::{ProviderError, RunningTool, Turn},
};

/// An agent that has used this many tools since a refusal has gone on past it.
const TOOLS_PAST_DENIAL: usize = 8;

/// The agents that mean something of their own by an ordinary message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Make {
    /// It sends its own warnings as text.
    Codex,
    /// It stops with `max_tokens` only when its context is full.
    Gemini,
    Other,
}

impl Make {
    /// Reads the result of `initialize`.
    pub fn read(hello: &Value) -> Self {
        match hello["agentInfo"]["name"].as_str() {
            Some("@agentclientprotocol/codex-acp") => Self::Codex,
            Some("gemini-cli") => Self::Gemini,
            Some(_) | None => Self::Other,
        }
    }
}

pub(super) struct Transcript {
    pub turn: Turn,
    make: Make,
    redactor: Arc<Redactor>,
    pub reply: Reply,
    /// The `messageId` of the latest text.
    message: Option<String>,
    /// Text that is not yet reported, because a secret could be split across chunks.
    unreported: String,
    /// Whether any of the present passage has been reported.
    is_in_passage: bool,
    /// The plan that the agent has submitted, unless it was told to carry it out.
    plan: Option<String>,
    /// Its latest to-do list, which is the plan of an agent that gives no other.
    todo_list: Option<String>,
    denials: Denials,
    signs: Signs,
    /// Whether the model has said, thought or called anything.
    has_answered: bool,
    /// Whether the agent's last word on its context was that it is all but used up.
    is_nearly_full: bool,
}

/// What the turn was refused.
#[derive(Default)]
struct Denials {
    /// How many requests wait for their answer.
    asking: usize,
    /// The title of the last one that was refused.
    last: Option<String>,
    /// Whether the model has yet to go on since then.
    is_fresh: bool,
    /// The titles of the tools that have run meanwhile. The model may have called them together with
    /// the refused one, and to report them would tell the runtime that it has gone on.
    held_tools: Vec<String>,
}

impl Transcript {
    pub fn new(turn: Turn, make: Make, redactor: Arc<Redactor>, reply: Reply) -> Self {
        let secrets = redactor.clone();
        turn.progress().redact_with(move |text| secrets.speech(text));
        Self {
            turn,
            make,
            redactor,
            reply,
            message: None,
            unreported: String::new(),
            is_in_passage: false,
            plan: None,
            todo_list: None,
            denials: Denials::default(),
            signs: Signs::default(),
            has_answered: false,
            is_nearly_full: false,
        }
    }

    /// Takes any update of the session's own. Its tool calls go to `on_tool` as well.
    pub fn record(&mut self, update: &Value) {
        self.signs.record(update);
        // Gemini starts its text again when the model's stream has broken.
        if update["_meta"]["reset"] == true || update["content"]["_meta"]["reset"] == true {
            self.restart_passage();
        }
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => self.on_text(update),
            Some("agent_thought_chunk") if update["_meta"]["retry"] == true => {
                self.restart_passage();
            }
            Some("agent_thought_chunk") => self.on_model_goes_on(),
            Some("tool_call") => {
                self.has_answered = true;
                self.end_passage();
            }
            Some("plan") => self.on_todo_list(&update["entries"]),
            Some("usage_update") => {
                if let (Some(used), Some(size)) = (update["used"].as_f64(), update["size"].as_f64())
                {
                    self.is_nearly_full = size > 0.0 && used >= 0.95 * size;
                }
            }
            _ => {}
        }
    }

    fn on_text(&mut self, update: &Value) {
        let text = text_of(&update["content"]);
        let is_warning = text.starts_with("Warning: ") || text.starts_with("Config warning: ");
        if self.make == Make::Codex && is_warning && update["messageId"].is_null() {
            return self.show(&text);
        }
        if let Some(id) = update["messageId"].as_str()
            && self.message.replace(id.to_owned()).is_some_and(|last| last != id)
        {
            self.begin_paragraph();
            self.end_passage();
        }
        if !text.trim().is_empty() {
            self.on_model_goes_on();
        }
        self.reply.say(&text);
        self.show(&text);
    }

    /// Reports text as progress, without making it part of the reply.
    pub fn show(&mut self, text: &str) {
        self.is_in_passage |= !text.is_empty();
        self.unreported.push_str(text);
        self.unreported = self.redactor.speech(&self.unreported);
        self.report_text(self.unreported.len() - self.redactor.undecided(&self.unreported));
    }

    fn report_text(&mut self, bytes: usize) {
        if bytes > 0 {
            self.turn.report(Progress::Text(self.unreported.drain(..bytes).collect()));
        }
    }

    /// Reports the text that is held back, so that it comes before whatever the agent does next.
    pub fn report_all_text(&mut self) {
        self.report_text(self.unreported.len());
    }

    fn begin_paragraph(&mut self) {
        if self.is_in_passage {
            self.show("\n\n");
        }
    }

    /// Reports something that the reply has, and that the agent has not said as text.
    fn show_addition(&mut self, text: &str) {
        self.begin_paragraph();
        self.show(text);
        self.report_all_text();
    }

    fn end_passage(&mut self) {
        self.reply.end_passage();
        self.report_all_text();
        self.is_in_passage = false;
    }

    fn restart_passage(&mut self) {
        self.reply.restart_passage();
        // It may end in half a secret.
        self.unreported.clear();
        if self.is_in_passage {
            self.show_addition("[the model's answer broke off here, and begins again]\n\n");
            self.is_in_passage = false;
        }
    }

    fn on_todo_list(&mut self, entries: &Value) {
        self.end_passage();
        self.reply.on_closing_call();
        let (mut plan, mut progress) = (Vec::new(), Vec::new());
        for step in entries.as_array().into_iter().flatten() {
            if let Some(text) = step["content"].as_str() {
                plan.push(format!("- {text}"));
                progress
                    .push(format!("- {text} ({})", step["status"].as_str().unwrap_or("pending")));
            }
        }
        self.todo_list = Some(plan.join("\n"));
        let call = ToolUse::new("To-do list".into(), progress.join("\n"), ToolStatus::Completed);
        RunningTool::record(self.turn.progress(), call);
    }

    /// `has_begun` is false for a call that is only announced, or that has failed.
    pub fn on_tool(&mut self, call: &mut ToolCall, dir: &Directory, has_begun: bool) {
        if call.is_closing() {
            self.reply.on_closing_call();
        }
        if self.turn.needs_plan()
            && let Some(plan) = call.plan()
        {
            self.plan = Some(plan);
        }
        if !has_begun || call.is_reported || call.lacks_permission {
            return;
        }
        if call.is_ours() {
            // The runtime records those calls itself.
            call.is_reported = true;
            self.on_model_goes_on();
        } else if let Some(title) = call.title(dir) {
            call.is_reported = true;
            self.denials.held_tools.push(self.redactor.speech(&title));
            if self.denials.held_tools.len() >= TOOLS_PAST_DENIAL {
                self.on_model_goes_on();
            } else if self.denials.asking == 0 && !self.denials.is_fresh {
                self.report_tools();
            }
        }
    }

    fn on_model_goes_on(&mut self) {
        self.has_answered = true;
        self.denials.is_fresh = false;
        self.report_tools();
    }

    fn report_tools(&mut self) {
        for title in self.denials.held_tools.drain(..) {
            // Only as an event. The transcript has the whole call.
            self.turn.progress().report(Progress::Tool(title));
        }
    }

    /// The agent has asked to leave its plan mode with this plan.
    pub fn on_plan(&mut self, plan: Option<String>) {
        self.plan = Some(plan.or(self.plan.take()).unwrap_or_default());
    }

    pub fn on_asked(&mut self) {
        self.denials.asking += 1;
    }

    pub fn on_allowed(&mut self, is_plan: bool) {
        self.denials.asking -= 1;
        if is_plan {
            self.plan = None;
        }
        self.on_model_goes_on();
    }

    pub fn on_denied(&mut self, title: String) {
        self.denials.asking -= 1;
        self.denials.last = Some(title);
        self.denials.is_fresh = true;
    }

    /// Reports what is left, with the tokens in the prompt's result, and says how the turn ended.
    pub fn finish(
        mut self,
        result: Result<Value, Failure>,
        classifier: &Classifier,
    ) -> Result<String, ProviderError> {
        self.report_all_text();
        let result = result.map_err(|failure| classifier.of_prompt(failure, &self.signs))?;
        if let Some(usage) = result.get("usage") {
            self.turn.report(Progress::Usage(tokens::count(usage)));
        }
        if let Some(error) = classifier.of_success(&self.signs) {
            return Err(error);
        }
        let Some(reason) = result["stopReason"].as_str() else {
            let result = excerpt(&self.redactor.diagnostic(&result.to_string()));
            let cause = format!("the agent ended its turn without a stop reason: {result}");
            return Err(ProviderError::retryable(cause));
        };

        let reply = self.take_reply();
        self.turn.progress().push(Note::ReplyIsSaid);
        let denied = self.denials.last.as_ref();
        let denied =
            denied.map(|title| format!("the agent stopped because it was denied: {title}"));
        let is_full = self.make == Make::Gemini || self.is_nearly_full || !self.has_answered;
        let with_note = |this: &mut Self, note: &str| {
            this.show_addition(&format!("[{note}]"));
            Ok(format!("{reply}\n[{note}]").trim_start().to_owned())
        };
        match (reason, denied) {
            // OpenCode ends the turn this way after a refusal, and others as below. A retry would
            // be refused again.
            ("end_turn", Some(note)) if self.denials.is_fresh => with_note(&mut self, &note),
            ("end_turn", _) => Ok(reply),
            ("cancelled", Some(note)) if self.denials.is_fresh || self.plan.is_none() => {
                with_note(&mut self, &note)
            }
            // Claude ends it this way when it is told to stay in its plan mode.
            ("cancelled", _) if self.plan.is_some() => Ok(reply),
            ("cancelled", _) => Err(ProviderError::retryable("the agent cancelled its turn")),
            ("max_tokens", _) if is_full => {
                Err(ProviderError::context_full("the agent stopped because its context is full"))
            }
            ("max_tokens", _) => with_note(&mut self, "the agent stopped at its limit of tokens"),
            ("max_turn_requests", _) => {
                with_note(&mut self, "the agent stopped at its limit of model calls")
            }
            ("refusal", _) => {
                Err(ProviderError::fatal(format!("the model refused to go on. {reply}").trim_end()))
            }
            (unknown, _) => {
                let unknown = excerpt(&self.redactor.diagnostic(unknown));
                let cause = format!("the agent gave the unknown stop reason {unknown:?}. {reply}");
                Err(ProviderError::retryable(cause.trim_end()))
            }
        }
    }

    fn take_reply(&mut self) -> String {
        let mut reply = std::mem::take(&mut self.reply).finish();
        let todo_list = self.todo_list.as_ref().filter(|_| self.turn.needs_plan());
        if let Some(plan) =
            self.plan.as_ref().filter(|plan| !plan.is_empty()).or(todo_list).cloned()
            && !reply.contains(plan.trim())
        {
            self.show_addition(&plan);
            reply = format!("{reply}\n\n{plan}");
        }
        self.redactor.speech(reply.trim())
    }
}
