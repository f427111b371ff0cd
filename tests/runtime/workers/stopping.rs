//! What a coordinator's shutdown does to the sessions on its workers.

use std::sync::Arc;

use parking_lot::Mutex;
use teamwake::provider::{Provider, Reporter, Session, SessionContext, Turn};
use tokio::time::Instant;

use super::{Fleet, LEASE, pass};
use crate::{
    far::{Far, Machine, Network},
    rig::*,
};

/// The scripted provider, whose sessions take a second to close. It keeps the latest reporter.
#[derive(Clone)]
struct Slow<T>(T, Arc<Mutex<Reporter>>);

impl<P: Provider> Provider for Slow<P> {
    type Session = Slow<P::Session>;

    async fn open(&self, context: SessionContext) -> Result<Self::Session, ProviderError> {
        *self.1.lock() = context.reporter().clone();
        Ok(Slow(self.0.open(context).await?, self.1.clone()))
    }
}

impl<S: Session> Session for Slow<S> {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        self.0.run(turn).await
    }

    async fn close(self) {
        pass(SECOND).await;
        self.0.close().await;
    }
}

async fn start() -> (Fleet, Far, Arc<Mutex<Reporter>>) {
    let (fleet, reporter) = (Fleet::new().await, Arc::<Mutex<Reporter>>::default());
    let provider = Slow(fleet.agents.clone(), reporter.clone());
    let far = fleet.connect(Machine::without_disk("a").worker().agent("far", provider)).await;
    (fleet, far, reporter)
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_returns_once_the_agents_on_workers_have_ended() {
    let (fleet, _far, _) = start().await;
    fleet.far_root().await.2.reply("idle from now on").await;
    let _cut_off = fleet.far_root().await;
    assert_eq!(fleet.agents.open_sessions(), 2);

    fleet.runtime.shutdown(SECOND).await.unwrap();
    assert_eq!(fleet.agents.open_sessions(), 0);
}

#[tokio::test(start_paused = true)]
async fn what_an_agent_on_a_worker_said_just_before_a_shutdown_is_kept() {
    let (fleet, _far, reporter) = start().await;
    let (lead, _, turn) = fleet.lead().await;
    let alice = turn.ok(TeamSpawn::new("alice", "work").agent("far")).await.thread;
    fleet.turn(alice).await.reply("started").await;
    turn.ok(ThreadWait::new()).await;
    turn.reply("").await;

    reporter.lock().say("it fails");
    fleet.runtime.shutdown(SECOND).await.unwrap();
    let fleet = fleet.crash().await;
    assert_eq!(fleet.turn(lead).await.texts(), ["[Said after its turn had ended]\nit fails"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_worker_holds_up_a_shutdown_for_a_third_of_the_lease() {
    let (fleet, far, _) = start().await;
    fleet.far_root().await.2.reply("idle from now on").await;
    far.set(Network::Silent);

    let asked_at = Instant::now();
    fleet.runtime.shutdown(SECOND).await.unwrap();
    assert_eq!(asked_at.elapsed().as_secs(), (LEASE / 3).as_secs());
}
