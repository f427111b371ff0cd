//! Keeping a conversation within the model's context, by dropping its older messages.
//!
//! No tokenizer fits every model, so sizes are bytes, and the usage that the model reports says how
//! many of them make a token.

use super::{
    ModelAgent,
    conversation::{Conversation, Message, Thought},
};
use crate::domain::{ItemId, clip};

/// Prose has about four, and code and JSON have fewer.
const MOST_BYTES_PER_TOKEN: f64 = 3.0;
/// What is kept free for a response whose length is not set.
const OUTPUT_TOKENS: u32 = 8192;
/// Well within the journal's bound, whatever the context's size.
const MOST_BYTES: usize = 8 << 20;
/// What an API puts around a message, a call or a result.
const FRAME_BYTES: usize = 64;
const GAP_BYTES: usize = 256;
/// What is left of a result at the least.
const RESULT_BYTES: usize = 512;

/// What a session has learned of how much one model takes.
#[derive(Debug)]
pub(super) struct Window {
    pub model: String,
    input_tokens: u32,
    bytes_per_token: f64,
    /// Below the smallest request that the model has refused as too long.
    ceiling: usize,
}

impl Window {
    pub fn new(agent: &ModelAgent, model: &str) -> Self {
        let output = agent.max_output_tokens.unwrap_or(OUTPUT_TOKENS.min(agent.context_tokens / 4));
        Self {
            model: model.to_owned(),
            input_tokens: agent.context_tokens.saturating_sub(output),
            bytes_per_token: MOST_BYTES_PER_TOKEN,
            ceiling: MOST_BYTES,
        }
    }

    /// The most bytes in a request that the settings allow.
    pub fn limit(&self) -> usize {
        MOST_BYTES.min((f64::from(self.input_tokens) * self.bytes_per_token) as usize)
    }

    /// The most bytes in a request that the model is expected to take.
    pub fn room(&self) -> usize {
        self.limit().min(self.ceiling)
    }

    pub fn on_counted(&mut self, bytes: usize, tokens: u64) {
        if tokens > 0 {
            self.bytes_per_token = (bytes as f64 / tokens as f64).clamp(1.0, MOST_BYTES_PER_TOKEN);
        }
    }

    pub fn on_refused(&mut self, bytes: usize) {
        self.ceiling = bytes / 4 * 3;
    }
}

pub(super) fn size(conversation: &Conversation) -> usize {
    conversation.system.len() + conversation.messages.iter().map(message_size).sum::<usize>()
}

fn message_size(message: &Message) -> usize {
    let response = match message {
        Message::Prompt(prompt) => return FRAME_BYTES + prompt.text.len(),
        Message::Gap(_) => return GAP_BYTES,
        Message::Response(response) => response,
    };
    let mut bytes = FRAME_BYTES + response.text.len();
    for thought in &response.thoughts {
        bytes += match thought {
            Thought::Text(text) | Thought::Signature(text) => text.len(),
            Thought::Opaque(block) => block.to_string().len(),
        };
    }
    for call in &response.calls {
        bytes += FRAME_BYTES + call.name.len() + call.arguments.to_string().len();
    }
    bytes + response.results.iter().map(|result| FRAME_BYTES + result.len()).sum::<usize>()
}

/// Brings a conversation well below `room`, so that the next steps need not do so again. It may
/// stay above, if too much must be kept. `items` are the running turn's, and the open requests.
pub(super) fn shrink(conversation: &mut Conversation, room: usize, items: &[ItemId]) {
    let mut bytes = size(conversation);
    let keep = must_keep(&conversation.messages, room, items);
    let mut kept = Vec::new();
    for (message, keep) in std::mem::take(&mut conversation.messages).into_iter().zip(keep) {
        if keep || bytes <= room / 4 * 3 {
            kept.push(message);
            continue;
        }
        bytes -= message_size(&message);
        let dropped = if let Message::Gap(count) = message { count } else { 1 };
        if let Some(Message::Gap(count)) = kept.last_mut() {
            *count += dropped;
        } else {
            kept.push(Message::Gap(dropped));
            bytes += GAP_BYTES;
        }
    }
    conversation.messages = kept;
    if bytes > room {
        cut_last_results(conversation, bytes - room);
    }
}

/// Keeps the prompts with these items, and results that the model has not answered yet.
///
/// Later requests often build on those that have ended. So the latest is kept in any case, and
/// earlier ones as far as they fit in half of the room.
fn must_keep(messages: &[Message], room: usize, items: &[ItemId]) -> Vec<bool> {
    let mut keep = vec![false; messages.len()];
    let mut request_bytes = 0;
    let mut is_last_response = true;
    for (at, message) in messages.iter().enumerate().rev() {
        match message {
            Message::Prompt(prompt) => {
                keep[at] = prompt.items.iter().any(|item| items.contains(item));
                if prompt.has_request {
                    let is_latest = request_bytes == 0;
                    request_bytes += message_size(message) + GAP_BYTES;
                    keep[at] |= is_latest || request_bytes <= room / 2;
                }
            }
            Message::Response(response) => {
                keep[at] = is_last_response && !response.calls.is_empty();
                is_last_response = false;
            }
            Message::Gap(_) => {}
        }
    }
    keep
}

fn cut_last_results(conversation: &mut Conversation, excess: usize) {
    let Some(response) = conversation.last_response_mut() else { return };
    let total: usize = response.results.iter().map(String::len).sum();
    let share = total.saturating_sub(excess) / response.results.len().max(1);
    // The mark of a cut takes room too.
    let most = share.saturating_sub(FRAME_BYTES).max(RESULT_BYTES);
    for result in &mut response.results {
        if result.len() > most + FRAME_BYTES {
            *result = clip(std::mem::take(result), most);
        }
    }
}
