//! When work stops short, and what the model is told afterwards.

use super::rig::*;

const GIVEN_UP: &str = "Do not go on with such a request unless it is asked again";

#[tokio::test]
async fn an_interrupted_prompt_is_not_left_standing_as_an_order() {
    let mock = MockModel::script([Answer::hang(), Answer::text("nine"), Answer::text("bye")]);
    let rig = Rig::new(agent(Vendor::OpenAi, &mock)).await;
    rig.send("Refund order 1.").await;
    until(async || mock.request_count() == 1).await;
    rig.thread.interrupt(Scope::Thread).await.unwrap();
    rig.ask("When do you open?").await;
    let request = last(&mock);
    let (before, after) = request.last().split_once(GIVEN_UP).unwrap();
    has(before, "Refund order 1.");
    has(after, "When do you open?");

    rig.ask("Thanks.").await;
    assert_eq!(last(&mock).last(), "Thanks.");
}

#[tokio::test]
async fn a_retry_is_no_second_order_and_waits_for_nothing_that_has_ended() {
    let waits = Answer::call("thread_remind", json!({"text": "pay", "after_s": 60}))
        .and_call("host_ask", json!({"text": "May I?"}));
    let mock = MockModel::script([waits, Answer::error(402, "no credit"), Answer::text("done")]);
    let rig = Rig::new(agent(Vendor::OpenAi, &mock)).await;
    let failed = rig.thread.prompt("Refund order 1.").await.unwrap();
    assert_eq!(failed.outcome().await.unwrap().provenance.status, OutcomeStatus::Failed);
    rig.reply(failed.retry().await.unwrap().id()).await;
    for part in ["repeat nothing", "will not wake you", r#": "pay""#, r#"answered: "May I?""#] {
        has(last(&mock).last(), part);
    }
}

#[tokio::test]
async fn once_a_budget_is_spent_no_request_or_tool_starts_until_it_is_raised() {
    for is_tenants in [true, false] {
        let mock = MockModel::start(|request| match request.results().len() {
            0..10 => say("pay", "paid"),
            _ => Answer::text("done"),
        });
        let runs = Runs::default();
        let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(runs.tool("pay"))).await;
        let thread = rig.runtime.create_thread("model").tenant("acme").await.unwrap();
        let acme = rig.runtime.tenant("acme").unwrap();
        let set = async |budget| match is_tenants {
            true => acme.set_quota(Quota::unlimited().budget(budget)).await.unwrap(),
            false => thread.raise_budget(budget).await.map(drop).unwrap(),
        };
        // Each response has 100 tokens of input, and fewer of output.
        set(Budget::unlimited().tokens(300)).await;
        let request = thread.prompt("begin").await.unwrap().id();
        rig.error().await;
        assert_eq!((mock.request_count(), runs.count()), (3, 2));

        set(Budget::unlimited()).await;
        assert_eq!(rig.reply(request).await, "done");
        assert_eq!((mock.request_count(), runs.count()), (11, 10));
    }
}

#[tokio::test]
async fn faults_with_progress_between_them_never_use_up_the_attempts() {
    let faults = (0..6).flat_map(|_| [say("echo", "a"), Answer::error(500, "hiccup")]);
    let mock = MockModel::script(faults.chain([Answer::text("done")]));
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(echo())).await;
    assert_eq!(rig.ask("begin").await, "done");
    assert!(!last(&mock).prompts().contains(GIVEN_UP));
}

#[tokio::test]
async fn a_response_that_is_cut_before_its_first_word_is_no_reply() {
    let mock = MockModel::script([Answer::text("").cut()]);
    let (kind, cause) = failure(agent(Vendor::OpenAi, &mock)).await;
    assert_eq!(kind, ProviderErrorKind::Fatal);
    has(&cause, "there is no reply: the model reached its limit");
}
