//! Finding what of a member's work has not reached its lead's directory.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{branch_ref, enter, git::Git, merged_ref};
use crate::domain::{Changes, Result, Worktree};

/// If git cannot tell, the result says so, and does not count as empty.
pub(crate) fn unmerged(worktree: &Worktree, lead: &Path) -> Changes {
    let path = worktree.path.exists().then(|| worktree.path.clone());
    match files(worktree, path.is_some(), lead) {
        Ok(files) => Changes::of(files, path),
        Err(error) => Changes { doubt: Some(error.to_string()), path, ..Changes::default() },
    }
}

fn files(worktree: &Worktree, is_checked_out: bool, lead: &Path) -> Result<Vec<String>> {
    let repository = Git::at(&worktree.git_dir);
    let work = if is_checked_out {
        Some(enter(worktree)?.snapshot()?)
    } else {
        repository.commit(&branch_ref(worktree))?
    };
    let Some(work) = work else { return Ok(Vec::new()) };
    let mut files = repository.changes(&shared_start(worktree, &work, lead)?, &work)?;
    if let Some(merged) = repository.commit(&merged_ref(worktree))? {
        let changed_since_merge = repository.changes(&merged, &work)?;
        files.retain(|file| changed_since_merge.contains(file));
        if !is_checked_out && repository.is_ancestor(&work, &merged)? {
            files.clear();
        }
    }
    // Somebody may have copied a file across by hand.
    if is_checked_out
        && !files.is_empty()
        && let Ok(top) = Git::at(lead).line(["rev-parse", "--show-toplevel"]).map(PathBuf::from)
    {
        files.retain(|file| !is_same(&worktree.path.join(file), &top.join(file)));
    }
    Ok(files.into_iter().collect())
}

/// The last commit that the lead has too. Either side may have merged the other with git.
fn shared_start(worktree: &Worktree, work: &str, lead: &Path) -> Result<String> {
    let repository = Git::at(&worktree.git_dir);
    let shared = Git::at(lead).head().and_then(|head| repository.line(["merge-base", &head, work]));
    Ok(match shared {
        Ok(shared) if repository.is_ancestor(&worktree.base, &shared)? => shared,
        Ok(_) | Err(_) => worktree.base.clone(),
    })
}

/// Whether both are missing, or are plain files with the same bytes and permissions.
fn is_same(one: &Path, other: &Path) -> bool {
    match (one.symlink_metadata(), other.symlink_metadata()) {
        (Err(_), Err(_)) => true,
        (Ok(first), Ok(second)) if first.is_file() && second.is_file() => {
            (first.len(), first.permissions()) == (second.len(), second.permissions())
                && matches!((fs::read(one), fs::read(other)), (Ok(first), Ok(second)) if first == second)
        }
        (_, _) => false,
    }
}
