//! Telling from an agent's error whether to retry, to wait, to begin a new session or to give up.

use std::sync::Arc;

use agent_client_protocol as acp;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::{
    cause::{self, Cause},
    link::Failure,
    redact::Redactor,
    wait,
};
use crate::{domain::prefix, provider::ProviderError};

/// How much of an error is kept, and how much of it is read.
const MESSAGE_BYTES: usize = 2000;
const WORDING_BYTES: usize = 16 << 10;

/// An error's message and its data, on one line.
pub(super) fn describe(error: &acp::Error) -> String {
    match &error.data {
        None | Some(Value::Null) => error.message.clone(),
        Some(Value::String(data)) => format!("{}: {data}", error.message),
        Some(data) => format!("{} {data}", error.message),
    }
}

fn cause_of(error: &acp::Error) -> Option<Cause> {
    let data = error.data.as_ref().unwrap_or(&Value::Null);
    cause::find(Some(error.code.value().into()), data, prefix(&describe(error), WORDING_BYTES))
}

/// Agents do not agree on a code for "no such session". So every refusal to restore one is taken to
/// mean that, unless a new session would fare no better.
pub(super) fn means_no_such_session(refusal: &acp::Error) -> bool {
    !matches!(cause_of(refusal), Some(Cause::Limit | Cause::Fatal))
}

/// What an agent's updates have said of failures during one prompt.
#[derive(Debug, Default)]
pub(super) struct Signs {
    /// When a limit that Claude has hit ends, in seconds since 1970.
    limit_ends: Option<f64>,
    /// Codex ends a turn as a success even when its model failed, and says so only in an update.
    has_failed: bool,
    /// Codex's last error, with its fields, unless the model has answered since.
    error: Value,
    /// The last piece of text, if Codex itself wrote it. That is how it gives the cause.
    notice: Option<String>,
}

impl Signs {
    pub fn record(&mut self, update: &Value) {
        let meta = &update["_meta"];
        if let Some(limit) = meta.get("_claude/rateLimit") {
            let is_hit = limit["status"] == "rejected" && limit["isUsingOverage"] != true;
            self.limit_ends = limit["resetsAt"].as_f64().filter(|_| is_hit);
        }
        self.has_failed |= meta["codex"]["threadStatus"]["type"] == "systemError";
        if meta["codex"]["error"].is_object() {
            self.error = meta["codex"]["error"].clone();
        }
        match update["sessionUpdate"].as_str() {
            Some("agent_message_chunk") => self.on_text(update),
            Some("tool_call") => self.on_model_output(),
            _ => {}
        }
    }

    /// The model's own text has a `messageId`, and comes before the failure.
    fn on_text(&mut self, update: &Value) {
        const OPENINGS: [&str; 4] = [
            "exceeded retry limit",
            "unexpected status",
            "Codex ran out of room",
            "You've hit your usage limit",
        ];
        let text = update["content"]["text"].as_str().unwrap_or_default().trim();
        let is_codex = self.has_failed || OPENINGS.iter().any(|opening| text.starts_with(opening));
        if text.is_empty() {
            // It says nothing either way.
        } else if is_codex && update["messageId"].is_null() {
            self.notice = Some(text.to_owned());
        } else if !self.has_failed {
            self.on_model_output();
        }
    }

    fn on_model_output(&mut self) {
        self.notice = None;
        if self.error["willRetry"] == true {
            self.error = Value::Null;
        }
    }
}

/// Turns one agent's failures into errors.
#[derive(Clone)]
pub(super) struct Classifier {
    redactor: Arc<Redactor>,
    /// The zone of the times that the agent names.
    zone: TimeZone,
}

impl Classifier {
    /// `zone` is the agent's own `TZ`, if it has one.
    pub fn new(redactor: Arc<Redactor>, zone: Option<&str>) -> Self {
        let zone =
            zone.and_then(|name| TimeZone::get(name).or_else(|_| TimeZone::posix(name)).ok());
        Self { redactor, zone: zone.unwrap_or_else(TimeZone::system) }
    }

    pub fn of_request(&self, failure: Failure) -> ProviderError {
        self.of_prompt(failure, &Signs::default())
    }

    pub fn of_prompt(&self, failure: Failure, signs: &Signs) -> ProviderError {
        match failure {
            Failure::Refused(error) => self.error(cause_of(&error), &describe(&error), signs),
            Failure::Gone(cause) => ProviderError::retryable(cause),
        }
    }

    /// The failure of a prompt whose result claims success, if there was one.
    pub fn of_success(&self, signs: &Signs) -> Option<ProviderError> {
        if !signs.has_failed {
            return None;
        }
        let message = signs.error["message"].as_str();
        let from_error =
            || cause::find(None, &signs.error, prefix(message.unwrap_or_default(), WORDING_BYTES));
        let from_notice =
            || cause::find(None, &Value::Null, prefix(signs.notice.as_ref()?, WORDING_BYTES));
        // An error that was to be retried may not be the one that ended the turn.
        let (cause, wording) = if signs.error["willRetry"] == true {
            (from_notice().or_else(from_error), signs.notice.as_deref().or(message))
        } else {
            (from_error().or_else(from_notice), message.or(signs.notice.as_deref()))
        };
        let wording = format!("the model failed: {}", wording.unwrap_or("no cause was given"));
        Some(self.error(cause, &wording, signs))
    }

    fn error(&self, cause: Option<Cause>, wording: &str, signs: &Signs) -> ProviderError {
        let redacted = self.redactor.diagnostic(wording);
        let message = prefix(&redacted, MESSAGE_BYTES);
        let now = Timestamp::now().to_zoned_datetime(self.zone.clone());
        let limit = signs.limit_ends.and_then(|end| wait::until_epoch(end, &now));
        match cause.or(limit.map(|_| Cause::Limit)) {
            Some(Cause::Limit) => {
                let stated = || wait::stated_in(prefix(wording, WORDING_BYTES), &now);
                ProviderError::rate_limited(message, limit.or_else(stated))
            }
            Some(Cause::ContextFull) => ProviderError::context_full(message),
            Some(Cause::Fatal | Cause::BadRequest) => ProviderError::fatal(message),
            Some(Cause::Outage) | None => ProviderError::retryable(message),
        }
    }
}
