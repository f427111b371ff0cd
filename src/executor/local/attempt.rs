//! One attempt, as a task of its own, so that no actor waits for it: worktree, slot, session, turn.

use std::sync::Arc;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, oneshot},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    LocalExecutor,
    relay::Relay,
    sessions::{OpenSession, Owner, Purpose},
    slots::Slot,
};
use crate::{
    domain::{Error, ItemId, Mail, ProviderError, ThreadId, TurnId},
    executor::{Attempt, Coordinator, ensure_worktree},
    machine::message::attempt::{Dispatch, Report, SessionOrigin, SessionSpec},
    provider::{Reporter, SessionContext, Steer, Steering},
    support::catch_panic,
    workspace::Generation,
};

/// The actor's end of an attempt's task.
pub(super) struct AttemptHandle {
    pub coordinator: Arc<dyn Coordinator>,
    may_open: Notify,
    dispatch: Mutex<Option<oneshot::Sender<Box<Dispatch>>>>,
    pub steering: Arc<Steering>,
    /// The provider is to end the turn.
    pub cancelled: CancellationToken,
    /// The actor has released the attempt, has died, or the runtime has halted.
    pub released: CancellationToken,
}

impl AttemptHandle {
    pub fn new(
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
}

impl Attempt for AttemptHandle {
    fn open_session(&self) {
        self.may_open.notify_one();
    }

    fn run(&self, turn: Box<Dispatch>) {
        if let Some(dispatch) = self.dispatch.lock().take() {
            // The task has gone if the attempt was released.
            let _ = dispatch.send(turn);
        }
    }

    fn steer(&self, turn: TurnId, item: ItemId, mail: Vec<Mail>) {
        let coordinator = self.coordinator.clone();
        let report = move |accepted| {
            coordinator.report(turn.thread(), Report::Steered { turn, item, accepted });
        };
        self.steering.offer(Steer::new(mail, report));
    }

    fn cancel(&self) {
        self.cancelled.cancel();
    }

    fn release(&self) {
        self.released.cancel();
    }
}

pub(super) struct AttemptTask {
    pub executor: Arc<LocalExecutor>,
    pub thread: ThreadId,
    pub owner: Owner,
    pub ticket: u64,
    pub spec: Box<SessionSpec>,
    pub handle: Arc<AttemptHandle>,
}

/// Whether the thread's next attempt may use the session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum SessionFate {
    Keep,
    /// It failed to open or is full, or its provider did not end the turn itself and may still be acting.
    Close,
}

impl AttemptTask {
    pub async fn run(
        self,
        previous: Option<JoinHandle<()>>,
        dispatch: oneshot::Receiver<Box<Dispatch>>,
    ) {
        if let Some(previous) = previous {
            let _ = previous.await;
        }
        let Some(Some(slot)) = self.unless_released(self.take_slot()).await else { return };
        let sessions = &self.executor.sessions;
        let mut session = sessions.take(self.owner);
        let fate = self.use_slot(&slot, &mut session, dispatch).await;
        self.handle.cancel();

        let to_close = match (session, fate) {
            (Some(session), SessionFate::Keep) => sessions.keep(self.owner, session),
            (session, _) => session,
        };
        if let Some(session) = to_close {
            self.executor.tasks.spawn(session.close());
        }
        // Only now, so that whoever gets the slot finds this session idle or closing.
        slot.free();
    }

