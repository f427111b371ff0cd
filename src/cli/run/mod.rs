//! `teamwake run`: one job, led by the user's own coding agent.

mod ask;
mod live;

use std::{env, process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use live::Live;
use serde::Serialize;
use teamwake::{
    ItemKind, LeftKind, Outcome, OutcomeStatus, Permissions, Request, Runtime, Scope, Thread,
    ThreadInfo, Usage, server::McpServer,
};

use crate::{
    config::{Config, ConfigArg},
    data::DataArg,
    host::{Host, Signals},
    leads,
    operate::BudgetArgs,
    output,
    stores::Use,
};

const GO_ON: &str = "Your last attempt at this job did not finish. Look at how far the work has \
    got and at who is still working on it, ask only for what is missing, and finish the job.";
/// As a shell reports an interrupt.
const INTERRUPTED: u8 = 130;
const OUT_OF_BUDGET: u8 = 3;
const SOMETHING_LEFT: u8 = 4;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit codes: 0 finished, 1 failed, 2 bad usage, 3 out of budget, 4 completed with \
        something left, 130 interrupted."
)]
pub struct Args {
    /// The job or, with --resume, what to say next.
    #[arg(required_unless_present = "resume")]
    prompt: Option<String>,
    /// Go on with the last run in this directory.
    #[arg(long)]
    resume: bool,
    /// The agent that leads: one from the config file, or opencode, claude, codex or gemini.
    #[arg(long, value_name = "NAME", conflicts_with = "resume")]
    agent: Option<String>,
    /// The lead's model.
    #[arg(long)]
    model: Option<String>,
    /// Agree whenever an agent asks for permission to edit a file or run a command.
    #[arg(long)]
    allow: bool,
    /// Print a link to a live view of the team. Without a terminal, approvals then wait to be
    /// answered there.
    #[arg(long)]
    dashboard: bool,
    #[command(flatten)]
    budget: BudgetArgs,
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    data: DataArg,
    /// Print the outcome as JSON.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut config = Config::load(&args.config)?;
    if args.allow {
        config.set_permissions(Permissions::Allow);
    }
    let agent = if args.resume { None } else { Some(config.choose(args.agent.as_deref())?) };
    let mut signals = Signals::catch()?;
    let tools = McpServer::start().await?;
    let host = Host::in_free_store(&args.data.dir()?, Use::Run, &config, || config.builder(&tools))
        .await?;

    if args.dashboard {
        output::note(format_args!("Dashboard: {}", host.dashboard));
    }
    let ended = lead_job(&host.runtime, agent, &args, &mut signals).await;
    host.stop(Duration::ZERO, &mut signals).await?;
    report(ended?, &args)
}

#[derive(Serialize)]
struct Ended {
    #[serde(flatten)]
    outcome: Option<Outcome>,
    interrupted: bool,
    out_of_budget: Option<String>,
    usage: Usage,
}

/// `agent` is none to resume the last run.
async fn lead_job(
    runtime: &Runtime,
    agent: Option<&str>,
    args: &Args,
    signals: &mut Signals,
) -> Result<Ended> {
    let threads: Vec<_> = runtime.threads(None).try_collect().await?;
    let runs: Vec<_> =
        threads.iter().filter(|thread| leads::kind(thread) == Some(Use::Run)).collect();
    let events = runtime.events(runtime.last_event());
    let lead = match agent {
        Some(agent) => leads::create(runtime, Use::Run, agent, &env::current_dir()?).await?,
        None => match last_begun(runtime, &runs).await? {
            Some(lead) => lead,
            None => bail!("there is no run to resume in {}", args.data.dir()?.display()),
        },
    };
    if let Some(model) = &args.model {
        lead.set_model(Some(model)).await?;
    }
    if let Some(budget) = args.budget.apply_to(lead.info().await?.budget.unwrap_or_default()) {
        lead.set_budget(budget).await?;
    }
    let request = match &args.prompt {
        Some(prompt) => lead.prompt(prompt).await?,
        None => unfinished(runtime, &lead).await?,
    };
    let mut live = Live::new(runtime, &threads, lead.id(), events, args.dashboard);
    let mut out_of_budget = None;
    let mut outcome = request.try_outcome().await?;
    if outcome.is_none() {
        for agent in runtime.agents() {
            if let Some(until) = agent.rate_limited_until {
                output::note(format_args!(
                    "{} {}",
                    agent.name,
                    output::rate_limit(&agent.name, until)
                ));
            }
        }
        lead.resume(Scope::Tree).await?;
        outcome = tokio::select! {
            outcome = request.outcome() => Some(outcome?),
            cause = live.show() => {
                out_of_budget = Some(cause?);
                None
            }
            () = signals.next() => None,
        };
        live.catch_up(runtime.last_event()).await;
    }
    // This clears the live lines from the terminal.
    drop(live);

    // Even after a success, so that nothing runs until the user asks again.
    lead.suspend(Scope::Tree).await?;
    let interrupted = outcome
        .as_ref()
        .is_none_or(|outcome| outcome.provenance.status == OutcomeStatus::Interrupted);
    Ok(Ended { outcome, interrupted, out_of_budget, usage: lead.spent().await?.usage })
}

