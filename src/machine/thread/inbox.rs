//! A thread's unsettled items. Every change to an item goes through here, and is written here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    domain::{EventKind, Item, ItemId, ItemKind, ItemState, TeamId, ThreadId, Timestamp, TurnId},
    machine::{
        Cx,
        message::{BATCH, Draft},
        record::{Body, BodyId, Duty, ItemRecord, RunningTurn, Topic, Wake, Write},
    },
};

pub(crate) type Entry = Arc<ItemRecord>;

/// A turn holds its items' texts in memory, so it takes no further item once they are this long.
const BATCH_BYTES: usize = 4 << 20;

#[derive(Debug)]
pub(crate) struct Inbox {
    thread: ThreadId,
    member_of: Option<TeamId>,
    admitted: u64,
    pending: BTreeMap<u64, Entry>,
    /// What the running turn started with or has covered.
    taken: BTreeMap<u64, Entry>,
    /// The items of a team that is being cleaned up. No turn can start with them.
    fenced: BTreeMap<u64, Entry>,
    fence: Option<TeamId>,

    // Indexes of `pending`, so that no question asked on every step costs a scan.
    waking: BTreeSet<u64>,
    quiet: BTreeSet<u64>,
    /// The items that wait for a group or a team.
    deferred: BTreeSet<u64>,
    outcomes: BTreeSet<(ThreadId, u64)>,
    topics: BTreeSet<(Topic, u64)>,
    /// See `has_waking_non_request`, `has_waking_results` and `has_team_work`.
    non_requests: BTreeSet<u64>,
    results: BTreeSet<u64>,
    team_work: BTreeSet<u64>,
    prompts: BTreeSet<u64>,
}

