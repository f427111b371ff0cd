//! `teamwake serve`.

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use axum::Router;
use teamwake::{
    Builder, Error, Runtime,
    server::{McpServer, standby_router},
};

use crate::{
    config::{Config, ConfigArg},
    data::DataArg,
    embedded::{self, Parent},
    endpoint::{Address, Endpoint, Listener},
    host::{self, Signals},
    output,
    postgres::{self, Mark, StoreArg},
    schedules,
    stores::Store,
    token::{TokenArgs, Tokens},
};

/// How long a server that has led before waits between tries to reach its database.
const RECONNECT_AFTER: Duration = Duration::from_millis(250);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    data: DataArg,
    #[command(flatten)]
    store: StoreArg,
    /// The address to listen on. Port 0 takes a free one; server.json in the data directory has it.
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// A further name by which clients reach this server. It can be repeated.
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    #[command(flatten)]
    tokens: TokenArgs,
    /// How long running turns may go on after SIGTERM. Those cut off run again at the next start.
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = humantime::parse_duration)]
    grace: Duration,
    /// For an SDK: take its settings from the first line of stdin, and end when stdin is closed.
    #[arg(long, conflicts_with_all = ["store", "token_file", "read_token_file", "worker_token_file"])]
    embedded: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    if !args.embedded {
        let (config, tokens) = (Config::load(&args.config)?, args.tokens.load()?);
        return serve(args, config, tokens, None).await;
    }
    let parent = Parent::read()?;
    let (config, tokens) = (parent.config(&args.config)?, parent.tokens()?);
    let serving = async {
        embedded::outlast_earlier_server(&args.data.dir()?).await;
        serve(args, config, tokens, Some(parent)).await
    };
    tokio::select! {
        served = serving => served,
        // This is a crash, as it is for a Rust program. So a turn that kills its program each time
        // runs out of attempts.
        () = embedded::parent_ended() => Ok(ExitCode::SUCCESS),
    }
}

async fn serve(
    args: Args,
    config: Config,
    tokens: Tokens,
    parent: Option<Parent>,
) -> Result<ExitCode> {
    let mut server = Server {
        config,
        tokens,
        parent,
        dir: args.data.dir()?,
        cwd: std::env::current_dir()?,
        signals: Signals::catch()?,
        tools: McpServer::start().await?,
        args,
    };
    if !server.tokens.lets_workers_in() {
        server.config.warn_of_remote_agents("workers need --worker-token-file");
    }
    let token = server.tokens.host.clone();
    let listener = Listener::bind(&server.dir, server.args.listen, token).await?;
    // An embedded server keeps to its directory, whatever `TEAMWAKE_STORE` says.
    match server.args.store.url().filter(|_| server.parent.is_none()) {
        Some(url) => server.on_postgres(listener, &url).await?,
        None => server.on_disk(listener).await?,
    }
    Ok(ExitCode::SUCCESS)
}

struct Server {
    args: Args,
    config: Config,
    tokens: Tokens,
    /// The program that embeds it.
    parent: Option<Parent>,
    dir: PathBuf,
    cwd: PathBuf,
    signals: Signals,
    tools: McpServer,
}

impl Server {
    async fn on_disk(&mut self, listener: Listener) -> Result<()> {
        postgres::refuse_if_marked(&self.dir)?;
        let runtime = self.builder().start().await?;
        let router = self.router(&listener.address, &runtime)?;
        let endpoint = listener.serve(router, None)?;
        self.take_up_work(&runtime).await?;
        self.announce(&endpoint.address);
        Store::mention_others(&self.dir)?;
        self.wait_for_end(&runtime).await;
        host::stop(&runtime, self.args.grace, &mut self.signals).await
    }

    /// Is a standby, then the leader, and a standby again whenever it loses the lease.
    async fn on_postgres(&mut self, listener: Listener, url: &str) -> Result<()> {
        self.builder().postgres(url).validate()?;
        if Store::first(&self.dir).is_on_disk() {
            output::note(format_args!(
                "The store in {} is left as it is, and not used. `export` and `import` move one.",
                self.dir.display()
            ));
        }
        let mark = Mark::set(&self.dir)?;
        let endpoint = listener.serve(standby_router(), None)?;
        self.announce(&endpoint.address);

        let mut last_event = None;
        loop {
            let runtime = match self.stand_by(url, last_event.is_some()).await {
                Ok(Some(runtime)) => runtime,
                Ok(None) => return Ok(()),
                Err(error) => {
                    if last_event.is_none() {
                        mark.undo();
                    }
                    return Err(error.into());
                }
            };
            // A runtime notices this by itself, but only for as long as it leads.
            ensure!(
                last_event <= Some(runtime.last_event()),
                "PostgreSQL has lost commits that it had acknowledged: its last event is now number {}",
                runtime.last_event()
            );
            match self.lead(&runtime, &endpoint).await? {
                End::Halt(Error::LeaseLost(_)) => last_event = Some(runtime.last_event()),
                End::Halt(_) | End::Signal => return Ok(()),
            }
        }
    }

