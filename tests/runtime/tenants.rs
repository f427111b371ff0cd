//! Fair slots, quotas, holds, and the hook before a turn.

use crate::rig::*;

async fn job(rig: &Rig, tenant: &str) -> (ThreadId, ItemId) {
    let thread = rig.runtime.create_thread("test").tenant(tenant).await.unwrap();
    (thread.id(), thread.prompt("job").await.unwrap().id())
}

/// All the turns that can start.
async fn running(rig: &Rig) -> Vec<HeldTurn> {
    let mut turns = Vec::new();
    while let Some(turn) = rig.agents.any_turn_within(60 * SECOND).await {
        turns.push(turn);
    }
    turns
}

#[tokio::test(start_paused = true)]
async fn the_next_slot_goes_to_a_tenant_that_has_none_and_not_to_anothers_backlog() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 2).await;
    for _ in 0..20 {
        job(&rig, "big").await;
    }
    let mut turns = running(&rig).await;
    let (small, _) = job(&rig, "small").await;
    settle().await;
    turns.pop().unwrap().reply("done").await;
    assert_eq!(running(&rig).await[0].id().thread(), small);
}

#[tokio::test(start_paused = true)]
async fn a_prompt_to_an_idle_tree_does_not_wait_behind_another_trees_backlog() {
    let rig = Rig::limited(Limit::ConcurrentTurns, 2).await;
    let busy = rig.runtime.create_thread("test").await.unwrap();
    for _ in 0..20 {
        busy.spawn("work").await.unwrap();
    }
    let mut turns = running(&rig).await;
    let idle = rig.runtime.create_thread("test").await.unwrap();
    idle.prompt("quick").await.unwrap();
    settle().await;
    turns.pop().unwrap().reply("done").await;
    assert_eq!(running(&rig).await[0].id().thread(), idle.id());
}

#[tokio::test(start_paused = true)]
async fn a_bound_on_turns_leaves_the_other_slots_to_others_and_can_be_raised() {
    let most = |turns| Quota::unlimited().concurrent_turns(turns);
    let rig = Rig::with(move |builder| builder.default_quota(most(1)).quota("paid", most(2))).await;
    for tenant in ["trial", "paid"].repeat(4) {
        job(&rig, tenant).await;
    }
    let _turns = running(&rig).await;
    assert_eq!(_turns.len(), 3);
    let trial = rig.runtime.tenant("trial").unwrap();
    assert_eq!(rig.refusal(trial.set_quota(most(0))).await.code(), "invalid_argument");
    trial.set_quota(most(3)).await.unwrap();
    assert_eq!(running(&rig).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_hold_survives_a_crash_and_a_prompt_and_ends_no_request() {
    let rig = Rig::new().await;
    let (first, _) = job(&rig, "acme").await;
    let turn = rig.turn(first).await;
    rig.runtime.tenant("acme").unwrap().hold().await.unwrap();
    let child = turn.ok(ThreadSpawn::new("work")).await.thread;
    turn.reply("").await;

    let rig = rig.crash().await;
    job(&rig, "acme").await;
    rig.no_turn().await;
    let info = rig.thread(child).await.info().await.unwrap();
    assert_eq!((info.tenant.as_deref(), info.tenant_hold), (Some("acme"), Some(TenantHold::Host)));
    rig.runtime.tenant("acme").unwrap().resume().await.unwrap();
    assert_eq!(running(&rig).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_budget_counts_all_trees_stops_running_turns_and_lets_go_when_raised() {
    let budget = |budget| Quota::unlimited().budget(budget);
    let rig = Rig::with(move |builder| {
        builder.quota("acme", budget(Budget::unlimited().turns(2).cost(1.0)))
    })
    .await;
    for _ in 0..3 {
        job(&rig, "acme").await;
    }
    let mut turns = running(&rig).await;
    assert_eq!(turns.len(), 2);
    let (spender, request) = (turns.pop().unwrap(), turns[0].first());
    turns.pop().unwrap().reply("done").await;
    spender.report(Progress::Usage(Usage::new(0, 0, 1.5)));
    rig.no_turn().await;
    assert!(spender.cancellation().is_cancelled());
    assert_eq!(rig.ended(request).await.0, OutcomeStatus::Completed);
    let exhausted = |event: &&EventKind| matches!(event, EventKind::TenantExhausted { .. });
    assert_eq!(rig.events().await.iter().filter(exhausted).count(), 1);

    let rig = rig.crash().await;
    let [info] = &rig.runtime.tenants()[..] else { panic!() };
    assert_eq!(
        (info.spent.turns, info.spent.usage.cost, info.hold),
        (2, 1.5, Some(TenantHold::Budget))
    );
    let acme = rig.runtime.tenant("acme").unwrap();
    acme.set_quota(budget(Budget::unlimited().cost(5.0))).await.unwrap();
    assert_eq!(running(&rig).await.len(), 2);
    acme.reset_quota().await.unwrap();
    assert_eq!(acme.info().hold, Some(TenantHold::Budget));
}

#[tokio::test(start_paused = true)]
async fn a_hook_delays_a_turn_without_a_slot_or_an_attempt() {
    let wait = async |thread: provider::ThreadContext| {
        if thread.tenant.as_deref() == Some("night") {
            tokio::time::sleep(8 * HOUR).await;
        }
    };
    let rig =
        Rig::with(move |builder| builder.limit(Limit::ConcurrentTurns, 1).before_turn(wait)).await;
    let (night, _) = job(&rig, "night").await;
    let (day, _) = job(&rig, "day").await;
    rig.turn(day).await.reply("done").await;
    rig.no_turn().await;
    assert_eq!(rig.agents.turn_within(night, 8 * HOUR).await.unwrap().envelope().attempt, 1);
}

#[tokio::test(start_paused = true)]
async fn the_same_key_makes_a_thread_for_each_tenant() {
    let rig = Rig::new().await;
    let create = || rig.runtime.create_thread("test").key("ticket-1");
    let of = async |tenant| create().tenant(tenant).await.unwrap().id();
    let (acme, globex, nobodys) = (of("acme").await, of("globex").await, create().await.unwrap());
    assert!(acme < globex && globex < nobodys.id());
    assert_eq!(of("acme").await, acme);
}

#[tokio::test(start_paused = true)]
async fn a_hold_on_a_store_that_is_only_inspected_is_stored() {
    let store = MemoryStore::new();
    let builder = || Runtime::builder().memory_store(store.clone());
    builder().start().await.unwrap().shutdown(SECOND).await.unwrap();
    let inspected = builder().inspect().await.unwrap();
    inspected.tenant("acme").unwrap().hold().await.unwrap();
    inspected.shutdown(SECOND).await.unwrap();
    let runtime = builder().start().await.unwrap();
    assert_eq!(runtime.tenant("acme").unwrap().info().hold, Some(TenantHold::Host));
}
