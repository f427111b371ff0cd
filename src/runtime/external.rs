//! The handle of a thread whose agent runs elsewhere, and only calls tools.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures::{
    FutureExt,
    future::{BoxFuture, ready},
};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::{
    sync::{Mutex, oneshot},
    time::Instant,
};

use super::{
    Runtime, Thread,
    tools::{self, LONGEST_WAIT},
};
use crate::{
    actors::{CallGuard, System},
    domain::{
        Address, AgentSpec, ApprovalId, Error, ItemId, Left, Mail, Outcome, ParkReason, Result,
        Role, Status, Task, ThreadId, Timestamp,
        tools::{
            HostAsk, TeamSpawn, ThreadRemind, ThreadRemindCancel, ThreadSpawn, ThreadWait, Tool,
            WaitMode, Waited, list::ToolCall,
        },
    },
    executor::{Coordinator, TurnControl, TurnScope},
    machine::{
        message::{
            Acting, Draft, Key, Operation,
            act::{Wait, WaitEnd},
            attempt::{CheckEnd, Report},
            to_thread::{Admit, BeginCall, EndCall, Handed},
        },
        record::Topic,
    },
    provider::{Tools, render},
};

/// The tools of an [external](crate::calls::CreateThread::external) thread.
///
/// Nothing can wake its agent, so each call's [`ExternalAnswer`] brings the items that are pending. Each
/// item is in one answer only, also across a crash. Keep one handle for a thread, and clone it.
///
/// ```
/// # use serde_json::json;
/// # use teamwake::{Runtime, provider::Turn, testing::MemoryStore};
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> teamwake::Result<()> {
/// # let builder = Runtime::builder().memory_store(MemoryStore::default());
/// let runtime = builder.agent("coder", |_: Turn| async { Ok("Done".to_owned()) }).start().await?;
/// let thread = runtime.create_thread("mine").external().await?;
/// let lead = runtime.external(thread.id()).await?.default_agent("coder");
///
/// let spawned = lead.call_json("thread_spawn", json!({"prompt": "Count the files"})).await?;
/// if spawned.news.is_none() {
///     let waited = lead.call_json("thread_wait", json!({})).await?;
///     assert_eq!(waited.result?["outcomes"][0]["text"], "Done");
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone)]
pub struct External {
    id: ThreadId,
    system: Arc<System>,
    default_agent: Option<String>,
    /// Held for each call's turn, since turns do not overlap.
    turn: Arc<Mutex<()>>,
}

/// What the agent of an external thread is to be told after a call.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ExternalAnswer {
    /// The tool's result, or its refusal.
    pub result: Result<Value>,
    /// What has happened since the last answer, if anything.
    pub news: Option<News>,
    /// Whether the result itself has items that no later answer will have.
    has_items: bool,
}

/// The items that were pending for an external thread.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct News {
    /// Oldest first. Long bodies are cut and marked. `thread_wait` has outcomes in its result instead.
    pub items: Vec<Mail>,
    /// Whether further items are pending, which the next answer has.
    pub more: bool,
    /// Whether it leads a team in which no member is at work.
    pub team_at_rest: bool,
    /// What would be left if its work ended now.
    pub left: Vec<Left>,
}

/// A thread that a wait was for, and that is not done.
#[derive(Serialize)]
struct Awaited {
    thread: ThreadId,
    name: Option<String>,
    status: Status,
    /// Its questions that the external thread has yet to answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    needs_your_answer_to: Vec<ItemId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate_limited_until: Option<Timestamp>,
    /// Whether only the external thread or the host can move it on.
    #[serde(skip)]
    is_stuck: bool,
}

/// What a call does in its turn.
enum Work {
    Tool(Result<ToolCall>),
    /// The wait itself is over by then.
    Wait {
        timed_out: bool,
        threads: Option<Vec<ThreadId>>,
    },
}

/// A call's answer on its way. If the call is dropped when that has arrived, it is taken back.
struct Replied<'a> {
    lead: &'a External,
    replied: oneshot::Receiver<Result<ExternalAnswer>>,
}

impl Drop for Replied<'_> {
    fn drop(&mut self) {
        self.replied.close();
        if let Ok(Ok(answer)) = self.replied.try_recv() {
            self.lead.take_back_later(answer);
        }
    }
}

/// The turn of an external thread has no slot, no check, and reports no progress.
struct NoSlot;

impl TurnControl for NoSlot {
    fn lend_slot(&self) {}
    fn retake_slot(&self) {}
    fn flush_progress(&self) {}

    fn check_task(&self, _: Task, _: String) -> BoxFuture<'_, Option<CheckEnd>> {
        ready(Some(CheckEnd::Passed)).boxed()
    }
}

impl Runtime {
    /// The tools of a thread that was created as [external](crate::calls::CreateThread::external).
    pub async fn external(&self, id: ThreadId) -> Result<External> {
        let system = self.system().clone();
        if !system.store.thread(id).await?.0.external {
            return Err(Error::InvalidArgument(format!("{id} is not an external thread")));
        }
        Ok(External { id, system, default_agent: None, turn: Arc::default() })
    }
}

