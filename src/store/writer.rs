//! The single writer. It commits all that queued up during the previous sync with one more.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Commit, Halt,
    backend::{Backend, Batch, Bytes, Range, Rows},
    format::{self, Table},
};
use crate::{
    domain::{Error, Event, Result},
    machine::{Ids, record::Write},
};

/// A batch closes at the first commit that takes it past this many keys. sled leaks memory on
/// batches of a few thousand.
const BATCH_KEYS: usize = 500;
/// The most jobs that share a sync, so that a backlog still gets its replies piece by piece.
const GROUP_JOBS: usize = 8192;

pub(super) enum Job {
    Commit(Commit),
    Read(Vec<Range>, Reader),
}

type Reader = oneshot::Sender<Result<Vec<Rows>>>;

pub(super) struct Writer {
    backend: Box<dyn Backend>,
    ids: Arc<Ids>,
    stored_id: u64,
    next_event: u64,
    last_event: watch::Sender<u64>,
}

/// Commits that become one batch. Only the last write to each key is ever encoded.
#[derive(Default)]
struct Draft {
    writes: HashMap<Bytes, Write>,
    events: Vec<Event>,
}

impl Draft {
    fn add(&mut self, write: Write) {
        match (self.writes.entry(format::key(&write)), write) {
            // A signal that is sent and handled within one batch need not touch the disk.
            (Entry::Occupied(sent), Write::Signal(_, None)) => drop(sent.remove()),
            (entry, write) => drop(entry.insert_entry(write)),
        }
    }
}

impl Writer {
    pub async fn open(mut backend: Box<dyn Backend>) -> Result<Self> {
        match Self::counters(&mut *backend).await {
            Ok((stored_id, last_event)) => Ok(Self {
                backend,
                ids: Ids::after(stored_id).into(),
                stored_id,
                next_event: last_event + 1,
                last_event: watch::Sender::new(last_event),
            }),
            Err(error) => {
                backend.close().await;
                Err(error)
            }
        }
    }

    /// The last id and the last event's number. An empty database is made a store.
    async fn counters(backend: &mut dyn Backend) -> Result<(u64, u64)> {
        let any = Range::between(Vec::new(), vec![u8::MAX]).limit(1);
        let ranges =
            vec![Range::one(Table::Ids.key(&[])), Table::Events.under(&[]).last_only(), any];
        let rows = backend.scan(ranges).await?;
        let last_id = match (rows[0].first(), rows[2].is_empty()) {
            (Some(row), _) => format::decode(row)?,
            (None, true) => {
                backend
                    .commit(vec![vec![(Table::Ids.key(&[]), Some(format::encode(&0)?))]])
                    .await?;
                0
            }
            (None, false) => {
                return Err(Error::Storage("this database is not a teamwake store".into()));
            }
        };
        Ok((last_id, rows[1].first().map_or(Ok(0), |(key, _)| format::number(key, 0))?))
    }

    pub fn ids(&self) -> Arc<Ids> {
        self.ids.clone()
    }

    pub fn last_event(&self) -> watch::Receiver<u64> {
        self.last_event.subscribe()
    }

    pub async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Job>, halt: Arc<Halt>) {
        let mut jobs = Vec::new();
        loop {
            let round = async {
                if queue.recv_many(&mut jobs, GROUP_JOBS).await == 0 {
                    return Err(Error::Closed);
                }
                self.serve(&mut jobs, &halt).await
            };
            match halt.token.run_until_cancelled(round).await {
                Some(Ok(())) => {}
                Some(Err(_)) | None => break,
            }
        }
        halt.trigger(Error::Closed);
        drop((queue, jobs));
        self.backend.close().await;
    }

    async fn serve(&mut self, jobs: &mut Vec<Job>, halt: &Halt) -> Result<()> {
        let (mut drafts, mut callbacks, mut reads) = (vec![], vec![], vec![]);
        let mut draft = Draft::default();
        for job in jobs.drain(..) {
            match job {
                Job::Read(ranges, reader) => reads.push((ranges, reader)),
                Job::Commit(Commit { writes, events, at, then }) => {
                    writes.into_iter().for_each(|write| draft.add(write));
                    for kind in events {
                        draft.events.push(Event { seq: self.next_event, at, kind });
                        self.next_event += 1;
                    }
                    callbacks.extend(then);
                    if draft.writes.len() >= BATCH_KEYS {
                        drafts.push(std::mem::take(&mut draft));
                    }
                }
            }
        }
        drafts.push(draft);

        if let Err(error) = self.commit(drafts).await {
            tracing::error!(%error, "a commit failed, so nothing more is accepted");
            // Before the callbacks are dropped, so that their callers learn the cause.
            halt.trigger(error.clone());
            return Err(error);
        }
        let last = self.next_event - 1;
        self.last_event.send_if_modified(|known| std::mem::replace(known, last) != last);
        callbacks.into_iter().for_each(|then| then());
        self.read(reads).await;
        Ok(())
    }

    async fn commit(&mut self, drafts: Vec<Draft>) -> Result<()> {
        let drafts = drafts
            .into_iter()
            .filter(|draft| !(draft.writes.is_empty() && draft.events.is_empty()));
        let batches = drafts.map(|draft| self.encode(draft)).collect::<Result<Vec<_>>>()?;
        if batches.is_empty() { Ok(()) } else { self.backend.commit(batches).await }
    }

    fn encode(&mut self, draft: Draft) -> Result<Batch> {
        let mut batch = Batch::with_capacity(draft.writes.len() + 2);
        for (key, write) in draft.writes {
            batch.push((key, format::value(&write)?));
        }
        if let Some(last) = draft.events.last() {
            batch.push((Table::Events.key(&[last.seq]), Some(format::encode(&draft.events)?)));
        }
        // An id is taken before the commit that uses it is queued, so this covers them all.
        let last_id = self.ids.last();
        if std::mem::replace(&mut self.stored_id, last_id) != last_id {
            batch.push((Table::Ids.key(&[]), Some(format::encode(&last_id)?)));
        }
        Ok(batch)
    }

    async fn read(&mut self, reads: Vec<(Vec<Range>, Reader)>) {
        let ranges: Vec<_> = reads.iter().flat_map(|(ranges, _)| ranges.iter().cloned()).collect();
        let rows = if ranges.is_empty() { Ok(Vec::new()) } else { self.backend.scan(ranges).await };
        let mut rows = rows.map(Vec::into_iter);
        for (ranges, reader) in reads {
            let own = rows.as_mut().map(|rows| rows.take(ranges.len()).collect());
            let _ = reader.send(own.map_err(|error| error.clone()));
        }
    }
}
