//! Removing what a member leaves, as far as nothing is lost by that.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    files,
    git::{Git, Paths, names},
    given::{self, Given},
    index::Index,
    inspect::unmerged_paths,
    site::{Ref, Side, Site},
    work::Work,
};
use crate::domain::{Changes, Discarded, Kept, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Sweep {
    /// Whatever is not merged stays.
    Careful,
    /// What is not committed is no reason to keep a worktree. It is saved under a ref.
    Discard,
    /// Like `Careful`, and what was discarded earlier goes for good.
    Purge,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Swept {
    pub kept: Option<Kept>,
    pub discarded: Option<Discarded>,
}

/// Removes the worktree and the branch, or says what is kept and why. Unmerged commits always are.
pub(crate) fn sweep(member: &str, site: &Site, how: Sweep) -> Swept {
    let mut sweeper = Sweeper { member, site, how, discarded: None };
    let reason = sweeper
        .remove()
        .unwrap_or_else(|error| Some(format!("it could not be inspected or removed: {error}")));
    let kept = reason.map(|reason| Kept {
        member: member.into(),
        branch: site.worktree.branch.clone(),
        path: site.path_if_there(),
        reason,
    });
    Swept { kept, discarded: sweeper.discarded }
}

struct Sweeper<'a> {
    member: &'a str,
    site: &'a Site,
    how: Sweep,
    discarded: Option<Discarded>,
}

impl Sweeper<'_> {
    /// This and its steps return the reason why something is kept, or none if all is removed.
    fn remove(&mut self) -> Result<Option<String>> {
        let site = self.site;
        if self.how == Sweep::Purge {
            site.delete(Ref::Discarded)?;
        }
        if let Some(work) = Work::read(site)?
            && let Some(reason) = self.reason_to_keep_files(&work)?
        {
            return Ok(Some(reason));
        }
        site.delete_worktree()?;
        site.delete(Ref::Saved)?;

        // Now that the worktree has gone, the work is what the branch has.
        if let Some(work) = Work::read(site)? {
            if !is_kept_elsewhere(site, &work.head)? && !unmerged_paths(site, &work)?.is_empty() {
                return Ok(Some("its branch has commits that were not merged".into()));
            }
            site.repository().run([
                "branch",
                "--delete",
                "--force",
                "--",
                &site.worktree.branch,
            ])?;
        }
        site.delete(Ref::Lead)?;
        site.delete(Ref::Merged)?;
        if matches!(site.side, Side::Lead { .. }) {
            site.delete(Ref::Starts)?;
        }
        files::remove_dir(&site.notes_dir())?;
        Ok(None)
    }

    fn reason_to_keep_files(&mut self, work: &Work) -> Result<Option<String>> {
        let site = self.site;
        if let Some(reason) = reason_for_commits(site, work)? {
            return Ok(Some(reason));
        }

        let unmerged = unmerged_paths(site, work)?;
        let mut uncommitted = site.repository().changes(&work.head, &work.tree)?;
        // A file that the lead has moved has another name in `unmerged`. So all that is new counts,
        // unless nothing at all is unmerged.
        let new = site.repository().changes(&work.base, &work.tree)?;
        uncommitted.retain(|path| !unmerged.is_empty() && new.contains(path));
        let ignored = match &work.checkout {
            Some(checkout) => ignored_work(site, checkout)?,
            None => Paths::new(),
        };

        if uncommitted.is_empty() && ignored.is_empty() {
            return Ok(None);
        }
        if self.how == Sweep::Discard {
            self.discarded = Some(self.save(work, uncommitted, &ignored)?);
            return Ok(None);
        }
        Ok(Some(match ignored.first().filter(|_| uncommitted.is_empty()) {
            Some(path) => reason_for_ignored(path),
            None => "its worktree has uncommitted changes that were not merged".into(),
        }))
    }

    /// Puts what is about to be thrown away under a ref.
    fn save(&self, work: &Work, mut paths: Paths, ignored: &Paths) -> Result<Discarded> {
        let (commit, saved, unsaved) = commit_with_ignored(self.site, work, ignored)?;
        paths.extend(saved);
        self.site.set(Ref::Discarded, &commit)?;
        let Changes { files, more, .. } = Changes::of(names(&paths), None);
        let saved_as = self.site.ref_name(Ref::Discarded);
        Ok(Discarded { member: self.member.into(), saved_as, files, more, unsaved })
    }
}

