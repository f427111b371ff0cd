//! What the executor needs from the side that has the store.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::{System, journal::StoredJournal, recap};
use crate::{
    domain::{AgentSpec, Changes, Error, Result, ThreadId, TurnId},
    executor::{Coordinator, Site, TurnScope, TurnTexts},
    machine::{
        message::{
            ThreadInput,
            attempt::{BriefingSpec, Dispatch, Inspection, Report},
        },
        record::{Leading, Profile, TeamRef},
    },
    provider::{Briefing, Journal, TeamSnapshot, ThreadContext, ToolHost},
};

impl Coordinator for System {
    fn report(&self, thread: ThreadId, report: Report) {
        self.post(thread, ThreadInput::Report(report));
    }

    fn sync(&self) -> BoxFuture<'_, Result<()>> {
        self.store.sync().boxed()
    }

    fn read_turn<'a>(&'a self, turn: &'a Dispatch) -> BoxFuture<'a, Result<TurnTexts>> {
        async move {
            let briefing = match &turn.briefing {
                Some(briefing) => Some(self.brief(briefing, turn).await?),
                None => None,
            };
            Ok(TurnTexts { mail: self.store.all_mail(&turn.items).await?, briefing })
        }
        .boxed()
    }

    fn describe<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<ThreadContext>> {
        self.thread_context(profile).boxed()
    }

    fn tools(
        self: Arc<Self>,
        turn: TurnId,
        agent: Arc<AgentSpec>,
        scope: TurnScope,
    ) -> Arc<dyn ToolHost> {
        (self.settings.bind_tools)(self, turn, agent, scope)
    }

    fn journal(self: Arc<Self>, thread: ThreadId, turn: Option<(TurnId, TurnScope)>) -> Journal {
        Journal(Arc::new(StoredJournal { system: self, thread, turn }))
    }

    fn sites<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<Vec<Site>>> {
        self.sites_around(profile).boxed()
    }

    fn inspect<'a>(&'a self, profile: &'a Profile) -> BoxFuture<'a, Result<Option<Inspection>>> {
        self.inspect_worktrees(profile).boxed()
    }
}

impl System {
    async fn thread_context(&self, profile: &Profile) -> Result<ThreadContext> {
        let root_metadata = match profile.parent {
            Some(_) => self.store.thread(profile.root).await?.0.metadata,
            None => profile.metadata.clone(),
        };
        Ok(ThreadContext {
            id: profile.id,
            name: profile.name.clone(),
            agent: profile.agent.clone(),
            team: profile.team.as_ref().map(|team| team.name.clone()),
            root: profile.root,
            tenant: profile.tenant.clone(),
            cwd: profile.cwd.clone(),
            branch: profile.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            metadata: profile.metadata.clone(),
            root_metadata,
        })
    }

    async fn brief(&self, briefing: &BriefingSpec, turn: &Dispatch) -> Result<Briefing> {
        let agents = self.agents().registry().spawnable_by(&turn.agent.role);
        let BriefingSpec { profile, teams, history_lost } = briefing;
        let (leads, archived) = match &teams.led {
            Some((team, Leading::Active)) => (Some(team), None),
            Some((team, Leading::Closing | Leading::Retired)) => (None, Some(team.name.clone())),
            None => (None, None),
        };
        Ok(Briefing {
            thread: profile.id,
            name: profile.name.clone(),
            parent: profile.parent,
            member_of: self.snapshot(teams.member_of.as_ref()).await?,
            leads: self.snapshot(leads).await?,
            archived,
            needs_plan: turn.needs_plan,
            branch: profile.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            role: turn.agent.role.clone(),
            agents,
            agent: profile.agent.clone(),
            recap: if *history_lost {
                Some(recap::read(&self.store, profile).await?)
            } else {
                None
            },
        })
    }

    /// Read from the store, so that a turn does not depend on the team's actor being well.
    async fn snapshot(&self, team: Option<&TeamRef>) -> Result<Option<TeamSnapshot>> {
        let Some(TeamRef { id, name }) = team else { return Ok(None) };
        Ok(Some(TeamSnapshot { name: name.clone(), members: self.store.roster(*id).await? }))
    }

    async fn inspect_worktrees(&self, profile: &Profile) -> Result<Option<Inspection>> {
        if profile.cwd.is_none() {
            return Ok(None);
        }
        let (_, record) = self.store.thread(profile.id).await?;
        let mut known = record.loose_ends.unmerged;
        known.remove(&profile.id);
        let mut found = Inspection { own: None, below: known.into_iter().collect() };
        if let Some(site) = self.site(profile).await? {
            found.own = Some(self.executor.workspaces().save(site).await?);
        }
        for (member, work) in &mut found.below {
            work.changes = self.unmerged(*member).await?;
        }
        Ok((found.own.is_some() || !found.below.is_empty()).then_some(found))
    }

    /// What a thread has in a worktree of its own that has not reached its lead's directory. One
    /// that has been purged has nothing.
    pub async fn unmerged(&self, member: ThreadId) -> Result<Changes> {
        let site = match self.store.thread(member).await {
            Ok((profile, _)) => self.site(&profile).await?,
            Err(Error::UnknownThread(_)) => None,
            Err(error) => return Err(error),
        };
        let Some(site) = site else { return Ok(Changes::default()) };
        self.executor.workspaces().unmerged(site).await
    }

    /// None unless the thread has a worktree of its own.
    pub async fn site(&self, member: &Profile) -> Result<Option<Site>> {
        let Profile { worktree: Some(worktree), cwd: Some(cwd), parent: Some(lead), .. } = member
        else {
            return Ok(None);
        };
        let lead_dir = self.store.thread(*lead).await?.0.cwd.unwrap_or_default();
        Ok(Some(Site { worktree: worktree.clone(), cwd: cwd.clone(), lead_dir }))
    }

    async fn sites_around(&self, profile: &Profile) -> Result<Vec<Site>> {
        let mut sites: Vec<Site> = Vec::new();
        let Some(mut dir) = profile.cwd.clone() else { return Ok(sites) };
        let mut thread = profile.clone();
        // A root has no worktree, so it need not be read.
        while let Some(parent) = thread.parent {
            if let Some(site) = self.site(&thread).await?
                && dir.starts_with(&site.worktree.path)
            {
                dir = site.lead_dir.clone();
                sites.push(site);
            }
            if parent == thread.root {
                break;
            }
            thread = self.store.thread(parent).await?.0;
        }
        Ok(sites)
    }
}
