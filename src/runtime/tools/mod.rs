//! The tools, carried out. Every call goes through the caller's own actor first, which refuses it
//! unless it comes from the running turn.

mod board;
mod reading;

use std::sync::Arc;

use futures::{FutureExt, TryFutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{sending, worktrees};
use crate::{
    actors::{System, TurnScope},
    domain::{
        Action, Delivery, Error, ItemId, LEAD, Result, TaskStatus, ThreadId, TurnId,
        tools::{list::ToolCall, *},
    },
    machine::{
        Admitted, Reply, team,
        thread::{Act, Asked, By, Call, Options, Role, Spawn, WorktreeEvent},
    },
    provider::{ToolHost, Tools},
};

pub(super) fn bind(system: Arc<System>, turn: TurnId, scope: TurnScope) -> Tools {
    Tools(Arc::new(Bound { system, turn, scope }))
}

struct Bound {
    system: Arc<System>,
    turn: TurnId,
    scope: TurnScope,
}

impl ToolHost for Bound {
    fn call(&self, call: ToolCall) -> BoxFuture<'_, Result<Box<dyn AnyOutput>>> {
        let span = tracing::info_span!(
            "tool",
            tool = call.name(),
            thread = %self.thread(),
            turn = %self.turn,
            refused = tracing::field::Empty,
        );
        // The message may quote an argument, and the code does not.
        let own = span.clone();
        let note = move |error: &Error| _ = own.record("refused", error.code());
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

impl Bound {
    async fn dispatch(&self, call: ToolCall) -> Result<Box<dyn AnyOutput>> {
        Ok(match call {
            ToolCall::TeamCreate(TeamCreate { name }) => Box::new(Created {
                team: self.act(Act::CreateTeam { name, metadata: Default::default() }).await?,
            }),
            ToolCall::TeamSpawn(TeamSpawn {
                name,
                prompt,
                agent,
                model,
                claim_task,
                worktree,
                plan_approval,
                group,
            }) => {
                let options = Options {
                    name: Some(name),
                    agent,
                    model,
                    group,
                    needs_plan: plan_approval.unwrap_or(false),
                    ..Options::default()
                };
                Box::new(
                    self.spawn(
                        options,
                        prompt,
                        Role::Member { team: None, claim: claim_task },
                        worktree.unwrap_or(true),
                    )
                    .await?,
                )
            }
            ToolCall::TeamMessage(message) => Box::new(self.message(message).await?),
            ToolCall::TeamBroadcast(TeamBroadcast { text, wake, team }) => {
                let post = team::Post::new(text.into(), wake.unwrap_or(true));
                Box::new(Broadcast {
                    recipients: self.team(team, team::Call::Broadcast(post)).await?,
                })
            }
            ToolCall::TeamResults(results) => Box::new(self.results(results).await?),
            ToolCall::TeamRoster(TeamRoster { team }) => {
                Box::new(Roster { members: self.team(team, team::Call::Roster).await? })
            }
            ToolCall::TeamView(TeamView { member }) => {
                Box::new(self.team::<Activity>(None, team::Call::View { member }).await?)
            }
            ToolCall::TeamTasksAdd(add) => Box::new(self.add_tasks(add).await?),
            ToolCall::TeamTasksList(list) => Box::new(self.list_tasks(list).await?),
            ToolCall::TeamClaim(TeamClaim { task_id, team }) => Box::new(
                self.team::<Claimed>(team, team::Call::Claim { task: task_id, member: None })
                    .await?,
            ),
            ToolCall::TeamTasksComplete(TeamTasksComplete { task_id, result, team }) => {
                Box::new(self.end_task(team, task_id, TaskStatus::Completed, result).await?)
            }
            ToolCall::TeamTasksCancel(TeamTasksCancel { task_id, team }) => {
                Box::new(self.end_task(team, task_id, TaskStatus::Cancelled, None).await?)
            }
            ToolCall::TeamTasksUpdate(update) => Box::new(self.update_task(update).await?),
            ToolCall::TeamShutdown(TeamShutdown { member, force }) => {
                let call = team::Call::Shutdown { member, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.team(None, call).await? })
            }
            ToolCall::TeamMerge(TeamMerge { member }) => {
                let merging = worktrees::merge(&self.system, self.find_member(member).await?);
                Box::new(self.scope.slot.lend_if_slow(merging).await?)
            }
            ToolCall::TeamCleanup(cleanup) => Box::new(self.cleanup(cleanup).await?),
            ToolCall::ThreadSpawn(ThreadSpawn { prompt, name, agent, model, group }) => {
                let options = Options { name, agent, model, group, ..Options::default() };
                Box::new(self.spawn(options, prompt, Role::Child, false).await?)
            }
            ToolCall::ThreadSend(ThreadSend { thread, text, steer }) => {
                let (request, delivery) =
                    self.send(Act::Request { child: thread, text: text.into() }, steer).await?;
                Box::new(Requested { request, delivery })
            }
            ToolCall::ThreadWait(wait) => Box::new(self.wait(wait).await?),
            ToolCall::ThreadStop(ThreadStop { thread, force }) => {
                let stop = Act::StopChild { child: thread, force: force.unwrap_or(false) };
                Box::new(Stopping { status: self.act(stop).await? })
            }
            ToolCall::ItemRead(read) => Box::new(self.read(read).await?),
        })
    }

    /// A member of the team that the caller leads or, by its id, any below it with unmerged work.
    async fn find_member(&self, member: String) -> Result<ThreadId> {
        let id = member.parse().ok().filter(|id| *id != self.thread());
        match (self.team(None, team::Call::Find { member }).await, id) {
            (
                Err(refusal @ (Error::UnknownMember { .. } | Error::NoTeam | Error::NotLead)),
                Some(id),
            ) => {
                let (_, record) = self.system.store.thread(self.thread()).await?;
                if record.loose_ends.unmerged.contains_key(&id) { Ok(id) } else { Err(refusal) }
            }
            (found, _) => found,
        }
    }

    fn thread(&self) -> ThreadId {
        self.turn.thread()
    }

    fn as_caller(&self, act: Act) -> Call {
        Call::Act(By::Turn(self.turn), act)
    }

    async fn act<T: TryFrom<Reply, Error = Error>>(&self, act: Act) -> Result<T> {
        self.system.call_thread_with(self.thread(), self.scope.hold()?, self.as_caller(act)).await
    }

    async fn team<T: TryFrom<Reply, Error = Error>>(
        &self,
        team: Option<String>,
        call: team::Call,
    ) -> Result<T> {
        self.act(Act::Team(team, call)).await
    }

    async fn spawn(
        &self,
        options: Options,
        prompt: String,
        role: Role,
        worktree: bool,
    ) -> Result<Spawned> {
        let spawn = Spawn { options, prompt: prompt.into(), role };
        sending::spawn(
            &self.system,
            self.thread(),
            By::Turn(self.turn),
            self.scope.hold()?,
            spawn,
            worktree,
        )
        .await
    }

    async fn send(&self, act: Act, steer: Option<bool>) -> Result<(ItemId, Delivery)> {
        let admitted: Admitted = self.act(act).await?;
        Ok((admitted.item, sending::deliver(&self.system, admitted, steer.unwrap_or(false)).await?))
    }

    async fn ask_permission(&self, action: Action) -> Result<bool> {
        // What the turn did before a refusal must not look like going on after it.
        self.scope.flush_progress(&self.system, self.turn);
        let handover = self.system.handover(self.thread());
        let mut asked = handover.call(self.as_caller(Act::Ask(action))).await?;
        if let Asked::Pending(id) = asked {
            let _lent = self.scope.slot.lend();
            asked = handover.call(self.as_caller(Act::AwaitAnswer(id))).await?;
        }
        handover.done();
        Ok(matches!(asked, Asked::Decided(true)))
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
        let (text, wake) = (sending::with_verdict(&text, approves).into(), wake.unwrap_or(true));
        let asks = ask.unwrap_or(false);
        if asks && (!wake || report == Some(true)) {
            return invalid("a message with `ask` must wake its recipient, and cannot be a report");
        }
        let act = match report {
            Some(true) if to == LEAD && approves.is_none() => {
                self.inspect_own_worktree().await?;
                Act::Report(text)
            }
            Some(true) => return invalid("a report goes to `lead`, and answers no plan"),
            Some(false) | None => Act::Team(
                team,
                team::Call::Message { to, post: team::Post::new(text, wake), asks, approves },
            ),
        };
        self.send(act, steer).await.map(|(item, delivery)| Sent { item, delivery })
    }

    /// An early report must list the changes that are unmerged so far. Boxed, to keep the future
    /// of a plain message small.
    fn inspect_own_worktree(&self) -> BoxFuture<'_, Result<()>> {
        worktrees::tell_member(&self.system, self.thread(), WorktreeEvent::Inspected).boxed()
    }
}
