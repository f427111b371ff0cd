//! teamwake's tools as a turn has them. Each call goes into the turn's transcript.

use std::{any::Any, fmt, sync::Arc};

use futures::future::BoxFuture;
use serde_json::Value;

use super::{ProgressBuffer, RunningTool};
use crate::domain::{
    Action, Error, Result, Role, Text, ToolStatus, ToolUse, readable,
    tools::{AnyOutput, Definition, Sent, TeamMessage, Tool, list::ToolCall},
    transcript::Note,
};

/// Whatever carries out a turn's tool calls.
pub(crate) trait ToolHost: Send + Sync {
    fn call(&self, call: ToolCall, key: Option<Text>) -> BoxFuture<'_, Result<Box<dyn AnyOutput>>>;
    fn ask(&self, action: Action) -> BoxFuture<'_, Result<bool>>;
    fn check_budget(&self) -> BoxFuture<'_, Result<()>>;
    fn role(&self) -> &Role;
    /// Whether the runtime that started the turn has shut down, or has been dropped.
    fn has_halted(&self) -> bool;
    fn revocable(self: Arc<Self>) -> Revocable;
}

/// The tools for one call, whose result has a way to go before it reaches the agent.
pub(crate) struct Revocable {
    pub host: Arc<dyn ToolHost>,
    /// Undoes what the call has covered or asked for, also after it has returned.
    pub revoke: Box<dyn FnOnce() + Send>,
}

/// The tools of one turn. Holding this value is the caller's proof of who it is.
#[derive(Clone)]
pub struct Tools {
    pub(crate) host: Arc<dyn ToolHost>,
    pub(crate) progress: Arc<ProgressBuffer>,
    pub(crate) key: Option<Text>,
}

impl Tools {
    pub(crate) fn new(host: Arc<dyn ToolHost>, progress: Arc<ProgressBuffer>) -> Self {
        Self { host, progress, key: None }
    }

    /// The tools that the agent's [role](crate::Role) has, to hand to a model client.
    pub fn definitions(&self) -> Vec<&'static Definition> {
        self.host.role().tools()
    }

    /// The same tools, whose calls carry an idempotency key of at most 256 bytes.
    ///
    /// If any turn of this thread has called a tool with that key, even before a crash, another call
    /// of that tool does nothing and returns the first one's result, in which only a `note` is made
    /// afresh. A refusal is not remembered, and a tool that
    /// [only reads](crate::tools::Effect::Reads) reads again.
    #[must_use]
    pub fn keyed(&self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into().into()), ..self.clone() }
    }

    /// Calls a tool.
    ///
    /// # Cancel safety
    ///
    /// A call that is dropped covers nothing. Anything else that it does may still happen, and the
    /// turn does not end before it has.
    pub async fn call<T: Tool>(&self, tool: T) -> Result<T::Output> {
        let output: Box<dyn Any + Send> = self.call_and_record(tool.erase()).await?;
        let wrong = |_| Error::ActorFailed(format!("{} returned another tool's result", T::NAME));
        output.downcast().map(|output| *output).map_err(wrong)
    }

    /// Calls a tool as a model does: by [name](crate::tools::definitions), with JSON. Show an
    /// error's message to the model, because it says what to do instead.
    ///
    /// A value of the wrong type is understood if it has one clear meaning, as `"true"` has.
    ///
    /// It is as cancel-safe as [`call`](Self::call).
    pub async fn call_json(&self, name: &str, arguments: Value) -> Result<Value> {
        match ToolCall::parse(name, arguments.clone()) {
            Ok(call) => Ok(self.call_and_record(call).await?.as_ref().to_json()),
            Err(refusal) => {
                self.begin(name, &arguments).refuse(refusal.to_string());
                Err(refusal)
            }
        }
    }

    pub(crate) async fn call_and_record(&self, call: ToolCall) -> Result<Box<dyn AnyOutput>> {
        if let ToolCall::TeamMessage(message) = &call
            && is_plain(message)
            && !self.progress.has_secret(&message.text)
        {
            let mut sending = Sending { tools: self, message: Some(message.clone()) };
            let output = self.host.call(call, self.key.clone()).await;
            sending.end(&output);
            return output;
        }
        let running = self.begin(call.name(), &call.to_json());
        let output = self.host.call(call, self.key.clone()).await;
        match &output {
            Ok(output) => running.complete(readable(&output.as_ref().to_json())),
            Err(refusal) => running.refuse(refusal.to_string()),
        }
        output
    }

    fn begin(&self, name: &str, arguments: &Value) -> RunningTool {
        let call = ToolUse::new(name.into(), readable(arguments), ToolStatus::Running);
        RunningTool::begin(&self.progress, call)
    }
}

impl fmt::Debug for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tools").finish_non_exhaustive()
    }
}

fn is_plain(message: &TeamMessage) -> bool {
    matches!(
        message,
        TeamMessage {
            to: _,
            text: _,
            wake: None,
            ask: None,
            report: None,
            steer: None,
            approve: None,
            reject: None,
            team: None,
        }
    )
}

/// The most frequent call: a message with no option. Once it is sent, the transcript only points to
/// its item, so that its text is not stored twice.
struct Sending<'a> {
    tools: &'a Tools,
    /// None once it has been recorded.
    message: Option<TeamMessage>,
}

impl Sending<'_> {
    fn end(&mut self, output: &Result<Box<dyn AnyOutput>>) {
        match output {
            Ok(output) => {
                let output: &dyn Any = output.as_ref();
                if let Some(sent) = output.downcast_ref::<Sent>()
                    && let Some(TeamMessage { to, .. }) = self.message.take()
                {
                    self.tools.progress.push(Note::Sent { to, sent: sent.clone() });
                }
            }
            Err(refusal) => {
                if let Some(running) = self.record_in_full() {
                    running.refuse(refusal.to_string());
                }
            }
        }
    }

    fn record_in_full(&mut self) -> Option<RunningTool> {
        let message = self.message.take()?;
        Some(self.tools.begin(TeamMessage::NAME, &message.to_json()))
    }
}

impl Drop for Sending<'_> {
    /// A message that was given up is recorded as unfinished.
    fn drop(&mut self) {
        drop(self.record_in_full());
    }
}
