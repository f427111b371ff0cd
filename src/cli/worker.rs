//! `teamwake worker`.

use std::{num::NonZeroUsize, path::PathBuf, pin::pin, process::ExitCode, time::Duration};

use anyhow::{Result, bail};
use teamwake::server::McpServer;

use crate::{
    config::{Config, ConfigArg},
    data::DataArg,
    host::Signals,
    output, token,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The URL of a `teamwake serve`. Repeat it for each standby.
    #[arg(long, value_name = "URL", required = true)]
    connect: Vec<String>,
    /// A file with the token that `serve` has as its --worker-token-file.
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    data: DataArg,
    /// The name by which its threads find it again [default: one that is kept in the data directory]
    #[arg(long)]
    name: Option<String>,
    /// How many agents it may have running at once.
    #[arg(long, value_name = "COUNT", default_value = "8")]
    sessions: NonZeroUsize,
    /// How long running turns may go on after SIGTERM. Those cut off run again on another worker.
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = humantime::parse_duration)]
    grace: Duration,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = Config::load(&args.config)?;
    let token = token::read("--token-file", &args.token_file)?;
    let mut signals = Signals::catch()?;
    let (worker, agents) = config.worker(&McpServer::start().await?);
    if agents.is_empty() {
        bail!("the config has no agent for a worker to run: give one a `command` or an `api`");
    }
    // A directory of its own, so that a coordinator can have the same data directory.
    let mut worker =
        worker.data_dir(args.data.dir()?.join("worker")).max_sessions(args.sessions.get());
    if let Some(name) = args.name {
        worker = worker.name(name);
    }
    output::note(format_args!("Offering the agents: {}.", agents.join(", ")));

    let drainer = worker.drainer();
    let mut working = pin!(worker.connect(args.connect, token));
    for grace in [Some(args.grace), Some(Duration::ZERO), None] {
        tokio::select! {
            ended = &mut working => {
                ended?;
                return Ok(ExitCode::SUCCESS);
            }
            () = signals.next() => {}
        }
        let Some(grace) = grace else { break };
        output::note(format_args!(
            "Draining. Running turns have {}.",
            humantime::format_duration(grace)
        ));
        drainer.drain(grace);
    }
    bail!("the drain is given up; its turns run again on another worker")
}
