//! The page does not mislead: it reads the store, says what it leaves out, and reports what really happened.

use std::time::Duration;

use futures::future::try_join_all;
use teamwake::testing::ScriptedProvider;

use super::*;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_long_history_is_counted_and_paged_however_many_events_follow_it() {
    let host = tokio::runtime::Runtime::new().unwrap();
    let agents = ScriptedProvider::new();
    let builder = Runtime::builder().memory_store(MemoryStore::new()).batch_window(Duration::ZERO);
    let runtime = host.block_on(builder.agent("test", agents.clone()).start()).unwrap();
    let _running = host.block_on(async {
        let lead = runtime.create_thread("test").await.unwrap();
        let team = lead.create_team("crew").await.unwrap();
        for number in 1..=30 {
            team.message("lead", "one note").quiet().await.unwrap();
            team.message("lead", "another").quiet().await.unwrap();
            let request = lead.prompt(format!("job {number}.")).await.unwrap();
            let turn = agents.turn(lead.id()).await;
            turn.reply(format!("reply {number}.")).await;
            request.outcome().await.unwrap();
        }
        lead.prompt("go on").await.unwrap();
        let running = agents.turn(lead.id()).await;
        try_join_all((0..10_001).map(|_| lead.set_model(None))).await.unwrap();
        running
    });
    let (_server, address) = mount(&runtime, ([127, 0, 0, 1], 0).into());
    let browser = Browser::open(&format!("http://{address}/our/agents#token=secret"));

    browser.click("#th_1 .name");
    browser.shows(".inspector .rest", "Showing 8 of 31 turns.");
    browser.shows(".turns li:first-child", "running");
    browser.counts(".bar.running", 1);
    browser.counts(".bar.completed", 30);
    browser.click(".inspector .rest button");
    browser.counts(".turns li", 16);
    browser.shows(".chart > .rest", "41 earlier items");

    browser.shows(".jobs .rest", "Showing 10 of 31 jobs.");
    browser.shows(".jobs article:nth-child(2) .result", "reply 30.");
    browser.press("Messages");
    for count in [40, 80] {
        browser.shows(".panel .rest", &format!("Showing {count} of 91 items."));
        browser.click(".panel .rest button");
    }
    browser.counts(".messages li", 91);
    browser.counts(".panel .rest", 0);

    browser.press("Transcript");
    for earlier in ["18 earlier turns", "6 earlier turns"] {
        browser.shows(".panel .rest", earlier);
        browser.press("Show earlier");
    }
    browser.shows(".said", "reply 1.");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_transcript_keeps_the_start_of_a_report_and_marks_each_cut() {
    let project = Project::serving("", "");
    let turn = project.root();
    let browser = open(&project);
    browser.click("#th_1 .name");
    browser.press("Transcript");

    let call = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Run the tests", "kind": "execute", "rawInput": {"command": "cargo test"}});
    turn.update(call);
    browser.shows(".tool .arguments", "cargo test");
    let output = format!("1 failed{}", "x".repeat(200_000));
    let content = json!([{"type": "content", "content": {"type": "text", "text": output}}]);
    turn.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "1", "status": "failed", "content": content}));
    browser.shows(".tool .badge", "failed");
    browser.shows(".tool .result", "1 failed");
    browser.click(".tool .result button");
    browser.shows(".tool .result", "bytes cut");

    turn.finish(&format!("DO NOT MERGE\n{}The end.", "A finding. ".repeat(3000)));
    browser.shows(".turn-ended", "The turn completed.");
    browser.shows(".said", "DO NOT MERGE");
    browser.press("Show 29,021 more characters");
    browser.shows(".said", "The end.");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_action_says_what_came_of_it_and_a_lost_server_shows_nobody_at_work() {
    let mut project = Project::serving("", "");
    let turn = project.root();
    let browser = open(&project);
    browser.click("#th_1 .name");
    browser.click(".prompt [type=checkbox]");
    browser.send("use tabs", "Steered: th_1's running turn has it.");
    browser.send("too late", "Its running turn could not take it. Queued for th_1's next turn.");
    turn.finish("done");

    // A pause ends no request, and the turn runs again.
    let cut_off = project.agents.turn("th_1");
    browser.press("Pause");
    browser.shows(".notice", "No request has ended");
    project.post("/v1/threads/th_1/budget", json!({"turns": 2}));
    browser.shows(".gauge", "2 of 2 turns");
    browser.press("Resume");
    browser.shows(".notice", "its tree is out of budget, so nothing runs");
    project.post("/v1/threads/th_1/budget/raise", json!({}));
    let again = project.agents.turn("th_1");
    assert_eq!(again.first(), cut_off.first());
    again.finish("done");
    browser.shows("#th_1", "idle");
    browser.press("Pause");
    browser.shows("#th_1", "paused");
    browser.press("Resume");
    browser.shows(".notice", "it has nothing to do, so nothing runs");

    project.prompt("th_1", "more");
    browser.counts(".bar.running", 1);
    project.kill_at_once();
    browser.shows(".offline", "The server does not answer.");
    browser.shows("#th_1", "unknown");
    browser.counts(".bar.running, [data-state=working], [data-state=running]", 0);
    browser.send("anybody?", "The server does not answer, so this may not have taken effect.");
    assert_eq!(browser.run("document.querySelector('textarea').value"), "anybody?");
}
