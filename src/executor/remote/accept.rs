//! A worker's life on the coordinator: it joins, connects again, and leaves.
//!
//! A worker ends its agents when it has had no answer for two thirds of the lease. The coordinator
//! gives it up when it has heard nothing for the whole. So no thread runs in two places.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::{Presence, Remote};
use crate::{
    domain::{Error, EventKind, Result, Text, clip},
    executor::{Coordinator, Executor},
    machine::message::attempt::{Report, SessionNews},
    protocol::{
        Cancel, Connection, Incoming,
        greeting::{GREET_WITHIN, Hello, Ping, Pong, Welcome},
        turns::{Drain, News, OfTurn, ReadJournal, millis},
    },
};

/// Above what a session's own reporter lets through, so that no text is cut a second time.
const NEWS_BYTES: usize = 512 << 10;

/// One worker's link, with what it takes to act on its messages.
#[derive(Clone)]
struct Peer {
    executor: Arc<Executor>,
    coordinator: Arc<dyn Coordinator>,
    worker: Arc<Remote>,
}

impl Executor {
    /// Returns when the connection has ended. The worker's link may go on over another.
    pub async fn serve_worker(
        self: Arc<Self>,
        coordinator: Arc<dyn Coordinator>,
        mut connection: Connection,
    ) {
        let Ok(Some((id, hello))) = timeout(GREET_WITHIN, connection.await_hello()).await else {
            return;
        };
        let hello = match coordinator.check_running().and(hello) {
            Ok(hello) => hello,
            Err(refusal) => return connection.answer_hello(id, Err(refusal)).await,
        };
        let is_unused = |name: &String| {
            coordinator
                .agent_spec(name)
                .is_none_or(|agent| !agent.is_remote || agent.provider != *name)
        };
        let is_unused_check = |name: &&String| {
            let function = coordinator.agent_spec(name).and_then(|it| it.check_function.clone());
            function.as_ref() != Some(name) || self.code.lock().checks.contains_key(*name)
        };
        let mut welcome = Welcome {
            link: None,
            received: 0,
            lease_ms: millis(self.workers.lease),
            unused_agents: hello.agents.iter().filter(|name| is_unused(name)).cloned().collect(),
            unused_checks: hello.checks.iter().filter(is_unused_check).cloned().collect(),
        };
        let counted = hello.resume.as_ref().map_or(0, |resume| resume.received);
        let peer = match self.find_link(hello, coordinator) {
            Ok(Some(peer)) => peer,
            Ok(None) => return connection.answer_hello(id, Ok(welcome)).await,
            Err(refusal) => return connection.answer_hello(id, Err(refusal)).await,
        };

        let Remote { link, link_id, state, carrier, .. } = &*peer.worker;
        let broken = CancellationToken::new();
        let _break_if_dropped = broken.clone().drop_guard();
        std::mem::replace(&mut state.lock().connection, broken.clone()).cancel();
        // The earlier connection has now stopped reading, so the count is final.
        let _carrier = carrier.lock().await;
        peer.on_frame();
        peer.executor.workers.changed.notify_waiters();
        (welcome.link, welcome.received) = (Some(link_id.clone()), link.received());
        let carrying = async {
            connection.answer_hello(id, Ok(welcome)).await;
            link.carry(connection, counted, || peer.on_frame(), |call| peer.handle(call)).await;
        };
        broken.run_until_cancelled(carrying).await;
    }

    /// None if the link that the worker wants to resume has ended.
    fn find_link(
        self: Arc<Self>,
        hello: Hello,
        coordinator: Arc<dyn Coordinator>,
    ) -> Result<Option<Peer>> {
        if let Some(resume) = &hello.resume {
            return Ok(match self.workers.presence(&hello.name) {
                Presence::Linked(worker) if worker.link_id == resume.link => {
                    Some(Peer { executor: self, coordinator, worker })
                }
                Presence::Linked(_) | Presence::Awaited | Presence::Gone => None,
            });
        }
        let sessions = self.sessions.for_worker(hello.sessions);
        let worker = Remote::new(hello, sessions, self.workers.room_freed.clone());
        while let Err(earlier) = self.workers.join(&worker) {
            if !earlier.state.lock().connection.is_cancelled() {
                return Err(Error::NoWorker(format!(
                    "a worker called {} is connected already; each needs a name of its own",
                    worker.name
                )));
            }
            // A worker asks for a new link only once it has ended all agents of its last.
            earlier.link.end("it has started again");
        }
        let peer = Peer { executor: self, coordinator, worker };
        peer.executor.tasks.spawn(peer.clone().watch());
        Ok(Some(peer))
    }
}

