//! Events as lines of plain words.

use std::collections::HashMap;

use teamwake::{
    Changes, Event, EventKind, ItemId, ItemKind, ItemState, Progress, Sender, Status, TaskStatus,
    ThreadId, ThreadInfo, Timestamp,
};

use crate::output::{brief, checked, rate_limit, time};

/// Remembers what earlier events said, so that later ones can use names instead of ids.
#[derive(Debug, Default)]
pub struct Timeline {
    /// When the first line was, unless lines have the time of day.
    start: Option<Timestamp>,
    absolute: bool,
    names: HashMap<ThreadId, String>,
    unsettled: HashMap<ItemId, (ItemKind, Sender)>,
}

impl Timeline {
    /// A timeline that knows these threads' names, and gives each line its date and time.
    pub fn absolute(threads: &[ThreadInfo]) -> Self {
        Self { absolute: true, ..Self::of(threads) }
    }

    /// A timeline that knows these threads' names.
    pub fn of(threads: &[ThreadInfo]) -> Self {
        let names = threads.iter().filter_map(|thread| Some((thread.id, thread.name.clone()?)));
        Self { names: names.collect(), ..Self::default() }
    }

    pub fn name(&self, thread: ThreadId) -> String {
        self.names.get(&thread).cloned().unwrap_or_else(|| thread.to_string())
    }

    /// The line for an event, unless it is too small to be worth one.
    pub fn line(&mut self, event: &Event) -> Option<String> {
        let (who, what) = self.describe(&event.kind)?;
        Some(self.stamp(event.at, &who, &what))
    }

    pub fn stamp(&mut self, at: Timestamp, who: &str, what: &str) -> String {
        if self.absolute {
            return format!("{}  {who:<10} {what}", crate::output::exact_time(at));
        }
        let seconds = at.since(*self.start.get_or_insert(at)).as_secs_f64();
        format!("{seconds:>8.3}s  {who:<10} {what}")
    }

