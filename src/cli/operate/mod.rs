//! The commands with which a person steps in. Each finds what it is about, and calls the host API.

mod approvals;
mod command;
mod control;
mod merge;
mod questions;
mod send;
mod settings;
mod timers;

use std::process::ExitCode;

use anyhow::Result;
use command::{Data, Reply, With};
pub use settings::BudgetArgs;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Prompt a thread.
    Send(With<send::Args>),
    /// Bring the work of a member that is idle or has stopped into its lead's directory.
    Merge(With<merge::Merge>),
    /// List the requests for permission that wait for you.
    Approvals(With<approvals::List>),
    /// Allow what an approval asks for.
    Approve(With<approvals::Answer>),
    /// Refuse what an approval asks for.
    Deny(With<approvals::Answer>),
    /// List the questions that wait for you.
    Questions(With<questions::List>),
    /// Answer a question.
    Answer(With<questions::Answer>),
    /// Tell an agent that its question gets no answer.
    Decline(With<questions::Decline>),
    /// List the reminders and recurring prompts.
    Timers(With<timers::List>),
    /// Cancel a reminder or a recurring prompt.
    CancelTimer(With<timers::Cancel>),
    /// Change a tree's budget, and resume the threads that ran out of it.
    Budget(With<settings::NewBudget>),
    /// Change a thread's model from its next turn on.
    Model(With<settings::Model>),
    /// Hold a thread and its descendants. Their turns are cancelled, and their requests stay open.
    Suspend(With<control::Suspend>),
    /// Let a thread and its descendants, a team that is set aside, or a rate-limited agent go on.
    Resume(With<control::Resume>),
    /// Ask again for a request that failed or was interrupted.
    Retry(With<control::Retry>),
    /// Stop a thread and its descendants for good.
    Stop(With<control::Stop>),
    /// Delete an archived team or a stopped tree.
    Purge(With<control::Purge>),
}

pub async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Send(with) => with.run(send::send).await,
        Command::Merge(with) => with.run(merge::merge).await,
        Command::Approvals(with) => with.run(approvals::list).await,
        Command::Approve(with) => with.run(approvals::approve).await,
        Command::Deny(with) => with.run(approvals::deny).await,
        Command::Questions(with) => with.run(questions::list).await,
        Command::Answer(with) => with.run(questions::answer).await,
        Command::Decline(with) => with.run(questions::decline).await,
        Command::Timers(with) => with.run(timers::list).await,
        Command::CancelTimer(with) => with.run(timers::cancel).await,
        Command::Budget(with) => with.run(settings::budget).await,
        Command::Model(with) => with.run(settings::model).await,
        Command::Suspend(with) => with.run(control::suspend).await,
        Command::Resume(with) => with.run(control::resume).await,
        Command::Retry(with) => with.run(control::retry).await,
        Command::Stop(with) => with.run(control::stop).await,
        Command::Purge(with) => with.run(control::purge).await,
    }
}
