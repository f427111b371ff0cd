//! The limit on turns at once. `fair.rs` decides who gets the next slot.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::fair::FairQueue;
use crate::machine::message::attempt::Share;

#[derive(Debug)]
pub(super) struct Slots(Mutex<State>);

#[derive(Debug)]
struct State {
    count: usize,
    /// It can pass `count`, since a lent slot is retaken without waiting.
    taken: usize,
    queue: FairQueue<oneshot::Sender<()>>,
}

impl State {
    fn hand_out(&mut self) {
        while self.taken < self.count
            && let Some(waiter) = self.queue.pop()
        {
            self.taken += 1;
            // A waiter that has just gone gives the slot back as it is dropped.
            let _ = waiter.send(());
        }
    }

    fn give_back(&mut self, share: &Share) {
        self.taken -= 1;
        self.queue.count(share, -1);
        self.hand_out();
    }
}

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State { count, taken: 0, queue: FairQueue::new() })))
    }

    pub async fn take(self: &Arc<Self>, share: Share) -> Arc<Slot> {
        let (grant, granted) = oneshot::channel();
        let slot = {
            let mut state = self.0.lock();
            let ticket = state.queue.join(&share, grant);
            state.hand_out();
            Slot { slots: self.clone(), share, ticket, waiting_calls: Mutex::new(Some(0)) }
        };
        granted.await.expect("only the slot itself takes its ticket out of the queue");
        Arc::new(slot)
    }

    pub fn set_most(&self, tenant: &str, most: Option<usize>) {
        let mut state = self.0.lock();
        state.queue.set_most(tenant, most);
        state.hand_out();
    }
}

/// One turn's slot or, inside [`Slots::take`], its place in the queue.
#[derive(Debug)]
pub(super) struct Slot {
    slots: Arc<Slots>,
    share: Share,
    ticket: u64,
    /// The slot is lent while this is above zero. It is none once the turn is over.
    waiting_calls: Mutex<Option<usize>>,
}

impl Slot {
    pub fn lend(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting += 1;
            if *waiting == 1 {
                self.slots.0.lock().give_back(&self.share);
            }
        }
    }

    pub fn retake(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting -= 1;
            if *waiting == 0 {
                let mut state = self.slots.0.lock();
                state.taken += 1;
                state.queue.count(&self.share, 1);
            }
        }
    }

    /// Gives the slot up for good, even if a provider still holds the turn's tools.
    pub fn free(&self) {
        if self.waiting_calls.lock().take() == Some(0) {
            let mut state = self.slots.0.lock();
            let was_only_queued = state.queue.leave(&self.share, self.ticket);
            if !was_only_queued {
                state.give_back(&self.share);
            }
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.free();
    }
}
