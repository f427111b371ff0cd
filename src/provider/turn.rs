//! What a provider is handed for one turn.

use std::sync::{Arc, OnceLock};

use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::{
    CancellationToken, Journal, ProgressBuffer, RunningTool, Steer, Steering, ThreadContext, Tools,
    render,
};
use crate::domain::{
    Action, Envelope, ItemId, Mail, Permissions, Progress, Question, Result, Timer, ToolStatus,
    ToolUse, TurnId,
};

/// One turn: why it runs, what to tell the model, and the tools bound to it. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Turn {
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    parts: TurnParts,
    /// Rendered when it is first asked for.
    text: OnceLock<String>,
}

#[derive(Debug)]
pub(crate) struct TurnParts {
    pub thread: Arc<ThreadContext>,
    pub facts: TurnFacts,
    pub steering: Arc<Steering>,
    pub tools: Tools,
    pub journal: Journal,
    pub cancellation: CancellationToken,
}

/// All that a turn says, which is all that a worker has to be sent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct TurnFacts {
    pub envelope: Envelope,
    pub resumes: Option<TurnId>,
    pub owed: Vec<ItemId>,
    pub mail: Vec<Mail>,
    pub briefing: Option<String>,
    pub recap: Option<String>,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub permissions: Permissions,
    pub must_ask: bool,
    pub needs_plan: bool,
    pub team_rests: bool,
    #[serde(default)]
    pub has_more_mail: bool,
    pub reminders: Vec<Timer>,
    pub questions: Vec<Question>,
}

impl From<TurnParts> for Turn {
    fn from(parts: TurnParts) -> Self {
        Self { shared: Arc::new(Shared { parts, text: OnceLock::new() }) }
    }
}

impl Turn {
    /// Why this turn runs, exactly as it is stored.
    pub fn envelope(&self) -> &Envelope {
        &self.facts().envelope
    }

    /// Who the thread is.
    pub fn thread(&self) -> &ThreadContext {
        &self.shared.parts.thread
    }

    /// If it goes on with work that failed or was cut off: the first turn that tried it. What a turn
    /// before that one left half done was given up, as by an interrupt.
    pub fn resumes(&self) -> Option<TurnId> {
        self.facts().resumes
    }

    /// The requests that earlier turns have had, and that its reply may end along with its own.
    pub fn earlier_requests(&self) -> &[ItemId] {
        &self.facts().owed
    }

    /// Where a provider can store each step of its conversation, to go on from there after a crash.
    pub fn journal(&self) -> &Journal {
        &self.shared.parts.journal
    }

    /// The envelope's items with their whole bodies, for an agent that is code. Read them all: the
    /// first may be an old quiet item, and not the one that started the turn.
    pub fn mail(&self) -> &[Mail] {
        &self.facts().mail
    }

    /// The prompt for a model. It says all that the envelope says, and cuts long bodies.
    pub fn text(&self) -> &str {
        self.shared.text.get_or_init(|| {
            match (self.briefing(), self.recap(), self.news(|_| true)) {
                (Some(briefing), Some(recap), news) => format!("{briefing}\n{recap}\n\n{news}"),
                (Some(briefing), None, news) => format!("{briefing}\n\n{news}"),
                (None, _, news) => news,
            }
        })
    }

    /// The part of the text that says who the agent is, if it may not know.
    pub(crate) fn briefing(&self) -> Option<String> {
        self.facts().briefing.clone()
    }

    /// The part that says how far the work has got, if the agent has lost its conversation.
    pub(crate) fn recap(&self) -> Option<String> {
        self.facts().recap.clone()
    }

    /// The rest of the text, without the items that the agent already has.
    pub(crate) fn news(&self, is_new: impl Fn(ItemId) -> bool) -> String {
        let mail: Vec<_> = self.mail().iter().filter(|mail| is_new(mail.item.id)).collect();
        render::news(self.facts(), &mail)
    }

    /// The model to use, or none for the provider's default.
    pub fn model(&self) -> Option<&str> {
        self.facts().model.as_deref()
    }

    /// The mode to use, or none for the provider's default.
    pub fn mode(&self) -> Option<&str> {
        self.facts().mode.as_deref()
    }

    /// The tools. They act as this thread, and only while this turn runs.
    pub fn tools(&self) -> &Tools {
        &self.shared.parts.tools
    }

    /// Asks whether the agent may do something. Under [`Permissions::Ask`] this waits for the host,
    /// and meanwhile the thread is blocked and another turn can have its slot.
    ///
    /// If the turn does nothing more after a refusal, its outcome lists that as [left](crate::Left).
    ///
    /// # Cancel safety
    ///
    /// Dropping it withdraws the approval.
    pub async fn ask_permission(&self, action: Action) -> Result<bool> {
        self.tools().host.ask(action).await
    }

    /// The policy that [`ask_permission`](Self::ask_permission) follows: the narrowest of this
    /// thread's agent and its ancestors'.
    pub fn permissions(&self) -> Permissions {
        self.facts().permissions
    }

    /// Whether an ancestor's policy rules out any mode in which the agent decides for itself.
    #[cfg(feature = "acp")]
    pub(crate) fn must_ask(&self) -> bool {
        self.facts().must_ask
    }

    /// Whether the agent may change nothing, because its plan is not approved yet. Use its plan
    /// mode, if it has one.
    pub fn needs_plan(&self) -> bool {
        self.facts().needs_plan
    }

    /// The mail that senders want to reach this turn, from now on. Call this only if the agent
    /// can take text in the middle of a turn; otherwise such mail is queued.
    pub fn steering(&self) -> BoxStream<'static, Steer> {
        self.shared.parts.steering.listen()
    }

    /// Tells the watchdog that the agent is alive, when there is nothing to [`report`](Self::report).
    pub fn heartbeat(&self) {
        self.report(Progress::Text(String::new()));
    }

    /// Cancelled when the turn should end early, and once it has ended.
    pub fn cancellation(&self) -> &CancellationToken {
        &self.shared.parts.cancellation
    }

    /// Reports text, tool use or usage, which become events. The first two also go into the
    /// [transcript](crate::Thread::transcript). It never waits: what is over the transcript's bounds
    /// is cut and marked, and usage is always counted.
    pub fn report(&self, progress: Progress) {
        if let Progress::Tool(title) = &progress {
            let call = ToolUse::new(title.clone(), String::new(), ToolStatus::Reported);
            RunningTool::record(self.progress(), call);
        }
        self.progress().report(progress);
    }

    /// Like reporting [`Progress::Tool`], but the transcript also gets the call's arguments, as text
    /// for a person, and then its result. teamwake's own [tools](Self::tools) record themselves.
    pub fn begin_tool(
        &self,
        title: impl Into<String>,
        arguments: impl Into<String>,
    ) -> RunningTool {
        let call = ToolUse::new(title.into(), arguments.into(), ToolStatus::Running);
        self.progress().report(Progress::Tool(call.title.clone()));
        RunningTool::begin(self.progress(), call)
    }

    /// Fails, and has the turn cancelled, if the tokens or the cost of its tree or its tenant have run
    /// out. An agent that asks this before each step spends nothing in the second that it has to reply.
    #[cfg(feature = "model")]
    pub(crate) async fn check_budget(&self) -> Result<()> {
        self.tools().host.check_budget().await
    }

    pub(crate) fn facts(&self) -> &TurnFacts {
        &self.shared.parts.facts
    }

    pub(crate) fn progress(&self) -> &Arc<ProgressBuffer> {
        &self.tools().progress
    }
}
