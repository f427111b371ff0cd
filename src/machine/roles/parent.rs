//! A parent knows its children and what each owes it, and decides whether an outcome wakes it.

use std::collections::{BTreeMap, BTreeSet};

use super::count_down;
use crate::{
    domain::{LeftKind, OutcomeStatus, Provenance, Sender, ThreadId},
    machine::{
        Cx,
        message::{Draft, NewsKind, OutcomeNotice, ThreadSignal},
        record::{ChildRecord, Topic, Wake},
        thread::Inbox,
        tracked::Tracked,
    },
};

#[derive(Debug)]
pub(crate) struct Parent {
    children: Tracked<BTreeMap<ThreadId, ChildRecord>>,
}

impl Parent {
    pub fn load(children: BTreeMap<ThreadId, ChildRecord>) -> Self {
        Self { children: Tracked::new(children) }
    }

    pub fn record(&self) -> BTreeMap<ThreadId, ChildRecord> {
        self.children.clone()
    }

    pub fn take_changed(&mut self) -> bool {
        self.children.take_changed()
    }

    pub fn children(&self) -> Vec<ThreadId> {
        self.children.keys().copied().collect()
    }

    pub fn has_children(&self) -> bool {
        !self.children.is_empty()
    }

    /// The children that have yet to end a request of the parent's.
    pub fn owing(&self) -> impl Iterator<Item = ThreadId> + Clone {
        self.children.iter().filter(|(_, child)| child.open > 0).map(|(id, _)| *id)
    }

    pub fn signal_children(&self, signal: &ThreadSignal, cx: &mut Cx<'_>) {
        for child in self.children.keys() {
            cx.signal(*child, signal.clone());
        }
    }

    /// `asked` is whether the child's first request is the parent's own, and not the host's.
    pub fn adopt(&mut self, child: ThreadId, group: Option<String>, asked: bool) {
        self.children.edit().insert(child, ChildRecord { open: usize::from(asked), group });
    }

    pub fn on_request_admitted(&mut self, child: ThreadId) {
        self.children.edit().entry(child).or_default().open += 1;
    }

    /// The child has stopped, and so have all its descendants.
    pub fn forget(&mut self, child: ThreadId) {
        self.children.edit().remove(&child);
    }

    /// Counts the requests as ended, and returns the item that tells the parent's agent so.
    pub fn on_outcome(&mut self, notice: OutcomeNotice) -> Draft {
        let from = notice.provenance.thread;
        let mut group = None;
        if let Some(child) = self.children.edit().get_mut(&from) {
            count_down(&mut child.open, notice.asked);
            group = child.group.clone();
        }
        let wake = wake_for(&notice, group.is_some());
        let OutcomeNotice { provenance, text, team, exchange_count, .. } = notice;
        let kind = provenance.status.kind();
        Draft {
            from_name: provenance.name.clone(),
            team,
            wake,
            topic: group.map(Topic::Group),
            exchange_count: (wake != Wake::Never).then_some(exchange_count),
            outcome: Some(provenance),
            ..Draft::new(kind, Sender::Thread(from), text)
        }
    }

    /// Lets deferred items wake the thread: the successes of each group that has finished and, if
    /// its team is at rest, its members' replies.
    pub fn wake_deferred(
        &self,
        inbox: &mut Inbox,
        at_work: &BTreeSet<ThreadId>,
        is_in_turn: bool,
        cx: &mut Cx<'_>,
    ) {
        let released = inbox.remove_deferred(|record| match (record.wake, &record.topic) {
            // A lead's turn may yet give tasks to the members that it has just spawned.
            (Wake::WithGroup, _) if is_in_turn && record.item.team.is_some() => false,
            (Wake::WithGroup, Some(Topic::Group(name))) => !self.is_group_busy(name, at_work),
            _ => at_work.is_empty(),
        });
        for entry in released {
            inbox.put_back(entry, |record| record.wake = Wake::Now, cx);
        }
    }

    fn is_group_busy(&self, name: &str, at_work: &BTreeSet<ThreadId>) -> bool {
        let mut group =
            self.children.iter().filter(|(_, child)| child.group.as_deref() == Some(name));
        group.any(|(id, child)| child.open > 0 || at_work.contains(id))
    }
}

