//! Questions, timers, checks and tenants on the page.

use super::{MARKUP, open};
use crate::rig::*;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_question_keeps_its_draft_and_is_answered_once() {
    let project = Project::serving("", "");
    let turn = project.root();
    let browser = open(&project);
    // A click that comes just as a card appears was meant for something else, and must not count.
    browser.run(
        "new MutationObserver(() => document.querySelector('.options button')?.click())
            .observe(document.body, {childList: true})",
    );
    turn.call("host_ask", json!({"text": MARKUP, "options": ["sled", MARKUP]}));
    browser.shows(".question .box", MARKUP);
    browser.click(".question textarea");
    browser.keys("Post");
    turn.call("host_ask", json!({"text": "Which cache?", "options": ["moka"]}));
    turn.call("host_ask", json!({"text": "May I?"}));
    browser.counts(".question", 3);
    browser.keys("gres");
    browser.reload();
    browser.counts(".question .primary[aria-disabled=false]", 3);
    browser.run("[1, 2].map(() => document.querySelector('.question .primary').click())");
    browser.counts(".question", 2);
    browser.press("moka");
    browser.counts(".question", 1);
    browser.press("Decline");
    browser.counts(".question", 0);

    turn.finish("asked");
    let wake = project.agents.turn(&turn.thread);
    assert_eq!(wake.kinds(), ["answer", "answer", "question-declined"]);
    assert_eq!(project.get(&format!("/v1/items/{}", wake.first()))["text"], "Postgres");
    browser.counts("body script, body img", 0);
    // A second answer would have been refused, and so be among the errors.
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_shows_a_hold_a_reminder_and_a_check_and_ends_the_first_two() {
    let project = Project::serving("", "");
    project.post("/v1/tenants/acme/hold", json!({}));
    let (thread, _) = project.begin(json!({"tenant": "acme"}));
    let browser = open(&project);
    browser.shows("#th_1", "held");
    browser.shows(".alert", "The tenant acme is held");
    browser.click("#th_1 .name");
    browser.shows(".inspector", "acme is held");
    let check = ["sh", "-c", "test -e ran && exec sleep 600; touch ran; echo 2 tests fail; false"];
    project.post("/v1/agents/main/role", json!({"check": check}));
    browser.press("Lift the hold");

    let turn = project.agents.turn(&thread);
    turn.call("thread_remind", json!({"text": "look at CI", "after_s": 9000}));
    turn.finish("later");
    browser.shows(".timer", "look at CI");
    browser.shows(".lanes .wait", "waits for a reminder in 2.5h");
    browser.press("Cancel");
    browser.press("Cancel the timer");
    browser.counts(".timer", 0);

    let again = project.agents.turn(&thread);
    browser.shows(".inspector", "2 tests fail");
    browser.shows(".arrow[data-kind=check-failed]", "failed check from runtime");
    again.finish("mended");
    browser.shows("#th_1", "checking");
    browser.shows(".lanes .wait", "waits for the check of its work");
    project.post("/v1/tenants/acme/quota", json!({"budget": {"turns": 1}}));
    browser.shows(".inspector", "acme has used up its budget");
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn it_shows_work_that_waits_for_a_worker_and_then_that_worker() {
    let project = crate::workers::coordinator("");
    let (thread, _) = project.begin(json!({"agent": "far"}));
    let browser = open(&project);
    browser.shows("body", "Work waits, because no worker that has the agent far is connected");

    let _worker = crate::workers::worker(&project, "one");
    let turn = project.agents.turn(&thread);
    browser.shows("#th_1", "working");
    browser.click("#tab-workers");
    browser.shows("#worker-one", "1 running, 1 of 8 sessions");
    browser.shows("#worker-one", "th_1");
    turn.finish("done");
    browser.shows("#worker-one", "0 running");
    assert_eq!(browser.errors(), json!([]));
}
