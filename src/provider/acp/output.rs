//! What came of a tool call. Agents send that as content, as `rawOutput`, or as a terminal's output,
//! and often in two of these ways.

use serde_json::Value;

use super::reply::text_of;
use crate::domain::{Clipper, readable, transcript::TOOL_BYTES};

/// More than a transcript keeps, so that no secret is cut in half before it is blanked.
const TERMINAL_BYTES: usize = 2 * TOOL_BYTES;

#[derive(Debug, Default)]
pub(super) struct Output {
    content: String,
    raw: Value,
    terminal: Clipper<TERMINAL_BYTES>,
    terminal_bytes: usize,
    exit_code: Option<i64>,
}

impl Output {
    /// `content` is the update's text, if that is a result.
    pub fn merge(&mut self, update: &Value, content: &str) {
        if !content.is_empty() {
            self.content = content.to_owned();
        }
        if !update["rawOutput"].is_null() {
            self.raw = update["rawOutput"].clone();
        }
        let meta = &update["_meta"];
        for key in ["terminal_output", "terminal_output_delta"] {
            if let Some(data) = meta[key]["data"].as_str() {
                self.terminal.push(data);
                self.terminal_bytes += data.len();
            }
        }
        let codes = [&meta["terminal_exit"]["exit_code"], &self.raw["metadata"]["exit"]];
        self.exit_code = codes.into_iter().find_map(Value::as_i64).or(self.exit_code);
    }

    /// About how long its text is.
    pub fn bytes(&self) -> usize {
        self.content.len() + self.terminal_bytes
    }

    pub fn show(&self) -> String {
        let mut parts = vec![self.terminal.clone().finish(), self.content.clone()];
        match self.raw.clone() {
            Value::Object(mut fields) => {
                // OpenCode's are for its own screen, and repeat the output.
                if fields.contains_key("output") || fields.contains_key("error") {
                    fields.retain(|key, _| key != "metadata" && key != "attachments");
                }
                let is_shown = |text: &str| parts.iter().any(|part| part.contains(text.trim()));
                fields.retain(|_, value| !value.is_null() && !value.as_str().is_some_and(is_shown));
                parts.push(readable(&fields.into()));
            }
            Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string()) => {
                parts.push(text_of(&blocks.into()));
            }
            other => parts.push(readable(&other)),
        }
        parts.extend(
            self.exit_code.filter(|code| *code != 0).map(|code| format!("exit code: {code}")),
        );

        let mut shown = String::new();
        for part in parts.iter().map(|part| part.trim_end()) {
            if !shown.contains(part.trim_start()) {
                shown.push_str(if shown.is_empty() { "" } else { "\n" });
                shown.push_str(part);
            }
        }
        shown
    }
}
