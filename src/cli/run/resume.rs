//! Which run `--resume` takes up, and with which prompts.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use teamwake::{
    Address, ItemId, OutcomeStatus, ParkReason, RequestInfo, Runtime, Sender, Status, Thread,
    ThreadId, ThreadInfo,
};

use crate::{
    client::Client,
    data::ServerFile,
    leads,
    names::{self, Listing, Wanted},
    stores::{Store, Use},
};

const GO_ON: &str = "Your last attempt at this job did not finish. Look at how far the work has \
    got and at who is still working on it, ask only for what is missing, and finish the job.";

/// The run of this lead, or else the one that was active last. Its store must be free.
pub async fn choose(data: &Path, lead: Option<&str>) -> Result<(Store, ThreadId)> {
    ensure!(Store::first(data).exists(), "there is no run to resume in {}", data.display());
    let listings = Listing::all(data).await?;
    let mut runs = Vec::new();
    for listing in &listings {
        let is_run = |thread: &&ThreadInfo| leads::kind(thread).is_some();
        runs.extend(listing.threads.iter().filter(is_run).map(|run| (listing, run)));
    }
    let (listing, run) = match lead {
        Some(word) => {
            let id = match word.parse() {
                Ok(id) => id,
                Err(_) => names::choose(&listings, word, Wanted::Thread)?.1,
            };
            runs.into_iter().find(|(_, run)| id == Address::Thread(run.id)).with_context(|| {
                format!("{word} is not the lead of a run; `teamwake runs` lists them")
            })?
        }
        None => latest(runs)
            .await?
            .with_context(|| format!("there is no run to resume in {}", data.display()))?,
    };
    ensure!(run.status != Status::Stopped, "{} has been stopped for good", run.id);
    ensure!(
        leads::kind(run) != Some(Use::Mcp),
        "{} is led by your own agent, and goes on when that next calls a tool of `teamwake mcp`",
        run.id
    );
    if let Some(ServerFile { pid, .. }) = ServerFile::find(&listing.store.dir) {
        if listing.is_running(run) {
            bail!("{0} is running, in process {pid}; `teamwake send {0}` talks to it", run.id);
        }
        bail!("the store of {} is in use by process {pid}; resume it when that has ended", run.id);
    }
    Ok((listing.store.clone(), run.id))
}

type Run<'a> = (&'a Listing, &'a ThreadInfo);

/// A run whose prompt was refused has nothing to resume, and one whose agent never started does not
/// hide an earlier one.
async fn latest(mut runs: Vec<Run<'_>>) -> Result<Option<Run<'_>>> {
    runs.retain(|(_, run)| leads::kind(run) == Some(Use::Run) && run.status != Status::Stopped);
    runs.sort_by_key(|(listing, run)| {
        let never_started = run.turns == 0 && run.park_reason == Some(ParkReason::Failures);
        (!listing.is_running(run), !never_started, names::active_at(run), run.id)
    });
    for (listing, run) in runs.into_iter().rev() {
        let last = async |client: &Client| client.last_request(run.id).await;
        if run.turns > 0 || Client::with(&listing.store.dir, last).await?.is_some() {
            return Ok(Some((listing, run)));
        }
    }
    Ok(None)
}

/// The prompts in the lead's tree that are still open.
pub async fn open_prompts(runtime: &Runtime, lead: &Thread) -> Result<Vec<ItemId>> {
    let threads: Vec<_> = runtime.threads(None).try_collect().await?;
    let mut open = Vec::new();
    for thread in threads.iter().filter(|thread| thread.root == lead.id() && thread.has_work) {
        let prompts = prompts(&runtime.thread(thread.id).await?).await?;
        open.extend(prompts.iter().filter(|prompt| prompt.outcome.is_none()).map(|it| it.id));
    }
    Ok(open)
}

/// The lead's last prompt if it is open or has completed, and else a new one to go on.
pub async fn last_prompt(lead: &Thread) -> Result<ItemId> {
    let prompts = prompts(lead).await?;
    let last = prompts.first().context("that run has no prompt; give one after --resume")?;
    let ended = last.outcome.as_ref().map(|outcome| &outcome.provenance);
    let Some(failure) = ended.filter(|ended| ended.status != OutcomeStatus::Completed) else {
        return Ok(last.id);
    };
    // The job is repeated, because the agent may never have got it or may have lost it.
    let mut parts = vec![GO_ON];
    for prompt in prompts.iter().rev().filter(|prompt| failure.requests.contains(&prompt.id)) {
        parts.push(prompt.text.trim_start_matches(GO_ON).trim_start());
    }
    Ok(lead.prompt(parts.join("\n\n")).await?.id())
}

/// Newest first.
async fn prompts(thread: &Thread) -> Result<Vec<RequestInfo>> {
    let mut requests: Vec<_> = thread.requests(None).try_collect().await?;
    requests.retain(|request| request.from == Sender::Host);
    Ok(requests)
}
