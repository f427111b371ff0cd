//! The last stage of an attempt: the provider runs the turn, and its progress and end are reported.

use std::{convert::Infallible, pin::pin, sync::Arc, task::Poll, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    Executor,
    attempt::{Attempt, AttemptTask, SessionFate, catch_provider_panic},
    reserve::Reservation,
    sessions::OpenSession,
};
use crate::{
    domain::{
        AgentSpec, EventKind, ProviderError, ProviderErrorKind, Result, Task, TurnId,
        transcript::Note,
    },
    executor::{TurnControl, TurnScope, TurnTexts},
    machine::message::attempt::{CheckEnd, Dispatch, Report},
    provider::{
        AnySession, Briefing, ProgressBuffer, Submission, ThreadContext, Tools, Turn, TurnFacts,
        TurnParts,
    },
};

/// The least time between two commits of one turn's progress, or of its calls.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// How often a turn whose task is being checked shows a sign of life, so that it is not stalled.
const LIFE_EVERY: Duration = Duration::from_secs(1);

struct RunningTurn {
    id: TurnId,
    reserved: Arc<Reservation>,
    progress: Arc<ProgressBuffer>,
    attempt: Arc<Attempt>,
    executor: Arc<Executor>,
    thread: Arc<ThreadContext>,
    agent: Arc<AgentSpec>,
}

impl RunningTurn {
    fn report(&self, notes: Vec<Note>) {
        self.attempt.coordinator.report(self.thread.id, Report::Progress(self.id, notes));
    }

    async fn keep_showing_life(&self) -> Infallible {
        loop {
            tokio::time::sleep(LIFE_EVERY).await;
            self.report(Vec::new());
        }
    }
}

impl TurnControl for RunningTurn {
    fn lend_slot(&self) {
        self.reserved.lend();
    }

    fn retake_slot(&self) {
        self.reserved.retake();
    }

    fn flush_progress(&self) {
        self.progress.flush(|notes| {
            if !notes.is_empty() {
                self.report(notes);
            }
        });
    }

    fn check_task(&self, task: Task, text: String) -> BoxFuture<'_, Option<CheckEnd>> {
        let work =
            Submission { thread: (*self.thread).clone(), task: Some(task), text, value: None };
        // The thread is in a turn, so only an event says that it waits.
        let say_it_waits = |cause: Option<String>| {
            if let Some(cause) = cause {
                let event = EventKind::WorkerAwaited { thread: self.thread.id, cause };
                self.attempt.coordinator.clone().emit(event);
            }
        };
        async move {
            tokio::select! {
                end = self.executor.check(&self.agent, work, &self.reserved, say_it_waits) => end,
                () = self.attempt.cancelled.cancelled() => None,
                never = self.keep_showing_life() => match never {},
            }
        }
        .boxed()
    }
}

impl AttemptTask {
    pub async fn run_turn(
        &self,
        open: &mut OpenSession,
        dispatch: Dispatch,
        reserved: &Arc<Reservation>,
    ) -> SessionFate {
        open.relay.flush();
        let session = &mut *open.session;
        let thread = open.purpose.thread.clone();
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
        let progress = Arc::<ProgressBuffer>::default();
        let scope = TurnScope::new(Arc::new(RunningTurn {
            id,
            reserved: reserved.clone(),
            progress: progress.clone(),
            attempt: self.handle.clone(),
            executor: self.executor.clone(),
            thread: thread.clone(),
            agent: dispatch.agent.clone(),
        }));
        let work = catch_provider_panic(async {
            let turn = self.prepare(thread, dispatch, scope.clone(), progress).await?;
            // A worker says by itself when its provider's code has run.
            let began = || {
                if reserved.worker().is_none() {
                    self.report(Report::Began(id));
                }
            };
            let deliver = |notes| self.report(Report::Progress(id, notes));
            let reply = call_provider(session, turn, began, deliver).await;
            Ok((reply, session.state()))
        });
        let (result, state, fate) = match self.unless_released(work.instrument(span.clone())).await
        {
            Some(Ok((reply, state))) => (reply.map(Into::into), Some(state), SessionFate::Keep),
            Some(Err(error)) => (Err(error), None, SessionFate::Close),
            None => return SessionFate::Abandon,
        };
        span.record("ok", result.is_ok());
        let saw_cancel = self.handle.cancelled.is_cancelled();
        let is_full =
            result.as_ref().is_err_and(|error| error.kind == ProviderErrorKind::ContextFull);

        scope.flush_progress();
        open.relay.flush_reports();
        let finishing = self.finish_calls_and_inspect(id, &scope);
        let Some(inspected) = self.unless_released(Box::pin(finishing)).await else {
            return SessionFate::Abandon;
        };
        // A reply counts only once the files that it speaks of are stored.
        if reserved.is_lost() && (result.is_err() || inspected.is_err()) {
            self.report(Report::TurnLost(id));
            return SessionFate::Close;
        }
        self.report(Report::Ended { turn: id, result, saw_cancel, session: state });
        if is_full { SessionFate::Close } else { fate }
    }

