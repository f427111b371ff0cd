//! What a thread's work leaves undone: open tasks, unmerged changes and refused actions.
//!
//! The team tells a thread of its tasks, and whoever runs git tells a member of its changes. So an
//! outcome can list them in the step that ends its requests, without asking anybody. What a thread
//! learns here it passes on to its parent, since it is part of the parent's job too.

use std::{path::Path, sync::Arc};

use crate::{
    domain::{
        Changes, Discarded, EventKind, LISTED, Left, LeftKind, TaskId, TaskStatus, TeamId, ThreadId,
    },
    machine::{
        Cx,
        message::{ThreadSignal, attempt::Inspection, to_thread::WorktreeEvent},
        record::{LooseEndsRecord, Profile, SweptRecord, Unmerged},
        roles::child,
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(super) struct LooseEnds {
    profile: Arc<Profile>,
    record: Tracked<LooseEndsRecord>,
}

impl LooseEnds {
    pub fn load(profile: Arc<Profile>, record: LooseEndsRecord) -> Self {
        // What the lead has been told is the member role's to keep.
        Self { profile, record: Tracked::new(LooseEndsRecord { told: Vec::new(), ..record }) }
    }

    pub fn record(&self) -> LooseEndsRecord {
        self.record.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.record.take_changed()
    }

    /// All that is left, for an outcome.
    pub fn left(&self) -> Vec<Left> {
        self.record.left(self.profile.id)
    }

    pub fn left_by_others(&self) -> Vec<Left> {
        self.record.left_by_others(self.profile.id)
    }

    /// If requests did not complete, the next one may be the same job again, with the same loose ends.
    pub fn on_requests_ended(&mut self, completed: bool) {
        self.record.edit().may_be_retried = !completed;
    }

    /// Forgets what only the work that has just ended had to answer for: its refusals, and the
    /// tasks that the thread cannot end. It can end those of its own team and of `led_team`.
    pub fn on_work_finished(&mut self, led_team: Option<TeamId>) {
        self.forget_denials();
        let teams = [self.profile.team_id(), led_team];
        let can_end = |team: &TeamId| teams.contains(&Some(*team));
        if !self.record.may_be_retried && !self.record.tasks.keys().all(can_end) {
            self.record.edit().tasks.retain(|team, _| can_end(team));
        }
    }

    pub fn on_open_tasks(&mut self, team: TeamId, tasks: Arc<[Left]>, cx: &mut Cx<'_>) {
        // A member's lead hears of their own team's tasks from the team.
        if self.profile.parent.is_some() && self.profile.team_id() != Some(team) {
            let tasks = tasks.iter().map(|task| task.under(self.profile.id)).collect();
            child::tell_parent(&self.profile, ThreadSignal::OpenTasks { team, tasks }, cx);
        }
        let boards = &mut self.record.edit().tasks;
        if tasks.is_empty() {
            boards.remove(&team);
        } else {
            boards.insert(team, tasks);
        }
    }

    /// The tasks that it has claimed as a member, and not ended.
    pub fn claimed_tasks(&self) -> Vec<TaskId> {
        let Some(held) = self.profile.team_id().and_then(|team| self.record.tasks.get(&team))
        else {
            return Vec::new();
        };
        let claimed = |left: &Left| match left.kind {
            LeftKind::Task { task, status: TaskStatus::InProgress, .. } => Some(task),
            _ => None,
        };
        held.iter().filter_map(claimed).collect()
    }

    /// Notes what the running turn was told when it asked for permission.
    pub fn on_permission(&mut self, title: String, allowed: bool) {
        if allowed {
            self.forget_denials();
            return;
        }
        let denied = &mut self.record.edit().denied;
        denied.retain(|other| *other != title);
        if denied.len() == LISTED {
            denied.remove(0);
        }
        denied.push(title);
    }

    /// The agent uses a tool of its own. So the turn has gone on past its refusals, unless this is
    /// the report of the very action that was refused.
    pub fn on_own_tool(&mut self, title: &str) {
        // A title in a report of progress may be cut.
        if !self.record.denied.iter().any(|denied| denied.starts_with(title)) {
            self.forget_denials();
        }
    }

    pub fn has_denials(&self) -> bool {
        !self.record.denied.is_empty()
    }

    pub fn forget_denials(&mut self) {
        if self.has_denials() {
            self.record.edit().denied.clear();
        }
    }

    /// `turns` is how many the thread has started, here and below.
    pub fn on_inspected(&mut self, found: Inspection, turns: u64, cx: &mut Cx<'_>) {
        if let Some(changes) = found.own {
            self.on_worktree(WorktreeEvent::Inspected, changes, turns, cx);
        }
        for (member, work) in found.below {
            // The member may have ended another turn while git looked. Its own word is then newer.
            let known = self.record.unmerged.get(&member);
            if known.is_some_and(|known| known.turns == work.turns && *known != work) {
                self.on_unmerged(member, work, cx);
            }
        }
    }

    /// Notes that files may have changed since the worktree was last inspected.
    /// `worktrees` is the directory that has the worktree, if that is on a worker.
    pub fn doubt_own_changes(
        &mut self,
        cause: &str,
        worktrees: Option<&Path>,
        turns: u64,
        cx: &mut Cx<'_>,
    ) {
        let Some(worktree) = &self.profile.worktree else { return };
        let known = self.own_changes().cloned().unwrap_or_default();
        let path = worktrees.map_or_else(|| worktree.path.clone(), |dir| worktree.path_in(dir));
        let changes = Changes { doubt: Some(cause.into()), path: Some(path), ..known };
        self.on_worktree(WorktreeEvent::Inspected, changes, turns, cx);
    }

    /// `changes` is what is unmerged after the event.
    pub fn on_worktree(
        &mut self,
        event: WorktreeEvent,
        changes: Changes,
        turns: u64,
        cx: &mut Cx<'_>,
    ) {
        let Profile {
            id: thread,
            team: Some(team),
            name: Some(name),
            worktree: Some(worktree),
            ..
        } = &*self.profile
        else {
            return;
        };
        let thread = *thread;
        let swept = match &event {
            WorktreeEvent::Swept { kept, .. } => {
                Some(SweptRecord { kept: kept.as_deref().cloned() })
            }
            // The reason for keeping its work has gone.
            _ if self.own_changes().is_some() && changes.is_empty() => None,
            _ => self.record.swept.clone(),
        };
        if swept != self.record.swept {
            if let Some(SweptRecord { kept }) = &swept {
                cx.emit(EventKind::WorktreeSwept { thread, kept: kept.clone() });
            }
            self.record.edit().swept = swept;
        }
        match event {
            WorktreeEvent::Inspected => match self.own_changes() {
                None if changes.is_empty() => return,
                // No event. But its ancestors are told, as they may have looked during the turn.
                Some(known) if *known == changes => {}
                Some(_) | None => {
                    cx.emit(EventKind::FilesChanged { thread, changes: changes.clone() });
                }
            },
            WorktreeEvent::Merged(changes) => cx.emit(EventKind::WorkMerged { thread, changes }),
            WorktreeEvent::MergeRefused(cause) => {
                cx.emit(EventKind::MergeRefused { thread, cause })
            }
            WorktreeEvent::Swept { discarded: None, .. } => {}
            WorktreeEvent::Swept { discarded: Some(discarded), .. } => {
                let Discarded { saved_as, files, more, .. } = discarded;
                let changes = Changes { files, more, ..Changes::default() };
                cx.emit(EventKind::WorkDiscarded { thread, changes, saved_as });
            }
        }
        let branch = worktree.branch.clone();
        let work = Unmerged { team: team.id, name: name.clone(), branch, changes, turns };
        self.on_unmerged(thread, work, cx);
    }

    pub fn on_unmerged(&mut self, member: ThreadId, work: Unmerged, cx: &mut Cx<'_>) {
        let known = &mut self.record.edit().unmerged;
        if work.changes.is_empty() {
            known.remove(&member);
        } else {
            known.insert(member, work.clone());
        }
        let signal = ThreadSignal::Unmerged { member, work: Box::new(work) };
        child::tell_parent(&self.profile, signal, cx);
    }

    fn own_changes(&self) -> Option<&Changes> {
        self.record.unmerged.get(&self.profile.id).map(|own| &own.changes)
    }
}