    /// None if the attempt is released first.
    pub async fn unless_released<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.handle.released.run_until_cancelled(work).await
    }

    pub fn report(&self, report: Report) {
        self.handle.coordinator.report(self.thread, report);
    }

    async fn take_slot(&self) -> Option<Arc<Slot>> {
        if let Err(error) = self.prepare_for_slot().await {
            self.report(Report::OpenFailed { ticket: self.ticket, error });
            return None;
        }
        Some(self.executor.slots.take(self.spec.share.clone()).await)
    }

    /// These come first, so that no slot waits for a repository or for the host.
    async fn prepare_for_slot(&self) -> Result<(), ProviderError> {
        self.ensure_worktree().await?;
        let Some(hook) = self.executor.code.lock().before_turn.clone() else { return Ok(()) };
        let thread = self.handle.coordinator.describe(&self.spec.profile).await?;
        let waited = catch_panic(async { hook(thread).await }).await;
        waited.map_err(|panic| ProviderError::retryable(format!("`before_turn` panicked: {panic}")))
    }

    async fn ensure_worktree(&self) -> Result<Option<Generation>, Error> {
        ensure_worktree(&self.spec.profile, &self.executor.git, &*self.handle.coordinator).await
    }

    async fn use_slot(
        &self,
        slot: &Arc<Slot>,
        session: &mut Option<OpenSession>,
        dispatch: oneshot::Receiver<Box<Dispatch>>,
    ) -> SessionFate {
        self.report(Report::GotSlot { ticket: self.ticket });
        let opening = catch_provider_panic(async {
            self.handle.may_open.notified().await;
            self.open(session).await
        });
        match self.unless_released(opening).await {
            Some(Ok(opened)) => self.report(opened),
            Some(Err(error)) => {
                self.report(Report::OpenFailed { ticket: self.ticket, error });
                return SessionFate::Close;
            }
            None => return SessionFate::Keep,
        }
        match (self.unless_released(dispatch).await, session) {
            (Some(Ok(dispatch)), Some(open)) => self.run_turn(open, *dispatch, slot).await,
            (_, _) => SessionFate::Keep,
        }
    }

    /// Makes sure that `held` is a usable session, and returns the report that says so.
    async fn open(&self, held: &mut Option<OpenSession>) -> Result<Report, ProviderError> {
        // Once more, since the wait for a slot can be long.
        let worktree = self.ensure_worktree().await?;
        let agent = self.spec.agent.clone().map_err(ProviderError::fatal)?;
        if let Some(dead) = held.take_if(|held| !held.is_usable_for(&agent, worktree)) {
            // A task of its own, so that it finishes even if this attempt is released.
            self.executor.tasks.spawn(dead.close());
        }
        let (open, origin) = match held {
            Some(open) => (open, SessionOrigin::Kept),
            None => {
                // No agent starts for an item that a crash could still take back.
                self.handle.coordinator.sync().await?;
                let thread = Arc::new(self.handle.coordinator.describe(&self.spec.profile).await?);
                let open = self.open_new_session(Purpose { thread, agent, worktree }).await?;
                let origin = match &self.spec.state {
                    _ if open.session.history_lost() => SessionOrigin::Lost,
                    Some(_) => SessionOrigin::Restored,
                    None => SessionOrigin::New,
                };
                (held.insert(open), origin)
            }
        };
        Ok(Report::Opened { ticket: self.ticket, session: open.session.state(), origin })
    }

    async fn open_new_session(&self, purpose: Purpose) -> Result<OpenSession, ProviderError> {
        let provider = self.executor.code.lock().providers.get(&purpose.agent.provider).cloned();
        let provider = provider.expect("a provider is set before its agent is registered");
        let context = SessionContext {
            store: self.executor.store_name.clone(),
            thread: purpose.thread.clone(),
            agent: purpose.agent.clone(),
            project: self.spec.profile.project.clone(),
            is_restricted: self.spec.is_restricted,
            journal: self.handle.coordinator.clone().journal(self.thread, None),
            state: self.spec.state.clone(),
            reporter: Reporter::default(),
        };
        let relay = Relay::start(self.thread, context.reporter.clone(), &self.handle.coordinator);
        let open = async move { provider.open(context).await };
        self.executor.sessions.open(purpose, open.boxed(), relay).await
    }
}

/// Turns a panic in a provider's code into an error.
pub(super) async fn catch_provider_panic<T>(
    work: impl Future<Output = Result<T, ProviderError>>,
) -> Result<T, ProviderError> {
    match catch_panic(work).await {
        Ok(result) => result,
        Err(message) => Err(ProviderError::retryable(format!("the provider panicked: {message}"))),
    }
}
