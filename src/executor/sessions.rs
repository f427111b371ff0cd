//! The open sessions. Each takes one *place* under the limit `open_sessions`. Between its thread's
//! turns a session waits here, and the one that has waited longest is closed when a place is needed.
//!
//! A session in a turn is never closed for another. There are no more slots than places, so a turn
//! with a slot normally finds a place that is free or idle. The exception is when turns that wait
//! have lent their slots and kept their places. What they wait for may need a session too, so the
//! limit is then exceeded until they end.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::relay::Relay;
use crate::{
    domain::{AgentSpec, ProviderError, ThreadId},
    provider::{AnySession, ThreadContext},
    support::{Clock, Lock, Locks, Tasks, catch_panic},
    workspace::Generation,
};

const CLOSE_WITHIN: Duration = Duration::from_secs(10);

pub(crate) struct Sessions {
    most: usize,
    start_timeout: Duration,
    close_within: Duration,
    clock: Arc<Clock>,
    tasks: Tasks,
    state: Mutex<State>,
    /// A place has become free.
    freed: Notify,
    /// Held for the life of a thread's session, so that the next waits for it to close.
    threads: Arc<Locks<ThreadId>>,
}

#[derive(Default)]
struct State {
    /// Sessions that are opening, open or closing.
    places: usize,
    /// Those that are closing, and whose places nobody has claimed.
    closing: usize,
    /// The idle ones, in the order in which they became so.
    idle: BTreeMap<u64, (Owner, OpenSession)>,
    idle_by_owner: HashMap<Owner, u64>,
    last_number: u64,
    /// Whether no session is kept any more.
    is_closed: bool,
}

/// One incarnation of a thread's actor. A session does not pass to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Owner(u64);

pub(crate) struct OpenSession {
    pub session: Box<dyn AnySession>,
    pub relay: Relay,
    pub purpose: Purpose,
    place: Place,
    exclusive: Lock<ThreadId>,
}

/// What a session was opened for.
pub(crate) struct Purpose {
    pub thread: Arc<ThreadContext>,
    pub agent: Arc<AgentSpec>,
    pub worktree: Option<Generation>,
}

/// One session's share of the limit.
struct Place {
    sessions: Arc<Sessions>,
    is_closing: bool,
}

impl State {
    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn take_longest_idle(&mut self) -> Option<OpenSession> {
        let (_, (owner, session)) = self.idle.pop_first()?;
        self.idle_by_owner.remove(&owner);
        Some(session)
    }
}

impl Sessions {
    pub fn new(most: usize, start_timeout: Duration, clock: Arc<Clock>, tasks: Tasks) -> Arc<Self> {
        Arc::new(Self {
            most,
            start_timeout,
            close_within: CLOSE_WITHIN,
            clock,
            tasks,
            state: Mutex::default(),
            freed: Notify::new(),
            threads: Arc::default(),
        })
    }

    /// Those of a worker. A thread still has one session at a time, wherever that is.
    pub fn for_worker(&self, most: usize) -> Arc<Self> {
        Arc::new(Self {
            most,
            start_timeout: self.start_timeout,
            // The worker sets that limit. Until it has answered or is lost, its agent may be acting.
            close_within: Duration::MAX,
            clock: self.clock.clone(),
            tasks: self.tasks.clone(),
            state: Mutex::default(),
            freed: Notify::new(),
            threads: self.threads.clone(),
        })
    }

    pub fn new_owner(&self) -> Owner {
        Owner(self.state.lock().next_number())
    }

    /// Waits until the thread has no session.
    pub async fn closed(&self, thread: ThreadId) {
        // A session has this lock for as long as it lives.
        drop(self.threads.lock(thread).await);
    }

    /// The owner's idle session, unless it has had to make room.
    pub fn take(&self, owner: Owner) -> Option<OpenSession> {
        let mut state = self.state.lock();
        let number = state.idle_by_owner.remove(&owner)?;
        state.idle.remove(&number).map(|(_, session)| session)
    }

