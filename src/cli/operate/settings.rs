//! `teamwake budget` and `model`.

use anyhow::{Context, Result};
use serde::Serialize;
use teamwake::{
    Budget, Raised,
    api::{Done, Setting},
};

use super::{Data, Reply};
use crate::{client::Client, names};

#[derive(Debug, clap::Args)]
pub struct NewBudget {
    /// The name or id of the tree's root.
    thread: String,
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
    pub max_cost: Option<f64>,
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
pub struct Model {
    /// Its name or id.
    thread: String,
    /// Leave it out to return to the default.
    model: Option<String>,
}

#[derive(Serialize)]
pub struct Changed {
    #[serde(flatten)]
    budget: Budget,
    #[serde(flatten)]
    raised: Raised,
}

pub async fn budget(data: &Data, args: NewBudget) -> Result<Reply<Changed>> {
    let (store, root) = names::thread(&data.dir, &args.thread).await?;
    Client::to_change(&store, async |client| {
        let old = client.thread(root).await?.budget.unwrap_or_default();
        let budget =
            args.bounds.apply_to(old).context("give --max-turns, --max-tokens or --max-cost")?;
        let raised: Raised =
            client.post(&format!("/v1/threads/{root}/budget/raise"), &budget).await?;
        let text = match raised.reached {
            Some(bound) => {
                let text = format!("The budget is set, but nothing runs: its {bound} are used up.");
                return Ok(Reply::new(Changed { budget, raised }, text));
            }
            None if raised.resumed.is_empty() => "The budget is set.".into(),
            None => format!("The budget is set. Parked threads resumed: {}.", raised.resumed.len()),
        };
        Ok(Reply::going_on(client, Changed { budget, raised }, text))
    })
    .await
}

pub async fn model(data: &Data, Model { thread, model }: Model) -> Result<Reply<Done>> {
    let (store, id) = names::thread(&data.dir, &thread).await?;
    let mut body = Setting::new();
    body.value = model;
    let path = format!("/v1/threads/{id}/model");
    let answer = Client::to_change(&store, async |client| client.post(&path, &body).await).await?;
    let model = body.value.as_deref().unwrap_or("the default model");
    Ok(Reply::new(answer, format!("From its next turn, {thread} uses {model}.")))
}
