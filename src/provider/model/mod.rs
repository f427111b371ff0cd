//! Agents that are a model behind an API. teamwake runs the tool loop, and journals each step, so
//! that a turn which is cut off goes on from its last one.
//!
//! ```no_run
//! use teamwake::{Runtime, provider::model::{Call, ModelAgent, Tool}};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Read {
//!     /// The file's path.
//!     path: String,
//! }
//!
//! # async fn example() -> teamwake::Result<()> {
//! let read = Tool::new("read", "Reads a file.", async |args: Read, _: Call| {
//!     std::fs::read_to_string(args.path)
//! });
//! let agent = ModelAgent::new("claude-sonnet-4-5").tool(read.read_only());
//! let runtime = Runtime::builder().data_dir("state").agent("reader", agent).start().await?;
//! # Ok(()) }
//! ```
//!
//! An agent's [pool of models](crate::Builder::models) and its
//! [permissions](crate::Builder::permissions) are set on the builder, as for any provider.

mod agent;
mod api;
mod calls;
mod client;
mod conversation;
mod failure;
mod http;
mod mcp;
mod request;
mod response;
mod session;
mod tool;
mod turn_loop;
mod window;

use super::redact;
pub use agent::ModelAgent;
pub use api::Api;
pub use tool::{Call, Tool};
