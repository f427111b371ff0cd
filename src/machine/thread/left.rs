//! What a thread's work leaves undone: open tasks, unmerged changes and refused actions.
//!
//! The team tells a thread of its tasks, and whoever runs git tells a member of its changes. So an
//! outcome can list them in the step that ends its requests, without asking anybody.

use std::sync::Arc;

use super::{Inspection, Signal, Thread, WorktreeEvent};
use crate::{
    domain::{Changes, EventKind, LISTED, Left, LeftKind, TaskId, TaskStatus, TeamId, ThreadId},
    machine::{
        Cx,
        record::{Leading, Unmerged},
    },
};

impl Thread {
    /// All that is left, for an outcome.
    pub(super) fn left(&self) -> Vec<Left> {
        let facts = &self.record.loose_ends;
        let mut left = self.left_by_others();
        left.extend(facts.unmerged.get(&self.id()).map(|own| unmerged(self.id(), own)));
        left.extend(facts.denied.iter().cloned().map(Left::denied));
        left
    }

    /// What the thread itself may not know is left: tasks, and the changes of members below it.
    pub(super) fn left_by_others(&self) -> Vec<Left> {
        let facts = &self.record.loose_ends;
        let tasks = facts.tasks.values().flat_map(|tasks| tasks.iter().cloned());
        let below = facts.unmerged.iter().filter(|(member, _)| **member != self.id());
        tasks.chain(below.map(|(member, work)| unmerged(*member, work))).collect()
    }

    /// A task that is blocked is no fault of its assignee's.
    pub(super) fn has_untold_loose_end(&self) -> bool {
        self.left().iter().any(|left| {
            !matches!(left.kind, LeftKind::Task { status: TaskStatus::Blocked, .. })
                && !self.record.loose_ends.told.contains(left)
        })
    }

    pub(super) fn mark_told(&mut self) {
        if self.profile.team.is_some() {
            self.record.edit().loose_ends.told = self.left();
        }
    }

    /// Forgets what only the work that has just ended had to answer for: its refusals, and the tasks
    /// of teams that are cleaned up or led below it, which it cannot end.
    pub(super) fn forget_finished_work(&mut self) {
        self.forget_denials();
        let led = self.record.led.as_ref().filter(|(_, leading)| *leading != Leading::Retired);
        let teams = [self.member_of(), led.map(|(team, _)| team.id)];
        let is_live = |team: &TeamId| teams.contains(&Some(*team));
        let facts = &self.record.loose_ends;
        if !facts.may_be_retried && !facts.tasks.keys().all(is_live) {
            self.record.edit().loose_ends.tasks.retain(|team, _| is_live(team));
        }
    }
}

// Tasks and refusals.
impl Thread {
    /// A board that is led here or below is part of the parent's job too.
    pub(super) fn on_open_tasks(&mut self, team: TeamId, tasks: Arc<[Left]>, cx: &mut Cx<'_>) {
        if let Some(parent) = self.profile.parent.filter(|_| self.member_of() != Some(team)) {
            let tasks = tasks.iter().map(|task| task.under(self.id())).collect();
            cx.signal(parent, Signal::OpenTasks { team, tasks });
        }
        let boards = &mut self.record.edit().loose_ends.tasks;
        if tasks.is_empty() {
            boards.remove(&team);
        } else {
            boards.insert(team, tasks);
        }
    }

    /// The tasks that it has claimed as a member, and not ended.
    pub(super) fn claimed_tasks(&self) -> Vec<TaskId> {
        let own = self.member_of().and_then(|team| self.record.loose_ends.tasks.get(&team));
        let claimed = |left: &Left| match left.kind {
            LeftKind::Task { task, status: TaskStatus::InProgress, .. } => Some(task),
            _ => None,
        };
        own.iter().flat_map(|tasks| tasks.iter()).filter_map(claimed).collect()
    }

