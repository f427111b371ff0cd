//! The store and the thread of the user's agent. Neither is opened before the first tool call.

use std::{cmp::Reverse, path::Path, sync::Arc};

use anyhow::Result;
use futures::TryStreamExt;
use parking_lot::Mutex;
use teamwake::{
    External, ItemState, Runtime, Scope, Status, Thread, ThreadInfo, server::McpServer,
};
use tokio_util::task::AbortOnDropHandle;

use super::asker::{Asker, Asking};
use crate::{
    client::Client,
    data::{self, ServerFile},
    host::{self, Host},
    leads, names, output,
    stdio::Args,
    stores::{Store, Use},
};

/// What `status` shows as the lead's agent.
const AGENT: &str = "external";

#[derive(Default)]
pub struct Opener {
    /// With the default agent of its config.
    host: Option<(Host, Option<String>)>,
    lead: Option<Arc<Lead>>,
}

pub struct Lead {
    pub tools: External,
    pub asker: Arc<Asker>,
    /// Whose work it has taken over from an earlier session, until the agent has been told.
    pub taken_over: Mutex<Option<String>>,
    _watching: AbortOnDropHandle<()>,
}

impl Opener {
    /// What has failed is tried again at the next call, by when the user may have mended it.
    pub async fn lead(&mut self, args: &Args, asking: Asking) -> Result<Arc<Lead>> {
        if let Some(lead) = &self.lead
            && !has_ended(lead.tools.thread().status().await)
        {
            return Ok(lead.clone());
        }
        let project = data::current_dir()?;
        let (host, default_agent) = match &mut self.host {
            Some(opened) => opened,
            None => self.host.insert(open(args, &project).await?),
        };
        let runtime = &host.runtime;
        let (thread, taken_over) = take_over_or_begin(runtime, &project).await?;
        let mut tools = runtime.external(thread.id()).await?;
        if let Some(agent) = default_agent {
            tools = tools.default_agent(agent.as_str());
        }
        let asker = Asker::new(runtime.clone(), tools.clone(), asking, args.data.flag());
        let asker = Arc::new(asker);
        let watching = tokio::spawn(asker.clone().watch(runtime.last_event()));
        let _watching = AbortOnDropHandle::new(watching);
        let lead = Lead { tools, asker, taken_over: taken_over.into(), _watching };
        thread.resume(Scope::Tree).await?;
        Ok(self.lead.insert(Arc::new(lead)).clone())
    }

    pub fn close(&mut self) -> Option<Host> {
        self.lead = None;
        self.host.take().map(|(host, _)| host)
    }
}

/// The user can stop the lead with a command, and purge it.
fn has_ended(status: teamwake::Result<Status>) -> bool {
    matches!(
        status,
        Ok(Status::Stopping | Status::Stopped) | Err(teamwake::Error::UnknownThread(_))
    )
}

async fn open(args: &Args, project: &Path) -> Result<(Host, Option<String>)> {
    let config = args.config(project)?;
    let tools = McpServer::start().await?;
    let data = args.data.dir_for(project)?;
    let default_agent = config.default_agent().map(Into::into);
    let builder = || config.builder(&tools);
    for store in stores_with_work(&data, project).await? {
        if let Some(host) = Host::unless_taken(&store, Use::Mcp, &config, builder).await? {
            return Ok((host, default_agent));
        }
    }
    let host = Host::in_free_store(&data, Use::Mcp, &config, builder).await?;
    Ok((host, default_agent))
}

/// The free stores in which an earlier session has left work, that of the latest session first.
async fn stores_with_work(data: &Path, project: &Path) -> Result<Vec<Store>> {
    let mut found = Vec::new();
    for store in Store::all(data)? {
        if store.note()?.used_for != Some(Use::Mcp) || ServerFile::find(&store.dir).is_some() {
            continue;
        }
        let threads = match Client::with(&store.dir, Client::threads).await {
            Err(error) if host::is_locked(&error) => continue,
            threads => threads?,
        };
        if let Some(lead) = last_lead(&threads, project).filter(|lead| has_work(&threads, lead)) {
            found.push((names::active_at(lead), store));
        }
    }
    found.sort_by_key(|(active_at, _)| Reverse(*active_at));
    Ok(found.into_iter().map(|(_, store)| store).collect())
}

fn last_lead<'a>(threads: &'a [ThreadInfo], project: &Path) -> Option<&'a ThreadInfo> {
    let is_lead = |thread: &&ThreadInfo| {
        leads::kind(thread) == Some(Use::Mcp) && thread.cwd.as_deref() == Some(project)
    };
    threads.iter().rfind(is_lead).filter(|last| !has_ended(Ok(last.status)))
}

/// The threads below a lead that can still work, or have work to merge.
fn unfinished<'a>(threads: &'a [ThreadInfo], lead: &ThreadInfo) -> Vec<&'a ThreadInfo> {
    let below = leads::below(threads, lead.id);
    below.filter(|thread| thread.status != Status::Stopped || thread.unmerged.is_some()).collect()
}

fn has_work(threads: &[ThreadInfo], lead: &ThreadInfo) -> bool {
    lead.has_work || lead.leads.is_some() || !unfinished(threads, lead).is_empty()
}

/// The project's last lead with the names of those below it, unless all its work is over. A new
/// lead then starts with a fresh budget.
async fn take_over_or_begin(runtime: &Runtime, project: &Path) -> Result<(Thread, Option<String>)> {
    let threads: Vec<_> = runtime.threads(None).try_collect().await?;
    if let Some(last) = last_lead(&threads, project) {
        let lead = runtime.thread(last.id).await?;
        let has_news = lead.items(None).try_any(async |item| item.state == ItemState::Pending);
        if has_work(&threads, last) || has_news.await? {
            let below = unfinished(&threads, last);
            let names = below.iter().copied().map(output::name);
            return Ok((lead, (!below.is_empty()).then(|| output::list(names, below.len()))));
        }
        lead.stop().await?;
    }
    Ok((leads::create(runtime, Use::Mcp, AGENT, project).external().await?, None))
}
