//! `teamwake status`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    process::ExitCode,
};

use anyhow::Result;
use serde::Serialize;
use teamwake::{
    Left, LeftKind, Spent, Status, Task, TaskStatus, TeamId, TeamInfo, TeamStatus, ThreadId,
    ThreadInfo, Usage, WorkerInfo,
    api::{Tasks, Workers},
};

use super::{
    Common,
    obstacles::{Asked, obstacles},
};
use crate::{client::Client, names::Listing, output, stores::Store};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    common: Common,
}

/// The most tasks that are printed of one board.
const TASKS_SHOWN: usize = 40;

#[derive(Default, Serialize)]
struct Report {
    running: bool,
    threads: Vec<ThreadInfo>,
    teams: Vec<TeamInfo>,
    workers: Vec<WorkerInfo>,
    boards: BTreeMap<TeamId, Vec<Task>>,
    /// By root: what its tree would leave undone if it ended now.
    left: BTreeMap<ThreadId, Vec<Left>>,
    #[serde(flatten)]
    asked: Asked,
    /// By all trees together.
    spent: Spent,
    /// The threads that were in a turn when their process was killed.
    #[serde(skip)]
    cut_off: HashSet<ThreadId>,
}

pub async fn run(Args { common }: Args) -> Result<ExitCode> {
    let mut report = Report::default();
    for store in Store::all(&common.data.find()?)? {
        Client::with(&store.dir, async |client| report.add(&store, client).await).await?;
    }
    if common.json {
        output::json(&report)?;
    } else {
        print(&report)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Report {
    async fn add(&mut self, store: &Store, client: &Client) -> Result<()> {
        let Listing { has_server, threads, teams, .. } = Listing::read(store, client).await?;
        for team in &teams {
            let board: Tasks = client.get(&format!("/v1/teams/{}/tasks", team.id)).await?;
            self.boards.insert(team.id, board.tasks);
        }
        let leads: HashSet<_> = teams.iter().map(|team| team.lead).collect();
        let with_teams = threads.iter().filter(|thread| leads.contains(&thread.id));
        for root in with_teams.map(|thread| thread.root).collect::<HashSet<_>>() {
            self.left.insert(root, client.left(root).await?);
        }
        for spent in threads.iter().filter_map(|thread| thread.spent) {
            self.spent += spent;
        }
        self.asked.read(client).await?;
        self.workers.extend(client.get::<Workers>("/v1/workers").await?.workers);
        for thread in &threads {
            // One that is blocked by a question has ended its turn.
            let is_in_turn = matches!(thread.status, Status::Working | Status::Stopping)
                || thread.status == Status::Blocked && self.asked.has_approval_of(thread.id);
            if is_in_turn && !has_server {
                self.cut_off.insert(thread.id);
            }
        }
        self.running |= has_server;
        self.threads.extend(threads);
        self.teams.extend(teams);
        Ok(())
    }
}

fn print(report: &Report) -> Result<()> {
    output::print(if report.running {
        "A runtime is running."
    } else {
        "No runtime is running. This is where the last one left off."
    })?;
    for WorkerInfo { name, status, agents, turns, sessions, max_sessions, .. } in &report.workers {
        output::print(format_args!(
            "Worker {name} is {status}: {turns} running, {sessions} of {max_sessions} sessions; agents {}",
            agents.join(", ")
        ))?;
    }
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
        output::print(line(thread, depth, &teams, &report.asked))?;
        let children = by_parent.remove(&Some(thread.id)).unwrap_or_default();
        stack.extend(children.into_iter().rev().map(|child| (child, depth + 1)));
    }
    for team in &report.teams {
        print_board(team, &report.boards[&team.id])?;
    }
    for left in report.left.values().flatten() {
        if matches!(left.kind, LeftKind::Unmerged { .. }) {
            output::print(format_args!("Left: {}", left.text))?;
        }
    }
    for thread in report.threads.iter().filter(|thread| report.cut_off.contains(&thread.id)) {
        let ThreadInfo { id, worktree, .. } = thread;
        let name = output::name(thread);
        let advice = worktree.as_ref().map(|_| format!(" `teamwake diff {id}` shows its changes."));
        output::print(format_args!(
            "{name} was cut off in its turn.{}",
            advice.unwrap_or_default()
        ))?;
    }
    let Spent { turns, usage, .. } = report.spent;
    Ok(output::print(format_args!("Total: {}.", output::spent(turns, usage)))?)
}

/// The open tasks come first. A board that is archived with none of those is not printed.
fn print_board(team: &TeamInfo, tasks: &[Task]) -> Result<()> {
    let has_ended =
        |task: &&Task| matches!(task.status, TaskStatus::Completed | TaskStatus::Cancelled);
    let (ended, open): (Vec<_>, Vec<_>) = tasks.iter().partition(has_ended);
    if tasks.is_empty() || open.is_empty() && team.status == TeamStatus::Archived {
        return Ok(());
    }
    let counts = format!("{} open, {} ended", open.len(), ended.len());
    output::print(format_args!("Board of {} ({}): {counts}", team.name, team.id))?;
    for task in open.iter().chain(ended.iter().rev()).take(TASKS_SHOWN) {
        let assignee = task.assignee.as_deref().unwrap_or("-");
        let content = output::brief(&task.content, 80);
        let (id, status) = (task.id.to_string(), task.status);
        output::print(format_args!("  {id:<10} {status:<11} {assignee:<10} {content}"))?;
    }
    if tasks.len() > TASKS_SHOWN {
        output::print(format_args!("  and {} more, which --json has", tasks.len() - TASKS_SHOWN))?;
    }
    Ok(())
}

fn line(thread: &ThreadInfo, depth: usize, leads: &[&TeamInfo], asked: &Asked) -> String {
    let name = thread.name.as_deref().unwrap_or_default();
    let who = format!("{}{} {name}", "  ".repeat(depth), thread.id);
    let mut facts = vec![format!("agent {}", thread.agent)];
    if let (Some(tenant), None) = (&thread.tenant, thread.parent) {
        facts.push(format!("tenant {tenant}"));
    }
    if let Some(worker) = &thread.worker {
        facts.push(format!("on {worker}"));
    }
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
    facts.extend(obstacles(thread, asked));
    format!("{who:<24} {:<9} {}", thread.status, facts.join("; "))
}
