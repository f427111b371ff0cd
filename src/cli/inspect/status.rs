//! `teamwake status`.

use std::{collections::HashMap, process::ExitCode};

use anyhow::Result;
use serde_json::json;
use teamwake::{TeamInfo, ThreadId, ThreadInfo, Usage};

use super::{Common, holds};
use crate::{client::Client, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

pub async fn run(Args { common }: Args) -> Result<ExitCode> {
    let (threads, teams, running): (Vec<ThreadInfo>, Vec<TeamInfo>, _) =
        Client::with(&common.data.dir()?, async |client| {
            Ok((
                client.list("/v1/threads").await?,
                client.list("/v1/teams").await?,
                client.is_live(),
            ))
        })
        .await?;
    if common.json {
        output::json(&json!({"running": running, "threads": threads, "teams": teams}))?;
        return Ok(ExitCode::SUCCESS);
    }

    output::print(if running {
        "A runtime is running."
    } else {
        "No runtime is running. This is where the last one left off."
    })?;
    let mut children: HashMap<Option<ThreadId>, Vec<_>> = HashMap::new();
    for thread in &threads {
        children.entry(thread.parent).or_default().push(thread);
    }
    let mut led: HashMap<ThreadId, Vec<_>> = HashMap::new();
    for team in &teams {
        led.entry(team.lead).or_default().push(team);
    }
    let mut stack: Vec<_> =
        children.remove(&None).into_iter().flatten().rev().map(|root| (root, 0)).collect();
    while let Some((thread, depth)) = stack.pop() {
        output::print(line(thread, depth, led.get(&thread.id).map_or(&[], Vec::as_slice)))?;
        stack.extend(
            children
                .remove(&Some(thread.id))
                .into_iter()
                .flatten()
                .rev()
                .map(|child| (child, depth + 1)),
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn line(thread: &ThreadInfo, depth: usize, leads: &[&TeamInfo]) -> String {
    let who = format!(
        "{}{} {}",
        "  ".repeat(depth),
        thread.id,
        thread.name.as_deref().unwrap_or_default()
    );
    let mut facts = vec![format!("agent {}", thread.agent)];
    facts.extend(thread.last_turn.map(|turn| format!("last turn {turn}")));
    facts.extend((thread.usage != Usage::default()).then(|| output::usage(thread.usage)));
    facts.extend(thread.worktree.as_ref().map(|worktree| format!("branch {}", worktree.branch)));
    facts.extend(thread.team.map(|team| format!("member of {team}")));
    facts.extend(
        leads.iter().map(|team| format!("leads {} ({}, {})", team.name, team.id, team.status)),
    );
    for team in leads {
        let cause = team.set_aside.as_ref().map(|cause| output::brief(cause, 200));
        facts.extend(cause.map(|cause| format!("{} is set aside because {cause}", team.id)));
    }
    facts.extend(holds(thread));
    format!("{who:<24} {:<9} {}", thread.status, facts.join("; "))
}
