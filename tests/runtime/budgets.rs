//! Budgets, rate limits and models.

use tokio::time::Instant;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn agents_that_each_spawn_five_more_are_stopped_by_each_limit() {
    let none = Budget::unlimited();
    for ((limit, max), budget, most) in [
        ((Limit::TreeDepth, 2), none, 31),
        ((Limit::TreeThreads, 20), none, 20),
        ((Limit::TreeDepth, 4), none.turns(9), 9),
    ] {
        let rig = Rig::with(move |builder| builder.limit(limit, max).budget(budget)).await;
        let (_, _, mut turn) = rig.root().await;
        let mut turns = Vec::new();
        loop {
            for _ in 0..5 {
                let spawned = turn.call(ThreadSpawn::new("spawn five more")).await;
                assert!(matches!(
                    spawned,
                    Ok(_) | Err(Error::LimitExceeded { .. } | Error::BudgetExhausted(_))
                ));
            }
            turns.push(turn);
            let Some(next) = rig.agents.any_turn_within(HOUR).await else { break };
            turn = next;
        }
        assert_eq!((turns.len(), rig.agents.open_sessions()), (most, most));
    }
}

#[tokio::test(start_paused = true)]
async fn running_out_parks_the_work_until_the_host_raises_the_budget() {
    for (budget, part) in [
        (Budget::unlimited().turns(2), BudgetBound::Turns(2)),
        (Budget::unlimited().tokens(150), BudgetBound::Tokens(150)),
        (Budget::unlimited().cost(0.75), BudgetBound::Cost(0.75)),
    ] {
        let rig = Rig::new().await;
        let (lead, team, turn) = rig.lead().await;
        team.lead().set_budget(budget).await.unwrap();
        let (request, (_, work)) = (turn.first(), rig.member(&turn, "beta").await);
        turn.report(Progress::Usage(Usage::new(40, 10, 0.25)));
        work.report(Progress::Usage(Usage::new(90, 10, 0.5)));
        turn.reply("delegated").await;
        work.reply("the result").await;
        rig.no_turn().await;
        assert!(rig.events().await.iter().any(
            |event| matches!(event, EventKind::BudgetExhausted { thread, bound, .. } if (*thread, *bound) == (lead, Some(part)))
        ));
        assert_eq!(team.lead().info().await.unwrap().park_reason, Some(ParkReason::Budget));
        assert_eq!(team.lead().spawn("more").await.unwrap_err().budget_bound(), Some(part));

        let rig = rig.crash().await;
        let (root, team) = (rig.thread(lead).await, rig.runtime.team(team.id()).await.unwrap());
        root.resume(Scope::Tree).await.unwrap();
        rig.no_turn().await;
        let (all, members) = (root.spent().await.unwrap(), team.spent().await.unwrap());
        assert_eq!(
            (all.turns, all.usage, root.status().await.unwrap()),
            (2, Usage::new(130, 20, 0.75), Status::Parked)
        );
        assert_eq!((members.turns, members.usage), (1, Usage::new(90, 10, 0.5)));

        root.set_budget(Budget::unlimited().turns(3)).await.unwrap();
        root.resume(Scope::Tree).await.unwrap();
        rig.turn(lead).await.reply("the summary").await;
        assert_eq!(rig.ended(request).await.1, "the summary");
    }
}

#[tokio::test(start_paused = true)]
async fn spawns_that_fail_to_start_cost_no_budget_and_spawning_recovers() {
    let rig = Rig::with(|builder| builder.budget(Budget::unlimited().turns(2))).await;
    let (_, _, turn) = rig.lead().await;
    for n in 0..3 {
        rig.agents.fail_next_open(ProviderError::fatal("no binary"));
        turn.ok(TeamSpawn::new(format!("m{n}"), "work")).await;
        let outcomes = turn.ok(ThreadWait::new()).await.outcomes;
        assert_eq!(outcomes[0].text, failure_to_open("no binary"));
    }
    assert_eq!(rig.member(&turn, "healthy").await.1.texts(), ["work"]);
}

#[tokio::test(start_paused = true)]
async fn five_children_that_hit_a_rate_limit_share_one_backoff_across_a_restart() {
    let rig = Rig::new().await;
    let (parent, _, turn) = rig.root().await;
    let mut children = Vec::new();
    for _ in 0..5 {
        children.push(rig.child(&turn).await);
    }
    turn.reply("").await;
    let (ids, works): (Vec<_>, Vec<_>) = children.into_iter().unzip();
    futures::future::join_all(
        works.into_iter().map(|work| work.fail(ProviderError::rate_limited("429", Some(HOUR)))),
    )
    .await;
    assert_eq!(
        rig.events()
            .await
            .iter()
            .filter(|event| matches!(event, EventKind::RateLimited { .. }))
            .count(),
        1
    );

    let rig = rig.crash().await;
    rig.thread(parent.id()).await.prompt("this waits too").await.unwrap();
    assert!(rig.agents.any_turn_within(HOUR - 60 * SECOND).await.is_none());
    let mut starts = Vec::new();
    for id in ids {
        assert_eq!(rig.agents.turn_within(id, HOUR).await.unwrap().envelope().attempt, 1);
        starts.push(Instant::now());
    }
    assert_eq!(starts[0], starts[4]);
}

#[tokio::test(start_paused = true)]
async fn a_backoff_without_a_retry_time_doubles_and_a_success_resets_it() {
    let rig = Rig::new().await;
    let (thread, _, mut turn) = rig.root().await;
    for most in [2, 4, 8, 0, 2] {
        if most == 0 {
            turn.reply("").await;
            turn = rig.prompt(thread.id(), "again").await;
            continue;
        }
        let limited = Instant::now();
        turn.fail(ProviderError::rate_limited("429", None)).await;
        turn = rig.turn(thread.id()).await;
        assert!(
            (most * SECOND / 2..=most * SECOND).contains(&limited.elapsed()),
            "{most}: {:?}",
            limited.elapsed()
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_model_is_the_threads_its_agents_or_the_default_and_a_pool_rotates() {
    for (pool, expected) in
        [(vec![], ["default"; 3]), (vec!["a"], ["a"; 3]), (vec!["a", "b"], ["a", "b", "a"])]
    {
        let mut rig =
            Rig::with(move |builder| builder.default_model("default").models("test", pool.clone()))
                .await;
        for model in expected {
            let own = rig.runtime.create_thread("test").model("own").await.unwrap();
            assert_eq!(rig.prompt(own.id(), "work").await.model(), Some("own"));
            assert_eq!(rig.root().await.2.model(), Some(model));
            rig = rig.crash().await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_parent_learns_that_its_child_is_out_of_budget() {
    let rig = Rig::new().await;
    let (root, _, turn) = rig.root().await;
    let child = turn.ok(ThreadSpawn::new("work")).await.thread;
    root.set_budget(Budget::unlimited().turns(1)).await.unwrap();
    assert_eq!(turn.call(ThreadWait::new()).await, Err(Error::BudgetExhausted("1 turns".into())));

    root.set_budget(Budget::unlimited()).await.unwrap();
    root.resume(Scope::Tree).await.unwrap();
    let (waited, ()) = tokio::join!(turn.ok(ThreadWait::new()), async {
        rig.turn(child).await.reply("done").await
    });
    assert_eq!(waited.outcomes[0].text, "done");
}
