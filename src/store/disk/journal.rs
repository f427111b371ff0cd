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
    Changes, entry,
    home::{Home, remove_synced},
};
use crate::{domain::Result, store::backend::Batch};

const CURRENT: &str = "journal";
/// It exists while a checkpoint moves it into sled.
const PREVIOUS: &str = "journal.previous";
/// The same file at any other time, empty. Two files take turns so that no commit has to open one.
const SPARE: &str = "journal.spare";
/// Begins each frame. It is not UTF-8, so no text can pass for a frame.
const MARK: [u8; 4] = *b"\xfftw1";
const HEADER: usize = 12;
/// The zeros that follow a short frame when it is the first to pass the end of the file. A sync is
/// quicker if the file has not grown, so the next frames overwrite them.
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
    pub fn start(home: &Home) -> io::Result<Self> {
        let open = |name| {
            File::options().create(true).write(true).truncate(false).open(home.store().join(name))
        };
        let (file, other) = (open(CURRENT)?, open(SPARE)?);
        home.sync_store()?;
        // The older one first: replayed alone, it would undo the newer.
        remove_synced(&home.store(), PREVIOUS)?;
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
        entries.for_each(|entry| entry::put(&mut frame, entry));
        let checksum = crc32fast::hash(&frame[HEADER..]);
        frame[HEADER - 4..HEADER].copy_from_slice(&checksum.to_be_bytes());

        let end = self.length + frame.len() as u64;
        if end > self.capacity && frame.len() < ROOM / 8 {
            frame.resize(frame.len() + ROOM, 0);
        }
        (&*self.file).seek(SeekFrom::Start(self.length))?;
        (&*self.file).write_all(&frame)?;
        (self.length, self.capacity) = (end, self.capacity.max(self.length + frame.len() as u64));
        self.file.sync_data()
    }

    /// Makes this the previous journal, of which there must be none, and goes on in a new one.
    pub fn rotate(&mut self, home: &Home) -> io::Result<Previous> {
        rename(home, CURRENT, PREVIOUS)?;
        rename(home, SPARE, CURRENT)?;
        std::mem::swap(&mut self.file, &mut self.other);
        (self.length, self.capacity) = (0, 0);
        Ok(Previous(self.other.clone()))
    }
}

pub(super) struct Previous(Arc<File>);

impl Previous {
    /// Makes it the spare. sled must have on disk all that it holds.
    pub fn retire(self, home: &Home) -> io::Result<()> {
        rename(home, PREVIOUS, SPARE)?;
        empty(&self.0)
    }
}

fn rename(home: &Home, from: &str, to: &str) -> io::Result<()> {
    fs::rename(home.store().join(from), home.store().join(to))?;
    home.sync_store()
}

fn empty(file: &File) -> io::Result<()> {
    file.set_len(0)?;
    file.sync_all()
}

pub(super) fn has_previous(home: &Home) -> bool {
    home.store().join(PREVIOUS).exists()
}

/// What the journals of the last run hold. It changes nothing.
pub(super) fn read(home: &Home, must_exist: bool) -> Result<Changes> {
    let (mut changes, mut found) = (Changes::new(), false);
    for name in [PREVIOUS, CURRENT] {
        let bytes = match fs::read(home.store().join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            read => read.map_err(|error| home.failed(error))?,
        };
        found = true;
        let mut rest = &bytes[..];
        while let Some((entries, after)) = frame(rest) {
            for (key, value) in entry::all(entries, name.as_bytes())? {
                changes.insert(key.to_vec(), value.map(<[u8]>::to_vec));
            }
            rest = after;
        }
        // No crash tears a frame that has a successor.
        let has_successor = (1..rest.len()).any(|at| frame(&rest[at..]).is_some());
        if has_successor || name == PREVIOUS && rest.iter().any(|byte| *byte != 0) {
            return Err(home.damaged(&format!(
                "`{name}` is unreadable from byte {}",
                bytes.len() - rest.len()
            )));
        }
    }
    if must_exist && !found { Err(home.damaged("its journal is missing")) } else { Ok(changes) }
}

/// The entries of the frame that these bytes start with, if it is sound, and what follows it.
fn frame(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, bytes) = bytes.strip_prefix(&MARK)?.split_first_chunk()?;
    let (checksum, bytes) = bytes.split_first_chunk()?;
    let (entries, after) = bytes.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    (crc32fast::hash(entries) == u32::from_be_bytes(*checksum)).then_some((entries, after))
}
