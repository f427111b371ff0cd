//! The tools, carried out. Every call is checked by the caller's own actor, which refuses it
//! unless it comes from the running turn.

mod board;
mod reading;

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{sending, transcript, worktrees};
use crate::{
    actors::{CallGuard, System},
    domain::{
        Action, Error, LEAD, Result, TaskStatus, Text, ThreadId, TurnId,
        tools::{list::ToolCall, *},
    },
    executor::TurnScope,
    machine::message::{
        Acting, Admitted, Call, Options, OwnTeam, SpawnAs,
        act::{self, Act, Permission},
        to_team::{self, Content, TeamCall},
        to_thread::WorktreeEvent,
    },
    provider::ToolHost,
};

pub(super) fn bind(system: Arc<System>, turn: TurnId, scope: TurnScope) -> Arc<dyn ToolHost> {
    Arc::new(TurnTools { system, turn, scope })
}

/// The tools as one turn has them.
struct TurnTools {
    system: Arc<System>,
    turn: TurnId,
    scope: TurnScope,
}

impl ToolHost for TurnTools {
    fn call(&self, call: ToolCall) -> BoxFuture<'_, Result<Box<dyn AnyOutput>>> {
        let span = tracing::info_span!(
            "tool",
            tool = call.name(),
            thread = %self.thread(),
            turn = %self.turn,
            refused = tracing::field::Empty,
        );
        // The message may quote an argument, and the code does not.
        let own_span = span.clone();
        let note = move |error: &Error| {
            own_span.record("refused", error.code());
        };
        match call {
            // The most frequent call gets a future of its own size, and not that of the largest.
            ToolCall::TeamMessage(message) => self
                .message(message)
                .map_ok(|sent| Box::new(sent) as _)
                .inspect_err(note)
                .instrument(span)
                .boxed(),
            call => self.dispatch(call).inspect_err(note).instrument(span).boxed(),
        }
    }

    fn ask(&self, action: Action) -> BoxFuture<'_, Result<bool>> {
        self.ask_permission(action).boxed()
    }

    fn has_halted(&self) -> bool {
        self.system.store.halt.check().is_err()
    }
}

