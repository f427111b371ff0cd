//! Laying changes over the rows of a scan. A value that a change replaces is never read.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap};

use super::view::Saved;
use crate::{
    domain::Result,
    store::backend::{Bytes, Range},
};

/// A value, or where to find it.
pub(super) enum Value<'a> {
    Whole(Cow<'a, [u8]>),
    /// In this many pieces in sled.
    Pieces(u32),
    /// In the file of a view.
    Saved(Saved<'a>),
}

/// The rows of a range, in its order. Their long values have not been read yet.
pub(super) type Heads<'a> = Box<dyn Iterator<Item = Result<(Bytes, Value<'a>)>> + 'a>;

/// The rows of a range as they are after `changes`, in which a key with no value is deleted.
pub(super) fn overlay<'a, T>(
    changes: &'a BTreeMap<Bytes, Option<T>>,
    value_of: impl Fn(&'a T) -> Value<'a> + 'a,
    rows: Heads<'a>,
    range: &'a Range,
) -> Heads<'a> {
    let mut changes = range.in_order(changes.range::<[u8], _>(range.bounds())).peekable();
    let mut rows = rows.peekable();
    Box::new(std::iter::from_fn(move || {
        loop {
            let order = match (changes.peek(), rows.peek()) {
                (None, _) | (_, Some(Err(_))) => return rows.next(),
                (Some(_), None) => Ordering::Less,
                (Some((changed, _)), Some(Ok((key, _)))) if range.backwards => key.cmp(changed),
                (Some((changed, _)), Some(Ok((key, _)))) => (*changed).cmp(key),
            };
            match order {
                Ordering::Greater => return rows.next(),
                Ordering::Equal => {
                    // The change replaces this row.
                    rows.next();
                }
                Ordering::Less => {}
            }
            if let (key, Some(value)) = changes.next()? {
                return Some(Ok((key.clone(), value_of(value))));
            }
        }
    }))
}
