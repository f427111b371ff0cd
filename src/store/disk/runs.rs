//! Rows in sled. Its cost goes by the number of keys, so neighbouring rows share one.
//!
//! A run is up to 4 KiB of [entries](super::entry) in the order of their keys. Its key in sled is a
//! bound: at least its last row's key, and below the next run's first. A row too long for a run
//! is stored in pieces. What a run holds in place of a row's value is the row's *head*: the whole
//! value, or the count of its pieces.
//!
//! Keys are written one at a time, in an order that a crash can cut anywhere. The journal is then
//! applied again, and until it has been, nothing reads the rows that it changes.

use std::borrow::Cow;

use super::{
    Changes, entry,
    overlay::{Heads, Value},
    sled::{Access, Sled, VALUE_BYTES},
};
use crate::{
    domain::Result,
    store::{
        backend::{Bytes, Range},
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
/// The most changes that a run takes at once. A read waits until it is whole again.
const CHANGES_AT_ONCE: usize = 64;

pub(super) struct Runs {
    pub sled: Sled,
}

type Change<'a> = (&'a Bytes, &'a Option<Bytes>);

impl Runs {
    pub fn open(sled: Sled) -> Result<Self> {
        repair_last_split(&sled.access())?;
        Ok(Self { sled })
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(run_for(&self.sled.access(), &[])?.is_none())
    }

    /// Returns once the changes are on disk.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        let changes: Vec<_> = changes.iter().collect();
        let mut sled = self.sled.access();
        let logged_before = sled.logged()?;
        let mut rest = &changes[..];
        while let Some((first, _)) = rest.first() {
            let (bound, run) = run_for(&sled, first)?.unwrap_or((LAST_BOUND.into(), Vec::new()));
            let count = rest.partition_point(|(key, _)| **key <= bound).clamp(1, CHANGES_AT_ONCE);
            let (inside, after) = rest.split_at(count);
            rest = after;
            rewrite(&mut sled, &bound, &run, inside)?;
            sled.pause()?;
        }
        // What is collected is at least half garbage, so moving as much as was written keeps up.
        sled.collect_garbage(sled.logged()? - logged_before)?;
        sled.sync()
    }
}

/// A split first notes the run's bound, then writes the new lower runs, and last rewrites the run
/// itself. After a crash in between, the run still has rows that the lower runs have too. This removes
/// them from it.
fn repair_last_split(sled: &Access<'_>) -> Result<()> {
    let Some(bound) = sled.note()? else { return Ok(()) };
    let mut downwards = sled.between(&[], &bound).rev();
    let Some((key, run)) = downwards.next().transpose()? else { return Ok(()) };
    if key != bound {
        return Ok(());
    }
    let Some((lower_bound, _)) = downwards.next().transpose()? else { return Ok(()) };

    let mut kept = Vec::new();
    for (key, head) in entry::all(&run, &bound)? {
        if key > &lower_bound[..] {
            entry::put(&mut kept, (key, head));
        }
    }
    if kept != run {
        put_run(sled, &bound, &kept)?;
    }
    Ok(())
}

/// Stores a run, or deletes it if it is empty.
fn put_run(sled: &Access<'_>, bound: &[u8], run: &[u8]) -> Result<()> {
    sled.put(bound, if run.is_empty() { None } else { Some(run) })
}

/// The run that has this key or would get it: its bound and its bytes. There is none past the last.
fn run_for(sled: &Access<'_>, key: &[u8]) -> Result<Option<(Bytes, Bytes)>> {
    sled.first_between(key, LAST_BOUND)
}

pub(super) fn scan<'a>(sled: &'a Access<'_>, range: &'a Range) -> Result<Heads<'a>> {
    let last =
        sled.between(range.last.as_slice().min(LAST_BOUND), LAST_BOUND).next().transpose()?;
    let runs = sled.between(&range.first, last.as_ref().map_or(LAST_BOUND, |(bound, _)| bound));
    Ok(Box::new(range.in_order(runs).flat_map(|run| {
        match run.and_then(|(bound, run)| heads(&bound, &run, range)) {
            Ok(heads) => range.in_order(heads.into_iter()).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    })))
}

