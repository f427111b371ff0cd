//! Calling an actor from outside: admission, idempotency keys, and calls that are given up.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::System;
use crate::{
    domain::{Error, Result, ThreadId},
    machine::{
        Cx,
        message::{Call, CallId, Caller, Key, KeyFor, Port, Recipient, Remembered, ThreadInput},
    },
    support::{Lock, Locks},
};

/// The most calls in flight. Further ones wait here, and not in a mailbox, which has no bound.
const IN_FLIGHT: usize = 1 << 14;

pub(super) struct Calls {
    admission: Arc<Semaphore>,
    next_id: AtomicU64,
    /// The idempotency keys of the calls in flight.
    keys: Locks<Key>,
}

impl Default for Calls {
    fn default() -> Self {
        let admission = Arc::new(Semaphore::new(IN_FLIGHT));
        Self { admission, next_id: AtomicU64::new(0), keys: Locks::default() }
    }
}

impl Calls {
    fn new_id(&self) -> CallId {
        CallId(self.next_id.fetch_add(1, Ordering::Relaxed))
    }
}

/// What a call with a reply of type `T` keeps until it is answered.
pub(crate) struct CallGuard<T> {
    /// If a call with this key has been made before, this one returns what that returned.
    key: Option<KeyFor<T>>,
    /// The calling turn cannot end meanwhile.
    turn: Option<TaskTrackerToken>,
}

impl<T> CallGuard<T> {
    pub const NOTHING: Self = Self { key: None, turn: None };

    pub fn key(key: Option<Key>) -> Self
    where
        T: Remembered,
    {
        Self { key: key.map(KeyFor::new), turn: None }
    }

    pub fn holding(self, turn: TaskTrackerToken) -> Self {
        Self { turn: Some(turn), ..self }
    }
}

/// It keeps the call's admission, its key and its turn until the reply, even if the caller has
/// gone. So neither a second call with that key nor the turn's end can overtake the call.
struct ReplyPort<T>(Mutex<Option<Waiting<T>>>);

struct Waiting<T> {
    reply: oneshot::Sender<Result<T>>,
    _admitted: OwnedSemaphorePermit,
    _key: Option<Arc<Lock<Key>>>,
    _turn: Option<TaskTrackerToken>,
}

impl<T: Send> Port<T> for ReplyPort<T> {
    fn send(&self, reply: Result<T>) {
        if let Some(waiting) = self.0.lock().take() {
            let _ = waiting.reply.send(reply);
        }
    }
}

/// A turn's call that may cover items or open an approval. If it is dropped before its result has
/// been handed to the agent, the thread undoes that.
pub(crate) struct Undoable<'a> {
    system: &'a System,
    thread: ThreadId,
    id: CallId,
    is_handed_over: bool,
}

impl Undoable<'_> {
    pub async fn call<R: Recipient, C: Call<Any = R::Call>>(
        &self,
        to: R,
        call: C,
    ) -> Result<C::Reply> {
        self.system.send(self.id, to, call, CallGuard::NOTHING).await
    }

    pub fn hand_over(mut self) {
        self.is_handed_over = true;
    }
}

impl Drop for Undoable<'_> {
    fn drop(&mut self) {
        if !self.is_handed_over {
            // Posted before the provider can return, so it is handled before the turn's end.
            self.system.post(self.thread, ThreadInput::CallerGone(self.id));
        }
    }
}

impl System {
    pub fn call<R: Recipient, C: Call<Any = R::Call>>(
        &self,
        to: R,
        call: C,
    ) -> impl Future<Output = Result<C::Reply>> {
        self.call_with(to, call, CallGuard::NOTHING)
    }

    pub fn call_with<R: Recipient, C: Call<Any = R::Call>>(
        &self,
        to: R,
        call: C,
        guard: CallGuard<C::Reply>,
    ) -> impl Future<Output = Result<C::Reply>> {
        self.send(self.calls.new_id(), to, call, guard)
    }

    pub fn new_call_id(&self) -> CallId {
        self.calls.new_id()
    }

    pub fn undoable(&self, thread: ThreadId, id: CallId) -> Undoable<'_> {
        Undoable { system: self, thread, id, is_handed_over: false }
    }

    /// Commits a decision that no actor owns.
    pub async fn call_without_actor<T: Send + 'static>(
        self: &Arc<Self>,
        guard: CallGuard<T>,
        decide: impl Fn(&mut Cx<'_>) -> Result<T>,
    ) -> Result<T> {
        let send = |caller: Caller<T>| self.commit_decision(|cx| caller.reply(decide(cx), cx));
        self.await_reply(self.calls.new_id(), guard, send).await
    }

    fn send<R: Recipient, C: Call<Any = R::Call>>(
        &self,
        id: CallId,
        to: R,
        call: C,
        guard: CallGuard<C::Reply>,
    ) -> impl Future<Output = Result<C::Reply>> {
        let post = move |caller| self.mailboxes.post(to.letter(call.clone().with(caller)));
        self.await_reply(id, guard, post)
    }

    async fn await_reply<T: Send + 'static>(
        &self,
        id: CallId,
        guard: CallGuard<T>,
        send: impl Fn(Caller<T>),
    ) -> Result<T> {
        if self.settings.read_only {
            return Err(Error::ReadOnly);
        }
        let CallGuard { key, turn } = guard;
        let mut lock = None;
        if let Some(key) = &key {
            lock = Some(Arc::new(self.calls.keys.lock(key.key().clone()).await));
            if let Some(made) = self.store.made(key.key()).await? {
                return key.recall(made);
            }
        }
        // A caller is dropped without a reply if the runtime halts, or if an actor that had kept it
        // dies. An actor keeps only calls that can be repeated, so the call is then sent again.
        loop {
            self.store.halt.check()?;
            let admission = self.calls.admission.clone();
            let admitted = admission.acquire_owned().await.map_err(|_| Error::Closed)?;
            let (reply, replied) = oneshot::channel();
            let waiting =
                Waiting { reply, _admitted: admitted, _key: lock.clone(), _turn: turn.clone() };
            let port = Arc::new(ReplyPort(Mutex::new(Some(waiting))));
            send(Caller { id, key: key.clone(), port });
            if let Ok(reply) = replied.await {
                return reply;
            }
        }
    }
}
