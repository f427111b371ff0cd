//! Guarantee 11: a request ends only when none of the work that it set going can still move.

use crate::rig::*;

/// A lead inside its first turn, with the idle members `alpha` and `beta`.
pub struct Crew {
    pub rig: Rig,
    pub lead: ThreadId,
    pub team: Team,
    pub job: ItemId,
    pub alpha: ThreadId,
    pub beta: ThreadId,
}

impl Crew {
    pub async fn new() -> (Self, HeldTurn) {
        Self::on(Rig::new().await).await
    }

    pub async fn on(rig: Rig) -> (Self, HeldTurn) {
        let (lead, team, turn) = rig.lead().await;
        let alpha = rig.idle_member(&turn, "alpha").await;
        let beta = rig.idle_member(&turn, "beta").await;
        (Self { rig, lead, team, job: turn.first(), alpha, beta }, turn)
    }

    /// Ends the lead's turn with one task for `alpha`, who has claimed it in the turn returned.
    pub async fn one_task(&self, lead: HeldTurn) -> (TaskId, HeldTurn) {
        let task = lead.ok(TeamTasksAdd::new([NewTask::new("it").assignee("alpha")])).await;
        lead.reply("waiting").await;
        let work = self.rig.turn(self.alpha).await;
        work.ok(TeamClaim::new()).await;
        (task.tasks[0].id, work)
    }

    /// Asserts that nothing happens for an hour, and that the lead's request is still open.
    pub async fn goes_on(&self) {
        self.rig.no_turn().await;
        assert_eq!(self.rig.outcome(self.job).await, None, "the request ended early");
    }
}

pub fn tasks_in(left: &[Left]) -> Vec<(TaskId, TaskStatus)> {
    let task = |left: &Left| match left.kind {
        LeftKind::Task { task, status, .. } => Some((task, status)),
        _ => None,
    };
    left.iter().filter_map(task).collect()
}

#[tokio::test(start_paused = true)]
async fn a_chain_of_tasks_holds_the_request_passes_results_on_and_wakes_the_lead_once() {
    let (crew, turn) = Crew::new().await;
    let tasks = (0..6).map(|n| {
        let task = NewTask::new("step").key(n.to_string()).assignee(["alpha", "beta"][n % 2]);
        (0..n).last().into_iter().fold(task, |task, before| task.depends_on(before.to_string()))
    });
    turn.ok(TeamTasksAdd::new(tasks.collect::<Vec<_>>())).await;
    turn.reply("waiting").await;
    for n in 0..6 {
        let work = crew.rig.turn([crew.alpha, crew.beta][n % 2]).await;
        assert!(n == 0 || work.text().contains(&format!("result {}", n - 1)), "{}", work.text());
        crew.goes_on().await;
        let task = work.ok(TeamClaim::new()).await.task.unwrap().id;
        work.ok(TeamTasksComplete::new(task).result(format!("result {n}"))).await;
        work.reply(format!("did {n}")).await;
    }

    let wake = crew.rig.turn(crew.lead).await;
    assert_eq!((wake.texts().len(), wake.texts()[5]), (6, "did 5"));
    wake.reply("done").await;
    crew.rig.no_turn().await;
    let outcome = crew.rig.outcome(crew.job).await.unwrap();
    assert_eq!((&*outcome.text, outcome.left()), ("done", &[][..]));
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_and_what_peers_make_of_it_hold_the_request() {
    let (crew, turn) = Crew::new().await;
    turn.ok(TeamBroadcast::new("get going")).await;
    turn.reply("waiting").await;
    crew.rig.turn(crew.beta).await.reply("").await;
    let first = crew.rig.turn(crew.alpha).await;
    first.say("beta", "over to you").await;
    first.reply("").await;
    let second = crew.rig.turn(crew.beta).await;
    crew.goes_on().await;
    second.reply("the result").await;
    assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["the result"]);
}

