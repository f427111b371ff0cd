//! Keys and values laid end to end, as the journal and the runs hold them.
//!
//! An entry is the length of its key and of its value, each in 4 big-endian bytes, then both.

use crate::{domain::Result, store::format::damaged};

/// The length of a value that is not there.
const DELETED: u32 = u32::MAX;
const HEADER: usize = 8;

pub(super) type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// How many bytes [`put`] adds.
pub(super) fn size((key, value): Entry<'_>) -> usize {
    HEADER + key.len() + value.map_or(0, <[u8]>::len)
}

/// Both must be shorter than 4 GiB.
pub(super) fn put(bytes: &mut Vec<u8>, (key, value): Entry<'_>) {
    bytes.extend((key.len() as u32).to_be_bytes());
    bytes.extend(value.map_or(DELETED, |value| value.len() as u32).to_be_bytes());
    bytes.extend_from_slice(key);
    bytes.extend_from_slice(value.unwrap_or_default());
}

/// `place` is what an error calls these bytes.
pub(super) fn all<'a>(mut bytes: &'a [u8], place: &[u8]) -> Result<Vec<Entry<'a>>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        entries.push(take(&mut bytes).ok_or_else(|| damaged(place, "an entry is cut short"))?);
    }
    Ok(entries)
}

fn take<'a>(bytes: &mut &'a [u8]) -> Option<Entry<'a>> {
    let mut length = || Some(u32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?));
    let key_length = length()?;
    let value_length = length()?;
    let key = bytes.split_off(..key_length as usize)?;
    if value_length == DELETED {
        return Some((key, None));
    }
    let value = bytes.split_off(..value_length as usize)?;
    Some((key, Some(value)))
}
