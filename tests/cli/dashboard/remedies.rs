//! Each alert has its remedy on the page, and what a job leaves stays in sight.

use std::{fs, path::PathBuf};

use super::*;

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_first_job_is_started_retried_freed_from_a_backoff_and_given_more_budget() {
    let project = Project::serving("max_attempts = 1\n[budget]\nturns = 3", "");
    let browser = open(&project);
    browser.shows(".inspector", "Start a first job");
    browser.click(".job textarea");
    browser.keys("the job");
    browser.press("Start");
    let first = project.agents.turn("th_1");
    assert!(first.text().ends_with("the job") && text(&first.setup["cwd"]).ends_with("/work"));

    first.fail(json!({"code": -32603, "message": "the model is down"}));
    browser.shows(".alert", "the model is down");
    browser.shows(".alert .primary", "Retry");
    browser.click(".alert .primary");
    let second = project.agents.turn("th_1");
    assert!(second.text().ends_with("the job"));
    browser.shows(".jobs", "asked again");

    let data = json!({"errorKind": "rate_limit"});
    second.fail(
        json!({"code": -32603, "message": "Rate limit. Try again in 50 minutes.", "data": data}),
    );
    browser.shows(".alert", "main is rate-limited for another");
    browser.press("Pause");
    browser.shows("#th_1", "paused");
    browser.press("Resume");
    browser.shows(".notice", "main is rate-limited, so nothing runs");
    browser.press("Lift the backoff");
    project.agents.turn("th_1").finish("the result");
    browser.shows(".jobs .result", "the result");

    browser.send("one more", "its tree is out of budget");
    browser.shows(".alert", "Used: 3 of 3 turns");
    browser.press("Raise the budget");
    assert_eq!(project.agents.turn("th_1").text(), "one more");
    assert_eq!(project.thread("th_1")["budget"]["turns"], 6);
    browser.counts(".alert", 0);
    assert_eq!(browser.errors(), json!([]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_finished_run_is_no_alarm_and_its_paused_members_can_be_resumed() {
    let mut project = Project::new("", "");
    let run = project.spawn(&["run", "job"]);
    let lead = project.agents.turn("th_1");
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    alice.finish("ready");
    lead.call("thread_wait", json!({}));
    lead.finish("all done");
    assert!(run.wait().status.success());

    project.serve();
    let browser = open(&project);
    browser.counts(".tree [data-state='at rest']", 2);
    browser.shows(".jobs .result", "all done");
    browser.counts(".alert, [data-state=paused]", 0);

    // A prompt from elsewhere lifts only the lead's suspension.
    project.prompt("th_1", "more");
    browser.shows(".alert", "No work of alice runs until you resume.");
    browser.press("Resume them");
    project.reaches(&alice.thread, "idle");

    // One from the page wakes the team too.
    project.agents.turn("th_1").finish("done again");
    project.reaches("th_1", "idle");
    project.post("/v1/threads/th_1/suspend", json!({"tree": true}));
    browser.counts(".tree [data-state='at rest']", 2);
    browser.click("#th_1 .name");
    browser.send("and more", "Queued for lead th_1's next turn.");
    project.reaches(&alice.thread, "idle");
}

/// A lead in a repository, whose member alice has left a file uncommitted in her worktree.
fn lead_with_unmerged_work(project: &Project) -> (crate::rig::Turn, PathBuf) {
    project.init_repository();
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let alice = project.member(&lead, "alice");
    let worktree = PathBuf::from(text(&alice.setup["cwd"]));
    fs::write(worktree.join("draft"), "her work\n").unwrap();
    alice.finish("written");
    lead.call("thread_wait", json!({}));
    (lead, worktree)
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn what_a_leads_cleanup_kept_stays_until_it_is_merged() {
    let mut project = Project::serving("", "");
    let (lead, worktree) = lead_with_unmerged_work(&project);
    let branch = text(&lead.call("team_cleanup", json!({}))["kept"][0]["branch"]);
    lead.finish("the result");
    project.outcome(&lead.first());
    project.restart();

    let browser = open(&project);
    browser.shows(".jobs .result", "the result");
    browser.shows(".jobs .left", "alice's changes to draft");
    browser.shows(".alert", "its worktree has uncommitted changes that were not merged");
    browser.shows(".alert", &worktree.display().to_string());
    assert!(!text(&browser.run("document.body.textContent")).contains(&branch));

    browser.press("Diff");
    browser.shows(".diff .added", "+her work");
    browser.press("Merge");
    browser.press("Merge it");
    browser.shows(".notice", "Merged into th_1's directory: draft.");
    browser.counts(".alert, .work", 0);
    assert_eq!(fs::read_to_string(project.path("work/draft")).unwrap(), "her work\n");
    assert!(!worktree.exists());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_stopped_leads_team_is_cleaned_up_and_its_work_merged() {
    let project = Project::serving("", "");
    let (lead, worktree) = lead_with_unmerged_work(&project);
    project.post(&format!("/v1/threads/{}/stop", lead.thread), json!({"force": true}));
    let browser = open(&project);
    browser.shows(".alert", "The lead of crew has stopped");
    browser.press("Clean up");
    browser.shows(".alert", "Cleanup kept it");
    browser.press("Merge");
    browser.press("Merge it");
    browser.counts(".alert", 0);
    eventually("the worktree has gone", || (!worktree.exists()).then_some(()));
    assert!(project.path("work/draft").exists());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn kept_work_is_merged_only_after_a_question_and_can_be_discarded() {
    let project = Project::serving("", "");
    let (lead, worktree) = lead_with_unmerged_work(&project);
    lead.call("team_cleanup", json!({}));
    let browser = open(&project);
    browser.press("Merge");
    browser.shows("dialog", "This changes draft in th_1's directory");
    browser.press("Cancel");
    browser.press("Discard");
    browser.press("Remove them");
    browser.shows(".notice", "What alice had is under the git ref");
    browser.counts(".alert", 0);
    assert!(!worktree.exists() && !project.path("work/draft").exists());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_run_that_ran_out_of_budget_says_so_and_goes_on_from_the_page() {
    let mut project = Project::new("budget = { turns = 2 }", "");
    let run = project.spawn(&["run", "job"]);
    let lead = project.agents.turn("th_1");
    let child = text(&lead.call("thread_spawn", json!({"prompt": "a part"}))["thread"]);
    lead.finish("waiting");
    project.agents.turn(&child).finish("its result");
    assert_eq!(run.wait().status.code(), Some(3));

    project.serve();
    let browser = open(&project);
    browser.shows(".alert", "The tree of lead th_1 ran out of budget");
    browser.press("Raise the budget");
    browser.counts(".alert", 1);
    browser.press("Resume them");
    assert!(project.agents.turn("th_1").text().contains("its result"));
}
