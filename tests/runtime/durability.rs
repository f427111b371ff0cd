//! Accepted means on disk.

use proptest::{collection::vec, prelude::*};
use tokio::time::timeout;

use crate::{property::for_all_async, rig::*};

#[tokio::test(start_paused = true)]
async fn nothing_is_acknowledged_or_started_before_it_is_on_disk() {
    let rig = Rig::in_memory().await;
    let (thread, _, turn) = rig.root().await;
    turn.reply("").await;
    let before = rig.runtime.last_event();
    rig.memory().stall();
    assert!(timeout(SECOND, thread.prompt("unsynced")).await.is_err());
    assert!(rig.agents.any_turn_within(SECOND).await.is_none());
    assert_eq!(rig.runtime.last_event(), before);

    let rig = rig.crash().await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_loses_no_accepted_work_and_marks_what_runs_again() {
    let rig = Rig::durable().await;
    let (parent, request, turn) = rig.root().await;
    let (child, work) = rig.child(&turn).await;
    turn.reply("delegated").await;
    let second = rig.thread(child).await.prompt("do not lose me").await.unwrap();

    let rig = rig.crash().await;
    let retry = rig.turn(child).await;
    let items: Vec<_> =
        retry.envelope().items.iter().map(|item| (item.id, item.redelivered)).collect();
    assert_eq!(items, [(work.first(), true), (second.id(), false)]);
    assert_eq!(rig.runtime.turn(work.id()).await.unwrap().end.unwrap().status, TurnStatus::Crashed);
    retry.reply("survived").await;
    rig.turn(parent.id()).await.reply("all done").await;
    assert_eq!(rig.ended(request.id()).await.1, "all done");
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_point_of_an_outcomes_way_delivers_it_once() {
    for steps in 0..30 {
        let rig = Rig::in_memory().await;
        let (parent, _, turn) = rig.root().await;
        let (child, work) = rig.child(&turn).await;
        turn.reply("").await;
        // The parent unloads, so the outcome and its admission are never in one commit.
        rig.no_turn().await;
        tokio::join!(work.reply("output"), async {
            lag(steps).await;
            rig.memory().stall();
        });

        let rig = rig.crash().await;
        let mut wake = rig.agents.any_turn_within(HOUR).await.unwrap();
        if wake.envelope().thread == child {
            wake.reply("output").await;
            wake = rig.turn(parent.id()).await;
        }
        assert_eq!(wake.texts(), ["output"]);
        wake.reply("").await;
        rig.no_turn().await;
    }
}

#[tokio::test(start_paused = true)]
async fn with_recovery_report_a_crashed_turn_is_not_rerun() {
    let rig = Rig::with(|builder| builder.recovery(Recovery::Report)).await;
    let (_, request, _turn) = rig.root().await;
    let rig = rig.crash().await;
    rig.no_turn().await;
    assert_eq!(rig.ended(request.id()).await.0, OutcomeStatus::Interrupted);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_key_returns_the_first_result_also_after_a_restart() {
    async fn set_up(runtime: &Runtime) -> impl PartialEq + std::fmt::Debug + use<> {
        let lead = runtime.create_thread("test").key("k").await.unwrap();
        lead.pause(Scope::Tree).await.unwrap();
        let team = lead.create_team("crew").key("k").await.unwrap();
        let (member, _) = team.spawn("beta", "work").key("k").await.unwrap();
        let (child, _) = lead.spawn("work").key("k").await.unwrap();
        let (once, twice) = tokio::join!(
            child.prompt("hi").key("k").into_future(),
            child.prompt("hi").key("k").into_future()
        );
        assert_eq!(once.unwrap().id(), twice.unwrap().id());
        child.pause(Scope::Thread).await.unwrap();
        let message = team.message("beta", "hi").quiet().key("k").await.unwrap();
        team.broadcast("hi").key("k").await.unwrap();
        let tasks = team.add_tasks([NewTask::new("task")]).key("k").await.unwrap();
        (lead.id(), team.id(), member.id(), child.id(), message.item, tasks)
    }
    let rig = Rig::new().await;
    let first = set_up(&rig.runtime).await;
    let rig = rig.crash().await;
    rig.no_turn().await;
    let before = rig.runtime.last_event();
    assert_eq!(set_up(&rig.runtime).await, first);
    assert_eq!(rig.runtime.last_event(), before);
}

#[tokio::test(start_paused = true)]
async fn a_retry_cannot_overtake_a_call_that_was_given_up() {
    for steps in lags() {
        let rig = Rig::new().await;
        let lead = rig.runtime.create_thread("test").await.unwrap();
        let team = lead.create_team("crew").await.unwrap();
        let was_answered = tokio::select! {
            biased;
            _ = team.message("lead", "once").key("k").into_future() => true,
            () = lag(steps) => false,
        };
        team.message("lead", "once").key("k").await.unwrap();
        let turn = rig.turn(lead.id()).await;
        assert_eq!(turn.texts(), ["once"]);
        turn.reply("").await;
        rig.no_turn().await;
        if was_answered {
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_failed_commit_nothing_is_accepted_and_no_turn_starts() {
    let rig = Rig::in_memory().await;
    let idle = rig.runtime.create_thread("test").await.unwrap();
    let (busy, request, turn) = rig.root().await;
    rig.memory().fail();
    assert!(matches!(idle.prompt("lost").await, Err(Error::Storage(_))));
    assert!(matches!(rig.runtime.halted().await, Error::Storage(_)));
    rig.memory().repair();
    assert!(matches!(idle.prompt("still refused").await, Err(Error::Storage(_))));
    assert!(matches!(request.outcome().await, Err(Error::Storage(_))));
    assert!(turn.cancellation().is_cancelled());
    rig.no_turn().await;

    let rig = rig.crash().await;
    assert_eq!(rig.turn(busy.id()).await.texts(), ["begin"]);
    rig.no_turn().await;
}

#[test]
fn large_bodies_stay_out_of_sleds_unsynced_blobs() {
    // LZ4 looks back 64 KiB, so it cannot shorten bodies that repeat a longer text.
    let noise = "[a-zA-Z0-9]{70000}".no_shrink();
    let longest = vec(Just(1_usize << 20), 0..=8);
    let several_pieces = vec(19_000..21_000_usize, 0..=80);
    let about_one_piece = vec(3_800..4_200_usize, 0..=80);
    let lengths = (longest, several_pieces, about_one_piece)
        .prop_map(|(longest, several, one)| [longest, several, one].concat());

    for_all_async(4, (lengths, noise), async |(lengths, noise)| {
        let rig = Rig::on_sled().await;
        let (thread, _, _turn) = rig.root().await;
        let mut bodies = Vec::new();
        let mut noise = noise.chars().cycle();
        for length in lengths {
            let body: String = noise.by_ref().take(length).collect();
            bodies.push((thread.prompt(&body).await.unwrap().id(), body));
        }
        // Opening moves the journal into sled.
        let rig = rig.crash().await;
        let TestStore::Sled(dir) = &rig.store else { unreachable!() };
        let store = dir.path().join("store");
        assert_eq!(std::fs::read_dir(store.join("blobs")).unwrap().count(), 0);
        for (id, body) in bodies {
            assert!(rig.runtime.item(id).await.unwrap().mail.text == body);
        }
    });
}

#[tokio::test]
async fn a_store_opens_after_a_kill_as_sled_wrote_its_settings() {
    let settings = "segment_size: 524288\nuse_compression: false\nversion: 0.34\n";
    for written in [0, settings.len() / 2, settings.len()] {
        let dir = tempfile::tempdir().unwrap();
        let store = dir.path().join("store");
        std::fs::create_dir(&store).unwrap();
        std::fs::write(store.join("db"), "").unwrap();
        std::fs::write(store.join("conf"), &settings[..written]).unwrap();

        let builder = || Runtime::builder().data_dir(dir.path());
        let runtime = builder().agent("test", ScriptedProvider::new()).start().await.unwrap();
        let thread = runtime.create_thread("test").await.unwrap().id();
        runtime.shutdown(SECOND).await.unwrap();
        assert!(builder().inspect().await.unwrap().thread(thread).await.is_ok());
    }
}

#[tokio::test]
async fn a_store_opens_after_a_kill_during_open_and_straight_after_a_shutdown() {
    let dir = tempfile::tempdir().unwrap();
    let start =
        || Runtime::builder().data_dir(dir.path()).agent("test", ScriptedProvider::new()).start();
    let mut ids = Vec::new();
    for _ in 0..20 {
        let runtime = start().await.unwrap();
        ids.push(runtime.create_thread("test").await.unwrap().id());
        runtime.shutdown(SECOND).await.unwrap();
        std::fs::write(
            dir.path().join("store/snap.00000000FFFFFFFF.generating"),
            "half a snapshot",
        )
        .unwrap();
    }
    assert!(
        ids.is_sorted_by(|earlier, later| earlier < later),
        "an id was given out twice: {ids:?}"
    );
    let _holder = start().await.unwrap();
    assert!(
        matches!(start().await, Err(Error::StoreLocked { pid, .. }) if pid == Some(std::process::id()))
    );
}
