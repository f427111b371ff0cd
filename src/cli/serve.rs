//! `teamwake serve`.

use std::{net::SocketAddr, process::ExitCode, time::Duration};

use anyhow::Result;
use teamwake::server::{HttpApi, McpServer};

use crate::{
    config::{Config, ConfigArg},
    data::DataArg,
    host::{Host, Signals},
    output, schedules,
    stores::Store,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    data: DataArg,
    /// The address to listen on. Port 0 takes a free one; server.json in the data directory has it.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// A further name by which clients reach this server. It can be repeated.
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// How long running turns may go on after SIGTERM. Those cut off run again at the next start.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    grace: Duration,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = Config::load(&args.config)?;
    let dir = args.data.dir()?;
    let mut signals = Signals::catch()?;
    let builder = config.builder(&McpServer::start().await?).hold_turns();
    let cwd = std::env::current_dir()?;
    let configure = |api: HttpApi| {
        let mut api = config.configure(api);
        for host in &args.allow_host {
            api = api.allow_host(host);
        }
        api.default_cwd(&cwd)
    };
    let host = Host::start(builder, &Store::first(&dir), None, args.listen, configure).await?;
    host.leave_note(None, &config)?;
    schedules::apply(&host.runtime, &config, &cwd).await?;
    host.runtime.allow_turns();
    output::note(format_args!(
        "Listening on {}. The token is in {}.\nDashboard: {}",
        host.url,
        dir.join("server.json").display(),
        host.dashboard
    ));

    Store::mention_others(&dir)?;

    tokio::select! {
        () = signals.next() => output::note("Shutting down."),
        // `stop` returns the cause.
        _ = host.runtime.halted() => {}
    }
    host.stop(args.grace, &mut signals).await?;
    Ok(ExitCode::SUCCESS)
}
