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
    /// Start a team with you as its lead. Use a team when several agents must share a task board
    /// or talk to each other; for one independent job, thread_spawn is enough. You can lead one
    /// team at a time. Next, add members with team_spawn.
    TeamCreate = "team_create" -> Created;
    required {
        /// A short name of letters, digits, `-`, `_` and `.`.
        name: String,
    }
    optional {}
}

tool! {
    /// Lead only. Add a member to your team and give it its first job. It starts at once and
    /// works in the background. Its final reply comes to you in a new turn, so do not poll: end
    /// your turn, or call thread_wait.
    TeamSpawn = "team_spawn" -> Spawned;
    required {
        /// What the team will call it: letters, digits, `-`, `_` and `.`.
        name: String,
        /// Its job. It sees nothing of your conversation, so include all that it needs.
        prompt: String,
    }
    optional {
        /// Which configured agent runs it. The default is your own.
        agent: String,
        /// Which model it uses. The default is its agent's.
        model: String,
        /// The id of a ready task to claim for it.
        claim_task: TaskId,
        /// In a git repository each member works in a checkout of its own, made from your
        /// files, and you bring its work in with team_merge. Pass false to have it work in your
        /// directory instead, as a member that only reads can.
        worktree: bool,
        /// Pass true to have it reply with a plan first. It may change nothing until you answer
        /// with team_message and approve: true.
        plan_approval: bool,
        /// Members with the same group name wake you once, when the last has replied. A failure
        /// still wakes you at once.
        group: String,
        /// A JSON Schema, as JSON text, if its final reply must be JSON of a certain form.
        reply_schema: String => "json_text",
    }
}

