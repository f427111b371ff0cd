//! `teamwake runs`: the jobs that `run`, `acp` and `mcp` have led.

use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use teamwake::{
    ItemKind, Left, OutcomeStatus, ParkReason, Spent, Status, ThreadId, ThreadInfo, Timestamp,
};

use super::Common;
use crate::{
    client::Client,
    leads,
    names::{self, Listing},
    output,
    stores::{Store, Use},
};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Runs {
    runs: Vec<Run>,
}

#[derive(Serialize)]
struct Run {
    /// Its lead.
    id: ThreadId,
    command: Use,
    state: State,
    started_at: Timestamp,
    last_active: Timestamp,
    /// The first one. The user's own agent has none.
    prompt: Option<String>,
    spent: Spent,
    left: Vec<Left>,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum State {
    Running,
    Finished,
    SomethingLeft,
    Suspended,
    OutOfBudget,
    Failed,
    Stopped,
}

impl State {
    fn words(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Finished => "finished",
            Self::SomethingLeft => "something left",
            Self::Suspended => "suspended",
            Self::OutOfBudget => "out of budget",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

pub async fn run(Args { common }: Args) -> Result<ExitCode> {
    let mut runs = Vec::new();
    for store in Store::all(&common.data.find()?)?.iter().filter(|store| store.exists()) {
        runs.extend(Client::with(&store.dir, async |client| read(store, client).await).await?);
    }
    runs.sort_by_key(|run| (run.last_active, run.id));
    if common.json {
        output::json(&Runs { runs })?;
    } else if runs.is_empty() {
        output::print("There has been no run here.")?;
    } else {
        for run in &runs {
            output::print(line(run))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn read(store: &Store, client: &Client) -> Result<Vec<Run>> {
    let listing = Listing::read(store, client).await?;
    let mut runs = Vec::new();
    for lead in &listing.threads {
        let Some(command) = leads::kind(lead) else { continue };
        let last = client.last_request(lead.id).await?;
        let below = || leads::below(&listing.threads, lead.id);
        let has_begun = match command {
            Use::Mcp => below().next().is_some(),
            Use::Run | Use::Acp => last.is_some() || lead.turns > 0,
        };
        if !has_begun {
            continue;
        }
        let last = match last {
            Some(last) => last.outcome.map(|outcome| outcome.provenance.status),
            // They have expired or, for the user's own agent, there never were any.
            None => below().all(|it| !it.has_work).then_some(OutcomeStatus::Completed),
        };
        let first = client.first_item(lead.id).await?.map(|first| first.mail);
        let left = client.left(lead.id).await?;
        runs.push(Run {
            id: lead.id,
            command,
            state: state(&listing, lead, last, &left),
            started_at: lead.created_at,
            last_active: names::active_at(lead),
            prompt: first.filter(|mail| mail.item.kind == ItemKind::Prompt).map(|mail| mail.text),
            spent: lead.spent.unwrap_or_default(),
            left,
        });
    }
    Ok(runs)
}

/// `last` is how the lead's last request has ended, if it has.
fn state(
    listing: &Listing,
    lead: &ThreadInfo,
    last: Option<OutcomeStatus>,
    left: &[Left],
) -> State {
    let lacks_budget = |thread: &ThreadInfo| {
        thread.root == lead.id && thread.park_reason == Some(ParkReason::Budget)
    };
    match last {
        // The user's own agent gets a new lead once all its work is over.
        _ if lead.status == Status::Stopped && leads::kind(lead) != Some(Use::Mcp) => {
            State::Stopped
        }
        _ if listing.is_running(lead) => State::Running,
        Some(OutcomeStatus::Completed) if left.is_empty() => State::Finished,
        Some(OutcomeStatus::Completed) => State::SomethingLeft,
        Some(OutcomeStatus::Failed) => State::Failed,
        _ if listing.threads.iter().any(lacks_budget) => State::OutOfBudget,
        _ => State::Suspended,
    }
}

fn line(run: &Run) -> String {
    let prompt = output::brief(run.prompt.as_deref().unwrap_or_default(), 60);
    let job = match run.command {
        Use::Run => prompt,
        Use::Acp => format!("[in an editor] {prompt}"),
        Use::Mcp => "[led by your own agent]".into(),
    };
    let cost = format!("${:.4}", run.spent.usage.cost);
    let (id, at) = (run.id.to_string(), output::time(run.last_active));
    format!("{id:<10} {at}  {:<14} {cost:>9}  {job}", run.state.words())
}
