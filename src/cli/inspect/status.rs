//! `teamwake status`.

use std::{collections::HashMap, process::ExitCode};

use anyhow::Result;
use serde::Serialize;
use teamwake::{TeamInfo, ThreadId, ThreadInfo, Usage};

use super::{Common, obstacles};
use crate::{client::Client, output};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize)]
struct Report {
    running: bool,
    threads: Vec<ThreadInfo>,
    teams: Vec<TeamInfo>,
}

pub async fn run(Args { common }: Args) -> Result<ExitCode> {
    let report = Client::with(&common.data.dir()?, async |client| {
        let threads = client.threads().await?;
        let teams = client.teams().await?;
        Ok(Report { running: client.has_server(), threads, teams })
    })
    .await?;
    if common.json {
        output::json(&report)?;
    } else {
        print(&report)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn print(report: &Report) -> Result<()> {
    output::print(if report.running {
        "A runtime is running."
    } else {
        "No runtime is running. This is where the last one left off."
    })?;
    let mut by_parent: HashMap<Option<ThreadId>, Vec<_>> = HashMap::new();
    for thread in &report.threads {
        by_parent.entry(thread.parent).or_default().push(thread);
    }
    let mut by_lead: HashMap<ThreadId, Vec<_>> = HashMap::new();
    for team in &report.teams {
        by_lead.entry(team.lead).or_default().push(team);
    }
    // Depth first. Siblings go on the stack in reverse, so that the oldest is printed first.
    let roots = by_parent.remove(&None).unwrap_or_default();
    let mut stack: Vec<_> = roots.into_iter().rev().map(|root| (root, 0)).collect();
    while let Some((thread, depth)) = stack.pop() {
        let teams = by_lead.remove(&thread.id).unwrap_or_default();
        output::print(line(thread, depth, &teams))?;
        let children = by_parent.remove(&Some(thread.id)).unwrap_or_default();
        stack.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
    }
    Ok(())
}

fn line(thread: &ThreadInfo, depth: usize, leads: &[&TeamInfo]) -> String {
    let name = thread.name.as_deref().unwrap_or_default();
    let who = format!("{}{} {name}", "  ".repeat(depth), thread.id);
    let mut facts = vec![format!("agent {}", thread.agent)];
    if let Some(turn) = thread.last_turn {
        facts.push(format!("last turn {turn}"));
    }
    if thread.usage != Usage::default() {
        facts.push(output::usage(thread.usage));
    }
    if let Some(worktree) = &thread.worktree {
        facts.push(format!("branch {}", worktree.branch));
    }
    if let Some(team) = thread.team {
        facts.push(format!("member of {team}"));
    }
    for team in leads {
        facts.push(format!("leads {} ({}, {})", team.name, team.id, team.status));
    }
    for team in leads {
        if let Some(cause) = &team.set_aside {
            facts.push(format!("{} is set aside because {}", team.id, output::brief(cause, 200)));
        }
    }
    facts.extend(obstacles(thread));
    format!("{who:<24} {:<9} {}", thread.status, facts.join("; "))
}
