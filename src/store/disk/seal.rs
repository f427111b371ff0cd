//! Two small files that let a newer or a damaged store be refused before sled opens it. sled
//! repairs what it opens, silently, by dropping whatever it cannot read.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use super::data_dir::{DataDir, remove_synced, sync_dir};
use crate::{
    domain::{Error, Result},
    store::{
        format::{VERSION, is_known},
        watchdog::Watchdog,
    },
};

/// The newest format that any record can have. A new store gets this file after its first checkpoint.
/// So if the file is there and sled is empty, the store is damaged.
pub(super) const FORMAT: &str = "format";
/// The length and checksum of sled's file. It exists only between a clean close and the next open.
pub(super) const SEAL: &str = "seal";

/// Returns the store's format, which it has if sled has ever held data.
pub(super) fn verify(data_dir: &DataDir) -> Result<Option<u8>> {
    let dir = data_dir.path();
    let read = |name| fs::read_to_string(dir.join(name)).ok().filter(|text| text.ends_with('\n'));
    let format = read(FORMAT);
    let format = format.as_deref().map(str::trim);
    if let Some(format) = format
        && !format.parse().is_ok_and(is_known)
    {
        let dir = dir.display();
        return Err(Error::Storage(format!(
            "{dir} has format {format:.20}, and this version of teamwake reads format {VERSION}; upgrade teamwake"
        )));
    }
    if read(SEAL).is_some_and(|seal| fingerprint(dir, || ()).ok() != Some(seal)) {
        return Err(data_dir.damaged(&format!(
            "it has changed since it was closed. Restore a backup; or, to salvage what is left, \
             copy the directory and delete the file `{SEAL}` in the copy"
        )));
    }
    Ok(format.and_then(|format| format.parse().ok()))
}

/// The removal must be on disk before sled changes anything.
pub(super) fn unseal(dir: &Path) -> io::Result<()> {
    remove_synced(dir, SEAL)
}

pub(super) fn mark_format(dir: &Path) -> io::Result<()> {
    let path = dir.join(FORMAT);
    let line = format!("{VERSION}\n");
    // Write a draft and rename it. A crash that left the file empty would make the store seem new.
    let draft = path.with_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(line.as_bytes())?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    sync_dir(dir)
}

/// sled must have let go of its file, and that must be synced.
pub(super) fn seal(dir: &Path, watchdog: &Watchdog) -> io::Result<()> {
    fs::write(dir.join(SEAL), fingerprint(dir, || watchdog.note_progress())?)
}

fn fingerprint(dir: &Path, on_progress: impl Fn()) -> io::Result<String> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(dir.join("store/db"))?);
    let mut checksum = crc32fast::Hasher::new();
    let mut length = 0;
    while let bytes @ [_, ..] = file.fill_buf()? {
        let read = bytes.len();
        checksum.update(bytes);
        file.consume(read);
        length += read;
        on_progress();
    }
    Ok(format!("{length} {:08x}\n", checksum.finalize()))
}
