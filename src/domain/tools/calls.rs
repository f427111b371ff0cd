//! The arguments of each tool. These doc comments are the descriptions that a model reads.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tool, results::*};
use crate::domain::{ItemId, NewTask, TaskId, TaskStatus, ThreadId, TimerId};

/// Declares a tool: `new` takes the required arguments, and each optional one has a setter.
macro_rules! tool {
    (
        $(#[$doc:meta])*
        $tool:ident = $name:literal -> $output:ty;
        required { $($(#[$needed_doc:meta])* $needed:ident: $needed_type:ty,)* }
        optional { $($(#[$extra_doc:meta])* $extra:ident: $extra_type:ty $(=> $read:literal)?,)* }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $tool {
            $($(#[$needed_doc])* pub $needed: $needed_type,)*
            $(
                $(#[$extra_doc])*
                #[serde(default, skip_serializing_if = "Option::is_none")]
                $(#[serde(deserialize_with = $read)])?
                pub $extra: Option<$extra_type>,
            )*
        }

        #[allow(clippy::new_without_default, reason = "only some tools need no argument")]
        impl $tool {
            #[doc = concat!("A call to `", $name, "`.")]
            pub fn new($($needed: impl Into<$needed_type>),*) -> Self {
                Self { $($needed: $needed.into(),)* $($extra: None,)* }
            }

            $(
                $(#[$extra_doc])*
                #[must_use]
                pub fn $extra(mut self, $extra: impl Into<$extra_type>) -> Self {
                    self.$extra = Some($extra.into());
                    self
                }
            )*
        }

        impl Tool for $tool {
            const NAME: &'static str = $name;
            type Output = $output;
        }
    };
}

tool! {
    /// Start a team, as its lead, for agents that share a task board or talk to each other. For one
    /// independent job use thread_spawn. You lead one team at a time. Next, call team_spawn.
    TeamCreate = "team_create" -> Created;
    required {
        /// Letters, digits, `-`, `_` and `.`.
        name: String,
    }
    optional {}
}

tool! {
    /// Lead only. Add a member and start it on its first job, in the background. Its final reply
    /// wakes you, so do not poll: end your turn, or call thread_wait.
    TeamSpawn = "team_spawn" -> Spawned;
    required {
        /// Letters, digits, `-`, `_` and `.`.
        name: String,
        /// Its job, with all that it needs: it cannot see your conversation.
        prompt: String,
    }
    optional {
        /// The agent that runs it. Default: your own.
        agent: String,
        /// Default: its agent's.
        model: String,
        /// A ready task to claim for it.
        claim_task: TaskId,
        /// In a git repository it gets its own checkout of your files, for team_merge. False has it
        /// work in your directory, which suits one that only reads.
        worktree: bool,
        /// It replies with a plan first, and may edit or run nothing until you approve with
        /// team_message.
        plan_approval: bool,
        /// Members of one group wake you once, when all have replied and none is at work. A failure
        /// wakes you at once. Use one for members that work from the board.
        group: String,
        /// A JSON Schema, as text, that its final reply must fit.
        reply_schema: String => "json_text",
    }
}

tool! {
    /// Message one teammate, who reads it in its next turn. The lead's waking message is a request,
    /// whose reply comes back. Each wake costs a turn, so send no thanks or acknowledgements.
    TeamMessage = "team_message" -> Sent;
    required {
        /// A member's name, or `lead`.
        to: String,
        /// The message.
        text: String,
    }
    optional {
        /// False if it can wait for the recipient's next turn. Default: true.
        wake: bool,
        /// Members only: you need an answer to go on. End your turn; your work stays open until the
        /// answer wakes you.
        ask: bool,
        /// Members only, to `lead`: this is your final report, in place of this turn's reply.
        report: bool,
        /// Deliver it into the recipient's running turn, as a correction needs. `delivery` says if
        /// it was queued instead.
        steer: bool,
        /// Lead only: approve the member's plan.
        approve: bool,
        /// Lead only: the reason why the member must revise its plan.
        reject: String => "reason",
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Message all your teammates. That wakes them all, so prefer team_message. Their replies reach
    /// the lead once none is at work.
    TeamBroadcast = "team_broadcast" -> Broadcast;
    required {
        /// The message.
        text: String,
    }
    optional {
        /// False if it can wait for their next turns. Default: true.
        wake: bool,
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Read your own team mail that has come since your turn began, which then will not wake you.
    /// It never waits.
    TeamResults = "team_results" -> Results;
    required {}
    optional {
        /// Only from this teammate.
        from: String,
        /// Only of this team. For one that was cleaned up: what was unread then.
        team: String,
        /// Include what you have read.
        all: bool,
        /// The `next` of the last page.
        after: ItemId,
    }
}

tool! {
    /// List the members and what each is doing. Do not poll: news wakes you.
    TeamRoster = "team_status" -> Roster;
    required {}
    optional {
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Lead only. See a member's latest words, tool calls and results, without disturbing it.
    TeamView = "team_view" -> Activity;
    required {
        /// Its name.
        member: String,
    }
    optional {
        /// The `earlier` of the last page.
        before: u64,
    }
}

tool! {
    /// Put tasks on the team's board, all or none. A task is ready once all that it depends on is
    /// completed or cancelled. It then wakes its assignee, or nobody if it has none. The lead is
    /// woken once, when no member is at work, and told what is left.
    TeamTasksAdd = "team_tasks_add" -> Tasks;
    required {
        /// The tasks.
        tasks: Vec<NewTask>,
    }
    optional {
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// List the board's tasks and results, oldest first. Long texts are cut.
    TeamTasksList = "team_tasks_list" -> Tasks;
    required {}
    optional {
        /// Only this task, uncut.
        task_id: TaskId,
        /// Only with this status.
        status: TaskStatus,
        /// The `next` of the last page.
        after: TaskId,
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Take a task, so that nobody else does it. `task` is null if none is ready for you, and
    /// `inputs` has the results that it depends on. When done, call team_tasks_complete.
    TeamClaim = "team_claim" -> Claimed;
    required {}
    optional {
        /// Default: the next ready one, or the one that you had if your turn was cut short.
        task_id: TaskId,
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Complete a task that you claimed or, as lead, any that is not blocked. Returns those that
    /// this made ready.
    TeamTasksComplete = "team_tasks_complete" -> Ended;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// What came of it, for the board and the tasks that depend on it.
        result: String,
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Cancel a task that you claimed or, as lead, any. Its dependents stop waiting, so the lead
    /// should first cancel those that need its result.
    TeamTasksCancel = "team_tasks_cancel" -> Ended;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// Which team, if you are in two.
        team: String,
    }
}

tool! {
    /// Lead only. Assign, reassign or release an open task. Pass `assignee` or `release`.
    TeamTasksUpdate = "team_tasks_update" -> Updated;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// The member to wake when it is ready, which may be its holder.
        assignee: String,
        /// Let anybody claim it. That wakes nobody.
        release: bool,
    }
}

tool! {
    /// Lead only. Stop a member for good. It finishes its running turn, and you get that reply. Ask
    /// once: it stops by a deadline.
    TeamShutdown = "team_shutdown" -> Stopping;
    required {
        /// Its name.
        member: String,
    }
    optional {
        /// Cancel its running turn now.
        force: bool,
    }
}

tool! {
    /// Lead only. Merge an idle or stopped member's work, committed or not, into your directory as
    /// unstaged changes. You can repeat it after more work. A refusal changes nothing.
    TeamMerge = "team_merge" -> Merged;
    required {
        /// Its name. For a member of an earlier team, or of one below yours, its thread id; the
        /// latter merges into its own lead's checkout, which you then merge.
        member: String,
    }
    optional {}
}

tool! {
    /// Lead only. Stop all members and archive the team, which never wakes you again. Returns its
    /// unread mail. Refused while members are at work, unless forced. Call team_merge first:
    /// unmerged work stays where it is, listed in `kept`.
    TeamCleanup = "team_cleanup" -> CleanedUp;
    required {}
    optional {
        /// Cancel the members' running turns.
        force: bool,
        /// Throw away what ALL members changed and neither committed nor had merged. The result
        /// says where git keeps a copy.
        acknowledge_uncommitted: bool,
    }
}

tool! {
    /// Start a child agent on one job, in the background, with no team. Its final reply wakes you,
    /// so do not poll: end your turn, or call thread_wait.
    ThreadSpawn = "thread_spawn" -> Spawned;
    required {
        /// Its job, with all that it needs: it cannot see your conversation.
        prompt: String,
    }
    optional {
        /// Letters, digits, `-`, `_` and `.`.
        name: String,
        /// The agent that runs it. Default: your own.
        agent: String,
        /// Default: its agent's.
        model: String,
        /// Children of one group wake you once, when all have finished. A failure wakes you at
        /// once.
        group: String,
        /// A JSON Schema, as text, that its final reply must fit.
        reply_schema: String => "json_text",
    }
}

tool! {
    /// Give your child more work. It keeps its conversation, and its reply wakes you unless that is
    /// empty.
    ThreadSend = "thread_send" -> Requested;
    required {
        /// Its thread id.
        thread: ThreadId,
        /// The request.
        text: String,
    }
    optional {
        /// Deliver it into the recipient's running turn, as a correction needs. `delivery` says if
        /// it was queued instead.
        steer: bool,
    }
}

tool! {
    /// Wait in this turn until your children have replied and no member is at work. These results
    /// will not wake you later; `left` lists open tasks and unmerged work. Other mail ends it
    /// early, with `mail_waiting`: end your turn to get it or, in a team, call team_results. For
    /// long jobs end your turn instead: you are woken.
    ThreadWait = "thread_wait" -> Waited;
    required {}
    optional {
        /// Their ids. Default: all your children and members.
        threads: Vec<ThreadId>,
        /// Default: `all`.
        mode: WaitMode,
        /// At most 50, the default.
        timeout_s: f64,
    }
}

tool! {
    /// Stop your child and its descendants for good, once its running turn ends.
    ThreadStop = "thread_stop" -> Stopping;
    required {
        /// Its thread id.
        thread: ThreadId,
    }
    optional {
        /// Cancel its running turn now.
        force: bool,
    }
}

tool! {
    /// Read a body that is marked as cut, a page at a time.
    ItemRead = "item_read" -> Page;
    required {
        /// The item's id.
        id: ItemId,
    }
    optional {
        /// The byte offset in the mark, or the last page's `next_offset`.
        offset: usize,
    }
}

tool! {
    /// Be woken later to check on something that cannot tell you itself, such as a CI run. Then end
    /// your turn: your job stays open until then. Agents' results need no reminder.
    ThreadRemind = "thread_remind" -> Reminded;
    required {
        /// What you are told then.
        text: String,
        /// In how many seconds.
        after_s: f64,
    }
    optional {}
}

tool! {
    /// Cancel a reminder, which would otherwise keep your job open.
    ThreadRemindCancel = "thread_remind_cancel" -> Cancelled;
    required {
        /// The reminder's id.
        timer: TimerId,
    }
    optional {}
}

tool! {
    /// Ask the person that you all work for what only they can decide. It returns at once; the
    /// answer may take hours. End your turn: your job stays open, and the answer wakes you.
    HostAsk = "host_ask" -> Asked;
    required {
        /// The question, with all that they need: they cannot see your conversation.
        text: String,
    }
    optional {
        /// Answers to choose from. They can also write another.
        options: Vec<String>,
        /// If you can go on without an answer: the seconds until you are woken to.
        expires_after_s: f64,
    }
}

words! {
    /// When `thread_wait` returns.
    WaitMode {
        /// Once none of the threads owes you a result or is at work.
        All = "all",
        /// Once there is one result.
        Any = "any",
    }
}

/// Models also write `reject: true`, and give the reason in the text.
fn reason<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null | serde_json::Value::Bool(false) => Ok(None),
        serde_json::Value::Bool(true) => Ok(Some(String::new())),
        other => String::deserialize(other).map(Some).map_err(serde::de::Error::custom),
    }
}

/// Some models' APIs have no type for any JSON, so the schema asks for text. Models send both.
fn json_text<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<String>, D::Error> {
    Ok(match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::Null => None,
        serde_json::Value::String(text) => Some(text),
        json => Some(json.to_string()),
    })
}
