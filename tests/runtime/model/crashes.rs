//! Going on from the last step after a crash.

use std::{collections::BTreeSet, time::Duration};

use super::rig::*;

/// The system prompt, the prompt, three responses, four results, and two calls that have begun.
const ENTRIES: usize = 11;
const NEVER: Point = Point { entries: usize::MAX, polls: 0 };

fn three_steps(request: &Request) -> Answer {
    match request.results().len() {
        0 => Answer::call("team_create", json!({"name": "crew"}))
            .and_call("team_tasks_add", json!({"tasks": [{"content": "sweep"}]})),
        2 => say("pay", "paid").and_call("save", json!({"text": "saved"})),
        _ => Answer::text("done"),
    }
}

/// What a crash left and led to: the entries, whether `pay` was in doubt, and the runs of `save`.
async fn crash_at(vendor: Vendor, point: Point) -> (usize, bool, usize) {
    let mock = MockModel::start(three_steps);
    let (pay, save) = (Runs::default(), Runs::default());
    let agent = agent(vendor, &mock).tool(pay.tool("pay")).tool(save.tool("save").repeatable());
    let rig = Rig::new(agent.clone()).await;
    let request = rig.send_and_freeze("begin", point).await;
    let rig = rig.crash(agent.key("after")).await;
    assert_eq!(rig.reply(request).await, "done", "{point:?}");

    let journal = rig.seen.lock().journals[0].clone();
    let responses = journal.iter().filter(|entry| entry.get("response").is_some()).count();
    let requests = mock.requests();
    let later = requests.iter().filter(|request| request.key == "after").count();
    assert_eq!(later, 3 - responses, "{point:?}");
    let usage = rig.thread.spent().await.unwrap().usage;
    assert_eq!(usage.input_tokens, 300, "{point:?}");

    let last = requests.iter().rfind(|request| request.results().len() == 4).unwrap();
    assert_eq!(last.prompts().matches("begin").count(), 1, "{point:?}");
    let [created, _, paid, saved] = last.results()[..] else { unreachable!() };
    let team = serde_json::from_str::<tools::Created>(created).expect(created).team;
    let tasks = rig.runtime.team(team).await.unwrap().tasks().await.unwrap();
    assert_eq!(tasks.len(), 1, "{point:?}");

    let is_in_doubt = paid.contains("may or may not have taken effect");
    assert!(pay.count() <= 1, "{point:?}");
    assert!(is_in_doubt || (paid, pay.count()) == ("paid", 1), "{point:?}: {paid}");
    assert_eq!((saved, BTreeSet::from_iter(save.keys()).len()), ("saved", 1), "{point:?}");
    (journal.len(), is_in_doubt, save.count())
}

#[tokio::test]
async fn a_crash_at_any_point_repeats_no_response_and_no_effect() {
    let points = (0..=ENTRIES).flat_map(|entries| [0, 1, 2].map(|polls| Point { entries, polls }));
    let vendor = |point: Point| Vendor::ALL[(point.entries + point.polls) % 3];
    let crashes = join_all(points.map(|point| crash_at(vendor(point), point))).await;

    let lengths = BTreeSet::from_iter(crashes.iter().map(|(entries, ..)| *entries));
    assert_eq!(lengths, (0..=ENTRIES).collect());
    assert!(crashes.iter().any(|(_, is_in_doubt, _)| *is_in_doubt));
    assert!(crashes.iter().any(|(.., saves)| *saves == 2));
}

#[tokio::test]
async fn an_approval_outlives_a_crash_and_is_asked_for_once() {
    let case = async |crashes_in_the_call: bool| {
        let mock = MockModel::script([say("pay", "paid"), Answer::text("done")]);
        let (first, second) = (Runs::default(), Runs::default());
        let agent = agent(Vendor::OpenAi, &mock);
        let hangs = {
            let first = first.clone();
            Tool::new("pay", "", async move |_: Text, call: Call| {
                first.note(&call);
                std::future::pending::<Result<(), String>>().await
            })
        };
        let rig = Rig::with(agent.clone().tool(hangs), Permissions::Ask).await;
        let request = rig.send("begin").await;
        let approval = rig.approval().await.id;
        let rig = if crashes_in_the_call {
            rig.runtime.approve(approval).await.unwrap();
            until(async || first.count() == 1).await;
            rig.crash(agent.tool(second.tool("pay").repeatable())).await
        } else {
            let rig = rig.crash(agent.tool(second.tool("pay"))).await;
            rig.runtime.approve(approval).await.unwrap();
            rig
        };
        rig.reply(request).await;
        assert_eq!((last(&mock).results(), second.count()), (vec!["paid"], 1));
    };
    join_all([case(false), case(true)]).await;
}

