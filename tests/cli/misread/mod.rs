//! What real agents send, in the shapes that their sources give it, and what must come of it.

mod calls;
mod errors;
mod policy;
mod speech;
mod usage;

use crate::rig::*;

/// The turn that a new prompt starts in the same thread.
fn next_turn(project: &Project, turn: &Turn) -> Turn {
    project.prompt(&turn.thread, "again");
    project.agents.turn(&turn.thread)
}

/// A lead of the team `crew`, inside its first turn.
fn lead(project: &Project) -> Turn {
    let lead = project.root();
    lead.call("team_create", json!({"name": "crew"}));
    lead
}

fn spawn(project: &Project, parent: &Turn, tool: &str, arguments: Value) -> Turn {
    project.agents.turn(&text(&parent.call(tool, arguments)["thread"]))
}

/// Announces a tool call. `fields` needs a `toolCallId`.
fn tool_call(turn: &Turn, mut fields: Value) {
    fields["sessionUpdate"] = "tool_call".into();
    turn.update(fields);
}

/// Returns once the runtime has read all that the agent has sent so far.
fn catch_up(turn: &Turn) {
    turn.ask("_ping", json!({}));
}

/// The turn's first request, once it has ended.
fn outcome(project: &Project, turn: &Turn) -> Value {
    project.get(&format!("/v1/requests/{}?wait_s=55", turn.first()))["outcome"].clone()
}
