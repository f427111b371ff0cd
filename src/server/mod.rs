//! Servers around a runtime: its tools over MCP, for agents, and its host API and dashboard
//! over HTTP.
//!
//! They reach a runtime only through its public API.

#[cfg(feature = "acp")]
mod bridge;
mod connections;
#[cfg(feature = "http")]
mod dashboard;
#[cfg(feature = "http")]
mod http;
mod listen;
#[cfg(feature = "acp")]
mod mcp;

use axum::http::{HeaderMap, header::AUTHORIZATION};
#[cfg(feature = "acp")]
pub use bridge::{bridge, stdin_lines};
#[cfg(feature = "http")]
pub use http::{HttpApi, standby_router};
pub use listen::serve;
#[cfg(feature = "acp")]
pub use mcp::McpServer;

/// The largest request. It holds a body at the default limit even if JSON escapes every byte.
const REQUEST_BYTES: usize = 8 << 20;

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}
