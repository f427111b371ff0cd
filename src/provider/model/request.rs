//! A conversation as a request that its API accepts.

use genai::chat::{
    CacheControl, ChatMessage, ChatRequest, ContentPart, CustomPart, MessageContent, Tool,
    ToolCall, ToolResponse,
};
use serde_json::json;

use super::{
    Api,
    conversation::{Conversation, Message, Response, Thought},
    tool::is_tool_name,
};

pub(super) fn build(api: Api, conversation: &Conversation, tools: &[Tool]) -> ChatRequest {
    let mut messages = Vec::new();
    // Some servers refuse two messages in a row from the user, so those are joined.
    let mut said = Vec::new();
    for message in &conversation.messages {
        match message {
            Message::Prompt(prompt) => said.push(prompt.text.clone()),
            Message::Gap(count) => said.push(format!(
                "[teamwake] {count} earlier messages were dropped here to fit the context. What was \
                 asked above may have been done in them, so check before you repeat anything."
            )),
            // An API refuses an empty message.
            Message::Response(response) if is_empty(response) => {}
            Message::Response(response) => {
                messages.extend(from_user(&mut said));
                messages.push(from_model(api, response));
                messages.extend(from_tools(api, response));
            }
        }
    }
    messages.extend(from_user(&mut said));
    // Anthropic caches only what it is asked to, and each step repeats all of the one before.
    if api == Api::Anthropic
        && let Some(last) = messages.last_mut()
    {
        last.options = Some(CacheControl::Ephemeral.into());
    }

    let mut request = ChatRequest::new(messages);
    request.system = Some(conversation.system.clone()).filter(|system| !system.is_empty());
    request.tools = Some(tools.to_vec()).filter(|tools| !tools.is_empty());
    request
}

fn is_empty(response: &Response) -> bool {
    response.calls.is_empty() && response.text.trim().is_empty()
}

fn from_user(said: &mut Vec<String>) -> Option<ChatMessage> {
    if said.is_empty() {
        return None;
    }
    let text = std::mem::take(said).join("\n\n");
    Some(ChatMessage::user(if text.trim().is_empty() { "(empty)".into() } else { text }))
}

fn from_model(api: Api, response: &Response) -> ChatMessage {
    // A thread's model can change, and one vendor refuses another's reasoning.
    let is_own = response.api == api;
    let mut parts = Vec::new();
    if is_own {
        parts.extend(response.thoughts.iter().cloned().map(|thought| match thought {
            Thought::Text(text) => ContentPart::ReasoningContent(text),
            Thought::Signature(signature) => ContentPart::ThoughtSignature(signature),
            Thought::Opaque(data) => ContentPart::Custom(CustomPart { model_iden: None, data }),
        }));
    }
    if !response.text.trim().is_empty() {
        parts.push(ContentPart::Text(response.text.clone()));
    }
    for (index, call) in response.calls.iter().enumerate() {
        let arguments = Some(&call.arguments).filter(|arguments| arguments.is_object());
        parts.push(ContentPart::ToolCall(ToolCall {
            call_id: call_id(api, response, index),
            fn_name: call_name(&call.name),
            fn_arguments: arguments.cloned().unwrap_or(json!({})),
            thought_signatures: call.signatures.clone().filter(|_| is_own),
        }));
    }
    ChatMessage::assistant(MessageContent::from_parts(parts))
}

fn from_tools(api: Api, response: &Response) -> Option<ChatMessage> {
    let mut parts = Vec::new();
    for (index, (call, result)) in response.calls.iter().zip(&response.results).enumerate() {
        let result = ToolResponse::new(call_id(api, response, index), result);
        parts.push(ContentPart::ToolResponse(result.with_fn_name(call_name(&call.name))));
    }
    (!parts.is_empty()).then(|| ChatMessage::tool(MessageContent::from_parts(parts)))
}

fn call_id(api: Api, response: &Response, index: usize) -> String {
    match &response.calls[index].id {
        Some(id) if response.api == api => id.clone(),
        // Gemini pairs calls that have no id with their results by order.
        _ if api == Api::Gemini => String::new(),
        _ => response.step.key(index),
    }
}

/// An API refuses a malformed name, even one that its own model made up.
fn call_name(name: &str) -> String {
    if is_tool_name(name) { name.into() } else { "invalid_name".into() }
}
