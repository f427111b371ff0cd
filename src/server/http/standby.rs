//! What a server answers while it has no runtime, because another coordinator leads.

use axum::{Router, http::StatusCode};

use super::Refusal;

/// The router to serve while [`Builder::start`](crate::Builder::start) waits for the lease.
///
/// It has the dashboard's page, which waits for the API to come up. Everything else, `/health`
/// too, gets status 503 and the code `standby`. It holds no data, and so asks for no token.
pub fn standby_router() -> Router {
    crate::server::dashboard::routes().fallback(async || {
        let message = "this server is a standby, and answers only once it leads; ask the leader. \
            If none leads, see in this server's log whether it can reach its database";
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "standby", message)
    })
}
