//! Answers, interrupts and changes to a board, when they are repeated with their key.

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_repeated_interrupt_spares_a_later_turn() {
    let rig = Rig::new().await;
    let (thread, first, _turn) = rig.root().await;
    let interrupt = |key| rig.runtime.change().key(key).interrupt(&thread, Scope::Thread);
    interrupt("a").await.unwrap();
    assert_eq!(first.outcome().await.unwrap().provenance.status, OutcomeStatus::Interrupted);

    let later = rig.prompt(thread.id(), "more").await;
    interrupt("a").await.unwrap();
    assert!(!later.cancellation().is_cancelled());
    interrupt("b").await.unwrap();
    later.cancellation().cancelled().await;
}

#[tokio::test(start_paused = true)]
async fn a_repeated_change_to_a_board_answers_as_the_first_did_also_after_a_crash() {
    let mut rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    turn.reply("").await;
    let tasks = team.add_tasks(["a", "b", "c"].map(NewTask::new)).await.unwrap();
    for _ in 0..2 {
        let team = rig.runtime.team(team.id()).await.unwrap();
        // One key serves for different changes.
        let change = || rig.runtime.change().key("k");
        assert_eq!(change().claim(&team, "lead", None).await.unwrap().unwrap().id, tasks[0].id);
        change().release_task(&team, tasks[0].id).await.unwrap();
        change().complete_task_with(&team, tasks[0].id, "A").await.unwrap();
        change().cancel_task(&team, tasks[1].id).await.unwrap();

        let board = Vec::from_iter(team.tasks().await.unwrap().iter().map(|task| task.status));
        assert_eq!(board, [TaskStatus::Completed, TaskStatus::Cancelled, TaskStatus::Pending]);
        assert!(matches!(team.cancel_task(tasks[0].id).await, Err(Error::TaskEnded { .. })));
        rig = rig.crash().await;
    }
}
