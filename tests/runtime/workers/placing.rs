//! Which worker a thread runs on, and what it holds while it waits for one.

use teamwake::provider::{Provider, Session, SessionContext, Turn};

use super::{Fleet, pass};
use crate::{far::Machine, rig::*};

#[tokio::test(start_paused = true)]
async fn a_thread_waits_for_a_worker_with_no_slot_no_attempt_and_no_deadline() {
    let configure = |builder: Builder| builder.limit(Limit::ConcurrentTurns, 1).max_attempts(1);
    let fleet = Fleet::with(configure).await;
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    thread.prompt("first").await.unwrap();
    pass(HOUR).await;

    let info = thread.info().await.unwrap();
    let cause = "no worker that has the agent far is connected";
    assert_eq!((info.status, info.waits_for_worker.as_deref()), (Status::Starting, Some(cause)));
    assert!(fleet.runtime.metrics().contains("teamwake_threads_awaiting_worker 1\n"));
    fleet.root().await.2.reply("the one slot was free").await;
    thread.prompt("second").await.unwrap();

    let _far = fleet.start(&Machine::new("a")).await;
    let turn = fleet.turn(thread.id()).await;
    assert_eq!((turn.texts(), turn.envelope().attempt), (vec!["first", "second"], 1));
    assert_eq!(thread.info().await.unwrap().waits_for_worker, None);
    let metrics = fleet.runtime.metrics();
    for line in [
        "threads_awaiting_worker 0",
        r#"workers{status="connected"} 1"#,
        r#"worker_turns{worker="a"} 1"#,
    ] {
        assert!(metrics.contains(&format!("teamwake_{line}\n")), "{metrics}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_thread_whose_work_is_withdrawn_waits_no_longer() {
    let fleet = Fleet::new().await;
    let (_, team, lead) = fleet.lead().await;
    let member = lead.ok(TeamSpawn::new("alice", "work").agent("far")).await.thread;
    pass(HOUR).await;
    team.cleanup().force().await.unwrap();

    assert_eq!(fleet.info(member).await.waits_for_worker, None);
    let _far = fleet.start(&Machine::new("a")).await;
    fleet.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_full_worker_gets_no_more_and_a_new_one_takes_what_waits() {
    let fleet = Fleet::new().await;
    let small = |name| {
        Machine::without_disk(name).worker().agent("far", fleet.agents.clone()).max_sessions(1)
    };
    let _first = fleet.connect(small("a")).await;
    let (one, _, turn) = fleet.far_root().await;
    let [two, three] = [(); 2].map(|()| fleet.runtime.create_thread("far"));
    let (two, three) = (two.await.unwrap(), three.await.unwrap());
    two.prompt("begin").await.unwrap();
    fleet.no_turn().await;
    assert_eq!(
        fleet.info(two.id()).await.waits_for_worker.unwrap(),
        "every worker that has the agent far is full"
    );

    let _second = fleet.connect(small("b")).await;
    let _busy = fleet.turn(two.id()).await;
    assert_eq!(fleet.worker_of(two.id()).await, "b");

    // An idle session makes room, and its thread then waits for its own worker.
    turn.reply("done").await;
    let _busy_too = fleet.prompt(three.id(), "begin").await;
    assert_eq!(fleet.agents.open_sessions(), 2);
    one.prompt("more").await.unwrap();
    fleet.no_turn().await;
    assert_eq!(fleet.info(one.id()).await.waits_for_worker.unwrap(), "the worker a is full");
}

#[tokio::test(start_paused = true)]
async fn a_child_stays_with_the_directory_that_it_shares_even_on_a_full_worker() {
    let (fleet, dir) = (Fleet::new().await, tempfile::tempdir().unwrap());
    let machine = Machine::new("a");
    let _first =
        fleet.connect(machine.worker().agent("far", fleet.agents.clone()).max_sessions(1)).await;
    let parent = fleet.runtime.create_thread("far").cwd(dir.path()).await.unwrap();
    let turn = fleet.prompt(parent.id(), "begin").await;
    let _second = fleet.start(&Machine::without_disk("b")).await;

    let child = turn.ok(ThreadSpawn::new("work")).await.thread;
    let work = async { fleet.turn(child).await.reply("42").await };
    let (waited, ()) = tokio::join!(turn.ok(ThreadWait::new()), work);
    assert_eq!(waited.outcomes[0].text, "42");
    assert_eq!(fleet.worker_of(child).await, "a");
}

#[tokio::test(start_paused = true)]
async fn a_tenant_with_few_slots_does_not_fill_the_workers_with_turns_that_wait() {
    let fleet =
        Fleet::with(|builder| builder.quota("small", Quota::unlimited().concurrent_turns(1))).await;
    let _far = fleet
        .connect(
            Machine::without_disk("a").worker().agent("far", fleet.agents.clone()).max_sessions(2),
        )
        .await;
    for _ in 0..5 {
        let thread = fleet.runtime.create_thread("far").tenant("small").await.unwrap();
        thread.prompt("begin").await.unwrap();
    }
    settle().await;
    fleet.far_root().await;
    assert_eq!(fleet.runtime.workers()[0].turns, 2);
}

#[tokio::test(start_paused = true)]
async fn a_directory_that_the_worker_lacks_is_named() {
    let (fleet, machine) = (Fleet::new().await, Machine::new("a"));
    let _far = fleet.start(&machine).await;
    let thread = fleet.runtime.create_thread("far").cwd("/no/such/project").await.unwrap();
    let outcome = thread.prompt("begin").await.unwrap().outcome().await.unwrap();
    assert!(
        outcome.text.contains("on the worker a, there is no directory /no/such/project"),
        "{outcome:?}"
    );
}

struct Broken;

impl Provider for Broken {
    type Session = Pointed;

    async fn open(&self, _: SessionContext) -> Result<Pointed, ProviderError> {
        Err(ProviderError::retryable("it is not installed"))
    }
}

#[tokio::test(start_paused = true)]
async fn new_threads_avoid_a_worker_that_cannot_start_their_agent() {
    let fleet = Fleet::new().await;
    let _good = fleet.start(&Machine::new("good")).await;
    let _running = fleet.far_root().await;
    let _broken =
        fleet.connect(Machine::without_disk("broken").worker().agent("far", Broken)).await;

    for _ in 0..2 {
        let (thread, _, turn) = fleet.far_root().await;
        assert_eq!(fleet.worker_of(thread.id()).await, "good");
        turn.reply("done").await;
    }
    let events = format!("{:?}", fleet.events().await);
    assert!(events.contains("on the worker broken, it is not installed"), "{events}");
}

/// Its state only points to something on its machine.
struct Pointer;
struct Pointed(bool);

impl Provider for Pointer {
    type Session = Pointed;

    async fn open(&self, context: SessionContext) -> Result<Pointed, ProviderError> {
        Ok(Pointed(context.has_moved()))
    }
}

impl Session for Pointed {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        Ok(turn.text().into())
    }

    fn state(&self) -> Option<String> {
        Some("a pointer".into())
    }

    fn history_lost(&self) -> bool {
        self.0
    }
}

#[tokio::test(start_paused = true)]
async fn a_thread_that_has_moved_is_told_how_far_it_had_got_and_only_once() {
    let fleet = Fleet::new().await;
    let start = |name| fleet.connect(Machine::without_disk(name).worker().agent("far", Pointer));
    let thread = fleet.runtime.create_thread("far").await.unwrap();
    let was_told = async || {
        let outcome = thread.prompt("go on").await.unwrap().outcome().await.unwrap();
        outcome.text.starts_with("[teamwake]") && outcome.text.contains("Your last reply was")
    };
    let mut told = Vec::new();
    for name in ["a", "a", "b", "b"] {
        let _far = start(name).await;
        told.push(was_told().await);
    }
    assert_eq!(told, [false, false, true, false]);
    let events = fleet.events().await;
    assert_eq!(
        events.iter().filter(|event| matches!(event, EventKind::SessionLost { .. })).count(),
        1
    );
}
