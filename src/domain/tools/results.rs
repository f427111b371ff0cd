//! What each tool returns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::domain::{
    Delivery, Discarded, ItemId, Kept, Left, Mail, Member, Outcome, QuestionId, Skipped, Status,
    Task, TaskId, TeamId, ThreadId, TimerId, Timestamp, Worktree,
};

macro_rules! results {
    ($($(#[$doc:meta])* $name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)+ })+) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$about])* pub $field: $type,)+
        }
    )+};
}

results! {
    /// A new team.
    Created {
        /// Its id.
        team: TeamId,
    }
    /// A new member or child.
    Spawned {
        /// Its thread.
        thread: ThreadId,
        /// The request that it starts with.
        request: ItemId,
        /// Its own checkout, if it has one.
        worktree: Option<Worktree>,
        /// For a member: where it works, and why.
        note: Option<String>,
    }
    /// A message that is in its recipient's inbox.
    Sent {
        /// Its item.
        item: ItemId,
        /// How it reaches the recipient.
        #[serde(flatten)]
        delivery: Delivery,
    }
    /// A request that is in a child's inbox.
    Requested {
        /// Its item.
        request: ItemId,
        /// How it reaches the recipient.
        #[serde(flatten)]
        delivery: Delivery,
    }
    /// A message that is stored for several recipients.
    Broadcast {
        /// Their names.
        recipients: Vec<String>,
    }
    /// A page of the caller's mail.
    Results {
        /// The mail, oldest first. Long bodies are cut and marked.
        items: Vec<Mail>,
        /// The `after` for the next page, if there is one.
        next: Option<ItemId>,
    }
    /// A team's members.
    Roster {
        /// The latest holder of each name.
        members: Vec<Member>,
    }
    /// What a thread has been doing.
    Activity {
        /// What it is doing now.
        status: Status,
        /// When a turn of it last started, reported progress, called a tool or ended.
        last_active: Option<Timestamp>,
        /// The last that it has said and done, oldest first. Long entries are cut and marked.
        recent: Vec<String>,
        /// The `before` for the page of what came earlier, if there is one.
        #[serde(default)]
        earlier: Option<u64>,
    }
    /// A page of tasks.
    Tasks {
        /// The tasks.
        tasks: Vec<Task>,
        /// The `after` for the next page, if there is one.
        next: Option<TaskId>,
        /// If tasks were added that nobody is going to take: why, and what to do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    /// The result of a claim.
    Claimed {
        /// The task, or none if no task was ready.
        task: Option<Task>,
        /// The results of the tasks that it depends on, if they have any.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        inputs: Option<String>,
    }
    /// A task that was reassigned or released.
    Updated {
        /// The task.
        task: Task,
        /// If nobody is going to take it: why, and what to do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    /// A task that has ended.
    Ended {
        /// The tasks that no longer wait for anything.
        ready: Vec<TaskId>,
        /// If it has not ended yet, because its check is still running: what to do.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    }
    /// A reminder that has been set.
    Reminded {
        /// Its id.
        timer: TimerId,
    }
    /// A reminder that will not come.
    Cancelled {
        /// Its id.
        cancelled: TimerId,
    }
    /// A question that waits for a person.
    Asked {
        /// Its id.
        question: QuestionId,
    }
    /// A thread that was told to stop.
    Stopping {
        /// `stopping` while its last turn runs, else `stopped`.
        status: Status,
    }
    /// An archived team.
    CleanedUp {
        /// The team's mail that the lead had not read. For an agent, long bodies are cut and marked.
        unread: Vec<Mail>,
        /// Members' work that was not merged, and so not deleted.
        kept: Vec<Kept>,
        /// Members' work that this call threw away, and where it can still be had.
        #[serde(default)]
        discarded: Vec<Discarded>,
    }
    /// A member's work, now in the lead's directory.
    Merged {
        /// The files that changed, from the top of the repository.
        files: Vec<String>,
        /// What the member's worktree has that was not brought.
        #[serde(default)]
        skipped: Vec<Skipped>,
    }
    /// The end of a wait.
    Waited {
        /// The outcomes that the caller had not yet seen. Long outputs are cut and marked.
        outcomes: Vec<Outcome>,
        /// Whether the time ran out first.
        timed_out: bool,
        /// Whether other mail ended the wait, or more outcomes are left than one call returns.
        mail_waiting: bool,
        /// What would be left if the caller's work ended now, apart from its own changes.
        #[serde(default)]
        left: Vec<Left>,
    }
    /// A part of an item's body.
    Page {
        /// The part.
        text: String,
        /// Where the next part starts, or none at the end.
        next_offset: Option<usize>,
    }
}

impl Merged {
    pub(crate) fn nothing() -> Self {
        Self { files: Vec::new(), skipped: Vec::new() }
    }
}