pub(super) fn join(sled: &Access<'_>, key: &[u8], pieces: u32) -> Result<Bytes> {
    let mut value = Vec::new();
    for index in 0..pieces {
        let piece = sled.get(&piece_key(key, index))?;
        value.extend_from_slice(&piece.ok_or_else(|| damaged(key, "a piece is missing"))?);
    }
    Ok(value)
}

/// Those rows of a run that are in the range.
fn heads<'a>(bound: &[u8], run: &[u8], range: &Range) -> Result<Vec<(Bytes, Value<'a>)>> {
    let mut heads = Vec::new();
    for (key, head) in entry::all(run, bound)?.into_iter().filter(|(key, _)| range.contains(key)) {
        let head = head.unwrap_or_default();
        let value = match count_pieces(key, head)? {
            0 => Value::Whole(head[1..].to_vec().into()),
            count => Value::Pieces(count),
        };
        heads.push((key.to_vec(), value));
    }
    Ok(heads)
}

/// Applies changes to a run. First old pieces are deleted, then the run is written, and then the new
/// pieces. In that order a crash leaves no piece that its run does not count.
fn rewrite(sled: &mut Access<'_>, bound: &[u8], run: &[u8], changes: &[Change<'_>]) -> Result<()> {
    let old = entry::all(run, bound)?.into_iter();
    let mut old = old.map(|(key, head)| (key, Cow::from(head.unwrap_or_default()))).peekable();
    let mut rows = Vec::new();
    for (key, value) in changes {
        while let Some(unchanged) = old.next_if(|(other, _)| *other < &key[..]) {
            rows.push(unchanged);
        }
        let old_pieces = match old.next_if(|(other, _)| *other == &key[..]) {
            Some((_, replaced)) => count_pieces(key, &replaced)?,
            None => 0,
        };
        for stale in pieces(key, value).len() as u32..old_pieces {
            sled.put(&piece_key(key, stale), None)?;
            sled.pause()?;
        }
        if let Some(head) = head(key, value) {
            rows.push((&key[..], head.into()));
        }
    }
    rows.extend(old);
    write_rows(sled, bound, &rows)?;

    for (key, value) in changes {
        for (index, piece) in (0..).zip(pieces(key, value)) {
            sled.put(&piece_key(key, index), Some(piece))?;
            sled.pause()?;
        }
    }
    Ok(())
}

/// Replaces a run with these rows: as one run, several, or none. Its own bound is written last, so
/// that no row is ever missing.
fn write_rows(sled: &Access<'_>, bound: &[u8], rows: &[(&[u8], Cow<'_, [u8]>)]) -> Result<()> {
    let mut run = Vec::with_capacity(VALUE_BYTES);
    let mut last_key = bound;
    let mut is_split = false;
    for (key, head) in rows {
        if !run.is_empty() && run.len() + entry::size((key, Some(head))) > VALUE_BYTES {
            if !is_split {
                sled.set_note(bound)?;
                is_split = true;
            }
            sled.put(last_key, Some(&run))?;
            run.clear();
        }
        entry::put(&mut run, (key, Some(head)));
        last_key = key;
    }
    put_run(sled, bound, &run)
}

/// The pieces of a value that is too long for a run. Any other has none.
fn pieces<'a>(key: &[u8], value: &'a Option<Bytes>) -> std::slice::Chunks<'a, u8> {
    let long = value.as_deref().filter(|value| entry::size((key, Some(value))) >= VALUE_BYTES);
    long.unwrap_or_default().chunks(VALUE_BYTES)
}

/// A value as its run holds it, or none if the row is deleted.
fn head(key: &[u8], value: &Option<Bytes>) -> Option<Bytes> {
    Some(match pieces(key, value).len() as u32 {
        0 => [&[WHOLE], value.as_deref()?].concat(),
        count => [&[SPLIT], &count.to_be_bytes()[..]].concat(),
    })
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
