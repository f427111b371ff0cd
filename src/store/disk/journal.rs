//! The journal: the commits that sled does not have yet.
//!
//! A commit is one frame: a mark, then the length of its [entries](super::entry) and their CRC-32,
//! each in 4 big-endian bytes, then the entries. A frame is synced before the next is written, so
//! only the last can be torn, and that one was never acknowledged.

use std::{
    fs::{self, File},
    io::{self, Seek, SeekFrom, Write},
    sync::Arc,
};

use super::{
    Changes,
    data_dir::{DataDir, remove_synced},
    entry,
};
use crate::{domain::Result, store::backend::Batch};

const CURRENT: &str = "journal";
/// The journal before the current one. It has this name while a checkpoint moves it into sled.
const PREVIOUS: &str = "journal.previous";
/// After the checkpoint that file is emptied and gets this name, until it is the current journal
/// again. Two files take turns in this way so that no commit has to open one.
const SPARE: &str = "journal.spare";
/// Begins each frame. It is not UTF-8, so no text can pass for a frame.
const MARK: [u8; 4] = *b"\xfftw1";
const HEADER: usize = 12;
/// When a short frame makes the file grow, this many zeros are written after it. The next frames
/// overwrite them, and their syncs are quicker because the file has not grown.
const ROOM: usize = 64 << 10;

pub(super) struct Journal {
    file: Arc<File>,
    /// The spare file, or the previous one.
    other: Arc<File>,
    length: u64,
    /// The length with the zeros.
    capacity: u64,
}

impl Journal {
    /// Begins an empty journal. sled must have on disk all that earlier ones held.
    pub fn start(data_dir: &DataDir) -> io::Result<Self> {
        let open = |name| {
            File::options()
                .create(true)
                .write(true)
                .truncate(false)
                .open(data_dir.store().join(name))
        };
        let (file, other) = (open(CURRENT)?, open(SPARE)?);
        data_dir.sync_store()?;
        // Remove the older journal first. If a crash left only that one, replaying it would undo the
        // commits of the newer.
        remove_synced(&data_dir.store(), PREVIOUS)?;
        empty(&file)?;
        empty(&other)?;
        Ok(Self { file: file.into(), other: other.into(), length: 0, capacity: 0 })
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn append(&mut self, batch: &Batch) -> io::Result<()> {
        let entries = batch.iter().map(|(key, value)| (&key[..], value.as_deref()));
        let length: usize = entries.clone().map(entry::size).sum();
        let mut frame = Vec::with_capacity(HEADER + length);
        frame.extend(MARK);
        frame.extend(
            u32::try_from(length)
                .map_err(|_| io::Error::other("a commit is past 4 GiB"))?
                .to_be_bytes(),
        );
        frame.resize(HEADER, 0);
        for entry in entries {
            entry::put(&mut frame, entry);
        }
        let checksum = crc32fast::hash(&frame[HEADER..]);
        frame[HEADER - 4..HEADER].copy_from_slice(&checksum.to_be_bytes());

        let end = self.length + frame.len() as u64;
        if end > self.capacity && frame.len() < ROOM / 8 {
            frame.resize(frame.len() + ROOM, 0);
        }
        (&*self.file).seek(SeekFrom::Start(self.length))?;
        (&*self.file).write_all(&frame)?;
        self.capacity = self.capacity.max(self.length + frame.len() as u64);
        self.length = end;
        self.file.sync_data()
    }

    /// Makes this the previous journal, of which there must be none, and goes on in a new one.
    pub fn rotate(&mut self, data_dir: &DataDir) -> io::Result<Previous> {
        rename(data_dir, CURRENT, PREVIOUS)?;
        rename(data_dir, SPARE, CURRENT)?;
        std::mem::swap(&mut self.file, &mut self.other);
        self.length = 0;
        self.capacity = 0;
        Ok(Previous(self.other.clone()))
    }
}

pub(super) struct Previous(Arc<File>);

impl Previous {
    /// Makes it the spare. sled must have on disk all that it holds.
    pub fn retire(self, data_dir: &DataDir) -> io::Result<()> {
        rename(data_dir, PREVIOUS, SPARE)?;
        empty(&self.0)
    }
}

fn rename(data_dir: &DataDir, from: &str, to: &str) -> io::Result<()> {
    fs::rename(data_dir.store().join(from), data_dir.store().join(to))?;
    data_dir.sync_store()
}

fn empty(file: &File) -> io::Result<()> {
    file.set_len(0)?;
    file.sync_all()
}

pub(super) fn has_previous(data_dir: &DataDir) -> bool {
    data_dir.store().join(PREVIOUS).exists()
}

/// What the journals of the last run hold. It changes nothing.
pub(super) fn read(data_dir: &DataDir, must_exist: bool) -> Result<Changes> {
    let mut changes = Changes::new();
    let mut found = false;
    for name in [PREVIOUS, CURRENT] {
        let bytes = match fs::read(data_dir.store().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.map_err(|error| data_dir.failed(error))?,
        };
        found = true;
        let mut rest = &bytes[..];
        while let Some((entries, after)) = frame(rest) {
            for (key, value) in entry::all(entries, name.as_bytes())? {
                changes.insert(key.to_vec(), value.map(<[u8]>::to_vec));
            }
            rest = after;
        }
        // A crash can tear only the last frame of the current journal. So it is damage if a sound frame
        // follows the unreadable one, or if the previous journal ends in anything but zeros.
        let has_successor = (1..rest.len()).any(|at| frame(&rest[at..]).is_some());
        let previous_is_torn = name == PREVIOUS && rest.iter().any(|byte| *byte != 0);
        if has_successor || previous_is_torn {
            return Err(data_dir.damaged(&format!(
                "`{name}` is unreadable from byte {}",
                bytes.len() - rest.len()
            )));
        }
    }
    if must_exist && !found { Err(data_dir.damaged("its journal is missing")) } else { Ok(changes) }
}

/// The entries of the frame that these bytes start with, if it is sound, and what follows it.
fn frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, bytes) = bytes.strip_prefix(&MARK)?.split_first_chunk()?;
    let (checksum, bytes) = bytes.split_first_chunk()?;
    let (entries, after) = bytes.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    (crc32fast::hash(entries) == u32::from_be_bytes(*checksum)).then_some((entries, after))
}
