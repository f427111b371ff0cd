//! The single writer. It commits all that queued up during the previous sync with one more.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::Instant,
};

use super::{
    Commit, Halt, Tally,
    backend::{Backend, Batch, Range, Reader, Rows},
    format::{self, Table},
};
use crate::{
    domain::{Error, Event, Result},
    machine::{Ids, record::Write},
};

/// The most events in one row, which a reader has to decode whole.
const EVENTS_PER_ROW: usize = 256;
/// The most jobs that share a sync. Under load there are then several groups, and the actors work
/// on one while another is on its way to the disk.
const GROUP_JOBS: usize = 512;

/// Below this many answers in a group, latency matters more than throughput.
const FEW_ANSWERS: usize = 8;

pub(super) enum Job {
    Commit(Commit),
    Read(Vec<Range>, Answer),
    View(oneshot::Sender<Result<Box<dyn Reader>>>),
}

type Answer = oneshot::Sender<Result<Vec<Rows>>>;

pub(super) struct Writer {
    backend: Box<dyn Backend>,
    ids: Arc<Ids>,
    stored_id: u64,
    next_event: u64,
    last_event: watch::Sender<u64>,
    tally: Arc<Mutex<Tally>>,
}

/// Commits that become one batch.
#[derive(Default)]
struct Draft {
    /// Those of each commit, which are large enough that moving them into one list shows.
    writes: Vec<Vec<Write>>,
    events: Vec<Event>,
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
                tally: Arc::default(),
            }),
            Err(error) => {
                close(backend).await;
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
        let (ids, events, any) = (&rows[0], &rows[1], &rows[2]);
        let last_id = match ids.first() {
            Some(row) => format::decode(row)?,
            None if any.is_empty() => {
                backend.commit(vec![(Table::Ids.key(&[]), Some(format::encode(&0)?))]).await?;
                0
            }
            None => {
                return Err(Error::Storage("this database is not a teamwake store".into()));
            }
        };
        let last_event = match events.first() {
            Some((key, _)) => format::number(key, 0)?,
            None => 0,
        };
        Ok((last_id, last_event))
    }

    pub fn ids(&self) -> Arc<Ids> {
        self.ids.clone()
    }

    pub fn tally(&self) -> Arc<Mutex<Tally>> {
        self.tally.clone()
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
        // Drop the unanswered jobs now, so that their callers need not wait for the close.
        drop(queue);
        drop(jobs);
        close(self.backend).await;
    }

    async fn serve(&mut self, jobs: &mut Vec<Job>, halt: &Halt) -> Result<()> {
        let mut callbacks = Vec::new();
        let mut reads = Vec::new();
        let mut views = Vec::new();
        let mut draft = Draft::default();
        for job in jobs.drain(..) {
            match job {
                Job::Read(ranges, reader) => reads.push((ranges, reader)),
                Job::View(reader) => views.push(reader),
                Job::Commit(Commit { writes, events, at, then }) => {
                    if !writes.is_empty() {
                        draft.writes.push(writes);
                    }
                    for kind in events {
                        draft.events.push(Event { seq: self.next_event, at, kind });
                        self.next_event += 1;
                    }
                    callbacks.extend(then);
                }
            }
        }

        if let Err(error) = self.commit(draft).await {
            tracing::error!(%error, "a commit failed, so nothing more is accepted");
            // Before the callbacks are dropped, so that their callers learn the cause.
            halt.trigger(error.clone());
            return Err(error);
        }
        // The lease may have lapsed meanwhile. The commit stands, but the next leader acts on it.
        halt.check()?;
        let last = self.next_event - 1;
        if *self.last_event.borrow() != last {
            self.last_event.send_replace(last);
        }
        let has_few_answers = callbacks.len() < FEW_ANSWERS;
        for callback in callbacks {
            callback();
        }
        self.read(reads, halt).await;
        for reader in views {
            let _ = reader.send(self.backend.view().await);
        }
        // A caller who was just answered often calls again at once, and can then share the next
        // sync. Waiting for many callers would leave the disk idle.
        if has_few_answers {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn commit(&mut self, draft: Draft) -> Result<()> {
        if draft.writes.is_empty() && draft.events.is_empty() {
            return Ok(());
        }
        let batch = self.encode(&draft)?;
        let started = Instant::now();
        self.backend.commit(batch).await?;
        let mut tally = self.tally.lock();
        tally.count_commit(started.elapsed());
        for write in draft.writes.iter().flatten() {
            tally.count_write(write);
        }
        for event in &draft.events {
            tally.count_event(&event.kind);
        }
        Ok(())
    }

    /// Only the last write to each key is encoded.
    fn encode(&mut self, draft: &Draft) -> Result<Batch> {
        let mut writes: Vec<_> =
            draft.writes.iter().flatten().map(|write| (format::key(write), write)).collect();
        writes.sort_by(|one, other| one.0.cmp(&other.0));
        let mut batch = Batch::with_capacity(writes.len() + 2);
        for same_key in writes.chunk_by_mut(|one, other| one.0 == other.0) {
            match same_key {
                // A signal that is sent and handled within one batch need not touch the disk.
                [] | [_, .., (_, Write::Signal(_, None))] => {}
                [.., (key, last)] => batch.push((std::mem::take(key), format::value(last)?)),
            }
        }
        for events in draft.events.chunks(EVENTS_PER_ROW) {
            let last = events.last().map_or(0, |event| event.seq);
            batch.push((Table::Events.key(&[last]), Some(format::encode(&events)?)));
        }
        // An id is taken before the commit that uses it is queued, so this covers them all.
        let last_id = self.ids.last();
        if last_id != self.stored_id {
            self.stored_id = last_id;
            batch.push((Table::Ids.key(&[]), Some(format::encode(&last_id)?)));
        }
        Ok(batch)
    }

    /// All the reads of a group are one call, which on PostgreSQL is one round trip.
    async fn read(&mut self, reads: Vec<(Vec<Range>, Answer)>, halt: &Halt) {
        let ranges: Vec<_> = reads.iter().flat_map(|(ranges, _)| ranges.iter().cloned()).collect();
        let rows = if ranges.is_empty() { Ok(Vec::new()) } else { self.backend.scan(ranges).await };
        let mut rows = halt.check().and(rows).map(Vec::into_iter);
        for (ranges, reader) in reads {
            let answer = match &mut rows {
                Ok(rows) => Ok(rows.take(ranges.len()).collect()),
                Err(error) => Err(error.clone()),
            };
            let _ = reader.send(answer);
        }
    }
}

/// Every commit is on disk already, so a failure here loses nothing.
async fn close(backend: Box<dyn Backend>) {
    if let Err(error) = backend.close().await {
        tracing::warn!(%error, "the next open will recover as after a crash");
    }
}
