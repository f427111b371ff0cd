//! `teamwake send`.

use std::{collections::HashSet, process::ExitCode};

use anyhow::{Result, bail};
use serde::Serialize;
use teamwake::{
    Approval, ItemId, Outcome, OutcomeStatus, Question, Route,
    api::{Prompt, Requested},
};

use super::{Data, Reply};
use crate::{
    client::Client,
    leads, names, output, prompt,
    report::SOMETHING_LEFT,
    stores::{Store, Use},
    waiting::WaitingId,
};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Its name or id.
    thread: String,
    /// What to say, or `-` to read it from standard input.
    #[arg(allow_hyphen_values = true, value_parser = prompt::not_a_flag)]
    text: String,
    /// Have it reach the running turn, if the agent can take that.
    #[arg(long)]
    steer: bool,
    /// Wait until the work is over, and print the reply. The exit code is that of `run`.
    #[arg(long)]
    wait: bool,
}

#[derive(Serialize)]
pub struct Sent {
    #[serde(flatten)]
    requested: Requested,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
}

pub async fn send(data: &Data, args: Args) -> Result<Reply<Sent>> {
    let mut body = Prompt::new(prompt::read(&args.text)?);
    body.steer = args.steer;
    let (store, thread) = names::thread(&data.dir, &args.thread).await?;
    let requested: Requested = Client::with(&store.dir, async |client| {
        if client.has_server() {
            return client.post(&format!("/v1/threads/{thread}/prompt"), &body).await;
        }
        let root = client.thread(client.thread(thread).await?.root).await?;
        if leads::kind(&root) == Some(Use::Run) {
            bail!(
                "nothing is running that could answer; to talk to that run: teamwake run --resume {} --chat{}",
                root.id,
                data.flag
            );
        }
        bail!("this needs `teamwake serve` or `teamwake run` to be running on the data directory")
    })
    .await?;

    let request = requested.request;
    if !args.wait {
        let route = requested.delivery.map_or(Route::Queued, |delivery| delivery.route);
        return Ok(Reply::new(Sent { requested, outcome: None }, format!("{request} is {route}.")));
    }
    let outcome = wait(&store, request).await?;
    for left in outcome.left() {
        output::note(format_args!("Left: {}", left.text));
    }
    let (text, code) = match outcome.provenance.status {
        OutcomeStatus::Completed if outcome.left().is_empty() => {
            (outcome.text.clone(), ExitCode::SUCCESS)
        }
        OutcomeStatus::Completed => (outcome.text.clone(), SOMETHING_LEFT.into()),
        status => (format!("{request} ended as {status}: {}", outcome.text), ExitCode::FAILURE),
    };
    Ok(Reply { answer: Sent { requested, outcome: Some(outcome) }, text, code })
}

async fn wait(store: &Store, request: ItemId) -> Result<Outcome> {
    let ask = async |client: &Client| {
        let mut told_of = HashSet::new();
        let root = client.thread(request.thread()).await?.root;
        loop {
            let wait_s = if client.has_server() { 2 } else { 0 };
            match client.outcome(request, wait_s).await? {
                Some(outcome) => return Ok(outcome),
                None if client.has_server() => {}
                None => bail!("the server has ended, and {request} is still open"),
            }
            for Approval { id, .. } in client.approvals().await? {
                if told_of.insert(WaitingId::Approval(id)) {
                    output::note(format_args!(
                        "{id} waits for you; `teamwake approvals` shows it."
                    ));
                }
            }
            for Question { id, thread, .. } in client.questions().await? {
                // A suspended run's questions stay in the store, and have no bearing on this.
                if told_of.insert(WaitingId::Question(id))
                    && client.thread(thread).await?.root == root
                {
                    output::note(format_args!(
                        "{id} waits for you; `teamwake questions` shows it."
                    ));
                }
            }
        }
    };
    match Client::with(&store.dir, ask).await {
        Ok(outcome) => Ok(outcome),
        // A run ends as soon as its last request does, and may take the answer with it.
        Err(_) => {
            store.server_gone().await;
            Client::with(&store.dir, ask).await
        }
    }
}
