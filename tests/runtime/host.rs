//! The host's side: finding things again, events, unloading, and ending the runtime.

use futures::{StreamExt, TryStreamExt};
use teamwake::provider::{Provider, Session, SessionContext, Turn};
use tokio::{runtime::Handle, time::sleep};

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_host_finds_its_threads_and_teams_again() {
    let rig = Rig::new().await;
    for n in 0..300 {
        let thread =
            rig.runtime.create_thread("test").metadata("job", n.to_string()).await.unwrap();
        thread.create_team("crew").metadata("job", n.to_string()).await.unwrap();
    }
    let rig = rig.crash().await;
    let threads: Vec<_> = rig.runtime.threads(None).try_collect().await.unwrap();
    let teams: Vec<_> = rig.runtime.teams(None).try_collect().await.unwrap();
    assert_eq!((threads.len(), teams.len()), (300, 300));
    for (n, (thread, team)) in threads.iter().zip(teams).enumerate() {
        assert_eq!([&thread.metadata["job"], &team.metadata["job"]], [&n.to_string(); 2]);
        assert_eq!((thread.leads, team.lead), (Some(team.id), thread.id));
    }
    assert_eq!(
        rig.runtime.thread("th_9999".parse().unwrap()).await.unwrap_err().code(),
        "unknown_thread"
    );
}

