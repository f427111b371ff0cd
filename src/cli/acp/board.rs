//! Task boards as the editor's plan.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use teamwake::{Runtime, TaskStatus, TeamId};

use super::editor::Editor;
use crate::output::brief;

/// An editor gets the whole plan with each change.
const TASKS_SHOWN: usize = 200;

pub async fn show(runtime: &Runtime, teams: &BTreeSet<TeamId>, editor: &Editor) -> Result<()> {
    let mut tasks = Vec::new();
    for team in teams {
        tasks.extend(runtime.team(*team).await?.tasks().await?);
    }
    // A plan has no status for these.
    tasks.retain(|task| task.status != TaskStatus::Cancelled);
    if tasks.len() > TASKS_SHOWN {
        tasks.sort_by_key(|task| task.status == TaskStatus::Completed);
    }
    let mut entries = Vec::new();
    for task in tasks.iter().take(TASKS_SHOWN) {
        let status = match task.status {
            TaskStatus::InProgress => "in_progress",
            TaskStatus::Completed => "completed",
            _ => "pending",
        };
        let holder = task.assignee.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        let content = brief(&task.content, 300) + &holder;
        entries.push(json!({"content": content, "priority": task.priority, "status": status}));
    }
    if let Some(rest @ [next, ..]) = tasks.get(TASKS_SHOWN..) {
        let content = format!("and {} more, which `teamwake status` has", rest.len());
        let status = if next.status == TaskStatus::Completed { "completed" } else { "pending" };
        entries.push(json!({"content": content, "priority": "low", "status": status}));
    }
    editor.update("plan", json!({"entries": entries}))
}
