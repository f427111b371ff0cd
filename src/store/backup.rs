//! The whole store as JSON Lines, and back.
//!
//! The first line names the format and counts the rows, so that a file which was cut short is
//! noticed. Each further line is one row: its key in hexadecimal, and its record.

use std::io::BufRead;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Location, Store,
    backend::{Backend, Bytes, Rows},
    check::problems,
    format::{Table, VERSION, decode, is_known},
};
use crate::domain::{Error, Result};

const BATCH_ROWS: usize = 2000;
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
    /// Every row, from one point in the order of commits.
    async fn everything(&self) -> Result<Rows> {
        let [rows] = self.get([Table::all()]).await?;
        Ok(rows)
    }

    pub async fn check(&self) -> Result<Vec<String>> {
        Ok(problems(&self.everything().await?))
    }

    pub async fn export(&self) -> Result<Vec<u8>> {
        let rows = self.everything().await?;
        let mut file = Vec::new();
        // A store that was opened only to be read has not been migrated.
        let format = rows.first().and_then(|(_, ids)| ids.first()).unwrap_or(&VERSION);
        append(&mut file, &Header { teamwake_format: (*format).into(), rows: rows.len() })?;
        for row in rows {
            let key = row.0.iter().map(|byte| format!("{byte:02x}")).collect();
            append(&mut file, &Line { key, record: decode(&row)? })?;
        }
        Ok(file)
    }

    /// Fills a new store. Nothing is created unless the whole file is sound.
    pub async fn import(location: Location, file: impl BufRead) -> Result<()> {
        let rows = read(file)?;
        if let Some(problem) = problems(&rows).first() {
            return Err(Error::InvalidArgument(format!(
                "the backup is not a whole store: {problem}"
            )));
        }
        let (mut backend, _) = location.open(true, Default::default()).await?;
        let filled = fill(&mut *backend, rows).await;
        backend.close().await;
        filled
    }
}

fn append(file: &mut Vec<u8>, line: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *file, line).map_err(|error| Error::Storage(error.to_string()))?;
    file.push(b'\n');
    Ok(())
}

fn read(mut file: impl BufRead) -> Result<Rows> {
    let (mut header, mut rows, mut text) = (None::<Header>, Rows::new(), String::new());
    for number in 1.. {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::InvalidArgument(format!(
                "line {number} of the backup: {:.300}",
                cause.to_string()
            ))
        };
        text.clear();
        if std::io::Read::take(&mut file, LINE_BYTES)
            .read_line(&mut text)
            .map_err(|error| invalid(&error))?
            == 0
        {
            break;
        }
        match (text.trim_start_matches('\u{feff}').trim(), &header) {
            ("", _) => {}
            (line, None) => {
                let found = header
                    .insert(serde_json::from_str(line).map_err(|error| invalid(&error))?)
                    .teamwake_format;
                if !is_known(found) {
                    return Err(invalid(&format!(
                        "it has format {found}, and this version of teamwake reads format {VERSION}"
                    )));
                }
            }
            (line, Some(header)) => {
                let Line { key, record } =
                    serde_json::from_str(line).map_err(|error| invalid(&error))?;
                let key = unhex(&key).filter(|key| rows.last().is_none_or(|(last, _)| last < key));
                rows.push((
                    key.ok_or_else(|| invalid(&"its key is malformed or out of order"))?,
                    [&[header.teamwake_format as u8], record.get().as_bytes()].concat(),
                ));
            }
        }
    }
    match header {
        Some(header) if header.rows == rows.len() => Ok(rows),
        Some(header) => Err(Error::InvalidArgument(format!(
            "the backup has {} of its {} rows",
            rows.len(),
            header.rows
        ))),
        None => Err(Error::InvalidArgument("the backup is empty".into())),
    }
}

fn unhex(text: &str) -> Option<Bytes> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok())
        .collect()
}

async fn fill(backend: &mut dyn Backend, mut rows: Rows) -> Result<()> {
    let any = Table::all().limit(1);
    if backend.scan(vec![any]).await?.iter().any(|rows| !rows.is_empty()) {
        return Err(Error::InvalidArgument(
            "there is already a store here; import into a new directory".into(),
        ));
    }
    // The first row is the one that marks a store as ours. It goes last, so that an import which
    // is cut short leaves nothing that opens.
    rows.rotate_left(1);
    for rows in rows.chunks(BATCH_ROWS) {
        backend
            .commit(rows.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).collect())
            .await?;
    }
    Ok(())
}

#[cfg(test)]
pub(crate) fn writes_of_backup(backup: &[u8]) -> Vec<crate::machine::record::Write> {
    read(backup).unwrap().iter().filter_map(|row| super::check::parse(row).unwrap()).collect()
}
