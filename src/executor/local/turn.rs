//! The last stage of an attempt: the provider runs the turn, and its progress and end are reported.

use std::{convert::Infallible, pin::pin, sync::Arc, task::Poll, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tracing::Instrument;

use super::{
    LocalExecutor,
    attempt::{AttemptHandle, AttemptTask, SessionFate, catch_provider_panic},
    sessions::OpenSession,
    slots::Slot,
};
use crate::{
    domain::{AgentSpec, ProviderError, ProviderErrorKind, Result, Task, TurnId, transcript::Note},
    executor::{TurnControl, TurnScope, TurnTexts},
    machine::message::attempt::{CheckEnd, Dispatch, Report},
    provider::{AnySession, ProgressBuffer, Submission, ThreadContext, Tools, Turn, TurnParts},
};

/// The least time between two commits of one turn's progress, or of its calls.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);
/// How often a turn whose task is being checked shows a sign of life, so that it is not stalled.
const LIFE_EVERY: Duration = Duration::from_secs(1);

struct LocalTurn {
    id: TurnId,
    slot: Arc<Slot>,
    progress: Arc<ProgressBuffer>,
    attempt: Arc<AttemptHandle>,
    executor: Arc<LocalExecutor>,
    thread: Arc<ThreadContext>,
    agent: Arc<AgentSpec>,
}

impl LocalTurn {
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

impl TurnControl for LocalTurn {
    fn lend_slot(&self) {
        self.slot.lend();
    }

    fn retake_slot(&self) {
        self.slot.retake();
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
        async move {
            tokio::select! {
                end = self.executor.check(&self.agent, work) => Some(end),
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
        slot: &Arc<Slot>,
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
        let scope = TurnScope::new(Arc::new(LocalTurn {
            id,
            slot: slot.clone(),
            progress: progress.clone(),
            attempt: self.handle.clone(),
            executor: self.executor.clone(),
            thread: thread.clone(),
            agent: dispatch.agent.clone(),
        }));
        let work = catch_provider_panic(async {
            let turn = self.prepare(thread, dispatch, scope.clone(), progress.clone()).await?;
            let reply = self.call_provider(session, turn, &progress).await;
            Ok((reply, session.state()))
        });
        let (result, state, fate) = match self.unless_released(work.instrument(span.clone())).await
        {
            Some(Ok((reply, state))) => (reply.map(Into::into), Some(state), SessionFate::Keep),
            Some(Err(error)) => (Err(error), None, SessionFate::Close),
            None => return SessionFate::Close,
        };
        span.record("ok", result.is_ok());
        let saw_cancel = self.handle.cancelled.is_cancelled();
        let is_full =
            result.as_ref().is_err_and(|error| error.kind == ProviderErrorKind::ContextFull);

        scope.flush_progress();
        open.relay.flush_reports();
        if self.unless_released(self.finish_calls_and_inspect(id, &scope)).await.is_none() {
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
            team_rests,
            reminders,
            questions,
            ..
        } = dispatch;
        let start = Arc::unwrap_or_clone(start);
        let (id, coordinator) = (start.envelope.turn, &self.handle.coordinator);
        Ok(Turn::from(TurnParts {
            thread,
            resumes,
            owed,
            tools: Tools::new(coordinator.clone().tools(id, agent, scope.clone()), progress),
            journal: coordinator.clone().journal(self.thread, Some((id, scope))),
            envelope: start.envelope,
            mail,
            briefing,
            permissions,
            must_ask,
            needs_plan,
            team_rests,
            reminders,
            questions,
            steering: self.handle.steering.clone(),
            model: start.model,
            mode: start.mode,
            cancellation: self.handle.cancelled.clone(),
        }))
    }

    async fn call_provider(
        &self,
        session: &mut dyn AnySession,
        turn: Turn,
        progress: &ProgressBuffer,
    ) -> Result<String, ProviderError> {
        let id = turn.envelope().turn;
        if self.handle.cancelled.is_cancelled() {
            return Err(ProviderError::retryable("cancelled before it began"));
        }
        // Polled once first, so that `Began` is reported only when the provider's code has run.
        let mut reply = pin!(session.run(turn));
        if let Poll::Ready(reply) = futures::poll!(&mut reply) {
            return reply;
        }
        self.report(Report::Began(id));
        let flush = || progress.flush(|notes| self.report(Report::Progress(id, notes)));
        // Each has its own pace, so that recording a call never delays what the provider reports.
        tokio::select! {
            biased;
            reply = reply => reply,
            never = flush_after_each(|| progress.reported(), flush) => match never {},
            never = flush_after_each(|| progress.noted(), flush) => match never {},
        }
    }

    /// Lets the machine learn all that the turn did before it learns of its end: what its tool calls
    /// set going, and which files it changed.
    async fn finish_calls_and_inspect(&self, turn: TurnId, scope: &TurnScope) {
        scope.end_calls().await;
        scope.flush_progress();
        // If this fails, the machine sees a turn that was not inspected, and doubts its changes.
        if let Ok(Some(found)) = self.handle.coordinator.inspect(&self.spec.profile).await {
            self.report(Report::Inspected(turn, found));
        }
    }
}

async fn flush_after_each<Wait: Future>(wait: impl Fn() -> Wait, flush: impl Fn()) -> Infallible {
    loop {
        wait().await;
        flush();
        tokio::time::sleep(PROGRESS_EVERY).await;
    }
}
