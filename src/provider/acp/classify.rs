//! Telling from an agent's error whether to retry, to wait or to give up.

use std::time::Duration;

use agent_client_protocol as acp;
use serde_json::Value;

use super::redact::Redactor;
use crate::{domain::prefix, provider::ProviderError};

const MESSAGE_BYTES: usize = 2000;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Why a retry right away would not help.
///
/// Where an error has signs of both, the greater one counts: an empty account is reported with
/// status 429 too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    RateLimit,
    /// A login, an account or a conversation that a person must repair.
    Fatal,
}

/// An error's message and its data, on one line.
pub(super) fn describe(error: &acp::Error) -> String {
    match &error.data {
        None | Some(Value::Null) => error.message.clone(),
        Some(Value::String(data)) => format!("{}: {data}", error.message),
        Some(data) => format!("{} {data}", error.message),
    }
}

/// Classifies an error that the agent answered a request with.
pub(super) fn classify(error: &acp::Error, redactor: &Redactor) -> ProviderError {
    let from_data = error.data.as_ref().and_then(cause_from_data);
    let stated = cause_from_code(error.code).max(from_data);
    provider_error(stated, &redactor.diagnostic(&describe(error)))
}

/// Classifies a failure of which the agent gave only a text.
pub(super) fn classify_text(text: &str, redactor: &Redactor) -> ProviderError {
    provider_error(None, &redactor.diagnostic(text))
}

fn provider_error(stated: Option<Cause>, redacted: &str) -> ProviderError {
    let message = prefix(redacted, MESSAGE_BYTES);
    match stated.max(cause_from_wording(message)) {
        Some(Cause::Fatal) => ProviderError::fatal(message),
        Some(Cause::RateLimit) => ProviderError::rate_limited(message, wait_from_wording(message)),
        None => ProviderError::retryable(message),
    }
}

/// Besides ACP's own codes, an agent may pass on the HTTP status of its model.
fn cause_from_code(code: acp::ErrorCode) -> Option<Cause> {
    match code.value() {
        _ if code == acp::ErrorCode::AUTH_REQUIRED => Some(Cause::Fatal),
        401 | 403 => Some(Cause::Fatal),
        429 => Some(Cause::RateLimit),
        _ => None,
    }
}

/// Claude names the cause in `errorKind`, OpenCode 2 in `type`, and OpenCode 1 in `errorName`.
fn cause_from_data(data: &Value) -> Option<Cause> {
    let names = ["errorKind", "type", "errorName"].map(|field| data[field].as_str());
    let causes = names.into_iter().flatten().filter_map(|name| match name {
        "authentication_failed" | "billing_error" | "ProviderAuthError" => Some(Cause::Fatal),
        "rate_limit" | "provider.rate-limit" => Some(Cause::RateLimit),
        _ => None,
    });
    causes.max()
}

/// This reads wording, because ACP has no code for these causes. For most of them OpenCode 1 and
/// Codex only pass on what the model's server said.
fn cause_from_wording(message: &str) -> Option<Cause> {
    const FATAL: [&str; 9] = [
        "authentication_failed",
        "authentication required",
        "billing_error",
        "insufficient_quota",
        "providerautherror",
        "invalid api key",
        "invalid x-api-key",
        "401 unauthorized",
        "context_length_exceeded",
    ];
    const RATE_LIMIT: [&str; 8] = [
        "rate_limit",
        "rate-limit",
        "rate limit",
        "too many requests",
        "resource_exhausted",
        "status: 429",
        "status 429",
        "error: 429",
    ];
    let message = message.to_lowercase();
    if FATAL.iter().any(|phrase| message.contains(phrase)) {
        Some(Cause::Fatal)
    } else if RATE_LIMIT.iter().any(|phrase| message.contains(phrase)) {
        Some(Cause::RateLimit)
    } else {
        None
    }
}

/// Reads "retry after 20s", "try again in 1.5 minutes" and the like. ACP has no field for the wait.
fn wait_from_wording(message: &str) -> Option<Duration> {
    let message = message.to_lowercase();
    let phrases = ["retry after", "retry-after", "retryafter", "retry in", "try again in"];
    let (_, rest) = phrases.iter().find_map(|phrase| message.split_once(phrase))?;
    let rest = rest.trim_start_matches([' ', ':', '"', '=']);
    let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = rest.strip_suffix(unit)?.trim_end_matches('.').parse().ok()?;
    let seconds_per_unit = match unit.trim_start().as_bytes() {
        [b'm', b's', ..] | [b'm', b'i', b'l', ..] => 0.001,
        [b'm', ..] => 60.0,
        [b'h', ..] => 3600.0,
        _ => 1.0,
    };
    let wait = Duration::try_from_secs_f64(number * seconds_per_unit).ok()?;
    Some(wait.min(LONGEST_WAIT))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::ProviderErrorKind;

    #[test]
    fn each_agents_errors_are_classified() {
        let limited = |seconds: Option<f64>| ProviderErrorKind::RateLimited {
            retry_after: seconds.map(Duration::from_secs_f64),
        };
        for (code, text, fault) in [
            (Some(-32603), r#"Internal error {"errorKind":"rate_limit"}"#, limited(None)),
            (Some(-32603), r#"Internal error {"type":"provider.rate-limit"}"#, limited(None)),
            (Some(429), "Quota exceeded. Please retry in 12.5s.", limited(Some(12.5))),
            (
                None,
                "last status: 429 Too Many Requests; try again in 2 minutes",
                limited(Some(120.0)),
            ),
            (None, "Rate limit reached. Try again in 250ms", limited(Some(0.25))),
            (
                Some(-32603),
                r#"Internal error {"errorName":"APIError"} at line 429"#,
                ProviderErrorKind::Retryable,
            ),
            (Some(-32000), "Log in first", ProviderErrorKind::Fatal),
            (
                Some(-32603),
                r#"Internal error {"errorKind":"authentication_failed"}"#,
                ProviderErrorKind::Fatal,
            ),
            (Some(429), "insufficient_quota", ProviderErrorKind::Fatal),
        ] {
            let redactor = Redactor::default();
            let error = match code {
                Some(code) => classify(&acp::Error::new(code, text), &redactor),
                None => classify_text(text, &redactor),
            };
            assert_eq!(error.kind, fault, "{text}");
        }
    }

    #[test]
    fn a_cause_in_the_data_counts_however_long_the_message_is() {
        let limited = ProviderErrorKind::RateLimited { retry_after: None };
        for (data, kind) in [
            (json!({"errorKind": "rate_limit"}), limited),
            (json!({"type": "provider.rate-limit"}), limited),
            (json!({"errorKind": "billing_error"}), ProviderErrorKind::Fatal),
            (json!({"errorName": "ProviderAuthError"}), ProviderErrorKind::Fatal),
            (json!({"errorName": "APIError"}), ProviderErrorKind::Retryable),
        ] {
            let error = acp::Error::new(-32603, "x".repeat(MESSAGE_BYTES)).data(data);
            assert_eq!(classify(&error, &Redactor::default()).kind, kind, "{:?}", error.data);
        }
    }
}
