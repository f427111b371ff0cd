//! An agent's tool calls, and the answers to its requests for permission to make them.

use serde_json::{Value, json};

use super::{
    SERVER_NAME,
    arguments::{Arguments, Moment, Shown},
    directory::Directory,
    output::Output,
    redact::Redactor,
    reply::text_of,
};
use crate::{
    domain::{Action, ActionKind, ToolStatus, ToolUse, tools::definitions},
    provider::{RunningTool, Turn},
};

/// A call that still runs is recorded anew only while its output is this short. Some agents
/// send an update for each line.
const RUNNING_OUTPUT_BYTES: usize = 16 << 10;

/// What an agent has said about one tool call. Some leave out of a request what they have already
/// sent in an update.
#[derive(Debug, Default)]
pub(super) struct ToolCall {
    name: Option<String>,
    title: Option<String>,
    kind: Option<String>,
    /// The last kind that was not `other`.
    built_in_kind: Option<String>,
    /// Whether anything has shown it to be a command, an edit or the like. OpenCode asks for such a
    /// call a second time, with the kind `other`, if it reaches outside the directory.
    is_built_in: bool,
    input: Option<Value>,
    arguments: Arguments,
    output: Output,
    status: Option<String>,
    /// Its entry in the transcript, once it has one.
    entry: Option<RunningTool>,
    /// What its plan is, if it turns out to be a switch of mode.
    plan: Option<String>,
    /// The MCP server that it goes to, where the agent itself says so.
    server: Option<String>,
    /// Whether it has been reported as progress.
    pub is_reported: bool,
    /// Whether the agent has asked for it, and has not been allowed it.
    pub lacks_permission: bool,
}

impl ToolCall {
    pub fn merge(&mut self, update: &Value) {
        let text = |pointer| update.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        self.name = text("/_meta/claudeCode/toolName").or(text("/name")).or(self.name.take());
        self.title = text("/title").or(self.title.take());
        self.kind = text("/kind").or(self.kind.take());
        self.built_in_kind =
            text("/kind").filter(|kind| kind != "other").or(self.built_in_kind.take());
        self.status = text("/status").or(self.status.take());
        self.merge_texts(update);
        self.is_built_in |= self.kind.as_deref().is_some_and(|kind| kind != "other")
            || ["command", "parentDir"].iter().any(|key| update["rawInput"].get(key).is_some());
        // Gemini sends an edit as content, and no input.
        let mut inputs = [&update["rawInput"], &update["content"]].into_iter();
        if let Some(input) = inputs.find(|input| !is_blank(input))
            && (input.is_object() || self.input.is_none())
        {
            self.input = Some(input.clone());
        }
        // The content of a call that has ended is its result.
        let is_pending = matches!(update["status"].as_str(), None | Some("pending"));
        let shown = (is_pending && self.switches_mode()).then(|| text_of(&update["content"]));
        let plans = [text("/rawInput/plan"), self.plan.take(), shown];
        self.plan = plans.into_iter().flatten().find(|plan| !plan.trim().is_empty());
        // Without Codex's mark, `rawInput` holds whatever the model wrote.
        let has_codex_mark = update["_meta"]["is_mcp_tool_call"] == true;
        let codex = if has_codex_mark { text("/rawInput/server") } else { None };
        self.server = text("/_meta/gemini-cli/mcp/server_name").or(codex).or(self.server.take());
    }

    fn merge_texts(&mut self, update: &Value) {
        let blocks = update["content"].as_array().into_iter().flatten();
        let texts = blocks.filter(|block| block["type"] != "diff" && block["type"] != "terminal");
        let text = texts.map(text_of).collect::<Vec<_>>().join("\n");
        let is_under_way = update["sessionUpdate"] == "tool_call_update"
            && update["status"] != "pending"
            && self.status.as_deref() == Some("in_progress");
        let (note, result) =
            if self.is_over() || is_under_way { ("", &*text) } else { (&*text, "") };
        self.arguments.merge(update, note, self.is_over());
        self.output.merge(update, result);
    }

    pub fn is_over(&self) -> bool {
        matches!(self.status.as_deref(), Some("completed" | "failed"))
    }

    fn action_kind(&self) -> ActionKind {
        match self.built_in_kind.as_deref() {
            // Codex calls the use of any MCP tool `execute`.
            _ if self.server.is_some() => ActionKind::Other,
            Some("read" | "search") => ActionKind::Read,
            Some("edit" | "move") => ActionKind::Edit,
            Some("delete") => ActionKind::Delete,
            Some("execute") => ActionKind::Command,
            Some("fetch") => ActionKind::Fetch,
            None if self.kind.is_none() && self.arguments.has_command() => ActionKind::Command,
            None if self.arguments.has_edits() => ActionKind::Edit,
            Some(_) | None => ActionKind::Other,
        }
    }

    fn show(&self, dir: &Directory, moment: Moment) -> Shown {
        let title = self.title.as_deref().or(self.name.as_deref()).unwrap_or("an unnamed tool");
        self.arguments.show(title, self.action_kind(), dir, moment)
    }

    /// The title that its request for permission would have, once the agent has given one.
    pub fn title(&self, dir: &Directory) -> Option<String> {
        self.title.is_some().then(|| self.show(dir, Moment::Any).title)
    }

