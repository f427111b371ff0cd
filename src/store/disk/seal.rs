//! Two small files that let a newer or a damaged store be refused before sled opens it. sled
//! repairs what it opens, silently, by dropping whatever it cannot read.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::Path,
};

use super::home::{Home, remove_synced, sync_dir};
use crate::{
    domain::{Error, Result},
    store::{
        format::{VERSION, is_known},
        watchdog::Watchdog,
    },
};

/// The newest format that any record can have. A new store gets it after the first checkpoint, so
/// sled cannot be empty beside it.
pub(super) const FORMAT: &str = "format";
/// The length and checksum of sled's file. It exists only between a clean close and the next open.
pub(super) const SEAL: &str = "seal";

/// Returns the store's format, which it has if sled has ever held data.
pub(super) fn verify(home: &Home) -> Result<Option<u8>> {
    let dir = home.dir();
    let read = |name| fs::read_to_string(dir.join(name)).ok().filter(|text| text.ends_with('\n'));
    let format = read(FORMAT);
    if let Some(format) =
        format.as_deref().map(str::trim).filter(|format| !format.parse().is_ok_and(is_known))
    {
        let dir = dir.display();
        return Err(Error::Storage(format!(
            "{dir} has format {format:.20}, and this version of teamwake reads format {VERSION}; upgrade teamwake"
        )));
    }
    if read(SEAL).is_some_and(|seal| fingerprint(dir, || ()).ok() != Some(seal)) {
        return Err(home.damaged(&format!(
            "it has changed since it was closed. Restore a backup; or, to salvage what is left, \
             copy the directory and delete the file `{SEAL}` in the copy"
        )));
    }
    Ok(format.and_then(|format| format.trim().parse().ok()))
}

/// The removal must be on disk before sled changes anything.
pub(super) fn unseal(dir: &Path) -> io::Result<()> {
    remove_synced(dir, SEAL)
}

pub(super) fn mark_format(dir: &Path) -> io::Result<()> {
    let (path, line) = (dir.join(FORMAT), format!("{VERSION}\n"));
    // By a rename, so that a store which has had a format never seems to be a new one.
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
    let (mut checksum, mut length) = (crc32fast::Hasher::new(), 0);
    while let bytes @ [_, ..] = file.fill_buf()? {
        let read = bytes.len();
        checksum.update(bytes);
        file.consume(read);
        length += read;
        on_progress();
    }
    Ok(format!("{length} {:08x}\n", checksum.finalize()))
}
