//! `teamwake mcp`: the agent that the user is already in leads a team, through an MCP server on stdio.

mod asker;
mod delivery;
mod lead;
mod server;
mod wording;

use std::{io, process::ExitCode, sync::Arc};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use rmcp::{ServiceExt, service::ServerInitializeError, transport::async_rw::AsyncRwTransport};
use server::Server;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio_util::io::StreamReader;

use crate::{host::Signals, output, stdio};

/// Every agent that teamwake starts has this in its environment.
const AGENT_MARK: &str = "TEAMWAKE_PROCESS";

pub async fn run(args: stdio::Args) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let server = Arc::new(Server::new(args, is_under_agent()));
    let served = stdio::until_signal(serve(server.clone()), &mut signals).await;
    if let Some(host) = server.close().await {
        stdio::shut_down(host, &mut signals).await?;
    }
    served.map(|()| ExitCode::SUCCESS)
}

async fn serve(server: Arc<Server>) -> Result<()> {
    let closing = server.closing.clone();
    let end = stream::poll_fn(move |_| {
        closing.cancel();
        std::task::Poll::Ready(None)
    });
    let lines = teamwake::server::stdin_lines()?
        .inspect_err(|error| output::note(format_args!("error: cannot read stdin: {error}")))
        .map_ok(|line| io::Cursor::new(server::wrap_loose_arguments(line)))
        .chain(end);
    let transport = AsyncRwTransport::new_server(StreamReader::new(lines), tokio::io::stdout());
    let transport = server.deliveries.watch(transport);
    match server.serve(transport).await {
        Ok(service) => service.waiting().await?,
        Err(ServerInitializeError::ConnectionClosed(_)) => return Ok(()),
        Err(error) => return Err(error.into()),
    };
    Ok(())
}

/// Whether a member has started this, because the user has installed it for all their agent's
/// sessions. Some agents give a server only a few of their variables, so the parent's count too.
fn is_under_agent() -> bool {
    std::env::var_os(AGENT_MARK).is_some() || parent_has_mark().unwrap_or(false)
}

fn parent_has_mark() -> Option<bool> {
    let mut system = System::new();
    let with_environment = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    let own = Pid::from_u32(std::process::id());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, with_environment);
    let parent = system.process(own)?.parent()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[parent]), false, with_environment);
    let mark = format!("{AGENT_MARK}=");
    Some(
        system
            .process(parent)?
            .environ()
            .iter()
            .any(|entry| entry.to_string_lossy().starts_with(&mark)),
    )
}
