//! Each fate of an item, as the API and `teamwake why` explain it.

use crate::rig::*;

#[track_caller]
fn assert_fate(project: &Project, item: &str, state: &str, explanation: &str) {
    let fate = project.get(&format!("/v1/items/{item}/fate"));
    assert_eq!([&fate["state"], &fate["explanation"]], [state, explanation]);
    assert_why(project, item, explanation);
}

#[track_caller]
fn assert_why(project: &Project, item: &str, explanation: &str) {
    assert_eq!(project.output(&["why", item]).lines().nth(2), Some(explanation));
}

#[track_caller]
fn assert_dropped(project: &Project, item: &str, reason: &str, cause: &str) {
    let explanation = format!("It was dropped and started no turn, because {cause}.");
    assert_fate(project, item, "dropped", &explanation);
    assert_eq!(project.get(&format!("/v1/items/{item}/fate"))["reason"], reason);
}

/// Sends a quiet message to the lead of a team, and returns its item.
fn tell_lead(project: &Project, team: &str) -> String {
    let message = json!({"to": "lead", "text": "for later", "wake": false});
    text(&project.post(&format!("/v1/teams/{team}/messages"), message)["item"])
}

fn new_team(project: &Project) -> String {
    let lead = text(&project.post("/v1/threads", json!({}))["id"]);
    text(&project.post(&format!("/v1/threads/{lead}/teams"), json!({"name": "crew"}))["id"])
}

#[test]
fn a_prompt_waits_is_in_a_turn_and_is_delivered() {
    let mut project = Project::serving("", "");
    let first = project.root();
    let item = project.prompt(&first.thread, "next");
    let waits = "It is pending, because its recipient is in another turn.";
    assert_fate(&project, &item, "pending", waits);

    first.finish("done");
    let second = project.agents.turn(&first.thread);
    assert_fate(&project, &item, "in-turn", "The running turn tn_1_2 has it.");

    second.finish("done");
    project.outcome(&item);
    let delivered = "It was delivered: the turn tn_1_2 had it.";
    assert_fate(&project, &item, "delivered", delivered);
    project.stop("KILL");
    assert_why(&project, &item, delivered);
}

#[test]
fn an_outcome_that_a_turn_has_read_is_covered() {
    let project = Project::serving("", "");
    let parent = project.root();
    let child = text(&parent.call("thread_spawn", json!({"prompt": "work"}))["thread"]);
    project.agents.turn(&child).finish("the result");
    parent.call("thread_wait", json!({}));
    parent.finish("done");
    project.outcome(&parent.first());
    let covered = "It started no turn, because the turn tn_1_1 had already read it.";
    assert_fate(&project, "it_1_2", "covered", covered);
}

#[test]
fn a_pending_item_is_told_what_keeps_its_recipient_from_a_turn() {
    let mut project = Project::serving("batch_window = '1h'", "");
    let team = new_team(&project);
    let message = json!({"text": "news"});
    project.post(&format!("/v1/teams/{team}/broadcast"), message);
    let starting = "It is pending, because its recipient waits for its batch window, a retry, a \
        free slot or its agent.";
    assert_fate(&project, "it_1_1", "pending", starting);

    project.output(&["suspend", "th_1"]);
    let paused = "It is pending, because its recipient is paused.";
    assert_fate(&project, "it_1_1", "pending", paused);
    project.stop("TERM");
    assert_why(&project, "it_1_1", paused);
}

#[test]
fn a_pending_item_is_told_of_a_rate_limit() {
    let project = Project::serving("", "");
    let turn = project.root();
    turn.fail(json!({"code": -32603, "message": "429 rate limit; try again in 20 hours"}));
    project.reaches(&turn.thread, "starting");
    let limited = "It is pending, because its recipient waits out a rate limit.";
    assert_fate(&project, &turn.first(), "pending", limited);
}

#[test]
fn a_quiet_item_waits_until_its_inbox_is_full_or_its_team_is_cleaned_up() {
    let project = Project::serving("[limits]\npending_items = 1", "");
    let team = new_team(&project);
    let first = tell_lead(&project, &team);
    let quiet = "It is pending. It starts no turn now, and rides along with the next one.";
    assert_fate(&project, &first, "pending", quiet);

    let second = tell_lead(&project, &team);
    assert_dropped(&project, &first, "inbox-full", "its inbox had too many quiet items");

    project.post(&format!("/v1/teams/{team}/cleanup"), json!({}));
    assert_dropped(&project, &second, "team-archived", "its team was cleaned up");
}

#[test]
fn an_unread_prompt_is_dropped_when_its_thread_is_stopped() {
    let project = Project::serving("", "");
    let thread = project.root().thread;
    let item = project.prompt(&thread, "never read");
    project.output(&["stop", &thread, "--force"]);
    assert_dropped(&project, &item, "thread-stopped", "its recipient was stopped");
}

#[test]
fn the_news_of_a_ready_task_is_withdrawn_once_the_task_is_claimed() {
    let project = Project::serving("", "");
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    let beta = project.member(&lead, "beta");
    lead.call("team_tasks_add", json!({"tasks": [{"content": "one", "assignee": "beta"}]}));
    beta.call("team_claim", json!({}));
    eventually("the item is settled", || project.events("items-settled").pop());
    assert_dropped(&project, "it_3_2", "withdrawn", "it was withdrawn");
}

#[test]
fn a_prompt_for_an_agent_that_cannot_start_is_dropped() {
    let project = Project::serving("", "[agents.missing]\ncommand = 'no-such-agent'");
    let (_, item) = project.begin(json!({"agent": "missing"}));
    project.outcome(&item);
    assert_dropped(&project, &item, "thread-parked", "its recipient could not run a turn");
}

#[test]
fn an_unknown_item_has_no_fate() {
    let (status, answer) = Project::serving("", "").call("/v1/items/it_7_7/fate", None);
    assert_eq!((status, &answer["error"]["code"]), (404, &json!("unknown_item")));
}

#[test]
fn an_item_that_a_turn_had_is_not_said_to_have_started_none() {
    let project = Project::serving("", "");
    let team = new_team(&project);
    let message = tell_lead(&project, &team);
    let prompt = project.prompt("th_1", "read your mail");
    let _turn = project.agents.turn("th_1");
    project.post("/v1/threads/th_1/interrupt", json!({}));
    project.outcome(&prompt);
    project.post(&format!("/v1/teams/{team}/cleanup"), json!({}));
    let explanation = "A turn that did not complete may have seen it. \
        It was then dropped, because its team was cleaned up.";
    assert_fate(&project, &message, "dropped", explanation);
}

#[test]
fn a_quiet_message_is_not_given_as_the_cause_of_a_turn() {
    let project = Project::serving("", "");
    let parent = project.root();
    let team = text(&parent.call("team_create", json!({"name": "crew"}))["team"]);
    let child = text(&parent.call("thread_spawn", json!({"prompt": "work"}))["thread"]);
    tell_lead(&project, &team);
    parent.finish("waiting");
    project.agents.turn(&child).finish("the result");
    let _turn = project.agents.turn("th_1");
    let why = project.output(&["why", "tn_1_2"]);
    assert!(why.contains("because there was news for it:"), "{why}");
}

#[test]
fn a_thread_that_the_budget_parked_is_said_to_need_a_higher_budget() {
    let project = Project::serving("[budget]\nturns = 0", "");
    project.begin(json!({}));
    eventually("it parks", || project.events("budget-exhausted").pop());
    let why = project.output(&["why", "th_1"]);
    assert!(why.contains("it goes on once `teamwake budget th_1` has raised that"), "{why}");
}
