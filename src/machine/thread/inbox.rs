//! A thread's unsettled items. Every change to an item goes through here, and is written here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::Draft;
use crate::{
    domain::{EventKind, Item, ItemId, ItemKind, ItemState, TeamId, ThreadId, Timestamp, TurnId},
    machine::{
        Cx,
        record::{ItemRecord, RunningTurn, Wake, Write},
    },
};

pub(super) type Entry = Arc<ItemRecord>;

/// The most items that a turn starts with, or that a tool returns at once.
pub(crate) const BATCH: usize = 100;

#[derive(Debug)]
pub(super) struct Inbox {
    thread: ThreadId,
    admitted: u64,
    pending: BTreeMap<u64, Entry>,
    /// What the running turn started with or has covered.
    taken: BTreeMap<u64, Entry>,
    /// The items of a team that is being cleaned up. No turn can start with them.
    fenced: BTreeMap<u64, Entry>,
    fence: Option<TeamId>,

    // Indexes of `pending`, so that no question asked on every step costs a scan.
    waking: BTreeSet<u64>,
    /// Outcomes, and items that wait for a group, a team or a task.
    special: BTreeSet<u64>,
    waking_news: usize,
    prompts: usize,
}

impl Inbox {
    pub fn new(thread: ThreadId, admitted: u64, fence: Option<TeamId>) -> Self {
        Self {
            thread,
            admitted,
            pending: BTreeMap::new(),
            taken: BTreeMap::new(),
            fenced: BTreeMap::new(),
            fence,
            waking: BTreeSet::new(),
            special: BTreeSet::new(),
            waking_news: 0,
            prompts: 0,
        }
    }

    /// Puts a stored row back where it was.
    pub fn restore(&mut self, record: ItemRecord, turn: Option<&RunningTurn>) {
        let seq = record.item.id.seq;
        self.admitted = self.admitted.max(seq);
        match record.state {
            ItemState::Pending if !turn.is_some_and(|turn| turn.items.contains(&seq)) => {
                self.insert(record.into());
            }
            ItemState::Pending | ItemState::InTurn { .. } => {
                drop(self.taken.insert(seq, record.into()))
            }
            ItemState::Delivered { .. } | ItemState::Covered { .. } | ItemState::Dropped { .. } => {
            }
        }
    }

    pub fn admitted(&self) -> u64 {
        self.admitted
    }

    /// The number of the oldest item that is not settled.
    pub fn floor(&self) -> u64 {
        let firsts = [&self.pending, &self.taken, &self.fenced].map(|items| items.keys().next());
        firsts.into_iter().flatten().copied().min().unwrap_or(self.admitted + 1)
    }

    pub fn len(&self) -> usize {
        self.pending.len()
    }

    pub fn has_waking(&self) -> bool {
        !self.waking.is_empty()
    }

    pub fn next_batch_has_request(&self) -> bool {
        self.waking_after(0).take(BATCH).any(|entry| entry.item.kind.is_request())
    }

    /// Whether a waking item other than a new request is pending.
    pub fn has_waking_news(&self) -> bool {
        self.waking_news > 0
    }

    pub fn has_prompt(&self) -> bool {
        self.prompts > 0
    }

    /// When the oldest waking item was admitted.
    pub fn waking_since(&self) -> Option<Timestamp> {
        self.waking.first().map(|seq| self.pending[seq].at)
    }

    pub fn get(&self, seq: u64) -> Option<&Entry> {
        self.pending.get(&seq)
    }

    pub fn pending_after(&self, seq: u64) -> impl Iterator<Item = &Entry> {
        self.pending.range(seq.saturating_add(1)..).map(|(_, entry)| entry)
    }

    pub fn waking_after(&self, seq: u64) -> impl Iterator<Item = &Entry> {
        self.waking.range(seq + 1..).map(|seq| &self.pending[seq])
    }

    /// The pending outcomes, and the items that are held or can be withdrawn.
    pub fn special(&self) -> impl Iterator<Item = &Entry> {
        self.special.iter().map(|seq| &self.pending[seq])
    }

    pub fn taken(&self) -> impl Iterator<Item = &Entry> {
        self.taken.values()
    }

    pub fn admit(&mut self, draft: Draft, cx: &mut Cx<'_>) -> ItemId {
        self.admitted += 1;
        let id = self.thread.item(self.admitted);
        let Draft {
            kind,
            from,
            from_name,
            team,
            text,
            wake,
            outcome,
            topic,
            volley: _,
            approves: _,
        } = draft;
        let item = Item { id, kind, from, from_name, team, redelivered: false, outcome };
        let (state, tried_by, spent) = (ItemState::Pending, None, false);
        self.store(
            ItemRecord {
                item,
                text,
                at: cx.now,
                wake,
                state,
                settled_at: None,
                steered: false,
                tried_by,
                spent,
                topic,
            },
            cx,
        );
        cx.emit(EventKind::ItemAdmitted { item: id, kind, from, wakes: wake == Wake::Now });
        id
    }

    /// Hands the oldest waking items to a new turn, and the oldest quiet ones as far as there is
    /// room. Their rows are not rewritten: the turn lists them.
    pub fn take_batch(&mut self) -> Vec<Entry> {
        let quiet = self.pending.keys().filter(|seq| !self.waking.contains(seq));
        let mut seqs: Vec<_> = self.waking.iter().chain(quiet).take(BATCH).copied().collect();
        seqs.sort_unstable();
        let entries = self.remove_all(seqs);
        self.taken.extend(entries.iter().map(|entry| (entry.item.id.seq, entry.clone())));
        entries
    }

