//! The commands that look at a store, whether or not a server is running on it.

pub mod diff;
pub mod events;
pub mod log;
mod obstacles;
pub mod runs;
pub mod status;
pub mod why;

use crate::data::DataArg;

#[derive(Debug, clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub data: DataArg,
    /// Print JSON.
    #[arg(long)]
    pub json: bool,
}
