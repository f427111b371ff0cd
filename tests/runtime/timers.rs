//! Reminders and recurring prompts.

use futures::TryStreamExt;

use crate::rig::*;

async fn timers(rig: &Rig) -> Vec<Timer> {
    rig.runtime.timers(None).try_collect().await.unwrap()
}

async fn hourly(rig: &Rig) -> Thread {
    let thread = rig.runtime.create_thread("test").await.unwrap();
    for _ in 0..2 {
        thread.schedule("triage", Schedule::every(HOUR)).key("once").await.unwrap();
    }
    thread
}

#[tokio::test(start_paused = true)]
async fn a_reminder_holds_the_whole_job_across_a_crash_and_wakes_only_its_thread() {
    let rig = Rig::new().await;
    let (lead, _, turn) = rig.lead().await;
    let (alice, work) = rig.member(&turn, "alice").await;
    let job = turn.first();
    turn.reply("").await;
    work.ok(ThreadRemind::new("Is CI green?", 5400)).await;
    work.reply("I will look again.").await;
    let info = rig.thread(alice).await.info().await.unwrap();
    assert_eq!(
        (info.status, info.reminder_at),
        (Status::Waiting, Some(timers(&rig).await[0].due_at))
    );

    let rig = rig.crash().await;
    rig.no_turn().await;
    assert_eq!(rig.outcome(job).await, None);
    let wake = rig.agents.any_turn_within(HOUR).await.unwrap();
    assert_eq!((wake.kinds(), wake.texts()), (vec![ItemKind::Reminder], vec!["Is CI green?"]));
    wake.reply("Green.").await;
    assert_eq!(rig.turn(lead).await.texts(), ["Green."]);
    assert_eq!(timers(&rig).await, []);
}

#[tokio::test(start_paused = true)]
async fn an_agent_is_told_of_its_reminders_and_cancelling_one_ends_the_wait() {
    let rig = Rig::new().await;
    let (thread, request, turn) = rig.root().await;
    let recurring = thread.schedule("triage", Schedule::every(HOUR)).await.unwrap().id;
    let own = turn.ok(ThreadRemind::new("look", 60)).await.timer;
    let hosts = thread.remind("later", HOUR).await.unwrap().id;
    turn.reply("first").await;

    let turn = rig.prompt(thread.id(), "status?").await;
    assert!(turn.text().contains(&format!("the reminder {own}")));
    turn.ok(ThreadRemindCancel::new(own)).await;
    let refusal = rig.refusal(turn.call(ThreadRemindCancel::new(recurring))).await;
    assert_eq!(refusal, Error::UnknownTimer(recurring));
    turn.reply("last").await;
    assert_eq!(request.try_outcome().await, Ok(None));
    rig.runtime.cancel_timer(hosts).await.unwrap();
    assert_eq!(rig.ended(request.id()).await, (OutcomeStatus::Completed, "last".into()));
    let turn = rig.prompt(thread.id(), "anything else?").await;
    assert_eq!(turn.kinds(), [ItemKind::Notice, ItemKind::Prompt]);
    assert!(turn.texts()[0].ends_with(&format!("wake you:\n- the reminder {hosts}: \"later\"")));
}

#[tokio::test(start_paused = true)]
async fn a_prompt_recurs_once_for_all_the_times_missed_in_a_crash_a_pause_or_its_own_work() {
    let rig = Rig::new().await;
    let id = hourly(&rig).await.id();
    let exactly_one = async |rig: &Rig| {
        let turn = rig.turn(id).await;
        assert_eq!((turn.kinds(), turn.texts()), (vec![ItemKind::Prompt], vec!["triage"]));
        turn.reply("done").await;
        assert!(rig.agents.any_turn_within(60 * SECOND).await.is_none());
    };

    rig.runtime.shutdown(SECOND).await.unwrap();
    tokio::time::sleep(10 * HOUR).await;
    let rig = rig.crash().await;
    exactly_one(&rig).await;

    let thread = rig.thread(id).await;
    thread.pause(Scope::Thread).await.unwrap();
    assert!(rig.agents.any_turn_within(10 * HOUR).await.is_none());
    thread.resume(Scope::Thread).await.unwrap();
    exactly_one(&rig).await;

    let long = rig.agents.turn_within(id, HOUR).await.unwrap();
    tokio::time::sleep(10 * HOUR).await;
    long.reply("at last").await;
    exactly_one(&rig).await;
    assert_eq!(rig.runtime.check().await.unwrap(), [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn reminders_end_with_their_work_and_all_timers_with_their_thread() {
    let rig = Rig::new().await;
    let thread = hourly(&rig).await;
    let turn = rig.prompt(thread.id(), "work").await;
    turn.ok(ThreadRemind::new("look", 60)).await;
    turn.reply("waiting").await;
    assert_eq!(thread.timers().await.unwrap().len(), 2);
    thread.interrupt(Scope::Thread).await.unwrap();
    assert_eq!(thread.timers().await.unwrap().len(), 1);

    thread.stop().await.unwrap();
    assert_eq!(timers(&rig).await, []);
    assert_eq!(rig.refusal(thread.remind("late", HOUR)).await, Error::Stopped(thread.id()));
    rig.no_turn().await;
}

#[tokio::test(start_paused = true)]
async fn a_bad_timer_is_refused_and_a_thread_has_only_so_many() {
    let rig = Rig::limited(Limit::Timers, 1).await;
    let (thread, _, turn) = rig.root().await;
    for seconds in [-1.0, f64::NAN, 1.8e9] {
        assert_eq!(
            rig.refusal(turn.call(ThreadRemind::new("look", seconds))).await.code(),
            "invalid_argument"
        );
    }
    assert_eq!(
        rig.refusal(thread.schedule("x", Schedule::cron("soon"))).await.code(),
        "invalid_argument"
    );
    let date = thread.remind("x", 500_000 * HOUR);
    assert_eq!(rig.refusal(date).await.code(), "invalid_argument");
    thread.remind("one", HOUR).await.unwrap();
    assert_eq!(rig.refusal(thread.remind("two", HOUR)).await.code(), "limit_exceeded");
}

#[tokio::test(start_paused = true)]
async fn timers_that_wait_load_no_actor_and_then_all_fire() {
    const THREADS: usize = 300;
    let rig = Rig::new().await;
    for _ in 0..THREADS {
        rig.runtime.create_thread("test").await.unwrap().remind("look", 2 * HOUR).await.unwrap();
    }
    let is_loaded = |rig: &Rig| !rig.runtime.metrics().contains("teamwake_threads_loaded 0\n");
    assert!(is_loaded(&rig));
    rig.no_turn().await;
    assert!(!is_loaded(&rig));
    let rig = rig.crash().await;
    assert_eq!(timers(&rig).await.len(), THREADS);
    assert!(!is_loaded(&rig));

    for _ in 0..THREADS {
        rig.agents.any_turn_within(2 * HOUR).await.unwrap().reply("").await;
    }
    rig.no_turn().await;
}
