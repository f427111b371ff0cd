//! `teamwake merge`.

use anyhow::{Result, bail};
use teamwake::{ThreadId, api::Nothing, tools::Merged};

use super::{Data, Reply};
use crate::{
    client::{Client, is_refusal},
    names,
    stores::Store,
};

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "teamwake merge [OPTIONS] [TEAM] <MEMBER>",
    allow_missing_positional = true
)]
pub struct Merge {
    /// The name or id of its team.
    team: Option<String>,
    /// Its name or id.
    member: String,
}

pub async fn merge(data: &Data, Merge { team, member }: Merge) -> Result<Reply<Merged>> {
    let (store, id) = match &team {
        Some(team) => member_of(data, team, &member).await?,
        None => names::thread(&data.dir, &member).await?,
    };
    Client::to_change(&store, async |client| {
        let answer: Merged =
            match client.post(&format!("/v1/threads/{id}/merge"), &Nothing::new()).await {
                Err(error) if is_refusal(&error, "not_stopped") => bail!(
                    "{member} has not finished its work. To take that as it is, first: teamwake stop {id} --force{}",
                    data.flag
                ),
                merged => merged?,
            };
        let mut lines = vec![format!("Files changed: {}.", answer.files.len())];
        lines.extend(answer.files.iter().cloned());
        for skipped in &answer.skipped {
            lines.push(format!("Skipped {}: {}.", skipped.path, skipped.reason));
        }
        if let Some(lead) = client.thread(id).await?.parent
            && client.thread(lead).await?.worktree.is_some()
        {
            let next = format!("teamwake merge {lead}{}", data.flag);
            lines.push(format!("They are now in its lead's worktree. To bring them on: {next}"));
        }
        Ok(Reply::new(answer, lines.join("\n")))
    })
    .await
}

/// The latest member of this name in the team.
async fn member_of(data: &Data, team: &str, member: &str) -> Result<(Store, ThreadId)> {
    let (store, id) = names::team(&data.dir, team).await?;
    let threads = Client::with(&store.dir, Client::threads).await?;
    let mut members = threads.iter().filter(|thread| thread.team == Some(id));
    let found = members
        .rfind(|thread| thread.name.as_deref() == Some(member) || member.parse() == Ok(thread.id));
    match found {
        Some(found) => Ok((store, found.id)),
        None => bail!("{team} has no member {member:?}"),
    }
}
