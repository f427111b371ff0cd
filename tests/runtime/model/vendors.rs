//! The loop, in each vendor's format.

use super::rig::*;

#[tokio::test]
async fn each_vendor_calls_tools_streams_its_text_and_is_priced() {
    for vendor in Vendor::ALL {
        let first = Answer::text("Looking.").and_call("echo", json!({"text": "é1"}));
        let first = first.and_call("echo", json!({"text": "2"})).tokens(1000, 400, 100);
        let mock = MockModel::script([first, Answer::text("Done é.").tokens(2000, 0, 200)]);
        let agent = agent(vendor, &mock).key("sesame\n").tool(echo());
        let rig = Rig::new(agent.prices(1000.0, 10_000.0).cache_prices(0.0, 1000.0)).await;
        assert_eq!(rig.ask("begin").await, "Done é.");

        let request = last(&mock);
        assert_eq!((request.vendor, request.key.as_str()), (vendor, "sesame"));
        assert_eq!((request.prompts(), request.results()), ("begin".into(), vec!["é1", "2"]));
        has(&request.system, "You are thread");
        has(&request.tools.join(" "), "thread_spawn");
        has(&request.body.to_string(), "What to say.");
        let usage = rig.thread.spent().await.unwrap().usage;
        assert_eq!((usage.input_tokens, usage.output_tokens), (3000, 300));
        assert!((usage.cost - 5.6).abs() < 1e-9, "{vendor:?}: {usage:?}");
        let is_said =
            |entry: &EntryKind| matches!(entry, EntryKind::Said { text, .. } if text == "Looking.");
        assert!(rig.transcript().await.iter().any(is_said));
    }
}

#[tokio::test]
async fn reasoning_goes_back_unchanged_even_after_a_restart() {
    for vendor in Vendor::ALL {
        let answers = [say("echo", "a").thinking("hm"), Answer::text("1"), Answer::text("2")];
        let mock = MockModel::script(answers);
        let agent = agent(vendor, &mock).tool(echo());
        let rig = Rig::new(agent.clone()).await;
        rig.ask("begin").await;
        rig.crash(agent).await.ask("again").await;

        for Request { body, .. } in &mock.requests()[1..] {
            match vendor {
                Vendor::OpenAi => assert_eq!(body["messages"][2]["reasoning_content"], "hm"),
                Vendor::Gemini => {
                    assert_eq!(body["contents"][1]["parts"][0]["thoughtSignature"], "Gemini:hm");
                }
                Vendor::Anthropic => assert_eq!(
                    body["messages"][1]["content"].as_array().unwrap()[..2],
                    [
                        json!({"type": "thinking", "thinking": "hm", "signature": "Anthropic:hm"}),
                        json!({"type": "redacted_thinking", "data": "Anthropic:"}),
                    ]
                ),
            }
        }
    }
}

#[tokio::test]
async fn a_thread_can_change_its_vendor_and_keep_its_conversation() {
    let mock = MockModel::start(|request| match request.last() {
        "begin" => say("echo", "a").thinking("hm").without_ids(),
        _ => Answer::text("done").thinking("so"),
    });
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(echo())).await;
    for (turn, vendor) in Vendor::ALL.into_iter().cycle().take(5).enumerate() {
        rig.thread.set_model(Some(vendor.model())).await.unwrap();
        rig.ask("begin").await;
        let request = last(&mock);
        assert_eq!((request.vendor, request.results().len()), (vendor, turn + 1));
        has(&request.system, "You are thread");
    }
}

#[tokio::test]
async fn an_unknown_name_with_a_base_url_is_sent_whole_in_openais_format() {
    let mock = MockModel::start(|_| Answer::text("done"));
    let agent = ModelAgent::new("qwen-max").base_url(mock.url() + "/").max_output_tokens(77);
    Rig::new(agent.clone()).await.ask("begin").await;
    let Request { vendor, model, body, .. } = last(&mock);
    assert_eq!((vendor, model.as_str()), (Vendor::OpenAi, "qwen-max"));
    assert_eq!((&body["max_tokens"], body.get("reasoning_effort")), (&json!(77), None));

    Rig::new(agent.api(Api::Anthropic)).await.ask("begin").await;
    assert_eq!(last(&mock).vendor, Vendor::Anthropic);
}

