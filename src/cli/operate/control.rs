//! The commands that hold work, get it going again, or end it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use teamwake::{
    Address, ItemId, Purged, Status, TeamStatus, ThreadId,
    api::{self, Done, DryRun, Force, Nothing, Reach, Retried, Stopping},
};

use super::{Data, Reply};
use crate::{
    client::{Client, is_refusal, path_name},
    names::{self, Wanted},
    stores::Store,
};

/// How long a `stop` with no server waits for its order to pass down the tree.
const STOP_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, clap::Args)]
pub struct Suspend {
    /// Its name or id.
    thread: String,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
pub struct Resume {
    /// The name or id of a thread or a team.
    name: Option<String>,
    /// Lift this agent's backoff instead.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Retry {
    /// The request (it_…), or a thread for its last one.
    request: String,
}

#[derive(Debug, clap::Args)]
pub struct Stop {
    /// Its name or id.
    thread: String,
    /// Cancel running turns now.
    #[arg(long)]
    force: bool,
}

#[derive(Debug, clap::Args)]
pub struct Purge {
    /// The name or id of a team, or of the root of a tree.
    name: String,
    /// Only say what would be deleted.
    #[arg(long)]
    dry_run: bool,
}

pub async fn suspend(data: &Data, Suspend { thread }: Suspend) -> Result<Reply<Done>> {
    let (store, id) = names::thread(&data.dir, &thread).await?;
    let path = format!("/v1/threads/{id}/suspend");
    let answer =
        Client::to_change(&store, async |client| client.post(&path, &whole_tree()).await).await?;
    Ok(Reply::new(answer, format!("{thread} is suspended, with all below it.")))
}

pub async fn resume(data: &Data, Resume { name, agent }: Resume) -> Result<Reply<Done>> {
    if let Some(agent) = agent {
        return resume_agent(data, &agent).await;
    }
    let name = name.unwrap_or_default();
    let (store, address) = names::find(&data.dir, &name, Wanted::Either).await?;
    Client::to_change(&store, async |client| {
        let answer = match address {
            Address::Thread(id) => {
                client.post(&format!("/v1/threads/{id}/resume"), &whole_tree()).await?
            }
            Address::Team(id) => {
                client.post(&format!("/v1/teams/{id}/resume"), &Nothing::new()).await?
            }
        };
        Ok(Reply::going_on(client, answer, format!("{name} is resumed.")))
    })
    .await
}

/// Each store has its own backoffs, and may not know the agent.
async fn resume_agent(data: &Data, agent: &str) -> Result<Reply<Done>> {
    let path = format!("/v1/agents/{}/resume", path_name(agent, "an agent")?);
    let (mut done, mut refusal) = (None, anyhow!("there is no agent {agent}"));
    for store in Store::all(&data.dir)? {
        match Client::with(&store.dir, async |client| client.post(&path, &Nothing::new()).await)
            .await
        {
            Ok(answer) => done = Some(answer),
            Err(error) if is_refusal(&error, "unknown_agent") => refusal = error,
            Err(error) => return Err(error),
        }
    }
    Ok(Reply::new(done.ok_or(refusal)?, format!("{agent} is resumed.")))
}

pub async fn retry(data: &Data, Retry { request: word }: Retry) -> Result<Reply<Retried>> {
    let (store, request) = match word.parse::<ItemId>() {
        Ok(request) => (names::store_of(&data.dir, request.thread()).await?, request),
        Err(_) => {
            let (store, thread) = names::thread(&data.dir, &word).await?;
            let last = Client::with(&store.dir, async |client| client.last_request(thread).await);
            let last = last.await?.with_context(|| format!("{word} has had no request"))?;
            (store, last.id)
        }
    };
    Client::to_change(&store, async |client| {
        let path = format!("/v1/requests/{request}/retry");
        let answer: Retried = client.post(&path, &api::Retry::new()).await?;
        let text = format!("{} asks again.", answer.request);
        Ok(Reply::going_on(client, answer, text))
    })
    .await
}

pub async fn stop(data: &Data, Stop { thread, force }: Stop) -> Result<Reply<Stopping>> {
    let (store, id) = names::thread(&data.dir, &thread).await?;
    Client::to_change(&store, async |client| {
        let mut body = Force::new();
        body.force = force;
        let answer: Stopping = client.post(&format!("/v1/threads/{id}/stop"), &body).await?;
        if !client.has_server() {
            match tokio::time::timeout(STOP_PATIENCE, all_stopped(client, id)).await {
                Ok(stopped) => stopped?,
                Err(_) => {
                    bail!("{thread} has stopped, but not all below it; see `teamwake status`")
                }
            }
        }
        let text = format!("{thread} is {}.", answer.status);
        Ok(Reply::new(answer, text))
    })
    .await
}

/// Waits until a thread's descendants have stopped and their teams are archived. With no server,
/// what is not done when this process ends would wait for the next one.
async fn all_stopped(client: &Client, top: ThreadId) -> Result<()> {
    loop {
        let (mut below, mut is_done) = (vec![top], true);
        // A parent is listed before its children.
        for thread in client.threads().await? {
            if thread.parent.is_some_and(|parent| below.contains(&parent)) {
                below.push(thread.id);
                is_done &= thread.status == Status::Stopped;
            }
        }
        for team in client.teams().await? {
            is_done &= team.status == TeamStatus::Archived || !below.contains(&team.lead);
        }
        if is_done {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub async fn purge(data: &Data, Purge { name, dry_run }: Purge) -> Result<Reply<Purged>> {
    let (store, address) = names::find_only(&data.dir, &name).await?;
    let path = match address {
        Address::Team(team) => format!("/v1/teams/{team}/purge"),
        Address::Thread(thread) => format!("/v1/threads/{thread}/purge"),
    };
    let mut body = DryRun::new();
    body.dry_run = dry_run;
    let answer: Purged =
        Client::with(&store.dir, async |client| client.post(&path, &body).await).await?;

    let mut ids: Vec<_> = answer.threads.iter().map(ToString::to_string).collect();
    ids.extend(answer.teams.iter().map(ToString::to_string));
    let verb = if dry_run { "Would delete" } else { "Deleted" };
    let mut lines = vec![format!("{verb}: {}", ids.join(", "))];
    for kept in &answer.kept {
        let worktree =
            kept.path.as_ref().map(|path| format!(" and {}", path.display())).unwrap_or_default();
        lines.push(format!("Kept the branch {}{worktree}, because {}.", kept.branch, kept.reason));
    }
    Ok(Reply::new(answer, lines.join("\n")))
}

fn whole_tree() -> Reach {
    let mut reach = Reach::new();
    reach.tree = true;
    reach
}