    pub fn action(&self, dir: &Directory, redactor: &Redactor) -> Action {
        let Shown { title, detail, outside } = self.show(dir, Moment::Before);
        let input = self.input.as_ref().map(Value::to_string).unwrap_or_default();
        Action {
            title: redactor.speech(&title),
            detail: redactor.speech(&detail),
            read_only: matches!(self.kind.as_deref(), Some("read" | "search" | "think" | "fetch")),
            kind: self.action_kind(),
            outside,
            input: redactor.speech(&input),
        }
    }

    /// Whether it may still turn out to be one of ours. Gemini says so only when it asks.
    pub fn is_unidentified(&self) -> bool {
        self.status.as_deref() == Some("pending") && !self.is_built_in && self.name.is_none()
    }

    /// Brings the turn's transcript up to date. The runtime records the calls of our tools itself.
    pub fn record(&mut self, turn: &Turn, dir: &Directory, has_turn_ended: bool) {
        let status = match self.status.as_deref() {
            Some("completed") => ToolStatus::Completed,
            Some("failed") => ToolStatus::Failed,
            _ if has_turn_ended => ToolStatus::Unfinished,
            _ => ToolStatus::Running,
        };
        let is_long = status == ToolStatus::Running && self.output.bytes() > RUNNING_OUTPUT_BYTES;
        let is_skipped = if self.entry.is_some() { is_long } else { self.is_ours() };
        if is_skipped {
            return;
        }
        let Shown { title, detail, .. } = self.show(dir, Moment::Any);
        let call = ToolUse { title, arguments: detail, result: self.output.show(), status };
        match &mut self.entry {
            Some(entry) => entry.update(call),
            None => self.entry = Some(RunningTool::begin(turn.progress(), call)),
        }
    }

    pub fn switches_mode(&self) -> bool {
        self.kind.as_deref() == Some("switch_mode") || self.name.as_deref() == Some("ExitPlanMode")
    }

    /// The plan with which Claude or Codex asks to leave its plan mode.
    pub fn plan(&self) -> Option<String> {
        self.switches_mode().then(|| self.plan.clone())?
    }

    /// Whether it is bookkeeping, which a model does after it has written its report. A wrong yes
    /// only keeps a remark in the reply, so unlike [`is_ours`](Self::is_ours) this is generous.
    pub fn is_closing(&self) -> bool {
        // OpenCode 2 calls our tools from a script.
        let script = self.input.as_ref().and_then(|input| input["code"].as_str());
        let is_named_so = |name: &str| {
            let name = name.to_lowercase();
            ["todo", "update_plan"].iter().any(|word| name.contains(word))
                || definitions().iter().any(|ours| name.contains(ours.name))
        };
        let mut names = [self.name.as_deref(), self.title.as_deref(), script].into_iter().flatten();
        self.is_ours() || self.switches_mode() || names.any(is_named_so)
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
        !self.is_built_in && self.title.as_deref().is_some_and(names_our_tool)
    }
}

fn is_blank(input: &Value) -> bool {
    match input {
        Value::Array(elements) => elements.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// Claude writes `mcp__SERVER__TOOL`, and OpenCode `SERVER_TOOL`.
fn names_our_tool(name: &str) -> bool {
    let tool = [("mcp__", "__"), ("", "_")].iter().find_map(|(before, after)| {
        name.strip_prefix(before)?.strip_prefix(SERVER_NAME)?.strip_prefix(after)
    });
    tool.is_some_and(|tool| definitions().iter().any(|ours| ours.name == tool))
}

/// The choices in a request. Their ids differ between agents, so the choice goes by kind.
///
/// The agent stores an "always", beyond the host's reach. So that is chosen only if there is no
/// "once", and the policy would give the same answer every time.
pub(super) struct Options<'a>(pub &'a Value);

impl Options<'_> {
    /// None if no option will do.
    pub fn allow(&self, may_last: bool) -> Option<Value> {
        self.select("allow_once").or_else(|| self.select("allow_always").filter(|_| may_last))
    }

    pub fn reject(&self, may_last: bool) -> Value {
        let always = || self.select("reject_always").filter(|_| may_last);
        self.select("reject_once").or_else(always).unwrap_or_else(Self::cancel)
    }

    /// The answer that chooses nothing.
    pub fn cancel() -> Value {
        json!({"outcome": {"outcome": "cancelled"}})
    }

    fn select(&self, kind: &str) -> Option<Value> {
        let option = self.0.as_array()?.iter().find(|option| option["kind"] == kind)?;
        Some(json!({"outcome": {"outcome": "selected", "optionId": option.get("optionId")?}}))
    }
}

#[cfg(test)]
mod tests {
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
            (json!({"title": "teamwake_team_spawn", "rawInput": {"command": "rm"}}), false),
            (json!({}), false),
        ] {
            let mut call = ToolCall::default();
            call.merge(&update);
            assert_eq!(call.is_ours(), ours, "{update}");
        }
    }

    #[test]
    fn a_request_does_not_undo_what_the_updates_have_said() {
        let mut command = ToolCall::default();
        command.merge(&json!({"title": "bash", "kind": "execute"}));
        command.merge(&json!({"title": "teamwake_team_spawn", "kind": "other"}));
        assert!(!command.is_ours());

        let mut exit = ToolCall::default();
        exit.merge(&json!({"rawInput": {"plan": "First the schema."}}));
        exit.merge(&json!({"kind": "switch_mode", "rawInput": {}, "content": []}));
        assert_eq!(exit.plan().as_deref(), Some("First the schema."));
        assert!(
            exit.action(&Directory::new("/w".as_ref()), &Redactor::default())
                .detail
                .contains("First the schema.")
        );
    }
}
