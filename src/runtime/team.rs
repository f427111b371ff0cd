//! The handle of a team.

use std::sync::Arc;

use futures::stream::BoxStream;

use super::{
    Thread,
    calls::{self, Change},
    family, listing,
    worktrees::{self, Remains},
};
use crate::{
    actors::System,
    domain::{
        Address, Error, ItemId, ItemInfo, Member, NewTask, Result, Spent, Status, Task, TaskId,
        TeamId, TeamInfo, ThreadId, excerpt, tools::Merged,
    },
    executor::Sweep,
    machine::{
        message::{
            Call,
            to_team::{FindMember, GetRoster, Resume, Shutdown, TeamCall, Unread},
        },
        record::ItemRecord,
    },
};

/// A roster, a task board and a message history, led by one thread.
///
/// The host may do all that the lead may. A request that it makes is its own, so the outcome
/// does not wake the lead.
#[derive(Debug, Clone)]
pub struct Team {
    id: TeamId,
    lead: ThreadId,
    system: Arc<System>,
}

impl Team {
    pub(super) fn new(system: &Arc<System>, id: TeamId, lead: ThreadId) -> Self {
        Self { id, lead, system: system.clone() }
    }

    async fn call<C: Call<Any = TeamCall>>(&self, call: C) -> Result<C::Reply> {
        self.system.call(self.id, call).await
    }

    /// The latest member of this name, or else the member, past or present, with this thread id.
    pub(super) async fn find_member(&self, member: &str) -> Result<ThreadId> {
        let found = self.call(FindMember(member.into())).await;
        if let (Err(Error::UnknownMember { .. }), Ok(id)) = (&found, member.parse())
            && self.system.store.thread(id).await?.0.team_id() == Some(self.id)
        {
            return Ok(id);
        }
        found
    }

    /// Its id, by which [`Runtime::team`](super::Runtime::team) finds it after a restart.
    pub fn id(&self) -> TeamId {
        self.id
    }

    /// The thread that leads it.
    pub fn lead(&self) -> Thread {
        Thread::new(&self.system, self.lead)
    }

    /// Its identity and present state.
    pub async fn info(&self) -> Result<TeamInfo> {
        self.system.store.team(self.id).await.map(listing::team_info)
    }

    /// The latest holder of each name, in the order of the names.
    pub async fn members(&self) -> Result<Vec<Member>> {
        self.call(GetRoster).await
    }

    /// The latest member of this name.
    pub async fn member(&self, name: &str) -> Result<Thread> {
        let members = self.members().await?;
        let found = members.iter().find(|member| member.name == name);
        found.map(|member| Thread::new(&self.system, member.thread)).ok_or_else(|| {
            let known = members.iter().map(|member| member.name.clone()).collect();
            Error::UnknownMember { name: excerpt(name), known }
        })
    }

