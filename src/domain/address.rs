//! The id of whatever has an actor.

use std::{fmt, str::FromStr};

use super::{Error, Result, TeamId, ThreadId, excerpt};

/// A thread or a team. Each has one mailbox and, while it is loaded, one actor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Address {
    /// A thread, which may be a member.
    Thread(ThreadId),
    /// A team.
    Team(TeamId),
}

impl Address {
    /// Threads and teams draw their ids from one counter, so the number alone is unique.
    pub(crate) fn number(self) -> u64 {
        match self {
            Self::Thread(id) => id.0,
            Self::Team(id) => id.0,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Thread(id) => id.fmt(f),
            Self::Team(id) => id.fmt(f),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Ok(thread) = text.parse() {
            return Ok(Self::Thread(thread));
        }
        text.parse().map(Self::Team).map_err(|_| {
            Error::InvalidArgument(format!("{:?} is not a thread's or a team's id", excerpt(text)))
        })
    }
}