    /// Keeps a session for its owner's next turn. Past the limit, returns the one to close.
    pub fn keep(&self, owner: Owner, session: OpenSession) -> Option<OpenSession> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Some(session);
        }
        let number = state.next_number();
        state.idle.insert(number, (owner, session));
        state.idle_by_owner.insert(owner, number);
        if state.places - state.closing > self.most { state.take_longest_idle() } else { None }
    }

    /// Closes the idle sessions, and each other when its turn has ended. Returns when none is left.
    pub async fn close_all(&self) {
        let idle = {
            let mut state = self.state.lock();
            state.is_closed = true;
            Vec::from_iter(std::iter::from_fn(|| state.take_longest_idle()))
        };
        for session in idle {
            self.tasks.spawn(session.close());
        }
        loop {
            let freed = self.freed.notified();
            if self.state.lock().places == 0 {
                return;
            }
            freed.await;
        }
    }

    pub fn flush_idle(&self) {
        for (_, idle) in self.state.lock().idle.values() {
            idle.relay.flush();
        }
    }

    /// Waits for the thread's last session to close and for a place, and then opens one.
    pub async fn open(
        self: &Arc<Self>,
        purpose: Purpose,
        open: Open,
        relay: Relay,
    ) -> Result<OpenSession, ProviderError> {
        let exclusive = self.threads.lock(purpose.thread.id).await;
        let place = self.take_place().await;
        let mut opening = Opening { tasks: &self.tasks, parts: None };
        let (open, ..) = opening.parts.insert((open, place, exclusive));
        let limit = self.start_timeout;
        let Some(opened) = self.clock.timeout(limit, open).await else {
            let cause = format!("the agent did not start within {limit:?}");
            return Err(ProviderError::retryable(cause));
        };
        let (_, place, exclusive) = opening.parts.take().expect("only a drop takes the parts");
        Ok(OpenSession { session: opened?, relay, purpose, place, exclusive })
    }

    async fn take_place(self: &Arc<Self>) -> Place {
        loop {
            let freed = self.freed.notified();
            let idle = {
                let mut state = self.state.lock();
                let nothing_to_wait_for = state.idle.is_empty() && state.closing == 0;
                if state.places < self.most || nothing_to_wait_for {
                    state.places += 1;
                    return Place { sessions: self.clone(), is_closing: false };
                }
                state.take_longest_idle()
            };
            match idle {
                // A task, so that it is closed properly even if nobody waits for its place any more.
                Some(idle) => {
                    if let Ok(place) = self.tasks.spawn(idle.close_for_place()).await {
                        return place;
                    }
                }
                None => freed.await,
            }
        }
    }
}

type Open = BoxFuture<'static, Result<Box<dyn AnySession>, ProviderError>>;

/// A session that is being opened. If that is given up, what the provider has started is dropped on
/// a blocking thread, since ending processes can take seconds. Only then do the place and the lock go.
struct Opening<'a> {
    tasks: &'a Tasks,
    parts: Option<(Open, Place, Lock<ThreadId>)>,
}

impl Drop for Opening<'_> {
    fn drop(&mut self) {
        if let Some((open, mut place, exclusive)) = self.parts.take() {
            place.mark_closing();
            self.tasks.spawn_blocking(move || {
                drop(open);
                drop(exclusive);
                drop(place);
            });
        }
    }
}

impl OpenSession {
    /// If its worktree has been made again, its agent is still in the one that was deleted. If its
    /// role has changed, it still has the old list of tools.
    pub fn is_usable_for(
        &self,
        agent: &AgentSpec,
        worktree: Option<Generation>,
    ) -> impl Future<Output = bool> + use<> {
        let is_same = *self.purpose.agent == *agent && self.purpose.worktree == worktree;
        self.session.is_usable().map(move |is_usable| is_usable && is_same)
    }

    /// From this call on, its place counts as one that will soon be free.
    pub fn close(mut self) -> impl Future<Output = ()> {
        self.place.mark_closing();
        self.close_for_place().map(drop)
    }

    /// Closes it, and hands its place to the caller.
    async fn close_for_place(self) -> Place {
        let Self { session, relay, place, exclusive, .. } = self;
        let closing = catch_panic(async { session.close().await });
        if !matches!(tokio::time::timeout(place.sessions.close_within, closing).await, Ok(Ok(()))) {
            tracing::warn!("a session did not close cleanly");
        }
        // Before the lock, so that this session's last news comes ahead of the next one's first.
        drop(relay);
        drop(exclusive);
        place
    }
}

impl Place {
    fn mark_closing(&mut self) {
        self.sessions.state.lock().closing += 1;
        self.is_closing = true;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.sessions.state.lock();
        state.places -= 1;
        state.closing -= usize::from(self.is_closing);
        drop(state);
        self.sessions.freed.notify_waiters();
    }
}
