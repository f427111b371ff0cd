//! The bodies and answers of the routes for teams and their boards.

use std::collections::BTreeMap;

use crate::{Delivery, ItemId, Member, NewTask, Task, TaskId};

request! {
    /// A team to create.
    NewTeam;
    required {
        /// Its name.
        name: String,
    }
    optional {
        /// Your own labels.
        #[serde(default)]
        metadata: BTreeMap<String, String>,
        /// An idempotency key: a repeated call returns the first one's team.
        key: Option<String>,
    }
}

new_thread_request! {
    /// A member to spawn.
    NewMember;
    required {
        /// Its name in the team.
        name: String,
        /// Its first request.
        prompt: String,
    }
    optional {
        /// A ready task to claim for it.
        claim_task: Option<TaskId>,
        /// Whether it gets a git worktree, if the lead is in a repository. The default is true.
        worktree: Option<bool>,
        /// Whether it must have a plan approved before it changes anything.
        plan_approval: Option<bool>,
        /// A JSON Schema that the reply must fit. The outcome then has the reply as its `value`.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reply_schema: Option<serde_json::Value>,
    }
}

answer! {
    /// A team's roster.
    Members {
        /// Its members.
        members: Vec<Member>,
    }
}

request! {
    /// A message from the host to one member, or to the lead.
    Message;
    required {
        /// A member's name, or `lead`.
        to: String,
        /// The message.
        text: String,
    }
    optional {
        /// If false, it starts no turn and is no request.
        wake: Option<bool>,
        /// Whether to offer it to the recipient's running turn.
        #[serde(default)]
        steer: bool,
        /// True approves the member's plan, and false rejects it.
        approve: Option<bool>,
        /// An idempotency key: a repeated call returns the first one's item.
        key: Option<String>,
    }
}

answer! {
    /// A message that is in its recipient's inbox.
    Sent {
        /// Its item.
        item: ItemId,
        /// The same id, if the message is a request.
        request: Option<ItemId>,
        /// How it reaches the recipient.
        #[serde(flatten)]
        delivery: Delivery,
    }
}

request! {
    /// A message from the host to the lead and every member.
    Broadcast;
    required {
        /// The message.
        text: String,
    }
    optional {
        /// If false, it starts no turn.
        wake: Option<bool>,
        /// An idempotency key: a repeated call sends nothing.
        key: Option<String>,
    }
}

answer! {
    /// Who a broadcast went to.
    Recipients {
        /// Their names.
        recipients: Vec<String>,
    }
}

request! {
    /// Tasks to add to a board, all or none.
    NewTasks;
    required {
        /// The tasks.
        tasks: Vec<NewTask>,
    }
    optional {
        /// An idempotency key: a repeated call returns the first one's tasks.
        key: Option<String>,
    }
}

answer! {
    /// A whole board, or the tasks that were added to it.
    Tasks {
        /// The tasks.
        tasks: Vec<Task>,
    }
}

request! {
    /// A task to claim for a member.
    Claim;
    required {
        /// A member's name, or `lead`.
        member: String,
    }
    optional {
        /// The default is the next ready task.
        task_id: Option<TaskId>,
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

answer! {
    /// The result of a claim.
    Claimed {
        /// Null if no task was ready.
        task: Option<Task>,
    }
}

request! {
    /// What to complete a task with.
    Completion;
    required {}
    optional {
        /// What came of it, for the tasks that depend on it.
        result: Option<String>,
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

answer! {
    /// What the end of a task has made ready.
    Ready {
        /// The tasks that no longer wait for anything.
        ready: Vec<TaskId>,
    }
}

request! {
    /// Who is to have a task. Set either `assignee` or `release`.
    TaskUpdate;
    required {}
    optional {
        /// The member to give it to, or `lead`.
        assignee: Option<String>,
        /// Whether to let anybody claim it instead.
        #[serde(default)]
        release: bool,
        /// An idempotency key: a repeated call does nothing, and answers as the first one did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
    }
}

request! {
    /// How to clean a team up.
    Cleanup;
    required {}
    optional {
        /// Whether to cancel running turns now.
        #[serde(default)]
        force: bool,
        /// Whether to remove worktrees whose changes are neither committed nor merged.
        #[serde(default)]
        acknowledge_uncommitted: bool,
    }
}
