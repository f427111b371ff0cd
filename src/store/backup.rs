//! The whole store as JSON Lines, and back into rows.
//!
//! The first line names the format and counts the rows, so that a file which was cut short is
//! noticed. Each further line is one row: its key in hexadecimal, and its record.

use std::io::{BufRead, Read};

use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Store,
    backend::{Bytes, Pages, Range, Reader, Rows},
    format::{Table, VERSION, decode, is_known},
};
use crate::domain::{Error, Result};

/// No record comes near this unless the host has raised the limits a great deal.
const LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Header {
    teamwake_format: u64,
    rows: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    key: String,
    record: Box<RawValue>,
}

impl Store {
    /// The store as it is now, some whole lines at a time.
    pub async fn export(&self) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let mut view = self.view().await?;
        let mut first_line = Vec::new();
        append(&mut first_line, &header(&mut *view).await?)?;
        let start = (view, Pages::of(Table::all()));
        let rest = stream::try_unfold(start, |(mut view, mut pages)| async move {
            let Some(rows) = pages.next(&mut *view).await? else { return Ok(None) };
            Ok(Some((lines(rows)?, (view, pages))))
        });
        Ok(stream::iter([Ok(first_line)]).chain(rest))
    }
}

async fn header(view: &mut dyn Reader) -> Result<Header> {
    // A store that was opened only to be read has not been migrated.
    let ids = view.scan(vec![Range::one(Table::Ids.key(&[]))]).await?.concat();
    let format = ids.first().and_then(|(_, ids)| ids.first()).unwrap_or(&VERSION);
    let mut pages = Pages::of(Table::all().keys_only());
    let mut rows = 0;
    while let Some(page) = pages.next(view).await? {
        rows += page.len();
    }
    Ok(Header { teamwake_format: (*format).into(), rows })
}

fn lines(rows: Rows) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for row in rows {
        let key = row.0.iter().map(|byte| format!("{byte:02x}")).collect();
        append(&mut lines, &Line { key, record: decode(&row)? })?;
    }
    Ok(lines)
}

fn append(file: &mut Vec<u8>, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *file, line).map_err(|error| Error::Storage(error.to_string()))?;
    file.push(b'\n');
    Ok(())
}

/// A backup that is being read.
pub(super) struct Backup<File> {
    lines: Lines<File>,
    header: Header,
    rows: usize,
    last_key: Bytes,
}

impl<File: BufRead> Backup<File> {
    pub fn open(file: File) -> Result<Self> {
        let mut lines = Lines { file, number: 0 };
        let header: Header =
            lines.next()?.ok_or_else(|| Error::InvalidArgument("the backup is empty".into()))?;
        if !is_known(header.teamwake_format) {
            return Err(lines.invalid(format!(
                "it has format {}, and this version of teamwake reads format {VERSION}",
                header.teamwake_format
            )));
        }
        Ok(Self { lines, header, rows: 0, last_key: Vec::new() })
    }

    pub fn next_row(&mut self) -> Result<Option<(Bytes, Bytes)>> {
        let Some(Line { key, record }) = self.lines.next()? else {
            if self.rows == self.header.rows {
                return Ok(None);
            }
            return Err(Error::InvalidArgument(format!(
                "the backup has {} of its {} rows",
                self.rows, self.header.rows
            )));
        };
        let key = unhex(&key).filter(|key| Table::can_hold(key) && self.last_key < *key);
        let key = key.ok_or_else(|| self.lines.invalid("its key is malformed or out of order"))?;
        self.last_key.clone_from(&key);
        self.rows += 1;
        Ok(Some((key, [&[self.header.teamwake_format as u8], record.get().as_bytes()].concat())))
    }
}

struct Lines<File> {
    file: File,
    number: usize,
}

impl<File: BufRead> Lines<File> {
    /// The next line that is not blank.
    fn next<T: serde::de::DeserializeOwned>(&mut self) -> Result<Option<T>> {
        loop {
            self.number += 1;
            let mut text = String::new();
            let read = (&mut self.file).take(LINE_BYTES).read_line(&mut text);
            if read.map_err(|error| self.invalid(error))? == 0 {
                return Ok(None);
            }
            let line = text.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() {
                return match serde_json::from_str(line) {
                    Ok(parsed) => Ok(Some(parsed)),
                    Err(error) if error.is_eof() => Err(self.invalid("it is cut short")),
                    Err(error) => Err(self.invalid(error)),
                };
            }
        }
    }

    fn invalid(&self, cause: impl ToString) -> Error {
        let number = self.number;
        Error::InvalidArgument(format!("line {number} of the backup: {:.300}", cause.to_string()))
    }
}

fn unhex(text: &str) -> Option<Bytes> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok())
        .collect()
}

#[cfg(test)]
pub(crate) fn writes_of_backup(backup: &[u8]) -> Vec<crate::machine::record::Write> {
    let mut backup = Backup::open(backup).unwrap();
    let rows = std::iter::from_fn(|| backup.next_row().unwrap());
    rows.filter_map(|row| super::check::parse(&row).unwrap()).collect()
}
