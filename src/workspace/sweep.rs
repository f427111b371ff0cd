//! Removing what a member leaves, as far as nothing is lost by that.

use std::path::Path;

use super::{
    branch_ref, enter,
    git::{Git, NESTED_REPOSITORY, fields},
    merged_ref,
};
use crate::domain::{Kept, Result, Worktree};

/// Removes the worktree and the branch, or says what is kept and why. With `discard`, uncommitted
/// changes are no reason to keep a worktree. Unmerged commits are always kept.
pub(crate) fn sweep(member: &str, worktree: &Worktree, lead: &Path, discard: bool) -> Option<Kept> {
    let reason = match remove(worktree, lead, discard) {
        Ok(None) => return None,
        Ok(Some(reason)) => reason,
        Err(error) => format!("it could not be inspected or removed: {error}"),
    };
    let path = worktree.path.exists().then(|| worktree.path.clone());
    Some(Kept { member: member.into(), branch: worktree.branch.clone(), path, reason })
}

/// Returns the reason why something is kept, or none if all is removed.
fn remove(worktree: &Worktree, lead: &Path, discard: bool) -> Result<Option<String>> {
    let repository = Git::at(&worktree.git_dir);
    let tip = repository.commit(&branch_ref(worktree))?;
    let merged = repository.commit(&merged_ref(worktree))?;
    let other_heads = [Some(worktree.base.clone()), merged.clone(), Git::at(lead).head().ok()];
    let is_kept_elsewhere = |commit: &str| {
        other_heads
            .iter()
            .flatten()
            .any(|head| repository.is_ancestor(commit, head).unwrap_or(false))
    };
    let remove_worktree = || {
        repository.run([
            "worktree".as_ref(),
            "remove".as_ref(),
            "--force".as_ref(),
            worktree.path.as_os_str(),
        ])
    };

    if worktree.path.try_exists().unwrap_or(true) {
        let git = enter(worktree)?;
        let head = git.head()?;
        if Some(&head) != tip.as_ref() && !is_kept_elsewhere(&head) {
            return Ok(Some("its worktree has commits that are not on its branch".into()));
        }
        if let Some(reason) = reason_to_keep_files(worktree, &git, merged.as_deref(), discard)? {
            return Ok(Some(reason));
        }
        remove_worktree()?;
    } else {
        // If somebody deleted the directory, git still lists it.
        let _ = remove_worktree();
    }

    if let Some(tip) = tip {
        if !is_kept_elsewhere(&tip) {
            return Ok(Some("its branch has commits that were not merged".into()));
        }
        repository.run(["branch", "--delete", "--force", "--", &worktree.branch])?;
    }
    repository.run(["update-ref", "-d", &merged_ref(worktree)])?;
    Ok(None)
}

/// What of a worktree's files would be lost with it. `merged` is the commit that was last merged.
fn reason_to_keep_files(
    worktree: &Worktree,
    git: &Git,
    merged: Option<&str>,
    discard: bool,
) -> Result<Option<String>> {
    let snapshot = git.snapshot()?;
    // Each entry is "MODE TYPE ID", a tab, and the path.
    for entry in fields(&git.run(["ls-tree", "-r", "-z", &snapshot])?) {
        if entry.starts_with(NESTED_REPOSITORY)
            && let Some((_, path)) = entry.split_once('\t')
            && worktree.path.join(path).join(".git").exists()
        {
            return Ok(Some(format!("its worktree has a repository of its own, in {path}")));
        }
    }
    let status =
        git.run(["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all"])?;
    if discard {
        return Ok(None);
    }

    let mut has_uncommitted = false;
    for entry in fields(&status) {
        match entry.strip_prefix("!! ") {
            Some(ignored) if is_cache(&worktree.path.join(ignored)) => {}
            Some(ignored) => {
                return Ok(Some(format!(
                    "its worktree has files that git ignores and cannot merge, such as {ignored}"
                )));
            }
            None => has_uncommitted = true,
        }
    }
    if !has_uncommitted {
        return Ok(None);
    }
    if let Some(merged) = merged
        && git.changes(merged, &snapshot)?.is_empty()
    {
        return Ok(None);
    }
    Ok(Some("its worktree has uncommitted changes that were not merged".into()))
}

/// Whether an ignored path is one that tools make again.
fn is_cache(path: &Path) -> bool {
    const NAMES: [&str; 8] = [
        "target",
        "node_modules",
        "__pycache__",
        ".venv",
        ".cache",
        ".gradle",
        ".next",
        ".DS_Store",
    ];
    path.file_name().is_some_and(|name| NAMES.iter().any(|cache| name == *cache))
        || path.join("CACHEDIR.TAG").exists()
}
