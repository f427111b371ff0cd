//! A turn that runs until the test ends it.

use std::{
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use tokio::sync::oneshot;

use super::settle;
use crate::provider::{ProviderError, Turn};

/// A running turn, in which the test is the agent. It dereferences to the [`Turn`].
///
/// It ends when the test ends it or the runtime cancels it. If it is dropped, it goes on running.
#[derive(Debug)]
pub struct HeldTurn {
    turn: Turn,
    end: oneshot::Sender<End>,
    ignores_cancellation: Arc<AtomicBool>,
}

#[derive(Debug)]
enum End {
    Return(Result<String, ProviderError>),
    Panic,
}

impl HeldTurn {
    /// The test's side of a turn, and the provider's.
    pub(super) fn hold(turn: Turn) -> (Self, impl Future<Output = Result<String, ProviderError>>) {
        let (end, ended) = oneshot::channel();
        let ignores_cancellation = Arc::new(AtomicBool::new(false));
        let held =
            Self { turn: turn.clone(), end, ignores_cancellation: ignores_cancellation.clone() };
        let run = async move {
            let must_stop = async {
                turn.cancellation().cancelled().await;
                !ignores_cancellation.load(Ordering::SeqCst)
            };
            tokio::select! {
                biased;
                Ok(end) = ended => match end {
                    End::Return(result) => result,
                    End::Panic => panic!("the test told this turn to panic"),
                },
                true = must_stop => Err(ProviderError::retryable("cancelled")),
                else => std::future::pending().await,
            }
        };
        (held, run)
    }

    /// Ends the turn with a reply, and [settles](settle).
    pub async fn reply(self, text: impl Into<String>) {
        self.finish(End::Return(Ok(text.into()))).await;
    }

    /// Ends the turn with an error, and [settles](settle).
    pub async fn fail(self, error: ProviderError) {
        self.finish(End::Return(Err(error))).await;
    }

    /// Makes the provider panic, and [settles](settle).
    pub async fn panic(self) {
        self.finish(End::Panic).await;
    }

    /// Keeps the turn running even when it is cancelled.
    pub fn ignore_cancellation(&self) {
        self.ignores_cancellation.store(true, Ordering::SeqCst);
    }

    async fn finish(self, end: End) {
        // The runtime may have abandoned the turn, which is a case worth testing.
        let _ = self.end.send(end);
        settle().await;
    }
}

impl Deref for HeldTurn {
    type Target = Turn;

    fn deref(&self) -> &Turn {
        &self.turn
    }
}
