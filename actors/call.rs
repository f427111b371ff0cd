//! Calling an actor from outside: admission, idempotency keys, and calls that are given up.

use std::sync::{Arc, atomic::Ordering};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::{System, locks::Lock};
use crate::{
    domain::{Error, Result, TeamId, ThreadId},
    machine::{Answer, CallId, Caller, Cx, Key, Letter, Port, Reply, team, thread},
};

/// It holds the call's admission, its key and its turn until the answer, even if the caller has
/// gone. So neither a second call with that key nor the turn's end can overtake it.
#[derive(Debug)]
struct ReplyPort(Mutex<Option<Waiting>>);

#[derive(Debug)]
struct Waiting {
    reply: oneshot::Sender<Result<Reply>>,
    _admitted: OwnedSemaphorePermit,
    _key: Option<Arc<Lock<Key>>>,
    _turn: Option<TaskTrackerToken>,
}

/// What a call holds on to until it is answered.
#[derive(Debug, Default)]
pub(crate) struct Hold {
    /// With a key, a call that has been made before returns what it made then.
    pub key: Option<Key>,
    /// Keeps the calling turn from ending.
    pub turn: Option<TaskTrackerToken>,
}

impl From<Option<Key>> for Hold {
    fn from(key: Option<Key>) -> Self {
        Self { key, turn: None }
    }
}

impl Port for ReplyPort {
    fn send(&self, reply: Result<Reply>) {
        if let Some(waiting) = self.0.lock().take() {
            let _ = waiting.reply.send(reply);
        }
    }
}

/// Undoes what a call covered or asked for, unless its result is handed over.
pub(crate) struct Handover<'a> {
    system: &'a System,
    thread: ThreadId,
    call: CallId,
    done: bool,
}

impl Handover<'_> {
    pub async fn call<T: TryFrom<Reply, Error = Error>>(&self, call: thread::Call) -> Result<T> {
        let send =
            |caller| self.system.post(self.thread, thread::Input::Call(call.clone(), caller));
        self.system.exchange(self.call, Hold::default(), send).await
    }

    pub fn done(mut self) {
        self.done = true;
    }
}

impl Drop for Handover<'_> {
    fn drop(&mut self) {
        if !self.done {
            // Posted before the provider can return, so it is handled before the turn's end.
            self.system.post(self.thread, thread::Input::CallerGone(self.call));
        }
    }
}

impl System {
    pub async fn call_thread<T: TryFrom<Reply, Error = Error>>(
        &self,
        id: ThreadId,
        call: thread::Call,
    ) -> Result<T> {
        self.call_thread_with(id, Hold::default(), call).await
    }

    pub async fn call_thread_with<T: TryFrom<Reply, Error = Error>>(
        &self,
        id: ThreadId,
        hold: impl Into<Hold>,
        call: thread::Call,
    ) -> Result<T> {
        let send = |caller| self.post(id, thread::Input::Call(call.clone(), caller));
        self.exchange(self.next_call(), hold.into(), send).await
    }

    /// Calls a team as the host.
    pub async fn call_team<T: TryFrom<Reply, Error = Error>>(
        &self,
        id: TeamId,
        key: Option<Key>,
        call: team::Call,
    ) -> Result<T> {
        let letter =
            |caller| Letter::Team(id, team::Input::Call(team::Actor::Host, call.clone(), caller));
        self.exchange(self.next_call(), key.into(), |caller| self.mailboxes.post(letter(caller)))
            .await
    }

    /// Commits a decision that no actor owns.
    pub async fn call_alone<T: TryFrom<Reply, Error = Error>>(
        self: &Arc<Self>,
        key: Option<Key>,
        decide: impl Fn(&mut Cx<'_>) -> Result<Answer>,
    ) -> Result<T> {
        let send = |caller| {
            let step = self.decide(&mut fastrand::Rng::new(), |cx| {
                let answer = decide(cx);
                cx.answer(caller, answer);
            });
            self.commit(step, None, Vec::new());
        };
        self.exchange(self.next_call(), key.into(), send).await
    }

    /// Begins a call to a thread that may cover items, or open an approval.
    pub fn handover(&self, thread: ThreadId) -> Handover<'_> {
        Handover { system: self, thread, call: self.next_call(), done: false }
    }

    fn next_call(&self) -> CallId {
        CallId(self.calls.fetch_add(1, Ordering::Relaxed))
    }

    async fn exchange<T: TryFrom<Reply, Error = Error>>(
        &self,
        id: CallId,
        Hold { key, turn }: Hold,
        send: impl Fn(Caller),
    ) -> Result<T> {
        if self.settings.read_only {
            return Err(Error::ReadOnly);
        }
        let mut lock = None;
        if let Some(key) = &key {
            lock = Some(Arc::new(self.keys.lock(key.clone()).await));
            if let Some(made) = self.store.made(key).await? {
                return Reply::Made(made).try_into();
            }
        }
        // A caller is dropped unanswered only by a halt, or by the death of an actor that had
        // kept it. An actor keeps only calls that can be repeated.
        loop {
            self.store.halt.check()?;
            let admitted =
                self.admission.clone().acquire_owned().await.map_err(|_| Error::Closed)?;
            let (reply, replied) = oneshot::channel();
            let waiting =
                Waiting { reply, _admitted: admitted, _key: lock.clone(), _turn: turn.clone() };
            send(Caller {
                id,
                key: key.clone(),
                port: Arc::new(ReplyPort(Mutex::new(Some(waiting)))),
            });
            if let Ok(reply) = replied.await {
                return reply?.try_into();
            }
        }
    }
}
