//! What an agent's error means, from its fields or else from its wording.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// A rate limit, a usage limit or an overload. It passes with time.
    Limit,
    ContextFull,
    /// A login, an account or a setting that a person must repair.
    Fatal,
    /// The model's server refused the request as it stands, and would again.
    BadRequest,
    /// The model's server or the way to it failed.
    Outage,
}

/// `data` is what the agent put beside its message, and `code` is the error's own.
pub(super) fn find(code: Option<i64>, data: &Value, wording: &str) -> Option<Cause> {
    let wording = wording.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| wording.contains(phrase));
    let named = named_in(data);
    let stated = named.or_else(|| status_in(data)).or_else(|| from_code(code?));
    // A field decides. The wording only chooses among causes that share that field's value.
    match stated {
        Some(Cause::BadRequest) if has(&CONTEXT_FULL) || has(&["too long", "context"]) => {
            Some(Cause::ContextFull)
        }
        Some(Cause::Outage) if is_overload(&wording) => Some(Cause::Limit),
        // An empty account has the status 429 too.
        Some(Cause::Limit) if named.is_none() && has(&["insufficient_quota"]) => Some(Cause::Fatal),
        Some(cause) => Some(cause),
        None if has(&FATAL) => Some(Cause::Fatal),
        None if has(&CONTEXT_FULL) => Some(Cause::ContextFull),
        None if has(&LIMIT) || is_overload(&wording) => Some(Cause::Limit),
        // OpenAI says this of an empty account. Google says it of a limit, with more words.
        None if has(&["exceeded your current quota"]) => Some(Cause::Fatal),
        None => statuses_quoted(&wording).find_map(from_status),
    }
}

/// Claude has `errorKind`, OpenCode `errorName` and Codex `codexErrorInfo`. Others pass on the body
/// that their model's server sent, in which `code` says more than `type`.
fn named_in(data: &Value) -> Option<Cause> {
    const FIELDS: [&str; 9] = [
        "/errorKind",
        "/errorName",
        "/codexErrorInfo",
        "/code",
        "/error/code",
        "/type",
        "/error/type",
        "/status",
        "/error/status",
    ];
    FIELDS.iter().find_map(|field| from_name(data.pointer(field)?.as_str()?))
}

/// Names that say nothing, such as `unknown`, `other` and `APIError`, are not here.
fn from_name(name: &str) -> Option<Cause> {
    Some(match name {
        // Claude.
        "rate_limit" | "overloaded" => Cause::Limit,
        "authentication_failed"
        | "oauth_org_not_allowed"
        | "account_on_hold"
        | "verification_required"
        | "billing_error"
        | "model_not_found" => Cause::Fatal,
        // Its other causes, such as an image that is too large, lie in the conversation too.
        "invalid_request" => Cause::ContextFull,
        "server_error" | "cloud_credential_error" | "max_output_tokens" | "transport_lost" => {
            Cause::Outage
        }

        // Codex.
        "usageLimitExceeded" | "rateLimitExceeded" | "serverOverloaded" | "flexUnavailable" => {
            Cause::Limit
        }
        "contextWindowExceeded" => Cause::ContextFull,
        "unauthorized"
        | "sessionBudgetExceeded"
        | "cyberPolicy"
        | "misalignmentPolicyViolation"
        | "tooManyDenials" => Cause::Fatal,
        "badRequest" => Cause::BadRequest,
        "internalServerError" | "sandboxError" | "threadRollbackFailed" => Cause::Outage,

        // OpenCode 1.
        "ContextOverflowError" => Cause::ContextFull,
        "ProviderAuthError" | "ProviderModelNotFoundError" => Cause::Fatal,

        // OpenCode 2.
        "provider.rate-limit"
        | "provider.chatgpt-limit"
        | "provider.free-limit"
        | "provider.go-limit"
        | "provider.budget-limit"
        | "provider.model-budget-limit" => Cause::Limit,
        "provider.auth"
        | "provider.quota"
        | "provider.no-route"
        | "provider.content-filter"
        | "provider.unsupported-operation" => Cause::Fatal,
        "provider.invalid-request" => Cause::BadRequest,
        "provider.internal"
        | "provider.transport"
        | "provider.timeout"
        | "provider.invalid-output" => Cause::Outage,

        // The models' servers.
        "rate_limit_error"
        | "rate_limit_exceeded"
        | "usage_limit_reached"
        | "overloaded_error"
        | "RESOURCE_EXHAUSTED"
        | "UNAVAILABLE" => Cause::Limit,
        "context_length_exceeded" | "request_too_large" => Cause::ContextFull,
        "authentication_error"
        | "permission_error"
        | "invalid_api_key"
        | "insufficient_quota"
        | "UNAUTHENTICATED"
        | "PERMISSION_DENIED" => Cause::Fatal,
        "invalid_request_error" | "INVALID_ARGUMENT" => Cause::BadRequest,
        _ => return None,
    })
}

