//! The bytes that a merge would take out of the lead's directory and put into it.
//!
//! git merges the stored form of files, which filters and line endings can make unlike the files
//! themselves. So here each is checked against what is really on disk.

use std::{
    fs,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use tempfile::TempDir;

use super::{
    files::{self, Context},
    git::{Difference, Entry, Git, Paths},
    index::Index,
    inspect::Trial,
    merge::named,
    site::Site,
    work::Work,
};
use crate::domain::{Error, Result};

/// The lead's files as they were found.
const OLD: &str = "old";
/// The same, as git would check them out.
const EXPECTED: &str = "expected";
const NEW: &str = "new";

pub(super) struct Stage {
    /// The top of the lead's checkout.
    pub top: PathBuf,
    /// The files that change.
    pub paths: Paths,
    /// Those that are deleted, and that a sparse checkout does not have on disk.
    pub deleted_unseen: Paths,
    dir: TempDir,
}

impl Stage {
    pub fn build(site: &Site, work: &Work, trial: &Trial) -> Result<Self> {
        let differences = trial.lead.differences(&trial.local, &trial.result)?;
        refuse_submodules(site, &differences)?;
        let notes = site.make_notes_dir()?;
        let mut stage = Self {
            top: trial.lead.dir().into(),
            paths: Paths::new(),
            deleted_unseen: Paths::new(),
            dir: TempDir::with_prefix_in("merge-", &notes).doing("write in", &notes)?,
        };
        stage.take_old(trial, &differences)?;
        stage.take_new(work, trial, &differences)?;

        let deleted: Paths = paths_where(&differences, |file| file.new.is_none());
        let mut in_the_way = Paths::new();
        for file in differences {
            if stage.fit(&trial.lead, &file, &deleted)? {
                stage.note(file)?;
            } else {
                in_the_way.insert(file.path);
            }
        }
        if in_the_way.is_empty() {
            Ok(stage)
        } else {
            Err(Error::MergeOverlap { files: named(&in_the_way) })
        }
    }

    pub fn old_file(&self, path: &Path) -> Option<PathBuf> {
        files::find(&self.dir.path().join(OLD), path)
    }

    pub fn new_file(&self, path: &Path) -> Option<PathBuf> {
        files::find(&self.dir.path().join(NEW), path)
    }

    /// Leaves the old bytes on disk, and returns where they are.
    pub fn keep(self) -> PathBuf {
        self.dir.keep().join(OLD)
    }

    fn take_old(&self, trial: &Trial, differences: &[Difference]) -> Result<()> {
        for Difference { path, .. } in differences {
            if let Some(file) = files::find(&self.top, path) {
                files::copy(&file, &self.dir.path().join(OLD).join(path))?;
            }
        }
        let known = paths_where(differences, |file| {
            file.old.is_some() && self.old_file(&file.path).is_some()
        });
        Index::of_tree(&trial.lead, &trial.local)?
            .check_out(&known, &self.dir.path().join(EXPECTED))
    }

    /// A file that only the member changed is copied from its worktree, so that no filter comes
    /// between. git writes the others.
    fn take_new(&self, work: &Work, trial: &Trial, differences: &[Difference]) -> Result<()> {
        let members = trial.lead.entries(&work.tree)?;
        let own_copy = |file: &Difference| {
            let checkout = work.checkout.as_ref()?;
            let is_members = file.new.is_some() && file.new.as_ref() == members.get(&file.path);
            files::find(checkout.dir(), &file.path).filter(|_| is_members)
        };
        let dir = self.dir.path().join(NEW);
        // Reading the tree also makes git refuse a path such as `.git/config`.
        let result = Index::of_tree(&trial.lead, &trial.result)?;
        let by_git =
            paths_where(differences, |file| file.new.is_some() && own_copy(file).is_none());
        if differences.iter().any(|file| file.path.ends_with(".gitattributes")) {
            result.check_out_by_own_attributes(&by_git, &dir)?;
        } else {
            result.check_out(&by_git, &dir)?;
        }
        for file in differences {
            if let Some(copy) = own_copy(file) {
                files::copy(&copy, &dir.join(&file.path))?;
            }
        }
        Ok(())
    }

    /// Makes a file's new version keep what git does not know of the old one. Returns false if the
    /// change would lose something.
    fn fit(&self, lead: &Git, file: &Difference, deleted: &Paths) -> Result<bool> {
        let (old, new) = (self.old_file(&file.path), self.new_file(&file.path));
        let Some(old) = old else {
            return Ok(new.is_none() || !is_obstructed(&self.top, &file.path, deleted));
        };
        let Some(expected) = files::find(&self.dir.path().join(EXPECTED), &file.path) else {
            // git ignores it. Or else the file system takes it for one that is about to be deleted.
            let name = file.path.as_os_str();
            let is_alias = deleted.iter().any(|other| other.as_os_str().eq_ignore_ascii_case(name));
            return Ok(!is_alias && files::same(Some(&old), new.as_deref())?);
        };
        // Where git is told to ignore permissions, they may differ from those that it stores.
        files::take_permissions(&old, &expected, false).doing("write", &expected)?;
        if !files::same(Some(&old), Some(&expected))?
            && !files::same(Some(&old), new.as_deref())?
            && !carry_over(lead, &old, &expected, new.as_deref())?
        {
            return Ok(false);
        }
        if let Some(new) = &new {
            let mode = |entry: &Option<Entry>| entry.as_ref().map(|entry| entry.mode.clone());
            let mode_changes = mode(&file.old) != mode(&file.new);
            files::take_permissions(&old, new, mode_changes).doing("write", new)?;
        }
        Ok(true)
    }

    fn note(&mut self, file: Difference) -> Result<()> {
        let (old, new) = (self.old_file(&file.path), self.new_file(&file.path));
        if old.is_none() && new.is_none() {
            self.deleted_unseen.insert(file.path.clone());
        } else if files::same(old.as_deref(), new.as_deref())? {
            return Ok(());
        }
        self.paths.insert(file.path);
        Ok(())
    }
}

fn paths_where(differences: &[Difference], wanted: impl Fn(&Difference) -> bool) -> Paths {
    differences.iter().filter(|file| wanted(file)).map(|file| file.path.clone()).collect()
}

fn refuse_submodules(site: &Site, differences: &[Difference]) -> Result<()> {
    let is_submodule =
        |file: &Difference| file.old.iter().chain(&file.new).any(Entry::is_repository);
    let submodules = paths_where(differences, is_submodule);
    if submodules.is_empty() {
        return Ok(());
    }
    Err(Error::Git(format!(
        "nothing was merged, because the branch {} changes a nested repository: {}; merge it by hand, and fetch that repository's new commits from its copy in {}",
        site.worktree.branch,
        named(&submodules).join(", "),
        site.shown_path().display()
    )))
}

/// Whether something that the merge does not delete, such as an ignored file, is where a new file
/// or one of its directories must go.
fn is_obstructed(top: &Path, path: &Path, deleted: &Paths) -> bool {
    // From the top down, since what lies behind a link is not in the way once the link has gone.
    for part in Vec::from_iter(files::parents(path)).into_iter().rev().chain([path]) {
        match top.join(part).symlink_metadata() {
            Err(_) => return false,
            Ok(found) if found.is_dir() => {}
            Ok(_) => return !deleted.contains(part),
        }
    }
    let Ok(inside) = files::list(&top.join(path)) else { return true };
    inside.iter().any(|file| !deleted.contains(&path.join(file)))
}

/// Makes `new` differ from the file on disk only as it differs from what git `expected` there. The
/// file on disk may have other line endings, lines that a filter strips, or an edit of a moment ago.
/// Returns whether that could be done.
fn carry_over(git: &Git, old: &Path, expected: &Path, new: Option<&Path>) -> Result<bool> {
    if [old, expected].into_iter().chain(new).any(Path::is_symlink) {
        return Ok(false);
    }
    let read = |file: &Path| fs::read(file).doing("read", file);
    let found = read(old)?;
    if found.contains(&0) {
        return Ok(false);
    }
    let with_endings_of_old = |text: Vec<u8>| {
        let text = text.replace("\r\n", "\n");
        if found.contains_str("\r\n") { text.replace("\n", "\r\n") } else { text }
    };
    let base = with_endings_of_old(read(expected)?);
    let only_endings_differ = base == with_endings_of_old(found.clone());
    let Some(new) = new else { return Ok(only_endings_differ) };

    let write = |file: &Path, bytes: &[u8]| {
        // It may be read-only.
        let permissions = file.metadata()?.permissions();
        fs::remove_file(file)?;
        fs::write(file, bytes)?;
        fs::set_permissions(file, permissions)
    };
    write(new, &with_endings_of_old(read(new)?)).doing("write", new)?;
    if only_endings_differ {
        return Ok(true);
    }
    write(expected, &base).doing("write", expected)?;
    let merged = git.output([Path::new("merge-file"), Path::new("-p"), new, expected, old], &[])?;
    if merged.status.success() {
        write(new, &merged.stdout).doing("write", new)?;
    }
    Ok(merged.status.success())
}