/// The lead of the latest run that got a prompt. One whose prompt was refused has nothing to resume.
async fn last_begun(runtime: &Runtime, runs: &[&ThreadInfo]) -> Result<Option<Thread>> {
    for run in runs.iter().rev() {
        let lead = runtime.thread(run.id).await?;
        if lead.items(None).try_next().await?.is_some() {
            return Ok(Some(lead));
        }
    }
    Ok(None)
}

/// The lead's last prompt if it is open or has completed, and else a new one to go on.
async fn unfinished(runtime: &Runtime, lead: &Thread) -> Result<Request> {
    let mut items = lead.items(None);
    let mut last = None;
    while let Some(info) = items.try_next().await? {
        if info.mail.item.kind == ItemKind::Prompt {
            last = Some(info.mail);
        }
    }
    let last = last.context("the last run has no prompt; give one after --resume")?;
    let request = runtime.request(last.item.id).await?;
    Ok(match request.try_outcome().await?.map(|outcome| outcome.provenance.status) {
        None | Some(OutcomeStatus::Completed) => request,
        // The job is repeated, because the agent may never have got it or may have lost it.
        Some(_) => {
            lead.prompt(format!("{GO_ON}\n\n{}", last.text.trim_start_matches(GO_ON).trim_start()))
                .await?
        }
    })
}

fn report(ended: Ended, args: &Args) -> Result<ExitCode> {
    if ended.usage != Usage::default() {
        output::note(format_args!("Used {}.", output::usage(ended.usage)));
    }
    if args.json {
        output::json(&ended)?;
    }
    let allow = if args.allow { " --allow" } else { "" };
    let dashboard = if args.dashboard { " --dashboard" } else { "" };
    let resume = format!(
        "teamwake run --resume{}{}{allow}{dashboard}",
        args.config.flag(),
        args.data.flag()
    );
    let outcome = if ended.interrupted { None } else { ended.outcome };
    match outcome {
        Some(outcome) if outcome.provenance.status == OutcomeStatus::Completed => {
            if !args.json {
                output::print(&outcome.text)?;
            }
            if outcome.left().is_empty() {
                return Ok(ExitCode::SUCCESS);
            }
            output::note(format_args!(
                "The job is not finished.{}\nTo have the lead go on: {resume} \"finish what is left\"",
                left(&outcome, args)
            ));
            Ok(SOMETHING_LEFT.into())
        }
        Some(outcome) => {
            output::note(format_args!(
                "error: the lead failed: {}{}\nTo try again: {resume}",
                outcome.text,
                left(&outcome, args)
            ));
            Ok(ExitCode::FAILURE)
        }
        None if ended.out_of_budget.is_some() => {
            output::note(format_args!(
                "Out of budget. To go on, add a higher --max-turns, --max-tokens or --max-cost to: {resume}"
            ));
            Ok(OUT_OF_BUDGET.into())
        }
        None => {
            output::note(format_args!("Suspended. To go on: {resume}"));
            Ok(INTERRUPTED.into())
        }
    }
}

/// A line for each thing that is left, each of which begins with its line break.
fn left(outcome: &Outcome, args: &Args) -> String {
    let lines = outcome.left().iter().map(|left| {
        let advice = match left.kind {
            LeftKind::Denied { .. } if !args.allow => " (--allow agrees to such things)",
            _ => "",
        };
        format!("\nLeft: {}{advice}", left.text)
    });
    lines.collect()
}