/// Codex has it in an object whose one key is the kind of failure.
fn status_in(data: &Value) -> Option<Cause> {
    const FIELDS: [&str; 5] = ["/status", "/statusCode", "/httpStatusCode", "/code", "/error/code"];
    let kinds = data["codexErrorInfo"].as_object().into_iter().flat_map(|info| info.values());
    let codex = kinds.map(|kind| &kind["httpStatusCode"]);
    let others = FIELDS.iter().filter_map(|field| data.pointer(field));
    codex.chain(others).find_map(|status| from_status(status.as_i64()?))
}

/// Besides ACP's own codes, Gemini passes on its model's HTTP status, and says 500 if there is none.
fn from_code(code: i64) -> Option<Cause> {
    const AUTHENTICATION_REQUIRED: i64 = -32000;
    match code {
        AUTHENTICATION_REQUIRED => Some(Cause::Fatal),
        500 => None,
        status => from_status(status),
    }
}

fn from_status(status: i64) -> Option<Cause> {
    match status {
        429 | 503 | 529 => Some(Cause::Limit),
        413 => Some(Cause::ContextFull),
        401..=403 => Some(Cause::Fatal),
        400 | 404 | 422 => Some(Cause::BadRequest),
        408 | 500..=599 => Some(Cause::Outage),
        _ => None,
    }
}

/// The numbers in "status 429", "API Error: 529" and "HTTP 503", but not in "at line 429".
fn statuses_quoted(wording: &str) -> impl Iterator<Item = i64> {
    let labels = ["status", "error", "http", "code"].into_iter();
    labels.flat_map(|label| wording.split(label).skip(1)).filter_map(|rest| {
        let rest = rest.trim_start_matches([' ', ':', '=', '"', '(']);
        rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?.parse().ok()
    })
}

fn is_overload(wording: &str) -> bool {
    OVERLOAD.iter().any(|phrase| wording.contains(phrase))
        || statuses_quoted(wording).any(|status| matches!(status, 503 | 529))
}

const FATAL: [&str; 19] = [
    "authentication_failed",
    "authentication required",
    "please run /login",
    "providerautherror",
    "invalid api key",
    "invalid x-api-key",
    "incorrect api key",
    "api key not valid",
    "401 unauthorized",
    "403 forbidden",
    "billing_error",
    "insufficient_quota",
    "insufficient balance",
    "insufficient credits",
    "credit balance is too low",
    "payment required",
    "model_not_found",
    "model not found",
    "does not exist or you do not have access",
];

const CONTEXT_FULL: [&str; 17] = [
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "conversation is too long",
    "conversation too long",
    "context window",
    "context length",
    "context_length",
    "context limit",
    "context size",
    "context is full",
    "context overflow",
    "maximum prompt length",
    "input token count",
    "request_too_large",
    "request entity too large",
    "too large to compact",
];

const LIMIT: [&str; 13] = [
    "rate limit",
    "rate_limit",
    "rate-limit",
    "too many requests",
    "throttl",
    "usage limit",
    "usage_limit",
    "you've hit your",
    "you've reached your",
    "resource_exhausted",
    "resource has been exhausted",
    "quota exceeded",
    "exhausted your",
];

