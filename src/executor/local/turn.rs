//! The last stage of an attempt: the provider runs the turn, and its progress and end are reported.

use std::{convert::Infallible, pin::pin, sync::Arc, task::Poll, time::Duration};

use tracing::Instrument;

use super::{
    attempt::{AttemptTask, SessionFate, catch_provider_panic},
    sessions::OpenSession,
    slots::Slot,
};
use crate::{
    domain::{ProviderError, ProviderErrorKind, Result, TurnId},
    executor::{Coordinator, TurnControl, TurnScope, TurnTexts},
    machine::message::attempt::{Dispatch, Report},
    provider::{AnySession, ProgressBuffer, ThreadContext, Tools, Turn, TurnParts},
};

/// The least time between two commits of one turn's progress, or of its calls.
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

struct LocalTurn {
    id: TurnId,
    slot: Arc<Slot>,
    progress: Arc<ProgressBuffer>,
    coordinator: Arc<dyn Coordinator>,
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
                self.coordinator.report(self.id.thread(), Report::Progress(self.id, notes));
            }
        });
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
            coordinator: self.handle.coordinator.clone(),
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
            start, agent, resumes, permissions, must_ask, needs_plan, team_rests, ..
        } = dispatch;
        let start = Arc::unwrap_or_clone(start);
        let (id, coordinator) = (start.envelope.turn, &self.handle.coordinator);
        Ok(Turn::from(TurnParts {
            thread,
            resumes,
            tools: Tools::new(coordinator.clone().tools(id, agent, scope.clone()), progress),
            journal: coordinator.clone().journal(self.thread, Some((id, scope))),
            envelope: start.envelope,
            mail,
            briefing,
            permissions,
            must_ask,
            needs_plan,
            team_rests,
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
