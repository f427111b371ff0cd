//! Reaching a running turn, with more text or to end it.

use std::sync::mpsc;

use parking_lot::Mutex;

use super::rig::*;

#[tokio::test]
async fn steering_is_taken_while_a_call_waits_and_survives_a_crash() {
    let mock = MockModel::script([say("pay", "a"), Answer::text("done")]);
    let agent = agent(Vendor::Anthropic, &mock).tool(Runs::default().tool("pay"));
    let rig = Rig::with(agent.clone(), Permissions::Ask).await;
    rig.send("begin").await;
    let approval = rig.approval().await;
    let more = rig.send("more").await;
    assert_eq!(rig.thread.steer(more).await.unwrap().route, Route::Steered);

    let rig = rig.crash(agent).await;
    rig.runtime.approve(approval.id).await.unwrap();
    assert_eq!(rig.reply(more).await, "done");
    let request = last(&mock);
    assert_eq!((request.prompts(), request.results()), ("begin\n\nmore".into(), vec!["a"]));
}

#[tokio::test]
async fn steering_that_comes_during_the_last_response_gets_another() {
    let (release, gate) = mpsc::channel();
    let gate = Mutex::new(gate);
    let mock = MockModel::start(move |request| {
        if request.last() != "begin" {
            return Answer::text("second");
        }
        gate.lock().recv().unwrap();
        Answer::text("first")
    });
    let rig = Rig::new(agent(Vendor::Gemini, &mock)).await;
    let request = rig.send("begin").await;
    until(async || mock.requests().len() == 1).await;
    let more = rig.send("more").await;
    let (delivery, ()) = tokio::join!(rig.thread.steer(more), async {
        let is_offered = async || rig.runtime.item(more).await.unwrap().state != ItemState::Pending;
        until(is_offered).await;
        release.send(()).unwrap();
    });
    assert_eq!(delivery.unwrap().route, Route::Steered);
    assert_eq!([rig.reply(request).await, rig.reply(more).await], ["second"; 2]);
    has(last(&mock).last(), "Your last reply has not been sent");
}

#[tokio::test]
async fn an_interrupt_ends_a_stream_that_hangs() {
    let mock = MockModel::script([Answer::hang(), Answer::text("done")]);
    let rig = Rig::new(agent(Vendor::OpenAi, &mock)).await;
    rig.send("begin").await;
    until(async || mock.requests().len() == 1).await;
    rig.thread.interrupt(Scope::Thread).await.unwrap();
    // A turn that the runtime has to drop ends in nothing.
    assert_eq!(rig.error().await.1, "the turn was cancelled");
    assert_eq!(rig.ask("again").await, "done");
}

#[tokio::test]
async fn the_calls_that_an_interrupt_leaves_are_never_run() {
    let case = async |crashes: bool| {
        let calls = say("pay", "hang").and_call("pay", json!({"text": "b"}));
        let mock = MockModel::script([calls, Answer::text("done")]);
        let runs = Runs::default();
        let agent = agent(Vendor::Anthropic, &mock).tool(runs.tool("pay").repeatable());
        let mut rig = Rig::new(agent.clone()).await;
        rig.send("begin").await;
        until(async || runs.count() == 1).await;
        rig.thread.interrupt(Scope::Thread).await.unwrap();
        rig.error().await;
        if crashes {
            let request = rig.send_and_freeze("again", Point { entries: 0, polls: 0 }).await;
            rig = rig.crash(agent).await;
            rig.reply(request).await;
        } else {
            rig.ask("again").await;
        }
        let request = last(&mock);
        has(request.results()[0], "may or may not have taken effect");
        has(request.results()[1], "was not run");
        has(request.last(), "again");
        assert_eq!(runs.count(), 1);
    };
    join_all([case(false), case(true)]).await;
}

#[tokio::test]
async fn nor_are_those_of_a_turn_that_had_no_request() {
    let mock = MockModel::start(|request| match request.last() {
        _ if request.system.contains("working for thread") => Answer::text("ping"),
        "begin" => Answer::call("thread_spawn", json!({"prompt": "count"})),
        last if last.contains("ping") && request.calls().len() == 1 => say("pay", "a"),
        _ => Answer::text("done"),
    });
    let runs = Runs::default();
    let rig =
        Rig::with(agent(Vendor::OpenAi, &mock).tool(runs.tool("pay")), Permissions::Ask).await;
    rig.send("begin").await;
    rig.approval().await;
    rig.thread.interrupt(Scope::Thread).await.unwrap();
    rig.error().await;
    assert_eq!(rig.ask("again").await, "done");
    has(last(&mock).results()[1], "was not run, because the turn was interrupted");
    assert_eq!(last(&mock).prompts().matches("ping").count(), 1);
}
