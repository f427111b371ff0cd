//! The limit on turns at once. Slots are given out in the order in which they were asked for.

use std::{pin::pin, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// How long [`Slot::lend_if_slow`] keeps the slot.
const SLOW: Duration = Duration::from_secs(2);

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
        // Nothing closes the semaphore.
        self.free.acquire().await.into_iter().for_each(|permit| permit.forget());
        Arc::new(Slot { slots: self.clone(), lent: Mutex::new(Some(0)) })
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
pub(crate) struct Slot {
    slots: Arc<Slots>,
    /// How many of the turn's calls are waiting, or none once the turn is over.
    lent: Mutex<Option<usize>>,
}

impl Slot {
    /// Lets another turn have the slot until the guard drops. Retaking it never waits: a parent
    /// that queued behind other turns could outlast its agent's patience with the call.
    pub fn lend(&self) -> Lent<'_> {
        if let Some(waiting) = &mut *self.lent.lock() {
            *waiting += 1;
            if *waiting == 1 {
                self.slots.give_back();
            }
        }
        Lent(self)
    }

    /// For work that is mostly quick, but can queue behind another's.
    pub async fn lend_if_slow<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        if let Ok(done) = tokio::time::timeout(SLOW, &mut work).await {
            return done;
        }
        let _lent = self.lend();
        work.await
    }

    /// Gives the slot up for good, even if a provider still holds the turn's tools.
    pub(super) fn free(&self) {
        if self.lent.lock().take() == Some(0) {
            self.slots.give_back();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.free();
    }
}

#[derive(Debug)]
pub(crate) struct Lent<'a>(&'a Slot);

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        if let Some(waiting) = &mut *self.0.lent.lock() {
            *waiting -= 1;
            if *waiting == 0 {
                self.0.slots.retake();
            }
        }
    }
}
