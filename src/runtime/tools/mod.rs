//! The tools, carried out. Every call is checked by the caller's own actor, which refuses it
//! unless it comes from the running turn.

mod board;
mod completing;
mod reading;
mod waking;

use std::{sync::Arc, time::Duration};

use futures::{
    FutureExt, TryFutureExt,
    future::{BoxFuture, ready},
};
use serde_json::Value;
use tracing::Instrument;

use super::{sending, transcript, worktrees};
use crate::{
    actors::{CallGuard, System, Undoable},
    domain::{
        Action, Address, AgentSpec, Error, LEAD, Result, Role, Text, ThreadId, TurnId,
        tools::{list::ToolCall, *},
    },
    executor::TurnScope,
    machine::message::{
        Acting, Admitted, Call, CallId, Key, Operation, Options, OwnTeam, Recipient, Remembered,
        SpawnAs,
        act::{self, Act, Permission},
        to_team::{self, Content, TeamCall},
        to_thread::WorktreeEvent,
    },
    provider::{Revocable, ToolHost},
};

/// Some agents give up on a tool that is silent for a minute.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(50);

pub(super) fn bind(
    system: Arc<System>,
    turn: TurnId,
    agent: Arc<AgentSpec>,
    scope: TurnScope,
) -> Arc<dyn ToolHost> {
    Arc::new(TurnTools { system, turn, agent, scope, call_id: None })
}

/// The tools as one turn has them.
///
/// A tool has its effect in one call to a machine. That call carries the tool's idempotency key, so
/// the two are stored in one step.
#[derive(Clone)]
struct TurnTools {
    system: Arc<System>,
    turn: TurnId,
    agent: Arc<AgentSpec>,
    scope: TurnScope,
    /// If these are the tools for one call: the id by which that can be revoked.
    call_id: Option<CallId>,
}

impl ToolHost for TurnTools {
    fn call(&self, call: ToolCall, key: Option<Text>) -> BoxFuture<'_, Result<Box<dyn AnyOutput>>> {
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
        match (self.admit(&call, key), call) {
            (Err(refusal), _) => ready(Err(refusal)).inspect_err(note).boxed(),
            // The most frequent call gets a future of its own size, and not that of the largest.
            (Ok(key), ToolCall::TeamMessage(message)) => self
                .message(message, key)
                .map_ok(|sent| Box::new(sent) as _)
                .inspect_err(note)
                .instrument(span)
                .boxed(),
            (Ok(key), call) => self.dispatch(call, key).inspect_err(note).instrument(span).boxed(),
        }
    }

    fn ask(&self, action: Action) -> BoxFuture<'_, Result<bool>> {
        self.ask_permission(action).boxed()
    }

    fn check_budget(&self) -> BoxFuture<'_, Result<()>> {
        self.act(act::CheckBudget).boxed()
    }

    fn role(&self) -> &Role {
        &self.agent.role
    }

    fn has_halted(&self) -> bool {
        self.system.store.halt.check().is_err()
    }

    fn revocable(self: Arc<Self>) -> Revocable {
        let id = self.system.new_call_id();
        let host = Arc::new(Self { call_id: Some(id), ..(*self).clone() });
        let revoke = move || drop(self.system.undoable(self.thread(), id));
        Revocable { host, revoke: Box::new(revoke) }
    }
}

impl TurnTools {
    /// Refuses a tool that the role does not have, and confines a key to this thread and this tool.
    fn admit(&self, call: &ToolCall, key: Option<Text>) -> Result<Option<Key>> {
        if !self.role().allows(call.name()) {
            return Err(Error::ToolDenied(call.name().into()));
        }
        let Some(key) = key else { return Ok(None) };
        Key::check_own(&key)?;
        let own = format!("{}/{key}", call.name());
        Ok(Some(Key::new(Operation::TOOL, Some(Address::Thread(self.thread())), &own)))
    }

