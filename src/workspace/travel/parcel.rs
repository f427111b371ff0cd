//! The files that are on their way to or from this machine.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    domain::{Error, Result},
    workspace::files::{self, Context},
};

/// Small enough that no other message waits long behind a part.
const PART_BYTES: u64 = 256 << 10;

/// A directory of parcels, each under a number that the coordinator has chosen.
#[derive(Debug, Clone)]
pub(crate) struct Parcels(PathBuf);

impl Parcels {
    pub fn under(worktrees: &Path) -> Self {
        Self(worktrees.join(".parcels"))
    }

    /// Deletes what transfers that were cut short have left.
    pub fn clear(&self) -> Result<()> {
        files::remove_dir(&self.0)
    }

    pub fn path(&self, parcel: u64) -> Result<PathBuf> {
        fs::create_dir_all(&self.0).doing("make", &self.0)?;
        Ok(self.0.join(parcel.to_string()))
    }

    pub fn path_if(&self, parcel: Option<u64>) -> Result<Option<PathBuf>> {
        parcel.map(|parcel| self.path(parcel)).transpose()
    }

    /// A part in base64. Past the last there is none, and the parcel is deleted.
    pub fn take_part(&self, parcel: u64, part: u64) -> Result<Option<String>> {
        let path = self.path(parcel)?;
        let mut file = File::open(&path).doing("read", &path)?;
        file.seek(SeekFrom::Start(part.saturating_mul(PART_BYTES))).doing("read", &path)?;
        let mut bytes = Vec::new();
        file.take(PART_BYTES).read_to_end(&mut bytes).doing("read", &path)?;
        if bytes.is_empty() {
            remove(&path)?;
            return Ok(None);
        }
        Ok(Some(BASE64_STANDARD.encode(bytes)))
    }

    pub fn append(&self, parcel: u64, base64: &str) -> Result<()> {
        let damaged = |error| Error::Git(format!("a part of a parcel is damaged: {error}"));
        let bytes = BASE64_STANDARD.decode(base64).map_err(damaged)?;
        let path = self.path(parcel)?;
        let file = File::options().create(true).append(true).open(&path);
        file.and_then(|mut file| file.write_all(&bytes)).doing("write", &path)
    }
}

pub(super) fn remove(parcel: &Path) -> Result<()> {
    fs::remove_file(parcel).doing("remove", parcel)
}
