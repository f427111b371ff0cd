//! The task board.

use crate::rig::*;

async fn add(turn: &HeldTurn, tasks: impl Into<Vec<NewTask>>) -> Vec<TaskId> {
    turn.ok(TeamTasksAdd::new(tasks)).await.tasks.iter().map(|task| task.id).collect()
}

#[tokio::test(start_paused = true)]
async fn a_blocked_task_refuses_early_moves_and_wakes_its_assignee_once() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    let a = add(&turn, [NewTask::new("A")]).await[0];
    let b = add(&turn, [NewTask::new("B").depends_on(a).assignee("beta")]).await[0];

    for refusal in [
        rig.refusal(turn.call(TeamClaim::new().task_id(b))).await,
        rig.refusal(turn.call(TeamTasksComplete::new(b))).await,
    ] {
        assert!(matches!(&refusal, Error::TaskBlocked { on, .. } if *on == [a]), "{refusal}");
    }
    let unknown =
        TeamTasksAdd::new([NewTask::new("fine"), NewTask::new("C").depends_on("task_999")]);
    assert_eq!(rig.refusal(turn.call(unknown)).await, Error::UnknownTask("task_999".into()));
    rig.no_turn().await;

    assert_eq!(turn.ok(TeamTasksComplete::new(a)).await.ready, [b]);
    assert_eq!(turn.ok(TeamTasksComplete::new(a)).await.ready, []);
    let work = rig.turn(beta).await;
    assert_eq!(work.kinds(), [ItemKind::TaskReady]);
    assert_eq!(work.ok(TeamClaim::new()).await.task.unwrap().id, b);
    work.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn tasks_of_one_call_may_depend_on_each_other_but_not_in_a_cycle() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let task = |key: &str, on: &str| NewTask::new(key).key(key).depends_on(on);
    for cycle in [vec![task("a", "a")], vec![task("a", "b"), task("b", "c"), task("c", "a")]] {
        let refusal = rig.refusal(turn.call(TeamTasksAdd::new(cycle))).await;
        assert!(matches!(refusal, Error::DependencyCycle { .. }), "{refusal}");
    }
    let ids =
        add(&turn, [task("c", "a").depends_on("b"), task("b", "a"), NewTask::new("a").key("a")])
            .await;
    assert_eq!(turn.ok(TeamTasksCancel::new(ids[2])).await.ready, [ids[1]]);

    let team = rig.thread(turn.id().thread()).await.info().await.unwrap().leads.unwrap();
    let rig = rig.crash().await;
    assert_eq!(
        rig.runtime.team(team).await.unwrap().complete_task(ids[1]).await.unwrap(),
        [ids[0]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_claim_is_atomic_and_only_the_claimant_or_the_lead_ends_it() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let task = add(&turn, [NewTask::new("one")]).await[0];
    let (_, alpha) = rig.member(&turn, "alpha").await;
    let (_, beta) = rig.member(&turn, "beta").await;
    let (won, lost) = tokio::join!(
        alpha.call(TeamClaim::new().task_id(task)),
        beta.call(TeamClaim::new().task_id(task))
    );
    assert_eq!(won.unwrap().task.unwrap().assignee.unwrap(), "alpha");
    assert!(matches!(lost, Err(Error::TaskTaken { by, .. }) if by == "alpha"));
    assert_eq!(beta.ok(TeamClaim::new()).await.task, None);
    assert_eq!(
        rig.refusal(beta.call(TeamTasksComplete::new(task))).await,
        Error::NotClaimant(task)
    );

    turn.ok(TeamShutdown::new("alpha").force(true)).await;
    assert_eq!(beta.ok(TeamClaim::new()).await.task.unwrap().id, task);
    beta.ok(TeamTasksComplete::new(task)).await;
    assert!(matches!(
        rig.refusal(turn.call(TeamTasksCancel::new(task))).await,
        Error::TaskEnded { .. }
    ));
}

#[tokio::test(start_paused = true)]
async fn the_next_task_is_ones_own_then_the_most_urgent() {
    let rig = Rig::new().await;
    let (_, _, turn) = rig.lead().await;
    let (_, work) = rig.member(&turn, "beta").await;
    let tasks = [
        NewTask::new("low").priority(Priority::Low),
        NewTask::new("the lead's").assignee("lead"),
        NewTask::new("medium"),
        NewTask::new("high").priority(Priority::High),
        NewTask::new("own").priority(Priority::Low).assignee("beta"),
    ];
    add(&turn, tasks).await;
    let mut claimed = Vec::new();
    while let Some(task) = work.ok(TeamClaim::new()).await.task {
        claimed.push(task.content);
    }
    assert_eq!(claimed, ["own", "high", "medium", "low"]);
    // Neither is woken for its own task: one has claimed it, and the other added it.
    work.reply("").await;
    turn.ok(ThreadWait::new()).await;
    turn.reply("").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_task_completed_before_a_kill_stays_completed() {
    let rig = Rig::durable().await;
    let (_, _, turn) = rig.lead().await;
    let task = add(&turn, [NewTask::new("measure it")]).await[0];
    let beta = turn.ok(TeamSpawn::new("beta", "work").claim_task(task)).await.thread;
    let work = rig.turn(beta).await;
    assert!(work.text().contains("measure it"));
    work.ok(TeamTasksComplete::new(task)).await;

    let rig = rig.crash().await;
    let retry = rig.turn(beta).await;
    assert_eq!(retry.ok(TeamTasksList::new()).await.tasks[0].status, TaskStatus::Completed);
}

#[tokio::test(start_paused = true)]
async fn a_long_board_is_listed_in_pages() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let ids = add(&turn, vec![NewTask::new("task"); 150]).await;
    let first = turn.ok(TeamTasksList::new()).await;
    let second = turn.ok(TeamTasksList::new().after(first.next.unwrap())).await;
    assert_eq!((first.tasks.len(), second.tasks.len(), second.next), (100, 50, None));
    assert!(team.tasks().await.unwrap().iter().map(|task| task.id).eq(ids));
}

#[tokio::test(start_paused = true)]
async fn a_task_that_ended_during_a_failed_turn_is_not_offered_again() {
    let rig = Rig::new().await;
    let (_, team, turn) = rig.lead().await;
    let beta = rig.idle_member(&turn, "beta").await;
    let task = team.add_tasks([NewTask::new("t").assignee("beta")]).await.unwrap()[0].id;
    let work = rig.turn(beta).await;
    team.cancel_task(task).await.unwrap();
    work.fail(down()).await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn only_the_lead_or_the_host_reassigns_or_releases_a_task() {
    let (crew, turn) = crate::jobs::Crew::new().await;
    let (task, work) = crew.one_task(turn).await;
    let (rig, team) = (&crew.rig, &crew.team);
    let release = TeamTasksUpdate::new(task).release(true);
    assert_eq!(rig.refusal(work.call(release)).await, Error::NotLead);

    let released = team.release_task(task).await.unwrap();
    assert_eq!((released.status, released.assignee), (TaskStatus::Pending, None));
    assert_eq!(
        rig.refusal(work.call(TeamTasksComplete::new(task))).await,
        Error::NotClaimant(task)
    );
    team.assign_task(task, "beta").await.unwrap();
    assert_eq!(rig.turn(crew.beta).await.kinds(), [ItemKind::TaskReady]);
    team.complete_task_with(task, "by hand").await.unwrap();
    assert_eq!(team.tasks().await.unwrap()[0].result.as_deref(), Some("by hand"));
    assert!(matches!(rig.refusal(team.release_task(task)).await, Error::TaskEnded { .. }));
}
