//! Members' approvals. They are the user's to answer, so the lead has no tool for them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use futures::TryStreamExt;
use parking_lot::Mutex;
use rmcp::{
    Peer, RoleServer,
    model::{ElicitRequest, InputRequest, InputRequests, InputResponses, ServerRequest},
    service::{PeerRequestOptions, RequestContext},
};
use serde_json::{Value, json};
use teamwake::{Approval, ApprovalId, EventKind, External, Runtime};
use tokio::sync::{Notify, futures::Notified};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    always::Always,
    output,
    stdio::{self, Question},
};

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const DENY: &str = "deny";

/// How the client lets us ask the user.
pub enum Asking {
    /// With a request, at any time.
    ByRequest(Peer<RoleServer>),
    /// In place of a tool's result. The client then repeats the call, with the answer.
    InResult,
    /// It does not, so the lead has to pass the word on.
    ThroughLead,
}

impl Asking {
    pub fn of(context: &RequestContext<RoleServer>) -> Self {
        let elicitation = context.client_capabilities().and_then(|client| client.elicitation);
        if !elicitation.is_some_and(|elicitation| elicitation.supports_form()) {
            Self::ThroughLead
        } else if context.protocol_version().is_none_or(|version| version.has_initialize()) {
            Self::ByRequest(context.peer.clone())
        } else {
            Self::InResult
        }
    }
}

pub struct Approvals {
    runtime: Runtime,
    lead: External,
    asking: Asking,
    /// What the user has to add to a command.
    flags: String,
    always: Mutex<Always>,
    /// The open approvals that have been put to the user in a result.
    asked: Mutex<HashSet<ApprovalId>>,
    to_ask: Notify,
}

impl Approvals {
    pub fn new(runtime: Runtime, lead: External, asking: Asking, flags: String) -> Self {
        let (always, asked, to_ask) = Default::default();
        Self { runtime, lead, asking, flags, always, asked, to_ask }
    }

