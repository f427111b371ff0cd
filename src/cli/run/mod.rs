//! `teamwake run`: one job, led by the user's own coding agent.

mod ask;
mod close;
mod conversation;
mod job;
mod keyboard;
mod question;
mod resume;
mod screen;
#[cfg_attr(not(unix), path = "no_terminal.rs")]
mod terminal;

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;
use clap::error::ErrorKind;
use close::Closing;
use conversation::{Audience, Conversation, Stay};
use teamwake::{Permissions, Runtime, Scope, Status, Thread, ThreadId, server::McpServer};

use crate::{
    config::{Config, ConfigArg},
    data::{DataArg, current_dir},
    host::{Host, Signals},
    leads,
    operate::BudgetArgs,
    output, prompt,
    report::Report,
    stores::{Store, Use},
};

#[derive(Debug, clap::Args)]
#[command(
    override_usage = "teamwake run [OPTIONS] [PROMPT]\n       teamwake run --resume [OPTIONS] [RUN] [PROMPT]",
    after_help = "Exit codes: 0 finished, 1 failed, 2 bad usage, 3 out of budget, 4 completed with \
        something left, 130 interrupted."
)]
pub struct Args {
    /// The job or, with --resume, what to say next. `-` reads it from standard input.
    #[arg(value_name = "PROMPT", allow_hyphen_values = true, value_parser = prompt::not_a_flag)]
    first: Option<String>,
    #[arg(hide = true, allow_hyphen_values = true, value_parser = prompt::not_a_flag)]
    second: Option<String>,
    /// Go on with the last run in this directory, or with the one that RUN names.
    #[arg(long)]
    resume: bool,
    /// On a terminal, wait for your next line after each answer.
    #[arg(long)]
    chat: bool,
    /// The agent that leads: one from the config file, or opencode, claude, codex or gemini.
    #[arg(long, value_name = "NAME", conflicts_with = "resume")]
    agent: Option<String>,
    /// The lead's model.
    #[arg(long)]
    model: Option<String>,
    /// Agree whenever an agent asks for permission to edit a file or run a command.
    #[arg(long)]
    allow: bool,
    /// Print a link to a live view of the team. Without a terminal, approvals and questions then
    /// wait to be answered there.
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

/// What the user has asked for.
struct Order {
    /// The id or name of the lead to resume, if one is given.
    run: Option<String>,
    prompt: Option<String>,
    audience: Audience,
}

/// Who is to lead.
enum Lead<'a> {
    New { agent: &'a str },
    Resumed(ThreadId),
}

impl Args {
    fn order(&self) -> Result<Order> {
        // One word alone is a prompt, unless it is an id.
        let names_run = |word: &String| self.second.is_some() || word.parse::<ThreadId>().is_ok();
        let run = self.first.clone().filter(|word| self.resume && names_run(word));
        let mut word = if run.is_some() { self.second.as_deref() } else { self.first.as_deref() };
        if run.is_none() && self.second.is_some() {
            bad_usage("the prompt must be one argument; put it in quotes");
        }
        let needs_prompt = word.is_none() && !self.resume;
        if needs_prompt && !io::stdin().is_terminal() {
            word = Some("-");
        }
        let prompt = word.map(prompt::read).transpose()?;
        if word.is_some_and(|word| word != "-") && terminal::has_piped_input() {
            output::note("Standard input is not read. For that, give `-` as the prompt.");
        }
        // If standard input has brought the prompt, the user is still at the terminal.
        let has_terminal =
            io::stderr().is_terminal() && (io::stdin().is_terminal() || word == Some("-"));
        if needs_prompt && prompt.as_ref().map_or(!has_terminal, |text| text.trim().is_empty()) {
            bad_usage("give a prompt, as an argument or on standard input");
        }
        let stays = if self.chat || needs_prompt && prompt.is_none() {
            Stay::Always
        } else if self.json {
            Stay::Never
        } else {
            Stay::AfterQuestion
        };
        let audience = Audience { has_terminal, has_dashboard: self.dashboard, stays };
        Ok(Order { run, prompt, audience })
    }

