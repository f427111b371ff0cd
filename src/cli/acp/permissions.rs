//! Approvals, as requests for the user's permission in the editor.

use std::collections::HashMap;

use anyhow::Result;
use futures::{
    FutureExt, StreamExt,
    future::{AbortHandle, Abortable, BoxFuture, abortable},
    stream::FuturesUnordered,
};
use serde_json::json;
use teamwake::{ActionKind, Approval, ApprovalId, Runtime, Verdict};

use super::editor::{Editor, content, fenced};
use crate::{always::Always, stdio::ApprovalText};

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const REJECT: &str = "reject";

/// An approval, and the id of the option that was chosen for it, if one was.
pub type Choice = (ApprovalId, Option<String>);

pub struct Permissions {
    runtime: Runtime,
    editor: Editor,
    open: HashMap<ApprovalId, (Approval, AbortHandle)>,
    /// Dropping a request tells the editor that it is cancelled.
    requests: FuturesUnordered<Abortable<BoxFuture<'static, Choice>>>,
}

impl Permissions {
    pub fn new(runtime: Runtime, editor: Editor) -> Self {
        Self { runtime, editor, open: HashMap::new(), requests: FuturesUnordered::new() }
    }

    pub async fn ask(&mut self, approval: &Approval, always: &Always) -> Result<()> {
        let id = approval.id;
        if self.open.contains_key(&id) {
            return Ok(());
        }
        if always.covers(approval) {
            return self.answer(id, true).await;
        }
        let ApprovalText { title, place, detail, .. } =
            ApprovalText::read(&self.runtime, approval).await?;
        let (kind, language) = match approval.action.kind {
            ActionKind::Read => ("read", ""),
            ActionKind::Edit => ("edit", "diff"),
            ActionKind::Delete => ("delete", "diff"),
            ActionKind::Command => ("execute", "sh"),
            ActionKind::Fetch => ("fetch", ""),
            _ => ("other", ""),
        };
        let content = content([place, fenced(language, &detail)]);
        let call = json!({"toolCallId": id, "title": title, "kind": kind, "status": "pending", "content": content});
        self.editor.call(true, call.clone())?;

        let option = |id, kind, name: &str| json!({"optionId": id, "kind": kind, "name": name});
        let options = [
            option(ALLOW, "allow_once", "Allow once"),
            option(
                ALWAYS,
                "allow_always",
                &format!("For this session, {}", Always::scope(approval)),
            ),
            option(REJECT, "reject_once", "Reject"),
        ];
        let choice = self.editor.choose(call, &options)?.map(move |option| (id, option));
        let (request, handle) = abortable(choice.boxed());
        self.requests.push(request);
        self.open.insert(id, (approval.clone(), handle));
        Ok(())
    }

    /// Waits for the user's next choice. It is cancel-safe.
    pub async fn next_choice(&mut self) -> Choice {
        while let Some(request) = self.requests.next().await {
            if let Ok(choice) = request {
                return choice;
            }
        }
        std::future::pending().await
    }

    /// Anything but a choice to allow refuses, also an error of the editor's.
    pub async fn act_on(&mut self, (id, option): Choice, always: &mut Always) -> Result<()> {
        let option = option.as_deref();
        self.answer(id, matches!(option, Some(ALLOW | ALWAYS))).await?;
        if let (Some(ALWAYS), Some((approval, _))) = (option, self.open.get(&id)) {
            always.add(approval);
            let alike = self.open.iter().filter(|(_, (other, _))| always.covers(other));
            for other in alike.map(|(id, _)| *id).collect::<Vec<_>>() {
                self.answer(other, true).await?;
            }
        }
        Ok(())
    }

    /// It was answered, here or elsewhere, or it has expired.
    pub fn on_ended(&mut self, id: ApprovalId, verdict: Verdict) -> Result<()> {
        let Some((_, request)) = self.open.remove(&id) else { return Ok(()) };
        request.abort();
        let mut call = json!({"toolCallId": id, "status": "completed"});
        if verdict != Verdict::Allowed {
            call["status"] = "failed".into();
            call["rawOutput"] = json!(verdict);
        }
        self.editor.call(false, call)
    }

    pub fn end_all(&mut self) -> Result<()> {
        for id in self.open.keys().copied().collect::<Vec<_>>() {
            self.on_ended(id, Verdict::Withdrawn)?;
        }
        self.requests.clear();
        Ok(())
    }

    async fn answer(&mut self, id: ApprovalId, allow: bool) -> Result<()> {
        crate::stdio::answer(&self.runtime, id, allow).await
    }
}