    /// The lead's mail from this team, read or not, as [`Thread::items`] lists it.
    pub fn history(&self, after: Option<ItemId>) -> BoxStream<'static, Result<ItemInfo>> {
        listing::items(&self.system, self.lead, Some(self.id), after)
    }

    /// Adds a member and gives it its first request.
    pub fn spawn(&self, name: impl Into<String>, prompt: impl Into<String>) -> calls::SpawnMember {
        calls::SpawnMember::new(
            self.system.clone(),
            self.id,
            self.lead,
            name.into(),
            prompt.into().into(),
        )
    }

    /// Sends to a member by name, or to `lead`. Unless it is quiet, the message is a host prompt.
    pub fn message(&self, to: impl Into<String>, text: impl Into<String>) -> calls::Message {
        calls::Message::new(self.system.clone(), self.id, to.into(), text.into().into())
    }

    /// Sends to the lead and every member. Returns their names.
    pub fn broadcast(&self, text: impl Into<String>) -> calls::Broadcast {
        calls::Broadcast::new(self.system.clone(), self.id, text.into().into())
    }

    /// Puts tasks on the board: all of them, or none.
    pub fn add_tasks(&self, tasks: impl IntoIterator<Item = NewTask>) -> calls::AddTasks {
        calls::AddTasks::new(self.system.clone(), self.id, tasks.into_iter().collect())
    }

    /// The board, oldest task first.
    pub async fn tasks(&self) -> Result<Vec<Task>> {
        self.system.store.board(self.id).await
    }

    /// Claims a task, or else the next ready one, for a member or for `lead`. It wakes nobody.
    pub async fn claim(&self, member: &str, task: Option<TaskId>) -> Result<Option<Task>> {
        Change::new(&self.system).claim(self, member, task).await
    }

    /// Gives a task that has not ended to a member or to `lead`, who is woken once it is ready.
    pub async fn assign_task(&self, task: TaskId, member: &str) -> Result<Task> {
        Change::new(&self.system).assign_task(self, task, member).await
    }

    /// Takes a task that has not ended from whoever holds it, so that anybody may claim it.
    pub async fn release_task(&self, task: TaskId) -> Result<Task> {
        Change::new(&self.system).release_task(self, task).await
    }

    /// Completes a task that is not blocked. Returns the tasks that this made ready.
    pub async fn complete_task(&self, task: TaskId) -> Result<Vec<TaskId>> {
        Change::new(&self.system).complete_task(self, task).await
    }

    /// Like [`complete_task`](Self::complete_task), with a result for the tasks that depend on it.
    pub async fn complete_task_with(&self, task: TaskId, result: &str) -> Result<Vec<TaskId>> {
        Change::new(&self.system).complete_task_with(self, task, result).await
    }

    /// Cancels a task. Those that depend on it stop waiting for it, and are returned if ready.
    pub async fn cancel_task(&self, task: TaskId) -> Result<Vec<TaskId>> {
        Change::new(&self.system).cancel_task(self, task).await
    }

    /// Stops a member by name, as [`Thread::stop`] does.
    pub async fn shutdown(&self, member: &str) -> Result<Status> {
        self.call(Shutdown { member: member.into(), force: false }).await
    }

    /// Brings the work of a member that is idle or has stopped, committed or not, into the lead's
    /// directory as unstaged changes. A later call brings what it has done since. If it is refused,
    /// that directory is as it was. `member` is a name or, for an earlier holder of one, a thread id.
    ///
    /// # Cancel safety
    ///
    /// A merge that has begun goes on to its end, and is recorded.
    pub async fn merge(&self, member: &str) -> Result<Merged> {
        let member = self.find_member(member).await?;
        let merging = worktrees::merge(self.system.clone(), member);
        worktrees::run_to_end(&self.system, None, merging).await
    }

    /// Lets a team whose actor is [set aside](TeamInfo::set_aside) try again.
    pub async fn resume(&self) -> Result<()> {
        self.call(Resume).await
    }

    /// What its members, past and present, and their descendants have used.
    pub async fn spent(&self) -> Result<Spent> {
        let team = self.system.store.team(self.id).await?;
        family::spent(&self.system, self.system.store.members(&team).await?).await
    }

    /// Stops the members, archives the team and stops its actor. Once this returns, no turn
    /// starts with an item of the team. It refuses with [`Error::TeamBusy`] while any member has
    /// work, unless it is [forced](calls::Cleanup::force).
    ///
    /// Returns the team's mail that the lead had not read, and the same again if it is repeated.
    pub fn cleanup(&self) -> calls::Cleanup {
        calls::Cleanup::new(self.system.clone(), self.id)
    }

    /// Deletes an archived team: its board, its mail, and its members with their descendants.
    pub fn purge(&self) -> calls::Purge {
        calls::Purge::new(self.system.clone(), Address::Team(self.id))
    }
}

/// The end of every cleanup: waits for the team's actor to drain and stop, and removes the
/// worktrees. Returns the unread items too.
pub(super) async fn finish_cleanup(
    system: Arc<System>,
    Unread { team, items }: Unread,
    discard: bool,
) -> Result<(Vec<Arc<ItemRecord>>, Remains)> {
    system.actor_stopped(Address::Team(team)).await;
    let unread = system.store.item_records(&items).await?.into_iter().map(Arc::new).collect();
    let how = if discard { Sweep::Discard } else { Sweep::Careful };
    Ok((unread, worktrees::sweep(&system, &system.store.team(team).await?, how).await?))
}
