//! The same checker on the real actors, which the simulation does not see: random load on a
//! multi-threaded runtime, with providers and actors that panic.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

use super::{checker::Checker, disk::Disk};
use crate::{
    domain::{Envelope, EventKind, Limit, ProviderError, Scope, Status, TurnId},
    provider::Turn,
    runtime::Runtime,
    store::{MemoryStore, writes_of_backup},
};

static FAULTY: AtomicBool = AtomicBool::new(false);

/// Whether a fault strikes now.
fn sometimes(one_in: u32) -> bool {
    FAULTY.load(Ordering::SeqCst) && fastrand::u32(..one_in) == 0
}

/// An actor traces each decision just before it commits it, which is the worst moment to die.
struct Saboteur;

impl<S: tracing::Subscriber> Layer<S> for Saboteur {
    fn on_event(&self, _: &tracing::Event<'_>, _: Context<'_, S>) {
        if sometimes(150) {
            std::panic::resume_unwind(Box::new("sabotage"));
        }
    }
}

fn tool_call() -> (&'static str, Value) {
    let (name, flag) = (["a", "b", "c"][fastrand::usize(..3)], fastrand::bool());
    match fastrand::u32(..16) {
        0 | 1 => ("team_create", json!({"name": name})),
        2..5 => ("team_spawn", json!({"name": name, "prompt": "work"})),
        5 => ("thread_spawn", json!({"prompt": "work", "group": name})),
        6 | 7 => (
            "team_message",
            json!({"to": name, "text": "news", "steer": flag, "ask": fastrand::bool()}),
        ),
        8 => ("team_message", json!({"to": "lead", "text": "news", "report": flag})),
        9 => ("team_broadcast", json!({"text": "news", "wake": flag})),
        10 => ("team_tasks_add", json!({"tasks": [{"content": "a task", "assignee": name}]})),
        11 => ("thread_wait", json!({"timeout_s": 0.01})),
        12 => ("team_results", json!({})),
        13 => ("team_shutdown", json!({"member": name, "force": flag})),
        14 => ("team_claim", json!({})),
        _ => ("team_cleanup", json!({"force": flag})),
    }
}

async fn agent(
    turn: Turn,
    seen: Arc<Mutex<HashMap<TurnId, Envelope>>>,
) -> Result<String, ProviderError> {
    seen.lock().insert(turn.envelope().turn, turn.envelope().clone());
    while FAULTY.load(Ordering::SeqCst) && !sometimes(6) {
        let (tool, arguments) = tool_call();
        // Some calls are given up half way.
        let _ = tokio::time::timeout(
            Duration::from_millis(fastrand::u64(..30)),
            turn.tools().call_json(tool, arguments),
        )
        .await;
    }
    if sometimes(20) {
        std::panic::resume_unwind(Box::new("a provider's panic"));
    }
    if sometimes(20) {
        Err(ProviderError::retryable("down"))
    } else {
        Ok(if sometimes(2) { "a reply" } else { "" }.into())
    }
}

async fn disturb(runtime: &Runtime) {
    let mut roots = Vec::new();
    for _ in 0..400 {
        if roots.len() < 6 || sometimes(20) {
            roots.extend(runtime.create_thread("agent").await);
        }
        let root = &roots[fastrand::usize(..roots.len())];
        let _ = match fastrand::u32(..20) {
            0 if sometimes(2) => root.pause(Scope::Tree).await,
            0 => root.suspend(Scope::Tree).await,
            1 | 2 => root.resume(Scope::Tree).await,
            3 => root.interrupt(Scope::Tree).await,
            4 if sometimes(3) => root.stop().await.map(drop),
            _ => root.prompt("work").await.map(drop),
        };
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

/// Resumes whatever is held, until the store shows that all is at rest.
async fn heal(runtime: &Runtime) -> Disk {
    loop {
        let mut disk = Disk::default();
        for write in writes_of_backup(&runtime.export().await.unwrap()) {
            disk.apply(write);
        }
        let restless: Vec<_> = disk
            .threads
            .iter()
            .filter(|(_, thread)| !matches!(thread.presence.status, Status::Idle | Status::Stopped))
            .collect();
        if restless.is_empty() && disk.signals.is_empty() {
            return disk;
        }
        for (id, _) in restless {
            runtime.thread(*id).await.unwrap().resume(Scope::Thread).await.unwrap();
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn the_real_actors_keep_the_guarantees_under_random_load_and_panics() {
    let actors = Targets::new().with_target("teamwake::actors::driver", tracing::Level::TRACE);
    tracing_subscriber::registry().with(Saboteur.with_filter(actors)).init();
    let seen = Arc::<Mutex<HashMap<_, _>>>::default();
    let shared = seen.clone();
    let builder = Runtime::builder().memory_store(MemoryStore::new()).limit(Limit::TreeThreads, 8);
    let builder =
        builder.batch_window(Duration::from_millis(1)).idle_timeout(Duration::from_millis(10));
    let runtime = builder
        .agent("agent", move |turn: Turn| agent(turn, shared.clone()))
        .start()
        .await
        .unwrap();

    FAULTY.store(true, Ordering::SeqCst);
    disturb(&runtime).await;
    FAULTY.store(false, Ordering::SeqCst);
    let disk = tokio::time::timeout(Duration::from_secs(300), heal(&runtime))
        .await
        .expect("it never comes to rest");

    let events: Vec<_> =
        runtime.events(0).take(runtime.last_event() as usize).try_collect().await.unwrap();
    let restarts = events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::ActorRestarted { .. }))
        .count();
    let mut checker = Checker::new(None);
    checker.host_resumed();
    for event in events {
        let started = if let EventKind::TurnStarted { turn, .. } = event.kind {
            seen.lock().remove(&turn)
        } else {
            None
        };
        checker.event(event.kind);
        if let Some(envelope) = started {
            checker.dispatched(&envelope);
        }
    }
    checker.finish(&disk);
    assert!(seen.lock().is_empty(), "a provider got a turn that was never stored");
    assert!(restarts > 0 && checker.archived() > 0);
    println!(
        "{} turns, {restarts} actor restarts, {} teams archived",
        checker.turns(),
        checker.archived()
    );
}
