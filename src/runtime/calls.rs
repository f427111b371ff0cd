//! Calls with options. Set the options on one, then `.await` it.
//!
//! Each that creates or sends takes an idempotency key, and so does a [`Change`]. A call that repeats
//! the key of an earlier call of the same kind, on the same thread or team, does nothing and returns
//! what that one returned, also after a restart. The keys of new threads are each tenant's own.
//!
//! A key is kept for the [retention](crate::Builder::retention) period, and beyond that until the
//! thread, team, request or timer that it made has ended. It is forgotten when that is purged.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use schemars::JsonSchema;
use serde_json::Value;

pub use super::change::Change;
use super::{
    Purged, Receipt, Request, Team, Thread, family, sending,
    team::finish_cleanup,
    worktrees::{Remains, run_to_end},
};
use crate::{
    actors::{CallGuard, System},
    domain::{
        Address, Budget, ItemId, ItemKind, NewTask, Result, Sender, Task, TaskId, TeamId, Text,
        ThreadId, Timer, schema_of,
        tools::{CleanedUp, Spawned},
    },
    machine::{
        message::{
            Acting, Draft, Key, Operation, Options, Remembered, SpawnAs, act,
            to_team::{self, Content},
            to_thread::Admit,
        },
        thread,
    },
};

/// Confines a host's key to one kind of call and one target.
fn scoped<T: Remembered>(
    key: Option<String>,
    operation: Operation,
    target: Option<Address>,
) -> Result<CallGuard<T>> {
    key.as_deref().map(Key::check_own).transpose()?;
    Ok(CallGuard::key(key.map(|key| Key::new(operation, target, &key))))
}

/// Declares a call: its fields besides `system` and `key`, and what awaiting it does.
macro_rules! call {
    (
        $(#[$doc:meta])*
        $name:ident { $($field:ident: $type:ty),* $(; $($default:ident: $default_type:ty),*)? }
        -> $output:ty, |$system:ident, $key:ident| $body:block
    ) => {
        $(#[$doc])*
        #[derive(Debug)]
        #[must_use = "a call does nothing until it is awaited"]
        pub struct $name {
            system: Arc<System>,
            key: Option<String>,
            $($field: $type,)*
            $($($default: $default_type,)*)?
        }

        impl $name {
            pub(super) fn new(system: Arc<System>, $($field: $type),*) -> Self {
                Self { system, key: None, $($field,)* $($($default: Default::default(),)*)? }
            }

            /// Sets the [idempotency key](self), of at most 256 bytes.
            pub fn key(mut self, key: impl Into<String>) -> Self {
                self.key = Some(key.into());
                self
            }
        }

        impl IntoFuture for $name {
            type Output = Result<$output>;
            type IntoFuture = BoxFuture<'static, Self::Output>;

            fn into_future(self) -> Self::IntoFuture {
                let Self { system: $system, key: $key, $($field,)* $($($default,)*)? } = self;
                async move $body.boxed()
            }
        }
    };
}

/// Declares setters for a call's `options`.
macro_rules! options {
    ($call:ident: $($option:ident),+) => {
        impl $call {
            $(options!(@ $option);)+

            /// Sets the model, instead of the provider's default.
            pub fn model(mut self, model: impl Into<String>) -> Self {
                self.options.model = Some(model.into());
                self
            }

            /// Sets the mode, instead of the provider's default.
            pub fn mode(mut self, mode: impl Into<String>) -> Self {
                self.options.mode = Some(mode.into());
                self
            }

            /// Sets the directory that the agent works in. A child's default is its parent's.
            pub fn cwd(mut self, dir: impl Into<PathBuf>) -> Self {
                self.options.cwd = Some(dir.into());
                self
            }

            /// Adds a label of the host's own, by which it can find the thread again.
            pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
                self.options.metadata.insert(key.into(), value.into());
                self
            }
        }
    };
    (@ name) => {
        /// Names the thread. It need not be unique.
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.options.name = Some(name.into());
            self
        }
    };
    (@ reply_schema) => {
        /// Has the first reply fit a JSON Schema, as [`Prompt::reply_schema`] does.
        pub fn reply_schema(mut self, schema: Value) -> Self {
            self.options.reply_schema = Some(Arc::new(schema));
            self
        }

        /// The same with the schema of a type.
        pub fn reply_as<T: JsonSchema>(self) -> Self {
            self.reply_schema(schema_of::<T>())
        }
    };
    (@ agent) => {
        /// Sets the agent, instead of the parent's.
        pub fn agent(mut self, agent: impl Into<String>) -> Self {
            self.options.agent = Some(agent.into());
            self
        }
    };
}

fn handles(system: &Arc<System>, spawned: &Spawned) -> (Thread, Request) {
    (Thread::new(system, spawned.thread), Request::new(system, spawned.request))
}

