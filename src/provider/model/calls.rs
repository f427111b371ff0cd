//! Answering the model's tool calls, so that a crash repeats no effect.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Call, Tool,
    conversation::{Cut, Entry, ToolCall},
    turn_loop::{TurnLoop, cancelled},
};
use crate::{
    domain::{
        Action, Error, ItemId, Mail, clip, excerpt, readable,
        tools::{
            CleanedUp, Results, TeamCleanup, TeamResults, ThreadWait, Tool as _, Waited,
            definitions,
        },
    },
    provider::{ProviderError, render::defuse},
};

/// Above what teamwake's own tools return, since those say how to read on.
const RESULT_BYTES: usize = 64 << 10;
/// How long a running tool has to end once its turn is cancelled.
const GRACE: Duration = Duration::from_secs(1);

const CUT_OFF: &str = "this call was cut off, and may or may not have taken effect. Check before \
    you repeat it";
const NOT_RUN: &str = "this call was not run, because the turn was interrupted";
const DENIED: &str = "permission was denied, so this call was not run";
const NEEDS_PLAN: &str = "this call was not run, because your plan is not approved yet";

/// What the model is told: a result, or why there is none.
type Answer = Result<String, String>;

impl TurnLoop<'_> {
    /// Runs the first call that has no result, and journals one.
    pub async fn answer_next_call(&mut self) -> Result<(), ProviderError> {
        let Some(response) = self.conversation.unanswered() else { return Ok(()) };
        if self.turn.cancellation().is_cancelled() {
            return Err(cancelled());
        }
        self.turn.check_budget().await?;
        let index = response.results.len();
        let ToolCall { name, arguments, .. } = response.calls[index].clone();
        let (key, has_begun) = (response.step.key(index), response.has_begun);
        let cut = response.cut.filter(|_| index + 1 == response.calls.len());

        let agent = self.agent;
        let mut read = Vec::new();
        let answer = if let Some(flaw) = flaw(&arguments, cut) {
            self.refuse(&name, &arguments, flaw)
        } else if let Some(tool) = agent.tools.iter().find(|tool| tool.name == name) {
            self.call_host(tool, &arguments, key, has_begun).await?
        } else if has_begun {
            // The agent has lost this tool since.
            self.refuse(&name, &arguments, CUT_OFF.into())
        } else if is_teamwakes(&name) {
            let result = self.call_teamwake(&name, arguments, key).await?;
            if let Ok(result) = &result {
                read = items_in(&name, result);
            }
            result.map(|result| result.to_string())
        } else {
            self.refuse(&name, &arguments, format!("there is no tool `{}`", excerpt(&name)))
        };
        self.record(Entry::Results { texts: vec![for_model(answer)], read }).await
    }

    /// Answers the calls that an interrupted turn left, and runs none.
    pub async fn abandon_calls(&mut self) -> Result<(), ProviderError> {
        let Some(response) = self.conversation.unanswered() else { return Ok(()) };
        let left = &response.calls[response.results.len()..];
        let mut results = vec![for_model(Err(NOT_RUN.into())); left.len()];
        // A call of teamwake's is not journalled as begun, since its key makes it safe to repeat.
        if response.has_begun || is_teamwakes(&left[0].name) {
            results[0] = for_model(Err(CUT_OFF.into()));
        }
        self.record(Entry::Results { texts: results, read: Vec::new() }).await
    }

    async fn call_teamwake(
        &mut self,
        name: &str,
        arguments: Value,
        key: String,
    ) -> Result<Result<Value, String>, ProviderError> {
        let tools = self.turn.tools().keyed(key);
        match self.wait_for(tools.call_json(name, arguments), GRACE).await? {
            Ok(result) => Ok(Ok(result)),
            // These are no answer to the call, so the retry must make it again.
            Err(error @ (Error::TurnOver | Error::Closed | Error::Storage(_))) => Err(error.into()),
            Err(refusal) => Ok(Err(refusal.to_string())),
        }
    }

    async fn call_host(
        &mut self,
        tool: &Tool,
        arguments: &Value,
        key: String,
        has_begun: bool,
    ) -> Result<Answer, ProviderError> {
        let turn = self.turn;
        if has_begun && !tool.is_repeatable && !tool.is_read_only {
            return Ok(self.refuse(&tool.name, arguments, CUT_OFF.into()));
        }
        let run = match tool.prepare(arguments) {
            Ok(run) => run,
            Err(flaw) => return Ok(self.refuse(&tool.name, arguments, flaw)),
        };
        // Permission comes first. An approval outlives a crash, and its call must then still run.
        if !tool.is_read_only && !has_begun {
            let action = Action::new(&tool.name).detail(readable(arguments));
            if !self.wait_for(turn.ask_permission(action), Duration::ZERO).await?? {
                let cause = if turn.needs_plan() { NEEDS_PLAN } else { DENIED };
                return Ok(self.refuse(&tool.name, arguments, cause.into()));
            }
            self.record(Entry::Begun).await?;
        }

        let running = turn.begin_tool(&tool.name, readable(arguments));
        let answer = self.wait_for(run(Call { key, turn: turn.clone() }), GRACE).await?;
        let blank = |text: String| self.client.secrets.diagnostic(&text);
        let answer = answer.map(blank).map_err(blank);
        match &answer {
            Ok(result) => running.complete(result),
            Err(cause) => running.fail(cause),
        }
        Ok(answer)
    }

    fn refuse(&self, name: &str, arguments: &Value, cause: String) -> Answer {
        self.turn.begin_tool(name, readable(arguments)).fail(&cause);
        Err(cause)
    }

    /// Waits for a call, until `grace` after the turn is cancelled.
    ///
    /// It takes steering meanwhile, which the model sees at its next step. A sender waits for the
    /// answer to its offer, and this call may in turn be waiting for that sender.
    async fn wait_for<T>(
        &mut self,
        call: impl Future<Output = T>,
        grace: Duration,
    ) -> Result<T, ProviderError> {
        let turn = self.turn;
        let mut call = pin!(call);
        loop {
            tokio::select! {
                biased;
                ended = &mut call => return Ok(ended),
                () = turn.cancellation().cancelled() => break,
                Some(offer) = self.offers.next() => self.take_steering(offer).await?,
            }
        }
        tokio::time::timeout(grace, call).await.map_err(|_| cancelled())
    }
}

