//! Rows in sled. Its cost goes by the number of keys, so neighbouring rows share one.
//!
//! A run is up to 4 KiB of [entries](super::entry) in the order of their keys. Its key in sled is a
//! bound: at least its last row's key, and below the next run's first. A row too long for a run
//! leaves only the count of its pieces there.

use std::borrow::Cow;

use parking_lot::Mutex;

use super::{
    Changes, entry,
    sled::{Sled, VALUE_BYTES},
};
use crate::{
    domain::Result,
    store::{
        backend::{Batch, Bytes, Range},
        format::damaged,
    },
};

/// The first byte of a value that is stored whole.
const WHOLE: u8 = 0;
/// The first byte of a value that only counts its pieces.
const SPLIT: u8 = 1;
/// The last run's bound, which is above every table's letter.
const LAST_BOUND: &[u8] = b"}";
/// The pieces' keys start with this, which is above every bound.
const PIECES: u8 = b'~';
/// How many rows go into one batch of sled's. A read waits for at most one.
const BATCH_ROWS: usize = 200;

/// The lock keeps a read from seeing half of a batch, which sled's iterators would allow.
pub(super) struct Runs {
    sled: Sled,
    whole: Mutex<()>,
}

type Change<'a> = (&'a Bytes, &'a Option<Bytes>);
pub(super) type Stored<'a> = Box<dyn Iterator<Item = Result<(Bytes, Bytes)>> + 'a>;

impl Runs {
    pub fn new(sled: Sled) -> Self {
        Self { sled, whole: Mutex::new(()) }
    }

    pub fn close(self) -> std::io::Result<()> {
        self.sled.close()
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.run_for(&[])?.is_none())
    }

    /// The run that has this key or would get it: its bound and its bytes. There is none past the last.
    fn run_for(&self, key: &[u8]) -> Result<Option<(Bytes, Bytes)>> {
        self.sled.between(key, LAST_BOUND).next().transpose()
    }

    /// Returns once the changes are on disk. If it is cut short, some are, and the runs are sound.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        for mut changes in changes.iter().collect::<Vec<_>>().chunks(BATCH_ROWS) {
            let mut batch = Batch::new();
            while let Some((first, _)) = changes.first() {
                let run = self.run_for(first)?;
                let (bound, run) =
                    run.as_ref().map_or((LAST_BOUND, &[][..]), |(bound, run)| (bound, run));
                let inside;
                (inside, changes) =
                    changes.split_at(changes.partition_point(|(key, _)| &key[..] <= bound).max(1));
                rewrite(bound, run, inside, &mut batch)?;
            }
            let whole = self.whole.lock();
            self.sled.apply(batch)?;
            parking_lot::MutexGuard::unlock_fair(whole);
        }
        self.sled.sync()
    }

    /// Lends `read` the rows of a range, in its order.
    pub fn scan<'a, T>(
        &'a self,
        range: &'a Range,
        read: impl FnOnce(Stored<'a>) -> Result<T>,
    ) -> Result<T> {
        let _whole = self.whole.lock();
        let last = self.run_for(range.last.as_slice().min(LAST_BOUND))?;
        let runs =
            self.sled.between(&range.first, last.as_ref().map_or(LAST_BOUND, |(bound, _)| bound));
        let heads = range.in_order(runs).flat_map(|run| {
            match run.and_then(|(bound, run)| heads(&bound, &run, range)) {
                Ok(heads) => range.in_order(heads.into_iter()).map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        });
        read(Box::new(heads.map(|head| head.and_then(|(key, head)| self.join(key, head)))))
    }

    fn join(&self, key: Bytes, mut head: Bytes) -> Result<(Bytes, Bytes)> {
        let pieces = count_pieces(&key, &head)?;
        let mut value = if pieces == 0 { head.split_off(1) } else { Vec::new() };
        for index in 0..pieces {
            let piece = self.sled.get(&piece_key(&key, index))?;
            value.extend_from_slice(&piece.ok_or_else(|| damaged(&key, "a piece is missing"))?);
        }
        Ok((key, value))
    }
}

/// Those rows of a run that are in the range, with their values as the run holds them.
fn heads(bound: &[u8], run: &[u8], range: &Range) -> Result<Vec<(Bytes, Bytes)>> {
    let rows = entry::all(run, bound)?.into_iter().filter(|(key, _)| range.contains(key));
    Ok(rows.map(|(key, head)| (key.to_vec(), head.unwrap_or_default().to_vec())).collect())
}

/// Adds to the batch what replaces a run: itself with the changes, several runs, or nothing.
fn rewrite(bound: &[u8], run: &[u8], changes: &[Change<'_>], batch: &mut Batch) -> Result<()> {
    let old = entry::all(run, bound)?.into_iter();
    let mut old = old.map(|(key, head)| (key, Cow::from(head.unwrap_or_default()))).peekable();
    let mut rows = Vec::new();
    for (key, value) in changes {
        rows.extend(std::iter::from_fn(|| old.next_if(|(other, _)| *other < &key[..])));
        let replaced = old.next_if(|(other, _)| *other == &key[..]);
        let old_pieces = replaced.map_or(Ok(0), |(_, head)| count_pieces(key, &head))?;
        let head = value.as_ref().map(|value| split(key, value, batch));
        let pieces = head.as_ref().map_or(Ok(0), |head| count_pieces(key, head))?;
        batch.extend((pieces..old_pieces).map(|stale| (piece_key(key, stale), None)));
        rows.extend(head.map(|head| (&key[..], head.into())));
    }

    let (mut run, mut last_key) = (Vec::with_capacity(VALUE_BYTES), bound);
    for (key, head) in rows.into_iter().chain(old) {
        if !run.is_empty() && run.len() + entry::size((key, Some(&head))) > VALUE_BYTES {
            let full = std::mem::replace(&mut run, Vec::with_capacity(VALUE_BYTES));
            batch.push((last_key.to_vec(), Some(full)));
        }
        entry::put(&mut run, (key, Some(&head)));
        last_key = key;
    }
    batch.push((bound.to_vec(), (!run.is_empty()).then_some(run)));
    Ok(())
}

/// A value as its run holds it. Its pieces, if it needs any, join the batch.
fn split(key: &[u8], value: &[u8], batch: &mut Batch) -> Bytes {
    if entry::size((key, Some(value))) < VALUE_BYTES {
        return [&[WHOLE], value].concat();
    }
    let pieces = value.chunks(VALUE_BYTES);
    let count = pieces.len() as u32;
    batch.extend(
        (0..).zip(pieces).map(|(index, piece)| (piece_key(key, index), Some(piece.to_vec()))),
    );
    [&[SPLIT], &count.to_be_bytes()[..]].concat()
}

fn count_pieces(key: &[u8], head: &[u8]) -> Result<u32> {
    match *head {
        [WHOLE, ..] => Ok(0),
        [SPLIT, a, b, c, d] => Ok(u32::from_be_bytes([a, b, c, d])),
        _ => Err(damaged(key, "it was not written by teamwake")),
    }
}

fn piece_key(key: &[u8], index: u32) -> Bytes {
    [&[PIECES], key, &index.to_be_bytes()].concat()
}