    /// Hands items that were removed to the running turn, which has read them through a tool.
    pub fn cover(&mut self, entries: Vec<Entry>, turn: TurnId, cx: &mut Cx<'_>) {
        for mut entry in entries {
            Arc::make_mut(&mut entry).state = ItemState::InTurn { turn };
            cx.write(Write::Item(entry.clone()));
            self.taken.insert(entry.item.id.seq, entry);
        }
    }

    /// Changes those of the running turn's items that match.
    pub fn change_taken(
        &mut self,
        matches: impl Fn(&ItemRecord) -> bool,
        change: impl Fn(&mut ItemRecord),
        cx: &mut Cx<'_>,
    ) {
        for entry in self.taken.values_mut().filter(|entry| matches(entry)) {
            change(Arc::make_mut(entry));
            cx.write(Write::Item(entry.clone()));
        }
    }

    /// Takes back all that the running turn has. The caller settles or returns each item.
    pub fn untake_all(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.taken).into_values().collect()
    }

    pub fn untake(&mut self, seq: u64) -> Option<Entry> {
        self.taken.remove(&seq)
    }

    /// Makes an item pending again, after `change`.
    pub fn put_back(
        &mut self,
        entry: Entry,
        change: impl FnOnce(&mut ItemRecord),
        cx: &mut Cx<'_>,
    ) {
        let mut record = Arc::unwrap_or_clone(entry);
        (record.state, record.steered) = (ItemState::Pending, false);
        change(&mut record);
        self.store(record, cx);
    }

    /// Removes the pending items that match. This scans them all.
    pub fn remove_where(&mut self, matches: impl Fn(&ItemRecord) -> bool) -> Vec<Entry> {
        let seqs = seqs(self.pending.values().filter(|entry| matches(entry)));
        self.remove_all(seqs)
    }

    pub fn remove_special(&mut self, matches: impl Fn(&ItemRecord) -> bool) -> Vec<Entry> {
        let seqs = seqs(self.special().filter(|entry| matches(entry)));
        self.remove_all(seqs)
    }

    pub fn remove_all(&mut self, seqs: Vec<u64>) -> Vec<Entry> {
        seqs.into_iter().filter_map(|seq| self.remove(seq)).collect()
    }

    /// Keeps a team's items, those to come included, away from every turn.
    pub fn fence(&mut self, team: TeamId) {
        self.fence = Some(team);
        for entry in self.remove_where(|record| record.item.team == Some(team)) {
            self.insert(entry);
        }
    }

    pub fn remove_newest(&mut self) -> Vec<Entry> {
        self.remove(self.admitted)
            .or_else(|| self.fenced.remove(&self.admitted))
            .into_iter()
            .collect()
    }

    pub fn remove_fenced(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.fenced).into_values().collect()
    }

    fn store(&mut self, record: ItemRecord, cx: &mut Cx<'_>) {
        let entry = Arc::new(record);
        cx.write(Write::Item(entry.clone()));
        self.insert(entry);
    }

    fn insert(&mut self, entry: Entry) {
        let seq = entry.item.id.seq;
        if self.fence.is_some() && entry.item.team == self.fence {
            self.fenced.insert(seq, entry);
            return;
        }
        if entry.wake == Wake::Now {
            self.waking.insert(seq);
        }
        if entry.item.outcome.is_some() || entry.topic.is_some() {
            self.special.insert(seq);
        }
        self.counters(&entry).for_each(|counter| *counter += 1);
        self.pending.insert(seq, entry);
    }

    fn remove(&mut self, seq: u64) -> Option<Entry> {
        let entry = self.pending.remove(&seq)?;
        self.waking.remove(&seq);
        self.special.remove(&seq);
        self.counters(&entry).for_each(|counter| *counter -= 1);
        Some(entry)
    }

    fn counters(&mut self, record: &ItemRecord) -> impl Iterator<Item = &mut usize> + use<'_> {
        let is_request = record.item.kind.is_request();
        [
            (record.wake == Wake::Now && !is_request).then_some(&mut self.waking_news),
            (record.item.kind == ItemKind::Prompt).then_some(&mut self.prompts),
        ]
        .into_iter()
        .flatten()
    }
}

pub(super) fn seqs<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u64> {
    entries.map(|entry| entry.item.id.seq).collect()
}

pub(super) fn is_open_request(record: &ItemRecord) -> bool {
    record.item.kind.is_request() && !record.spent
}

/// Gives items that were removed from the inbox their final states.
pub(super) fn settle(
    entries: Vec<Entry>,
    state: impl Fn(&ItemRecord) -> ItemState,
    cx: &mut Cx<'_>,
) {
    let mut by_state: Vec<(ItemState, Vec<ItemId>)> = Vec::new();
    for mut entry in entries {
        let state = state(&entry);
        match by_state.iter_mut().find(|(other, _)| *other == state) {
            Some((_, items)) => items.push(entry.item.id),
            None => by_state.push((state, vec![entry.item.id])),
        }
        let record = Arc::make_mut(&mut entry);
        (record.state, record.settled_at) = (state, Some(cx.now));
        cx.write(Write::Item(entry));
    }
    for (state, items) in by_state {
        cx.emit(EventKind::ItemsSettled { items, state });
    }
}
