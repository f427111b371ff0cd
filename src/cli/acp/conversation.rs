//! The lead's transcript as updates. The same code streams it and replays it.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::TryStreamExt;
use serde_json::json;
use teamwake::{
    Entry, EntryKind, ItemKind, ItemState, Mail, Thread, ToolStatus, ToolUse, TurnId, TurnStatus,
};

use super::editor::{Editor, content, fenced, shortened};
use crate::output::brief;

/// How far the editor has been shown a transcript.
#[derive(Default)]
pub struct Conversation {
    /// The entries up to this number have been shown, and can no longer change.
    settled: Option<u64>,
    /// The later ones, as they were shown.
    shown: BTreeMap<u64, EntryKind>,
    /// The turn whose text was shown last.
    spoke_in: Option<TurnId>,
}

impl Conversation {
    /// Shows all of it, with the user's prompts and what the lead was told by others.
    pub async fn replay(lead: &Thread, editor: &Editor) -> Result<Self> {
        let mut conversation = Self::default();
        conversation.read_on(lead, editor, true).await?;
        let mut items = lead.items(None);
        while let Some(info) = items.try_next().await? {
            // No turn has had it, so the transcript lacks it.
            if info.state == ItemState::Pending && is_new_prompt(&info.mail) {
                editor.repeat_prompt(&info.mail.text)?;
            }
        }
        Ok(conversation)
    }

    /// Shows what the lead has said and done since the last time.
    pub async fn catch_up(&mut self, lead: &Thread, editor: &Editor) -> Result<()> {
        self.read_on(lead, editor, false).await
    }

    /// The editor shows the user's prompt, so the next text needs no gap before it.
    pub fn on_prompt(&mut self) {
        self.spoke_in = None;
    }

    async fn read_on(&mut self, lead: &Thread, editor: &Editor, is_replay: bool) -> Result<()> {
        let mut entries = lead.transcript(self.settled);
        let mut is_settled = true;
        while let Some(entry) = entries.try_next().await? {
            let before = self.shown.remove(&entry.seq);
            if before.as_ref() != Some(&entry.kind) {
                self.show(&entry, before.as_ref(), editor, is_replay)?;
            }
            is_settled &= !entry.open;
            if is_settled {
                self.settled = Some(entry.seq);
            } else {
                self.shown.insert(entry.seq, entry.kind);
            }
        }
        Ok(())
    }

    fn show(
        &mut self,
        entry: &Entry,
        before: Option<&EntryKind>,
        editor: &Editor,
        is_replay: bool,
    ) -> Result<()> {
        match &entry.kind {
            EntryKind::Said { text, .. } => {
                let said = match before {
                    Some(EntryKind::Said { text, .. }) => text.as_str(),
                    Some(_) | None => "",
                };
                if self.spoke_in.replace(entry.turn).is_some_and(|turn| turn != entry.turn) {
                    editor.say("\n\n")?;
                }
                editor.say(text.strip_prefix(said).unwrap_or(text))
            }
            EntryKind::SaidAfterTurn { text, .. } => editor.say(&format!("\n\n{text}")),
            EntryKind::Tool { call, .. } => {
                let ToolUse { title, arguments, result, status, .. } = call;
                let status = match status {
                    ToolStatus::Running => "in_progress",
                    ToolStatus::Failed | ToolStatus::Unfinished => "failed",
                    _ => "completed",
                };
                let texts = [arguments, result].map(|text| fenced("", &shortened(text)));
                let id = format!("{}-{}", entry.turn, entry.seq);
                let call = json!({"toolCallId": id, "title": title, "status": status, "content": content(texts)});
                editor.call(before.is_none(), call)
            }
            EntryKind::Received { mail, .. } if is_replay && is_new_prompt(mail) => {
                self.on_prompt();
                editor.repeat_prompt(&mail.text)
            }
            EntryKind::Received { mail: Mail { item, text, .. }, .. }
                if is_replay && item.kind != ItemKind::Prompt && !item.redelivered =>
            {
                let from = item.from_name.clone().unwrap_or_else(|| item.from.to_string());
                let has_failed =
                    matches!(item.kind, ItemKind::ChildFailed | ItemKind::ChildInterrupted);
                let call = json!({
                    "toolCallId": item.id,
                    "title": format!("{from}: {}", item.kind),
                    "status": if has_failed { "failed" } else { "completed" },
                    "content": content([shortened(text)]),
                });
                editor.call(true, call)
            }
            EntryKind::TurnEnded {
                status: TurnStatus::Failed | TurnStatus::Crashed,
                cause,
                ..
            } => {
                let cause = brief(cause.as_deref().unwrap_or_default(), 500);
                editor.alert(&format!("A turn of the lead failed: {cause}"))
            }
            EntryKind::Cut { .. } | EntryKind::Expired { .. } if before.is_none() => {
                editor.note(&entry.kind.to_string())
            }
            _ => Ok(()),
        }
    }
}

fn is_new_prompt(mail: &Mail) -> bool {
    mail.item.kind == ItemKind::Prompt && !mail.item.redelivered
}