const OVERLOAD: [&str; 5] =
    ["overloaded", "at capacity", "no capacity", "high demand", "service unavailable"];

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Cause::*, *};

    #[test]
    fn a_field_decides_whatever_the_wording_suggests() {
        let status = |status: u16| json!({"httpConnectionFailed": {"httpStatusCode": status}});
        for (data, cause) in [
            (json!({"errorKind": "rate_limit"}), Limit),
            (json!({"errorKind": "overloaded"}), Limit),
            (json!({"errorKind": "model_not_found"}), Fatal),
            (json!({"errorKind": "account_on_hold"}), Fatal),
            (json!({"errorKind": "oauth_org_not_allowed"}), Fatal),
            (json!({"errorKind": "verification_required"}), Fatal),
            (json!({"errorKind": "server_error"}), Outage),
            (json!({"errorKind": "invalid_request"}), ContextFull),
            (json!({"codexErrorInfo": "usageLimitExceeded"}), Limit),
            (json!({"codexErrorInfo": "serverOverloaded"}), Limit),
            (json!({"codexErrorInfo": "contextWindowExceeded"}), ContextFull),
            (json!({"codexErrorInfo": "cyberPolicy"}), Fatal),
            (json!({"codexErrorInfo": status(429)}), Limit),
            (json!({"codexErrorInfo": status(503)}), Limit),
            (json!({"codexErrorInfo": status(401)}), Fatal),
            (json!({"codexErrorInfo": status(502)}), Outage),
            (json!({"errorName": "ContextOverflowError"}), ContextFull),
            (json!({"errorName": "ProviderAuthError"}), Fatal),
            (json!({"errorName": "provider.go-limit"}), Limit),
            (json!({"errorName": "provider.quota"}), Fatal),
            (json!({"type": "provider.rate-limit"}), Limit),
            (json!({"errorName": "APIError", "statusCode": 529}), Limit),
            (json!({"type": "error", "error": {"type": "overloaded_error"}}), Limit),
        ] {
            for wording in ["", "Invalid API key", "Rate limit reached"] {
                assert_eq!(find(Some(-32603), &data, wording), Some(cause), "{data} {wording}");
            }
        }
    }

    #[test]
    fn wording_decides_what_no_field_does() {
        let kind = |kind: &str| json!({"errorKind": kind});
        for (code, data, wording, cause) in [
            (-32603, kind("invalid_request"), "Prompt is too long", Some(ContextFull)),
            (-32603, kind("server_error"), "API Error: 529", Some(Limit)),
            (-32603, kind("rate_limit"), "the prompt is too long", Some(Limit)),
            (-32603, kind("unknown"), "You've hit your limit", Some(Limit)),
            (400, Value::Null, "The input token count exceeds the maximum", Some(ContextFull)),
            (400, Value::Null, "Unknown name `foo`", Some(BadRequest)),
            (429, Value::Null, "authentication required", Some(Limit)),
            (429, Value::Null, "insufficient_quota", Some(Fatal)),
            (500, Value::Null, "The model is overloaded", Some(Limit)),
            (503, Value::Null, "", Some(Limit)),
            (-32000, Value::Null, "Log in first", Some(Fatal)),
            (-32603, Value::Null, "You exceeded your current quota", Some(Fatal)),
            (-32603, Value::Null, "You exceeded your current quota. Quota exceeded", Some(Limit)),
            (
                -32603,
                Value::Null,
                "ran out of room in the model's context window",
                Some(ContextFull),
            ),
            (-32603, Value::Null, "exceeded retry limit, last status: 429", Some(Limit)),
            (-32603, Value::Null, "unexpected status 401", Some(Fatal)),
            (-32603, json!({"errorName": "APIError"}), "it broke at line 429", None),
            (-32603, Value::Null, "context deadline exceeded", None),
        ] {
            assert_eq!(find(Some(code), &data, wording), cause, "{wording}");
        }
    }
}
