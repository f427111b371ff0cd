//! One attempt, as a task of its own, so that no actor waits for it: what it must reserve, then
//! its session, then its turn.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    Coordinator, Directories, Executor,
    relay::Relay,
    remote::Berth,
    reserve::{Need, Reservation},
    sessions::{OpenSession, Owner, Purpose},
};
use crate::{
    domain::{Error, ItemId, Mail, ProviderError, ThreadId, TurnId},
    machine::message::attempt::{Dispatch, Report, SessionOrigin, SessionSpec},
    provider::{Reporter, SessionContext, Steer, Steering},
    support::catch_panic,
};

/// One try at running a turn: the actor's end of its task. No method waits, and what comes of each
/// is reported to the coordinator.
pub(crate) struct Attempt {
    pub(super) coordinator: Arc<dyn Coordinator>,
    may_open: Notify,
    dispatch: Mutex<Option<oneshot::Sender<Box<Dispatch>>>>,
    pub(super) steering: Arc<Steering>,
    /// The provider is to end the turn.
    pub(super) cancelled: CancellationToken,
    /// The actor has released the attempt, has died, or the runtime has halted.
    released: CancellationToken,
}

impl Attempt {
    pub(super) fn new(
        coordinator: Arc<dyn Coordinator>,
        halted: &CancellationToken,
    ) -> (Arc<Self>, oneshot::Receiver<Box<Dispatch>>) {
        let (dispatch, dispatched) = oneshot::channel();
        let released = halted.child_token();
        let handle = Self {
            coordinator,
            may_open: Notify::new(),
            dispatch: Mutex::new(Some(dispatch)),
            steering: Arc::default(),
            cancelled: released.child_token(),
            released,
        };
        (Arc::new(handle), dispatched)
    }

    pub fn open_session(&self) {
        self.may_open.notify_one();
    }

    pub fn run(&self, turn: Box<Dispatch>) {
        if let Some(dispatch) = self.dispatch.lock().take() {
            // The task has gone if the attempt was released.
            let _ = dispatch.send(turn);
        }
    }

    /// Offers mail to the running turn, and reports `Steered` under the name of `item`.
    pub fn steer(&self, turn: TurnId, item: ItemId, mail: Vec<Mail>) {
        let coordinator = self.coordinator.clone();
        let report = move |accepted| {
            coordinator.report(turn.thread(), Report::Steered { turn, item, accepted });
        };
        self.steering.offer(Steer::new(mail, report));
    }

    /// Asks the provider to end the turn.
    pub fn cancel(&self) {
        self.cancelled.cancel();
    }

    /// Ends the attempt, whatever stage it is in.
    pub fn release(&self) {
        self.released.cancel();
    }
}

pub(super) struct AttemptTask {
    pub executor: Arc<Executor>,
    pub thread: ThreadId,
    pub owner: Owner,
    pub ticket: u64,
    pub spec: Box<SessionSpec>,
    pub handle: Arc<Attempt>,
}

/// Whether the thread's next attempt may use the session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SessionFate {
    Keep,
    /// It failed to open or is full, or its provider did not end the turn itself and may still be acting.
    Close,
    /// The same, and the files that its turn has changed have not been looked at.
    Abandon,
}

impl AttemptTask {
    /// Returns the worker that the thread's session is on now, as the previous attempt does.
    pub async fn run(
        self,
        previous: Option<JoinHandle<Option<Berth>>>,
        dispatch: oneshot::Receiver<Box<Dispatch>>,
    ) -> Option<Berth> {
        let last = match previous {
            Some(previous) => previous.await.unwrap_or(None),
            None => None,
        };
        let reserved = match self.unless_released(Box::pin(self.reserve(last.as_ref()))).await {
            Some(Ok(reserved)) => Arc::new(reserved),
            Some(Err(error)) => {
                self.report(Report::OpenFailed { ticket: self.ticket, error });
                return last;
            }
            None => return last,
        };
        let (earlier, sessions) =
            (self.executor.sessions_at(last.as_ref()), self.executor.sessions_at(reserved.berth()));
        let mut session = earlier.take(self.owner);
        self.close(session.take_if(|_| !Arc::ptr_eq(earlier, sessions)));
        let fate = self.use_slot(&reserved, &mut session, dispatch).await;
        self.handle.cancel();

        match (session, fate) {
            (Some(session), SessionFate::Keep) => self.close(sessions.keep(self.owner, session)),
            (Some(session), SessionFate::Abandon) if reserved.worker().is_some() => {
                Box::pin(self.close_and_secure(session)).await;
            }
            (session, _) => self.close(session),
        }
        // Only now, so that whoever gets the slot finds this session idle or closing.
        reserved.free();
        reserved.berth().filter(|_| fate == SessionFate::Keep).cloned()
    }

    /// Once its room is free, its worker may leave and its thread may move.
    async fn close_and_secure(&self, session: OpenSession) {
        session.close().await;
        if let Err(error) = self.directories().secure(&self.spec.profile).await {
            tracing::debug!(thread = %self.thread, %error, "an abandoned turn's files are not stored");
        }
    }