#[tokio::test(start_paused = true)]
async fn a_wait_lasts_until_the_team_rests_and_what_it_returns_wakes_nobody() {
    let (crew, turn) = Crew::new().await;
    let tasks = [NewTask::new("one").assignee("alpha"), NewTask::new("nobody's")];
    let tasks = turn.ok(TeamTasksAdd::new(tasks)).await.tasks;
    let work = crew.rig.turn(crew.alpha).await;
    assert!(turn.ok(ThreadWait::new().timeout_s(5)).await.timed_out);
    let (waited, ()) = tokio::join!(turn.ok(ThreadWait::new()), async {
        work.ok(TeamClaim::new()).await;
        work.ok(TeamTasksComplete::new(tasks[0].id)).await;
        work.reply("did it").await;
    });
    assert_eq!(
        (waited.timed_out, &*waited.outcomes[0].text, tasks_in(&waited.left)),
        (false, "did it", vec![(tasks[1].id, TaskStatus::Pending)])
    );
    turn.reply("done").await;
    crew.rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_claimed_or_completed_its_task_runs_again_however_it_is_cut_short() {
    for (fault, completes) in (0..4).flat_map(|fault| [(fault, false), (fault, true)]) {
        let (mut crew, turn) = Crew::new().await;
        let (task, work) = crew.one_task(turn).await;
        if completes {
            work.ok(TeamTasksComplete::new(task)).await;
        }
        match fault {
            0 => work.fail(down()).await,
            1 => work.fail(ProviderError::rate_limited("429", Some(SECOND))).await,
            2 => work.panic().await,
            _ => crew.rig = crew.rig.crash().await,
        }
        let retry = crew.rig.turn(crew.alpha).await;
        assert!(retry.text().contains(&task.to_string()), "{}", retry.text());
        crew.goes_on().await;
        for expected in [(!completes).then_some(task), None] {
            assert_eq!(retry.ok(TeamClaim::new()).await.task.map(|task| task.id), expected);
        }
        retry.ok(TeamTasksComplete::new(task)).await;
        retry.reply("did it").await;
        assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["did it"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_that_fails_for_good_or_times_out_wakes_the_lead_with_its_tasks() {
    for (times_out, cause) in [(false, "no credit"), (true, "longer than its limit")] {
        let (crew, turn) = Crew::on(Rig::with(|b| b.turn_timeout(30 * SECOND)).await).await;
        let (task, work) = crew.one_task(turn).await;
        if !times_out {
            work.fail(ProviderError::fatal("no credit")).await;
        }
        let wake = crew.rig.turn(crew.lead).await;
        assert_eq!(wake.kinds(), [ItemKind::ChildFailed]);
        let left = &wake.envelope().items[0].outcome.as_ref().unwrap().left;
        assert_eq!(tasks_in(left), [(task, TaskStatus::InProgress)]);
        assert!(wake.text().contains(cause) && wake.text().contains("held by alpha"));

        wake.ok(TeamTasksUpdate::new(task).assignee("beta")).await;
        wake.reply("waiting").await;
        let work = crew.rig.turn(crew.beta).await;
        assert_eq!(work.ok(TeamClaim::new()).await.task.unwrap().id, task);
        assert_eq!(crew.rig.outcome(crew.job).await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_member_wakes_the_lead_once_whether_or_not_it_completed_its_task() {
    for completes in [true, false] {
        let (crew, turn) = Crew::new().await;
        let (task, work) = crew.one_task(turn).await;
        if completes {
            work.ok(TeamTasksComplete::new(task)).await;
        }
        work.reply("").await;
        let left = Vec::from_iter((!completes).then_some((task, TaskStatus::InProgress)));
        let wake = crew.rig.turn(crew.lead).await;
        assert_eq!(tasks_in(&wake.envelope().left), left);

        // The same loose end is no news a second time.
        wake.ok(TeamBroadcast::new("anything else?")).await;
        wake.reply("as far as it got").await;
        for member in [crew.alpha, crew.beta] {
            crew.rig.turn(member).await.reply("").await;
        }
        crew.rig.no_turn().await;
        assert_eq!(tasks_in(crew.rig.outcome(crew.job).await.unwrap().left()), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_member_that_delegates_part_of_a_task_has_not_completed() {
    let (crew, turn) = Crew::new().await;
    let (task, work) = crew.one_task(turn).await;
    let (_, part) = crew.rig.child(&work).await;
    work.reply("delegated").await;
    crew.goes_on().await;
    part.reply("the part").await;
    let work = crew.rig.turn(crew.alpha).await;
    work.ok(TeamTasksComplete::new(task)).await;
    work.reply("the whole").await;
    assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["the whole"]);
}

#[tokio::test(start_paused = true)]
async fn work_that_goes_on_after_a_reported_failure_is_reported_again() {
    let (crew, turn) = Crew::on(Rig::with(|b| b.turn_timeout(30 * SECOND)).await).await;
    let (_, work) = crew.one_task(turn).await;
    tokio::time::sleep(20 * SECOND).await;
    let (_, part) = crew.rig.child(&work).await;
    let wake = crew.rig.turn(crew.lead).await;
    assert_eq!(wake.kinds(), [ItemKind::ChildFailed]);
    wake.reply("its child is still at work").await;
    part.reply("the part").await;
    crew.rig.turn(crew.alpha).await.reply("the whole").await;
    assert_eq!(crew.rig.turn(crew.lead).await.texts(), ["the whole"]);
}

#[tokio::test(start_paused = true)]
async fn the_hosts_own_work_for_a_member_neither_holds_nor_wakes_the_lead() {
    let (crew, turn) = Crew::new().await;
    let side = crew.rig.prompt(crew.alpha, "on the side").await;
    turn.reply("done").await;
    assert_eq!(crew.rig.ended(crew.job).await.1, "done");
    side.fail(ProviderError::fatal("no credit")).await;
    crew.rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_refusal_is_left_only_if_the_turn_ended_on_it() {
    let rig = Rig::with(|builder| builder.permissions("test", Permissions::Deny)).await;
    for goes_on in [false, true] {
        let (_, request, turn) = rig.root().await;
        assert!(!turn.ask_permission(Action::new("rm -r build")).await.unwrap());
        if goes_on {
            turn.report(Progress::Tool("cargo clean".into()));
        }
        turn.reply("as far as I got").await;
        let outcome = request.outcome().await.unwrap();
        let denied = outcome.left().iter().map(|left| match &left.kind {
            LeftKind::Denied { title, .. } => title.as_str(),
            other => panic!("{other:?}"),
        });
        assert!(denied.eq((!goes_on).then_some("rm -r build")), "{outcome:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_list_of_what_is_left_counts_the_rest() {
    let (crew, turn) = Crew::new().await;
    let added = turn.ok(TeamTasksAdd::new(vec![NewTask::new("task"); 80])).await;
    assert!(added.note.unwrap().starts_with("Nobody is at work"));
    turn.reply("done").await;
    let outcome = crew.rig.outcome(crew.job).await.unwrap();
    assert_eq!(outcome.left().len(), 50);
    assert!(matches!(outcome.left()[49].kind, LeftKind::Task { more: 30, .. }));
}

#[tokio::test(start_paused = true)]
async fn tasks_that_are_open_at_cleanup_are_left_by_that_job_and_not_by_the_next() {
    let (crew, turn) = Crew::new().await;
    let task = turn.ok(TeamTasksAdd::new([NewTask::new("forgotten")])).await.tasks[0].id;
    turn.ok(TeamCleanup::new().force(true)).await;
    turn.reply("done").await;
    let outcome = crew.rig.outcome(crew.job).await.unwrap();
    assert_eq!(tasks_in(outcome.left()), [(task, TaskStatus::Pending)]);

    let next = crew.rig.prompt(crew.lead, "another job").await;
    let request = next.first();
    next.reply("done").await;
    assert_eq!(crew.rig.outcome(request).await.unwrap().left(), []);
}

#[tokio::test(start_paused = true)]
async fn a_board_below_the_job_counts_until_its_tasks_end() {
    for completes in [false, true] {
        let rig = Rig::new().await;
        let (root, request, turn) = rig.root().await;
        let (_, middle) = rig.child(&turn).await;
        let (_, lead) = rig.child(&middle).await;
        lead.ok(TeamCreate::new("below")).await;
        let task = lead.ok(TeamTasksAdd::new([NewTask::new("it")])).await.tasks[0].id;
        if completes {
            lead.ok(TeamTasksComplete::new(task)).await;
        }
        lead.reply("done").await;
        middle.ok(ThreadWait::new()).await;
        middle.reply("done").await;
        turn.reply("waiting").await;
        rig.turn(root.id()).await.reply("done").await;
        let left = Vec::from_iter((!completes).then_some((task, TaskStatus::Pending)));
        assert_eq!(tasks_in(request.outcome().await.unwrap().left()), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_wake_that_does_nothing_does_not_make_up_for_a_refusal() {
    let rig = Rig::with(|builder| builder.permissions("test", Permissions::Deny)).await;
    let (root, request, turn) = rig.root().await;
    let (_, work) = rig.child(&turn).await;
    turn.ask_permission(Action::new("deploy")).await.unwrap();
    turn.reply("waiting").await;
    work.reply("output").await;
    rig.turn(root.id()).await.reply("done").await;
    let outcome = request.outcome().await.unwrap();
    assert!(matches!(outcome.left(), [Left { kind: LeftKind::Denied { .. }, .. }]), "{outcome:?}");
}

#[tokio::test(start_paused = true)]
async fn a_group_that_works_from_the_board_costs_its_lead_one_more_turn() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let spawn = async |name| {
        let member = turn.ok(TeamSpawn::new(name, "stand by").group("crew")).await.thread;
        (member, rig.turn(member).await)
    };
    let ((alpha, early), (beta, late)) = (spawn("alpha").await, spawn("beta").await);
    let tasks = [
        NewTask::new("first").key("first").assignee("alpha"),
        NewTask::new("second").depends_on("first").assignee("beta"),
    ];
    // The whole group has replied before there is a task.
    early.reply("ready").await;
    late.reply("ready").await;
    rig.no_turn().await;
    turn.ok(TeamTasksAdd::new(tasks)).await;
    turn.reply("handed out").await;

    for member in [alpha, beta] {
        let work = rig.turn(member).await;
        rig.no_turn().await;
        let task = work.ok(TeamClaim::new()).await.task.unwrap();
        work.ok(TeamTasksComplete::new(task.id)).await;
        work.reply("done").await;
    }
    let wake = rig.turn(lead).await;
    assert_eq!(wake.texts(), ["ready", "ready", "done", "done"]);
    wake.reply("finished").await;
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_group_of_members_that_ends_within_the_leads_turn_wakes_it_afterwards() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (_, _other_work) = rig.member(&turn, "other").await;
    let member = turn.ok(TeamSpawn::new("alpha", "count").group("crew")).await.thread;
    rig.turn(member).await.reply("three").await;
    rig.no_turn().await;
    turn.reply("waiting").await;
    assert_eq!(rig.turn(lead).await.texts(), ["three"]);
}
