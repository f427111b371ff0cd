//! Telling a member's work from all else in its worktree.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    files::{self, Context},
    git::{Difference, Entries, Entry, Git, Paths},
    given::Given,
    index::Index,
};
use crate::domain::{LeftOut, Result};

impl LeftOut {
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Repository => {
                "it is a submodule or a repository of its own, so its work stays in the member's \
                 worktree; if it is no submodule, remove its .git and merge again"
            }
            Self::Link => "it is a link to a cache or into the lead's directory",
            Self::Cache => "it is a cache; it is merged only if the member adds it to git",
            Self::Made => "the member changed it, but `copy` or `setup` made it",
            Self::LentAndDeleted => {
                "the member deleted it, but git has no copy of the lead's; delete that yourself if \
                 it should go"
            }
            Self::Undone | Self::Abandoned => {
                "the member has gone back to an older version, perhaps by accident; the lead's file \
                 keeps its changes, so undo those yourself if they should go"
            }
            Self::NoLongerTracked => {
                "the member told git to stop tracking it; the file stays, so run `git rm --cached` \
                 on it yourself"
            }
        }
    }
}

pub(super) struct Sorter<'a> {
    pub top: &'a Path,
    pub lead: Option<&'a Git>,
    pub given: Given,
    /// The files that the lead has had too.
    pub shared: Paths,
    pub left_out: BTreeMap<PathBuf, LeftOut>,
}

