//! A worker's time on one link: keeping it up, and ending every agent when it ends.
//!
//! | With no answer for | The worker |
//! | --- | --- |
//! | a third of the lease | makes a new connection, and its turns go on |
//! | two thirds | ends its agents, and then joins anew |
//! | the whole | is given up by its coordinator |
//!
//! Each counts from when the last ping that was answered was sent.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Setup,
    join::{Dialler, Joined},
    turn::Controls,
};
use crate::{
    domain::{Error, Timestamp, TurnId},
    executor::{LocalGit, OpenSession, Sessions},
    protocol::{
        Connection, Incoming, Link,
        greeting::{Hello, Ping, Pong, Resume},
        turns::{Drain, millis},
    },
    support::{Clock, Tasks},
};

/// How long git waits for one other command. A coordinator has its own limit on opening a session.
const GIT_PATIENCE: Duration = Duration::from_secs(5 * 60);
const NO_ANSWER: &str = "it has had no answer from its coordinator";

/// A session, which is empty while it opens. Whoever uses it holds the lock.
pub(super) type SharedSession = Arc<tokio::sync::Mutex<Option<OpenSession>>>;

pub(super) struct Shift {
    pub setup: Arc<Setup>,
    pub link: Arc<Link>,
    pub clock: Arc<Clock>,
    pub tasks: Tasks,
    pub git: Option<Arc<LocalGit>>,
    pub opener: Arc<Sessions>,
    pub state: Mutex<State>,
    /// Ends all work on the coordinator's requests.
    pub over: CancellationToken,
    lease: Duration,
    began: Instant,
    answered_at: Mutex<Instant>,
}

#[derive(Default)]
pub(super) struct State {
    pub sessions: HashMap<u64, SharedSession>,
    pub turns: HashMap<TurnId, Controls>,
    /// The way to cancel each request that is being worked on.
    pub requests: HashMap<u64, CancellationToken>,
}

impl Shift {
    /// Returns once the link has ended, and no agent is left.
    pub async fn work<Dialling: Future<Output = io::Result<Connection>>>(
        setup: Arc<Setup>,
        joined: Joined,
        dialler: &mut Dialler<impl FnMut() -> Dialling>,
        drain: watch::Receiver<Option<Duration>>,
    ) {
        tracing::info!(name = setup.hello.name, "the worker has joined a coordinator");
        for agent in &joined.welcome.unused_agents {
            tracing::warn!(
                agent,
                "the coordinator has no remote agent of this name, so it gets no turns"
            );
        }
        for agent in &joined.welcome.unused_checks {
            tracing::warn!(agent, "the coordinator does not leave this agent's check to workers");
        }
        let shift = Self::new(setup, &joined);
        let _over_if_dropped = shift.over.clone().drop_guard();
        let was_dismissed = tokio::select! {
            biased;
            () = shift.silent_for(shift.longest_silence()) => false,
            was_dismissed = shift.stay_connected(joined, dialler) => was_dismissed,
            never = shift.pass_on(drain) => match never {},
        };
        shift.link.end(NO_ANSWER);
        let cause = shift.link.ended().await;
        tracing::info!(cause, "the worker has left its coordinator, and ends its agents");
        shift.end_agents(if was_dismissed { shift.lease / 3 } else { Duration::ZERO }).await;
    }

    fn new(setup: Arc<Setup>, joined: &Joined) -> Arc<Self> {
        let (clock, tasks) =
            (Arc::new(Clock::start(Timestamp(0), false)), Tasks::on_current_runtime());
        let git = setup.hello.worktrees.clone().map(|worktrees| {
            let git = LocalGit::new(worktrees, GIT_PATIENCE, clock.clone(), tasks.clone());
            git.clear_parcels();
            Arc::new(git)
        });
        Arc::new(Self {
            setup,
            link: Link::new(Error::Closed),
            git,
            // The coordinator holds it to its number of sessions, and decides which to close.
            opener: Sessions::new(usize::MAX, Duration::MAX, clock.clone(), tasks.clone()),
            clock,
            tasks,
            state: Mutex::default(),
            over: CancellationToken::new(),
            lease: Duration::from_millis(joined.welcome.lease_ms),
            began: joined.asked_at,
            answered_at: Mutex::new(joined.asked_at),
        })
    }

    /// Returns whether the link's end was the coordinator's word.
    async fn stay_connected<Dialling: Future<Output = io::Result<Connection>>>(
        self: &Arc<Self>,
        mut joined: Joined,
        dialler: &mut Dialler<impl FnMut() -> Dialling>,
    ) -> bool {
        while let Joined { connection, welcome, asked_at } = joined
            && let Some(link) = welcome.link
        {
            self.note_answer(asked_at);
            let carrying = self.link.carry(
                connection,
                welcome.received,
                || self.on_frame(),
                |call| self.on_call(call),
            );
            tokio::select! {
                () = carrying => {}
                () = self.silent_for(self.lease / 3) => {}
                never = self.keep_pinging() => match never {},
            }
            if self.link.has_ended() {
                return true;
            }
            let resume = Some(Resume { link, received: self.link.received() });
            match dialler.join(&Hello { resume, ..self.setup.hello.clone() }).await {
                Ok(again) => joined = again,
                Err(_) => break,
            }
        }
        self.link.end("the coordinator that it has reached does not know its link");
        false
    }

    /// After this it ends its agents. The rest of the lease is the time that it has for that.
    fn longest_silence(&self) -> Duration {
        self.lease * 2 / 3
    }

    async fn silent_for(&self, silence: Duration) {
        let deadline = || *self.answered_at.lock() + silence;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    }

    async fn keep_pinging(&self) -> std::convert::Infallible {
        loop {
            sleep(self.lease / 10).await;
            self.link.beat(&Ping {
                at_ms: millis(self.began.elapsed()),
                received: self.link.received(),
            });
        }
    }

    /// After a freeze, a frame can be ready before the timer that has run out is.
    fn on_frame(&self) {
        if self.answered_at.lock().elapsed() >= self.longest_silence() {
            self.link.end(NO_ANSWER);
        }
    }

    fn on_call(self: &Arc<Self>, call: Incoming) {
        if !call.is::<Pong>() {
            return self.serve(call);
        }
        if let Ok(Pong { at_ms, received }) = call.params() {
            self.link.note_counted(received);
            self.note_answer(self.began + Duration::from_millis(at_ms).min(self.began.elapsed()));
        }
    }

    fn note_answer(&self, asked_at: Instant) {
        let mut answered_at = self.answered_at.lock();
        *answered_at = asked_at.max(*answered_at);
    }

    async fn pass_on(
        &self,
        mut drain: watch::Receiver<Option<Duration>>,
    ) -> std::convert::Infallible {
        loop {
            if let Some(grace) = *drain.borrow_and_update() {
                self.link.notify(&Drain { grace_ms: millis(grace) });
            }
            if drain.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    /// Each session has `patience` to close, and is then dropped.
    async fn end_agents(&self, patience: Duration) {
        self.over.cancel();
        let sessions = std::mem::take(&mut self.state.lock().sessions);
        let end = async |shared: SharedSession| {
            let Some(open) = shared.lock().await.take() else { return };
            if patience.is_zero() {
                // That may block, as when it kills processes.
                self.tasks.spawn_blocking(move || drop(open));
            } else {
                let _ = timeout(patience, open.close()).await;
            }
        };
        futures::future::join_all(sessions.into_values().map(end)).await;
        self.tasks.wait().await;
    }
}
