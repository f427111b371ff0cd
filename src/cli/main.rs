//! The `teamwake` command: a thin host over the library's public API.

mod acp;
mod always;
mod backup;
mod client;
mod config;
mod data;
mod demo;
mod embedded;
mod endpoint;
mod host;
mod inspect;
mod leads;
mod logs;
mod mcp;
mod names;
mod operate;
mod output;
mod postgres;
mod prompt;
mod report;
mod run;
mod schedules;
mod serve;
mod stdio;
mod stores;
mod timeline;
mod token;
mod waiting;
mod worker;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};

/// Much of what one core allocates the other frees, and glibc's allocator is slow at that.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Supervised, durable teams of LLM agents that wake only for news.
#[derive(Debug, Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logs: logs::Args,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Watch a team survey a directory. Its agents are plain code: no model, key or network.
    Demo(demo::Args),
    /// Give your coding agent a job in this directory, and let it lead a team.
    Run(run::Args),
    /// Let an editor talk to a lead: be an ACP agent on stdio.
    Acp(acp::Args),
    /// Let the coding agent that you are in lead a team: be an MCP server on stdio.
    Mcp(stdio::Args),
    /// Serve the host API and the dashboard over HTTP.
    Serve(serve::Args),
    /// Run agents on this machine, for a server on another.
    Worker(worker::Args),
    /// List the runs that have been made here.
    Runs(inspect::runs::Args),
    /// Show every thread, team and board, and what they have cost.
    Status(inspect::status::Args),
    /// Print what a thread has received, said and done.
    Log(inspect::log::Args),
    /// Show a member's changes that are not merged.
    Diff(inspect::diff::Args),
    /// Tell what holds a thread up, what started a turn, or what became of an item.
    Why(inspect::why::Args),
    /// Print what has happened.
    Events(inspect::events::Args),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Backup(backup::Command),
    /// Serve the tools over stdio. An agent that lacks HTTP starts this itself.
    #[command(hide = true)]
    McpBridge,
}

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| exit_with_usage(&error));
    logs::start(&cli.logs, matches!(cli.command, Command::Run(_)));
    #[cfg(unix)]
    host::raise_descriptor_limit();

    let result = match cli.command {
        Command::Demo(args) => demo::run(args).await,
        Command::Run(args) => run::run(args).await,
        Command::Acp(args) => acp::run(args).await,
        Command::Mcp(args) => mcp::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Worker(args) => worker::run(args).await,
        Command::Runs(args) => inspect::runs::run(args).await,
        Command::Status(args) => inspect::status::run(args).await,
        Command::Log(args) => inspect::log::run(args).await,
        Command::Diff(args) => inspect::diff::run(args).await,
        Command::Why(args) => inspect::why::run(args).await,
        Command::Operate(command) => operate::run(command).await,
        Command::Backup(command) => backup::run(command).await,
        Command::McpBridge => bridge().await,
        Command::Events(args) => inspect::events::run(args).await,
    };
    match result {
        Ok(code) => code,
        // The reader of a pipe, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(postgres::hide_urls(format!("error: {error:#}")));
            ExitCode::FAILURE
        }
    }
}

/// clap quotes an argument that it did not expect, and a URL may hold a password.
fn exit_with_usage(error: &clap::Error) -> ! {
    let hidden = postgres::hide_urls(error.to_string());
    if hidden == error.to_string() {
        error.exit();
    }
    output::note(hidden.trim_end());
    std::process::exit(error.exit_code())
}

async fn bridge() -> anyhow::Result<ExitCode> {
    teamwake::server::bridge().await?;
    Ok(ExitCode::SUCCESS)
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
