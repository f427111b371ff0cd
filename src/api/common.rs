//! What many routes share: empty bodies, pages and errors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

request! {
    /// The input of a route that takes none.
    Nothing;
    required {}
    optional {}
}

request! {
    /// The input of a route that takes only a key.
    Keyed;
    required {}
    optional {
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

answer! {
    /// The answer of a route that has nothing to tell but its success.
    Done {}
}

request! {
    /// Where a page starts, and how long it is.
    PageQuery<Id>;
    required {}
    optional {
        /// The `next` of the page before.
        after: Option<Id>,
        /// From 1 to 1,000. The default is 100.
        limit: Option<usize>,
    }
}

request! {
    /// Where a page of a list that is newest first starts, and how long it is.
    HistoryQuery<Id>;
    required {}
    optional {
        /// The `next` of the page before. Without it, the page starts with the newest.
        before: Option<Id>,
        /// From 1 to 1,000. The default is 100.
        limit: Option<usize>,
    }
}

/// One page of a list, oldest first unless its route says otherwise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
#[non_exhaustive]
pub struct Page<T, Id> {
    /// The entries.
    pub items: Vec<T>,
    /// The `after` or `before` for the next page, or null at the end.
    pub next: Option<Id>,
}

answer! {
    /// The answer to a call that did not take effect.
    ApiError {
        /// Why it did not.
        error: Cause,
    }
}

answer! {
    /// Why a call did not take effect.
    Cause {
        /// A stable name, such as `unknown_thread`.
        code: String,
        /// The cause in words for a person. The wording may change.
        message: String,
    }
}

impl ApiError {
    /// An error with this code and message.
    pub fn new(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { error: Cause { code: code.into(), message: message.into() } }
    }
}
