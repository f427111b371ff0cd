//! The model agent, against a mock on loopback. Sockets need the real clock, so the cases of a test
//! that waits for a retry run side by side.

#[cfg(all(unix, feature = "acp"))]
mod acp_servers;
mod context;
mod crashes;
mod errors;
mod giving_up;
mod host_tools;
#[cfg(unix)]
mod mcp;
#[path = "../../mock_model/mod.rs"]
mod mock_model;
mod rig;
mod steering;
mod vendors;
