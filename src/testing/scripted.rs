//! A provider whose every turn waits for the test.

use std::{collections::VecDeque, time::Duration};

use tokio::sync::watch;

use super::HeldTurn;
use crate::{
    domain::ThreadId,
    provider::{Provider, ProviderError, Session, SessionContext, Turn},
};

/// Longer than any backoff, and shorter than the default shutdown deadline.
const PATIENCE: Duration = Duration::from_secs(60);

/// A provider that hands each turn to the test. Clones share their state.
///
/// It can serve one runtime after another. The turns of one that has ended are never handed out.
#[derive(Debug, Clone, Default)]
pub struct ScriptedProvider {
    script: watch::Sender<Script>,
}

#[derive(Debug, Default)]
struct Script {
    /// Turns that have started and that the test has not taken.
    waiting: VecDeque<HeldTurn>,
    /// How many [`Gate`]s hold sessions back.
    gates: usize,
    open_failures: VecDeque<ProviderError>,
    sessions: usize,
}

impl ScriptedProvider {
    /// A provider with no turn yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes the thread's next turn.
    ///
    /// # Panics
    ///
    /// If none starts within a minute.
    pub async fn turn(&self, thread: ThreadId) -> HeldTurn {
        let turn = self.turn_within(thread, PATIENCE).await;
        turn.unwrap_or_else(|| panic!("no turn of {thread} started within {PATIENCE:?}"))
    }

    /// Takes the thread's next turn, if one has started or starts within this time.
    pub async fn turn_within(&self, thread: ThreadId, time: Duration) -> Option<HeldTurn> {
        self.take(time, |turn| turn.envelope().thread == thread).await
    }

    /// Takes the next turn of any thread, if one has started or starts within this time.
    pub async fn any_turn_within(&self, time: Duration) -> Option<HeldTurn> {
        self.take(time, |_| true).await
    }

    /// Holds the opening of every session until the gate is dropped. That is the last moment
    /// before a thread chooses its turn's items.
    pub fn hold_sessions(&self) -> Gate {
        self.script.send_modify(|script| script.gates += 1);
        Gate(self.script.clone())
    }

    /// Makes one more opening of a session fail.
    pub fn fail_next_open(&self, error: ProviderError) {
        self.script.send_modify(|script| script.open_failures.push_back(error));
    }

    /// How many sessions are open.
    pub fn open_sessions(&self) -> usize {
        self.script.borrow().sessions
    }

    async fn take(&self, time: Duration, wanted: impl Fn(&HeldTurn) -> bool) -> Option<HeldTurn> {
        let mut changes = self.script.subscribe();
        let search = async {
            loop {
                let mut found = None;
                self.script.send_if_modified(|script| {
                    script.waiting.retain(|turn| !turn.tools().host.has_halted());
                    if let Some(at) = script.waiting.iter().position(&wanted) {
                        found = script.waiting.remove(at);
                    }
                    // Nobody waits for a turn to be taken, so wake nobody.
                    false
                });
                if found.is_some() || changes.changed().await.is_err() {
                    return found;
                }
            }
        };
        tokio::time::timeout(time, search).await.ok().flatten()
    }
}

/// Holds sessions back until it is dropped. See [`ScriptedProvider::hold_sessions`].
#[derive(Debug)]
#[must_use = "the gate opens when it is dropped"]
pub struct Gate(watch::Sender<Script>);

impl Drop for Gate {
    fn drop(&mut self) {
        self.0.send_modify(|script| script.gates -= 1);
    }
}

/// A session of a [`ScriptedProvider`].
#[doc(hidden)]
#[derive(Debug)]
pub struct ScriptedSession(watch::Sender<Script>);

impl Provider for ScriptedProvider {
    type Session = ScriptedSession;

    async fn open(&self, _: SessionContext) -> Result<ScriptedSession, ProviderError> {
        let _ = self.script.subscribe().wait_for(|script| script.gates == 0).await;
        let mut failure = None;
        self.script.send_modify(|script| {
            failure = script.open_failures.pop_front();
            if failure.is_none() {
                script.sessions += 1;
            }
        });
        match failure {
            Some(error) => Err(error),
            None => Ok(ScriptedSession(self.script.clone())),
        }
    }
}

impl Session for ScriptedSession {
    async fn run(&mut self, turn: Turn) -> Result<String, ProviderError> {
        let (held, run) = HeldTurn::hold(turn);
        self.0.send_modify(|script| script.waiting.push_back(held));
        run.await
    }
}

impl Drop for ScriptedSession {
    fn drop(&mut self) {
        self.0.send_modify(|script| script.sessions -= 1);
    }
}
