//! The store and the thread of the user's agent. Neither is opened before the first tool call.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use futures::TryStreamExt;
use teamwake::{
    External, ItemState, Runtime, Scope, Status, Thread, ThreadInfo, server::McpServer,
};
use tokio_util::task::AbortOnDropHandle;

use super::approvals::{Approvals, Asking};
use crate::{data, host::Host, leads, stdio::Args, stores::Use};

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
    pub approvals: Arc<Approvals>,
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
        let thread = match last_with_work(runtime, &project).await? {
            Some(thread) => thread,
            None => leads::create(runtime, Use::Mcp, AGENT, &project).external().await?,
        };
        let mut tools = runtime.external(thread.id()).await?;
        if let Some(agent) = default_agent {
            tools = tools.default_agent(agent.as_str());
        }
        let approvals = Approvals::new(runtime.clone(), tools.clone(), asking, args.data.flag());
        let approvals = Arc::new(approvals);
        let watching = tokio::spawn(approvals.clone().watch(runtime.last_event()));
        let lead = Lead { tools, approvals, _watching: AbortOnDropHandle::new(watching) };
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
    let host = Host::in_free_store(&data, Use::Mcp, &config, || config.builder(&tools)).await?;
    Ok((host, config.default_agent().map(Into::into)))
}

/// The project's last lead, unless all its work is over. A new one then starts with a fresh budget.
async fn last_with_work(runtime: &Runtime, project: &Path) -> Result<Option<Thread>> {
    let threads: Vec<_> = runtime.threads(None).try_collect().await?;
    let is_lead = |thread: &&ThreadInfo| {
        leads::kind(thread) == Some(Use::Mcp) && thread.cwd.as_deref() == Some(project)
    };
    let Some(last) = threads.iter().rfind(is_lead).filter(|last| !has_ended(Ok(last.status)))
    else {
        return Ok(None);
    };
    let lead = runtime.thread(last.id).await?;
    let has_work = last.leads.is_some()
        || !lead.children().await?.is_empty()
        || !lead.left().await?.is_empty()
        || lead.items(None).try_any(async |item| item.state == ItemState::Pending).await?;
    if !has_work {
        lead.stop().await?;
    }
    Ok(has_work.then_some(lead))
}
