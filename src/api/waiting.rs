//! The bodies and answers of the routes for questions and timers.

use crate::{Question, Schedule, Timer};

answer! {
    /// The questions that wait for a person.
    Questions {
        /// Oldest first.
        questions: Vec<Question>,
    }
}

request! {
    /// A person's answer to a question.
    Answer;
    required {
        /// One of its options, or any other text.
        text: String,
    }
    optional {
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

request! {
    /// A refusal to answer a question.
    Decline;
    required {}
    optional {
        /// What the agent is told.
        reason: Option<String>,
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

request! {
    /// A timer to set. It has either `after_s` or `schedule`.
    NewTimer;
    required {
        /// The text of the reminder or of the prompts.
        text: String,
    }
    optional {
        /// For a reminder: in how many seconds it comes.
        after_s: Option<f64>,
        /// For a prompt: when it recurs.
        schedule: Option<Schedule>,
        /// An idempotency key: a repeated call returns the first one's timer.
        key: Option<String>,
    }
}

answer! {
    /// One thread's reminders and recurring prompts.
    Timers {
        /// The next one first.
        timers: Vec<Timer>,
    }
}