    /// Notes what the running turn was told when it asked for permission.
    pub(super) fn note_permission(&mut self, title: String, allowed: bool) {
        if allowed {
            return self.forget_denials();
        }
        let denied = &mut self.record.edit().loose_ends.denied;
        denied.retain(|other| *other != title);
        if denied.len() == LISTED {
            denied.remove(0);
        }
        denied.push(title);
    }

    /// The turn goes on with a tool of its agent's own, unless that is the very one it was denied.
    pub(super) fn note_own_tool(&mut self, title: &str) {
        // A title in a report of progress may be cut.
        if !self.record.loose_ends.denied.iter().any(|denied| denied.starts_with(title)) {
            self.forget_denials();
        }
    }

    pub(super) fn forget_denials(&mut self) {
        if !self.record.loose_ends.denied.is_empty() {
            self.record.edit().loose_ends.denied.clear();
        }
    }
}

// Unmerged changes. A member's are known to it and to all its ancestors.
impl Thread {
    pub(super) fn on_inspected(&mut self, found: Inspection, cx: &mut Cx<'_>) {
        self.in_turn.inspected = true;
        if let Some(changes) = found.own {
            self.on_worktree(WorktreeEvent::Inspected, changes, cx);
        }
        for (member, work) in found.below {
            // If the member has ended another turn meanwhile, its own word is the newer.
            let known = self.record.loose_ends.unmerged.get(&member);
            if known.is_some_and(|known| known.turns == work.turns && *known != work) {
                self.on_unmerged(member, work, cx);
            }
        }
    }

    /// Notes that files may have changed since the worktree was last inspected.
    pub(super) fn doubt_own_changes(&mut self, cause: &str, cx: &mut Cx<'_>) {
        let Some(worktree) = &self.profile.worktree else { return };
        let known = self.own_changes().cloned().unwrap_or_default();
        let changes =
            Changes { doubt: Some(cause.into()), path: Some(worktree.path.clone()), ..known };
        self.on_worktree(WorktreeEvent::Inspected, changes, cx);
    }

    pub(super) fn on_worktree(&mut self, event: WorktreeEvent, changes: Changes, cx: &mut Cx<'_>) {
        let (thread, profile) = (self.id(), self.profile.clone());
        let (Some(team), Some(name), Some(worktree)) =
            (&profile.team, &profile.name, &profile.worktree)
        else {
            return;
        };
        match event {
            WorktreeEvent::Inspected => match self.own_changes() {
                None if changes.is_empty() => return,
                // Its ancestors are told all the same: they may have looked in mid-turn.
                Some(known) if *known == changes => {}
                Some(_) | None => {
                    cx.emit(EventKind::FilesChanged { thread, changes: changes.clone() })
                }
            },
            WorktreeEvent::Merged(changes) => cx.emit(EventKind::WorkMerged { thread, changes }),
            WorktreeEvent::MergeRefused(cause) => {
                cx.emit(EventKind::MergeRefused { thread, cause })
            }
            WorktreeEvent::Swept { discarded } if discarded.files.is_empty() => {}
            WorktreeEvent::Swept { discarded } => {
                cx.emit(EventKind::WorkDiscarded { thread, changes: discarded })
            }
        }
        let (name, branch, turns) = (name.clone(), worktree.branch.clone(), self.record.turns);
        self.on_unmerged(thread, Unmerged { team: team.id, name, branch, changes, turns }, cx);
    }

    pub(super) fn on_unmerged(&mut self, member: ThreadId, work: Unmerged, cx: &mut Cx<'_>) {
        let known = &mut self.record.edit().loose_ends.unmerged;
        if work.changes.is_empty() {
            known.remove(&member);
        } else {
            known.insert(member, work.clone());
        }
        if let Some(parent) = self.profile.parent {
            cx.signal(parent, Signal::Unmerged { member, work: Box::new(work) });
        }
    }

    fn own_changes(&self) -> Option<&Changes> {
        self.record.loose_ends.unmerged.get(&self.id()).map(|own| &own.changes)
    }
}

fn unmerged(member: ThreadId, work: &Unmerged) -> Left {
    Left::unmerged(work.team, work.name.clone(), member, work.branch.clone(), work.changes.clone())
}
