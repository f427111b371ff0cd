//! Calls that create or send something. Set options on one, then `.await` it.
//!
//! Each takes an idempotency key. A call that repeats the key of an earlier call of the same kind,
//! on the same thread or team, does nothing and returns what that one returned, also after a
//! restart.

use std::{collections::BTreeMap, fmt, path::PathBuf, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::{Receipt, Request, Team, Thread};
use crate::{
    actors::System,
    domain::{
        Error, ItemId, ItemKind, NewTask, Result, Sender, Task, TaskId, TeamId, Text, ThreadId,
    },
    machine::{
        Key,
        record::Rallies,
        team,
        thread::{self, Act, By, Draft, Options, Role},
    },
};

const KEY_BYTES: usize = 256;

/// Confines a host's key to one kind of call and one target.
fn scoped(key: Option<String>, kind: &str, target: impl fmt::Display) -> Result<Option<Key>> {
    match key {
        None => Ok(None),
        Some(key) if (1..=KEY_BYTES).contains(&key.len()) => {
            Ok(Some(Key(format!("{kind}/{target}/{key}").into())))
        }
        Some(_) => Err(Error::InvalidArgument(format!(
            "an idempotency key must have 1 to {KEY_BYTES} bytes"
        ))),
    }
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
    (@ agent) => {
        /// Sets the agent, instead of the parent's.
        pub fn agent(mut self, agent: impl Into<String>) -> Self {
            self.options.agent = Some(agent.into());
            self
        }
    };
}

async fn spawn(
    system: &Arc<System>,
    parent: ThreadId,
    key: Option<Key>,
    spawn: thread::Spawn,
) -> Result<(Thread, Request)> {
    let call = thread::Call::Act(By::Host, Act::Spawn(Box::new(spawn)));
    let id: ThreadId = system.call_thread_once(parent, key, call).await?;
    Ok((Thread::new(system, id), Request::new(system, id.spawn_request())))
}

call! {
    /// See [`Runtime::create_thread`](crate::Runtime::create_thread).
    CreateThread { agent: String; options: Options } -> Thread, |system, key| {
        let key = scoped(key, "thread", "")?;
        let id = system.call_alone(key, |cx| thread::create_root(agent.clone(), options.clone(), cx));
        Ok(Thread::new(&system, id.await?))
    }
}
options!(CreateThread: name);

call! {
    /// See [`Thread::prompt`].
    Prompt { thread: ThreadId, text: Text } -> Request, |system, key| {
        system.settings.policy.limits.check_body(&text)?;
        let call = thread::Call::Admit(Box::new(Draft::new(ItemKind::Prompt, Sender::Host, text)));
        let id = system.call_thread_once(thread, scoped(key, "prompt", thread)?, call).await?;
        Ok(Request::new(&system, id))
    }
}

call! {
    /// See [`Thread::spawn`].
    SpawnChild { parent: ThreadId, prompt: Text; options: Options } -> (Thread, Request), |system, key| {
        let child = thread::Spawn { options, prompt, role: Role::Child { group: None } };
        spawn(&system, parent, scoped(key, "spawn", parent)?, child).await
    }
}
options!(SpawnChild: name, agent);

call! {
    /// See [`Thread::create_team`].
    CreateTeam { lead: ThreadId, name: String; metadata: BTreeMap<String, String> } -> Team, |system, key| {
        let call = thread::Call::Act(By::Host, Act::CreateTeam { name, metadata });
        let id = system.call_thread_once(lead, scoped(key, "team", lead)?, call).await?;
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
    SpawnMember { team: TeamId, lead: ThreadId, name: String, prompt: Text; options: Options, claim: Option<TaskId> }
    -> (Thread, Request), |system, key| {
        let (options, role) = (Options { name: Some(name), ..options }, Role::Member { team: Some(team), claim });
        spawn(&system, lead, scoped(key, "spawn", team)?, thread::Spawn { options, prompt, role }).await
    }
}
options!(SpawnMember: agent);

impl SpawnMember {
    /// Claims a ready task for the member in the same step.
    pub fn claim_task(mut self, task: TaskId) -> Self {
        self.claim = Some(task);
        self
    }
}

call! {
    /// See [`Team::message`].
    Message { team: TeamId, to: String, text: Text; quiet: bool } -> Receipt, |system, key| {
        let call = team::Call::Message { to, text, wake: !quiet, rallies: Rallies::default() };
        let (item, is_request): (ItemId, bool) = system.call_team(team, scoped(key, "message", team)?, call).await?;
        Ok(Receipt { item, request: is_request.then(|| Request::new(&system, item)) })
    }
}

impl Message {
    /// Starts no turn, and is no request. The message rides along with the recipient's next turn.
    pub fn quiet(mut self) -> Self {
        self.quiet = true;
        self
    }
}

call! {
    /// See [`Team::broadcast`].
    Broadcast { team: TeamId, text: Text; quiet: bool } -> Vec<String>, |system, key| {
        let call = team::Call::Broadcast { text, wake: !quiet, rallies: Rallies::default() };
        system.call_team(team, scoped(key, "broadcast", team)?, call).await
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
        system.call_team(team, scoped(key, "tasks", team)?, team::Call::AddTasks(tasks)).await
    }
}
