//! A turn on a worker: the provider runs here, and its tools and journal are the coordinator's.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::shift::{SharedSession, Shift};
use crate::{
    domain::{
        Action, AgentSpec, Error, Result, Role, Text, TurnId,
        tools::{AnyOutput, list::ToolCall},
    },
    executor::{OpenSession, call_provider, catch_provider_panic},
    protocol::{
        Link,
        turns::{
            AskPermission, Began, CallTool, CheckBudget, Ended, MayBegin, Progress, ReadJournal,
            RunTurn, WriteJournal,
        },
    },
    provider::{
        Journal, JournalHost, ProgressBuffer, Revocable, Steering, ToolHost, Tools, Turn, TurnParts,
    },
};

/// Leave to begin that took longer than this to arrive may have been overtaken. It is far less than
/// the time for which a coordinator waits for a turn that it has cancelled.
const FRESH: Duration = Duration::from_secs(1);

/// The ways into a running turn.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub steering: Arc<Steering>,
    pub cancellation: CancellationToken,
}

/// Keeps a turn among the running ones.
struct Running {
    shift: Arc<Shift>,
    id: TurnId,
    controls: Controls,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.controls.cancellation.cancel();
        self.shift.state.lock().turns.remove(&self.id);
    }
}

impl Shift {
    /// The turn can be steered and cancelled from this call on.
    pub(super) fn run_turn(
        self: &Arc<Self>,
        run: RunTurn,
        shared: SharedSession,
    ) -> impl Future<Output = Result<Ended>> + use<> {
        let running = Running { shift: self.clone(), id: run.turn, controls: Controls::default() };
        self.state.lock().turns.insert(run.turn, running.controls.clone());
        async move {
            let mut held = shared.lock().await;
            let open = held
                .as_mut()
                .ok_or_else(|| Error::InvalidArgument("the session is not open".into()))?;
            let state = open.session.state();
            match catch_provider_panic(running.run(run, open).map(Ok)).await {
                Ok(ended) => Ok(ended),
                Err(panic) => {
                    let closing = held.take().map(OpenSession::close);
                    running.shift.tasks.spawn(futures::future::OptionFuture::from(closing));
                    Ok(Ended::new(Err(panic), state))
                }
            }
        }
    }
}

impl Running {
    async fn run(
        &self,
        RunTurn { session, turn: id, facts, .. }: RunTurn,
        open: &mut OpenSession,
    ) -> Ended {
        let link = &self.shift.link;
        if !self.may_begin().await {
            self.controls.cancellation.cancel();
        }
        open.relay.flush();
        let progress = Arc::<ProgressBuffer>::default();
        let agent = open.purpose.agent.clone();
        let host = Arc::new(Host {
            link: link.clone(),
            session,
            agent,
            turn: Some((id, progress.clone())),
        });
        let turn = Turn::from(TurnParts {
            thread: open.purpose.thread.clone(),
            facts,
            tools: Tools::new(host.clone(), progress),
            journal: Journal(host.clone()),
            steering: self.controls.steering.clone(),
            cancellation: self.controls.cancellation.clone(),
        });
        let began = || link.notify(&Began { turn: id });
        let deliver = |notes| link.notify(&Progress { turn: id, notes });
        let result = call_provider(&mut *open.session, turn, began, deliver).await;
        host.flush_progress();
        open.relay.flush_reports();
        Ended::new(result, open.session.state())
    }

    /// The turn may have waited in a socket, or for a process that was frozen, and be stale by now.
    async fn may_begin(&self) -> bool {
        loop {
            let asked_at = Instant::now();
            if self.shift.link.request(&MayBegin { turn: self.id }).await != Ok(true) {
                return false;
            }
            if asked_at.elapsed() < FRESH {
                return true;
            }
        }
    }
}

/// The coordinator, as a session or one of its turns sees it.
pub(super) struct Host {
    pub link: Arc<Link>,
    pub session: u64,
    pub agent: Arc<AgentSpec>,
    pub turn: Option<(TurnId, Arc<ProgressBuffer>)>,
}

impl Host {
    fn turn(&self) -> Result<TurnId> {
        self.turn.as_ref().map(|(id, _)| *id).ok_or(Error::TurnOver)
    }

    /// Sends what the turn has reported, so that it comes before whatever the turn does next.
    fn flush_progress(&self) {
        let Some((turn, progress)) = &self.turn else { return };
        progress.flush(|notes| {
            if !notes.is_empty() {
                self.link.notify(&Progress { turn: *turn, notes });
            }
        });
    }
}

impl ToolHost for Host {
    fn call(&self, call: ToolCall, key: Option<Text>) -> BoxFuture<'_, Result<Box<dyn AnyOutput>>> {
        async move {
            let request = CallTool {
                turn: self.turn()?,
                name: call.name().into(),
                arguments: call.to_json(),
                key,
            };
            let output = call.output(self.link.request(&request).await?);
            output.map_err(|error| {
                Error::InvalidArgument(format!(
                    "the result of {} is malformed: {error}",
                    request.name
                ))
            })
        }
        .boxed()
    }

    fn ask(&self, action: Action) -> BoxFuture<'_, Result<bool>> {
        async move {
            self.flush_progress();
            self.link.request(&AskPermission { turn: self.turn()?, action }).await
        }
        .boxed()
    }

    fn check_budget(&self) -> BoxFuture<'_, Result<()>> {
        async move {
            self.flush_progress();
            self.link.request(&CheckBudget { turn: self.turn()? }).await
        }
        .boxed()
    }

    fn role(&self) -> &Role {
        &self.agent.role
    }

    fn has_halted(&self) -> bool {
        self.link.has_ended()
    }

    /// A call that is dropped here is revoked by the coordinator.
    fn revocable(self: Arc<Self>) -> Revocable {
        Revocable { host: self, revoke: Box::new(|| {}) }
    }
}

impl JournalHost for Host {
    fn read(&self) -> BoxFuture<'_, Result<Vec<Text>>> {
        self.link.request(&ReadJournal { session: self.session }).boxed()
    }

    fn write(&self, entries: Vec<Text>, replaces: bool) -> BoxFuture<'_, Result<()>> {
        async move {
            self.flush_progress();
            self.link.request(&WriteJournal { turn: self.turn()?, entries, replaces }).await
        }
        .boxed()
    }
}
