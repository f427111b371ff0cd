//! What the executor needs from the side that has the store.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::{System, journal::StoredJournal, recap};
use crate::{
    domain::{AgentSpec, Changes, EventKind, Result, Text, ThreadId, TurnId},
    executor::{Coordinator, Directories, TurnScope, TurnTexts},
    machine::{
        message::{
            ThreadInput,
            attempt::{BriefingSpec, Dispatch, Report},
            to_thread::{NoteWorktree, Place, WorktreeEvent},
        },
        record::{Leading, Placement, Profile, TeamRef, ThreadRecord, TravelRecord},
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

    fn emit(self: Arc<Self>, event: EventKind) {
        self.commit_decision(|cx| cx.emit(event));
    }

    fn check_running(&self) -> Result<()> {
        self.store.halt.check()
    }

    fn agent_spec(&self, name: &str) -> Option<Arc<AgentSpec>> {
        self.agents().registry().get(name).ok()
    }

    fn thread(&self, id: ThreadId) -> BoxFuture<'_, Result<(Profile, ThreadRecord)>> {
        self.store.thread(id).boxed()
    }

    fn children(&self, id: ThreadId) -> BoxFuture<'_, Result<Vec<ThreadId>>> {
        async move { Ok(self.store.children(id).await?.iter().map(|(child, _)| child.id).collect()) }.boxed()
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

    fn place(&self, thread: ThreadId, placement: Option<Placement>) -> BoxFuture<'_, Result<()>> {
        self.call(thread, Place(placement)).boxed()
    }

    fn note_unmerged(&self, member: ThreadId, unmerged: Changes) -> BoxFuture<'_, Result<()>> {
        self.call(member, NoteWorktree { event: WorktreeEvent::Inspected, unmerged }).boxed()
    }

    fn travel(&self, member: ThreadId) -> BoxFuture<'_, Result<Option<TravelRecord>>> {
        self.store.travel(member).boxed()
    }

    fn set_travel(&self, member: ThreadId, record: TravelRecord) -> BoxFuture<'_, Result<()>> {
        self.store.set_travel(member, record).boxed()
    }

    fn parcel_part(&self, member: ThreadId, parcel: u64, part: u64) -> BoxFuture<'_, Result<Text>> {
        self.store.parcel_part(member, parcel, part).boxed()
    }

    fn add_parcel_part(
        &self,
        member: ThreadId,
        parcel: u64,
        part: u64,
        base64: Text,
    ) -> BoxFuture<'_, Result<()>> {
        self.store.add_parcel_part(member, parcel, part, base64).boxed()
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

    pub fn directories(&self) -> Directories<'_> {
        self.executor.directories(self)
    }
}
