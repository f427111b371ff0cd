//! The closing report of a job: what was merged, what is left, what it cost, and the command that
//! deals with each thing.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::TryStreamExt;
use serde::Serialize;
use teamwake::{
    Changes, Event, EventKind, ItemKind, Left, LeftKind, Outcome, ParkReason, Question,
    QuestionEnd, Runtime, Sender, Spent, Status, TaskStatus, Thread, ThreadId, ThreadInfo, Usage,
    Verdict,
};

use crate::{
    leads,
    output::{self, brief, list},
    waiting,
};

/// The exit code of a job that has completed with something left.
pub const SOMETHING_LEFT: u8 = 4;
/// How many refused actions are named for one thread.
const DENIALS_NAMED: usize = 3;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Each merge, oldest first.
    pub merged: Vec<Work>,
    pub discarded: Vec<Work>,
    pub left: Vec<Left>,
    /// Those that still wait for the user.
    pub questions: Vec<Question>,
    /// Those that were declined or have expired, so that their askers went on without an answer.
    #[serde(skip)]
    unanswered: Vec<(Question, QuestionEnd)>,
    #[serde(flatten)]
    pub spent: Totals,
    #[serde(skip)]
    threads: BTreeMap<ThreadId, ThreadInfo>,
    /// The titles of the actions that each thread was refused.
    #[serde(skip)]
    denials: BTreeMap<ThreadId, Vec<String>>,
    /// Why each thread's last turn did not complete, if it did not.
    #[serde(skip)]
    causes: BTreeMap<ThreadId, String>,
    /// The threads that have told their parent of a failure, and have completed no turn since.
    #[serde(skip)]
    failed: BTreeSet<ThreadId>,
    #[serde(skip)]
    lead: Option<ThreadId>,
}

#[derive(Debug, Serialize)]
pub struct Work {
    thread: ThreadId,
    member: Option<String>,
    #[serde(flatten)]
    changes: Changes,
    /// The git ref that still has work which was discarded.
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_as: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    turns: u64,
    usage: Usage,
}

/// How the commands that a report names are to be typed.
pub struct Typing {
    /// Such as ` --data DIR`, or nothing.
    pub flags: String,
    /// Whether the lead's store is the only one, so that a name which is unique there is enough.
    pub is_only_store: bool,
}

impl Report {
    /// `outcome` is that of the lead's last request, if it has ended.
    pub async fn read(runtime: &Runtime, lead: &Thread, outcome: Option<&Outcome>) -> Result<Self> {
        let Spent { turns, usage, .. } = lead.spent().await?;
        let threads = runtime.threads(None).map_ok(|thread| (thread.id, thread));
        let mut report = Self {
            left: left_now(runtime, lead, outcome).await?,
            spent: Totals { turns, usage },
            threads: threads.try_collect().await?,
            lead: Some(lead.id()),
            ..Self::default()
        };
        for question in runtime.questions().await? {
            if report.is_in_tree(question.thread) {
                report.questions.push(question);
            }
        }
        report.read_events(runtime, leads::event_before(lead).await?).await?;
        Ok(report)
    }

