//! What a member's history says: which state it shares with its lead, and what it last had.

use std::path::Path;

use super::{
    git::{Git, Paths},
    index::Index,
    site::{Ref, Site},
};
use crate::domain::Result;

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
/// left behind, as by `git reset --hard`, must not be the base. Nor must one that had uncommitted
/// files, unless the work `is_whole` and so has those too.
pub(super) fn base(
    site: &Site,
    head: &str,
    lead_head: Option<&str>,
    is_whole: bool,
) -> Result<String> {
    let repository = site.repository();
    let start = &site.worktree.base;
    if is_whole
        && let Some(merged) = site.commit(Ref::Merged)?
        && descends_from(&repository, head, &format!("{merged}^"), lead_head)?
    {
        return Ok(merged);
    }
    if descends_from(&repository, head, start, lead_head)? {
        return Ok(start.clone());
    }
    repository.line(["merge-base", head, start])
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
