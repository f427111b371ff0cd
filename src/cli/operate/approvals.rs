//! `teamwake approvals`, `approve` and `deny`.

use anyhow::{Result, bail};
use serde::Serialize;
use teamwake::{
    Approval, ApprovalId,
    api::{Done, Nothing},
};

use super::{Data, Reply};
use crate::{client::Client, names, output, stores::Store};

#[derive(Debug, clap::Args)]
pub struct List {}

#[derive(Debug, clap::Args)]
pub struct Answer {
    /// The approval (ap_…), or the name of who asks.
    approval: String,
}

#[derive(Serialize)]
pub struct Waiting {
    approvals: Vec<Approval>,
}

pub async fn list(data: &Data, _: List) -> Result<Reply<Waiting>> {
    let (mut approvals, mut texts) = (Vec::new(), Vec::new());
    for store in Store::all(&data.dir)? {
        Client::with(&store.dir, async |client| {
            for approval in client.approvals().await? {
                texts.push(describe(client, &approval).await?);
                approvals.push(approval);
            }
            Ok(())
        })
        .await?;
    }
    let text = if texts.is_empty() { "No approval is waiting.".into() } else { texts.join("\n\n") };
    Ok(Reply::new(Waiting { approvals }, text))
}

async fn describe(client: &Client, approval: &Approval) -> Result<String> {
    let asker = client.thread(approval.thread()).await?;
    let team = client.team_of(&asker).await?;
    let text = output::approval(approval, &asker, team.as_ref());
    Ok(format!("{text}\n  Until {}", output::time(approval.expires_at)))
}

pub async fn approve(data: &Data, args: Answer) -> Result<Reply<Done>> {
    answer(data, &args.approval, "approve", "Allowed.").await
}

pub async fn deny(data: &Data, args: Answer) -> Result<Reply<Done>> {
    answer(data, &args.approval, "deny", "Denied.").await
}

async fn answer(data: &Data, word: &str, verb: &str, done: &str) -> Result<Reply<Done>> {
    let (store, id) = find(data, word).await?;
    Client::to_change(&store, async |client| {
        let answer = client.post(&format!("/v1/approvals/{id}/{verb}"), &Nothing::new()).await?;
        Ok(Reply::going_on(client, answer, done))
    })
    .await
}

async fn find(data: &Data, word: &str) -> Result<(Store, ApprovalId)> {
    if let Ok(id) = word.parse::<ApprovalId>() {
        return Ok((names::store_of(&data.dir, id.thread()).await?, id));
    }
    let (store, thread) = names::thread(&data.dir, word).await?;
    let mut own = Client::with(&store.dir, Client::approvals).await?;
    own.retain(|approval| approval.thread() == thread);
    match &own[..] {
        [] => bail!("{word} waits for no approval"),
        [only] => Ok((store, only.id)),
        several => {
            let ids = output::list(several.iter().map(|approval| approval.id), several.len());
            bail!("{word} waits for several approvals; give one of {ids}")
        }
    }
}
