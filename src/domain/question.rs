//! Questions that agents ask a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{QuestionId, ThreadId, Timestamp};

/// A question that an agent has asked with `host_ask`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Question {
    /// What to answer.
    pub id: QuestionId,
    /// The thread that asked.
    pub thread: ThreadId,
    /// The question. It is the agent's text.
    pub text: String,
    /// Answers that the agent suggests. Any other text is an answer too.
    pub options: Vec<String>,
    /// When it was asked.
    pub asked_at: Timestamp,
    /// When the agent is told that nobody has answered, if ever.
    pub expires_at: Option<Timestamp>,
}

words! {
    /// How a question ended.
    QuestionEnd {
        /// The host answered it.
        Answered = "answered",
        /// The host refused to answer it.
        Declined = "declined",
        /// Nobody answered in time. That is no refusal, and the agent is told so.
        Expired = "expired",
        /// The work that asked has been stopped or interrupted, or has failed.
        Withdrawn = "withdrawn",
    }
}
