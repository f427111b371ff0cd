//! Where an agent's updates and its requests for permission go.
//!
//! | When they come | Text | A request for permission |
//! | --- | --- | --- |
//! | Before the first prompt, as when `session/load` replays the history | is dropped | is refused |
//! | During a prompt | goes to its [`Transcript`] | follows the turn's policy |
//! | After a prompt | goes to the [`Reporter`] | is refused |
//!
//! Our own tools are allowed at any time. Outside a turn their refusal tells the model what to do.

use std::{
    collections::{BTreeMap, VecDeque},
    path::Path,
    sync::Arc,
};

use futures::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    directory::Directory,
    permission::{Options, ToolCall},
    redact::Redactor,
    reply::text_of,
    settings::ModeNews,
    transcript::Transcript,
};
use crate::{
    domain::{Permissions, excerpt},
    provider::{Reporter, Turn},
};

/// How many tool calls are remembered at once.
const OPEN_CALLS: usize = 1024;

/// Its methods run in the connection's dispatch loop, so none of them waits.
pub(super) struct Listener {
    reporter: Reporter,
    redactor: Arc<Redactor>,
    dir: Directory,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The session's id, from its first prompt on.
    session: Option<String>,
    /// The transcript of the open prompt.
    transcript: Option<Transcript>,
    /// Whether the thread has had a plan approved, so that the agent need not ask to carry it out.
    has_approved_plan: bool,
    calls: BTreeMap<String, ToolCall>,
    /// The ids of the latest calls that have ended. Claude sends more about a call after that.
    ended_calls: VecDeque<String>,
    mode_news: Option<ModeNews>,
}

impl Listener {
    pub fn new(reporter: Reporter, redactor: Arc<Redactor>, cwd: &Path) -> Arc<Self> {
        let secrets = redactor.clone();
        reporter.redact_with(move |text| secrets.speech(text));
        Arc::new(Self { reporter, redactor, dir: Directory::new(cwd), state: Mutex::default() })
    }

    pub fn begin_prompt(&self, session: &str, transcript: Transcript, has_approved_plan: bool) {
        *self.state.lock() = State {
            session: Some(session.to_owned()),
            transcript: Some(transcript),
            has_approved_plan,
            ..State::default()
        };
    }

    pub fn end_prompt(&self) -> Option<Transcript> {
        let state = &mut *self.state.lock();
        let mut transcript = state.transcript.take()?;
        transcript.report_all_text();
        for call in state.calls.values_mut() {
            call.record(&transcript.turn, &self.dir, true);
        }
        Some(transcript)
    }

    /// The last that the agent has said of its mode since its last prompt began.
    pub fn take_mode_news(&self) -> Option<ModeNews> {
        self.state.lock().mode_news.take()
    }

    /// Takes the parameters of a `session/update`.
    pub fn on_update(&self, params: &Value) {
        let state = &mut *self.state.lock();
        let Some(session) = &state.session else { return };
        let update = &params["update"];
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        let is_from_subagent = params["sessionId"].as_str().is_some_and(|id| id != session)
            || update["_meta"]["claudeCode"]["parentToolUseId"].is_string();
        if let Some(transcript) = &state.transcript {
            transcript.turn.heartbeat();
        }
        if !is_from_subagent {
            if let Some(news) = ModeNews::read(update) {
                state.mode_news = Some(news);
                return;
            }
            if let Some(total) = update["cost"]["amount"].as_f64()
                && update["cost"]["currency"] == "USD"
            {
                self.reporter.total_cost(total);
            }
        }
        match (&mut state.transcript, kind, is_from_subagent) {
            (Some(transcript), _, false) => transcript.record(update),
            // A subagent reports to its agent, and not to us.
            (Some(transcript), "agent_message_chunk", true) => {
                transcript.show(&text_of(&update["content"]));
            }
            (None, "agent_message_chunk", false) => self.reporter.say(&text_of(&update["content"])),
            (None, "tool_call", false) => self.reporter.say("\n\n"),
            _ => {}
        }
        if matches!(kind, "tool_call" | "tool_call_update") {
            state.on_tool(update, &self.dir);
        }
    }

