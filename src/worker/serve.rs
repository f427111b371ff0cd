//! What a worker does with each of its coordinator's messages.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use serde::Serialize;
use tokio::sync::OwnedMutexGuard;

use super::{
    shift::{SharedSession, Shift},
    turn::{Controls, Host},
};
use crate::{
    domain::{AgentSpec, Error, ProviderError, Result},
    executor::{self, Purpose, Relay, catch_provider_panic, check_by_command, check_by_function},
    protocol::{Answer, Cancel, Incoming, turns::*},
    provider::{Journal, Reporter, SessionContext, Steer},
};

impl Shift {
    /// Whatever a later message may depend on is done before this returns. The rest runs as a task.
    pub(super) fn serve(self: &Arc<Self>, call: Incoming) {
        if let Err(refusal) = self.try_to_serve(&call) {
            self.link.answer(&call).refuse(refusal);
        }
    }

    fn try_to_serve(self: &Arc<Self>, call: &Incoming) -> Result<()> {
        let shift = self.clone();
        if call.is::<OpenSession>() {
            let open: OpenSession = call.params()?;
            let shared = SharedSession::default();
            let held = shared.clone().try_lock_owned().expect("nobody else has it yet");
            self.state.lock().sessions.insert(open.session, shared);
            self.answer_later(call, async move { Ok(shift.open(open, held).await) });
        } else if call.is::<IsUsable>() {
            let shared = self.session(call.params::<IsUsable>()?.session)?;
            self.answer_later(call, async move {
                let is_usable = shared.lock().await.as_ref().map(|open| open.session.is_usable());
                Ok(futures::future::OptionFuture::from(is_usable).await.unwrap_or(false))
            });
        } else if call.is::<CloseSession>() {
            self.close(call.params()?, self.link.answer(call));
        } else if call.is::<RunTurn>() {
            let run: RunTurn = call.params()?;
            let shared = self.session(run.session)?;
            let running = self.run_turn(run, shared);
            self.answer_later(call, running);
        } else if call.is::<SteerTurn>() {
            let (SteerTurn { turn, mail, .. }, answer) = (call.params()?, self.link.answer(call));
            let offer = Steer::new(mail, move |accepted| answer.send(Ok(accepted)));
            // With no such turn the offer is dropped, which declines it.
            if let Some(Controls { steering, .. }) = self.state.lock().turns.get(&turn) {
                steering.offer(offer);
            }
        } else if call.is::<CancelTurn>() {
            let CancelTurn { turn } = call.params()?;
            if let Some(Controls { cancellation, .. }) = self.state.lock().turns.get(&turn) {
                cancellation.cancel();
            }
        } else if call.is::<RunCheck>() {
            let RunCheck { command, work, timeout_ms } = call.params()?;
            let timeout = Duration::from_millis(timeout_ms);
            self.answer_later(call, async move {
                Ok(check_by_command(&command, &work, timeout, &shift.clock, &shift.tasks).await)
            });
        } else if call.is::<CallCheck>() {
            let CallCheck { check, work } = call.params()?;
            let function = self.setup.checks.get(&check).cloned();
            let function = function
                .ok_or_else(|| Error::InvalidArgument(format!("there is no check of {check}")))?;
            self.answer_later(call, async move { Ok(check_by_function(&function, work).await) });
        } else if call.is::<Cancel>() {
            let Cancel { id } = call.params()?;
            if let Some(request) = self.state.lock().requests.get(&id) {
                request.cancel();
            }
        } else {
            let git = self.git.clone().ok_or_else(|| call.unknown())?;
            self.spawn(call.id, git.serve(call.clone(), self.link.answer(call)));
        }
        Ok(())
    }

    fn answer_later<T: Serialize>(
        self: &Arc<Self>,
        call: &Incoming,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) {
        let answer = self.link.answer(call);
        self.spawn(call.id, async move { answer.send(work.await) });
    }

    /// The work is dropped if its request is cancelled, or the link ends.
    fn spawn(
        self: &Arc<Self>,
        request: Option<u64>,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        let (shift, unwanted) = (self.clone(), self.over.child_token());
        self.state.lock().requests.extend(request.map(|id| (id, unwanted.clone())));
        self.tasks.spawn(async move {
            // A cancellation is looked at first, so that no work goes on after it.
            tokio::select! {
                biased;
                () = unwanted.cancelled() => {}
                () = work => {}
            }
            if let Some(id) = request {
                shift.state.lock().requests.remove(&id);
            }
        });
    }

    fn session(&self, id: u64) -> Result<SharedSession> {
        let shared = self.state.lock().sessions.get(&id).cloned();
        shared.ok_or_else(|| Error::InvalidArgument(format!("there is no session {id}")))
    }

    async fn open(
        &self,
        open: OpenSession,
        mut held: OwnedMutexGuard<Option<executor::OpenSession>>,
    ) -> Opened {
        match catch_provider_panic(self.try_to_open(open)).await {
            Ok(open) => {
                let session = &held.insert(open).session;
                Opened { error: None, state: session.state(), history_lost: session.history_lost() }
            }
            Err(error) => {
                tracing::warn!(%error, "an agent did not start");
                Opened { error: Some(error.into()), ..Opened::default() }
            }
        }
    }

    async fn try_to_open(&self, open: OpenSession) -> Result<executor::OpenSession, ProviderError> {
        let OpenSession {
            session,
            provider: name,
            thread,
            role,
            state,
            has_moved,
            project,
            is_restricted,
            tools: _,
        } = open;
        let provider = self.setup.providers.get(&name).cloned();
        let provider =
            provider.ok_or_else(|| ProviderError::fatal(format!("there is no agent {name}")))?;
        if let Some(cwd) = thread.cwd.as_ref().filter(|cwd| self.git.is_some() && !cwd.is_dir()) {
            return Err(ProviderError::fatal(format!(
                "there is no directory {}; only a member's own worktree is brought to a \
                 worker, so give the worker that path, or the thread another",
                cwd.display()
            )));
        }
        let (thread, agent) = (
            Arc::new(thread),
            Arc::new(AgentSpec { role, provider: name, ..AgentSpec::default() }),
        );
        let context = SessionContext {
            store: self.setup.store_name.clone(),
            thread: thread.clone(),
            agent: agent.clone(),
            project,
            is_restricted,
            journal: Journal(Arc::new(Host {
                link: self.link.clone(),
                session,
                agent: agent.clone(),
                turn: None,
            })),
            state,
            has_moved,
            reporter: Reporter::default(),
        };
        let link = self.link.clone();
        let relay = Relay::start(thread.id, context.reporter.clone(), move |news| {
            link.notify(&News { session, news })
        });
        let opening = async move { provider.open(context).await }.boxed();
        self.opener.open(Purpose { thread, agent, worktree: None }, opening, relay).await
    }

    /// It goes on if it is cancelled, since nothing else would close the session.
    fn close(self: &Arc<Self>, CloseSession { session }: CloseSession, answer: Answer) {
        let shared = self.state.lock().sessions.remove(&session).unwrap_or_default();
        self.spawn(None, async move {
            let open = shared.lock().await.take();
            if let Some(open) = open {
                open.close().await;
            }
            answer.send(Ok(()));
        });
    }
}