tool! {
    /// Send a message to one teammate, who reads it in its next turn. A waking message from the
    /// lead is a request: the member's reply comes back to the lead. Each wake costs a turn, so
    /// send no thanks or acknowledgements.
    TeamMessage = "team_message" -> Sent;
    required {
        /// A member's name, or `lead`.
        to: String,
        /// The message.
        text: String,
    }
    optional {
        /// Pass false if it can wait until the recipient next runs anyway. The default is true.
        wake: bool,
        /// Members only: pass true if you need an answer to go on, then end your turn. The answer
        /// wakes you, and until then your work does not count as finished.
        ask: bool,
        /// Members only, to `lead`: this is your final report, sent early. Your reply at the end
        /// of this turn is then not sent.
        report: bool,
        /// Pass true if it must reach the recipient in the middle of its running turn, as a
        /// correction must. The result's `delivery` says whether it did, or was queued.
        steer: bool,
        /// Lead only: pass true to approve the member's plan.
        approve: bool,
        /// Lead only: reject the member's plan, for this reason. It then revises the plan.
        reject: String => "reason",
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Send one message to everybody else in the team. It wakes them all unless you pass wake:
    /// false, so prefer team_message. Their replies go to the lead, once none of them is at work.
    TeamBroadcast = "team_broadcast" -> Broadcast;
    required {
        /// The message.
        text: String,
    }
    optional {
        /// Pass false if it can wait until each of them next runs anyway. The default is true.
        wake: bool,
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Read the team messages and reports that have reached you since your turn began. What you
    /// read here will not wake you later. It never waits, and it shows only your own mail.
    TeamResults = "team_results" -> Results;
    required {}
    optional {
        /// Only mail from the teammate with this name.
        from: String,
        /// Only mail of the team with this name. For a team that was cleaned up, this gives what
        /// was unread at that time.
        team: String,
        /// Pass true to include mail that you have already read.
        all: bool,
        /// Continue after this item: the `next` of an earlier result.
        after: ItemId,
    }
}

tool! {
    /// List the team's members and what each is doing. You are woken when there is news, so
    /// there is no need to call this in a loop.
    TeamRoster = "team_status" -> Roster;
    required {}
    optional {
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Lead only. See what one member has said and done lately, with its tool calls and their
    /// results, without disturbing it.
    TeamView = "team_view" -> Activity;
    required {
        /// The member's name.
        member: String,
    }
    optional {
        /// To look further back: the `earlier` of the last result.
        before: u64,
    }
}

tool! {
    /// Put tasks on the team's shared board. A task is blocked until all that it depends on is
    /// completed or cancelled. A task wakes its assignee when it is ready; one with no assignee
    /// wakes nobody. The lead is woken once, when no member is at work any more, and is told what
    /// is left. If any task is refused, none is added.
    TeamTasksAdd = "team_tasks_add" -> Tasks;
    required {
        /// The tasks.
        tasks: Vec<NewTask>,
    }
    optional {
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// List the tasks on the team's board with their results, oldest first. Long texts are cut.
    TeamTasksList = "team_tasks_list" -> Tasks;
    required {}
    optional {
        /// Only this task, with its whole content and result.
        task_id: TaskId,
        /// Only tasks with this status.
        status: TaskStatus,
        /// Continue after this task: the `next` of an earlier result.
        after: TaskId,
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Take a task, so that nobody else does it too. The result's `task` is null if none is ready
    /// for you, and `inputs` has the results that it depends on. When you have done the task, call
    /// team_tasks_complete.
    TeamClaim = "team_claim" -> Claimed;
    required {}
    optional {
        /// The task to take. Leave it out to get the next ready one, or the one that you had
        /// taken if your turn was cut short.
        task_id: TaskId,
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Mark a task that you claimed as done. The lead may complete any task that is not blocked.
    /// The result lists the tasks that this made ready.
    TeamTasksComplete = "team_tasks_complete" -> Ended;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// What came of it. It stays on the board, and goes to the tasks that depend on this one.
        result: String,
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Mark a task that you claimed as not to be done. The lead may cancel any task. Tasks that
    /// depend on it stop waiting for it, so cancel those first if they need its result.
    TeamTasksCancel = "team_tasks_cancel" -> Ended;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// The team's name. Needed only if you are a member of one team and lead another.
        team: String,
    }
}

tool! {
    /// Lead only. Take a task that has not ended away from whoever holds it. Pass `assignee` or
    /// `release`.
    TeamTasksUpdate = "team_tasks_update" -> Updated;
    required {
        /// The task.
        task_id: TaskId,
    }
    optional {
        /// The name of the member to give it to, who is woken once it is ready. It may be the one
        /// that has it now.
        assignee: String,
        /// Pass true to let anybody claim it. That wakes nobody.
        release: bool,
    }
}

tool! {
    /// Lead only. Stop a member for good. One that is working finishes its turn first, and you get
    /// its last reply. Asking once is enough: it stops by a deadline whatever it does.
    TeamShutdown = "team_shutdown" -> Stopping;
    required {
        /// The member's name.
        member: String,
    }
    optional {
        /// Pass true to cancel its running turn now.
        force: bool,
    }
}

tool! {
    /// Lead only. Bring a member's work, committed or not, from its checkout into your directory as
    /// unstaged changes, merged with your own. The member must be idle or stopped, and you can merge
    /// it again after more work. If it is refused, nothing has changed.
    TeamMerge = "team_merge" -> Merged;
    required {
        /// The member's name. For unmerged work of an earlier team, or of one below yours, its
        /// thread id; the latter goes to its own lead's checkout, which you then merge.
        member: String,
    }
    optional {}
}

tool! {
    /// Lead only. End your team: stop all members and archive it. The result has all the team's
    /// mail that you had not read, and nothing of this team wakes you afterwards. It is refused
    /// while members are at work, unless you pass force. Use team_merge first: work that is not
    /// merged stays where it is, and is listed in `kept`.
    TeamCleanup = "team_cleanup" -> CleanedUp;
    required {}
    optional {
        /// Pass true to cancel the members' running turns.
        force: bool,
        /// Pass true to throw away what ALL members changed and neither committed nor had merged.
        /// The result says where git keeps a copy.
        acknowledge_uncommitted: bool,
    }
}

tool! {
    /// Start a child agent on one job, with no team. It works in the background, and its final
    /// reply comes to you in a new turn, so do not poll: end your turn, or call thread_wait.
    ThreadSpawn = "thread_spawn" -> Spawned;
    required {
        /// Its job. It sees nothing of your conversation, so include all that it needs.
        prompt: String,
    }
    optional {
        /// A short name of letters, digits, `-`, `_` and `.`.
        name: String,
        /// Which configured agent runs it. The default is your own.
        agent: String,
        /// Which model it uses. The default is its agent's.
        model: String,
        /// Children with the same group name wake you once, when the last has finished. A failure
        /// still wakes you at once.
        group: String,
        /// A JSON Schema, as JSON text, if its final reply must be JSON of a certain form.
        reply_schema: String => "json_text",
    }
}

tool! {
    /// Give one of your children more work. It keeps its conversation, and its reply comes to you
    /// like the first.
    ThreadSend = "thread_send" -> Requested;
    required {
        /// The child's thread id.
        thread: ThreadId,
        /// The request.
        text: String,
    }
    optional {
        /// Pass true if it must reach the recipient in the middle of its running turn, as a
        /// correction must. The result's `delivery` says whether it did, or was queued.
        steer: bool,
    }
}

tool! {
    /// Wait inside this turn until your children have replied and none of your members is at work.
    /// Results that you get here will not wake you later, and `left` lists open tasks and unmerged
    /// work. It returns early, with `mail_waiting`, if something else
    /// arrives for you: read that with team_results, or end your turn to get it. For long jobs
    /// end your turn instead; you are woken when they finish.
    ThreadWait = "thread_wait" -> Waited;
    required {}
    optional {
        /// The thread ids to wait for. The default is all your children and members.
        threads: Vec<ThreadId>,
        /// Whether to wait for `all` of them, which is the default, or for `any` one.
        mode: WaitMode,
        /// The most seconds to wait. The default, and the most allowed, is 50.
        timeout_s: f64,
    }
}

tool! {
    /// Stop one of your children, and its descendants, for good. One that is working finishes its
    /// turn first.
    ThreadStop = "thread_stop" -> Stopping;
    required {
        /// The child's thread id.
        thread: ThreadId,
    }
    optional {
        /// Pass true to cancel its running turn now.
        force: bool,
    }
}

tool! {
    /// Read the body of an item that was sent to you, a page at a time. Use it when a body is
    /// marked as cut.
    ItemRead = "item_read" -> Page;
    required {
        /// The item's id.
        id: ItemId,
    }
    optional {
        /// The byte to start at: the offset in the mark, or the last page's `next_offset`.
        offset: usize,
    }
}

tool! {
    /// Be woken later, to look again at something that cannot tell you itself, such as a CI run.
    /// Then end your turn: your job stays open until the reminder has come. You need none for
    /// other agents, whose results wake you anyway.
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
    /// Cancel a reminder that you no longer need. Otherwise your job stays open until it comes.
    ThreadRemindCancel = "thread_remind_cancel" -> Cancelled;
    required {
        /// The reminder's id.
        timer: TimerId,
    }
    optional {}
}

tool! {
    /// Ask the person that you all work for something that only they can decide. It returns at
    /// once, without the answer, which may take hours. So then end your turn: your job stays open,
    /// and the answer wakes you.
    HostAsk = "host_ask" -> Asked;
    required {
        /// The question. The person sees nothing of your conversation, so include what they need.
        text: String,
    }
    optional {
        /// Answers to choose from. The person can also write another.
        options: Vec<String>,
        /// If you can go on without an answer: after how many seconds you are woken to do so.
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
