//! What keeps a thread from going on, as far as its status does not say so.

use anyhow::Result;
use serde::Serialize;
use teamwake::{Approval, Question, Status, TenantHold, ThreadId, ThreadInfo};

use crate::{client::Client, output};

/// All that waits for the user. A thread's record says only that it is blocked, and not by which.
#[derive(Default, Serialize)]
pub struct Asked {
    approvals: Vec<Approval>,
    questions: Vec<Question>,
}

impl Asked {
    /// Adds what one store has.
    pub async fn read(&mut self, client: &Client) -> Result<()> {
        self.approvals.extend(client.approvals().await?);
        self.questions.extend(client.questions().await?);
        Ok(())
    }

    pub fn has_approval_of(&self, thread: ThreadId) -> bool {
        self.approvals.iter().any(|approval| approval.thread() == thread)
    }
}

pub fn obstacles(thread: &ThreadInfo, asked: &Asked) -> Vec<String> {
    let mut obstacles = Vec::new();
    if let Some(cause) = &thread.parked {
        obstacles.push(output::brief(cause, 200));
    }
    if thread.status == Status::Stopped {
        return obstacles;
    }
    if asked.has_approval_of(thread.id) {
        obstacles.push("it waits for an answer; see `teamwake approvals`".into());
    }
    for Question { id, text, .. } in asked.questions.iter().filter(|it| it.thread == thread.id) {
        let text = output::brief(text, 60);
        obstacles.push(format!("waits for `teamwake answer {id}` to \"{text}\""));
    }
    if !thread.waits_for.is_empty() {
        let ids: Vec<_> = thread.waits_for.iter().map(ToString::to_string).collect();
        obstacles.push(format!("waits for {}", ids.join(", ")));
    }
    obstacles
        .extend(thread.waits_for_worker.as_ref().map(|cause| format!("waits, because {cause}")));
    obstacles.extend(thread.reminder_at.map(output::reminder));
    if thread.status == Status::Checking {
        obstacles.push("waits for the check of its work".into());
    }
    if let (Some(tenant), Some(hold)) = (&thread.tenant, thread.tenant_hold) {
        let cause = if hold == TenantHold::Budget { "has used up its budget" } else { "is held" };
        obstacles.push(format!("its tenant {tenant} {cause}, so no turn starts"));
    }
    if let Some(until) = thread.rate_limited_until {
        obstacles.push(format!("its agent {}", output::rate_limit(&thread.agent, until)));
    }
    obstacles
}
