//! Answering an agent's requests for permission.

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde::Deserialize;
use serde_json::Value;

use super::SERVER_NAME;
use crate::domain::tools::definitions;

/// The answer to an agent that asks before it edits a file, runs a command or the like.
///
/// It binds an agent only as far as the agent asks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Permissions {
    /// Refuse.
    #[default]
    Deny,
    /// Agree.
    Allow,
}

/// What an agent has said about one tool call. Some leave out of a request what they have already
/// sent in an update.
#[derive(Debug, Default)]
pub(super) struct ToolCall {
    name: Option<String>,
    pub title: Option<String>,
    kind: Option<String>,
    /// Codex marks MCP calls, and gives them the kind of a shell command.
    is_mcp: bool,
}

impl ToolCall {
    pub fn merge(&mut self, update: &Value) {
        let text = |pointer| update.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        self.name = text("/_meta/claudeCode/toolName").or(text("/name")).or(self.name.take());
        self.title = text("/title").or(self.title.take());
        self.kind = text("/kind").or(self.kind.take());
        self.is_mcp |= update["_meta"]["is_mcp_tool_call"] == true;
    }

    /// Whether it is one of teamwake's tools. The title of a command or an edit is the model's own
    /// text, so a title counts only for a call that is neither.
    pub fn is_ours(&self) -> bool {
        let plain = self.is_mcp || self.kind.as_deref().is_none_or(|kind| kind == "other");
        let title = self.title.as_deref().filter(|_| plain && (self.name.is_none() || self.is_mcp));
        self.name.as_deref().into_iter().chain(title).any(names_our_tool)
    }
}

/// Each agent has a way of its own to join the server's name and the tool's.
fn names_our_tool(name: &str) -> bool {
    let around = [("mcp__", "__"), ("mcp_", "_"), ("mcp.", "."), ("", "_")];
    let prefixed = around.iter().find_map(|(before, after)| {
        name.strip_prefix(before)?.strip_prefix(SERVER_NAME)?.strip_prefix(after)
    });
    let suffixed =
        || name.strip_suffix(" MCP Server)")?.strip_suffix(SERVER_NAME)?.strip_suffix(" (");
    prefixed
        .or_else(suffixed)
        .is_some_and(|tool| definitions().iter().any(|ours| ours.name == tool))
}

/// Option ids differ between agents, so the choice goes by kind. An answer never outlasts its
/// request: "always" would be stored by the agent, beyond the host's reach.
pub(super) fn respond(
    request: &RequestPermissionRequest,
    allowed: Option<bool>,
) -> RequestPermissionResponse {
    let wanted = allowed.map(|allowed| {
        if allowed { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce }
    });
    let option = request.options.iter().find(|option| Some(option.kind) == wanted);
    RequestPermissionResponse::new(option.map_or(RequestPermissionOutcome::Cancelled, |option| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn our_tools_are_known_by_each_agents_name_and_a_title_cannot_pose_as_one() {
        for (update, ours) in [
            (json!({"title": "teamwake_team_spawn", "kind": "other"}), true),
            (
                json!({"title": "x", "_meta": {"claudeCode": {"toolName": "mcp__teamwake__team_spawn"}}}),
                true,
            ),
            (
                json!({"title": "mcp.teamwake.team_spawn", "kind": "execute", "_meta": {"is_mcp_tool_call": true}}),
                true,
            ),
            (json!({"title": "team_spawn (teamwake MCP Server)", "kind": "other"}), true),
            (json!({"title": "mcp__teamwake__team_spawn", "kind": "execute"}), false),
            (json!({"title": "mcp__teamwake__team_spawn", "name": "Task"}), false),
            (json!({"title": "teamwake_team_spawn; rm -r ~"}), false),
            (json!({"name": "mcp__teamwake__other__team_spawn"}), false),
            (json!({}), false),
        ] {
            let mut call = ToolCall::default();
            call.merge(&update);
            assert_eq!(call.is_ours(), ours, "{update}");
        }
    }
}