    async fn prepare(
        &self,
        thread: Arc<ThreadContext>,
        dispatch: Dispatch,
        scope: TurnScope,
        progress: Arc<ProgressBuffer>,
    ) -> Result<Turn> {
        let TurnTexts { mail, briefing } = self.handle.coordinator.read_turn(&dispatch).await?;
        let Dispatch {
            start,
            agent,
            resumes,
            owed,
            permissions,
            must_ask,
            needs_plan,
            has_more_mail,
            team_rests,
            reminders,
            questions,
            ..
        } = dispatch;
        let start = Arc::unwrap_or_clone(start);
        let (id, coordinator) = (start.envelope.turn, &self.handle.coordinator);
        let facts = TurnFacts {
            envelope: start.envelope,
            resumes,
            owed,
            mail,
            briefing: briefing.as_ref().map(Briefing::render),
            recap: briefing.and_then(|briefing| briefing.recap).map(|recap| recap.render()),
            model: start.model,
            mode: start.mode,
            permissions,
            must_ask,
            needs_plan,
            has_more_mail,
            team_rests,
            reminders,
            questions,
        };
        Ok(Turn::from(TurnParts {
            thread,
            facts,
            tools: Tools::new(coordinator.clone().tools(id, agent, scope.clone()), progress),
            journal: coordinator.clone().journal(self.thread, Some((id, scope))),
            steering: self.handle.steering.clone(),
            cancellation: self.handle.cancelled.clone(),
        }))
    }

    /// Lets the machine learn all that the turn did before it learns of its end: what its tool calls
    /// set going, and which files it changed. If this fails, the machine sees a turn that was not
    /// inspected, and doubts its changes.
    async fn finish_calls_and_inspect(&self, turn: TurnId, scope: &TurnScope) -> Result<()> {
        scope.end_calls().await;
        scope.flush_progress();
        if let Some(found) = self.directories().inspect(&self.spec.profile).await? {
            self.report(Report::Inspected(turn, found));
        }
        Ok(())
    }
}

/// Runs a turn, and hands what it reports to `deliver` at a bounded pace.
pub(crate) async fn call_provider(
    session: &mut dyn AnySession,
    turn: Turn,
    began: impl FnOnce(),
    deliver: impl Fn(Vec<Note>),
) -> Result<String, ProviderError> {
    if turn.cancellation().is_cancelled() {
        return Err(ProviderError::retryable("cancelled before it began"));
    }
    let progress = turn.progress().clone();
    // Polled once first, so that it has begun only when the provider's code has run.
    let mut reply = pin!(session.run(turn));
    if let Poll::Ready(reply) = futures::poll!(&mut reply) {
        return reply;
    }
    began();
    let flush = || progress.flush(&deliver);
    // Each has its own pace, so that recording a call never delays what the provider reports.
    tokio::select! {
        biased;
        reply = reply => reply,
        never = flush_after_each(|| progress.reported(), flush) => match never {},
        never = flush_after_each(|| progress.noted(), flush) => match never {},
    }
}

async fn flush_after_each<Wait: Future>(wait: impl Fn() -> Wait, flush: impl Fn()) -> Infallible {
    loop {
        wait().await;
        flush();
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}