impl External {
    /// The role of every external thread. It lacks the tools that only end in a wake.
    pub fn role() -> Role {
        Role::new().deny_tools([ThreadRemind::NAME, ThreadRemindCancel::NAME, HostAsk::NAME])
    }

    /// Sets the agent of the spawns that name none. Without it, they are refused.
    #[must_use]
    pub fn default_agent(mut self, agent: impl Into<String>) -> Self {
        self.default_agent = Some(agent.into());
        self
    }

    /// The thread itself.
    pub fn thread(&self) -> Thread {
        Thread::new(&self.system, self.id)
    }

    /// Calls a tool as [`Tools::call_json`](crate::provider::Tools::call_json) does. It fails only
    /// if the thread can make no call at all, as when it has stopped.
    ///
    /// Calls take turns, apart from the waiting of `thread_wait`. That tool's default `mode` is
    /// `any` here, and its result also lists whom it is still `waiting_for`.
    ///
    /// # Cancel safety
    ///
    /// A call that is dropped loses no item. Anything else that it does may still happen.
    pub async fn call_json(&self, name: &str, arguments: Value) -> Result<ExternalAnswer> {
        let work = match ToolCall::parse(name, arguments) {
            Ok(ToolCall::ThreadWait(wait)) => {
                self.wait(wait).await.unwrap_or_else(|refusal| Work::Tool(Err(refusal)))
            }
            call => Work::Tool(call.and_then(|call| self.with_agent(call))),
        };
        // In a task of its own, so that the turn ends even if this future is dropped.
        let (mut reply, replied) = oneshot::channel();
        let mut replied = Replied { lead: self, replied };
        let this = self.clone();
        self.system.tasks.spawn(async move {
            let answer = this.run_turn(work, &mut reply).await;
            if let Err(Ok(answer)) = reply.send(answer) {
                this.take_back_later(answer);
            }
        });
        (&mut replied.replied).await.map_err(|_| Error::Closed)?
    }

    fn take_back_later(&self, answer: ExternalAnswer) {
        let this = self.clone();
        self.system.tasks.spawn(async move {
            // This fails only if the thread or the runtime has ended.
            let _ = this.take_back(&answer).await;
        });
    }

    /// Says that an answer did not reach the agent. What it had of items comes again, as a notice.
    pub async fn take_back(&self, answer: &ExternalAnswer) -> Result<()> {
        let result = answer.result.as_ref().ok().filter(|_| answer.has_items);
        if result.is_none() && answer.news.is_none() {
            return Ok(());
        }
        let lost = json!({"result": result, "news": answer.news});
        let text = format!("One of your calls was cancelled as it returned this: {lost}");
        self.system.call(self.id, Admit(Box::new(Draft::notice(text)))).await?;
        Ok(())
    }

    /// Gives the agent a notice about an approval in its tree, of which it otherwise hears nothing.
    /// It gets one at most for each approval, and none if that has ended by its next call.
    #[doc(hidden)]
    pub async fn tell_of_approval(&self, id: ApprovalId, text: impl Into<String>) -> Result<()> {
        let notice = Draft { topic: Some(Topic::Approval(id)), ..Draft::notice(text.into()) };
        let key = Key::new(Operation::PROMPT, Some(Address::Thread(self.id)), &id.to_string());
        self.system.call_with(self.id, Admit(Box::new(notice)), CallGuard::key(Some(key))).await?;
        Ok(())
    }

    fn with_agent(&self, mut call: ToolCall) -> Result<ToolCall> {
        if let ToolCall::TeamSpawn(TeamSpawn { agent: agent @ None, .. })
        | ToolCall::ThreadSpawn(ThreadSpawn { agent: agent @ None, .. }) = &mut call
        {
            *agent = Some(self.default_agent.clone().ok_or_else(|| {
                let known = self.system.agents().registry().names().join(", ");
                Error::InvalidArgument(format!("no agent is the default; pass `agent`: {known}"))
            })?);
        }
        Ok(call)
    }

    async fn wait(&self, wait: ThreadWait) -> Result<Work> {
        let ThreadWait { threads, mode, timeout_s } = wait;
        let timeout = timeout_s.map_or(Ok(LONGEST_WAIT), Duration::try_from_secs_f64);
        let advice = "`timeout_s` must be from 0 to 50; to wait longer, call again";
        let timeout = timeout.ok().filter(|timeout| *timeout <= LONGEST_WAIT);
        let timeout = timeout.ok_or_else(|| Error::InvalidArgument(advice.into()))?;
        let threads = threads.filter(|threads| !threads.is_empty());
        for id in threads.iter().flatten() {
            if self.system.store.thread(*id).await?.0.parent != Some(self.id) {
                return Err(Error::NotParent(*id));
            }
        }

        let until = Instant::now() + timeout;
        let timed_out = loop {
            if self.awaited(threads.as_deref()).await?.iter().all(|awaited| awaited.is_stuck) {
                break false;
            }
            let mode = mode.unwrap_or(WaitMode::Any);
            let wait = Wait { threads: threads.clone(), mode, timeout };
            // Dropping this takes the wait out of the machine.
            let undoable = self.system.undoable(self.id, self.system.new_call_id());
            let waiting = undoable.call(Acting::for_host(self.id), wait);
            match tokio::time::timeout_at(until, waiting).await {
                Ok(Ok(waited)) => break waited.end == WaitEnd::TimedOut,
                // Another call's turn has ended, which ends every wait.
                Ok(Err(Error::TurnOver)) => {}
                Ok(Err(error)) => return Err(error),
                Err(_) => break true,
            }
        };
        Ok(Work::Wait { timed_out, threads })
    }

