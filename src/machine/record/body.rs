//! The text of an item or a task, as its record holds it.

use serde::{Deserialize, Serialize};

use super::Write;
use crate::domain::{Text, excerpt};

/// The longest text that a record holds itself.
pub(crate) const SHORT_BODY: usize = 1 << 10;

/// A long text has a row of its own, which is written once. So a backlog takes little memory, and
/// a change of state does not write the text again.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Body {
    Whole(Text),
    Apart { bytes: usize, excerpt: Text },
}

/// A thread and the number of an item, or a team and a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BodyId(pub u64, pub u64);

impl Body {
    /// Adds the row of a long text to `writes`.
    pub fn store(id: BodyId, text: Text, writes: &mut Vec<Write>) -> Self {
        if text.len() <= SHORT_BODY {
            return Self::Whole(text);
        }
        let body = Self::Apart { bytes: text.len(), excerpt: excerpt(&text).into() };
        writes.push(Write::Body(id, text));
        body
    }

    /// The length of the whole text.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Whole(text) => text.len(),
            Self::Apart { bytes, .. } => *bytes,
        }
    }

    /// The text, unless it has to be read from the store.
    pub fn whole(&self) -> Option<&Text> {
        match self {
            Self::Whole(text) => Some(text),
            Self::Apart { .. } => None,
        }
    }

    pub fn excerpt(&self) -> String {
        match self {
            Self::Whole(text) => excerpt(text),
            Self::Apart { excerpt, .. } => excerpt.to_string(),
        }
    }
}
