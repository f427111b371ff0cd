//! A scratch index, in which trees are built and from which files are checked out. No branch, no
//! real index and no file of a checkout changes.

use std::{
    ffi::OsString,
    fs::{self, File},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{
    files::{self, Context},
    git::{Entries, Entry, Git, Paths, Untracked, rows, to_fields},
};
use crate::domain::Result;

/// Turns off each setting of the user's that would make git overlook a file, refuse one, write
/// beside the real index or run a hook.
const PLAIN: [&str; 8] = [
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.ignoreStat=false",
    "core.fsmonitor=false",
    "core.untrackedCache=false",
    "core.safecrlf=false",
    "core.hooksPath=/dev/null",
];

pub(super) struct Index {
    git: Git,
    dir: TempDir,
}

impl Index {
    fn empty(git: &Git) -> Result<(Self, PathBuf)> {
        let dir = TempDir::with_prefix("teamwake-").doing("make", &std::env::temp_dir())?;
        let file = dir.path().join("index");
        let git = git.clone().with_config(&PLAIN).with_env("GIT_INDEX_FILE", &file);
        Ok((Self { git, dir }, file))
    }

    pub fn of_tree(git: &Git, tree: &str) -> Result<Self> {
        let (index, _) = Self::empty(git)?;
        index.git.run(["read-tree", tree])?;
        Ok(index)
    }

    /// The tracked files of a checkout, as they are now.
    ///
    /// git overlooks an edit to a file that is marked `assume-unchanged` or `skip-worktree`, and one
    /// that kept the file's size and times. Each path for which `reread` is true is read whatever
    /// git believes; its second argument is whether the path has such a mark.
    pub fn of_checkout(git: &Git, reread: impl Fn(&Path, bool) -> bool) -> Result<Self> {
        let real = git.path("--git-dir")?.join("index");
        let (index, scratch) = Self::empty(git)?;
        // git trusts an entry by comparing its time with the index file's, so that time is kept.
        let copy = || {
            let mut from = File::open(&real)?;
            let mut to = File::create(&scratch)?;
            std::io::copy(&mut from, &mut to)?;
            to.set_modified(from.metadata()?.modified()?)
        };
        copy().doing("copy", &real)?;

        // Each row is "TAG MODE ID STAGE". The tag is S for skip-worktree, and in lower case for
        // assume-unchanged. An entry that is put in again has neither mark, and no times.
        let mut doubted = Entries::new();
        for (words, path) in rows(&index.git.run(["ls-files", "--stage", "-v", "-z"])?) {
            let [tag, mode, id, "0"] = words[..] else { continue };
            let is_sparse = matches!(tag, "S" | "s") && files::find(git.dir(), &path).is_none();
            if !is_sparse && reread(&path, tag != "H") {
                doubted.insert(path, Entry { mode: mode.into(), id: id.into() });
            }
        }
        index.put(&doubted)?;
        index.git.run(["add", "--update"])?;
        Ok(index)
    }

    /// What `git check-attr -z` says of these paths, by the attributes that the index itself has.
    pub fn attribute(&self, name: &str, paths: &Paths) -> Result<Vec<u8>> {
        self.git.feed(["check-attr", "--cached", "-z", "--stdin", name], &to_fields(paths))
    }

    pub fn entries(&self) -> Result<Entries> {
        let listing = self.git.run(["ls-files", "--stage", "-z"])?;
        let entries = rows(&listing).filter_map(|(words, path)| match words[..] {
            [mode, id, _] => Some((path, Entry { mode: mode.into(), id: id.into() })),
            _ => None,
        });
        Ok(entries.collect())
    }

    /// The files of the checkout that this index lacks.
    pub fn untracked(&self) -> Result<Untracked> {
        self.git.untracked()
    }

    /// Stores these files of the checkout. One that has gone since it was listed is passed over.
    pub fn add(&self, paths: &Paths) -> Result<()> {
        update(&self.git, &["--add", "--remove", "--replace"], paths)
    }

    /// Stores these files from another directory.
    pub fn add_from(&self, dir: &Path, paths: &Paths) -> Result<()> {
        update(&self.git.with_work_tree(dir)?, &["--add", "--replace"], paths)
    }

    /// Adds those of these files whose content the repository has already, and so stores nothing.
    /// Returns the others.
    pub fn add_if_stored(&self, paths: &Paths) -> Result<Paths> {
        if paths.is_empty() {
            return Ok(Paths::new());
        }
        update(&self.git, &["--add", "--remove", "--replace", "--info-only"], paths)?;
        let mut added = self.entries()?;
        added.retain(|path, _| paths.contains(path));
        let ids: String = added.values().map(|entry| format!("{}\n", entry.id)).collect();
        let local = self.git.clone().with_env("GIT_NO_LAZY_FETCH", "1");
        let answers = local.feed(["cat-file", "--batch-check"], ids.as_bytes())?;
        let mut others = Paths::new();
        for (path, answer) in added.into_keys().zip(answers.split(|byte| *byte == b'\n')) {
            if answer.ends_with(b" missing") {
                others.insert(path);
            }
        }
        self.remove(&others)?;
        Ok(others)
    }

    pub fn remove(&self, paths: &Paths) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        // git insists on a work tree, which a member that has only its branch left lacks.
        update(&self.git.with_work_tree(self.dir.path())?, &["--force-remove"], paths)
    }

    pub fn put(&self, entries: &Entries) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut input = Vec::new();
        for (path, Entry { mode, id }) in entries {
            input.extend(format!("{mode} {id}\t").bytes());
            input.extend(to_fields([path]));
        }
        self.git.feed(["update-index", "-z", "--index-info"], &input).map(drop)
    }

    pub fn write_tree(&self) -> Result<String> {
        self.git.line(["write-tree"])
    }

    /// Writes files into `dir`, in the form that the checkout's filters and line endings give them.
    pub fn check_out(&self, paths: &Paths, dir: &Path) -> Result<()> {
        let mut prefix = OsString::from("--prefix=");
        prefix.push(dir.join(""));
        check_out(&self.git, &[prefix], paths)
    }

    /// The same, but by the `.gitattributes` in this index. `dir` must have none of its own.
    pub fn check_out_by_own_attributes(&self, paths: &Paths, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir).doing("make", dir)?;
        check_out(&self.git.with_work_tree(dir)?, &[], paths)
    }
}

fn update(git: &Git, flags: &[&str], paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let args = ["update-index"].iter().chain(flags).chain(&["-z", "--stdin"]);
    git.feed(args, &to_fields(paths)).map(drop)
}

fn check_out(git: &Git, flags: &[OsString], paths: &Paths) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let args = ["checkout-index", "-z", "--stdin"].map(OsString::from);
    git.feed(args.iter().chain(flags), &to_fields(paths)).map(drop)
}
