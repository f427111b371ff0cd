//! Moves one side of a race against the other, on a store of any speed.

use std::{cell::Cell, iter::successors};

use crate::rig::TestStore;

/// Lets other tasks take `steps` steps.
pub async fn lag(steps: usize) {
    for _ in 0..steps {
        tokio::task::yield_now().await;
    }
}

/// Ever longer lags, to try until a call has ended within one. In memory it is every number. A call
/// to PostgreSQL lasts for as many steps as the machine takes meanwhile, often thousands.
pub fn lags() -> impl Iterator<Item = usize> {
    let is_in_memory = matches!(TestStore::new(), TestStore::Memory(_));
    successors(Some(0), move |steps| Some(if is_in_memory { steps + 1 } else { steps * 3 / 2 + 1 }))
}

/// The rounds of a race between two calls. The first gets a longer head start in each round, until
/// it ends before the second begins. Then the second does. So each wins, however slow it is.
pub struct Race {
    ahead: Option<Side>,
    lags: Box<dyn Iterator<Item = usize>>,
}

#[derive(Clone, Copy)]
enum Side {
    First,
    Second,
}

impl Race {
    pub fn new() -> Self {
        Self { ahead: Some(Side::First), lags: Box::new(lags()) }
    }

    pub fn is_over(&self) -> bool {
        self.ahead.is_none()
    }

    pub async fn round<A, B>(
        &mut self,
        first: impl Future<Output = A>,
        second: impl Future<Output = B>,
    ) -> (A, B) {
        match self.ahead.expect("the race is over") {
            Side::First => self.with_head_start(first, second, Some(Side::Second)).await,
            Side::Second => {
                let (second, first) = self.with_head_start(second, first, None).await;
                (first, second)
            }
        }
    }

    async fn with_head_start<A, B>(
        &mut self,
        ahead: impl Future<Output = A>,
        behind: impl Future<Output = B>,
        next: Option<Side>,
    ) -> (A, B) {
        let (steps, has_ended) = (self.lags.next().unwrap(), Cell::new(false));
        let ahead = async {
            let output = ahead.await;
            has_ended.set(true);
            output
        };
        let behind = async {
            lag(steps).await;
            if has_ended.get() {
                *self = Self { ahead: next, ..Self::new() };
            }
            behind.await
        };
        tokio::join!(ahead, behind)
    }
}