    fn resume_command(&self, lead: ThreadId) -> String {
        let allow = if self.allow { " --allow" } else { "" };
        let dashboard = if self.dashboard { " --dashboard" } else { "" };
        let (config, data) = (self.config.flag(), self.data.flag());
        format!("teamwake run --resume {lead}{config}{data}{allow}{dashboard}")
    }
}

fn bad_usage(cause: &str) -> ! {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{cause}\n")).exit()
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let order = args.order()?;
    let project = if args.resume { args.data.find_project()? } else { current_dir()? };
    let data = args.data.dir_for(&project)?;
    let mut config = Config::load_for(&args.config, &project)?;
    if args.budget.max_cost.is_some() && !config.bounds_cost() {
        config.warn_of_missing_prices();
    }
    if args.allow {
        config.set_permissions(Permissions::Allow);
    }
    let mut signals = Signals::catch()?;
    let tools = McpServer::start().await?;
    let builder = || config.builder(&tools);
    let (host, lead) = if args.resume {
        let (store, lead) = resume::choose(&data, order.run.as_deref()).await?;
        (Host::for_leads(&store, Use::Run, &config, builder()).await?, Lead::Resumed(lead))
    } else {
        let agent = config.choose(args.agent.as_deref())?;
        (Host::in_free_store(&data, Use::Run, &config, builder).await?, Lead::New { agent })
    };
    if args.dashboard {
        output::note(format_args!("Dashboard: {}", host.dashboard));
    }

    let closing = async {
        let runtime = &host.runtime;
        let lead = set_up(runtime, lead, &args).await?;
        let ending = converse(runtime, &lead, &order, &args, &mut signals).await;
        // Even after a success, so that nothing runs until the user asks again.
        tokio::select! {
            biased;
            suspended = leads::suspend_and_wait(runtime, &lead) => suspended?,
            () = signals.next() => {}
        }
        let ending = ending?;
        let report = Report::read(runtime, &lead, ending.outcome.as_ref()).await?;
        let is_only_store = Store::all(&data)?.len() == 1;
        let has_stopped = matches!(lead.status().await?, Status::Stopping | Status::Stopped);
        anyhow::Ok(Closing { lead: lead.id(), ending, report, is_only_store, has_stopped })
    };
    let closing = closing.await;
    host.stop(Duration::ZERO, &mut signals).await?;
    closing?.print(&args)
}

async fn set_up(runtime: &Runtime, lead: Lead<'_>, args: &Args) -> Result<Thread> {
    let lead = match lead {
        Lead::New { agent } => leads::create(runtime, Use::Run, agent, &current_dir()?).await?,
        Lead::Resumed(id) => runtime.thread(id).await?,
    };
    if let Some(model) = &args.model {
        lead.set_model(Some(model)).await?;
    }
    if let Some(budget) = args.budget.apply_to(lead.info().await?.budget.unwrap_or_default()) {
        lead.set_budget(budget).await?;
    }
    Ok(lead)
}

async fn converse(
    runtime: &Runtime,
    lead: &Thread,
    order: &Order,
    args: &Args,
    signals: &mut Signals,
) -> Result<conversation::Ending> {
    let mut conversation =
        Conversation::begin(runtime, lead, order.audience, args.data.flag()).await?;
    for prompt in resume::open_prompts(runtime, lead).await? {
        conversation.add(prompt).await?;
    }
    match &order.prompt {
        Some(text) => conversation.add(lead.prompt(text).await?.id()).await?,
        None if args.resume => conversation.add(resume::last_prompt(lead).await?).await?,
        None => {}
    }
    if conversation.goes_on() {
        for agent in runtime.agents() {
            if let Some(until) = agent.rate_limited_until {
                conversation.note(format!(
                    "{} {}",
                    agent.name,
                    output::rate_limit(&agent.name, until)
                ));
            }
        }
        lead.resume(Scope::Tree).await?;
        tokio::select! {
            followed = conversation.follow() => followed?,
            () = signals.next() => {}
        }
    }
    conversation.end().await
}
