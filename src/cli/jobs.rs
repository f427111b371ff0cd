//! The commands that hold a job, and get one going again.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use teamwake::{ItemId, TeamId, ThreadId};

use crate::{
    client::{Client, path_name},
    operate::{Said, With},
    output,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Hold a thread and its descendants. Their turns are cancelled, and their requests stay open.
    Suspend(With<Suspend>),
    /// Let a thread and its descendants, a team that is set aside, or a rate-limited agent go on.
    Resume(With<Resume>),
    /// Ask again for a request that failed or was interrupted.
    Retry(With<Retry>),
}

#[derive(Debug, clap::Args)]
pub struct Suspend {
    thread: ThreadId,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct Resume {
    /// A thread (th_…) or a team (tm_…).
    id: Option<String>,
    /// Lift this agent's backoff instead.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Retry {
    request: ItemId,
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Suspend(with) => with.run(suspend).await,
        Command::Resume(with) => with.run(resume).await,
        Command::Retry(with) => with.run(retry).await,
    }
}

async fn suspend(client: &Client, Suspend { thread }: Suspend) -> Result<Said> {
    let answer =
        client.post(&format!("/v1/threads/{thread}/suspend"), json!({"tree": true})).await?;
    Ok((answer, format!("{thread} is suspended, with all below it.")))
}

async fn resume(client: &Client, Resume { id, agent }: Resume) -> Result<Said> {
    let id = id.unwrap_or_default();
    let (path, body) = match (&agent, id.parse::<ThreadId>(), id.parse::<TeamId>()) {
        (Some(agent), _, _) => {
            (format!("/v1/agents/{}/resume", path_name(agent, "an agent")?), json!({}))
        }
        (_, Ok(thread), _) => (format!("/v1/threads/{thread}/resume"), json!({"tree": true})),
        (_, _, Ok(team)) => (format!("/v1/teams/{team}/resume"), json!({})),
        _ => {
            bail!("{:?} is not the id of a thread (th_…) or a team (tm_…)", output::brief(&id, 60))
        }
    };
    Ok((client.post(&path, body).await?, format!("{} is resumed.", agent.unwrap_or(id))))
}

async fn retry(client: &Client, Retry { request }: Retry) -> Result<Said> {
    let answer = client.post(&format!("/v1/requests/{request}/retry"), json!({})).await?;
    let words = format!("{} asks again.", answer["request"].as_str().unwrap_or_default());
    Ok((answer, words))
}