#[tokio::test(start_paused = true)]
async fn events_resume_from_any_number_without_gaps() {
    let rig = Rig::new().await;
    let live = tokio::spawn(rig.runtime.events(0).map(Result::unwrap).collect::<Vec<_>>());
    let (_, team, turn) = rig.lead().await;
    team.add_tasks(vec![NewTask::new("burst"); 1000]).await.unwrap();
    turn.reply("").await;
    let last = rig.runtime.last_event();

    let rig = rig.crash().await;
    let live = live.await.unwrap();
    assert!(live.iter().map(|event| event.seq).eq(1..=last));
    rig.root().await;
    for after in [0, 500, last] {
        let count = rig.runtime.last_event() - after;
        let events: Vec<_> =
            rig.runtime.events(after).take(count as usize).try_collect().await.unwrap();
        assert!(events.iter().map(|event| event.seq).eq(after + 1..=after + count));
        assert!(events.starts_with(&live[after as usize..]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_progress_is_joined_and_its_usage_is_counted() {
    let rig = Rig::new().await;
    let (thread, _, turn) = rig.root().await;
    for _ in 0..10_000 {
        turn.report(Progress::Text("x".repeat(100)));
        turn.report(Progress::Usage(Usage::new(2, 1, 0.5)));
    }
    turn.report(Progress::Usage(Usage::new(0, 0, f64::NAN)));
    turn.reply("").await;
    assert_eq!(thread.info().await.unwrap().usage, Usage::new(20_000, 10_000, 5000.0));
    let text = |event: &EventKind| match event {
        EventKind::Progress { progress: Progress::Text(text), .. } => text.len(),
        _ => 0,
    };
    assert_eq!(rig.events().await.iter().map(text).sum::<usize>(), 1_000_000);
}

#[tokio::test(start_paused = true)]
async fn idle_actors_unload_and_their_handles_load_them_again() {
    agents_in_process();
    let rig = Rig::new().await;
    let tasks = || Handle::current().metrics().num_alive_tasks();
    let at_rest = tasks();
    let (lead, team, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    turn.reply("").await;
    assert!(tasks() > at_rest && rig.agents.open_sessions() == 2);
    sleep(HOUR).await;
    assert_eq!((tasks(), rig.agents.open_sessions()), (at_rest, 0));

    team.message("beta", "again").await.unwrap();
    rig.turn(beta).await.reply("").await;
    let rig = rig.crash().await;
    settle().await;
    assert_eq!(tasks(), at_rest, "start-up loaded an actor with nothing to do");
    assert_eq!(rig.status(lead).await, Status::Idle);
}

#[tokio::test(start_paused = true)]
async fn cleanup_stops_the_actors_of_the_team_and_its_members() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.root().await;
    settle().await;
    let before = Handle::current().metrics().num_alive_tasks();
    turn.ok(TeamCreate::new("crew")).await;
    rig.member(&turn, "beta").await;
    turn.ok(TeamCleanup::new().force(true)).await;
    settle().await;
    assert_eq!(
        (Handle::current().metrics().num_alive_tasks(), rig.agents.open_sessions()),
        (before, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_turns_finish_and_spends_no_attempt_on_the_rest() {
    let rig = Rig::new().await;
    let (quick, finished, turn) = rig.root().await;
    let (slow, _, _cut_off) = rig.root().await;
    let (result, ()) = tokio::join!(rig.runtime.shutdown(30 * SECOND), async {
        sleep(10 * SECOND).await;
        quick.prompt("for the next run").await.unwrap();
        turn.reply("in time").await;
    });
    result.unwrap();
    assert_eq!(rig.agents.open_sessions(), 0);
    assert_eq!(quick.prompt("too late").await.unwrap_err(), Error::Closed);
    rig.no_turn().await;

    let rig = rig.crash().await;
    assert_eq!(rig.ended(finished.id()).await.1, "in time");
    assert_eq!(rig.turn(quick.id()).await.texts(), ["for the next run"]);
    let again = rig.turn(slow.id()).await;
    assert_eq!((again.envelope().attempt, again.envelope().items[0].redelivered), (1, true));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_runtime_leaks_no_task_or_session() {
    agents_in_process();
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    rig.member(&turn, "beta").await.1.ignore_cancellation();
    drop(rig.runtime);
    settle().await;
    assert_eq!((Handle::current().metrics().num_alive_tasks(), rig.agents.open_sessions()), (0, 0));
    assert_eq!(team.members().await.unwrap_err(), Error::Closed);
}

#[tokio::test(start_paused = true)]
async fn two_runtimes_share_a_process() {
    let (one, two) = (Rig::new().await, Rig::new().await);
    let ((first, _, _), (second, request, turn)) = (one.root().await, two.root().await);
    assert_eq!(first.id(), second.id());
    one.runtime.shutdown(SECOND).await.unwrap();
    turn.reply("undisturbed").await;
    assert_eq!(request.outcome().await.unwrap().text, "undisturbed");
}

#[tokio::test(start_paused = true)]
async fn a_stored_thread_whose_agent_is_missing_parks() {
    let rig = Rig::new().await;
    let (thread, request, _turn) = rig.root().await;
    drop(rig.runtime);
    let runtime = rig.store.builder().start().await.unwrap();
    let outcome = runtime.request(request.id()).await.unwrap().outcome().await.unwrap();
    assert!(outcome.text.starts_with(r#"there is no agent "test""#), "{outcome:?}");
    assert_eq!(runtime.thread(thread.id()).await.unwrap().status().await.unwrap(), Status::Parked);
}

#[tokio::test(start_paused = true)]
async fn a_session_is_restored_from_its_state_or_said_to_be_lost() {
    /// Counts its turns, and cannot restore a count of two.
    struct Counter(u32, bool);
    impl Provider for Counter {
        type Session = Self;
        async fn open(&self, context: SessionContext) -> Result<Self, ProviderError> {
            let count = context.state().map_or(0, |state| state.parse().unwrap());
            Ok(Self(count % 2, count == 2))
        }
    }
    impl Session for Counter {
        async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
            self.0 += 1;
            Ok(format!("{} {}", self.0, turn.text().contains("could not be restored")))
        }
        fn state(&self) -> Option<String> {
            Some(self.0.to_string())
        }
        fn history_lost(&self) -> bool {
            self.1
        }
    }

    let rig = Rig::with(|builder| builder.agent("counter", Counter(0, false))).await;
    let thread = rig.runtime.create_thread("counter").await.unwrap();
    for expected in ["1 false", "2 false", "1 true", "2 false"] {
        assert_eq!(thread.prompt("count").await.unwrap().outcome().await.unwrap().text, expected);
        sleep(HOUR).await;
    }
    assert_eq!(
        rig.events()
            .await
            .iter()
            .filter(|event| matches!(event, EventKind::SessionLost { .. }))
            .count(),
        1
    );
}

/// Handles can cross threads.
const _: fn() = || {
    fn shareable<T: Clone + Send + Sync + 'static>() {}
    shareable::<(Runtime, Thread, Team, Request)>();
};

#[tokio::test(start_paused = true)]
async fn a_second_shutdown_brings_the_deadline_forward() {
    let rig = Rig::new().await;
    let (_, _, _turn) = rig.root().await;
    let _ = tokio::time::timeout(SECOND, rig.runtime.shutdown(HOUR)).await;
    let start = tokio::time::Instant::now();
    rig.runtime.shutdown(SECOND).await.unwrap();
    assert!(start.elapsed() < 10 * SECOND, "{:?}", start.elapsed());
}