fn is_teamwakes(name: &str) -> bool {
    definitions().iter().any(|tool| tool.name == name)
}

/// The mail that a result of teamwake's holds, and the requests of its outcomes.
fn items_in(tool: &str, result: &Value) -> Vec<ItemId> {
    let ids = |mail: Vec<Mail>| mail.into_iter().map(|mail| mail.item.id).collect();
    let items = match tool {
        TeamResults::NAME => Results::deserialize(result).map(|page| ids(page.items)),
        TeamCleanup::NAME => CleanedUp::deserialize(result).map(|cleaned| ids(cleaned.unread)),
        ThreadWait::NAME => Waited::deserialize(result).map(|waited| {
            waited.outcomes.into_iter().flat_map(|outcome| outcome.provenance.requests).collect()
        }),
        _ => Ok(Vec::new()),
    };
    items.unwrap_or_default()
}

/// Why a call cannot be run, whichever tool it is for.
fn flaw(arguments: &Value, cut: Option<Cut>) -> Option<String> {
    if let Some(cut) = cut {
        return Some(format!("this call may be incomplete, and was not run: {}", cut.cause()));
    }
    let text = match arguments {
        Value::Object(_) => return None,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Some(format!("the arguments must be one valid JSON object, and were: {}", clip(text, 400)))
}

fn for_model(answer: Answer) -> String {
    let text = match answer {
        // An API refuses an empty result.
        Ok(result) if result.trim().is_empty() => "Done.".to_owned(),
        Ok(result) => result,
        Err(cause) => format!("Error: {cause}"),
    };
    defuse(&clip(text, RESULT_BYTES))
}