#[tokio::test]
async fn calls_without_ids_get_some() {
    for vendor in Vendor::ALL {
        let twice = say("echo", "a").and_call("echo", json!({"text": "a"})).without_ids();
        let mock = MockModel::script([twice.clone(), twice, Answer::text("done")]);
        Rig::new(agent(vendor, &mock).tool(echo())).await.ask("begin").await;
        assert_eq!(last(&mock).results(), ["a"; 4]);
    }
}

#[tokio::test]
async fn a_server_that_counts_calls_from_one_gets_one_result_for_each() {
    let mock = MockModel::script([say("echo", "a").counting_from_one(), Answer::text("done")]);
    Rig::new(agent(Vendor::OpenAi, &mock).tool(echo())).await.ask("begin").await;
    assert_eq!(last(&mock).results(), ["a"]);
}

#[tokio::test]
async fn the_model_is_told_of_each_malformed_call() {
    for vendor in Vendor::ALL {
        let calls = Answer::call("echo", json!({"text": 1}))
            .and_raw_call("echo", r#"{"text": "#)
            .and_raw_call("echo", "")
            .and_call("echo", json!({"text": "a", "dryRun": true}))
            .and_call("no such.tool", json!({}))
            .and_call("thread_spawn", json!({}));
        let mock = MockModel::script([calls, Answer::text("done")]);
        // Nobody answers approvals, so none of these may ask for one.
        let runs = Runs::default();
        let rig = Rig::with(agent(vendor, &mock).tool(runs.tool("echo")), Permissions::Ask).await;
        rig.ask("begin").await;
        let request = last(&mock);
        let causes = [
            "text: invalid type",
            "valid JSON",
            "missing field",
            "no argument `dryRun`",
            "no tool",
            "prompt",
        ];
        assert_eq!((request.results().len(), runs.count()), (causes.len(), 0));
        for (result, cause) in request.results().into_iter().zip(causes) {
            has(result, "Error: ");
            has(result, cause);
        }
    }
}

#[tokio::test]
async fn output_that_the_token_limit_stops_is_said_to_be_cut() {
    for vendor in Vendor::ALL {
        let calls = say("echo", "a").and_call("echo", json!({"text": "b"})).cut();
        let mock = MockModel::script([calls, Answer::text("The answer is").cut()]);
        let reply = Rig::new(agent(vendor, &mock).tool(echo())).await.ask("begin").await;
        has(&reply, "The answer is\n\n[teamwake] This reply is cut short");
        assert_eq!(last(&mock).results()[0], "a");
        has(last(&mock).results()[1], "was not run: the model reached its limit");
    }
}

#[tokio::test]
async fn an_empty_reply_does_not_spoil_later_requests() {
    for vendor in Vendor::ALL {
        let empty = [Answer::text(""), Answer::text(" \n").thinking("hm")];
        let mock = MockModel::script(empty.into_iter().chain([Answer::text("done")]));
        let rig = Rig::new(agent(vendor, &mock)).await;
        let replies = [rig.ask("a").await, rig.ask("b").await, rig.ask("c").await];
        assert_eq!(replies, ["", "", "done"]);
        assert_eq!(last(&mock).messages, [Message::User("a\n\nb\n\nc".into())]);
    }
}

#[tokio::test]
async fn a_turn_that_never_replies_fails_at_its_most_steps() {
    let mock = MockModel::start(|_| say("echo", "a"));
    let (kind, message) = failure(agent(Vendor::OpenAi, &mock).tool(echo()).max_steps(3)).await;
    assert_eq!((kind, mock.requests().len()), (ProviderErrorKind::Fatal, 3));
    has(&message, "`max_steps`");
}

#[tokio::test]
async fn a_model_hands_work_to_another_and_is_woken_with_its_result() {
    let mock = MockModel::start(|request| match request.last() {
        "begin" => Answer::call("thread_spawn", json!({"prompt": "count"})),
        _ if request.system.contains("working for thread") => Answer::text("forty-two"),
        last if last.contains("forty-two") => Answer::text("It is 42."),
        _ => Answer::text("Waiting."),
    });
    assert_eq!(Rig::new(agent(Vendor::Anthropic, &mock)).await.ask("begin").await, "It is 42.");
}
