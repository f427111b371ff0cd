//! A view of the store that stays as it is while commits go on.
//!
//! sled has no snapshots. So before a commit changes a row, each open view saves what the row was.
//! The values go to a file, since a purge can delete gigabytes during one export.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
};

use super::{
    data_dir::DataDir,
    failed,
    overlay::{Heads, Value, overlay},
};
use crate::{
    domain::Result,
    store::backend::{Bytes, Range},
};

/// The most rows that can change under a view. Their keys take about 100 bytes of memory each.
const CHANGED_ROWS: usize = 1_000_000;

pub(super) struct View {
    /// The old values. The file has no name, so not even a kill leaves it behind.
    file: File,
    /// For each row that has changed: where its old value is, or none if the row is new. If the view
    /// cannot keep up, it is the view that fails and never the commit.
    before: Result<BTreeMap<Bytes, Option<Place>>>,
}

#[derive(Clone, Copy)]
struct Place {
    start: u64,
    length: usize,
}

/// An old value that has yet to be read.
pub(super) struct Saved<'a>(&'a File, Place);

impl View {
    pub fn new(data_dir: &DataDir) -> Result<Self> {
        let file =
            tempfile::tempfile_in(data_dir.path()).map_err(|error| data_dir.failed(error))?;
        Ok(Self { file, before: Ok(BTreeMap::new()) })
    }

    /// Saves the present values of rows that are about to change.
    pub fn save<'a>(
        &mut self,
        keys: impl Iterator<Item = &'a Bytes>,
        read: impl Fn(&Bytes) -> Result<Option<Bytes>>,
    ) {
        for key in keys {
            if let Err(error) = self.save_row(key, &read) {
                self.before = Err(error);
            }
        }
    }

    fn save_row(
        &mut self,
        key: &Bytes,
        read: impl Fn(&Bytes) -> Result<Option<Bytes>>,
    ) -> Result<()> {
        let Ok(before) = &mut self.before else { return Ok(()) };
        if before.contains_key(key) {
            return Ok(());
        }
        if before.len() == CHANGED_ROWS {
            return Err(failed(format!(
                "{CHANGED_ROWS} rows have changed while the store was read; read faster, or when it is less busy"
            )));
        }
        let place = read(key)?.map(|value| append(&self.file, &value)).transpose();
        before.insert(key.clone(), place.map_err(failed)?);
        Ok(())
    }

    /// Turns the present rows of a range into what they were when the view was taken.
    pub fn undo<'a>(&'a self, rows: Heads<'a>, range: &'a Range) -> Result<Heads<'a>> {
        let before = self.before.as_ref().map_err(Clone::clone)?;
        Ok(overlay(before, |place| Value::Saved(Saved(&self.file, *place)), rows, range))
    }
}

fn append(mut file: &File, value: &[u8]) -> io::Result<Place> {
    let start = file.seek(SeekFrom::End(0))?;
    file.write_all(value)?;
    Ok(Place { start, length: value.len() })
}

impl Saved<'_> {
    pub fn read(self) -> Result<Bytes> {
        let Self(mut file, Place { start, length }) = self;
        let mut value = vec![0; length];
        file.seek(SeekFrom::Start(start)).map_err(failed)?;
        file.read_exact(&mut value).map_err(failed)?;
        Ok(value)
    }
}