    /// Who an event is about, and what they did.
    fn describe(&mut self, event: &EventKind) -> Option<(String, String)> {
        let (thread, what) = match event {
            EventKind::ThreadCreated { thread, name, agent, parent, .. } => {
                if let Some(name) = name {
                    self.names.insert(*thread, name.clone());
                }
                let origin = parent
                    .map_or("created".into(), |parent| format!("spawned by {}", self.name(parent)));
                (*thread, format!("{origin} as {thread}, on agent {agent}"))
            }
            EventKind::ItemAdmitted { item, kind, from, .. } => {
                self.unsettled.insert(*item, (*kind, *from));
                return None;
            }
            EventKind::TurnStarted { turn, attempt, items, .. } => {
                let again =
                    if *attempt > 1 { format!(" (attempt {attempt})") } else { String::new() };
                (turn.thread(), format!("starts {turn}{again} with {}", self.list(items)))
            }
            EventKind::Progress { turn, progress: Progress::Tool(title), .. } => {
                (turn.thread(), format!("uses {}", brief(title, 100)))
            }
            EventKind::TurnEnded { turn, status, cause, .. } => {
                let cause = cause
                    .as_ref()
                    .map(|cause| format!(": {}", brief(cause, 300)))
                    .unwrap_or_default();
                (turn.thread(), format!("{turn} {status}{cause}"))
            }
            EventKind::ItemsSettled { items, state, .. } => {
                let list = self.list(items);
                for item in items {
                    self.unsettled.remove(item);
                }
                let what = match state {
                    ItemState::Covered { turn } => {
                        format!("needs no wake for {list}: {turn} read it")
                    }
                    ItemState::Dropped { reason } => format!("drops {list}: {}", reason.in_words()),
                    _ => return None,
                };
                (items.first()?.thread(), what)
            }
            EventKind::StatusChanged { thread, status, .. } => match status {
                Status::Idle | Status::Starting | Status::Working => return None,
                status => (*thread, format!("is {status}")),
            },
            EventKind::SessionFailed { thread, cause, .. } => {
                (*thread, format!("could not start: {}", brief(cause, 300)))
            }
            EventKind::SessionLost { thread, .. } => {
                (*thread, "lost its session and begins a new one".into())
            }
            EventKind::WorkerAwaited { thread, cause, .. } => {
                (*thread, format!("waits, because {cause}"))
            }
            EventKind::ThreadPlaced { thread, worker: Some(worker), .. } => {
                (*thread, format!("runs on {worker}"))
            }
            EventKind::SessionWarning { thread, cause, .. } => {
                (*thread, format!("warning: {}", brief(cause, 500)))
            }
            EventKind::SaidAfterTurn { thread, text, .. } => {
                (*thread, format!("says after its turn: {}", brief(text, 2000)))
            }
            EventKind::ApprovalRequested { approval, .. } => (
                approval.thread(),
                format!(
                    "asks for permission ({}): {}",
                    approval.id,
                    brief(&approval.action.title, 200)
                ),
            ),
            EventKind::ApprovalEnded { approval, verdict, .. } => {
                (approval.thread(), format!("has {approval} {verdict}"))
            }
            EventKind::QuestionAsked { question, .. } => (
                question.thread,
                format!("asks you ({}): {}", question.id, brief(&question.text, 200)),
            ),
            EventKind::QuestionEnded { question, end, .. } => {
                (question.thread(), format!("has {question} {end}"))
            }
            EventKind::TimerSet { timer, due_at, .. } => {
                (timer.thread(), format!("has the timer {timer} set for {}", time(*due_at)))
            }
            EventKind::TimerFired { timer, .. } => (timer.thread(), format!("is woken by {timer}")),
            EventKind::TimerCancelled { timer, .. } => {
                (timer.thread(), format!("has {timer} cancelled"))
            }
            EventKind::WorkChecked { thread, task, refusal, .. } => {
                (*thread, checked(*task, refusal.as_deref()))
            }
            EventKind::TenantChanged { tenant, .. } => {
                return Some((tenant.clone(), "has its quota or its hold changed".into()));
            }
            EventKind::TenantExhausted { tenant, bound, .. } => {
                let what = format!("has used up its budget of {bound}, and starts no more turns");
                return Some((tenant.clone(), what));
            }
            EventKind::WorkerJoined { worker, .. } => {
                return Some((worker.clone(), "joins as a worker".into()));
            }
            EventKind::WorkerLeft { worker, cause, .. } => {
                return Some((
                    worker.clone(),
                    format!("is a worker no more: {}", brief(cause, 300)),
                ));
            }
            EventKind::RoleChanged { agent, .. } => {
                return Some((agent.clone(), "has its role changed".into()));
            }
            EventKind::PermissionDenied { turn, title, cause, .. } => {
                (turn.thread(), format!("is denied, because {cause}: {}", brief(title, 200)))
            }
            EventKind::ToolRefused { turn, tool, cause, .. } => {
                (turn.thread(), format!("is refused {}: {}", brief(tool, 60), brief(cause, 300)))
            }
            EventKind::TurnStalled { turn, .. } => {
                (turn.thread(), format!("has been silent for a long time in {turn}"))
            }
            EventKind::ItemsSteered { turn, items, .. } => {
                (turn.thread(), format!("takes {} into {turn}", self.list(items)))
            }
            EventKind::BudgetExhausted { thread, cause, .. } => {
                (*thread, format!("cannot go on: {cause}"))
            }
            EventKind::RateLimited { agent, until, .. } => {
                return Some((agent.clone(), rate_limit(agent, *until)));
            }
            EventKind::AgentResumed { agent, .. } => {
                return Some((agent.clone(), "has its backoff lifted".into()));
            }
            EventKind::FilesChanged { thread, changes, .. } => {
                (*thread, format!("has unmerged changes to {}", files(changes)?))
            }
            EventKind::WorkMerged { thread, changes, .. } => {
                (*thread, format!("has its changes to {} merged", files(changes)?))
            }
            EventKind::MergeRefused { thread, cause, .. } => {
                (*thread, format!("cannot be merged: {}", brief(cause, 300)))
            }
            EventKind::WorkDiscarded { thread, changes, saved_as, .. } => (
                *thread,
                format!("has its changes to {} discarded, into {saved_as}", files(changes)?),
            ),
            EventKind::ActorSetAside { actor, cause, .. } => {
                let what =
                    format!("is set aside until `teamwake resume {actor}`: {}", brief(cause, 300));
                return Some((actor.clone(), what));
            }
            EventKind::TaskChanged { team, task, status, assignee, .. } => {
                let board = || team.to_string();
                return Some(match (status, assignee.clone()) {
                    (TaskStatus::InProgress, Some(name)) => (name, format!("claims {task}")),
                    (TaskStatus::Completed, Some(name)) => (name, format!("has {task} completed")),
                    (_, Some(name)) => (board(), format!("{task} is {status}, for {name}")),
                    (_, None) => (board(), format!("{task} is {status}")),
                });
            }
            EventKind::TeamCreated { team, name, lead, .. } => {
                (*lead, format!("creates the team {name} ({team})"))
            }
            EventKind::TeamArchived { team, unread, .. } => {
                return Some((team.to_string(), format!("is archived; unread items: {unread}")));
            }
            EventKind::ActorRestarted { actor, cause, .. } => {
                return Some((
                    actor.clone(),
                    format!("has its actor restarted: {}", brief(cause, 300)),
                ));
            }
            _ => return None,
        };
        Some((self.name(thread), what))
    }

    fn list(&self, items: &[ItemId]) -> String {
        const SHOWN: usize = 4;
        let describe = |item: &ItemId| match self.unsettled.get(item) {
            Some((kind, Sender::Thread(from))) => format!("{kind} from {}", self.name(*from)),
            Some((kind, from)) => format!("{kind} from {from}"),
            None => item.to_string(),
        };
        let mut list: Vec<_> = items.iter().take(SHOWN).map(describe).collect();
        if items.len() > SHOWN {
            list.push(format!("and {} more", items.len() - SHOWN));
        }
        list.join(", ")
    }
}

fn files(changes: &Changes) -> Option<String> {
    let first = brief(changes.files.first()?, 100);
    Some(match changes.files.len() - 1 + changes.more {
        0 => first,
        more => format!("{first} and {more} more"),
    })
}
