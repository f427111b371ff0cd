//! The bounds on what hosts and agents can make the runtime hold.

use super::{Error, Result};

words! {
    /// One of the runtime's bounds. [`Builder::limit`](crate::Builder::limit) changes it.
    Limit {
        /// Bytes in one prompt, message or task. The default is 1 MiB.
        BodyBytes = "body_bytes",
        /// Waking items in one inbox; outcomes are always admitted. It keeps as many quiet ones,
        /// and drops the oldest of those to make room. The default is 10,000.
        PendingItems = "pending_items",
        /// Members of one team that have not stopped. The default is 64.
        TeamMembers = "team_members",
        /// Tasks on one board that have not ended. The default is 10,000.
        TeamTasks = "team_tasks",
        /// Generations below a root thread. The default is 4.
        TreeDepth = "tree_depth",
        /// Threads of one tree that have not stopped, its root included. The default is 256.
        TreeThreads = "tree_threads",
        /// Turns at once. Further ones wait; one inside `thread_wait` is not counted. The
        /// default is 32.
        ConcurrentTurns = "concurrent_turns",
        /// Waking messages back and forth between two threads, with no other tool call by
        /// either and no host prompt. The default is 20.
        BackAndForth = "back_and_forth",
        /// Sessions that are open, which for an ACP agent are processes. The longest idle is closed
        /// to make room, and no more turns than this work at once. Only turns that wait, and so are
        /// not counted among those, can take it higher. The default is 32, or `ConcurrentTurns` if
        /// that is more.
        OpenSessions = "open_sessions",
        /// Bytes in one thread's [journal](crate::provider::Journal). The default is 64 MiB.
        JournalBytes = "journal_bytes",
        /// Reminders and recurring prompts of one thread. The default is 32.
        Timers = "timers",
        /// One thread's questions to a person that have no answer yet. The default is 8.
        OpenQuestions = "open_questions",
    }
}

impl Limit {
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::BodyBytes => "shorten the text, or put it in a file and send the path",
            Self::PendingItems => "the recipient has too much unread mail; send again later",
            Self::TeamMembers => "shut down a member first",
            Self::TeamTasks => "complete or cancel tasks first",
            Self::TreeDepth => "do this work yourself instead of delegating it",
            Self::TreeThreads => "stop threads that are finished first",
            Self::ConcurrentTurns | Self::OpenSessions => "try again later",
            Self::Timers => "cancel a timer first",
            Self::OpenQuestions => {
                "end your turn, and wait for the answers to those you have asked"
            }
            Self::JournalBytes => "replace the journal with a shorter one",
            Self::BackAndForth => {
                "you two are only answering each other; do not reply, get on with the work or \
                 end your turn"
            }
        }
    }
}

/// The value of each [`Limit`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Limits {
    changed: std::collections::BTreeMap<Limit, usize>,
}

impl Limits {
    /// Sets one limit.
    #[must_use]
    pub fn with(mut self, limit: Limit, max: usize) -> Self {
        self.changed.insert(limit, max);
        self
    }

    /// The value of one limit.
    pub fn get(&self, limit: Limit) -> usize {
        self.changed.get(&limit).copied().unwrap_or_else(|| match limit {
            Limit::BodyBytes => 1 << 20,
            Limit::PendingItems | Limit::TeamTasks => 10_000,
            Limit::TeamMembers => 64,
            Limit::TreeDepth => 4,
            Limit::TreeThreads => 256,
            Limit::ConcurrentTurns => 32,
            Limit::BackAndForth => 20,
            Limit::Timers => 32,
            Limit::OpenQuestions => 8,
            Limit::JournalBytes => 64 << 20,
            Limit::OpenSessions => self.get(Limit::ConcurrentTurns).max(32),
        })
    }

    /// Refuses an operation that would bring the count to `wanted`.
    pub(crate) fn check(&self, limit: Limit, wanted: usize) -> Result<()> {
        if wanted > self.get(limit) { Err(self.exceeded(limit)) } else { Ok(()) }
    }

    pub(crate) fn exceeded(&self, limit: Limit) -> Error {
        Error::LimitExceeded { limit, max: self.get(limit) }
    }

    pub(crate) fn check_body(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Err(Error::InvalidArgument("the text is empty".into()));
        }
        self.check(Limit::BodyBytes, text.len())
    }
}
