//! The commands with which a person steps in: each is one or two calls to the host API.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use serde::Serialize;
use teamwake::{
    Address, ApprovalId, Budget, ParkReason, Purged, Route, Status, TeamId, ThreadId,
    api::{Approvals, Done, DryRun, Force, Nothing, Prompt, Reach, Requested, Setting, Stopping},
    tools::Merged,
};

use crate::{
    client::{Client, path_name},
    inspect::Common,
    output,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the requests for permission that wait for you.
    Approvals(With<NoArgs>),
    /// Allow what an approval asks for.
    Approve(With<ApprovalArg>),
    /// Refuse what an approval asks for.
    Deny(With<ApprovalArg>),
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

// A command's own arguments, with the ones that all share.
#[derive(Debug, clap::Args)]
pub struct With<T: clap::Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct NoArgs {}

#[derive(Debug, clap::Args)]
pub struct ApprovalArg {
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
    pub fn apply_to(&self, mut budget: Budget) -> Option<Budget> {
        if self.max_turns.is_none() && self.max_tokens.is_none() && self.max_cost.is_none() {
            return None;
        }
        budget.turns = self.max_turns.or(budget.turns);
        budget.tokens = self.max_tokens.or(budget.tokens);
        budget.cost = self.max_cost.or(budget.cost);
        Some(budget)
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

/// What a command prints: the server's answer with `--json`, and else the text.
pub struct Reply<A> {
    pub answer: A,
    pub text: String,
}

impl<T: clap::Args> With<T> {
    pub async fn run<A: Serialize>(
        self,
        command: impl AsyncFnOnce(&Client, T) -> Result<Reply<A>>,
    ) -> Result<ExitCode> {
        let dir = self.common.data.dir()?;
        let reply = Client::with(&dir, async |client| command(client, self.own).await).await?;
        if self.common.json {
            output::json(&reply.answer)?;
        } else {
            output::print(reply.text)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Approvals(with) => with.run(approvals).await,
        Command::Approve(with) => with.run(approve).await,
        Command::Deny(with) => with.run(deny).await,
        Command::Budget(with) => with.run(budget).await,
        Command::Send(with) => with.run(send).await,
        Command::Model(with) => with.run(model).await,
        Command::Merge(with) => with.run(merge).await,
        Command::Stop(with) => with.run(stop).await,
        Command::Purge(with) => with.run(purge).await,
    }
}

async fn approvals(client: &Client, _: NoArgs) -> Result<Reply<Approvals>> {
    let answer: Approvals = client.get("/v1/approvals").await?;
    let mut lines = Vec::new();
    for approval in &answer.approvals {
        lines.push(format!(
            "{} from {}, until {}: {}",
            approval.id,
            approval.thread(),
            output::time(approval.expires_at),
            output::action(approval)
        ));
    }
    let text = if lines.is_empty() { "No approval is waiting.".into() } else { lines.join("\n") };
    Ok(Reply { answer, text })
}

async fn approve(client: &Client, ApprovalArg { approval }: ApprovalArg) -> Result<Reply<Done>> {
    let answer = client.post(&format!("/v1/approvals/{approval}/approve"), &Nothing::new()).await?;
    Ok(Reply { answer, text: "Allowed.".into() })
}

async fn deny(client: &Client, ApprovalArg { approval }: ApprovalArg) -> Result<Reply<Done>> {
    let answer = client.post(&format!("/v1/approvals/{approval}/deny"), &Nothing::new()).await?;
    Ok(Reply { answer, text: "Denied.".into() })
}

async fn budget(client: &Client, args: NewBudget) -> Result<Reply<Budget>> {
    let root = client.thread(args.thread).await?;
    let budget = args
        .bounds
        .apply_to(root.budget.unwrap_or_default())
        .context("give --max-turns, --max-tokens or --max-cost")?;
    let answer = client.post(&format!("/v1/threads/{}/budget", root.id), &budget).await?;
    // Resuming the whole tree would also resume the threads that the user has paused.
    let mut resumed = 0;
    for thread in client.threads().await? {
        let is_out_of_budget =
            thread.status == Status::Parked && thread.park_reason == Some(ParkReason::Budget);
        if thread.root == root.id && is_out_of_budget {
            client
                .post::<Done>(&format!("/v1/threads/{}/resume", thread.id), &Reach::new())
                .await?;
            resumed += 1;
        }
    }
    Ok(Reply { answer, text: format!("The budget is set. Parked threads resumed: {resumed}.") })
}

async fn send(client: &Client, Send { thread, text, steer }: Send) -> Result<Reply<Requested>> {
    let mut body = Prompt::new(text);
    body.steer = steer;
    let answer: Requested = client.post(&format!("/v1/threads/{thread}/prompt"), &body).await?;
    let route = answer.delivery.map_or(Route::Queued, |delivery| delivery.route);
    Ok(Reply { text: format!("{} is {route}.", answer.request), answer })
}

async fn model(client: &Client, Model { thread, model }: Model) -> Result<Reply<Done>> {
    let mut body = Setting::new();
    body.value = model;
    let answer = client.post(&format!("/v1/threads/{thread}/model"), &body).await?;
    let model = body.value.as_deref().unwrap_or("the default model");
    Ok(Reply { answer, text: format!("From its next turn, {thread} uses {model}.") })
}

async fn merge(client: &Client, Merge { team, member }: Merge) -> Result<Reply<Merged>> {
    let path = format!("/v1/teams/{team}/members/{}/merge", path_name(&member, "a member")?);
    let answer: Merged = client.post(&path, &Nothing::new()).await?;
    let mut lines = vec![format!("Files changed: {}.", answer.files.len())];
    lines.extend(answer.files.iter().cloned());
    for skipped in &answer.skipped {
        lines.push(format!("Skipped {}: {}.", skipped.path, skipped.reason));
    }
    Ok(Reply { answer, text: lines.join("\n") })
}

async fn stop(client: &Client, Stop { thread, force }: Stop) -> Result<Reply<Stopping>> {
    let mut body = Force::new();
    body.force = force;
    let answer: Stopping = client.post(&format!("/v1/threads/{thread}/stop"), &body).await?;
    Ok(Reply { text: format!("{thread} is {}.", answer.status), answer })
}

async fn purge(client: &Client, Purge { id, dry_run }: Purge) -> Result<Reply<Purged>> {
    let path = match id.parse() {
        Ok(Address::Team(team)) => format!("/v1/teams/{team}/purge"),
        Ok(Address::Thread(thread)) => format!("/v1/threads/{thread}/purge"),
        Err(_) => {
            bail!("{:?} is not the id of a team (tm_…) or a thread (th_…)", output::brief(&id, 60))
        }
    };
    let mut body = DryRun::new();
    body.dry_run = dry_run;
    let answer: Purged = client.post(&path, &body).await?;

    let mut ids: Vec<_> = answer.threads.iter().map(ToString::to_string).collect();
    ids.extend(answer.teams.iter().map(ToString::to_string));
    let verb = if dry_run { "Would delete" } else { "Deleted" };
    let mut lines = vec![format!("{verb}: {}", ids.join(", "))];
    for kept in &answer.kept {
        let worktree =
            kept.path.as_ref().map(|path| format!(" and {}", path.display())).unwrap_or_default();
        lines.push(format!("Kept the branch {}{worktree}, because {}.", kept.branch, kept.reason));
    }
    Ok(Reply { answer, text: lines.join("\n") })
}