/// The work as a commit, with these files that git ignores. Returns also those of them that it has,
/// and how many were too large or too many.
fn commit_with_ignored(
    site: &Site,
    work: &Work,
    ignored: &Paths,
) -> Result<(String, Paths, usize)> {
    let repository = site.repository();
    let index = Index::of_tree(work.checkout.as_ref().unwrap_or(&repository), &work.tree)?;
    let (mut saved, mut unsaved) = (Paths::new(), 0);
    if let Some(checkout) = &work.checkout {
        let is_listed = |path: &PathBuf| path.ancestors().any(|part| ignored.contains(part));
        let found = checkout.list_untracked(["--ignored", "--exclude-standard"])?;
        let files = found.files.into_iter().filter(is_listed).collect();
        let too_large;
        (saved, too_large) = files::within_bounds(checkout.dir(), files);
        unsaved = too_large.len() + found.repositories.into_iter().filter(is_listed).count();
        index.add(&saved)?;
    }
    let commit = repository.commit_tree(&index.write_tree()?, &[&work.head], "Discarded")?;
    Ok((commit, saved, unsaved))
}

/// Why a checkout must stay whatever becomes of its refs: it has what none of them has.
pub(super) fn reason_in_checkout(site: &Site, work: &Work) -> Result<Option<String>> {
    let Some(checkout) = &work.checkout else { return Ok(None) };
    let ignored = ignored_work(site, checkout)?.first().map(|path| reason_for_ignored(path));
    Ok(reason_for_commits(site, work)?.or(ignored))
}

/// The member's side of a sweep, which comes first. It says why the checkout must stay or else, with
/// `Discard`, saves its ignored files as work, and says how many of them it could not.
pub(crate) fn before_sweep(site: &Site, how: Sweep) -> Result<Result<usize, String>> {
    let Some(work) = Work::read(site)? else { return Ok(Ok(0)) };
    let reason = match how {
        Sweep::Discard => reason_for_commits(site, &work)?,
        Sweep::Careful | Sweep::Purge => reason_in_checkout(site, &work)?,
    };
    if let Some(reason) = reason {
        return Ok(Err(reason));
    }
    let Some(checkout) = &work.checkout else { return Ok(Ok(0)) };
    let ignored = ignored_work(site, checkout)?;
    if ignored.is_empty() {
        return Ok(Ok(0));
    }
    let (commit, _, unsaved) = commit_with_ignored(site, &work, &ignored)?;
    site.set(Ref::Saved, &commit)?;
    Ok(Ok(unsaved))
}

fn reason_for_ignored(path: &Path) -> String {
    format!("its worktree has files that git ignores and cannot merge, such as {}", path.display())
}

fn is_kept_elsewhere(site: &Site, commit: &str) -> Result<bool> {
    let lead_head = site.lead().and_then(|lead| lead.head()).ok();
    let heads = [Some(site.worktree.base.clone()), site.commit(Ref::Merged)?, lead_head];
    let has_it = |head: &String| site.repository().is_ancestor(commit, head).unwrap_or(false);
    Ok(heads.iter().flatten().any(has_it))
}

/// Commits that nothing but the checkout has are kept, whatever cleanup is told.
fn reason_for_commits(site: &Site, work: &Work) -> Result<Option<String>> {
    let is_on_branch = site.commit(Ref::Branch)?.as_ref() == Some(&work.head);
    if !is_on_branch && !is_kept_elsewhere(site, &work.head)? {
        return Ok(Some("its worktree has commits that are not on its branch".into()));
    }
    let reason =
        |path: PathBuf| format!("its worktree has a repository of its own, in {}", path.display());
    Ok(nested_repository(site, work)?.map(reason))
}

/// A repository inside the worktree, which may have the only copy of its commits. A submodule that
/// is as its commit says is none.
fn nested_repository(site: &Site, work: &Work) -> Result<Option<PathBuf>> {
    let changed = site.repository().differences(&work.base, &work.tree)?.into_iter();
    let submodules =
        changed.filter(|file| file.new.as_ref().is_some_and(|new| new.is_repository()));
    let mut nested = work.repositories().cloned().chain(submodules.map(|file| file.path));
    Ok(nested.find(|path| files::has_entries(&site.worktree.path.join(path)).unwrap_or(true)))
}

/// What git ignores in a worktree, and that is no cache, no link and nothing that it was given.
fn ignored_work(site: &Site, checkout: &Git) -> Result<Paths> {
    let given = Given::read(site)?;
    let mut work = Paths::new();
    for path in checkout.ignored()? {
        let whole = checkout.dir().join(&path);
        let is_given =
            given.is_made(&path) || given.is_as_lent(&path)? || given::is_among_settings(&path);
        if !is_given && !files::is_ignored_cache(&whole) && !whole.is_symlink() {
            work.insert(path);
        }
    }
    Ok(work)
}