/// Whether an outcome wakes the parent. This is the table under "Outcomes" in `docs/model.md`.
fn wake_for(notice: &OutcomeNotice, in_group: bool) -> Wake {
    let Provenance { thread, requests, status, left, .. } = &notice.provenance;
    let succeeded = *status == OutcomeStatus::Completed;
    let was_denied = left.iter().any(|left| matches!(left.kind, LeftKind::Denied { .. }));
    let is_first_request = requests.contains(&thread.spawn_request());
    let has_nothing_to_say = notice.text.trim().is_empty() && !was_denied && !is_first_request;
    match notice.news {
        NewsKind::Parked | NewsKind::TeamWorkLost => Wake::Now,
        NewsKind::ReplyToTeam => Wake::WithTeam,
        NewsKind::NotNews => Wake::Never,
        NewsKind::Ordinary if notice.asked == 0 => Wake::Never,
        NewsKind::Ordinary if succeeded && has_nothing_to_say => Wake::Never,
        NewsKind::Ordinary if succeeded && in_group => Wake::WithGroup,
        NewsKind::Ordinary => Wake::Now,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::test_rig::{ALICE, BOB, LEAD, Rig};

    /// The success of the child's second request, which the parent made.
    fn success(thread: ThreadId, text: &str) -> OutcomeNotice {
        let (requests, status) = (vec![thread.item(2)], OutcomeStatus::Completed);
        OutcomeNotice {
            provenance: Provenance {
                value: None,
                thread,
                name: None,
                requests,
                turn: None,
                status,
                left: vec![],
            },
            text: text.into(),
            team: None,
            asked: 1,
            news: NewsKind::Ordinary,
            exchange_count: 1,
        }
    }

    #[test]
    fn an_outcome_wakes_only_if_it_is_news() {
        type Change = fn(&mut OutcomeNotice);
        let cases: [(&str, &str, Change, Wake); 8] = [
            ("a result", "done", |_| {}, Wake::Now),
            ("the host's request", "done", |notice| notice.asked = 0, Wake::Never),
            ("an empty reply", " ", |_| {}, Wake::Never),
            ("an empty first reply", "", |notice| notice.provenance.requests[0].seq = 1, Wake::Now),
            ("a failure", "", |notice| notice.provenance.status = OutcomeStatus::Failed, Wake::Now),
            ("a forced stop", "cut", |notice| notice.news = NewsKind::NotNews, Wake::Never),
            ("parking", "", |notice| notice.news = NewsKind::Parked, Wake::Now),
            ("a task's end", "ok", |notice| notice.news = NewsKind::ReplyToTeam, Wake::WithTeam),
        ];
        for (what, text, change, wake) in cases {
            let mut notice = success(ALICE, text);
            change(&mut notice);
            assert_eq!(wake_for(&notice, false), wake, "{what}");
        }
    }

    #[test]
    fn a_child_owes_until_each_request_has_ended() {
        let mut parent = Parent::load(BTreeMap::new());
        parent.adopt(ALICE, None, true);
        parent.adopt(BOB, None, false);
        parent.on_request_admitted(ALICE);

        parent.on_outcome(success(ALICE, "one"));
        assert_eq!(Vec::from_iter(parent.owing()), [ALICE]);
        parent.on_outcome(success(ALICE, "two"));
        assert_eq!((parent.owing().next(), parent.children()), (None, vec![ALICE, BOB]));
    }

    #[test]
    fn a_groups_successes_wake_together() {
        let (mut rig, mut parent) = (Rig::new(), Parent::load(BTreeMap::new()));
        let mut inbox = Inbox::new(LEAD, None, 0, None);
        parent.adopt(ALICE, Some("review".into()), true);
        parent.adopt(BOB, Some("review".into()), true);
        for (child, waking) in [(ALICE, 0), (BOB, 2)] {
            let draft = parent.on_outcome(success(child, "done"));
            rig.run(|cx| {
                inbox.admit(draft, cx);
                parent.wake_deferred(&mut inbox, &BTreeSet::new(), false, cx);
            });
            assert_eq!(inbox.waking_len(), waking);
        }
    }
}