impl Sorter<'_> {
    pub fn add_untracked(&mut self, index: &Index) -> Result<()> {
        let untracked = index.untracked()?;
        for path in untracked.repositories {
            if !self.given.is_made(&path) {
                self.left_out.insert(path, LeftOut::Repository);
            }
        }
        let mut work = Paths::new();
        for path in untracked.files {
            if self.shared.contains(&path) {
                work.insert(path);
            } else if self.given.is_made(&path) {
                self.leave_out_made(path);
            } else if let Some(cache) = self.untracked_cache(&path) {
                self.left_out.insert(cache.into(), LeftOut::Cache);
            } else if !self.given.is_as_lent(&path)? {
                work.insert(path);
            }
        }
        // A file that is only ignored now has not been deleted.
        let tracked = index.entries()?;
        for path in &self.shared {
            let is_listed = tracked.contains_key(path) || work.contains(path);
            if !is_listed && files::find(self.top, path).is_some() {
                work.insert(path.clone());
                self.left_out.insert(path.clone(), LeftOut::NoLongerTracked);
            }
        }
        index.add(&work)
    }

    fn leave_out_made(&mut self, path: PathBuf) {
        if self.given.was_written_since(&path) {
            self.left_out.insert(path, LeftOut::Made);
        }
    }

    /// A project may keep its dependencies in git. They are then no cache.
    fn untracked_cache<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let cache = files::cache_of(self.top, path)?;
        let next = self.shared.range(cache.to_owned()..).next();
        if next.is_some_and(|next| next.starts_with(cache)) { None } else { Some(cache) }
    }

    /// The member may have committed what is no work, with `git add --all`. Returns what stays.
    pub fn remove_what_is_no_work(&mut self, index: &Index, base: &Entries) -> Result<Entries> {
        let mut entries = index.entries()?;
        let modules = Path::new(".gitmodules");
        let adds_submodule = entries.get(modules) != base.get(modules);
        let mut removed = Paths::new();
        for (path, entry) in entries.iter().filter(|(path, _)| !self.shared.contains(*path)) {
            if self.given.is_made(path) {
                if self.given.was_written_since(path) {
                    self.left_out.insert(path.clone(), LeftOut::Made);
                }
            } else if entry.is_repository() && !adds_submodule {
                self.left_out.insert(path.clone(), LeftOut::Repository);
            } else if entry.is_link() && self.is_borrowing_link(path) {
                self.left_out.insert(path.clone(), LeftOut::Link);
            } else {
                continue;
            }
            removed.insert(path.clone());
        }
        index.remove(&removed)?;
        entries.retain(|path, _| !removed.contains(path));
        Ok(entries)
    }

    /// Where the member has undone one of these changes, the work keeps the file as in the base.
    pub fn keep_fragile(
        &mut self,
        index: &Index,
        work: &Entries,
        base: &Entries,
        changes: Vec<Difference>,
    ) -> Result<()> {
        let (mut kept, mut deleted) = (Entries::new(), Paths::new());
        for Difference { path, old, .. } in changes {
            let version = work.get(&path);
            if version != old.as_ref() || version == base.get(&path) {
                continue;
            }
            self.left_out.insert(path.clone(), LeftOut::Undone);
            if let Some(entry) = base.get(&path) {
                kept.insert(path, entry.clone());
            } else {
                deleted.insert(path);
            }
        }
        index.remove(&deleted)?;
        index.put(&kept)
    }

    /// A merge does not pass on that the work lacks these changes, so the lead must be told.
    pub fn note_abandoned(&mut self, work: &Entries, changes: Vec<Difference>) {
        for Difference { path, old, .. } in changes {
            if work.get(&path) == old.as_ref() {
                self.left_out.entry(path).or_insert(LeftOut::Abandoned);
            }
        }
    }

    /// Whether a link only saves the member from making what the lead has, such as `node_modules`.
    /// An ignore rule that ends in `/` does not match a link, so git takes one for a new file.
    fn is_borrowing_link(&self, path: &Path) -> bool {
        let link = self.top.join(path);
        if files::is_cache(&link) {
            return true;
        }
        let Some(lead) = self.lead else { return false };
        let is_inside =
            |target: &Path, dir| fs::canonicalize(dir).is_ok_and(|dir| target.starts_with(dir));
        let leads_to_lead = fs::canonicalize(link)
            .is_ok_and(|target| is_inside(&target, lead.dir()) && !is_inside(&target, self.top));
        let check_ignore = [Path::new("check-ignore"), Path::new("-q"), &Path::new(".").join(path)];
        leads_to_lead
            || files::is_dir(&lead.dir().join(path))
                && lead.test(check_ignore).is_ok_and(|(is_ignored, _)| is_ignored)
    }

    /// The base, with the lent version of each lent file that has become work.
    pub fn with_lent(&self, git: &Git, base: String, work: &Entries) -> Result<String> {
        let is_lent = |path: &&PathBuf| !self.shared.contains(*path) && self.given.is_lent(path);
        let lent: Paths = work.keys().filter(is_lent).cloned().collect();
        if lent.is_empty() {
            return Ok(base);
        }
        let index = Index::of_tree(git, &base)?;
        index.add_from(self.given.lent_dir(), &lent)?;
        git.commit_tree(&index.write_tree()?, &[&base], "The files that were lent")
    }

    /// Notes the changes that no tree can show.
    pub fn note_the_rest(&mut self, checkout: &Git, work: &Entries) -> Result<()> {
        for path in self.given.lent()? {
            if !self.shared.contains(&path) && files::find(self.top, &path).is_none() {
                self.left_out.insert(path, LeftOut::LentAndDeleted);
            }
        }
        for (path, entry) in work.iter().filter(|(_, entry)| entry.is_repository()) {
            if submodule_has_work(&checkout.dir().join(path), entry)? {
                self.left_out.insert(path.clone(), LeftOut::Repository);
            }
        }
        Ok(())
    }
}

/// Whether a submodule's directory has files or commits that exist nowhere else.
fn submodule_has_work(dir: &Path, recorded: &Entry) -> Result<bool> {
    if !dir.join(".git").exists() {
        // It starts out empty, and git overlooks whatever is put there.
        return files::has_entries(dir).doing("read", dir);
    }
    let submodule = Git::at(dir);
    let status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=normal"];
    let own = ["rev-list", "-1", "--branches", "--glob=refs/stas[h]", "--not", "--remotes"];
    Ok(!submodule.run(status)?.is_empty()
        || !submodule.run(own.into_iter().chain([recorded.id.as_str()]))?.is_empty())
}