    /// None if the attempt is released first.
    pub async fn unless_released<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.handle.released.run_until_cancelled(work).await
    }

    pub fn report(&self, report: Report) {
        self.handle.coordinator.report(self.thread, report);
    }

    /// In a task of its own, so that it finishes even if this attempt is released.
    fn close(&self, session: Option<OpenSession>) {
        if let Some(session) = session {
            self.executor.tasks.spawn(session.close());
        }
    }

    async fn reserve(&self, berth: Option<&Berth>) -> Result<Reservation, ProviderError> {
        let SessionSpec { profile, agent, share, is_placed, .. } = &*self.spec;
        let (coordinator, agent) = (&*self.handle.coordinator, agent.as_deref().ok());
        if *is_placed && agent.is_some_and(|agent| !agent.is_remote) {
            coordinator.place(self.thread, None).await?;
        }
        let need = Need { coordinator, ticket: self.ticket, profile, agent, share, berth };
        self.executor.reserve(&need, self.wait_for_host()).await
    }

    async fn wait_for_host(&self) -> Result<(), ProviderError> {
        let Some(hook) = self.executor.code.lock().before_turn.clone() else { return Ok(()) };
        let thread = self.directories().describe(&self.spec.profile).await?;
        let waited = catch_panic(async { hook(thread).await }).await;
        waited.map_err(|panic| ProviderError::retryable(format!("`before_turn` panicked: {panic}")))
    }

    pub fn directories(&self) -> Directories<'_> {
        self.executor.directories(&*self.handle.coordinator)
    }

    async fn use_slot(
        &self,
        reserved: &Arc<Reservation>,
        session: &mut Option<OpenSession>,
        dispatch: oneshot::Receiver<Box<Dispatch>>,
    ) -> SessionFate {
        let ticket = self.ticket;
        self.report(Report::GotSlot { ticket });
        let opening = catch_provider_panic(async {
            self.handle.may_open.notified().await;
            self.open(reserved, session).await
        });
        let opened = self.unless_released(reserved.unless_worker_goes(Box::pin(opening))).await;
        match opened {
            Some(Some(Ok(Some(opened)))) => self.report(opened),
            Some(Some(Err(error))) => {
                self.report(Report::OpenFailed { ticket, error });
                return SessionFate::Close;
            }
            Some(None | Some(Ok(None))) => {
                self.report(Report::OpenLost { ticket });
                return SessionFate::Close;
            }
            None => return SessionFate::Keep,
        }
        match (self.unless_released(dispatch).await, session) {
            (Some(Ok(dispatch)), Some(open)) => self.run_turn(open, *dispatch, reserved).await,
            (_, _) => SessionFate::Keep,
        }
    }

    /// Makes sure that `held` is a usable session, and returns the report that says so. None if the
    /// worktree needs a worker that is missing.
    async fn open(
        &self,
        reserved: &Reservation,
        held: &mut Option<OpenSession>,
    ) -> Result<Option<Report>, ProviderError> {
        // Once more, since the wait for a slot can be long.
        let worktree = match self.directories().ensure_worktree(&self.spec.profile).await {
            Err(Error::NoWorker(_)) => return Ok(None),
            worktree => worktree?,
        };
        if worktree.is_some() {
            self.directories().follow_leads_branch(&self.spec.profile).await;
        }
        let agent = self.spec.agent.clone().map_err(ProviderError::fatal)?;
        if let Some(is_usable) = held.as_ref().map(|held| held.is_usable_for(&agent, worktree))
            && !is_usable.await
        {
            self.close(held.take());
        }
        let (open, origin) = match held {
            Some(open) => (open, SessionOrigin::Kept),
            None => {
                // No agent starts for an item that a crash could still take back.
                self.handle.coordinator.sync().await?;
                let thread = Arc::new(self.directories().describe(&self.spec.profile).await?);
                let open =
                    self.open_new_session(reserved, Purpose { thread, agent, worktree }).await?;
                let origin = match &self.spec.state {
                    _ if open.session.history_lost() => SessionOrigin::Lost,
                    Some(_) => SessionOrigin::Restored,
                    None => SessionOrigin::New,
                };
                (held.insert(open), origin)
            }
        };
        Ok(Some(Report::Opened { ticket: self.ticket, session: open.session.state(), origin }))
    }

    async fn open_new_session(
        &self,
        reserved: &Reservation,
        purpose: Purpose,
    ) -> Result<OpenSession, ProviderError> {
        let (thread, coordinator) = (self.thread, &self.handle.coordinator);
        let may_have_moved = self.spec.is_placed || purpose.agent.is_remote;
        let has_moved = self.spec.has_moved
            || may_have_moved && coordinator.thread(thread).await?.1.session.has_moved;
        if has_moved {
            self.directories().on_moved(&self.spec.profile).await?;
        }
        let context = SessionContext {
            store: self.executor.store_name.clone(),
            thread: purpose.thread.clone(),
            agent: purpose.agent.clone(),
            project: self.spec.profile.project.clone(),
            is_restricted: self.spec.is_restricted,
            journal: coordinator.clone().journal(thread, None),
            state: self.spec.state.clone(),
            has_moved,
            reporter: Reporter::default(),
        };
        // Weak, because the coordinator owns the idle sessions.
        let weak = Arc::downgrade(coordinator);
        let relay = Relay::start(thread, context.reporter.clone(), move |news| {
            if let Some(coordinator) = weak.upgrade() {
                coordinator.report(thread, Report::Session(news));
            }
        });
        let open = match reserved.worker() {
            Some(worker) => worker.clone().open(context, Arc::downgrade(coordinator)).boxed(),
            None => {
                let provider =
                    self.executor.code.lock().providers.get(&purpose.agent.provider).cloned();
                let provider = provider.expect("a provider is set before its agent is registered");
                async move { provider.open(context).await }.boxed()
            }
        };
        self.executor.sessions_at(reserved.berth()).open(purpose, open, relay).await
    }
}

/// Turns a panic in a provider's code into an error.
pub(crate) async fn catch_provider_panic<T>(
    work: impl Future<Output = Result<T, ProviderError>>,
) -> Result<T, ProviderError> {
    match catch_panic(work).await {
        Ok(result) => result,
        Err(message) => Err(ProviderError::retryable(format!("the provider panicked: {message}"))),
    }
}