impl Peer {
    /// Follows the worker from when it joins until it has left.
    async fn watch(self) {
        let Self { executor, coordinator, worker } = &self;
        let name = || worker.name.clone();
        tracing::info!(worker = name(), "a worker has joined");
        coordinator.clone().emit(EventKind::WorkerJoined { worker: name() });
        let tidy = async {
            executor.directories(&**coordinator).tidy(worker).await;
            worker.link.ended().await;
        };
        tokio::select! {
            () = tidy => {}
            () = self.lease_lapsed() => worker.link.end("its lease has lapsed"),
            () = executor.halted.cancelled() => worker.link.end("its coordinator has stopped"),
        }
        let cause = worker.link.ended().await.to_owned();
        let was_leaving = worker.state.lock().is_draining;
        if was_leaving || executor.halted.is_cancelled() {
            tracing::info!(worker = name(), cause, "a worker has left");
        } else {
            tracing::warn!(worker = name(), cause, "a worker is lost");
        }
        coordinator.clone().emit(EventKind::WorkerLeft { worker: name(), cause });
        executor
            .workers
            .leave(worker, if was_leaving { Duration::ZERO } else { executor.workers.lease });
        worker.sessions.close_all().await;
    }

    async fn lease_lapsed(&self) {
        let deadline = || self.worker.state.lock().heard_at + self.executor.workers.lease;
        while Instant::now() < deadline() {
            sleep_until(deadline()).await;
        }
    }

    /// A coordinator that another may have replaced must not keep a worker's agents alive.
    fn on_frame(&self) {
        match self.coordinator.check_running() {
            Ok(()) => self.worker.state.lock().heard_at = Instant::now(),
            Err(_) => self.worker.link.end("its coordinator has stopped"),
        }
    }

    fn handle(&self, call: Incoming) {
        if call.method.starts_with("turn/") {
            return self.pass_to_turn(call);
        }
        let answer = self.worker.link.answer(&call);
        let handled = if call.is::<Ping>() {
            call.params().map(|ping| self.on_ping(ping))
        } else if call.is::<Cancel>() {
            // Only a turn's requests are worth cancelling, and each turn knows its own.
            for turn in self.worker.state.lock().turns.values() {
                let _ = turn.send(call.clone());
            }
            Ok(())
        } else if call.is::<News>() {
            call.params().map(|news| self.on_news(news))
        } else if call.is::<Drain>() {
            call.params().map(|drain| self.on_drain(drain))
        } else if call.is::<ReadJournal>() {
            let reading = self.clone().read_journal(call);
            self.executor.tasks.spawn(async { answer.send(reading.await) });
            return;
        } else {
            Err(call.unknown())
        };
        answer.send(handled);
    }

    fn on_ping(&self, Ping { at_ms, received }: Ping) {
        let link = &self.worker.link;
        link.note_counted(received);
        link.beat(&Pong { at_ms, received: link.received() });
    }

    /// A worker reaches only the turns that it runs. Any other is over, as far as it is concerned.
    fn pass_to_turn(&self, call: Incoming) {
        let turn =
            call.params().map(|OfTurn { turn }| self.worker.state.lock().turns.get(&turn).cloned());
        let (call, refusal) = match turn {
            Ok(Some(turn)) => match turn.send(call) {
                Ok(()) => return,
                Err(unsent) => (unsent.0, Error::TurnOver),
            },
            Ok(None) => (call, Error::TurnOver),
            Err(malformed) => (call, malformed),
        };
        self.worker.link.answer(&call).refuse(refusal);
    }

    fn on_news(&self, News { session, news }: News) {
        let thread = self.worker.state.lock().threads.get(&session).copied();
        let news = match news {
            SessionNews::Said(text) => SessionNews::Said(clip(text, NEWS_BYTES)),
            SessionNews::Warning(cause) => SessionNews::Warning(clip(cause, NEWS_BYTES)),
            SessionNews::TotalCost(_) => news,
        };
        if let Some(thread) = thread {
            self.coordinator.report(thread, Report::Session(news));
        }
    }

    async fn read_journal(self, call: Incoming) -> Result<Vec<Text>> {
        let ReadJournal { session } = call.params()?;
        let thread =
            self.worker.state.lock().threads.get(&session).copied().ok_or(Error::TurnOver)?;
        self.coordinator.journal(thread, None).0.read().await
    }

    fn on_drain(&self, Drain { grace_ms }: Drain) {
        self.worker.state.lock().is_draining = true;
        self.executor.workers.changed.notify_waiters();
        self.executor.tasks.spawn(self.clone().drain(Duration::from_millis(grace_ms)));
    }

    /// The worker leaves once each of its turns has ended, and what it did is stored.
    async fn drain(self, grace: Duration) {
        let worker = &self.worker;
        let turns_ended = async {
            if timeout(grace, worker.emptied()).await.is_err() {
                worker.out_of_time.cancel();
                worker.emptied().await;
            }
        };
        tokio::select! {
            _ = async { tokio::join!(worker.sessions.close_all(), turns_ended) } => {}
            _ = worker.link.ended() => {}
        }
        worker.link.end("it has drained");
    }
}
