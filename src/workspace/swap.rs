//! Changing the lead's files. This is the only code that does.
//!
//! Each file is replaced by a rename, so a crash leaves it whole, either old or new, and merging
//! again does the rest. After any other failure, the bytes that were there are put back.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::{
    files::{self, Context},
    git::{Paths, names},
    stage::Stage,
};
use crate::domain::{Error, Result};

/// A file's name until it is whole. It is always the same, so that the next merge into that
/// directory removes one that a crash has left.
pub(super) const PARTIAL: &str = ".teamwake-partial";

/// Puts the new files in place, and then calls `finish`. If that fails too, all is undone.
pub(super) fn swap(
    stage: Stage,
    lead_dir: &Path,
    finish: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let mut swap = Swap { stage: &stage, done: Vec::new(), made_dirs: Vec::new() };
    let Err(error) = swap.forward().and_then(|()| finish()) else {
        swap.remove_emptied_dirs(lead_dir);
        return Ok(());
    };
    let unrestored = swap.back();
    if unrestored.is_empty() {
        return Err(error);
    }
    Err(Error::Git(format!(
        "{error}; then {:?} could not be put back, and are as they were in {}",
        names(&unrestored),
        stage.keep().display()
    )))
}

struct Swap<'a> {
    stage: &'a Stage,
    done: Vec<&'a PathBuf>,
    made_dirs: Vec<PathBuf>,
}

impl<'a> Swap<'a> {
    fn forward(&mut self) -> Result<()> {
        for path in self.order() {
            let (old, new) = (self.stage.old_file(path), self.stage.new_file(path));
            if !self.replace(path, old.as_deref(), new.as_deref())? {
                return Err(Error::MergeOverlap { files: names([path]) });
            }
            self.done.push(path);
        }
        Ok(())
    }

    /// Returns the files that could not be put back. One that somebody has edited since is theirs.
    fn back(&mut self) -> Paths {
        let mut unrestored = Paths::new();
        while let Some(path) = self.done.pop() {
            let (old, new) = (self.stage.old_file(path), self.stage.new_file(path));
            if !matches!(self.replace(path, new.as_deref(), old.as_deref()), Ok(true)) {
                unrestored.insert(path.clone());
            }
        }
        for dir in self.made_dirs.iter().rev() {
            // It stays if it is not empty.
            let _ = fs::remove_dir(dir);
        }
        unrestored
    }

    /// Files are written before any is deleted, so that a moved file is always in one of its
    /// places. The exception is one that needs the place of a deleted file or directory.
    fn order(&self) -> Vec<&'a PathBuf> {
        let stage = self.stage;
        let has_no_place = |path: &Path| {
            files::is_dir(&stage.top.join(path))
                || files::parents(path).any(|parent| stage.paths.contains(parent))
        };
        let mut order = Vec::from_iter(&stage.paths);
        order.sort_by_cached_key(|path| match stage.new_file(path) {
            Some(_) if has_no_place(path) => 2,
            Some(_) => 0,
            None => 1,
        });
        order
    }

    /// Changes a file from one version to another. Returns false if it is not that first version.
    fn replace(&mut self, path: &Path, from: Option<&Path>, to: Option<&Path>) -> Result<bool> {
        let top = &self.stage.top;
        let target = top.join(path);
        let is_unchanged = || files::same(files::find(top, path).as_deref(), from);
        let Some(to) = to else {
            let may_delete = is_unchanged()?;
            if may_delete && from.is_some() {
                fs::remove_file(&target).doing("delete", &target)?;
            }
            return Ok(may_delete);
        };

        self.make_place(path).doing("make room for", &target)?;
        let partial = target.with_file_name(PARTIAL);
        let _ = fs::remove_file(&partial);
        let write = || {
            files::copy(to, &partial)?;
            // A power cut must not leave an empty file where the user's was.
            if from.is_some() && !partial.is_symlink() {
                File::open(&partial).and_then(|file| file.sync_all()).doing("write", &target)?;
            }
            // Last of all, since the user may have the file open in an editor.
            let may_write = is_unchanged()?;
            if may_write {
                fs::rename(&partial, &target).doing("write", &target)?;
            }
            Ok(may_write)
        };
        let written = write();
        let _ = fs::remove_file(&partial);
        written
    }

    /// Makes the directories that lead to a file, and removes empty ones that have its name.
    fn make_place(&mut self, path: &Path) -> io::Result<()> {
        let top = &self.stage.top;
        for parent in Vec::from_iter(files::parents(path)).into_iter().rev() {
            let dir = top.join(parent);
            if !files::is_dir(&dir) {
                fs::create_dir(&dir)?;
                self.made_dirs.push(dir);
            }
        }
        if files::is_dir(&top.join(path)) { remove_empty_dirs(&top.join(path)) } else { Ok(()) }
    }

    /// As git does, but never the directory that the lead works in.
    fn remove_emptied_dirs(&self, lead_dir: &Path) {
        let lead_dir = fs::canonicalize(lead_dir).unwrap_or_default();
        for path in self.done.iter().filter(|path| self.stage.new_file(path).is_none()) {
            for dir in files::parents(path).map(|parent| self.stage.top.join(parent)) {
                if dir == lead_dir || fs::remove_dir(dir).is_err() {
                    break;
                }
            }
        }
    }
}

/// Fails if it meets anything but a directory.
fn remove_empty_dirs(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let inner = entry?.path();
        if files::is_dir(&inner) {
            remove_empty_dirs(&inner)?;
        }
    }
    fs::remove_dir(dir)
}
