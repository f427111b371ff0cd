//! Working out, among trees in the object store, what merging a member's work would change.

use std::path::{Path, PathBuf};

use super::{
    files,
    git::{Difference, Entries, Entry, Git, Paths, names},
    index::Index,
    site::{Ref, Site},
    start,
    work::Work,
};
use crate::domain::{Changes, Result};

/// A merge that has touched no file.
pub(super) struct Trial {
    pub lead: Git,
    /// The lead's files as they are, as a commit.
    pub local: String,
    /// The tree that they would become.
    pub result: String,
    pub conflicts: Paths,
}

impl Trial {
    pub fn run(site: &Site, work: &Work) -> Result<Self> {
        let lead = site.lead()?;
        let tree = leads_files(&lead, work)?;
        // The lead's files come after each of these, even if its HEAD does not.
        let head = lead.head()?;
        let earlier = [site.commit(Ref::Merged)?, site.commit(Ref::Lead)?];
        let mut parents = vec![head.as_str(), &site.worktree.base, &work.base];
        parents.extend(earlier.iter().flatten().map(String::as_str));
        let local = lead.commit_tree(&tree, &parents, "The lead's files")?;
        let (result, conflicts) = lead.merge_commits(&local, &work.commit)?;
        let trial = Self { lead, local, result, conflicts };
        if trial.conflicts.is_empty() { Ok(trial) } else { trial.without_false_conflicts(work) }
    }

    /// A new filter changes the stored form of a file whose bytes are as they were. That side has
    /// not changed the file, so its stored form is put in the base, and the merge is tried again.
    fn without_false_conflicts(self, work: &Work) -> Result<Self> {
        let Some(checkout) = &work.checkout else { return Ok(self) };
        let git = &self.lead;
        let mut unchanged = Entries::new();
        for (side, tree) in [(git, &self.local), (checkout, &work.tree)] {
            for Difference { path, old, new } in git.differences(&work.base, tree)? {
                if self.conflicts.contains(&path)
                    && let (Some(old), Some(new)) = (old, new)
                    && old.mode == new.mode
                    && has_bytes_of(side, &path, &old)
                {
                    unchanged.insert(path, new);
                }
            }
        }
        if unchanged.is_empty() {
            return Ok(self);
        }
        let index = Index::of_tree(git, &work.base)?;
        index.put(&unchanged)?;
        let base =
            git.commit_tree(&index.write_tree()?, &[&work.base], "In their new stored form")?;
        let on_base =
            |commit: &str| git.commit_tree(&git.tree_of(commit)?, &[commit, &base], "Again");
        let (result, conflicts) =
            git.merge_commits(&on_base(&self.local)?, &on_base(&work.commit)?)?;
        Ok(Self { result, conflicts, ..self })
    }
}

/// Whether a file of a checkout, with no filter applied, is this stored one.
fn has_bytes_of(checkout: &Git, path: &Path, stored: &Entry) -> bool {
    let hash = ["hash-object", "--no-filters", "--"].map(Path::new);
    checkout.line(hash.into_iter().chain([path])).is_ok_and(|id| id == stored.id)
}

/// The lead's tracked files, and of its untracked ones those that the member has too or that the
/// repository has already. No other is stored.
fn leads_files(lead: &Git, work: &Work) -> Result<String> {
    let changed = lead.differences(&work.base, &work.tree)?;
    let touched: Paths = changed.iter().map(|file| file.path.clone()).collect();
    let index = Index::of_checkout(lead, |path, _| touched.contains(path))?;

    let members = lead.entries(&work.tree)?;
    let is_shared = |path: &PathBuf| members.contains_key(path) || touched.contains(path);
    let (mut shared, others): (Paths, Paths) =
        index.untracked()?.files.into_iter().partition(is_shared);
    // A file that both have had is merged even if the lead now ignores it.
    let tracked = index.entries()?;
    for file in changed {
        let is_untracked = !tracked.contains_key(&file.path);
        if file.old.is_some() && is_untracked && files::find(lead.dir(), &file.path).is_some() {
            shared.insert(file.path);
        }
    }
    index.add(&shared)?;
    // With these git can follow a file that the lead has moved.
    index.add_if_stored(&start::lendable(lead.dir(), others).0)?;
    index.write_tree()
}

/// The paths in which a merge would change the lead's directory, or would conflict.
pub(super) fn unmerged_paths(site: &Site, work: &Work) -> Result<Paths> {
    let mut paths = site.repository().changes(&work.base, &work.tree)?;
    // If the lead's directory is gone, none of the work is there.
    if !paths.is_empty() && site.lead().is_ok() {
        let Trial { lead, local, result, conflicts } = Trial::run(site, work)?;
        paths = lead.changes(&local, &result)?;
        paths.extend(conflicts);
    }
    paths.extend(work.repositories().cloned());
    Ok(paths)
}

/// What of a member's work has not reached its lead's directory. If git cannot tell, the result
/// says so, and does not count as empty.
pub(crate) fn unmerged(site: &Site) -> Changes {
    describe(site, Work::read(site))
}

/// The same when a turn has ended. The work is saved too, in case the worktree is lost.
pub(crate) fn save(site: &Site) -> Changes {
    let saved = Work::read(site).and_then(|work| {
        if let Some(work) = &work {
            site.set(Ref::Saved, &work.commit)?;
        }
        Ok(work)
    });
    describe(site, saved)
}

fn describe(site: &Site, work: Result<Option<Work>>) -> Changes {
    let paths = work.and_then(|work| match work {
        Some(work) => unmerged_paths(site, &work),
        None => Ok(Paths::new()),
    });
    let path = site.path_if_there();
    match paths {
        Ok(paths) => Changes::of(names(&paths), path),
        Err(error) => Changes { doubt: Some(error.to_string()), path, ..Changes::default() },
    }
}