call! {
    /// See [`Runtime::create_thread`](crate::Runtime::create_thread).
    CreateThread { agent: String; options: Options } -> Thread, |system, key| {
        key.as_deref().map(Key::check_own).transpose()?;
        let key = CallGuard::key(key.map(|key| Key::of_root(options.tenant.as_deref(), &key)));
        let id = system.call_without_actor(key, |cx| thread::create_root(agent.clone(), options.clone(), cx));
        Ok(Thread::new(&system, id.await?))
    }
}
options!(CreateThread: name);

impl CreateThread {
    /// Makes it a thread whose agent runs elsewhere, and calls its tools through
    /// [`Runtime::external`](crate::Runtime::external). The agent's name is then only a label.
    ///
    /// It is never woken, spends nothing of the budget, and does not narrow its children's permissions.
    pub fn external(mut self) -> Self {
        self.options.external = true;
        self
    }

    /// Puts its tree under a [tenant](crate::Tenant). Trees with none share their slots as if they
    /// were one, with no quota.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.options.tenant = Some(tenant.into());
        self
    }

    /// Sets the budget of its tree, instead of the runtime's default one.
    pub fn budget(mut self, budget: Budget) -> Self {
        self.options.budget = Some(budget);
        self
    }
}

call! {
    /// See [`Thread::prompt`].
    Prompt { thread: ThreadId, text: Text; reply_schema: Option<Arc<Value>> } -> Request, |system, key| {
        system.settings.policy.limits.check_body(&text)?;
        let call = Admit(Box::new(Draft { reply_schema, ..Draft::new(ItemKind::Prompt, Sender::Host, text) }));
        let key = scoped(key, Operation::PROMPT, Some(Address::Thread(thread)))?;
        let admitted = system.call_with(thread, call, key).await?;
        Ok(Request::new(&system, admitted.item))
    }
}

impl Prompt {
    /// Has the reply fit a JSON Schema. One that does not is sent back, as by a check, and one that
    /// does is the outcome's [`value`](crate::Outcome::value). A thread can have one such request open.
    pub fn reply_schema(mut self, schema: Value) -> Self {
        self.reply_schema = Some(Arc::new(schema));
        self
    }

    /// The same with the schema of a type.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Review {
    ///     ship: bool,
    /// }
    ///
    /// # async fn example(reviewer: teamwake::Thread) -> teamwake::Result<()> {
    /// let request = reviewer.prompt("Review the parser").reply_as::<Review>().await?;
    /// let Review { ship } = request.outcome().await?.value()?;
    /// # Ok(()) }
    /// ```
    pub fn reply_as<T: JsonSchema>(self) -> Self {
        self.reply_schema(schema_of::<T>())
    }
}

call! {
    /// See [`Thread::remind`] and [`Thread::schedule`].
    SetTimer { thread: ThreadId, text: String, when: act::When } -> Timer, |system, key| {
        let key = scoped(key, Operation::TIMER, Some(Address::Thread(thread)))?;
        system.call_with(Acting::for_host(thread), act::SetTimer { text, when }, key).await
    }
}

call! {
    /// See [`Request::retry`].
    Retry { request: ItemId } -> Request, |system, key| {
        let key = scoped(key, Operation::RETRY, Some(Address::Thread(request.thread())))?;
        let call = Admit(Box::new(sending::repeat(&system, request).await?));
        let admitted = system.call_with(request.thread(), call, key).await?;
        Ok(Request::new(&system, admitted.item))
    }
}

call! {
    /// See [`Thread::spawn`].
    SpawnChild { parent: ThreadId, prompt: Text; options: Options } -> (Thread, Request), |system, key| {
        let child = act::Spawn { options: Box::new(options), prompt, role: SpawnAs::Child };
        let key = scoped(key, Operation::SPAWN, Some(Address::Thread(parent)))?;
        let spawned = sending::spawn(&system, Acting::for_host(parent), key, child, false).await?;
        Ok(handles(&system, &spawned))
    }
}
options!(SpawnChild: name, agent, reply_schema);

call! {
    /// See [`Thread::create_team`].
    CreateTeam { lead: ThreadId, name: String; metadata: BTreeMap<String, String> } -> Team, |system, key| {
        let call = act::CreateTeam { name, metadata };
        let key = scoped(key, Operation::TEAM, Some(Address::Thread(lead)))?;
        let id = system.call_with(Acting::for_host(lead), call, key).await?;
        Ok(Team::new(&system, id, lead))
    }
}

impl CreateTeam {
    /// Adds a label of the host's own, by which it can find the team again.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }
}

call! {
    /// See [`Team::spawn`].
    SpawnMember { team: TeamId, lead: ThreadId, name: String, prompt: Text; options: Options, claim: Option<TaskId>, shares: bool }
    -> (Thread, Request), |system, key| {
        let options = Box::new(Options { name: Some(name), ..options });
        let role = SpawnAs::Member { team: Some(team), claim };
        let key = scoped(key, Operation::SPAWN, Some(Address::Team(team)))?;
        let member = act::Spawn { options, prompt, role };
        let spawned = sending::spawn(&system, Acting::for_host(lead), key, member, !shares).await?;
        Ok(handles(&system, &spawned))
    }
}
options!(SpawnMember: agent, reply_schema);