    async fn dispatch(&self, call: ToolCall, key: Option<Key>) -> Result<Box<dyn AnyOutput>> {
        Ok(match call {
            ToolCall::TeamCreate(TeamCreate { name }) => {
                let create = act::CreateTeam { name, metadata: Default::default() };
                Box::new(Created { team: self.once(key, self.acting(), create).await? })
            }
            ToolCall::TeamSpawn(spawn) => Box::new(self.spawn_member(spawn, key).await?),
            ToolCall::TeamMessage(message) => Box::new(self.message(message, key).await?),
            ToolCall::TeamBroadcast(TeamBroadcast { text, wake, team }) => {
                let broadcast = to_team::Broadcast(Content::new(text.into(), wake.unwrap_or(true)));
                Box::new(Broadcast {
                    recipients: self.once(key, self.own_team(team), broadcast).await?,
                })
            }
            ToolCall::TeamResults(results) => Box::new(self.results(results).await?),
            ToolCall::TeamRoster(TeamRoster { team }) => {
                Box::new(Roster { members: self.team(team, to_team::GetRoster).await? })
            }
            ToolCall::TeamView(TeamView { member, before }) => {
                let member = self.team(None, to_team::FindMember(member)).await?;
                Box::new(transcript::activity(&self.system, member, before).await?)
            }
            ToolCall::TeamTasksAdd(add) => Box::new(self.add_tasks(add, key).await?),
            ToolCall::TeamTasksList(list) => Box::new(self.list_tasks(list).await?),
            ToolCall::TeamClaim(TeamClaim { task_id, team }) => {
                let claim = to_team::Claim { task: task_id, member: None };
                Box::new(self.once(key, self.own_team(team), claim).await?)
            }
            ToolCall::TeamTasksComplete(complete) => {
                Box::new(self.complete_task(complete, key).await?)
            }
            ToolCall::TeamTasksCancel(cancel) => Box::new(self.cancel_task(cancel, key).await?),
            ToolCall::TeamTasksUpdate(update) => Box::new(self.update_task(update, key).await?),
            ToolCall::TeamShutdown(TeamShutdown { member, force }) => {
                let shutdown = to_team::Shutdown { member, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.once(key, self.own_team(None), shutdown).await? })
            }
            ToolCall::TeamMerge(merge) => Box::new(self.remembering(key, self.merge(merge)).await?),
            ToolCall::TeamCleanup(cleanup) => {
                Box::new(self.remembering(key, self.cleanup(cleanup)).await?)
            }
            ToolCall::ThreadSpawn(ThreadSpawn {
                prompt,
                name,
                agent,
                model,
                group,
                reply_schema,
            }) => {
                let reply_schema = parse_schema(reply_schema)?;
                let options =
                    Options { name, agent, model, group, reply_schema, ..Options::default() };
                Box::new(self.spawn(options, prompt, SpawnAs::Child, false, key).await?)
            }
            ToolCall::ThreadSend(ThreadSend { thread, text, steer }) => {
                let request = act::Request { child: thread, text: text.into() };
                let admitted = self.once(key, self.acting(), request).await?;
                let delivery =
                    sending::steer_if_asked(&self.system, admitted, steer.unwrap_or(false)).await?;
                Box::new(Requested { request: admitted.item, delivery })
            }
            ToolCall::ThreadWait(wait) => Box::new(self.wait(wait).await?),
            ToolCall::ThreadStop(ThreadStop { thread, force }) => {
                let stop = act::StopChild { child: thread, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.once(key, self.acting(), stop).await? })
            }
            ToolCall::ItemRead(read) => Box::new(self.read(read).await?),
            ToolCall::ThreadRemind(remind) => Box::new(self.remind(remind, key).await?),
            ToolCall::ThreadRemindCancel(cancel) => {
                Box::new(self.cancel_reminder(cancel, key).await?)
            }
            ToolCall::HostAsk(ask) => Box::new(self.ask_host(ask, key).await?),
        })
    }

    fn thread(&self) -> ThreadId {
        self.turn.thread()
    }

    fn undoable(&self) -> Undoable<'_> {
        self.system
            .undoable(self.thread(), self.call_id.unwrap_or_else(|| self.system.new_call_id()))
    }

    fn acting(&self) -> Acting {
        Acting::in_turn(self.turn)
    }

    fn own_team(&self, name: Option<String>) -> OwnTeam {
        OwnTeam { turn: self.turn, name }
    }

    fn guard_turn<T>(&self) -> Result<CallGuard<T>> {
        Ok(CallGuard::NOTHING.holding(self.scope.begin_call()?))
    }

    fn guard_key<T: Remembered>(&self, key: Option<Key>) -> Result<CallGuard<T>> {
        Ok(CallGuard::key(key).holding(self.scope.begin_call()?))
    }

    /// Makes the call in which a tool has its effect.
    async fn once<R: Recipient, C: Call<Any = R::Call, Reply: Remembered>>(
        &self,
        key: Option<Key>,
        to: R,
        call: C,
    ) -> Result<C::Reply> {
        self.system.call_with(to, call, self.guard_key(key)?).await
    }

    /// What an earlier call with this key returned.
    async fn recall<T: Remembered>(&self, key: Option<&Key>) -> Result<Option<T>> {
        let Some(key) = key else { return Ok(None) };
        Ok(self.system.store.made(key).await?.and_then(T::from_made))
    }

    /// For work with git, which no one step can hold. Until its result is stored, a repeat only
    /// finishes what was begun.
    async fn remembering<T: Remembered + Clone + Send + Sync + 'static>(
        &self,
        key: Option<Key>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if key.is_none() {
            return work.await;
        }
        if let Some(earlier) = self.recall(key.as_ref()).await? {
            return Ok(earlier);
        }
        let result = work.await?;
        self.system.call_without_actor(CallGuard::key(key), |_| Ok(result.clone())).await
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

    /// Comes before a call that says work is done. Its files could otherwise go with its worker.
    async fn secure_files(&self) -> Result<()> {
        if !self.agent.is_remote {
            return Ok(());
        }
        let (profile, _) = self.system.store.thread(self.thread()).await?;
        self.system.directories().secure(&profile).await
    }

    async fn merge(&self, TeamMerge { member }: TeamMerge) -> Result<Merged> {
        let member = self.find_member(member).await?;
        self.with_git(worktrees::merge(self.system.clone(), member).boxed()).await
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

    async fn spawn_member(&self, spawn: TeamSpawn, key: Option<Key>) -> Result<Spawned> {
        let TeamSpawn {
            name,
            prompt,
            agent,
            model,
            claim_task,
            worktree,
            plan_approval,
            group,
            reply_schema,
        } = spawn;
        let needs_plan = plan_approval.unwrap_or(false);
        let options = Options {
            name: Some(name),
            agent,
            model,
            group,
            needs_plan,
            reply_schema: parse_schema(reply_schema)?,
            ..Options::default()
        };
        let role = SpawnAs::Member { team: None, claim: claim_task };
        self.spawn(options, prompt, role, worktree.unwrap_or(true), key).await
    }

    async fn spawn(
        &self,
        options: Options,
        prompt: String,
        role: SpawnAs,
        worktree: bool,
        key: Option<Key>,
    ) -> Result<Spawned> {
        let spawn = act::Spawn { options: Box::new(options), prompt: prompt.into(), role };
        sending::spawn(&self.system, self.acting(), self.guard_key(key)?, spawn, worktree).await
    }

    async fn ask_permission(&self, action: Action) -> Result<bool> {
        // What the turn did before a refusal must not look like going on after it.
        self.scope.flush_progress();
        let undoable = self.undoable();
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

    async fn message(&self, message: TeamMessage, key: Option<Key>) -> Result<Sent> {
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
            Box::pin(self.report(text, key)).await?
        } else {
            let content = Content::new(text, wake);
            let message = to_team::Message { to, content, asks, approves };
            self.once(key, self.own_team(team), message).await?
        };
        let delivery =
            sending::steer_if_asked(&self.system, admitted, steer.unwrap_or(false)).await?;
        Ok(Sent { item: admitted.item, delivery })
    }

    async fn report(&self, text: Text, key: Option<Key>) -> Result<Admitted> {
        self.secure_files().await?;
        // An early report must list the changes that are unmerged so far.
        worktrees::tell_member(&self.system, self.thread(), WorktreeEvent::Inspected).await?;
        self.once(key, self.acting(), act::ReportEarly(text)).await
    }
}

fn parse_schema(json: Option<String>) -> Result<Option<Arc<Value>>> {
    let parsed = json.as_deref().map(serde_json::from_str).transpose();
    parsed.map_err(|error| Error::InvalidArgument(format!("`reply_schema` is not JSON: {error}")))
}