    /// Sees to the approvals that are open, and to those of the events after number `seen`.
    pub async fn watch(self: Arc<Self>, seen: u64) {
        let watching = async {
            // Dropping a guard takes its question off the user's screen.
            let mut open = HashMap::<ApprovalId, DropGuard>::new();
            for approval in self.open().await? {
                open.insert(approval.id, self.clone().begin(approval));
            }
            let mut events = self.runtime.events(seen);
            while let Some(event) = events.try_next().await? {
                match event.kind {
                    EventKind::ApprovalRequested { approval, .. }
                        if self.is_in_tree(&approval).await? =>
                    {
                        open.entry(approval.id).or_insert_with(|| self.clone().begin(approval));
                    }
                    EventKind::ApprovalEnded { approval, .. } => {
                        open.remove(&approval);
                        self.asked.lock().remove(&approval);
                    }
                    _ => {}
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = watching.await {
            tracing::warn!("approvals are no longer passed on: {error:#}");
        }
    }

    fn begin(self: Arc<Self>, approval: Approval) -> DropGuard {
        let ended = CancellationToken::new();
        let guard = ended.clone().drop_guard();
        tokio::spawn(async move {
            if let Err(error) = self.see_to(&approval, &ended).await {
                tracing::warn!("{} was not passed on: {error:#}", approval.id);
            }
        });
        guard
    }

    async fn see_to(&self, approval: &Approval, ended: &CancellationToken) -> Result<()> {
        if self.always.lock().covers(approval) {
            return self.answer(approval.id, true).await;
        }
        match &self.asking {
            Asking::ByRequest(peer) => {
                let request = ServerRequest::ElicitRequest(self.form(approval).await?);
                let options = PeerRequestOptions::no_options();
                let mut request = peer.send_cancellable_request(request, options).await?;
                match ended.run_until_cancelled(&mut request.rx).await {
                    Some(Ok(Ok(response))) => self.act_on(approval, &json!(response)).await,
                    Some(_) => self.tell_lead(approval).await,
                    None => Ok(request.cancel(Some("the approval has ended".into())).await?),
                }
            }
            Asking::InResult => {
                self.to_ask.notify_waiters();
                Ok(())
            }
            Asking::ThroughLead => self.tell_lead(approval).await,
        }
    }

    /// Ends when there is next something to ask in a result.
    pub fn next_to_ask(&self) -> Notified<'_> {
        self.to_ask.notified()
    }

    /// What to ask in place of the next result. The lead is told of what was asked so in vain.
    pub async fn ask_in_result(&self) -> Result<InputRequests> {
        let mut requests = InputRequests::new();
        if !matches!(self.asking, Asking::InResult) {
            return Ok(requests);
        }
        for approval in self.open().await? {
            if self.always.lock().covers(&approval) {
                continue;
            }
            if self.asked.lock().insert(approval.id) {
                let form = InputRequest::Elicitation(self.form(&approval).await?);
                requests.insert(approval.id.to_string(), form);
            } else {
                self.tell_lead(&approval).await?;
            }
        }
        Ok(requests)
    }

    /// Acts on the user's answers to what [`ask_in_result`](Self::ask_in_result) asked.
    pub async fn take_answers(&self, answers: &InputResponses) -> Result<()> {
        for approval in self.open().await? {
            let was_asked = self.asked.lock().contains(&approval.id);
            if let Some(answer) = answers.get(&approval.id.to_string()).filter(|_| was_asked) {
                self.act_on(&approval, answer).await?;
            }
        }
        Ok(())
    }

    async fn form(&self, approval: &Approval) -> Result<ElicitRequest> {
        let Question { title, place, detail, .. } = Question::read(&self.runtime, approval).await?;
        let choices = [ALLOW, ALWAYS, DENY];
        let about = format!("{ALWAYS}: {} for the rest of this session", Always::scope(approval));
        let answer =
            json!({"type": "string", "title": "Allow it?", "description": about, "enum": choices});
        Ok(ElicitRequest::new(serde_json::from_value(json!({
            "mode": "form",
            "message": format!("{title}\n{place}\n\n{detail}").trim_end(),
            "requestedSchema":
                {"type": "object", "properties": {"answer": answer}, "required": ["answer"]},
        }))?))
    }

    async fn act_on(&self, approval: &Approval, response: &Value) -> Result<()> {
        match (response["action"].as_str(), response["content"]["answer"].as_str()) {
            (Some("accept"), Some(ALLOW)) => self.answer(approval.id, true).await,
            (Some("accept"), Some(ALWAYS)) => {
                self.always.lock().add(approval);
                for other in self.open().await? {
                    if other.id == approval.id || self.always.lock().covers(&other) {
                        self.answer(other.id, true).await?;
                    }
                }
                Ok(())
            }
            (Some("accept"), Some(DENY)) | (Some("decline"), _) => {
                self.answer(approval.id, false).await
            }
            // The form was dismissed, or the client has nobody to show it to.
            _ => self.tell_lead(approval).await,
        }
    }

    async fn answer(&self, id: ApprovalId, allow: bool) -> Result<()> {
        stdio::answer(&self.runtime, id, allow).await
    }

    async fn tell_lead(&self, approval: &Approval) -> Result<()> {
        let Question { who, .. } = Question::read(&self.runtime, approval).await?;
        let (id, flags, title) = (approval.id, &self.flags, &approval.action.title);
        let text = format!(
            "{who} is blocked until the user gives permission for {title:?}. Tell the user now: in \
             a terminal in this project, `teamwake approvals{flags}` shows it, and `teamwake approve \
             {id}{flags}` or `teamwake deny {id}{flags}` answers it. The decision is the user's, so \
             never run those yourself. It is denied at {} if nobody answers.",
            output::time(approval.expires_at)
        );
        Ok(self.lead.tell_of_approval(id, text).await?)
    }

    async fn open(&self) -> Result<Vec<Approval>> {
        let mut open = Vec::new();
        for approval in self.runtime.approvals().await? {
            if self.is_in_tree(&approval).await? {
                open.push(approval);
            }
        }
        Ok(open)
    }

    async fn is_in_tree(&self, approval: &Approval) -> Result<bool> {
        let asker = self.runtime.thread(approval.thread()).await?.info().await?;
        Ok(asker.root == self.lead.thread().id())
    }
}
