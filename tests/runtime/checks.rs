//! Checks and reply schemas.

use std::time::Duration;

use serde_json::json;
use teamwake::provider::{Submission, Turn};

use crate::rig::*;

/// It takes `delay`, and passes work whose text says so.
async fn rig_with_check(delay: Duration) -> Rig {
    let check = move |work: Submission| async move {
        tokio::time::sleep(delay).await;
        if work.text.contains("good") { Ok(()) } else { Err("2 tests fail".to_owned()) }
    };
    Rig::with(move |builder| {
        let builder = builder.role("coder", Role::new().based_on("test")).check("coder", check);
        builder.max_refusals(2).stall_after(10 * SECOND)
    })
    .await
}

/// A lead whose turn is over, and its coder's first turn.
async fn coder(rig: &Rig) -> (ThreadId, Team, ThreadId, HeldTurn) {
    let (lead, team, turn) = rig.lead().await;
    let cody = turn.ok(TeamSpawn::new("cody", "work").agent("coder")).await.thread;
    turn.reply("").await;
    (lead, team, cody, rig.turn(cody).await)
}

async fn claim(team: &Team, work: &HeldTurn) -> TaskId {
    team.add_tasks([NewTask::new("a task")]).await.unwrap();
    work.ok(TeamClaim::new()).await.task.unwrap().id
}

#[tokio::test(start_paused = true)]
async fn refused_work_goes_back_and_the_parent_hears_only_of_the_end() {
    let rig = rig_with_check(30 * SECOND).await;
    let (lead, _, cody, work) = coder(&rig).await;
    let request = work.first();
    assert!(
        rig.refusal(work.call(TeamMessage::new("lead", "good").report(true)))
            .await
            .to_string()
            .contains("final reply")
    );
    work.reply("bad").await;
    assert_eq!(rig.status(cody).await, Status::Checking);

    let again = rig.agents.any_turn_within(HOUR).await.unwrap();
    assert_eq!((again.id().thread(), again.kinds()), (cody, vec![ItemKind::CheckFailed]));
    assert!(again.text().contains("2 tests fail") && again.text().contains("Tries left: 2"));
    assert_eq!(rig.outcome(request).await, None);
    again.reply("good").await;

    let wake = rig.turn(lead).await;
    assert_eq!((wake.kinds(), wake.texts()), (vec![ItemKind::ChildCompleted], vec!["good"]));
}

#[tokio::test(start_paused = true)]
async fn the_bound_on_refusals_holds_across_crashes_and_then_the_request_fails() {
    let mut rig = rig_with_check(SECOND).await;
    let (lead, _, cody, mut work) = coder(&rig).await;
    for _ in 0..2 {
        work.reply("bad").await;
        rig = rig.crash().await;
        work = rig.turn(cody).await;
    }
    work.reply("still bad").await;

    let wake = rig.turn(lead).await;
    assert_eq!(wake.kinds(), [ItemKind::ChildFailed]);
    assert!(wake.texts()[0].contains("2 tests fail") && wake.texts()[0].ends_with("still bad"));
    wake.say("cody", "try once more").await;
    rig.turn(cody).await.reply("bad").await;
    assert!(rig.turn(cody).await.text().contains("Tries left: 2"));
}