#[tokio::test]
async fn a_prompt_that_joins_the_retry_is_all_that_the_model_is_shown() {
    let mock = MockModel::script([Answer::text("first"), Answer::text("second")]);
    let agent = agent(Vendor::Anthropic, &mock);
    let rig = Rig::new(agent.clone()).await;
    let request = rig.send_and_freeze("begin", NEVER).await;
    rig.send("another").await;
    assert_eq!(rig.crash(agent).await.reply(request).await, "second");
    let request = last(&mock);
    has(request.last(), "Your last reply has not been sent");
    let count = |text| request.prompts().matches(text).count();
    assert_eq!((count("begin"), count("another")), (1, 1));
}

#[tokio::test]
async fn an_approval_outlives_a_shutdown_too() {
    let mock = MockModel::script([say("pay", "paid"), Answer::text("done")]);
    let agent = agent(Vendor::OpenAi, &mock).tool(Runs::default().tool("pay"));
    let rig = Rig::with(agent.clone(), Permissions::Ask).await;
    let request = rig.send("begin").await;
    let approval = rig.approval().await.id;
    rig.runtime.shutdown(Duration::from_secs(60)).await.unwrap();
    let rig = rig.crash(agent).await;
    rig.runtime.approve(approval).await.unwrap();
    rig.reply(request).await;
    assert_eq!(last(&mock).results(), ["paid"]);
}

#[tokio::test]
async fn an_item_that_was_read_through_a_tool_is_not_shown_again() {
    let mock = MockModel::start(|request| match request.calls().len() {
        _ if request.system.contains("working for thread") => Answer::text("forty-two"),
        0 => Answer::call("thread_spawn", json!({"prompt": "count"})),
        1 => Answer::call("thread_wait", json!({})),
        _ => Answer::text("done"),
    });
    let agent = agent(Vendor::OpenAi, &mock);
    let rig = Rig::new(agent.clone()).await;
    let request = rig.send_and_freeze("begin", NEVER).await;
    has(last(&mock).last(), "forty-two");
    let before = mock.requests().len();
    assert_eq!(rig.crash(agent).await.reply(request).await, "done");
    assert_eq!(mock.requests().len(), before);
}

#[tokio::test]
async fn keys_differ_across_calls_steps_turns_threads_and_a_cleared_journal() {
    let twice = || say("save", "a").and_call("save", json!({"text": "a"})).without_ids();
    let done = || Answer::text("done");
    let full = || Answer::error(400, "prompt is too long");
    let mock = MockModel::script([twice(), full(), twice(), twice(), done(), twice(), done()]);
    let runs = Runs::default();
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(runs.tool("save"))).await;
    rig.ask("begin").await;
    assert_eq!(rig.error().await.0, ProviderErrorKind::ContextFull);
    let other = rig.runtime.create_thread("model").await.unwrap();
    rig.reply(other.prompt("begin").await.unwrap().id()).await;
    assert_eq!(BTreeSet::from_iter(runs.keys()).len(), 8);
}

/// Its first call had returned, and its second had begun.
#[tokio::test]
async fn a_conversation_in_format_2_goes_on() {
    let (store, mock) = (TestStore::new(), MockModel::script([Answer::text("done")]));
    let echo = Runs::default();
    store.builder().import(crate::format::FORMAT_2.as_bytes()).await.unwrap();
    let agent = agent(Vendor::OpenAi, &mock).tool(echo.tool("echo"));
    let runtime = store.builder().agent("model", agent).start().await.unwrap();
    let thread = runtime.create_thread("model").key("model").await.unwrap();
    let outcome = thread.prompt("begin").key("job").await.unwrap().outcome().await.unwrap();

    assert_eq!((&*outcome.text, echo.count()), ("done", 0));
    let request = mock.requests().remove(0);
    let [first, second] = request.results()[..] else { panic!("{:?}", request.results()) };
    assert!(first == "remembered" && second.contains("may or may not have taken effect"));
}
