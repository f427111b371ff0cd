//! What a failed request to a model means for the turn.

use std::time::Duration;

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{http::with_causes, redact::Redactor};
use crate::{domain::clip_title, provider::ProviderError};

const MESSAGE_BYTES: usize = 2000;
/// How the vendors and the common local servers say that a request is too long, in lower case.
const TOO_LONG: [&str; 7] = [
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "input token count",
];
/// What marks a 429 that waiting for minutes will not end: OpenAI's credit, and Gemini's daily quota.
const EXHAUSTED: [&str; 2] = ["insufficient_quota", "perday"];

#[derive(Debug)]
pub(super) enum Failure {
    /// A shorter request may work.
    TooLong(String),
    Other(ProviderError),
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        Self::Other(error)
    }
}

pub(super) fn classify(error: &genai::Error, secrets: &Redactor) -> Failure {
    let tidy = |text: String| clip_title(secrets.diagnostic(&text), MESSAGE_BYTES);
    let (status, body) = match error {
        genai::Error::HttpError { status, body, .. } => (status.as_u16(), body.clone()),
        genai::Error::ChatResponse { body, .. } => (status_in_stream(body), body.to_string()),
        genai::Error::WebStream { error, .. } => {
            if let Some(inner) = error.downcast_ref() {
                return classify(inner, secrets);
            }
            let cause = tidy(with_causes(error.as_ref()));
            return ProviderError::retryable(format!("the model did not answer: {cause}")).into();
        }
        other => return ProviderError::retryable(tidy(other.to_string())).into(),
    };
    let json: Value = serde_json::from_str(&body).unwrap_or_default();
    let details = details(&json);
    let said = details["message"].as_str().or(details.as_str()).unwrap_or(body.trim());
    let message = tidy(format!("the model's server answered {status}: {said}"));

    let lower = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let limited = |message| ProviderError::rate_limited(message, wait(error.headers(), details));
    Failure::Other(match status {
        429 if says(&EXHAUSTED) => ProviderError::fatal(message),
        // It alone is over the limit of tokens for a minute, so no wait would help.
        429 if says(&["request too large"]) => return Failure::TooLong(message),
        429 | 529 => limited(message),
        _ if status == 413 || says(&TOO_LONG) => return Failure::TooLong(message),
        500.. if says(&["overloaded"]) => limited(message),
        404 => ProviderError::fatal(format!(
            "{message} (is the model's name right, and does a base URL end in its version, such as /v1?)"
        )),
        408 | 500.. => ProviderError::retryable(message),
        _ => ProviderError::fatal(message),
    })
}

/// The part of a body that describes the error. Gemini may put the body in a list.
fn details(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error").unwrap_or(body)
}

/// The status that an error would have had, had it come before the stream began.
fn status_in_stream(body: &Value) -> u16 {
    let details = details(body);
    let code = details["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    if let Some(status @ 400..600) = code {
        return status;
    }
    let is = |word: &str| details["type"] == word || details["code"] == word;
    if ["rate_limit_error", "rate_limit_exceeded", "insufficient_quota"].into_iter().any(is) {
        429
    } else if is("invalid_request_error") {
        400
    } else {
        500
    }
}

/// How long the server asks us to wait. Gemini says so in the body.
fn wait(headers: Option<&HeaderMap>, details: &Value) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
    if let Some(header) = headers.and_then(|headers| headers.get("retry-after")?.to_str().ok()) {
        return seconds(header).or_else(|| until(header));
    }
    let mut parts = details["details"].as_array()?.iter();
    parts.find_map(|part| seconds(part["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn until(http_date: &str) -> Option<Duration> {
    let time = jiff::fmt::rfc2822::parse(http_date).ok()?.timestamp();
    time.duration_since(jiff::Timestamp::now()).try_into().ok()
}
