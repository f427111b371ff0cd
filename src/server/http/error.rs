//! Errors as HTTP responses.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};

use crate::{Error, Limit, api::ApiError};

/// The response to a call that did not take effect.
#[derive(Debug)]
pub(super) struct Refusal {
    status: StatusCode,
    pub body: ApiError,
}

impl Refusal {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, body: ApiError::new(code, message) }
    }

    /// A parser's complaint may quote its input, so only the start is kept.
    pub fn malformed(cause: impl ToString) -> Self {
        Error::InvalidArgument(cause.to_string().chars().take(400).collect()).into()
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(status_of(&error), error.code(), error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.body)).into_response()
    }
}

fn status_of(error: &Error) -> StatusCode {
    match error {
        Error::InvalidArgument(_)
        | Error::InvalidName { .. }
        | Error::UnknownAgent { .. }
        | Error::DependencyCycle { .. } => StatusCode::BAD_REQUEST,

        Error::UnknownMember { .. }
        | Error::UnknownTeamName { .. }
        | Error::UnknownTool { .. }
        | Error::UnknownThread(_)
        | Error::UnknownTeam(_)
        | Error::UnknownTask(_)
        | Error::UnknownItem(_)
        | Error::UnknownTurn(_)
        | Error::UnknownQuestion(_)
        | Error::UnknownTimer(_)
        | Error::UnknownApproval(_) => StatusCode::NOT_FOUND,

        Error::NoTeam
        | Error::NotLead
        | Error::NotParent(_)
        | Error::NotRecipient(_)
        | Error::NotClaimant(_)
        | Error::ToolDenied(_)
        | Error::SpawnDenied { .. }
        | Error::CheckFailed(_)
        | Error::SchemaPending(_)
        | Error::TurnOver
        | Error::NameTaken(_)
        | Error::AlreadyLeads(_)
        | Error::Stopped(_)
        | Error::TeamArchived(_)
        | Error::NotStopped(_)
        | Error::NotArchived(_)
        | Error::BudgetExhausted(_)
        | Error::PlanNotApproved
        | Error::NoPlan(_)
        | Error::MergeOverlap { .. }
        | Error::MergeConflict { .. }
        | Error::MergeUnfinished { .. }
        | Error::Setup(_)
        | Error::Git(_)
        | Error::TeamBusy { .. }
        | Error::TaskBlocked { .. }
        | Error::TaskTaken { .. }
        | Error::TaskEnded { .. }
        | Error::StoreLocked { .. }
        | Error::ReadOnly => StatusCode::CONFLICT,

        Error::EventsExpired { .. } => StatusCode::GONE,
        Error::LimitExceeded { limit: Limit::BodyBytes, .. } => StatusCode::PAYLOAD_TOO_LARGE,
        Error::LimitExceeded { .. } => StatusCode::TOO_MANY_REQUESTS,
        Error::ActorFailed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        Error::NoWorker(_)
        | Error::Storage(_)
        | Error::StoreUnreachable(_)
        | Error::LeaseLost(_)
        | Error::Closed => StatusCode::SERVICE_UNAVAILABLE,
    }
}