    async fn read_events(&mut self, runtime: &Runtime, mut seen: u64) -> Result<()> {
        let last = runtime.last_event();
        let mut events = runtime.events(seen);
        let mut asked = BTreeMap::new();
        let mut questions = BTreeMap::new();
        while seen < last {
            let Event { seq, kind, .. } = match events.try_next().await {
                Ok(Some(event)) => event,
                Ok(None) => break,
                Err(teamwake::Error::EventsExpired { .. }) => {
                    events = runtime.events(0);
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            seen = seq;
            match kind {
                EventKind::WorkMerged { thread, changes, .. } if !changes.files.is_empty() => {
                    self.merged.extend(self.work(thread, changes, None));
                }
                EventKind::WorkDiscarded { thread, changes, saved_as, .. } => {
                    self.discarded.extend(self.work(thread, changes, Some(saved_as)));
                }
                EventKind::ApprovalRequested { approval, .. } => {
                    asked.insert(approval.id, approval.action.title);
                }
                EventKind::ApprovalEnded { approval, verdict, .. } => {
                    if let Some(title) = asked.remove(&approval)
                        && matches!(verdict, Verdict::Denied | Verdict::Expired)
                    {
                        self.denials.entry(approval.thread()).or_default().push(title);
                    }
                }
                EventKind::QuestionAsked { question, .. } if self.is_in_tree(question.thread) => {
                    questions.insert(question.id, question);
                }
                EventKind::QuestionEnded { question, end, .. } => {
                    if let Some(question) = questions.remove(&question)
                        && matches!(end, QuestionEnd::Declined | QuestionEnd::Expired)
                    {
                        self.unanswered.push((question, end));
                    }
                }
                EventKind::TurnEnded { turn, cause: Some(cause), .. } => {
                    self.causes.insert(turn.thread(), cause);
                }
                EventKind::TurnEnded { turn, cause: None, .. } => {
                    self.failed.remove(&turn.thread());
                }
                EventKind::ItemAdmitted {
                    kind: ItemKind::ChildFailed,
                    from: Sender::Thread(child),
                    ..
                } => {
                    self.failed.insert(child);
                }
                EventKind::PermissionDenied { turn, title, .. } => {
                    self.denials.entry(turn.thread()).or_default().push(title);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_in_tree(&self, thread: ThreadId) -> bool {
        self.threads.get(&thread).is_some_and(|info| Some(info.root) == self.lead)
    }

    /// None for a member of another lead's tree.
    fn work(&self, thread: ThreadId, changes: Changes, saved_as: Option<String>) -> Option<Work> {
        let info = self.threads.get(&thread).filter(|info| Some(info.root) == self.lead)?;
        Some(Work { thread, member: info.name.clone(), changes, saved_as })
    }

    /// `go_on` is how the user gets the lead to finish a task.
    pub fn text(&self, typing: &Typing, go_on: &str) -> String {
        let mut lines = Vec::new();
        for work in &self.merged {
            lines.push(format!(
                "Merged from {}: {}.",
                self.name(work.thread),
                files(&work.changes)
            ));
        }
        for Work { thread, changes, saved_as, .. } in &self.discarded {
            lines.push(format!("Discarded from {}: {}.", self.name(*thread), files(changes)));
            lines.extend(saved_as.iter().map(|name| advice("see it", &format!("git show {name}"))));
        }
        let below =
            |thread: &&ThreadInfo| Some(thread.root) == self.lead && thread.parent.is_some();
        for thread in self.threads.values().filter(below) {
            if let Some(trouble) = self.trouble(thread) {
                lines.push(format!("{} {trouble}.", self.name(thread.id)));
                lines.push(advice("read why", &self.command("log", thread.id, typing)));
            }
        }
        let (unmerged, for_lead): (Vec<_>, Vec<_>) =
            self.left.iter().partition(|left| matches!(left.kind, LeftKind::Unmerged { .. }));
        for left in unmerged {
            lines.extend(self.unmerged(left, typing));
        }
        lines.extend(for_lead.iter().map(|left| format!("Left: {}", left.text)));
        if !for_lead.is_empty() {
            lines.push(advice("finish it", go_on));
        }
        lines.extend(self.waits(typing));
        lines.push(format!("Used {}.", output::spent(self.spent.turns, self.spent.usage)));
        lines.join("\n")
    }

    /// The questions that got no answer or still need one, and the reminders that are to come.
    fn waits(&self, typing: &Typing) -> Vec<String> {
        let mut lines = Vec::new();
        for (Question { thread, text, .. }, end) in &self.unanswered {
            lines.push(format!(
                "{} got no answer ({end}) to: {}",
                self.name(*thread),
                brief(text, 200)
            ));
        }
        for Question { id, thread, text, .. } in &self.questions {
            lines.push(format!(
                "{} waits for your answer to: {}",
                self.name(*thread),
                brief(text, 200)
            ));
            lines.push(advice("answer it", &waiting::answer_command(*id, &typing.flags)));
        }
        for thread in self.threads.values().filter(|thread| self.is_in_tree(thread.id)) {
            if let Some(at) = thread.reminder_at {
                lines.push(format!("{} {}.", self.name(thread.id), output::reminder(at)));
            }
        }
        lines
    }

    /// What has gone wrong for a thread below the lead, who may not have passed that on.
    fn trouble(&self, thread: &ThreadInfo) -> Option<String> {
        let mut troubles = Vec::new();
        let cause = match thread.park_reason {
            Some(ParkReason::Failures) => thread.parked.as_ref(),
            _ => self.causes.get(&thread.id).filter(|_| self.failed.contains(&thread.id)),
        };
        if let Some(cause) = cause {
            troubles.push(format!("failed: {}", brief(cause, 200)));
        }
        if thread.needs_plan && thread.status != Status::Stopped {
            troubles.push("has no approved plan".into());
        }
        if let Some(titles) = self.denials.get(&thread.id) {
            let named =
                titles.iter().take(DENIALS_NAMED).map(|title| format!("{:?}", brief(title, 80)));
            troubles.push(format!("was denied {}", list(named, titles.len())));
        }
        (!troubles.is_empty()).then(|| troubles.join(", and "))
    }

    fn unmerged(&self, left: &Left, typing: &Typing) -> Vec<String> {
        let LeftKind::Unmerged { thread, member, changes, .. } = &left.kind else {
            return Vec::new();
        };
        let what = if changes.files.is_empty() {
            format!("{member} may have changes that are not merged")
        } else {
            format!("{member}'s changes to {} are not merged", files(changes))
        };
        let see = advice("see them", &self.command("diff", *thread, typing));
        let merge = self.command("merge", *thread, typing);
        let is_unfinished = |info: &ThreadInfo| info.has_work && info.status != Status::Stopped;
        if !self.threads.get(thread).is_some_and(is_unfinished) {
            return vec![format!("Left: {what}."), see, advice("bring them in", &merge)];
        }
        let stop = self.command("stop --force", *thread, typing);
        vec![
            format!("Left: {what}, and {member} has not finished."),
            see,
            advice("take them as they are", &format!("{stop} && {merge}")),
        ]
    }

    fn name(&self, thread: ThreadId) -> String {
        self.threads.get(&thread).map_or_else(|| thread.to_string(), output::name)
    }

    /// It has the thread's name only if that could mean no other.
    fn command(&self, verb: &str, thread: ThreadId, typing: &Typing) -> String {
        let name = self.name(thread);
        let namesakes = self.threads.values().filter(|other| other.name.as_ref() == Some(&name));
        let is_clear = typing.is_only_store && namesakes.count() == 1;
        let name = if is_clear { name } else { thread.to_string() };
        format!("teamwake {verb} {name}{}", typing.flags)
    }
}

/// An outcome may be out of date, since the user can merge after it. But only it remembers a
/// denial, and the tasks on boards that the lead can no longer change.
async fn left_now(
    runtime: &Runtime,
    lead: &Thread,
    outcome: Option<&Outcome>,
) -> Result<Vec<Left>> {
    let mut left = lead.left().await?;
    let mut boards = BTreeMap::new();
    for old in outcome.map_or(&[][..], Outcome::left) {
        let still_holds = match &old.kind {
            LeftKind::Task { team, task, .. } => {
                if !boards.contains_key(team) {
                    // A team that has been purged has no tasks.
                    let tasks = async { runtime.team(*team).await?.tasks().await };
                    boards.insert(*team, tasks.await.unwrap_or_default());
                }
                let is_listed = left.iter().any(
                    |left| matches!(&left.kind, LeftKind::Task { task: listed, .. } if listed == task),
                );
                let status =
                    boards[team].iter().find(|other| other.id == *task).map(|it| it.status);
                !is_listed
                    && !matches!(status, None | Some(TaskStatus::Completed | TaskStatus::Cancelled))
            }
            LeftKind::Unmerged { .. } => false,
            _ => !left.contains(old),
        };
        if still_holds {
            left.push(old.clone());
        }
    }
    Ok(left)
}

fn advice(purpose: &str, command: &str) -> String {
    format!("  To {purpose}: {command}")
}

fn files(changes: &Changes) -> String {
    const NAMED: usize = 10;
    let named = changes.files.iter().take(NAMED).map(|file| brief(file, 200));
    list(named, changes.files.len() + changes.more)
}
