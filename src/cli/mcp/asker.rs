//! Members' approvals and questions. They are the user's to answer, so the lead has no tool for them.

use std::{
    collections::{BTreeMap, HashMap, HashSet, btree_map::Entry},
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
use teamwake::{Approval, ApprovalId, EventKind, External, Question, QuestionId, Runtime};
use tokio::sync::{Notify, futures::Notified};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::wording;
use crate::{
    always::Always,
    output,
    stdio::{self, ApprovalText},
    waiting::{Response, Waiting, WaitingId},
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

pub struct Asker {
    runtime: Runtime,
    lead: External,
    asking: Asking,
    /// What the user has to add to a command.
    flags: String,
    always: Mutex<Always>,
    /// What is open and has been put to the user in a result.
    asked: Mutex<HashSet<WaitingId>>,
    /// The open questions that the lead has to pass on.
    notices: Mutex<BTreeMap<QuestionId, Notice>>,
    to_ask: Notify,
}

struct Notice {
    text: String,
    /// Whether no result has had it yet.
    is_new: bool,
}

impl Asker {
    pub fn new(runtime: Runtime, lead: External, asking: Asking, flags: String) -> Self {
        let (always, asked, notices, to_ask) = Default::default();
        Self { runtime, lead, asking, flags, always, asked, notices, to_ask }
    }

    /// Sees to what is open, and to what the events after number `seen` bring.
    pub async fn watch(self: Arc<Self>, seen: u64) {
        let watching = async {
            // Dropping a guard takes its form off the user's screen.
            let mut open = HashMap::<WaitingId, DropGuard>::new();
            for waiting in self.open().await? {
                open.insert(waiting.id(), self.clone().begin(waiting));
            }
            let mut events = self.runtime.events(seen);
            while let Some(event) = events.try_next().await? {
                let new = match event.kind {
                    EventKind::ApprovalRequested { approval, .. } => Waiting::Approval(approval),
                    EventKind::QuestionAsked { question, .. } => Waiting::Question(question),
                    EventKind::ApprovalEnded { approval, .. } => {
                        open.remove(&WaitingId::Approval(approval));
                        self.asked.lock().remove(&WaitingId::Approval(approval));
                        continue;
                    }
                    EventKind::QuestionEnded { question, .. } => {
                        open.remove(&WaitingId::Question(question));
                        self.asked.lock().remove(&WaitingId::Question(question));
                        self.notices.lock().remove(&question);
                        continue;
                    }
                    _ => continue,
                };
                if self.is_in_tree(&new).await? {
                    open.entry(new.id()).or_insert_with(|| self.clone().begin(new));
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = watching.await {
            tracing::warn!("approvals and questions are no longer passed on: {error:#}");
        }
    }

    fn begin(self: Arc<Self>, waiting: Waiting) -> DropGuard {
        let ended = CancellationToken::new();
        let guard = ended.clone().drop_guard();
        tokio::spawn(async move {
            if let Err(error) = self.see_to(&waiting, &ended).await {
                tracing::warn!("{} was not passed on: {error:#}", waiting.id());
            }
        });
        guard
    }

    async fn see_to(&self, waiting: &Waiting, ended: &CancellationToken) -> Result<()> {
        if let Some(id) = self.always_allows(waiting) {
            return self.answer(id, true).await;
        }
        match &self.asking {
            Asking::ByRequest(peer) => {
                let request = ServerRequest::ElicitRequest(self.form(waiting).await?);
                let options = PeerRequestOptions::no_options();
                let mut request = peer.send_cancellable_request(request, options).await?;
                match ended.run_until_cancelled(&mut request.rx).await {
                    Some(Ok(Ok(response))) => self.act_on(waiting, &json!(response)).await,
                    Some(_) => self.tell_lead(waiting).await,
                    None => Ok(request.cancel(Some("it no longer waits".into())).await?),
                }
            }
            Asking::InResult => {
                self.to_ask.notify_waiters();
                Ok(())
            }
            Asking::ThroughLead => self.tell_lead(waiting).await,
        }
    }

    fn always_allows(&self, waiting: &Waiting) -> Option<ApprovalId> {
        match waiting {
            Waiting::Approval(approval) if self.always.lock().covers(approval) => Some(approval.id),
            Waiting::Approval(_) | Waiting::Question(_) => None,
        }
    }

    /// Ends when there is next something to ask in a result, or a new notice.
    pub fn next_to_ask(&self) -> Notified<'_> {
        self.to_ask.notified()
    }

    pub fn has_new_notice(&self) -> bool {
        self.notices.lock().values().any(|notice| notice.is_new)
    }

    /// The notices for a result. Each wait repeats them all, since a question may never expire.
    pub fn notices(&self, is_wait: bool) -> Vec<String> {
        let mut notices = self.notices.lock();
        let mut texts = Vec::new();
        for notice in notices.values_mut().filter(|notice| is_wait || notice.is_new) {
            notice.is_new = false;
            texts.push(notice.text.clone());
        }
        texts
    }

    /// What to ask in place of the next result. The lead is told of what was asked so in vain.
    pub async fn ask_in_result(&self) -> Result<InputRequests> {
        let mut requests = InputRequests::new();
        if !matches!(self.asking, Asking::InResult) {
            return Ok(requests);
        }
        for waiting in self.open().await? {
            if self.always_allows(&waiting).is_some() {
                continue;
            }
            if self.asked.lock().insert(waiting.id()) {
                let form = InputRequest::Elicitation(self.form(&waiting).await?);
                requests.insert(waiting.id().to_string(), form);
            } else {
                self.tell_lead(&waiting).await?;
            }
        }
        Ok(requests)
    }

    /// Acts on the user's answers to what [`ask_in_result`](Self::ask_in_result) asked.
    pub async fn take_answers(&self, answers: &InputResponses) -> Result<()> {
        for waiting in self.open().await? {
            let was_asked = self.asked.lock().contains(&waiting.id());
            if let Some(answer) = answers.get(&waiting.id().to_string()).filter(|_| was_asked) {
                self.act_on(&waiting, answer).await?;
            }
        }
        Ok(())
    }

    async fn form(&self, waiting: &Waiting) -> Result<ElicitRequest> {
        let (message, answer) = match waiting {
            Waiting::Approval(approval) => {
                let ApprovalText { title, place, detail, .. } =
                    ApprovalText::read(&self.runtime, approval).await?;
                let choices = [ALLOW, ALWAYS, DENY];
                let about =
                    format!("{ALWAYS}: {} for the rest of this session", Always::scope(approval));
                let answer = json!({"type": "string", "title": "Allow it?", "description": about, "enum": choices});
                (format!("{title}\n{place}\n\n{detail}"), answer)
            }
            Waiting::Question(question) => {
                let about = if question.options.is_empty() {
                    "Any text"
                } else {
                    "An option's number, or any text"
                };
                let answer =
                    json!({"type": "string", "title": "Your answer", "description": about});
                (waiting.describe(&self.runtime).await?, answer)
            }
        };
        Ok(ElicitRequest::new(serde_json::from_value(json!({
            "mode": "form",
            "message": message.trim_end(),
            "requestedSchema":
                {"type": "object", "properties": {"answer": answer}, "required": ["answer"]},
        }))?))
    }

    async fn act_on(&self, waiting: &Waiting, response: &Value) -> Result<()> {
        let (action, answer) =
            (response["action"].as_str(), response["content"]["answer"].as_str());
        match (waiting, action, answer) {
            (Waiting::Approval(approval), Some("accept"), Some(ALLOW)) => {
                self.answer(approval.id, true).await
            }
            (Waiting::Approval(approval), Some("accept"), Some(ALWAYS)) => {
                self.always.lock().add(approval);
                self.answer(approval.id, true).await?;
                for other in self.open().await? {
                    if let Some(id) = self.always_allows(&other) {
                        self.answer(id, true).await?;
                    }
                }
                Ok(())
            }
            (Waiting::Approval(approval), Some("accept"), Some(DENY))
            | (Waiting::Approval(approval), Some("decline"), _) => {
                self.answer(approval.id, false).await
            }
            (Waiting::Question(question), Some("accept"), Some(text)) => {
                self.respond(question, Response::read(text, &question.options)).await
            }
            (Waiting::Question(question), Some("decline"), _) => {
                self.respond(question, Response::Decline("")).await
            }
            // The form was dismissed, or the client has nobody to show it to.
            _ => self.tell_lead(waiting).await,
        }
    }

    async fn answer(&self, id: ApprovalId, allow: bool) -> Result<()> {
        stdio::answer(&self.runtime, id, allow).await
    }

    async fn respond(&self, question: &Question, response: Response<'_>) -> Result<()> {
        match response.send(&self.runtime, question.id).await {
            Ok(_) => Ok(()),
            // The answer is empty or too long, and the form has gone.
            Err(_) => self.tell_of_question(question).await,
        }
    }

    async fn tell_lead(&self, waiting: &Waiting) -> Result<()> {
        match waiting {
            Waiting::Approval(approval) => self.tell_of_approval(approval).await,
            Waiting::Question(question) => self.tell_of_question(question).await,
        }
    }

    async fn tell_of_question(&self, question: &Question) -> Result<()> {
        let asker = self.runtime.thread(question.thread).await?.info().await?;
        let text = wording::question_notice(question, &output::name(&asker), &self.flags);
        if let Entry::Vacant(entry) = self.notices.lock().entry(question.id) {
            entry.insert(Notice { text, is_new: true });
            self.to_ask.notify_waiters();
        }
        // It may have ended meanwhile, and then no later event would take the notice away.
        if !self.runtime.questions().await?.iter().any(|open| open.id == question.id) {
            self.notices.lock().remove(&question.id);
        }
        Ok(())
    }

    async fn tell_of_approval(&self, approval: &Approval) -> Result<()> {
        let ApprovalText { who, .. } = ApprovalText::read(&self.runtime, approval).await?;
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

    async fn open(&self) -> Result<Vec<Waiting>> {
        let approvals = self.runtime.approvals().await?.into_iter().map(Waiting::Approval);
        let questions = self.runtime.questions().await?.into_iter().map(Waiting::Question);
        let mut open = Vec::new();
        for waiting in approvals.chain(questions) {
            if self.is_in_tree(&waiting).await? {
                open.push(waiting);
            }
        }
        Ok(open)
    }

    async fn is_in_tree(&self, waiting: &Waiting) -> Result<bool> {
        let asker = self.runtime.thread(waiting.thread()).await?.info().await?;
        Ok(asker.root == self.lead.thread().id())
    }
}
