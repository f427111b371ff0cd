//! Files that git does not track, as a tar archive, so that they never get into a repository.

use std::{fs::File, io, path::Path};

use super::parcel;
use crate::{
    domain::Result,
    workspace::{
        files::{self, Context},
        git::Paths,
    },
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Links {
    Keep,
    /// For files that must work on a machine which lacks their targets.
    Follow,
}

pub(super) fn pack(top: &Path, paths: &Paths, links: Links, parcel: &Path) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut archive = tar::Builder::new(File::create(parcel)?);
        archive.follow_symlinks(links == Links::Follow);
        for path in paths {
            let whole = top.join(path);
            match links {
                Links::Follow if whole.is_dir() => archive.append_dir_all(path, whole)?,
                Links::Follow if !whole.is_file() => {}
                Links::Follow | Links::Keep => archive.append_path_with_name(whole, path)?,
            }
        }
        archive.finish()
    };
    write().doing("pack the files of", top)
}

/// Makes `dir` hold the archive's files and no others. It exists only once it is whole.
pub(super) fn unpack(parcel: &Path, dir: &Path) -> Result<()> {
    let partial = dir.with_extension("partial");
    files::remove_dir(&partial)?;
    let archive = File::open(parcel).doing("read", parcel)?;
    tar::Archive::new(archive).unpack(&partial).doing("unpack files into", &partial)?;
    files::remove_dir(dir)?;
    std::fs::rename(&partial, dir).doing("make", dir)?;
    parcel::remove(parcel)
}
