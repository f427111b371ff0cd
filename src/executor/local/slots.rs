//! The limit on turns at once. Slots are given out in the order in which they were asked for.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

#[derive(Debug)]
pub(super) struct Slots {
    free: Semaphore,
    /// Slots that were retaken when none was free. The next ones to come back repay them.
    debt: Mutex<usize>,
}

impl Slots {
    pub fn new(count: usize) -> Arc<Self> {
        Arc::new(Self {
            free: Semaphore::new(count.min(Semaphore::MAX_PERMITS)),
            debt: Mutex::new(0),
        })
    }

    pub async fn take(self: &Arc<Self>) -> Arc<Slot> {
        self.free.acquire().await.expect("nothing closes the semaphore").forget();
        Arc::new(Slot { slots: self.clone(), waiting_calls: Mutex::new(Some(0)) })
    }

    fn give_back(&self) {
        match &mut *self.debt.lock() {
            0 => self.free.add_permits(1),
            debt => *debt -= 1,
        }
    }

    fn retake(&self) {
        let mut debt = self.debt.lock();
        match self.free.try_acquire() {
            Ok(permit) => permit.forget(),
            Err(_) => *debt += 1,
        }
    }
}

/// One turn's slot.
#[derive(Debug)]
pub(super) struct Slot {
    slots: Arc<Slots>,
    /// The slot is lent while this is above zero. It is none once the turn is over.
    waiting_calls: Mutex<Option<usize>>,
}

impl Slot {
    pub fn lend(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting += 1;
            if *waiting == 1 {
                self.slots.give_back();
            }
        }
    }

    pub fn retake(&self) {
        if let Some(waiting) = &mut *self.waiting_calls.lock() {
            *waiting -= 1;
            if *waiting == 0 {
                self.slots.retake();
            }
        }
    }

    /// Gives the slot up for good, even if a provider still holds the turn's tools.
    pub fn free(&self) {
        if self.waiting_calls.lock().take() == Some(0) {
            self.slots.give_back();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.free();
    }
}
