//! The commands that look at a store, whether or not a server is running on it.

pub mod events;
pub mod status;
pub mod why;

use crate::data::DataArg;

#[derive(Debug, clap::Args)]
struct Common {
    #[command(flatten)]
    data: DataArg,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}
