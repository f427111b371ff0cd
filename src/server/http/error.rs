//! Errors as JSON.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Limit};

/// Why a call did not take effect.
#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct ApiError {
    #[serde(skip)]
    status: StatusCode,
    error: Cause,
}

#[derive(Debug, Serialize, JsonSchema)]
struct Cause {
    /// A stable name, such as `unknown_thread`.
    code: &'static str,
    /// The cause in words.
    message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: impl ToString) -> Self {
        Self { status, error: Cause { code, message: message.to_string() } }
    }

    /// A parser's complaint may quote its input, so only the start is kept.
    pub fn malformed(cause: impl ToString) -> Self {
        Error::InvalidArgument(cause.to_string().chars().take(400).collect()).into()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::InvalidArgument(_)
            | Error::InvalidName { .. }
            | Error::UnknownAgent { .. }
            | Error::DependencyCycle { .. } => StatusCode::BAD_REQUEST,
            Error::LimitExceeded { limit: Limit::BodyBytes, .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Error::LimitExceeded { .. } => StatusCode::TOO_MANY_REQUESTS,
            Error::EventsExpired { .. } => StatusCode::GONE,
            Error::ActorFailed(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Error::Storage(_) | Error::Closed => StatusCode::SERVICE_UNAVAILABLE,
            unknown if unknown.code().starts_with("unknown_") => StatusCode::NOT_FOUND,
            _ => StatusCode::CONFLICT,
        };
        Self::new(status, error.code(), error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
