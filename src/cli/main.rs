//! The `teamwake` command: a thin host over the library's public API.

mod demo;
mod output;
mod timeline;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Supervised, durable teams of LLM agents that wake only for news.
#[derive(Debug, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch a team survey a directory. Its agents are plain code: no model, key or network.
    Demo(demo::Args),
}

#[tokio::main]
async fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Demo(args) => demo::run(args).await,
    };
    result.unwrap_or_else(|error| {
        output::note(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}