impl SpawnMember {
    /// Whether it gets a git worktree of its own when the lead's directory is in a repository.
    /// The default is true, unless you set its directory. [`Thread::info`] shows what it got.
    pub fn worktree(mut self, worktree: bool) -> Self {
        self.shares = !worktree;
        self
    }

    /// Whether it must have a plan [approved](Message::approve_plan) before it changes anything.
    pub fn plan_approval(mut self, needed: bool) -> Self {
        self.options.needs_plan = needed;
        self
    }

    /// Claims a ready task for the member in the same step.
    pub fn claim_task(mut self, task: TaskId) -> Self {
        self.claim = Some(task);
        self
    }
}

call! {
    /// See [`Team::message`].
    Message { team: TeamId, to: String, text: Text; quiet: bool, steer: bool, approves: Option<bool> } -> Receipt, |system, key| {
        let text = sending::with_verdict(&text, approves).into();
        let call = to_team::Message { to, content: Content::new(text, !quiet), asks: false, approves };
        let key = scoped(key, Operation::MESSAGE, Some(Address::Team(team)))?;
        let admitted = system.call_with(team, call, key).await?;
        let request = admitted.is_request.then(|| Request::new(&system, admitted.item));
        Ok(Receipt { item: admitted.item, request, delivery: sending::steer_if_asked(&system, admitted, steer).await? })
    }
}

impl Message {
    /// Offers the message to the recipient's running turn, as [`Thread::steer`] does.
    pub fn steer(mut self) -> Self {
        self.steer = true;
        self
    }

    /// Approves the member's plan, so that it may carry it out.
    pub fn approve_plan(mut self) -> Self {
        self.approves = Some(true);
        self
    }

    /// Rejects the member's plan. The text should say why.
    pub fn reject_plan(mut self) -> Self {
        self.approves = Some(false);
        self
    }

    /// Starts no turn, and is no request. The message rides along with the recipient's next turn.
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }
}

call! {
    /// See [`Team::broadcast`].
    Broadcast { team: TeamId, text: Text; quiet: bool } -> Vec<String>, |system, key| {
        let key = scoped(key, Operation::BROADCAST, Some(Address::Team(team)))?;
        system.call_with(team, to_team::Broadcast(Content::new(text, !quiet)), key).await
    }
}

impl Broadcast {
    /// Starts no turn. The message rides along with each recipient's next one.
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }
}

call! {
    /// See [`Team::add_tasks`].
    AddTasks { team: TeamId, tasks: Vec<NewTask> } -> Vec<Task>, |system, key| {
        let key = scoped(key, Operation::TASKS, Some(Address::Team(team)))?;
        system.call_with(team, to_team::AddTasks(tasks), key).await
    }
}

/// See [`Team::cleanup`].
///
/// # Cancel safety
///
/// If it is dropped once it has begun, the team is still archived. Repeat it to remove the
/// worktrees.
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Cleanup {
    system: Arc<System>,
    team: TeamId,
    force: bool,
    discard: bool,
}

impl Cleanup {
    pub(super) fn new(system: Arc<System>, team: TeamId) -> Self {
        Self { system, team, force: false, discard: false }
    }

    /// Cancels the members' running turns instead of refusing.
    pub fn force(mut self) -> Self {
        self.force = true;
        self
    }

    /// Removes worktrees even if they have changes that are neither committed nor merged. Git keeps
    /// [those](crate::Discarded) under a ref until the team is purged.
    pub fn acknowledge_uncommitted(mut self) -> Self {
        self.discard = true;
        self
    }
}

impl IntoFuture for Cleanup {
    type Output = Result<CleanedUp>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { system, team, force, discard } = self;
        async move {
            let unread = system.call(team, to_team::Cleanup { force }).await?;
            let finishing = finish_cleanup(system.clone(), unread, discard);
            let (unread, Remains { kept, discarded }) =
                run_to_end(&system, None, finishing).await?;
            Ok(CleanedUp { unread: system.store.all_mail(&unread).await?, kept, discarded })
        }
        .boxed()
    }
}

/// See [`Team::purge`] and [`Thread::purge`].
///
/// # Cancel safety
///
/// If it is dropped, or a crash cuts it short, a part may be deleted. Repeat it to delete the rest;
/// if nothing is left, that succeeds and lists nothing.
#[derive(Debug)]
#[must_use = "a call does nothing until it is awaited"]
pub struct Purge {
    system: Arc<System>,
    target: Address,
    dry_run: bool,
}

impl Purge {
    pub(super) fn new(system: Arc<System>, target: Address) -> Self {
        Self { system, target, dry_run: false }
    }

    /// Deletes nothing, and returns what would be deleted.
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }
}

impl IntoFuture for Purge {
    type Output = Result<Purged>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        async move { family::purge(&self.system, self.target, self.dry_run).await }.boxed()
    }
}
