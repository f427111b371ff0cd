//! A thread's conversation, and the journal entries that it is rebuilt from.
//!
//! These types are stored, so a change to them must still read what earlier versions wrote.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Api;
use crate::domain::{Item, ItemId, Mail, TurnId};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// Replaces the system prompt.
    System(String),
    Prompt(Prompt),
    Response(Response),
    /// The next call was permitted, and may take effect from here on.
    Begun,
    /// The results of the next calls. They are one entry so that a crash cannot part them.
    Results {
        texts: Vec<String>,
        read: Vec<ItemId>,
    },
    /// Stands for this many messages that were dropped.
    Gap(usize),
}

#[derive(Debug, Clone)]
pub(super) enum Message {
    Prompt(Prompt),
    Response(Response),
    Gap(usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Prompt {
    pub turn: TurnId,
    pub items: Vec<ItemId>,
    pub has_request: bool,
    pub text: String,
}

impl Prompt {
    pub fn new(turn: TurnId, mail: &[&Mail], text: String) -> Self {
        Self {
            turn,
            items: mail.iter().map(|mail| mail.item.id).collect(),
            has_request: mail.iter().any(|mail| mail.item.kind.is_request()),
            text,
        }
    }
}

/// One answer of the model, with the results that its calls have had so far.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Response {
    pub step: Step,
    pub api: Api,
    pub thoughts: Vec<Thought>,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Why the model did not finish it.
    pub cut: Option<Cut>,
    /// The calls run in order, so these belong to the first ones.
    pub results: Vec<String>,
    /// Whether the first call without a result has begun.
    pub has_begun: bool,
    /// The items that its results hold. An outcome has no id there, so its requests stand for it.
    pub read: Vec<ItemId>,
}

/// When a response came.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Step {
    pub turn: TurnId,
    pub number: u32,
}

impl Step {
    /// Names a call. A turn's id is never used again, so no other call in the store has this key.
    pub fn key(&self, index: usize) -> String {
        format!("{}-{}-{index}", self.turn, self.number)
    }
}

/// Reasoning, which must go back to its vendor unchanged and in order.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Thought {
    Text(String),
    Signature(String),
    Opaque(Value),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ToolCall {
    /// The model's own id, if it gave one that no other call has.
    pub id: Option<String>,
    pub name: String,
    /// An object, unless the model wrote something else.
    pub arguments: Value,
    pub signatures: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Cut {
    OutputLimit,
    Filter,
}

impl Cut {
    pub fn cause(self) -> &'static str {
        match self {
            Self::OutputLimit => "the model reached its limit of output tokens",
            Self::Filter => "the model refused, or its vendor's filter stopped it",
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Conversation {
    pub system: String,
    pub messages: Vec<Message>,
}

impl Conversation {
    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::System(text) => self.system = text,
            Entry::Prompt(prompt) => self.messages.push(Message::Prompt(prompt)),
            Entry::Response(response) => self.messages.push(Message::Response(response)),
            Entry::Gap(count) => self.messages.push(Message::Gap(count)),
            Entry::Begun => {
                if let Some(response) = self.last_response_mut() {
                    response.has_begun = true;
                }
            }
            Entry::Results { texts, read } => {
                if let Some(response) = self.last_response_mut() {
                    response.results.extend(texts);
                    response.read.extend(read);
                    response.has_begun = false;
                }
            }
        }
    }

    /// The fewest entries that rebuild it.
    pub fn entries(&self) -> Vec<Entry> {
        let messages = self.messages.iter().cloned().map(|message| match message {
            Message::Prompt(prompt) => Entry::Prompt(prompt),
            Message::Response(response) => Entry::Response(response),
            Message::Gap(count) => Entry::Gap(count),
        });
        std::iter::once(Entry::System(self.system.clone())).chain(messages).collect()
    }

    /// Whether the model has been shown this item. One that it read through a tool comes again if
    /// that turn did not complete.
    pub fn has_item(&self, item: &Item) -> bool {
        let request = item.outcome.as_ref().and_then(|outcome| outcome.requests.first());
        let is_item = |id: &ItemId| *id == item.id || Some(id) == request;
        self.messages.iter().any(|message| match message {
            Message::Prompt(prompt) => prompt.items.contains(&item.id),
            Message::Response(response) => item.redelivered && response.read.iter().any(is_item),
            Message::Gap(_) => false,
        })
    }

    pub fn responses(&self) -> impl DoubleEndedIterator<Item = &Response> {
        self.messages.iter().filter_map(|message| match message {
            Message::Response(response) => Some(response),
            Message::Prompt(_) | Message::Gap(_) => None,
        })
    }

    pub fn last_response_mut(&mut self) -> Option<&mut Response> {
        self.messages.iter_mut().rev().find_map(|message| match message {
            Message::Response(response) => Some(response),
            Message::Prompt(_) | Message::Gap(_) => None,
        })
    }

    /// The last response, if one of its calls has no result yet.
    pub fn unanswered(&self) -> Option<&Response> {
        self.responses().next_back().filter(|last| last.results.len() < last.calls.len())
    }

    /// The turn that the conversation breaks off in, unless it ends in a reply.
    pub fn unfinished_turn(&self) -> Option<TurnId> {
        match self.messages.last()? {
            Message::Prompt(prompt) => Some(prompt.turn),
            Message::Response(last) => (!last.calls.is_empty()).then_some(last.step.turn),
            Message::Gap(_) => None,
        }
    }

    /// The model's reply, if that is what the conversation ends in.
    pub fn reply(&self) -> Option<String> {
        let Some(Message::Response(last)) = self.messages.last() else { return None };
        if !last.calls.is_empty() {
            return None;
        }
        let mut reply = last.text.clone();
        if let Some(cut) = last.cut {
            reply.push_str(&format!("\n\n[teamwake] This reply is cut short: {}.", cut.cause()));
        }
        Some(reply.trim().to_owned())
    }
}
