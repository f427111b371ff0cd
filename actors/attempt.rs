//! One attempt at a turn, as a task of its own: worktree, slot, session, provider. No handler waits for it.

use std::{panic::AssertUnwindSafe, pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, future::OptionFuture};
use tokio::{sync::oneshot, task::JoinHandle};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tracing::Instrument;

use super::{
    Hold, System, panic_message,
    sessions::{OpenSession, Owner},
    slots::Slot,
};
use crate::{
    domain::{Error, ProviderError, Result, ThreadId, TurnId},
    machine::{
        record::{Leading, TeamRef},
        thread::{self, Dispatch, Input, Report, SessionSpec},
    },
    provider::{
        AnySession, Briefing, ProgressBuffer, SessionContext, Steering, TeamSnapshot, Turn,
        TurnParts,
    },
};

/// The least time between two commits of one turn's progress.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// What a turn's tools share with its attempt.
#[derive(Clone)]
pub(crate) struct TurnScope {
    pub slot: Arc<Slot>,
    progress: Arc<ProgressBuffer>,
    /// Its calls that have not been answered. It is closed when the provider has returned.
    calls: TaskTracker,
}

impl TurnScope {
    /// Keeps the turn from ending before a call has been answered.
    pub fn hold(&self) -> Result<Hold> {
        let turn = self.calls.token();
        if self.calls.is_closed() {
            Err(Error::TurnOver)
        } else {
            Ok(Hold { key: None, turn: Some(turn) })
        }
    }

    /// Reports the progress that is buffered, so that it comes before whatever the turn does next.
    pub fn flush_progress(&self, system: &System, turn: TurnId) {
        let progress = self.progress.take();
        if !progress.is_empty() {
            system.post(turn.thread(), Input::Report(Report::Progress(turn, progress)));
        }
    }
}

pub(super) struct Attempt {
    pub system: Arc<System>,
    pub thread: ThreadId,
    pub owner: Owner,
    pub ticket: u64,
    pub spec: Box<SessionSpec>,
    /// Cancelled when the budget has granted the turn.
    pub granted: CancellationToken,
    pub steering: Arc<Steering>,
    /// Cancelled when the actor gives the attempt up, dies or halts.
    pub released: CancellationToken,
    /// Cancelled to ask the provider to end the turn.
    pub cancel: CancellationToken,
}

impl Attempt {
    pub async fn run(
        self,
        previous: Option<JoinHandle<()>>,
        dispatched: oneshot::Receiver<Box<Dispatch>>,
    ) {
        OptionFuture::from(previous).await;
        let Some(slot) = self.released.run_until_cancelled(self.take_slot()).await.flatten() else {
            return;
        };
        let mut session = self.system.sessions.take(self.owner);
        let is_sound = self.use_slot(&slot, &mut session, dispatched).await;
        self.cancel.cancel();
        let to_close = match session {
            Some(session) if is_sound => self.system.sessions.keep(self.owner, session),
            unsound => unsound,
        };
        // Before the slot is free, so that whoever gets it finds this session idle or closing. A
        // thread's next session waits for the end of this one, whose agent may still be acting.
        if let Some(session) = to_close {
            self.system.spawn(session.close());
        }
        slot.free();
    }

    /// The worktree comes first, so that no slot waits for a repository.
    async fn take_slot(&self) -> Option<Arc<Slot>> {
        if let Err(error) = self.system.ensure_worktree(&self.spec.profile).await {
            self.report(Report::OpenFailed { ticket: self.ticket, error: error.into() });
            return None;
        }
        Some(self.system.slots.take().await)
    }

    /// Returns whether the next attempt may use the session.
    async fn use_slot(
        &self,
        slot: &Arc<Slot>,
        session: &mut Option<OpenSession>,
        dispatched: oneshot::Receiver<Box<Dispatch>>,
    ) -> bool {
        self.report(Report::Seated { ticket: self.ticket });
        let opening = guarded(async {
            self.granted.cancelled().await;
            self.open(session).await
        });
        match self.released.run_until_cancelled(opening).await {
            Some(Ok(report)) => self.report(report),
            Some(Err(error)) => {
                self.report(Report::OpenFailed { ticket: self.ticket, error });
                return false;
            }
            None => return true,
        }
        match (self.released.run_until_cancelled(dispatched).await, session) {
            (Some(Ok(dispatch)), Some(open)) => {
                self.run_turn(&mut *open.session, *dispatch, slot).await
            }
            (_, _) => true,
        }
    }

    fn report(&self, report: Report) {
        self.system.post(self.thread, Input::Report(report));
    }

    async fn open(&self, held: &mut Option<OpenSession>) -> Result<Report, ProviderError> {
        if let Some(dead) = held.take_if(|held| !held.session.is_usable()) {
            // A task of its own, so that it finishes even if this attempt is released.
            self.system.spawn(dead.close());
        }
        let (open, history_lost) = match held {
            Some(open) => (open, false),
            None => {
                // No agent starts for an item that a crash could still take back.
                self.system.store.sync().await?;
                let open = self.open_session().await?;
                let history_lost = open.session.history_lost();
                (held.insert(open), history_lost)
            }
        };
        Ok(Report::Opened { ticket: self.ticket, session: open.session.state(), history_lost })
    }

