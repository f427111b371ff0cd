//! What the writer needs of a database: atomic batches and ordered scans.

use std::ops::Bound;

use futures::future::BoxFuture;

use crate::domain::Result;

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
    pub backwards: bool,
}

impl Range {
    pub fn between(first: Bytes, last: Bytes) -> Self {
        Self { first, last, limit: usize::MAX, backwards: false }
    }

    pub fn one(key: Bytes) -> Self {
        Self::between(key.clone(), key)
    }

    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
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

    /// Puts what is in the order of its keys in the order of this range.
    pub fn in_order<I: DoubleEndedIterator>(
        &self,
        mut rows: I,
    ) -> impl Iterator<Item = I::Item> + use<I> {
        let backwards = self.backwards;
        std::iter::from_fn(move || if backwards { rows.next_back() } else { rows.next() })
    }
}

pub(super) trait Backend: Send + 'static {
    /// Applies all of the batch or none, and returns once it is on disk.
    fn commit(&mut self, batch: Batch) -> BoxFuture<'_, Result<()>>;

    fn scan(&mut self, ranges: Vec<Range>) -> BoxFuture<'_, Result<Vec<Rows>>>;

    /// Returns once the database can be opened again.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()>;
}
