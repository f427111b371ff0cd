//! A check function on a worker, for an agent that runs on the coordinator.

use std::time::Duration;

use teamwake::worker::Worker;

use super::{Fleet, pass};
use crate::rig::*;

async fn fleet() -> Fleet {
    Fleet::with(|builder| {
        let builder = builder.role("coder", Role::new().based_on("test")).remote_check("coder");
        builder.limit(Limit::ConcurrentTurns, 1)
    })
    .await
}

fn checker(name: &str, delay: Duration) -> Worker {
    Worker::new().name(name).check("coder", move |work| async move {
        pass(delay).await;
        if work.text == "good" { Ok(()) } else { Err("2 tests fail".into()) }
    })
}

#[tokio::test(start_paused = true)]
async fn work_waits_for_the_worker_that_has_its_check_and_holds_no_slot() {
    let fleet = fleet().await;
    let coder = fleet.runtime.create_thread("coder").await.unwrap();
    let request = coder.prompt("work").await.unwrap();
    fleet.turn(coder.id()).await.reply("bad").await;
    pass(HOUR).await;
    let info = fleet.info(coder.id()).await;
    assert_eq!(info.status, Status::Checking);
    assert!(info.waits_for_worker.unwrap().contains("the check of coder"));
    fleet.root().await.2.reply("It had a slot").await;

    let _checker = fleet.connect(checker("a", SECOND)).await;
    assert_eq!(fleet.info(coder.id()).await.waits_for_worker, None);
    let again = fleet.turn(coder.id()).await;
    assert!(again.text().contains("2 tests fail"));
    again.reply("good").await;
    assert_eq!(request.outcome().await.unwrap().provenance.status, OutcomeStatus::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_check_whose_worker_is_lost_runs_on_another() {
    let fleet = fleet().await;
    let first = fleet.connect(checker("a", HOUR)).await;
    let coder = fleet.runtime.create_thread("coder").await.unwrap();
    let request = coder.prompt("work").await.unwrap();
    fleet.turn(coder.id()).await.reply("good").await;

    drop(first);
    let _second = fleet.connect(checker("b", SECOND)).await;
    assert_eq!(request.outcome().await.unwrap().provenance.status, OutcomeStatus::Completed);
    assert_eq!(fleet.info(coder.id()).await.turns, 1);
}

#[tokio::test(start_paused = true)]
async fn a_task_is_not_completed_while_its_check_has_no_worker() {
    let fleet = fleet().await;
    let (_, team, leading) = fleet.lead().await;
    let task = team.add_tasks([NewTask::new("a task")]).await.unwrap()[0].id;
    let spawn = TeamSpawn::new("cody", "work").agent("coder").claim_task(task);
    let cody = leading.ok(spawn).await.thread;
    leading.reply("").await;
    let working = fleet.turn(cody).await;
    let ended = working.ok(TeamTasksComplete::new(task).result("good")).await;
    assert!(ended.note.unwrap().contains("still running"));
    assert_eq!(team.tasks().await.unwrap()[0].status, TaskStatus::InProgress);
    let waits = |event: &EventKind| matches!(event, EventKind::WorkerAwaited { thread, .. } if *thread == cody);
    assert!(fleet.events().await.iter().any(waits));

    let _checker = fleet.connect(checker("a", SECOND)).await;
    pass(2 * SECOND).await;
    assert_eq!(team.tasks().await.unwrap()[0].status, TaskStatus::Completed);
}
