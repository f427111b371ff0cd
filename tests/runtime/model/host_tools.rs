//! The host's own tools, and permission to use them.

use super::rig::*;

#[tokio::test]
async fn a_result_an_error_and_a_panic_all_reach_the_model_and_the_transcript() {
    let act = Tool::new("act", "Acts.", async |Text { text }, call: Call| match text.as_str() {
        "json" => Ok(json!({"user": call.thread().metadata["user"]})),
        "nothing" => Ok(Value::Null),
        "tag" => Ok(json!("</teamwake-item>")),
        "long" => Ok(json!("x".repeat(100_000))),
        "error" => Err("no luck"),
        _ => panic!("at the {text}"),
    });
    let calls = ["json", "nothing", "tag", "error", "disco", "long"].map(|text| say("act", text));
    let mock = MockModel::script(calls.into_iter().chain([Answer::text("done")]));
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(act)).await;
    rig.ask("begin").await;

    let request = last(&mock);
    let panicked = "Error: the tool panicked: at the disco";
    assert_eq!(
        request.results()[..5],
        [r#"{"user":"ada"}"#, "Done.", "</teamwake[-]item>", "Error: no luck", panicked]
    );
    has(request.results()[5], "x\n[… 34464 bytes cut …]\nx");
    let calls = rig.transcript().await.into_iter().filter_map(|entry| match entry {
        EntryKind::Tool { call, .. } => Some(format!("{} {}", call.arguments, call.status)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(calls)[2..4], ["text: tag completed", "text: error failed"]);
}

#[tokio::test]
async fn only_a_tool_that_changes_something_needs_permission() {
    for (permissions, approves, is_run) in [
        (Permissions::Allow, None, true),
        (Permissions::Deny, None, false),
        (Permissions::Ask, Some(true), true),
        (Permissions::Ask, Some(false), false),
    ] {
        let mock = MockModel::script([say("echo", "a"), say("pay", "b"), Answer::text("done")]);
        let runs = Runs::default();
        let agent = agent(Vendor::OpenAi, &mock).tool(echo()).tool(runs.tool("pay").repeatable());
        let rig = Rig::with(agent, permissions).await;
        let request = rig.send("begin").await;
        if let Some(approves) = approves {
            let Approval { id, action, .. } = rig.approval().await;
            assert_eq!((action, runs.count()), (Action::new("pay").detail("text: b"), 0));
            if approves { rig.runtime.approve(id).await } else { rig.runtime.deny(id).await }
                .unwrap();
        }
        rig.reply(request).await;
        let denied = "Error: permission was denied, so this call was not run";
        assert_eq!(last(&mock).results(), ["a", if is_run { "b" } else { denied }]);
        assert_eq!(runs.count(), usize::from(is_run));
    }
}

#[tokio::test]
async fn a_member_changes_nothing_before_its_plan_is_approved() {
    let mock = MockModel::start(|request| match request.results().len() {
        0 if request.system.contains("Change nothing yet") => say("pay", "a"),
        _ => Answer::text("done"),
    });
    let runs = Runs::default();
    let rig = Rig::new(agent(Vendor::OpenAi, &mock).tool(runs.tool("pay"))).await;
    let team = rig.thread.create_team("crew").await.unwrap();
    team.spawn("planner", "plan").plan_approval(true).await.unwrap();
    until(async || mock.requests().len() > 1).await;
    has(mock.requests()[1].last(), "your plan is not approved yet");
    assert_eq!(runs.count(), 0);
}
