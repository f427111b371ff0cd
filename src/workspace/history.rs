//! What a member's history says: which state it shares with its lead, and what it last had.

use std::path::Path;

use super::{
    git::{Difference, Git, Paths},
    index::Index,
    site::{Ref, Site},
};
use crate::domain::Result;

/// The subjects by which two commits of our own are known.
pub(super) const LEADS_CHANGES: &str = "The lead's uncommitted changes";
pub(super) const AS_PREPARED: &str = "As prepared";

/// The member's HEAD at the end of its last turn.
pub(super) fn last_head(site: &Site) -> Result<String> {
    let head = site.repository().commit(&format!("{}^", site.ref_name(Ref::Saved)))?;
    Ok(head.unwrap_or_else(|| site.worktree.base.clone()))
}

/// The files as they were at the end of the last turn, with what has been committed since.
pub(super) fn saved_tree(site: &Site, head: &str) -> Result<Option<String>> {
    let Some(saved) = site.commit(Ref::Saved)? else { return Ok(None) };
    let repository = site.repository();
    let (tree, conflicts) = repository.merge_commits(head, &saved)?;
    // Where they conflict, the commit is the newer of the two.
    let index = Index::of_tree(&repository, &tree)?;
    let mut committed = repository.entries(head)?;
    committed.retain(|path, _| conflicts.contains(path));
    index.remove(&conflicts.into_iter().filter(|path| path != Path::new(".")).collect())?;
    index.put(&committed)?;
    index.write_tree().map(Some)
}

/// The latest state that needs no merging, of those that the member's history still has.
///
/// Whatever the base has and the work lacks is deleted by a merge. So a state that the member has
/// left behind, as by `git reset --hard`, must not be the base.
pub(super) fn base(site: &Site, head: &str, lead_head: Option<&str>) -> Result<String> {
    let repository = site.repository();
    let start = &site.worktree.base;
    if let Some(merged) = site.commit(Ref::Merged)?
        && descends_from(&repository, head, &format!("{merged}^"), lead_head)?
    {
        return Ok(merged);
    }
    if descends_from(&repository, head, start, lead_head)? {
        return Ok(start.clone());
    }
    repository.line(["merge-base", head, start])
}

/// The changes that the lead's directory may have the only copy of, and that a member can undo by
/// accident: those that the lead had not committed at the start, which `git checkout main -- .`
/// undoes, and merged ones that could not be committed on the member's branch.
pub(super) fn fragile_changes(site: &Site, base: &str) -> Result<Vec<Difference>> {
    let repository = site.repository();
    let made_by = |commit: &str| repository.differences(&format!("{commit}^"), commit);
    let start = &site.worktree.base;
    let mut changes = Vec::new();
    if repository.subject(start)? == LEADS_CHANGES {
        // A new file is left alone by that command, so one that has gone was deleted on purpose.
        changes.extend(made_by(start)?.into_iter().filter(|file| file.old.is_some()));
    }
    if last_merged(site)?.as_deref() == Some(base) {
        changes.extend(made_by(base)?);
    }
    // The lead may have undone one itself, and the member have merged that to resolve a conflict.
    if let Some(lead) = site.commit(Ref::Lead)? {
        let leads = repository.entries(&lead)?;
        changes.retain(|file| leads.get(&file.path) != file.old.as_ref());
    }
    Ok(changes)
}

/// The merged changes that the member's history has left behind.
pub(super) fn abandoned_changes(site: &Site, base: &str) -> Result<Vec<Difference>> {
    match last_merged(site)? {
        Some(merged) if merged != base => site.repository().differences(base, &merged),
        Some(_) | None => Ok(Vec::new()),
    }
}

fn last_merged(site: &Site) -> Result<Option<String>> {
    let Some(merged) = site.commit(Ref::Merged)? else { return Ok(None) };
    Ok((site.repository().subject(&merged)? != AS_PREPARED).then_some(merged))
}

/// Whether `head` has the commit in its history, or one that a rebase or an amend made of it. Both
/// keep a commit's author and the time at which it was written.
fn descends_from(git: &Git, head: &str, commit: &str, lead_head: Option<&str>) -> Result<bool> {
    if git.is_ancestor(commit, head)? {
        return Ok(true);
    }
    let authors = |range: &[&str]| {
        git.run(["rev-list", "--no-commit-header", "--format=%at %ae"].iter().chain(range))
    };
    let wanted = authors(&["--max-count=1", commit])?;
    let own = authors(&[head, "--not", commit, lead_head.unwrap_or(commit)])?;
    Ok(own.split_inclusive(|byte| *byte == b'\n').any(|author| author == wanted))
}

/// The files that the lead has had too: those of the base, and of the lead's later commits that
/// the member has merged. Leaving one of these out would delete it.
pub(super) fn shared_paths(
    site: &Site,
    base: &str,
    head: &str,
    lead_head: Option<String>,
) -> Result<Paths> {
    let repository = site.repository();
    let mut paths: Paths = repository.entries(base)?.into_keys().collect();
    for lead in [lead_head, site.commit(Ref::Lead)?].iter().flatten() {
        let (_, shared) = repository.test(["merge-base", "--all", head, lead])?;
        for commit in String::from_utf8_lossy(&shared).lines() {
            let added = repository.differences(base, commit)?.into_iter();
            paths.extend(added.filter(|file| file.old.is_none()).map(|file| file.path));
        }
    }
    Ok(paths)
}