    /// Waits for the lease. None if a signal comes first.
    async fn stand_by(&mut self, url: &str, has_led: bool) -> Result<Option<Runtime>, Error> {
        output::note("Standing by until this server has the lease.");
        let mut pause = Duration::ZERO;
        loop {
            let builder = self.builder().postgres(url);
            let start = async {
                tokio::time::sleep(pause).await;
                builder.start().await
            };
            let started = tokio::select! {
                () = self.signals.next() => return Ok(None),
                started = start => started,
            };
            match started {
                // At the first start it is more likely that the URL is wrong.
                Err(Error::StoreUnreachable(cause)) if has_led => {
                    tracing::debug!(cause, "PostgreSQL cannot be reached");
                }
                Err(Error::LeaseLost(cause)) => tracing::warn!(cause, "the lease was lost at once"),
                started => return started.map(Some),
            }
            pause = RECONNECT_AFTER;
        }
    }

    /// Serves until the runtime has ended, and its agents with it.
    async fn lead(&mut self, runtime: &Runtime, endpoint: &Endpoint) -> Result<End> {
        match self.take_up_work(runtime).await {
            Ok(()) => {
                endpoint.switch_to(self.router(&endpoint.address, runtime)?);
                output::note("This server leads.");
            }
            Err(error) if is_lease_lost(&error) => {}
            Err(error) => {
                // So that a standby need not wait for the lease to lapse.
                let _ = runtime.shutdown(Duration::ZERO).await;
                return Err(error);
            }
        }
        let end = self.wait_for_end(runtime).await;
        if let End::Halt(cause @ Error::LeaseLost(_)) = &end {
            endpoint.switch_to(standby_router());
            output::note(format_args!("Ending the agents, because {cause}."));
            // It can only fail with the cause of the halt.
            let _ = runtime.shutdown(Duration::ZERO).await;
        } else {
            host::stop(runtime, self.args.grace, &mut self.signals).await?;
        }
        Ok(end)
    }

    fn builder(&self) -> Builder {
        let builder = self.config.builder(&self.tools).data_dir(&self.dir).hold_turns();
        match &self.parent {
            Some(parent) => parent.configure(builder),
            None => builder,
        }
    }

    fn router(&self, address: &Address, runtime: &Runtime) -> Result<Router> {
        let mut api = self.config.configure(address.api(runtime));
        // As in the library, a program's threads have a directory only if it gives them one.
        if self.parent.is_none() {
            api = api.default_cwd(&self.cwd);
        }
        for host in &self.args.allow_host {
            api = api.allow_host(host);
        }
        Ok(self.tokens.add_to(api)?.into_router())
    }

    async fn take_up_work(&self, runtime: &Runtime) -> Result<()> {
        Store::first(&self.dir).leave_note(None, &self.config)?;
        schedules::apply(runtime, &self.config, &self.cwd).await?;
        runtime.allow_turns();
        Ok(())
    }

    fn announce(&self, address: &Address) {
        if self.parent.is_some() {
            // It fails only if the parent has ended, and then so does this server.
            let _ = output::print(address.url());
            return;
        }
        output::note(format_args!(
            "Listening on {}. The token is in {}.\nDashboard: {}",
            address.url(),
            self.dir.join("server.json").display(),
            address.dashboard()
        ));
    }

    async fn wait_for_end(&mut self, runtime: &Runtime) -> End {
        tokio::select! {
            () = self.signals.next() => {
                if self.parent.is_none() {
                    output::note("Shutting down.");
                }
                End::Signal
            }
            cause = runtime.halted() => End::Halt(cause),
        }
    }
}

/// Why a runtime is served no longer.
enum End {
    Signal,
    Halt(Error),
}

fn is_lease_lost(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::LeaseLost(_)))
}
