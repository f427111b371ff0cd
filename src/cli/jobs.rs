//! The commands that hold a job, and get one going again.

use std::process::ExitCode;

use anyhow::{Result, bail};
use teamwake::{
    Address, ItemId, ThreadId,
    api::{self, Done, Nothing, Reach, Retried},
};

use crate::{
    client::{Client, path_name},
    operate::{Reply, With},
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

async fn suspend(client: &Client, Suspend { thread }: Suspend) -> Result<Reply<Done>> {
    let answer = client.post(&format!("/v1/threads/{thread}/suspend"), &whole_tree()).await?;
    Ok(Reply { answer, text: format!("{thread} is suspended, with all below it.") })
}

async fn resume(client: &Client, Resume { id, agent }: Resume) -> Result<Reply<Done>> {
    if let Some(agent) = agent {
        let path = format!("/v1/agents/{}/resume", path_name(&agent, "an agent")?);
        let answer = client.post(&path, &Nothing::new()).await?;
        return Ok(Reply { answer, text: format!("{agent} is resumed.") });
    }
    let id = id.unwrap_or_default();
    let answer = match id.parse() {
        Ok(Address::Thread(thread)) => {
            client.post(&format!("/v1/threads/{thread}/resume"), &whole_tree()).await?
        }
        Ok(Address::Team(team)) => {
            client.post(&format!("/v1/teams/{team}/resume"), &Nothing::new()).await?
        }
        Err(_) => {
            bail!("{:?} is not the id of a thread (th_…) or a team (tm_…)", output::brief(&id, 60))
        }
    };
    Ok(Reply { answer, text: format!("{id} is resumed.") })
}

async fn retry(client: &Client, Retry { request }: Retry) -> Result<Reply<Retried>> {
    let path = format!("/v1/requests/{request}/retry");
    let answer: Retried = client.post(&path, &api::Retry::new()).await?;
    Ok(Reply { text: format!("{} asks again.", answer.request), answer })
}

fn whole_tree() -> Reach {
    let mut reach = Reach::new();
    reach.tree = true;
    reach
}