    /// Takes the parameters of a `session/request_permission`, which may name a subagent's session.
    /// The future gives the result to answer with.
    pub fn on_permission(self: &Arc<Self>, params: &Value) -> BoxFuture<'static, Value> {
        let options = Options(&params["options"]);
        let id = params["toolCall"]["toolCallId"].as_str().unwrap_or_default().to_owned();
        let state = &mut *self.state.lock();
        let mut unknown = ToolCall::default();
        let can_be_kept = !id.is_empty() && state.calls.len() < OPEN_CALLS;
        let call = if can_be_kept || state.calls.contains_key(&id) {
            state.calls.entry(id.clone()).or_default()
        } else {
            &mut unknown
        };
        call.merge(&params["toolCall"]);

        let now = |answer: Value| std::future::ready(answer).boxed();
        if call.is_ours()
            && let Some(answer) = options.allow(true)
        {
            return now(answer);
        }
        let Some(transcript) = &mut state.transcript else { return now(options.reject(false)) };
        let turn = transcript.turn.clone();
        transcript.report_all_text();
        call.record(&turn, &self.dir, false);
        let policy = turn.permissions();
        let plan = call.plan();
        let is_plan = plan.is_some() || call.switches_mode() && turn.needs_plan();
        if is_plan {
            if turn.needs_plan() {
                // This is no refusal. The plan is the reply, and it is the lead who answers it.
                transcript.on_plan(plan);
                return now(options.reject(false));
            }
            if state.has_approved_plan
                && policy != Permissions::Deny
                && let Some(answer) = options.allow(false)
            {
                return now(answer);
            }
            transcript.on_plan(plan);
        }

        let action = call.action(&self.dir, &self.redactor);
        let title = action.title.clone();
        call.lacks_permission = true;
        transcript.on_asked();
        let yes = options.allow(policy == Permissions::Allow && !turn.needs_plan());
        let no = options.reject(policy == Permissions::Deny);
        if yes.is_none() && policy != Permissions::Deny {
            self.reporter.warn(&format!(
                "the agent was refused {:?}, because it offered no way to allow that just once",
                excerpt(&title)
            ));
            transcript.on_denied(title);
            return now(no);
        }
        let listener = self.clone();
        async move {
            let Ok(allowed) = turn.ask_permission(action).await else { return Options::cancel() };
            let yes = yes.filter(|_| allowed);
            listener.on_answer(&turn, &id, title, yes.is_some(), is_plan);
            yes.unwrap_or(no)
        }
        .boxed()
    }

    fn on_answer(&self, turn: &Turn, call: &str, title: String, allowed: bool, is_plan: bool) {
        let state = &mut *self.state.lock();
        let is_same = |open: &&mut Transcript| open.turn.envelope().turn == turn.envelope().turn;
        let Some(transcript) = state.transcript.as_mut().filter(is_same) else { return };
        if !allowed {
            return transcript.on_denied(title);
        }
        transcript.on_allowed(is_plan);
        if let Some(call) = state.calls.get_mut(call) {
            call.lacks_permission = false;
        }
    }
}

impl State {
    fn on_tool(&mut self, update: &Value, dir: &Directory) {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        let known = self.calls.remove(id);
        let is_about_ended = known.is_none()
            && update["sessionUpdate"] == "tool_call_update"
            && self.ended_calls.iter().any(|ended| ended == id);
        if is_about_ended {
            return;
        }
        let mut call = known.unwrap_or_default();
        call.merge(update);
        let can_be_kept = !id.is_empty() && self.calls.len() < OPEN_CALLS;
        if let Some(transcript) = &mut self.transcript {
            // A pending call has not run yet, and Gemini says whose tool it is only when it does.
            let has_begun =
                matches!(update["status"].as_str(), None | Some("in_progress" | "completed"));
            transcript.on_tool(&mut call, dir, has_begun);
            if !call.is_unidentified() || !can_be_kept {
                call.record(&transcript.turn, dir, false);
            }
        }
        if call.is_over() {
            self.ended_calls.truncate(OPEN_CALLS - 1);
            self.ended_calls.push_front(id.to_owned());
        } else if can_be_kept {
            self.calls.insert(id.to_owned(), call);
        }
    }
}
