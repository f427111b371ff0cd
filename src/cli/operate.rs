//! The commands with which a person steps in: each is one or two calls to the host API.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use teamwake::{
    Approval, ApprovalId, Budget, Delivery, Purged, TeamId, ThreadId, ThreadInfo, tools::Merged,
};

use crate::{
    client::{Client, path_name},
    inspect::Common,
    output,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the requests for permission that wait for you.
    Approvals(With<Nothing>),
    /// Allow what an approval asks for.
    Approve(With<Answer>),
    /// Refuse what an approval asks for.
    Deny(With<Answer>),
    /// Change a tree's budget, and resume the threads that ran out of it.
    Budget(With<NewBudget>),
    /// Prompt a thread.
    Send(With<Send>),
    /// Change a thread's model from its next turn on.
    Model(With<Model>),
    /// Bring a stopped member's work into its lead's directory.
    Merge(With<Merge>),
    /// Stop a thread and its descendants for good.
    Stop(With<Stop>),
    /// Delete an archived team or a stopped tree.
    Purge(With<Purge>),
}

#[derive(Debug, clap::Args)]
pub struct With<T: clap::Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct Nothing {}

#[derive(Debug, clap::Args)]
pub struct Answer {
    approval: ApprovalId,
}

#[derive(Debug, clap::Args)]
pub struct NewBudget {
    /// The root of the tree.
    thread: ThreadId,
    #[command(flatten)]
    bounds: BudgetArgs,
}

#[derive(Debug, clap::Args)]
pub struct BudgetArgs {
    /// The most turns that the whole tree may take.
    #[arg(long, value_name = "N")]
    max_turns: Option<u64>,
    /// The most tokens that the whole tree may use.
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// The most that the whole tree may cost.
    #[arg(long, value_name = "DOLLARS")]
    max_cost: Option<f64>,
}

impl BudgetArgs {
    /// `budget` with the bounds that are given, or none if none is.
    pub fn over(&self, mut budget: Budget) -> Option<Budget> {
        budget.turns = self.max_turns.or(budget.turns);
        budget.tokens = self.max_tokens.or(budget.tokens);
        budget.cost = self.max_cost.or(budget.cost);
        (self.max_turns.is_some() || self.max_tokens.is_some() || self.max_cost.is_some())
            .then_some(budget)
    }
}

#[derive(Debug, clap::Args)]
pub struct Send {
    thread: ThreadId,
    text: String,
    /// Have it reach the running turn, if the agent can take that.
    #[arg(long)]
    steer: bool,
}

