//! The count of messages that go back and forth between two threads with no other work in between.
//! A limit on it keeps two agents from thanking each other for ever.
//!
//! Losing a count only lets an exchange go on a little longer. So a change here causes no write, and
//! is stored with the next one.

use crate::{
    domain::{Sender, ThreadId},
    machine::{message::Draft, record::ExchangeCounts},
};

#[derive(Debug)]
pub(super) struct Exchanges(ExchangeCounts);

impl Exchanges {
    pub fn load(counts: ExchangeCounts) -> Self {
        Self(counts)
    }

    pub fn counts(&self) -> ExchangeCounts {
        self.0.clone()
    }

    pub fn on_message_sent(&mut self) {
        self.0.talking = true;
    }

    /// The count that goes with a message that this thread now sends to `peer`.
    pub fn send_to(&mut self, peer: ThreadId) -> usize {
        self.on_message_sent();
        self.0.next(peer)
    }

    /// The sender of a message, and the length of the exchange with it. The sender's count is used
    /// only if this thread, too, has only sent messages. Otherwise the count starts again at 1.
    pub fn count_of(&self, draft: &Draft) -> Option<(ThreadId, usize)> {
        match (draft.from, draft.exchange_count) {
            (Sender::Thread(peer), Some(count)) if self.0.talking => Some((peer, count)),
            (Sender::Thread(peer), Some(_)) => Some((peer, 1)),
            _ => None,
        }
    }

    pub fn on_received(&mut self, draft: &Draft) {
        if let Some((peer, count)) = self.count_of(draft) {
            self.0.received.insert(peer, count);
        }
    }

    /// The thread has done or been given other work.
    pub fn reset(&mut self) {
        self.0 = ExchangeCounts::default();
    }

    pub fn forget(&mut self, peer: ThreadId) {
        self.0.received.remove(&peer);
    }
}
