//! What the store needs of a database: atomic batches, ordered scans, and an unchanging view.

use std::ops::Bound;

use futures::future::BoxFuture;

use crate::domain::{Error, Result};

/// A page of a long scan ends at either of these, so that it never holds up commits for long.
pub(super) const PAGE_ROWS: usize = 256;
const PAGE_BYTES: usize = 1 << 20;

pub(super) type Bytes = Vec<u8>;
pub(super) type Rows = Vec<(Bytes, Bytes)>;

/// Keys to set or, where the value is none, to delete. No key appears twice.
pub(super) type Batch = Vec<(Bytes, Option<Bytes>)>;

/// The keys from `first` to `last`, both included.
#[derive(Debug, Clone)]
pub(super) struct Range {
    pub first: Bytes,
    pub last: Bytes,
    pub limit: usize,
    /// The scan stops once the values that it has read add up to this many bytes.
    pub bytes: usize,
    pub backwards: bool,
    /// Whether each value is left empty.
    pub keys_only: bool,
}

impl Range {
    pub fn between(first: Bytes, last: Bytes) -> Self {
        Self {
            first,
            last,
            limit: usize::MAX,
            bytes: usize::MAX,
            backwards: false,
            keys_only: false,
        }
    }

    pub fn one(key: Bytes) -> Self {
        Self::between(key.clone(), key)
    }

    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn page(self) -> Self {
        Self { limit: self.limit.min(PAGE_ROWS), bytes: PAGE_BYTES, ..self }
    }

    pub fn keys_only(self) -> Self {
        Self { keys_only: true, ..self }
    }

    pub fn backwards(self) -> Self {
        Self { backwards: true, ..self }
    }

    pub fn last_only(self) -> Self {
        Self { limit: 1, backwards: true, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.first > self.last
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        (&self.first[..]..=&self.last[..]).contains(&key)
    }

    pub fn bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (Bound::Included(&self.first), Bound::Included(&self.last))
    }

    /// Takes as many rows as the limits allow.
    pub fn take(&self, rows: impl Iterator<Item = Result<(Bytes, Bytes)>>) -> Result<Rows> {
        let mut taken = Rows::new();
        let mut bytes = 0;
        for row in rows.take(self.limit) {
            let (key, value) = row?;
            bytes += value.len();
            taken.push((key, value));
            if bytes >= self.bytes {
                break;
            }
        }
        Ok(taken)
    }

    /// Takes rows in ascending order, and reverses them if this range runs backwards.
    pub fn in_order<I: DoubleEndedIterator>(
        &self,
        mut rows: I,
    ) -> impl Iterator<Item = I::Item> + use<I> {
        let backwards = self.backwards;
        std::iter::from_fn(move || if backwards { rows.next_back() } else { rows.next() })
    }
}

pub(super) trait Reader: Send {
    /// The rows of each range, all from one point in the order of commits.
    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>>;
}

pub(super) trait Backend: Reader + 'static {
    /// Applies all of the batch or none, and returns once it is on disk.
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>>;

    /// The rows as they are now, whatever is committed while it is read.
    fn view(&mut self) -> BoxFuture<'_, Result<Box<dyn Reader>>>;

    /// Returns once the database can be opened again. This also marks an import as finished.
    fn close(self: Box<Self>) -> BoxFuture<'static, Result<()>>;

    /// Ends an import that has failed, and removes all that it has made.
    fn discard(self: Box<Self>) -> BoxFuture<'static, Result<()>>;
}

/// What is left of a range that is read a page at a time.
pub(super) struct Pages(Option<Range>);

impl Pages {
    pub fn of(range: Range) -> Self {
        Self(Some(range.page()))
    }

    /// The next page, which is never empty.
    pub async fn next(&mut self, reader: &mut dyn Reader) -> Result<Option<Rows>> {
        let Some(range) = self.0.take() else { return Ok(None) };
        let rows = reader.scan(vec![range.clone()]).await?.pop();
        let rows = rows.ok_or_else(|| Error::Storage("the back end skipped a range".into()))?;
        let Some((last, _)) = rows.last() else { return Ok(None) };
        let bytes: usize = rows.iter().map(|(_, value)| value.len()).sum();
        if rows.len() == range.limit || bytes >= range.bytes {
            let just_after_last = [last, &[0][..]].concat();
            self.0 = Some(Range { first: just_after_last, ..range });
        }
        Ok(Some(rows))
    }
}
