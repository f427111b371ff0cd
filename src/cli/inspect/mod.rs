//! The commands that look at a store, whether or not a server is running on it.

pub mod diff;
pub mod events;
pub mod log;
pub mod runs;
pub mod status;
pub mod why;

use teamwake::{Status, ThreadInfo};

use crate::{data::DataArg, output};

#[derive(Debug, clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub data: DataArg,
    /// Print JSON.
    #[arg(long)]
    pub json: bool,
}

/// What keeps a thread from going on, as far as its status does not say so.
fn obstacles(thread: &ThreadInfo) -> Vec<String> {
    let mut obstacles = Vec::new();
    if let Some(cause) = &thread.parked {
        obstacles.push(output::brief(cause, 200));
    }
    if !thread.waits_for.is_empty() && thread.status != Status::Stopped {
        let ids: Vec<_> = thread.waits_for.iter().map(ToString::to_string).collect();
        obstacles.push(format!("waits for {}", ids.join(", ")));
    }
    if let Some(until) = thread.rate_limited_until {
        obstacles.push(format!("its agent {}", output::rate_limit(&thread.agent, until)));
    }
    obstacles
}