#[tokio::test(start_paused = true)]
async fn no_work_passes_unchecked_by_a_pause_an_interrupt_or_a_stop() {
    let rig = rig_with_check(30 * SECOND).await;
    let thread = rig.runtime.create_thread("coder").await.unwrap();
    let work = rig.prompt(thread.id(), "work").await;
    let request = work.first();
    work.reply("good").await;
    thread.pause(Scope::Thread).await.unwrap();
    rig.no_turn().await;
    assert_eq!(rig.outcome(request).await, None);
    thread.resume(Scope::Thread).await.unwrap();
    rig.no_turn().await;
    assert_eq!(rig.ended(request).await.0, OutcomeStatus::Completed);

    let work = rig.prompt(thread.id(), "work").await;
    let request = work.first();
    work.reply("bad").await;
    thread.interrupt(Scope::Thread).await.unwrap();
    rig.no_turn().await;
    assert_eq!(rig.ended(request).await.0, OutcomeStatus::Interrupted);

    let work = rig.prompt(thread.id(), "work").await;
    let request = work.first();
    thread.stop().await.unwrap();
    work.reply("bad").await;
    let (status, text) = rig.ended(request).await;
    assert!(status == OutcomeStatus::Interrupted && text.ends_with("bad"), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_request_that_comes_during_a_check_waits_for_it() {
    let rig = rig_with_check(30 * SECOND).await;
    let thread = rig.runtime.create_thread("coder").await.unwrap();
    let work = rig.prompt(thread.id(), "one").await;
    let first = work.first();
    work.reply("good").await;
    assert_eq!(rig.prompt(thread.id(), "two").await.texts(), ["two"]);
    assert_eq!(rig.ended(first).await, (OutcomeStatus::Completed, "good".into()));
}

#[tokio::test(start_paused = true)]
async fn a_task_stays_open_until_it_passes_and_too_many_refusals_fail_the_work() {
    let rig = rig_with_check(20 * SECOND).await;
    let (lead, team, _, work) = coder(&rig).await;
    let complete = |task, result| work.call(TeamTasksComplete::new(task).result(result));
    let task = claim(&team, &work).await;
    assert!(complete(task, "bad").await.unwrap_err().to_string().contains("2 tests fail"));
    let way_out = work.call(TeamTasksCancel::new(task)).await;
    assert!(way_out.unwrap_err().to_string().contains("only your lead can cancel"));
    assert_eq!(team.tasks().await.unwrap()[0].status, TaskStatus::InProgress);
    complete(task, "good").await.unwrap();
    assert_eq!(team.tasks().await.unwrap()[0].status, TaskStatus::Completed);

    let task = claim(&team, &work).await;
    for _ in 0..3 {
        assert_eq!(complete(task, "bad").await.unwrap_err().code(), "check_failed");
    }
    let wake = rig.turn(lead).await;
    assert_eq!(wake.kinds(), [ItemKind::ChildFailed], "a long check is no stall");
    assert!(wake.texts()[0].starts_with(&format!("{task} is not done")), "{:?}", wake.texts());
    wake.ok(TeamTasksComplete::new(task)).await;
}

#[tokio::test(start_paused = true)]
async fn a_check_that_outlasts_its_call_still_completes_the_task_or_wakes_the_agent() {
    let rig = rig_with_check(100 * SECOND).await;
    let (_, team, cody, work) = coder(&rig).await;
    let task = claim(&team, &work).await;
    assert!(work.ok(TeamTasksComplete::new(task).result("bad")).await.note.is_some());
    work.reply("good").await;

    let again = rig.turn(cody).await;
    assert_eq!(again.kinds(), [ItemKind::CheckFailed]);
    again.ok(TeamTasksComplete::new(task).result("good")).await;
    again.reply("good").await;
    assert!(
        rig.agents.any_turn_within(HOUR).await.unwrap().kinds().contains(&ItemKind::ChildCompleted)
    );
    assert_eq!(team.tasks().await.unwrap()[0].status, TaskStatus::Completed);
}

/// The outcome of one prompt to an agent with this check, which gets no second try.
#[cfg(unix)]
async fn checked_by(command: &[&str], timeout: Duration) -> Outcome {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("marker"), "here").unwrap();
    let builder = TestStore::new().builder().check_timeout(timeout);
    let builder = builder.agent("coder", |_: provider::Turn| async { Ok("a $reply".to_owned()) });
    let role = Role::new().check(command.iter().copied());
    let runtime = builder.role("coder", role).max_refusals(0).start().await.unwrap();
    let thread = runtime.create_thread("coder").cwd(dir.path()).await.unwrap();
    thread.prompt("work").await.unwrap().outcome().await.unwrap()
}

#[cfg(unix)]
#[tokio::test]
async fn a_command_runs_in_the_threads_directory_and_its_failure_has_a_cause() {
    let passes = r#"test "$(cat marker) $(cat) $TEAMWAKE_THREAD" = 'here a $reply th_1'"#;
    assert_eq!(checked_by(&["sh", "-c", passes], HOUR).await.text, "a $reply");

    let long = "yes | head -c 100000; printf 'the \\377end' >&2; exit 3";
    for (command, timeout, causes) in [
        (&["sh", "-c", long][..], HOUR, &["exit status: 3", "bytes", "the \u{fffd}end"][..]),
        (&["no-such-check"], HOUR, &["the check could not run: `no-such-check`"]),
        (&["sh", "-c", "sleep 600; true"], SECOND / 10, &["stopped after 100ms"]),
    ] {
        let outcome = checked_by(command, timeout).await;
        assert_eq!(outcome.provenance.status, OutcomeStatus::Failed);
        assert!(outcome.text.len() < 20_000);
        assert!(causes.iter().all(|cause| outcome.text.contains(cause)), "{}", outcome.text);
    }
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Review {
    ship: bool,
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_fits_its_schema_is_a_typed_result() {
    let rig = Rig::new().await;
    let thread = rig.runtime.create_thread("test").await.unwrap();
    let request = thread.prompt("review").reply_as::<Review>().await.unwrap().id();
    let second = thread.prompt("another").reply_as::<bool>();
    assert_eq!(rig.refusal(second).await, Error::SchemaPending(request));
    let turn = rig.turn(thread.id()).await;
    assert!(turn.text().contains(r#""required":["ship"]"#));
    turn.reply(r#"{"ship": "yes"}"#).await;

    let rig = rig.crash().await;
    let again = rig.turn(thread.id()).await;
    assert!(again.text().contains("at /ship"), "{}", again.text());
    again.reply("Sorry.\n```json\n{\"ship\": true}\n```").await;
    assert_eq!(rig.outcome(request).await.unwrap().value(), Ok(Review { ship: true }));
}

#[tokio::test(start_paused = true)]
async fn a_failed_typed_request_has_no_value_and_its_retry_keeps_the_schema() {
    let rig = Rig::with(|builder| builder.max_refusals(0)).await;
    let thread = rig.runtime.create_thread("test").await.unwrap();
    let invalid = thread.prompt("review").reply_schema(json!({"type": "thing"}));
    assert_eq!(rig.refusal(invalid).await.code(), "invalid_argument");
    let request = thread.prompt("review").reply_as::<Review>().await.unwrap();
    rig.turn(thread.id()).await.reply("Looks fine.").await;
    let refusal = request.outcome().await.unwrap().value::<Review>().unwrap_err().to_string();
    assert!(refusal.contains("failed") && refusal.contains("it is not JSON"), "{refusal}");

    let retry = request.retry().await.unwrap();
    rig.turn(thread.id()).await.reply(r#"{"ship": false}"#).await;
    assert_eq!(retry.outcome().await.unwrap().value(), Ok(Review { ship: false }));
}

#[tokio::test(start_paused = true)]
async fn a_parent_gets_the_value_that_its_spawn_or_the_childs_role_asks_for() {
    let reviewer = || Role::new().based_on("test").reply_as::<Review>();
    let rig = Rig::with(move |builder| builder.role("reviewer", reviewer())).await;
    let (_, _, parent) = rig.root().await;
    for (arguments, reply) in [
        (json!({"prompt": "count", "reply_schema": {"type": "integer"}}), json!(7)),
        (json!({"prompt": "count", "reply_schema": r#"{"type": "integer"}"#}), json!(8)),
        (
            json!({"prompt": "review", "agent": "reviewer", "reply_schema": ""}),
            json!({"ship": true}),
        ),
    ] {
        parent.tools().call_json("thread_spawn", arguments).await.unwrap();
        rig.agents.any_turn_within(HOUR).await.unwrap().reply("prose").await;
        rig.agents.any_turn_within(HOUR).await.unwrap().reply(reply.to_string()).await;
        assert_eq!(parent.ok(ThreadWait::new()).await.outcomes[0].value(), Ok(reply));
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_holds_turns_and_lacks_the_agent_lets_no_work_past_its_check() {
    let store = TestStore::new();
    let start = || {
        let waiting = |turn: Turn| async move {
            turn.tools().call(ThreadRemind::new("Look", 9000.0)).await?;
            Ok("done".to_owned())
        };
        let builder = store.builder().agent("coder", waiting).max_refusals(0);
        builder.check("coder", async |_| Err("It is not.".into())).start()
    };
    let runtime = start().await.unwrap();
    let coder = runtime.create_thread("coder").await.unwrap();
    let request = coder.prompt("work").await.unwrap().id();
    tokio::time::sleep(SECOND).await;
    let timer = coder.timers().await.unwrap()[0].id;
    runtime.shutdown(SECOND).await.unwrap();

    let command = store.builder().hold_turns().start().await.unwrap();
    command.cancel_timer(timer).await.unwrap();
    command.shutdown(SECOND).await.unwrap();

    let runtime = start().await.unwrap();
    let outcome = runtime.request(request).await.unwrap().outcome().await.unwrap();
    assert!(outcome.text.contains("It is not."), "{outcome:?}");
}
