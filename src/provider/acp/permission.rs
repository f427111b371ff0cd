//! Answering an agent's requests for permission.

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome,
};
use serde_json::Value;

use super::{SERVER_NAME, redact::Redactor};
use crate::domain::{Action, tools::definitions};

/// What an agent has said about one tool call. Some leave out of a request what they have already
/// sent in an update.
#[derive(Debug, Default)]
pub(super) struct ToolCall {
    name: Option<String>,
    pub title: Option<String>,
    kind: Option<String>,
    input: Option<Value>,
    /// The MCP server that it goes to, where the agent itself says so.
    server: Option<String>,
    /// Whether it has been reported as progress.
    pub reported: bool,
}

impl ToolCall {
    pub fn merge(&mut self, update: &Value) {
        let text = |pointer| update.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        self.name = text("/_meta/claudeCode/toolName").or(text("/name")).or(self.name.take());
        self.title = text("/title").or(self.title.take());
        self.kind = text("/kind").or(self.kind.take());
        // Gemini sends an edit as content, and no input.
        let mut inputs = [&update["rawInput"], &update["content"]].into_iter();
        let input = inputs.find(|input| {
            !input.is_null() && input.as_array().is_none_or(|parts| !parts.is_empty())
        });
        self.input = input
            .filter(|input| input.is_object() || self.input.is_none())
            .cloned()
            .or(self.input.take());
        // Without Codex's mark, `rawInput` holds whatever the model wrote.
        let codex =
            text("/rawInput/server").filter(|_| update["_meta"]["is_mcp_tool_call"] == true);
        self.server = text("/_meta/gemini-cli/mcp/server_name").or(codex).or(self.server.take());
    }

    pub fn action(&self, redactor: &Redactor) -> Action {
        let action =
            Action::new(redactor.speech(self.title.as_deref().unwrap_or("an unnamed tool")));
        let action = action.detail(
            redactor.speech(&self.input.as_ref().map(Value::to_string).unwrap_or_default()),
        );
        if matches!(self.kind.as_deref(), Some("read" | "search" | "think" | "fetch")) {
            action.read_only()
        } else {
            action
        }
    }

    /// Whether it is one of teamwake's tools. The title of a command or an edit is the model's own
    /// text, so a title counts only for a call that is neither, and if nothing better is known.
    pub fn is_ours(&self) -> bool {
        let title =
            self.title.as_ref().filter(|_| self.kind.as_deref().is_none_or(|kind| kind == "other"));
        match (&self.server, self.name.as_ref().or(title)) {
            (Some(server), _) => server == SERVER_NAME,
            (None, name) => name.is_some_and(|name| names_our_tool(name)),
        }
    }
}

/// Claude writes `mcp__SERVER__TOOL`, and OpenCode `SERVER_TOOL`.
fn names_our_tool(name: &str) -> bool {
    let tool = [("mcp__", "__"), ("", "_")].iter().find_map(|(before, after)| {
        name.strip_prefix(before)?.strip_prefix(SERVER_NAME)?.strip_prefix(after)
    });
    tool.is_some_and(|tool| definitions().iter().any(|ours| ours.name == tool))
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
                json!({"rawInput": {"server": "teamwake"}, "kind": "execute", "_meta": {"is_mcp_tool_call": true}}),
                true,
            ),
            (json!({"_meta": {"gemini-cli": {"mcp": {"server_name": "teamwake"}}}}), true),
            (json!({"rawInput": {"server": "teamwake"}}), false),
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
