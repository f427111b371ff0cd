//! Tokens and cost count once.

use super::*;

fn total(turn: &Turn, dollars: f64) {
    let cost = json!({"amount": dollars, "currency": "USD"});
    turn.update(json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}));
}

fn cost(project: &Project, turn: &Turn) -> f64 {
    project.thread(&turn.thread)["usage"]["cost"].as_f64().unwrap()
}

/// Ends the turn with this total, and returns the thread's cost.
fn finish_at(project: &Project, turn: &Turn, dollars: f64) -> f64 {
    total(turn, dollars);
    turn.finish("done");
    project.outcome(&turn.first());
    cost(project, turn)
}

#[test]
fn geminis_cached_tokens_count_once_and_its_thoughts_count() {
    let project = Project::serving("", "");
    let turn = project.root();
    let usage = json!({"inputTokens": 100, "cachedReadTokens": 90, "outputTokens": 10, "thoughtTokens": 7, "totalTokens": 110});
    turn.end(json!({"stopReason": "end_turn", "usage": usage}));
    project.outcome(&turn.first());
    let used = &project.thread(&turn.thread)["usage"];
    assert_eq!([&used["input_tokens"], &used["output_tokens"]], [100, 17]);
}

#[test]
fn a_total_that_dips_to_zero_in_a_crash_goes_on_or_starts_again() {
    let project = Project::serving("", "");
    for (next, expected) in [(10.5, 10.5), (7.0, 17.0)] {
        let first = project.root();
        total(&first, 10.0);
        total(&first, 0.0);
        catch_up(&first);
        first.die();
        assert_eq!(finish_at(&project, &project.agents.turn(&first.thread), next), expected);
    }
}

#[test]
fn a_total_that_was_counted_before_a_kill_is_not_counted_again() {
    let mut project = Project::serving("", "");
    let first = project.root();
    total(&first, 10.0);
    eventually("the cost is stored", || (cost(&project, &first) == 10.0).then_some(()));
    project.restart();
    assert_eq!(finish_at(&project, &project.agents.turn(&first.thread), 12.0), 12.0);
}

#[test]
fn a_new_session_counts_from_zero() {
    let project = Project::serving("", "");
    let first = project.root();
    total(&first, 1.0);
    first.fail(json!({"code": -32603, "message": "Prompt is too long"}));
    assert_eq!(finish_at(&project, &project.agents.turn(&first.thread), 2.0), 3.0);
}

#[test]
fn cost_after_the_turn_counts_once_and_towards_the_tree() {
    let project = Project::serving("", "");
    let first = project.root();
    finish_at(&project, &first, 1.0);
    total(&first, 1.5);
    let spent = || project.get(&format!("/v1/threads/{}/spent", first.thread));
    eventually("the late cost is counted", || (spent()["cost"] == 1.5).then_some(()));
    assert_eq!(finish_at(&project, &next_turn(&project, &first), 2.0), 2.0);
}
