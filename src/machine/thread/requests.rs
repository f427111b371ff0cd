//! The requests that a thread owes an outcome, and the reply that they will end with.
//! `rules/outcome.rs` ends them.

use super::Entry;
use crate::{
    domain::{ItemKind, Text, TurnId},
    machine::{
        record::{Owed, RequestsRecord},
        tracked::Tracked,
    },
};

/// The open requests among these items.
pub(super) fn open_among<'a>(items: impl IntoIterator<Item = &'a Entry>) -> Vec<Owed> {
    let requests = items.into_iter().filter(|entry| entry.is_open_request());
    let owed = |entry: &Entry| Owed {
        request: entry.item.id,
        by_parent: entry.item.kind == ItemKind::Request,
        reply_schema: entry.item.reply_schema.clone(),
    };
    requests.map(owed).collect()
}

#[derive(Debug)]
pub(super) struct Requests(Tracked<RequestsRecord>);

impl Requests {
    pub fn load(record: RequestsRecord) -> Self {
        Self(Tracked::new(record))
    }

    pub fn record(&self) -> RequestsRecord {
        self.0.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.0.take_changed()
    }

    pub fn owes_any(&self) -> bool {
        !self.0.owed.is_empty()
    }

    pub fn owed(&self) -> &[Owed] {
        &self.0.owed
    }

    /// Empty if there is none.
    pub fn reply(&self) -> Text {
        self.0.last_reply.as_ref().map(|(_, reply)| reply.clone()).unwrap_or_default()
    }

    pub fn has_reply(&self) -> bool {
        self.0.last_reply.is_some()
    }

    /// Takes on the open requests among items that leave the inbox.
    pub fn owe(&mut self, items: &[Entry]) {
        self.0.edit().owed.extend(open_among(items));
    }

    /// The same, for the items of a turn that has completed.
    pub fn on_delivered(&mut self, items: &[Entry]) {
        if !self.owes_any() && items.iter().any(|entry| entry.is_open_request()) {
            // What the thread said about earlier work does not answer these.
            self.forget_reply();
        }
        self.owe(items);
    }

    /// A turn that says nothing does not take back what an earlier one said.
    pub fn keep_reply(&mut self, turn: TurnId, reply: Text) {
        if !reply.trim().is_empty() || !self.has_reply() {
            self.0.edit().last_reply = Some((turn, reply));
        }
    }

    pub fn forget_reply(&mut self) {
        self.0.edit().last_reply = None;
    }

    /// Hands over all that it has. The caller must end the requests in the same step.
    pub fn take(&mut self) -> RequestsRecord {
        std::mem::take(self.0.edit())
    }
}
