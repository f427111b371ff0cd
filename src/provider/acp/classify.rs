//! Telling from an agent's error whether to retry, to wait or to give up.

use std::time::Duration;

use agent_client_protocol as acp;
use serde_json::Value;

use crate::{domain::prefix, provider::ProviderError};

const MESSAGE_BYTES: usize = 2000;
/// ACP's code for "log in first".
const AUTH_REQUIRED: i32 = -32000;

/// Claude has `errorKind: rate_limit` and OpenCode 2 `provider.rate-limit`. OpenCode 1 and Codex
/// only pass on the model's own words.
const RATE_LIMITED: [&str; 8] = [
    "rate_limit",
    "rate-limit",
    "rate limit",
    "too many requests",
    "resource_exhausted",
    "status: 429",
    "status 429",
    "error: 429",
];
const HOPELESS: [&str; 9] = [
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

/// An error's message and its data, on one line.
pub(super) fn describe(error: &acp::Error) -> String {
    match &error.data {
        None | Some(Value::Null) => error.message.clone(),
        Some(Value::String(data)) => format!("{}: {data}", error.message),
        Some(data) => format!("{} {data}", error.message),
    }
}

/// `text` has been redacted.
pub(super) fn classify(code: Option<i32>, text: &str) -> ProviderError {
    let message = prefix(text, MESSAGE_BYTES);
    let lower = message.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    // An empty account is reported with status 429 too, so this comes first.
    if matches!(code, Some(AUTH_REQUIRED | 401 | 403)) || has(&HOPELESS) {
        ProviderError::fatal(message)
    } else if code == Some(429) || has(&RATE_LIMITED) {
        ProviderError::rate_limited(message, retry_after(&lower))
    } else {
        ProviderError::retryable(message)
    }
}

/// Reads "retry after 20s", "try again in 1.5 minutes" and the like.
fn retry_after(text: &str) -> Option<Duration> {
    let leads = ["retry after", "retry-after", "retryafter", "retry in", "try again in"];
    let rest = leads
        .iter()
        .find_map(|lead| text.split_once(lead))?
        .1
        .trim_start_matches([' ', ':', '"', '=']);
    let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = rest[..rest.len() - unit.len()].trim_end_matches('.').parse().ok()?;
    let seconds = match unit.trim_start().as_bytes() {
        [b'm', b's', ..] | [b'm', b'i', b'l', ..] => 0.001,
        [b'm', ..] => 60.0,
        [b'h', ..] => 3600.0,
        _ => 1.0,
    };
    Duration::try_from_secs_f64(number * seconds)
        .ok()
        .map(|pause| pause.min(Duration::from_secs(24 * 3600)))
}

#[cfg(test)]
mod tests {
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
            assert_eq!(classify(code, text).kind, fault, "{text}");
        }
    }
}
