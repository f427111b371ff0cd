//! Making the store's recurring prompts those that the config file has.

use std::{collections::HashSet, path::Path};

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use teamwake::{Runtime, ThreadInfo, Timer};

use crate::{
    config::{Config, Recurring},
    output,
};

/// Marks a schedule's thread. The value is the schedule's name.
const LABEL: &str = "teamwake.schedule";

/// A schedule that is unchanged keeps its thread and its beat. The thread of any other is stopped.
///
/// Turns must be held, or a prompt that is overdue could run although its schedule is gone.
pub async fn apply(runtime: &Runtime, config: &Config, default_cwd: &Path) -> Result<()> {
    let mut wanted = Vec::new();
    for (name, job) in &config.schedules {
        let resolved = Wanted::new(name, job, config, default_cwd);
        wanted.push(resolved.with_context(|| format!("`schedules.{name}` cannot be set"))?);
    }

    let mut kept = HashSet::new();
    let mut labelled = Vec::new();
    let mut timers = runtime.timers(None);
    while let Some(timer) = timers.try_next().await? {
        if timer.schedule.is_none() {
            continue;
        }
        let thread = runtime.thread(timer.thread).await?.info().await?;
        let Some(name) = thread.metadata.get(LABEL) else { continue };
        if wanted.iter().any(|job| job.name == name && job.is(&thread, &timer)) {
            kept.insert(thread.id);
            wanted.retain(|job| job.name != name);
        }
        labelled.push((thread.id, name.clone()));
    }

    for (thread, name) in labelled {
        if kept.insert(thread) {
            runtime.thread(thread).await?.force_stop().await?;
            output::note(format_args!(
                "The schedule {name:?} was changed or removed, so its thread {thread} is stopped."
            ));
        }
    }
    for job in wanted {
        let set = job.set(runtime).await;
        set.with_context(|| format!("`schedules.{}` cannot be set", job.name))?;
    }
    Ok(())
}

/// A schedule with its defaults filled in.
struct Wanted<'a> {
    name: &'a str,
    job: &'a Recurring,
    agent: &'a str,
    cwd: &'a Path,
}

impl<'a> Wanted<'a> {
    fn new(name: &'a str, job: &'a Recurring, config: &'a Config, cwd: &'a Path) -> Result<Self> {
        let agent = job.agent.as_deref().or(config.default_agent());
        let agent = agent.context("give it an `agent`, or set `default_agent`")?;
        let cwd = job.cwd.as_deref().unwrap_or(cwd);
        ensure!(cwd.is_dir(), "{} is not a directory", cwd.display());
        Ok(Self { name, job, agent: config.choose(Some(agent))?, cwd })
    }

    fn is(&self, thread: &ThreadInfo, timer: &Timer) -> bool {
        timer.text == self.job.prompt
            && timer.schedule == Some(self.job.schedule())
            && thread.agent == self.agent
            && thread.tenant == self.job.tenant
            && thread.cwd.as_deref() == Some(self.cwd)
    }

    async fn set(&self, runtime: &Runtime) -> Result<()> {
        let Self { name, job, agent, cwd } = *self;
        let mut create = runtime.create_thread(agent).name(name).cwd(cwd).metadata(LABEL, name);
        if let Some(tenant) = &job.tenant {
            create = create.tenant(tenant);
        }
        create.await?.schedule(&job.prompt, job.schedule()).await?;
        Ok(())
    }
}
