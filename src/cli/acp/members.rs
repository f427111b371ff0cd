//! Each turn of a thread below the lead, as a tool call in the editor.

use std::collections::{HashMap, VecDeque};

use anyhow::Result;
use serde_json::json;
use teamwake::{Progress, TurnEnd, TurnId, TurnStatus};

use super::editor::{Editor, content, fenced, shortened};
use crate::output::brief;

/// How many lines of a running turn are shown, and how many characters of each.
const LINES: usize = 12;
const WIDTH: usize = 300;

pub struct Members {
    editor: Editor,
    running: HashMap<TurnId, Running>,
}

struct Running {
    name: String,
    lines: VecDeque<String>,
    has_earlier_lines: bool,
}

impl Members {
    pub fn new(editor: Editor) -> Self {
        Self { editor, running: HashMap::new() }
    }

    pub fn on_started(&mut self, turn: TurnId, name: String) -> Result<()> {
        let title = format!("{name} is working");
        self.running
            .insert(turn, Running { name, lines: VecDeque::new(), has_earlier_lines: false });
        self.editor.call(true, json!({"toolCallId": turn, "title": title, "status": "in_progress"}))
    }

    pub fn on_progress(&mut self, turn: TurnId, progress: &Progress) -> Result<()> {
        let Some(running) = self.running.get_mut(&turn) else { return Ok(()) };
        let mut call = json!({"toolCallId": turn});
        let line = match progress {
            Progress::Text(text) if !text.trim().is_empty() => brief(text, WIDTH),
            Progress::Tool(title) => {
                call["title"] = format!("{}: {}", running.name, brief(title, 100)).into();
                format!("[tool] {}", brief(title, WIDTH))
            }
            _ => return Ok(()),
        };
        running.lines.push_back(line);
        if running.lines.len() > LINES {
            running.lines.pop_front();
            running.has_earlier_lines = true;
        }
        let earlier = if running.has_earlier_lines { "[…]\n" } else { "" };
        let lines = running.lines.make_contiguous().join("\n");
        call["content"] = content([fenced("", &format!("{earlier}{lines}"))]);
        self.editor.call(false, call)
    }

    pub fn on_ended(&mut self, turn: TurnId, end: &TurnEnd) -> Result<()> {
        let Some(Running { name, .. }) = self.running.remove(&turn) else { return Ok(()) };
        let call = json!({
            "toolCallId": turn,
            "title": format!("{name}: turn {}", end.status),
            "status": if end.status == TurnStatus::Completed { "completed" } else { "failed" },
            "content": content([shortened(&end.text)]),
        });
        self.editor.call(false, call)
    }

    /// Ends the calls of the turns that are being cut off, of which the editor hears no more.
    pub fn end_all(&mut self) -> Result<()> {
        for (turn, Running { name, .. }) in self.running.drain() {
            let title = format!("{name}: turn cancelled");
            self.editor
                .call(false, json!({"toolCallId": turn, "title": title, "status": "failed"}))?;
        }
        Ok(())
    }
}