#[derive(Debug, clap::Args)]
pub struct Model {
    thread: ThreadId,
    /// Leave it out to return to the default.
    model: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Merge {
    team: TeamId,
    member: String,
}

#[derive(Debug, clap::Args)]
pub struct Stop {
    thread: ThreadId,
    /// Cancel running turns now.
    #[arg(long)]
    force: bool,
}

#[derive(Debug, clap::Args)]
pub struct Purge {
    /// A team (tm_…) or the root of a tree (th_…).
    id: String,
    /// Only say what would be deleted.
    #[arg(long)]
    dry_run: bool,
}

/// The server's answer, and the same in words.
pub type Said = (Value, String);

impl<T: clap::Args> With<T> {
    pub async fn run(
        self,
        command: impl AsyncFnOnce(&Client, T) -> Result<Said>,
    ) -> Result<ExitCode> {
        let (answer, words) =
            Client::with(&self.common.data.dir()?, async |client| command(client, self.own).await)
                .await?;
        if self.common.json { output::json(&answer) } else { output::print(words) }?;
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Approvals(with) => with.run(approvals).await,
        Command::Approve(with) => {
            with.run(async |client, own| answer(client, own, "approve", "Allowed.").await).await
        }
        Command::Deny(with) => {
            with.run(async |client, own| answer(client, own, "deny", "Denied.").await).await
        }
        Command::Budget(with) => with.run(budget).await,
        Command::Send(with) => with.run(send).await,
        Command::Model(with) => with.run(model).await,
        Command::Merge(with) => with.run(merge).await,
        Command::Stop(with) => with.run(stop).await,
        Command::Purge(with) => with.run(purge).await,
    }
}

async fn approvals(client: &Client, _: Nothing) -> Result<Said> {
    let answer: Value = client.get("/v1/approvals").await?;
    let lines: Vec<_> = Vec::<Approval>::deserialize(&answer["approvals"])?
        .iter()
        .map(|approval| {
            let expiry = output::time(approval.expires_at);
            format!(
                "{} from {}, until {expiry}: {}",
                approval.id,
                approval.id.thread(),
                output::action(approval)
            )
        })
        .collect();
    Ok((answer, if lines.is_empty() { "No approval is waiting.".into() } else { lines.join("\n") }))
}

async fn answer(client: &Client, own: Answer, verb: &str, words: &str) -> Result<Said> {
    Ok((
        client.post(&format!("/v1/approvals/{}/{verb}", own.approval), json!({})).await?,
        words.into(),
    ))
}

async fn budget(client: &Client, NewBudget { thread, bounds }: NewBudget) -> Result<Said> {
    let root: ThreadInfo = client.get(&format!("/v1/threads/{thread}")).await?;
    let budget = bounds
        .over(root.budget.unwrap_or_default())
        .context("give --max-turns, --max-tokens or --max-cost")?;
    let answer = client.post(&format!("/v1/threads/{thread}/budget"), json!(budget)).await?;
    // One by one, so that threads which the user has paused stay paused.
    let all: Vec<ThreadInfo> = client.list("/v1/threads").await?;
    let starved = |thread: &ThreadInfo| thread.park_reason == Some(teamwake::ParkReason::Budget);
    let parked: Vec<_> = all
        .iter()
        .filter(|other| {
            other.root == thread && other.status == teamwake::Status::Parked && starved(other)
        })
        .collect();
    for other in &parked {
        client.post(&format!("/v1/threads/{}/resume", other.id), json!({})).await?;
    }
    Ok((answer, format!("The budget is set. Parked threads resumed: {}.", parked.len())))
}

async fn send(client: &Client, Send { thread, text, steer }: Send) -> Result<Said> {
    let answer = client
        .post(&format!("/v1/threads/{thread}/prompt"), json!({"text": text, "steer": steer}))
        .await?;
    let route =
        Delivery::deserialize(&answer).map_or(teamwake::Route::Queued, |delivery| delivery.route);
    let words = format!("{} is {route}.", answer["request"].as_str().unwrap_or_default());
    Ok((answer, words))
}

async fn model(client: &Client, Model { thread, model }: Model) -> Result<Said> {
    let answer =
        client.post(&format!("/v1/threads/{thread}/model"), json!({"value": model})).await?;
    Ok((
        answer,
        format!(
            "From its next turn, {thread} uses {}.",
            model.as_deref().unwrap_or("the default model")
        ),
    ))
}

async fn merge(client: &Client, Merge { team, member }: Merge) -> Result<Said> {
    let member = path_name(&member, "a member")?;
    let answer =
        client.post(&format!("/v1/teams/{team}/members/{member}/merge"), json!({})).await?;
    let files = Merged::deserialize(&answer)?.files;
    Ok((answer, format!("Files changed: {}.\n{}", files.len(), files.join("\n")).trim_end().into()))
}

async fn stop(client: &Client, Stop { thread, force }: Stop) -> Result<Said> {
    let answer =
        client.post(&format!("/v1/threads/{thread}/stop"), json!({"force": force})).await?;
    let words = format!("{thread} is {}.", answer["status"].as_str().unwrap_or_default());
    Ok((answer, words))
}

async fn purge(client: &Client, Purge { id, dry_run }: Purge) -> Result<Said> {
    let path = match (id.parse::<TeamId>(), id.parse::<ThreadId>()) {
        (Ok(team), _) => format!("/v1/teams/{team}/purge"),
        (_, Ok(thread)) => format!("/v1/threads/{thread}/purge"),
        _ => {
            bail!("{:?} is not the id of a team (tm_…) or a thread (th_…)", output::brief(&id, 60))
        }
    };
    let answer = client.post(&path, json!({"dry_run": dry_run})).await?;
    let Purged { threads, teams, kept, .. } = Purged::deserialize(&answer)?;
    let ids: Vec<_> = threads
        .iter()
        .map(ToString::to_string)
        .chain(teams.iter().map(ToString::to_string))
        .collect();
    let mut lines =
        vec![format!("{}: {}", if dry_run { "Would delete" } else { "Deleted" }, ids.join(", "))];
    lines.extend(kept.iter().map(|kept| {
        let place =
            kept.path.as_ref().map(|path| format!(" and {}", path.display())).unwrap_or_default();
        format!("Kept the branch {}{place}, because {}.", kept.branch, kept.reason)
    }));
    Ok((answer, lines.join("\n")))
}
