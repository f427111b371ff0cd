//! The end of a model's stream, as a response for the journal.

use std::collections::HashSet;

use genai::chat::{ContentPart, StopReason, StreamEnd};
use serde_json::{Value, json};

use super::{
    Api,
    conversation::{Conversation, Cut, Response, Step, Thought, ToolCall},
};
use crate::provider::ProviderError;

/// Fails if the model has given no response that could be used.
pub(super) fn read(
    api: Api,
    end: StreamEnd,
    step: Step,
    earlier: &Conversation,
) -> Result<Response, ProviderError> {
    let cut = cut(api, end.captured_stop_reason).map_err(ProviderError::retryable)?;
    let (mut thoughts, mut text, mut calls) = (Vec::new(), String::new(), Vec::new());
    if api == Api::OpenAi {
        thoughts.extend(end.captured_reasoning_content.map(Thought::Text));
    }
    for part in end.captured_content.into_iter().flatten() {
        match part {
            ContentPart::Text(more) => text.push_str(&more),
            ContentPart::ReasoningContent(text) => thoughts.push(Thought::Text(text)),
            ContentPart::ThoughtSignature(text) => thoughts.push(Thought::Signature(text)),
            ContentPart::Custom(block) => thoughts.push(Thought::Opaque(block.data)),
            ContentPart::ToolCall(call) => calls.push(call),
            ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
        }
    }
    if let Some(cut) = cut.filter(|_| calls.is_empty() && text.trim().is_empty()) {
        return Err(ProviderError::fatal(format!("there is no reply: {}", cut.cause())));
    }
    // If a server counts its calls from one, genai fills place zero with a copy of the first piece
    // of the first call.
    if api == Api::OpenAi
        && let [copy, first, ..] = &calls[..]
        && !copy.call_id.is_empty()
        && (&copy.call_id, &copy.fn_name) == (&first.call_id, &first.fn_name)
        && (copy.fn_arguments.is_string() || copy.fn_arguments == first.fn_arguments)
    {
        calls.remove(0);
    }

    let earlier_calls = earlier.responses().flat_map(|response| &response.calls);
    let mut ids: HashSet<_> = earlier_calls.filter_map(|call| call.id.clone()).collect();
    let calls = calls.into_iter().map(|call| ToolCall {
        id: Some(call.call_id).filter(|id| !id.is_empty() && ids.insert(id.clone())),
        name: call.fn_name,
        arguments: arguments(call.fn_arguments),
        signatures: call.thought_signatures,
    });
    let calls = calls.collect();
    Ok(Response {
        step,
        api,
        thoughts,
        text,
        calls,
        cut,
        results: Vec::new(),
        has_begun: false,
        read: Vec::new(),
    })
}

fn cut(api: Api, reason: Option<StopReason>) -> Result<Option<Cut>, String> {
    match reason {
        Some(StopReason::MaxTokens(_)) => Ok(Some(Cut::OutputLimit)),
        Some(StopReason::ContentFilter(_)) => Ok(Some(Cut::Filter)),
        // Gemini's stream has no other mark of its end.
        None if api == Api::Gemini => Err("the model's stream broke off".into()),
        // Servers that copy OpenAI's API have words of their own for a normal end.
        Some(StopReason::Other(reason)) if api == Api::Gemini || reason == "error" => {
            Err(format!("the model stopped with {reason}"))
        }
        _ => Ok(None),
    }
}

/// A call without arguments comes in several forms.
fn arguments(given: Value) -> Value {
    match given {
        Value::Null => json!({}),
        Value::String(text) if text.trim().is_empty() => json!({}),
        other => other,
    }
}