    async fn awaited(&self, threads: Option<&[ThreadId]>) -> Result<Vec<Awaited>> {
        let store = &self.system.store;
        let ids: BTreeSet<_> = store.thread(self.id).await?.1.waits_for().collect();
        let mut awaited = Vec::new();
        for thread in
            ids.into_iter().filter(|id| threads.is_none_or(|threads| threads.contains(id)))
        {
            let (profile, record) = store.thread(thread).await?;
            let questions = record.work.questions.iter().copied();
            let asked: Vec<_> = questions.filter(|question| question.thread() == self.id).collect();
            let status = record.presence.status;
            let is_stuck =
                !asked.is_empty() || record.holds.park_reason() == Some(ParkReason::Budget);
            awaited.push(Awaited {
                thread,
                name: profile.name,
                status,
                needs_your_answer_to: asked,
                rate_limited_until: self.system.agent(&profile.agent).rate_limited_until,
                is_stuck,
            });
        }
        Ok(awaited)
    }

    /// `reply` is only watched: the call is given up once nobody waits for it.
    async fn run_turn<T>(
        &self,
        work: Work,
        reply: &mut oneshot::Sender<T>,
    ) -> Result<ExternalAnswer> {
        let _only_turn = self.turn.lock().await;
        let turn = self.system.call(self.id, BeginCall).await?;
        let end = |is_given_up, is_wait| {
            self.system.call(self.id, EndCall { turn, is_given_up, is_wait })
        };
        match work {
            Work::Tool(call) => {
                let scope = TurnScope::new(Arc::new(NoSlot));
                let agent = AgentSpec { role: Self::role(), ..AgentSpec::default() };
                let host = tools::bind(self.system.clone(), turn, Arc::new(agent), scope.clone());
                let tools = Tools::new(host, Arc::default());
                let calling = async { Ok(tools.call_and_record(call?).await?.as_ref().to_json()) };
                let result = tokio::select! {
                    biased;
                    () = reply.closed() => Err(Error::TurnOver),
                    result = calling => result,
                };
                scope.end_calls().await;
                tools
                    .progress
                    .flush(|notes| self.system.report(self.id, Report::Progress(turn, notes)));
                let handed = end(reply.is_closed(), false).await?;
                let has_items = handed.has_read;
                let news = Some(self.read(handed).await?).filter(|news| !news.items.is_empty());
                Ok(ExternalAnswer { result, news, has_items })
            }
            Work::Wait { timed_out, threads } => {
                // The agent may have merged members' work with git commands of its own.
                if let Ok((profile, _)) = self.system.store.thread(self.id).await
                    && let Ok(Some(found)) = self.system.directories().inspect(&profile).await
                {
                    self.system.report(self.id, Report::Inspected(turn, found));
                }
                let news = self.read(end(reply.is_closed(), true).await?).await?;
                Ok(answer_wait(news, timed_out, self.awaited(threads.as_deref()).await?))
            }
        }
    }

    async fn read(&self, handed: Handed) -> Result<News> {
        let Handed { items: records, has_more, team_rests, left, .. } = handed;
        let store = &self.system.store;
        let share = render::share(records.iter().map(|record| record.text.bytes()));
        let mut items = Vec::new();
        for record in records {
            if let Some(Topic::Approval(id)) = record.topic
                && !store.approvals().await?.iter().any(|approval| approval.id == id)
            {
                continue;
            }
            let Mail { item, text } = store.mail(&record).await?;
            items.push(Mail { text: render::cut(item.id, &text, share).into_owned(), item });
        }
        Ok(News { items, more: has_more, team_at_rest: team_rests, left })
    }
}

fn answer_wait(mut news: News, timed_out: bool, awaited: Vec<Awaited>) -> ExternalAnswer {
    let mut outcomes = Vec::new();
    for mail in std::mem::take(&mut news.items) {
        match mail.item.outcome {
            Some(provenance) => outcomes.push(Outcome { provenance, text: mail.text }),
            None => news.items.push(mail),
        }
    }
    let has_items = !outcomes.is_empty();
    let mut result =
        json!(Waited { outcomes, timed_out, mail_waiting: news.more, left: news.left.clone() });
    result["waiting_for"] = json!(awaited);
    let news = Some(news).filter(|news| !news.items.is_empty());
    ExternalAnswer { result: Ok(result), news, has_items }
}
