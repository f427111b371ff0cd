//! A member's work as one commit, whose ancestry tells git what the member and its lead share.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{
    files,
    git::{Entries, Git, Paths, fields, to_path},
    given::Given,
    history,
    index::Index,
    site::{Ref, Site},
};
use crate::domain::Result;

pub(super) struct Work {
    /// None if the worktree is gone, so that this is what was last known of it.
    pub checkout: Option<Git>,
    pub head: String,
    pub tree: String,
    /// The state of the files that needs no merging.
    pub base: String,
    /// `tree`, on top of `head` and `base`.
    pub commit: String,
    pub left_out: BTreeMap<PathBuf, LeftOut>,
}

/// Why something in a worktree is not part of the work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LeftOut {
    Repository,
    Link,
    Cache,
    Made,
    LentAndDeleted,
    NoLongerTracked,
}

impl LeftOut {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Repository => {
                "it is a repository of its own; its files stay in the member's worktree, and are \
                 merged only if its .git is removed"
            }
            Self::Link => "it is a link to a cache or into the lead's directory",
            Self::Cache => "it is a cache; it is merged only if the member adds it to git",
            Self::Made => "the member changed it, but `copy` or `setup` made it",
            Self::LentAndDeleted => {
                "the member deleted it, but git has no copy of the lead's; delete that yourself if \
                 it should go"
            }
            Self::NoLongerTracked => {
                "the member told git to stop tracking it; the file stays, so run `git rm --cached` \
                 on it yourself"
            }
        }
    }
}

impl Work {
    /// None if the member never ran, or if cleanup has removed all of it.
    pub fn read(site: &Site) -> Result<Option<Self>> {
        let repository = site.repository();
        let checkout = site.checkout()?;
        let lead = site.lead().ok();
        let lead_head = lead.as_ref().and_then(|lead| lead.head().ok());
        let (head, index, is_whole) = match &checkout {
            Some(git) => (git.head()?, Index::of_checkout(git, |_, is_hidden| is_hidden)?, true),
            None => {
                let head = match (site.commit(Ref::Branch)?, site.commit(Ref::Saved)?) {
                    (Some(tip), _) => tip,
                    (None, Some(_)) => history::last_head(site)?,
                    (None, None) => return Ok(None),
                };
                let saved = history::saved_tree(site, &head)?;
                let index = Index::of_tree(&repository, saved.as_ref().unwrap_or(&head))?;
                (head, index, saved.is_some())
            }
        };
        let base = history::base(site, &head, lead_head.as_deref(), is_whole)?;

        let mut sorter = Sorter {
            top: &site.worktree.path,
            lead: lead.as_ref(),
            given: Given::read(site)?,
            shared: history::shared_paths(site, &base, &head, lead_head)?,
            left_out: BTreeMap::new(),
        };
        if checkout.is_some() {
            sorter.add_untracked(&index)?;
        }
        let entries = sorter.remove_what_is_no_work(&index, &repository.entries(&base)?)?;
        let base = sorter.with_lent(&repository, base, &entries)?;
        if let Some(git) = &checkout {
            sorter.note_the_rest(git, &entries)?;
        }

        let tree = index.write_tree()?;
        let commit = repository.commit_tree(&tree, &[&head, &base], "The member's files")?;
        Ok(Some(Self { checkout, head, tree, base, commit, left_out: sorter.left_out }))
    }

    /// The nested repositories, which hold work that no merge can bring.
    pub fn repositories(&self) -> impl Iterator<Item = &PathBuf> {
        let nested = self.left_out.iter().filter(|(_, why)| **why == LeftOut::Repository);
        nested.map(|(path, _)| path)
    }
}

/// Tells a member's work from all else in its worktree.
struct Sorter<'a> {
    top: &'a Path,
    lead: Option<&'a Git>,
    given: Given,
    shared: Paths,
    left_out: BTreeMap<PathBuf, LeftOut>,
}

impl Sorter<'_> {
    fn add_untracked(&mut self, index: &Index) -> Result<()> {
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
    fn remove_what_is_no_work(&mut self, index: &Index, base: &Entries) -> Result<Entries> {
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
    fn with_lent(&self, git: &Git, base: String, work: &Entries) -> Result<String> {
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
    fn note_the_rest(&mut self, checkout: &Git, work: &Entries) -> Result<()> {
        for path in self.given.lent()? {
            if !self.shared.contains(&path) && files::find(self.top, &path).is_none() {
                self.left_out.insert(path, LeftOut::LentAndDeleted);
            }
        }
        if work.values().any(|entry| entry.is_repository()) {
            let flags = ["-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=none"];
            let status = ["--no-optional-locks", "status", "--porcelain"].iter().chain(&flags);
            // Each row is two letters, a space and the path.
            for row in fields(&checkout.run(status)?) {
                let path = to_path(row.get(3..).unwrap_or_default());
                if work.get(&path).is_some_and(|entry| entry.is_repository()) {
                    self.left_out.insert(path, LeftOut::Repository);
                }
            }
        }
        Ok(())
    }
}
