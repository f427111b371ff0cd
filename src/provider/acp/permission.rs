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
        if let Some(input) = inputs.find(|input| !is_blank(input))
            && (input.is_object() || self.input.is_none())
        {
            self.input = Some(input.clone());
        }
        // Without Codex's mark, `rawInput` holds whatever the model wrote.
        let has_codex_mark = update["_meta"]["is_mcp_tool_call"] == true;
        let codex = if has_codex_mark { text("/rawInput/server") } else { None };
        self.server = text("/_meta/gemini-cli/mcp/server_name").or(codex).or(self.server.take());
    }

    pub fn action(&self, redactor: &Redactor) -> Action {
        let title = self.title.as_deref().unwrap_or("an unnamed tool");
        let detail = self.input.as_ref().map(Value::to_string).unwrap_or_default();
        let action = Action::new(redactor.speech(title)).detail(redactor.speech(&detail));
        if matches!(self.kind.as_deref(), Some("read" | "search" | "think" | "fetch")) {
            action.read_only()
        } else {
            action
        }
    }

    /// Whether it is one of teamwake's tools.
    pub fn is_ours(&self) -> bool {
        if let Some(server) = &self.server {
            return server == SERVER_NAME;
        }
        if let Some(name) = &self.name {
            return names_our_tool(name);
        }
        // Some agents name the tool only in the title. But the model writes the title of a command
        // or an edit, and could make that look like one of ours.
        let is_titled_by_agent = matches!(self.kind.as_deref(), None | Some("other"));
        is_titled_by_agent && self.title.as_deref().is_some_and(names_our_tool)
    }
}

fn is_blank(input: &Value) -> bool {
    input.is_null() || input.as_array().is_some_and(Vec::is_empty)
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
    RequestPermissionResponse::new(match option {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    })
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
