//! Keeping a conversation within the model's context.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use super::rig::*;

/// With teamwake's tools, it has room for a few results of 4,000 bytes.
const TOKENS: u32 = 16_000;
const STEPS: usize = 20;

fn bytes(request: &Request) -> usize {
    request.body.to_string().len()
}

/// Calls `echo` with 2,000 bytes until it has done so `STEPS` times, and refuses long requests.
fn long_job(most_bytes: usize, bytes_per_token: usize) -> MockModel {
    let steps = AtomicUsize::new(0);
    MockModel::start(move |request| {
        if bytes(request) > most_bytes {
            return Answer::error(400, "This model's maximum context length is exceeded");
        }
        let answer = match steps.fetch_add(1, Ordering::SeqCst) {
            step @ ..STEPS => say("echo", &format!("{step:02000}")),
            _ => Answer::text("done"),
        };
        answer.tokens((bytes(request) / bytes_per_token) as u64, 0, 10)
    })
}

#[tokio::test]
async fn old_steps_are_dropped_with_a_mark_and_the_request_stays() {
    for (vendor, bytes_per_token) in Vendor::ALL.into_iter().zip([4, 3, 2]) {
        let mock = long_job(usize::MAX, bytes_per_token);
        let runs = Runs::default();
        let agent = agent(vendor, &mock).tool(runs.tool("echo")).context_tokens(TOKENS);
        let rig = Rig::new(agent.max_output_tokens(1000)).await;
        assert_eq!(rig.ask("the job").await, "done");
        for (step, request) in mock.requests().iter().enumerate().skip(1) {
            assert!(bytes(request) / bytes_per_token < TOKENS as usize, "{vendor:?} {step}");
            has(&request.system, "You are thread");
            has(&request.prompts(), "the job");
            assert_eq!(request.last().parse(), Ok(step - 1));
        }
        has(&last(&mock).prompts(), "earlier messages were dropped");
        assert_eq!(BTreeSet::from_iter(runs.keys()).len(), STEPS);

        // The next turn begins with what the journal holds.
        rig.ask("more").await;
        assert!(last(&mock).results().len() < STEPS / 2);
        assert!(json!(rig.seen.lock().journals[1]).to_string().len() < 3 * TOKENS as usize);
    }
}

#[tokio::test]
async fn a_request_that_the_model_finds_too_long_is_shrunk_in_the_same_turn() {
    let mock = long_job(50_000, 4);
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(echo())).await;
    assert_eq!(rig.ask("the job").await, "done");
    assert_eq!((rig.seen.lock().ends.len(), mock.requests().len()), (1, STEPS + 2));
    has(&last(&mock).prompts(), "the job");
}

#[tokio::test]
async fn the_request_of_an_earlier_turn_outlasts_later_steps() {
    let mock = long_job(usize::MAX, 4);
    let first = MockModel::script([Answer::text("waiting")]);
    let agent = |mock| agent(Vendor::OpenAi, mock).tool(echo()).context_tokens(TOKENS);
    let rig = Rig::new(agent(&first)).await;
    rig.ask("the first job").await;
    rig.crash(agent(&mock)).await.ask("the second job").await;
    let request = last(&mock);
    assert!(!request.messages.contains(&Message::Model("waiting".into())));
    has(&request.prompts(), "the first job");
}

#[tokio::test]
async fn old_requests_do_not_fill_the_context() {
    let mock = MockModel::start(|_| Answer::text("done"));
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).context_tokens(TOKENS)).await;
    for number in 0..STEPS {
        rig.ask(&format!("{number:04000}")).await;
    }
    assert_eq!(rig.seen.lock().ends.len(), STEPS);
    assert!(bytes(&last(&mock)) < 3 * TOKENS as usize);
}

#[tokio::test]
async fn a_result_that_alone_is_too_long_is_cut_with_a_mark() {
    let mock = MockModel::script([Answer::call("dump", json!({})), Answer::text("done")]);
    let dump = Tool::new("dump", "", async |_: Value, _| Ok::<_, String>("x".repeat(60_000)));
    let rig = Rig::new(agent(Vendor::Gemini, &mock).tool(dump).context_tokens(TOKENS)).await;
    rig.ask("begin").await;
    has(last(&mock).last(), "bytes cut");
    assert!(bytes(&last(&mock)) < 3 * TOKENS as usize);
}

#[tokio::test]
async fn a_request_that_alone_is_too_long_is_neither_cut_nor_sent() {
    let mock = MockModel::script([]);
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).context_tokens(TOKENS)).await;
    rig.send(&"x".repeat(60_000)).await;
    let (kind, message) = rig.error().await;
    assert_eq!((kind, mock.requests().len()), (ProviderErrorKind::ContextFull, 0));
    has(&message, "`context_tokens`");
}

#[tokio::test]
async fn the_recap_after_a_full_context_is_shown_once_and_outlasts_a_restart() {
    let full = Answer::error(400, "prompt is too long");
    let mock = MockModel::script([full, Answer::text("done"), Answer::text("done")]);
    let agent = agent(Vendor::Anthropic, &mock);
    let rig = Rig::new(agent.clone()).await;
    rig.ask("begin").await;
    rig.crash(agent).await.ask("again").await;
    for request in &mock.requests()[1..] {
        assert_eq!(request.body.to_string().matches("had grown too long").count(), 1);
    }
}
