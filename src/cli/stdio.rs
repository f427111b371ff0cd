//! What `acp` and `mcp` share: both are started by another program, and speak to it on stdio.

use std::{io, path::Path, time::Duration};

use anyhow::Result;
use teamwake::{Approval, ApprovalId, Error, Permissions, Runtime};

use crate::{
    config::{Config, ConfigArg},
    data::DataArg,
    host::{Host, Signals},
    leads, output,
};

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// Agree whenever an agent asks for permission to edit a file or run a command.
    #[arg(long)]
    allow: bool,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    pub data: DataArg,
}

impl Args {
    pub fn config(&self, project: &Path) -> Result<Config> {
        let mut config = Config::load_for(&self.config, project)?;
        if self.allow {
            config.set_permissions(Permissions::Allow);
        }
        Ok(config)
    }
}

/// Serves until that ends or a signal comes. That includes SIGHUP, which means here that the
/// program which started this one has lost its terminal.
pub async fn until_signal(
    serving: impl Future<Output = Result<()>>,
    signals: &mut Signals,
) -> Result<()> {
    let hangup = hangup()?;
    tokio::select! {
        served = serving => served,
        () = signals.next() => Ok(()),
        () = hangup => Ok(()),
    }
}

#[cfg(unix)]
fn hangup() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangups = signal(SignalKind::hangup())?;
    Ok(async move {
        hangups.recv().await;
    })
}

#[cfg(not(unix))]
fn hangup() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}

/// Suspends every tree, so that none runs until it is asked to, and ends the agents' processes.
pub async fn shut_down(host: Host, signals: &mut Signals) -> Result<()> {
    let suspended = leads::suspend_all(&host.runtime).await;
    host.stop(Duration::ZERO, signals).await?;
    suspended
}

/// It is no error if the approval has been answered elsewhere by now, or has expired.
pub async fn answer(runtime: &Runtime, id: ApprovalId, allow: bool) -> Result<()> {
    let answered = if allow { runtime.approve(id).await } else { runtime.deny(id).await };
    match answered {
        Ok(()) | Err(Error::UnknownApproval(_)) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// An approval in words for the user.
pub struct ApprovalText {
    /// The name of the thread that asks.
    pub who: String,
    /// One line: who asks for what.
    pub title: String,
    /// Where the thread works, and whether the action reaches beyond that.
    pub place: String,
    /// The diff or the command, if there is one.
    pub detail: String,
}

impl ApprovalText {
    pub async fn read(runtime: &Runtime, approval: &Approval) -> Result<Self> {
        let thread = runtime.thread(approval.thread()).await?.info().await?;
        let who = output::name(&thread);
        let mut place = match thread.team {
            Some(team) => {
                format!("{who} of the team {}", runtime.team(team).await?.info().await?.name)
            }
            None => who.clone(),
        };
        place.push_str(&format!(" works in {}.", thread.cwd.unwrap_or_default().display()));
        if approval.action.outside {
            place.push_str(" This names a path OUTSIDE that directory.");
        }
        let mut detail = output::plain(&approval.action.detail);
        if approval.cut {
            detail.push_str("\n[cut: there is more than this]");
        }
        let title = format!("{who} asks: {}", output::brief(&approval.action.title, 1024));
        Ok(Self { who, title, place, detail })
    }
}
