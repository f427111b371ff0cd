//! The bodies, queries and answers of the routes for threads and requests.

use crate::{Budget, Delivery, ItemId, Left, Outcome, Scope, Status, ThreadId, TurnId, Worktree};

new_thread_request! {
    /// A thread to create, with no parent.
    NewThread;
    required {}
    optional {
        /// The budget of its tree.
        budget: Option<Budget>,
        /// The tenant of its tree.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        tenant: Option<String>,
        /// Its name.
        name: Option<String>,
    }
}

new_thread_request! {
    /// A child to spawn.
    NewChild;
    required {
        /// Its first request.
        prompt: String,
    }
    optional {
        /// A JSON Schema that the reply must fit. The outcome then has the reply as its `value`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply_schema: Option<serde_json::Value>,
        /// Its name.
        name: Option<String>,
    }
}

answer! {
    /// A new child or member.
    Spawned {
        /// Its own checkout, or null if it shares its parent's directory.
        worktree: Option<Worktree>,
        /// Its thread.
        thread: ThreadId,
        /// The request that it starts with.
        request: ItemId,
    }
}

request! {
    /// Which threads to list.
    ThreadQuery;
    required {}
    optional {
        /// The `next` of the page before.
        after: Option<ThreadId>,
        /// From 1 to 1,000. The default is 100.
        limit: Option<usize>,
        /// Only the threads of this root's tree.
        root: Option<ThreadId>,
        /// Only the threads with this label, written `key=value`.
        metadata: Option<String>,
    }
}

request! {
    /// Work to ask a thread for.
    Prompt;
    required {
        /// What to do.
        text: String,
    }
    optional {
        /// Whether to offer it to the running turn.
        #[serde(default)]
        steer: bool,
        /// A JSON Schema that the reply must fit. The outcome then has the reply as its `value`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply_schema: Option<serde_json::Value>,
        /// An idempotency key: a repeated call returns the first one's request.
        key: Option<String>,
    }
}

answer! {
    /// A prompt that is in its thread's inbox. If it was to steer, this also tells whether it did.
    Requested {
        /// The request.
        request: ItemId,
        /// How it reaches the thread, if it was to steer.
        #[serde(flatten)]
        delivery: Option<Delivery>,
    }
}

request! {
    /// How far a pause, suspend, resume or interrupt reaches.
    Reach;
    required {}
    optional {
        /// Whether it applies to the thread's descendants too.
        #[serde(default)]
        tree: bool,
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

impl Reach {
    /// The scope that it asks for.
    pub fn scope(&self) -> Scope {
        if self.tree { Scope::Tree } else { Scope::Thread }
    }
}

request! {
    /// How to stop a thread or a member.
    Force;
    required {}
    optional {
        /// Whether to cancel running turns now.
        #[serde(default)]
        force: bool,
    }
}

answer! {
    /// A thread that was told to stop.
    Stopping {
        /// `stopping` while its last turn runs, else `stopped`.
        status: Status,
    }
}

request! {
    /// An outcome that a turn has used, so that it need not wake the thread.
    Cover;
    required {
        /// The outcome's item.
        item: ItemId,
        /// This thread's running turn, or a completed one.
        turn: TurnId,
    }
    optional {}
}

request! {
    /// A thread's new model or mode.
    Setting;
    required {}
    optional {
        /// Null means the agent's default.
        value: Option<String>,
    }
}

request! {
    /// How long to wait for a request's outcome.
    RequestQuery;
    required {}
    optional {
        /// The most seconds to wait for the outcome. The default is 0.
        #[serde(default)]
        wait_s: u16,
    }
}

answer! {
    /// Whether a request has ended, and how.
    RequestState {
        /// Null while the request is open.
        outcome: Option<Outcome>,
    }
}

answer! {
    /// What a thread's provider has stored of its conversation.
    Journal {
        /// Oldest first, in a form of the provider's own.
        entries: Vec<serde_json::Value>,
    }
}

answer! {
    /// What would be left undone if a thread's work ended now.
    LeftNow {
        /// Open tasks, unmerged changes and denied actions.
        left: Vec<Left>,
    }
}

request! {
    /// How to ask again for a request.
    Retry;
    required {}
    optional {
        /// An idempotency key: a repeated call returns the first one's request.
        key: Option<String>,
    }
}

answer! {
    /// A request that was asked for again.
    Retried {
        /// The new request.
        request: ItemId,
    }
}