impl TurnTools {
    async fn dispatch(&self, call: ToolCall) -> Result<Box<dyn AnyOutput>> {
        Ok(match call {
            ToolCall::TeamCreate(TeamCreate { name }) => {
                let team = self.act(act::CreateTeam { name, metadata: Default::default() }).await?;
                Box::new(Created { team })
            }
            ToolCall::TeamSpawn(spawn) => Box::new(self.spawn_member(spawn).await?),
            ToolCall::TeamMessage(message) => Box::new(self.message(message).await?),
            ToolCall::TeamBroadcast(TeamBroadcast { text, wake, team }) => {
                let broadcast = to_team::Broadcast(Content::new(text.into(), wake.unwrap_or(true)));
                Box::new(Broadcast { recipients: self.team(team, broadcast).await? })
            }
            ToolCall::TeamResults(results) => Box::new(self.results(results).await?),
            ToolCall::TeamRoster(TeamRoster { team }) => {
                Box::new(Roster { members: self.team(team, to_team::GetRoster).await? })
            }
            ToolCall::TeamView(TeamView { member, before }) => {
                let member = self.team(None, to_team::FindMember(member)).await?;
                Box::new(transcript::activity(&self.system, member, before).await?)
            }
            ToolCall::TeamTasksAdd(add) => Box::new(self.add_tasks(add).await?),
            ToolCall::TeamTasksList(list) => Box::new(self.list_tasks(list).await?),
            ToolCall::TeamClaim(TeamClaim { task_id, team }) => {
                Box::new(self.team(team, to_team::Claim { task: task_id, member: None }).await?)
            }
            ToolCall::TeamTasksComplete(TeamTasksComplete { task_id, result, team }) => {
                Box::new(self.end_task(team, task_id, TaskStatus::Completed, result).await?)
            }
            ToolCall::TeamTasksCancel(TeamTasksCancel { task_id, team }) => {
                Box::new(self.end_task(team, task_id, TaskStatus::Cancelled, None).await?)
            }
            ToolCall::TeamTasksUpdate(update) => Box::new(self.update_task(update).await?),
            ToolCall::TeamShutdown(TeamShutdown { member, force }) => {
                let shutdown = to_team::Shutdown { member, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.team(None, shutdown).await? })
            }
            ToolCall::TeamMerge(TeamMerge { member }) => {
                let merging =
                    worktrees::merge(self.system.clone(), self.find_member(member).await?);
                Box::new(self.with_git(merging).await?)
            }
            ToolCall::TeamCleanup(cleanup) => Box::new(self.cleanup(cleanup).await?),
            ToolCall::ThreadSpawn(ThreadSpawn { prompt, name, agent, model, group }) => {
                let options = Options { name, agent, model, group, ..Options::default() };
                Box::new(self.spawn(options, prompt, SpawnAs::Child, false).await?)
            }
            ToolCall::ThreadSend(ThreadSend { thread, text, steer }) => {
                let admitted = self.act(act::Request { child: thread, text: text.into() }).await?;
                let delivery =
                    sending::steer_if_asked(&self.system, admitted, steer.unwrap_or(false)).await?;
                Box::new(Requested { request: admitted.item, delivery })
            }
            ToolCall::ThreadWait(wait) => Box::new(self.wait(wait).await?),
            ToolCall::ThreadStop(ThreadStop { thread, force }) => {
                let stop = act::StopChild { child: thread, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.act(stop).await? })
            }
            ToolCall::ItemRead(read) => Box::new(self.read(read).await?),
        })
    }

    fn thread(&self) -> ThreadId {
        self.turn.thread()
    }

    fn acting(&self) -> Acting {
        Acting::in_turn(self.turn)
    }

    fn own_team(&self, name: Option<String>) -> OwnTeam {
        OwnTeam { turn: self.turn, name }
    }

    fn guard_turn<T>(&self) -> Result<CallGuard<T>> {
        self.scope.begin_call().map(CallGuard::Turn)
    }

    async fn act<C: Call<Any = Act>>(&self, act: C) -> Result<C::Reply> {
        self.system.call_with(self.acting(), act, self.guard_turn()?).await
    }

    async fn team<C: Call<Any = TeamCall>>(
        &self,
        name: Option<String>,
        call: C,
    ) -> Result<C::Reply> {
        self.system.call_with(self.own_team(name), call, self.guard_turn()?).await
    }

    /// Work that changes files. The turn does not end before it has, even if the call is dropped.
    async fn with_git<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let running = worktrees::run_to_end(&self.system, Some(self.scope.begin_call()?), work);
        self.scope.lend_slot_if_slow(running).await
    }

    /// A member of the team that the caller leads or, by its id, any below it with unmerged work.
    async fn find_member(&self, member: String) -> Result<ThreadId> {
        let id = member.parse::<ThreadId>();
        let found = self.team(None, to_team::FindMember(member)).await;
        let is_not_in_team =
            matches!(found, Err(Error::UnknownMember { .. } | Error::NoTeam | Error::NotLead));
        if let Ok(id) = id
            && is_not_in_team
            && id != self.thread()
        {
            let (_, record) = self.system.store.thread(self.thread()).await?;
            if record.loose_ends.unmerged.contains_key(&id) {
                return Ok(id);
            }
        }
        found
    }

    async fn spawn_member(&self, spawn: TeamSpawn) -> Result<Spawned> {
        let TeamSpawn { name, prompt, agent, model, claim_task, worktree, plan_approval, group } =
            spawn;
        let needs_plan = plan_approval.unwrap_or(false);
        let options =
            Options { name: Some(name), agent, model, group, needs_plan, ..Options::default() };
        let role = SpawnAs::Member { team: None, claim: claim_task };
        self.spawn(options, prompt, role, worktree.unwrap_or(true)).await
    }

    async fn spawn(
        &self,
        options: Options,
        prompt: String,
        role: SpawnAs,
        worktree: bool,
    ) -> Result<Spawned> {
        let spawn = act::Spawn { options: Box::new(options), prompt: prompt.into(), role };
        sending::spawn(&self.system, self.acting(), self.guard_turn()?, spawn, worktree).await
    }

    async fn ask_permission(&self, action: Action) -> Result<bool> {
        // What the turn did before a refusal must not look like going on after it.
        self.scope.flush_progress();
        let undoable = self.system.undoable(self.thread());
        let allowed = match undoable.call(self.acting(), act::AskPermission(action)).await? {
            Permission::Decided(allowed) => allowed,
            Permission::Pending(id) => {
                let _lent = self.scope.lend_slot();
                undoable.call(self.acting(), act::AwaitApproval(id)).await?
            }
        };
        undoable.hand_over();
        Ok(allowed)
    }

    async fn message(&self, message: TeamMessage) -> Result<Sent> {
        let TeamMessage { to, text, wake, ask, report, steer, approve, reject, team } = message;
        let invalid = |advice: &str| Err(Error::InvalidArgument(advice.into()));
        let (approves, text) = match (approve.unwrap_or(false), reject) {
            (true, Some(_)) => return invalid("pass `approve` or `reject`, not both"),
            (true, None) => (Some(true), text),
            (false, Some(reason)) => (Some(false), format!("{reason}\n\n{text}").trim().to_owned()),
            (false, None) => (None, text),
        };
        let text = sending::with_verdict(&text, approves).into();
        let wake = wake.unwrap_or(true);
        let asks = ask.unwrap_or(false);
        let is_report = report.unwrap_or(false);
        if asks && (!wake || is_report) {
            return invalid("a message with `ask` must wake its recipient, and cannot be a report");
        }
        if is_report && (to != LEAD || approves.is_some()) {
            return invalid("a report goes to `lead`, and answers no plan");
        }
        let admitted = if is_report {
            // Boxed, to keep the future of a plain message small.
            Box::pin(self.report(text)).await?
        } else {
            let content = Content::new(text, wake);
            self.team(team, to_team::Message { to, content, asks, approves }).await?
        };
        let delivery =
            sending::steer_if_asked(&self.system, admitted, steer.unwrap_or(false)).await?;
        Ok(Sent { item: admitted.item, delivery })
    }

    async fn report(&self, text: Text) -> Result<Admitted> {
        // An early report must list the changes that are unmerged so far.
        worktrees::tell_member(&self.system, self.thread(), WorktreeEvent::Inspected).await?;
        self.act(act::ReportEarly(text)).await
    }
}
