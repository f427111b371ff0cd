//! Files and symbolic links, taken as they are: no link is ever followed.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use super::git::Paths;
use crate::domain::{Error, Result};

/// The bounds on the untracked files that are copied or saved without being asked for by name.
const MOST_FILES: usize = 5000;
const MOST_BYTES_EACH: u64 = 32 << 20;
const MOST_BYTES: u64 = 256 << 20;

/// Gives an I/O error the action and the path that it is about.
pub(super) trait Context<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::Git(format!("cannot {verb} {}: {error}", path.display())))
    }
}

/// The directories that lead to a relative path, innermost first.
pub(super) fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty())
}

pub(super) fn is_dir(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The file or link at `path` under `top`, if there is one and no link leads to it.
pub(super) fn find(top: &Path, path: &Path) -> Option<PathBuf> {
    let whole = top.join(path);
    let found = whole.symlink_metadata().ok()?;
    let is_there = (found.is_file() || found.is_symlink())
        && parents(path).all(|parent| is_dir(&top.join(parent)));
    is_there.then_some(whole)
}

/// Copies a file with its permissions, or a link, to where there is none yet.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        if let Some(parent) = to.parent() {
            fs::create_dir_all(parent)?;
        }
        if from.is_symlink() {
            link(&fs::read_link(from)?, to)
        } else {
            fs::copy(from, to).map(drop)
        }
    };
    copy().doing(&format!("copy {} to", from.display()), to)
}

pub(super) fn link(target: &Path, at: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_file(target, at);
}

/// Whether both are missing, or both are links to the same target, or both are files with the same
/// bytes of which neither or both can be run.
pub(super) fn same(one: Option<&Path>, other: Option<&Path>) -> Result<bool> {
    let (Some(one), Some(other)) = (one, other) else { return Ok(one == other) };
    let compare = || {
        let (first, second) = (one.symlink_metadata()?, other.symlink_metadata()?);
        if first.is_symlink() || second.is_symlink() {
            return Ok(fs::read_link(one).ok() == fs::read_link(other).ok());
        }
        if first.len() != second.len() || is_executable(&first) != is_executable(&second) {
            return Ok(false);
        }
        same_bytes(BufReader::new(File::open(one)?), File::open(other)?)
    };
    compare().doing("compare", one)
}

fn same_bytes(mut one: impl BufRead, mut other: impl io::Read) -> io::Result<bool> {
    let mut theirs = Vec::new();
    loop {
        let ours = one.fill_buf()?;
        let length = ours.len();
        if length == 0 {
            return Ok(true);
        }
        theirs.resize(length, 0);
        other.read_exact(&mut theirs)?;
        if ours != theirs {
            return Ok(false);
        }
        one.consume(length);
    }
}

#[cfg(unix)]
fn is_executable(file: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}

/// Gives the file `new` the permissions of `old`, such as a private 600. With `keeps_executable`,
/// `new` can still be run if and only if it could before.
#[cfg(unix)]
pub(super) fn take_permissions(old: &Path, new: &Path, keeps_executable: bool) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let (from, to) = (old.symlink_metadata()?, new.symlink_metadata()?);
    if from.is_symlink() || to.is_symlink() {
        return Ok(());
    }
    let mode = from.permissions().mode();
    let mode = match (keeps_executable, is_executable(&to)) {
        (false, _) => mode,
        // Whoever may read it may run it.
        (true, true) => mode | (mode & 0o444) >> 2,
        (true, false) => mode & !0o111,
    };
    fs::set_permissions(new, fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
pub(super) fn take_permissions(_: &Path, _: &Path, _: bool) -> io::Result<()> {
    Ok(())
}

/// Whether a directory exists and is not empty.
pub(super) fn has_entries(dir: &Path) -> io::Result<bool> {
    match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        entries => Ok(entries?.next().is_some()),
    }
}

/// Removes a directory with all that it holds, if it exists.
pub(super) fn remove_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove", dir),
    }
}

/// Whether a path is one that tools make again, and that is never anything else.
pub(super) fn is_cache(path: &Path) -> bool {
    const NAMES: [&str; 6] =
        ["node_modules", "__pycache__", ".venv", ".gradle", ".next", ".DS_Store"];
    has_name(path, &NAMES) || path.join("CACHEDIR.TAG").exists()
}

/// The same for a path that git ignores, where more names can be trusted.
pub(super) fn is_ignored_cache(path: &Path) -> bool {
    has_name(path, &["target", ".cache"]) || is_cache(path)
}

fn has_name(path: &Path, names: &[&str]) -> bool {
    path.file_name().is_some_and(|name| names.iter().any(|known| name == *known))
}

/// The outermost cache that is or holds `path`, which is relative to `top`.
pub(super) fn cache_of<'a>(top: &Path, path: &'a Path) -> Option<&'a Path> {
    [path].into_iter().chain(parents(path)).filter(|part| is_cache(&top.join(part))).last()
}

/// Splits files under `top` into those that can be read and fit the bounds, and the rest. Those
/// nearest to the top come first, since bulk tends to lie deep.
pub(super) fn within_bounds(top: &Path, paths: Paths) -> (Paths, Paths) {
    let mut paths = Vec::from_iter(paths);
    paths.sort_by_key(|path| path.components().count());
    let (mut taken, mut rest) = (Paths::new(), Paths::new());
    let mut room = MOST_BYTES;
    for path in paths {
        let whole = top.join(&path);
        let Ok(file) = whole.symlink_metadata() else { continue };
        let fits = taken.len() < MOST_FILES && file.len() <= MOST_BYTES_EACH.min(room);
        if fits && (file.is_symlink() || File::open(whole).is_ok()) {
            room -= file.len();
            taken.insert(path);
        } else {
            rest.insert(path);
        }
    }
    (taken, rest)
}

/// The files and links under a directory, from there. The names have `/` between their parts on
/// every system, as git's do.
pub(super) fn list(top: &Path) -> Result<Paths> {
    let mut found = Paths::new();
    let mut dirs = vec![std::ffi::OsString::new()];
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(top.join(&dir)).doing("read", top)? {
            let mut path = dir.clone();
            path.push(entry.doing("read", top)?.file_name());
            if is_dir(&top.join(&path)) {
                path.push("/");
                dirs.push(path);
            } else {
                found.insert(path.into());
            }
        }
    }
    Ok(found)
}