impl Inbox {
    pub fn new(
        thread: ThreadId,
        member_of: Option<TeamId>,
        admitted: u64,
        fence: Option<TeamId>,
    ) -> Self {
        Self {
            thread,
            member_of,
            admitted,
            pending: BTreeMap::new(),
            taken: BTreeMap::new(),
            fenced: BTreeMap::new(),
            fence,
            waking: BTreeSet::new(),
            quiet: BTreeSet::new(),
            deferred: BTreeSet::new(),
            outcomes: BTreeSet::new(),
            topics: BTreeSet::new(),
            non_requests: BTreeSet::new(),
            results: BTreeSet::new(),
            team_work: BTreeSet::new(),
            prompts: BTreeSet::new(),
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
                self.taken.insert(seq, record.into());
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

    /// How many pending items count towards the limit.
    pub fn waking_len(&self) -> usize {
        self.waking.len()
    }

    pub fn has_waking(&self) -> bool {
        !self.waking.is_empty()
    }

    pub fn next_batch_has_request(&self) -> bool {
        self.next_batch().any(|entry| entry.wake == Wake::Now && entry.item.kind.is_request())
    }

    /// The oldest waking items, then deferred and quiet ones as far as there is room.
    fn next_batch(&self) -> impl Iterator<Item = &Entry> {
        let in_order = self.waking.iter().chain(&self.deferred).chain(&self.quiet);
        let mut bytes = 0;
        in_order.take(BATCH).map(|seq| &self.pending[seq]).take_while(move |entry| {
            let has_room = bytes < BATCH_BYTES;
            bytes += entry.text.bytes();
            has_room
        })
    }

    /// Whether a waking item is pending that is not a request or a question, each of which gets a
    /// reply of its own.
    pub fn has_waking_non_request(&self) -> bool {
        !self.non_requests.is_empty()
    }

    /// Whether a waking item is pending that the thread has waited for: an outcome, an answer, a
    /// reminder, a check's refusal, or word that its team is at rest.
    pub fn has_waking_results(&self) -> bool {
        !self.results.is_empty()
    }

    /// Whether a waking item is pending that gives the thread a duty to its lead.
    pub fn has_team_work(&self) -> bool {
        !self.team_work.is_empty()
    }

    pub fn has_prompt(&self) -> bool {
        !self.prompts.is_empty()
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

    /// The numbers of the pending outcomes of these children, or of all, in order.
    pub fn outcomes_of(&self, children: Option<&[ThreadId]>) -> Vec<u64> {
        let of_child = |child: &ThreadId| self.outcomes.range((*child, 0)..=(*child, u64::MAX));
        let mut seqs: Vec<_> = match children {
            Some(children) => children.iter().flat_map(of_child).map(|(_, seq)| *seq).collect(),
            None => self.outcomes.iter().map(|(_, seq)| *seq).collect(),
        };
        seqs.sort_unstable();
        seqs
    }

    pub fn on_topic(&self, topic: &Topic) -> impl Iterator<Item = &Entry> + use<'_> {
        let range = (topic.clone(), 0)..=(topic.clone(), u64::MAX);
        self.topics.range(range).map(|(_, seq)| &self.pending[seq])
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
            exchange_count: _,
            approves: _,
            asks,
            answers,
            for_host,
            question,
            reply_schema,
        } = draft;
        let item = Item {
            id,
            kind,
            from,
            from_name,
            team,
            redelivered: false,
            outcome,
            asks,
            answers,
            question,
            reply_schema,
        };
        let text = Body::store(BodyId(self.thread.0, id.seq), text, &mut cx.step.writes);
        self.store(
            ItemRecord {
                item,
                text,
                at: cx.now,
                wake,
                state: ItemState::Pending,
                settled_at: None,
                steered: false,
                tried_by: None,
                must_not_return: false,
                topic,
                for_host,
                answered: false,
            },
            cx,
        );
        cx.emit(EventKind::ItemAdmitted { item: id, kind, from, wakes: wake == Wake::Now });
        id
    }

    /// Hands the next batch to a new turn. Their rows are not rewritten: the turn lists them.
    pub fn take_batch(&mut self) -> Vec<Entry> {
        let mut seqs = seqs(self.next_batch());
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
        record.state = ItemState::Pending;
        record.steered = false;
        change(&mut record);
        self.store(record, cx);
    }

    /// Removes the pending items that match. This scans them all.
    pub fn remove_where(&mut self, matches: impl Fn(&ItemRecord) -> bool) -> Vec<Entry> {
        let seqs = seqs(self.pending.values().filter(|entry| matches(entry)));
        self.remove_all(seqs)
    }

    pub fn remove_deferred(&mut self, matches: impl Fn(&ItemRecord) -> bool) -> Vec<Entry> {
        let deferred = self.deferred.iter().map(|seq| &self.pending[seq]);
        self.remove_all(seqs(deferred.filter(|entry| matches(entry))))
    }

    /// Removes the oldest quiet items, as far as there are more than `most`.
    pub fn remove_quiet_beyond(&mut self, most: usize) -> Vec<Entry> {
        let excess = self.quiet.len().saturating_sub(most);
        self.remove_all(self.quiet.iter().take(excess).copied().collect())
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

    /// Removes the item that was just admitted.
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
        self.index(&entry, true);
        self.pending.insert(seq, entry);
    }

    fn remove(&mut self, seq: u64) -> Option<Entry> {
        let entry = self.pending.remove(&seq)?;
        self.index(&entry, false);
        Some(entry)
    }

    /// Adds an item to each index that it belongs in, or takes it out of them.
    fn index(&mut self, record: &ItemRecord, add: bool) {
        fn set<T: Ord>(index: &mut BTreeSet<T>, value: T, add: bool) {
            if add {
                index.insert(value);
            } else {
                index.remove(&value);
            }
        }

        let item = &record.item;
        let seq = item.id.seq;
        let wakes = record.wake == Wake::Now;
        let is_result = item.outcome.is_some()
            || item.answers.is_some()
            || item.question.is_some()
            || matches!(record.topic, Some(Topic::Rest | Topic::FollowUp));
        let is_team_work =
            self.member_of.is_some_and(|team| Duty::for_item(record, team) != Duty::None);
        for (index, belongs) in [
            (&mut self.waking, wakes),
            (&mut self.quiet, record.wake == Wake::Never),
            (&mut self.deferred, matches!(record.wake, Wake::WithGroup | Wake::WithTeam)),
            (&mut self.non_requests, wakes && !item.kind.is_request() && !item.asks),
            (&mut self.results, wakes && is_result),
            (&mut self.team_work, is_team_work),
            (&mut self.prompts, item.kind == ItemKind::Prompt),
        ] {
            if belongs {
                set(index, seq, add);
            }
        }
        if let Some(outcome) = &item.outcome {
            set(&mut self.outcomes, (outcome.thread, seq), add);
        }
        if let Some(topic) = &record.topic {
            set(&mut self.topics, (topic.clone(), seq), add);
        }
    }
}

pub(super) fn seqs<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u64> {
    entries.map(|entry| entry.item.id.seq).collect()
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
        record.state = state;
        record.settled_at = Some(cx.now);
        cx.write(Write::Item(entry));
    }
    for (state, items) in by_state {
        cx.emit(EventKind::ItemsSettled { items, state });
    }
}
