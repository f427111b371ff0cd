//! Logging, on stderr.

use std::io;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, format::FmtSpan},
    prelude::*,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How much to log on stderr: off, error, warn, info, debug or trace. From info on, each turn
    /// and tool call is logged.
    #[arg(long, global = true, value_name = "LEVEL", default_value = "warn")]
    log: LevelFilter,
    /// Log one JSON object a line.
    #[arg(long, global = true)]
    log_json: bool,
}

/// `has_timeline` is whether the command prints events on stderr.
pub fn start(args: &Args, has_timeline: bool) {
    let logs =
        fmt::layer().with_writer(io::stderr).with_ansi(false).with_span_events(FmtSpan::CLOSE);
    let logs = if args.log_json { logs.json().boxed() } else { logs.boxed() };
    // Only our own logs: those of the protocol crates can quote tokens and prompts.
    let mut own = Targets::new().with_target("teamwake", args.log);
    if args.log == LevelFilter::WARN {
        // That a worker has joined or left is all that it has to show.
        own = own.with_target("teamwake::worker", LevelFilter::INFO);
    }
    if has_timeline && !args.log_json {
        // Each warning of a session is an event too, and would be printed twice.
        own = own.with_target("teamwake::session", LevelFilter::OFF);
    }
    tracing_subscriber::registry().with(logs.with_filter(own)).init();
}