    async fn open_session(&self) -> Result<OpenSession, ProviderError> {
        let (settings, profile) = (&self.system.settings, &self.spec.profile);
        settings.policy.check_agent(&profile.agent).map_err(ProviderError::fatal)?;
        let context = SessionContext {
            branch: profile.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            store: self.system.store.name.clone(),
            thread: self.thread,
            name: profile.name.clone(),
            team: profile.team.as_ref().map(|team| team.name.clone()),
            cwd: profile.cwd.clone(),
            metadata: profile.metadata.clone(),
            state: self.spec.state.clone(),
        };
        let provider = settings.providers[&profile.agent].clone();
        let open = async move { provider.open(context).await };
        self.system.open_session(self.thread, open.boxed()).await
    }

    /// Runs the turn and reports its end. Returns whether the provider itself ended it.
    async fn run_turn(
        &self,
        session: &mut dyn AnySession,
        dispatch: Dispatch,
        slot: &Arc<Slot>,
    ) -> bool {
        let id = dispatch.start.envelope.turn;
        let span = tracing::info_span!(
            "turn",
            thread = %self.thread,
            turn = %id,
            agent = self.spec.profile.agent,
            attempt = dispatch.start.envelope.attempt,
            items = ?dispatch.items.iter().map(|record| record.item.id).collect::<Vec<_>>(),
            ok = tracing::field::Empty,
        );
        let scope =
            TurnScope { slot: slot.clone(), progress: Arc::default(), calls: TaskTracker::new() };
        let work = guarded(async {
            let turn = self.prepare(dispatch, &scope).await?;
            let reply = self.drive(session, turn, &scope.progress).await;
            Ok((reply, session.state()))
        });
        let work = work.instrument(span.clone());
        let (result, state, confirmed) = match self.released.run_until_cancelled(work).await {
            Some(Ok((reply, state))) => (reply.map(Into::into), Some(state), true),
            Some(Err(error)) => (Err(error), None, false),
            None => return false,
        };
        span.record("ok", result.is_ok());
        let saw_cancel = self.cancel.is_cancelled();
        scope.flush_progress(&self.system, id);
        scope.calls.close();
        let aftermath = async {
            scope.calls.wait().await;
            // If the store fails here, the machine notices the gap.
            if let Ok(Some(found)) = self.system.inspect(&self.spec.profile).await {
                self.report(Report::Inspected(id, found));
            }
        };
        if self.released.run_until_cancelled(aftermath).await.is_none() {
            return false;
        }
        self.report(Report::Ended { turn: id, result, saw_cancel, session: state });
        confirmed
    }

    async fn drive(
        &self,
        session: &mut dyn AnySession,
        turn: Turn,
        progress: &ProgressBuffer,
    ) -> Result<String, ProviderError> {
        let id = turn.envelope().turn;
        if self.cancel.is_cancelled() {
            return Err(ProviderError::retryable("cancelled before it began"));
        }
        let mut reply = pin!(session.run(turn));
        if let std::task::Poll::Ready(reply) = futures::poll!(&mut reply) {
            return reply;
        }
        self.report(Report::Entered(id));
        let flushing = async {
            loop {
                progress.filled().await;
                self.report(Report::Progress(id, progress.take()));
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
        };
        tokio::select! {
            reply = reply => reply,
            never = flushing => never,
        }
    }

    async fn prepare(&self, dispatch: Dispatch, scope: &TurnScope) -> Result<Turn> {
        let Dispatch { start, items, briefing, permissions, must_ask, needs_plan, team_rests } =
            dispatch;
        let start = Arc::unwrap_or_clone(start);
        let briefing = match briefing {
            Some(briefing) => Some(self.brief(briefing, needs_plan).await?),
            None => None,
        };
        Ok(Turn::from(TurnParts {
            tools: (self.system.settings.bind_tools)(
                self.system.clone(),
                start.envelope.turn,
                scope.clone(),
            ),
            envelope: start.envelope,
            mail: self.system.store.all_mail(&items).await?,
            briefing,
            permissions,
            must_ask,
            needs_plan,
            team_rests,
            steering: self.steering.clone(),
            model: start.model,
            mode: start.mode,
            cancellation: self.cancel.clone(),
            progress: scope.progress.clone(),
        }))
    }

    async fn brief(&self, briefing: thread::Briefing, needs_plan: bool) -> Result<Briefing> {
        let thread::Briefing { profile, teams, history_lost } = briefing;
        let (leads, archived) = match teams.led {
            Some((team, Leading::Active)) => (Some(team), None),
            Some((team, Leading::Closing | Leading::Retired)) => (None, Some(team.name)),
            None => (None, None),
        };
        Ok(Briefing {
            thread: self.thread,
            name: profile.name.clone(),
            parent: profile.parent,
            member_of: self.snapshot(teams.member_of).await?,
            leads: self.snapshot(leads).await?,
            archived,
            needs_plan,
            branch: profile.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            agents: self.system.settings.providers.keys().cloned().collect(),
            history_lost,
        })
    }

    /// Read from the store, so that a turn does not depend on the team's actor being well.
    async fn snapshot(&self, team: Option<TeamRef>) -> Result<Option<TeamSnapshot>> {
        let Some(TeamRef { id, name }) = team else { return Ok(None) };
        Ok(Some(TeamSnapshot { name, members: self.system.store.roster(id).await? }))
    }
}

/// Turns a panic in a provider's code into an error. Whatever panicked is not used again.
async fn guarded<T>(
    work: impl Future<Output = Result<T, ProviderError>>,
) -> Result<T, ProviderError> {
    let panicked = |panic: Box<_>| {
        ProviderError::retryable(format!("the provider panicked: {}", panic_message(&*panic)))
    };
    AssertUnwindSafe(work).catch_unwind().await.map_err(panicked)?
}
